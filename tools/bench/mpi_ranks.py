"""The MPI side of the comparison: rows split by the true speeds, X broadcast, results gathered.

For a transposed product, the rows of Y are scattered, and the partial sums are reduced.

Rank 0 is the client. It prints the workers' process ids, and then the times of as many products as each line asks.
"""

import os
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from mpi4py import MPI

from rig.reference import require_right

from .sittings import timed
from .workloads import TINY, WORKLOADS, Array


def serve(product: Callable[[], object], whole: Array, a: Any, x: Array) -> None:
    """`product` leaves a @ x in the client's `whole`."""
    pids = MPI.COMM_WORLD.gather(os.getpid())
    if MPI.COMM_WORLD.rank > 0:
        while True:  # until mpirun is ended
            product()
    product()
    require_right(whole, a, x)
    print(*(pids or [])[1:], flush=True)
    for line in sys.stdin:
        print(*(timed(product) for _ in range(int(line))), flush=True)


def main() -> None:
    world = MPI.COMM_WORLD
    workload = replace(TINY, speeds=(1,) * (world.size - 1)) if sys.argv[1] == "tiny" else WORKLOADS[sys.argv[1]]
    rows, depth = workload.a_shape
    width = int(np.prod(workload.x_shape[1:]))
    edges = np.rint(np.cumsum([0, 0, *workload.speeds]) / sum(workload.speeds) * rows).astype(int)
    counts = np.diff(edges)  # none for rank 0

    is_client = world.rank == 0
    dtype = np.float32 if workload.is_int8 else np.float64
    a, x = workload.operands() if is_client else (np.empty(0), np.empty(workload.x_shape, dtype))
    result_rows = depth if workload.is_transposed else rows
    whole = np.empty((result_rows if is_client else 0, *workload.x_shape[1:]), dtype)
    own_rows = np.empty((counts[world.rank], depth), dtype)
    own_result = np.empty((counts[world.rank], *workload.x_shape[1:]), dtype)

    def scatter() -> None:
        world.Scatterv([a.T if workload.is_transposed else a, counts * depth] if is_client else None, own_rows)

    def forward() -> None:
        if not workload.is_stored:
            scatter()
        world.Bcast(x)
        np.matmul(own_rows, x, out=own_result)
        world.Gatherv(own_result, [whole, counts * width] if is_client else None)

    def transposed() -> None:
        world.Scatterv([x, counts * width] if is_client else None, own_result)
        world.Reduce(own_rows.T @ own_result, whole if is_client else None)

    product = transposed if workload.is_transposed else forward
    if workload.is_stored:
        scatter()
    serve(product, whole, a, x)


if __name__ == "__main__":
    main()
