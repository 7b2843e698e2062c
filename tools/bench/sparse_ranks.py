"""MPI's side for a sparse matrix: its entries are split by the true speeds, and SciPy or PETSc multiplies them.

As in mpi_ranks, rank 0 is the client, which has X and wants the product.
"""

import glob
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from mpi4py import MPI

from .mpi_ranks import serve
from .workloads import WORKLOADS, Array


def with_scipy(own_rows: Any, x: Array) -> Callable[[], Array]:
    def product() -> Array:
        MPI.COMM_WORLD.Bcast(x)
        return np.asarray(own_rows @ x)

    return product


def with_petsc(own_rows: Any, x: Array) -> Callable[[], Array]:
    """The client owns all of X, and PETSc sends each rank the rows that it needs."""
    sys.path += glob.glob("/usr/lib/petscdir/*/*-real/lib/python3/dist-packages")  # where Debian keeps it
    from petsc4py import PETSc  # type: ignore[import]

    own_x = len(x) if MPI.COMM_WORLD.rank == 0 else 0
    arrays = own_rows.indptr, own_rows.indices, own_rows.data
    a = PETSc.Mat().createAIJ(((own_rows.shape[0], None), (own_x, len(x))), csr=arrays)
    columns = PETSc.Mat().createDense(((own_x, len(x)), (None, x.shape[1])), array=np.asfortranarray(x[:own_x]))
    result = a.matMult(columns)
    return lambda: np.ascontiguousarray(a.matMult(columns, result).getDenseArray())


def main() -> None:
    workload = WORKLOADS[sys.argv[1]]
    world = MPI.COMM_WORLD
    is_client = world.rank == 0
    a, x = workload.operands() if is_client else (None, np.empty(workload.x_shape))
    parts = []
    if a is not None:
        edges = np.searchsorted(a.indptr, np.cumsum([0, 0, *workload.speeds]) / sum(workload.speeds) * a.nnz)
        parts = [a[first:end] for first, end in zip(edges, [*edges[1:-1], a.shape[0]])]
    own_rows = world.scatter(parts)
    counts = np.array(world.allgather(own_rows.shape[0])) * x.shape[1]
    whole = np.empty((workload.a_shape[0] if is_client else 0, x.shape[1]))
    own_product = (with_petsc if sys.argv[2] == "PETSc" else with_scipy)(own_rows, x)
    serve(lambda: world.Gatherv(own_product(), [whole, counts] if is_client else None), whole, a, x)


if __name__ == "__main__":
    main()
