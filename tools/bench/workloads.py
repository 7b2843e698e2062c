"""What is multiplied, on which machines, and under which fault."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

Array = NDArray[np.floating[Any]]
MIB = 1 << 20

# In cores. Each set adds up to one, which leaves the other of two cores to the sink and the governor.
EIGHT_MACHINES = tuple(sixteenths / 16 for sixteenths in (1, 1, 1, 1, 2, 2, 4, 4))
TWO_SPEEDS = (1 / 36,) * 12 + (2 / 36,) * 12

# What is left of the last machine's speed.
CONDITIONS = {"steady": 1.0, "straggler": 0.2, "frozen": 0.0, "killed": 0.0}


def sparse_matrix(rows: int, columns: int, row_entries: int) -> Any:
    """In CSR. The lengths of its rows follow a geometric distribution, and its entries are scattered evenly."""
    generator = np.random.default_rng(2)
    starts = np.append(0, np.cumsum(generator.geometric(1 / row_entries, rows)))
    indices = generator.integers(0, columns, starts[-1], np.int32)
    matrix = scipy.sparse.csr_matrix((generator.random(starts[-1]), indices, starts), (rows, columns))
    matrix.sum_duplicates()
    return matrix


@dataclass(frozen=True)
class Workload:
    a_shape: tuple[int, int]
    x_shape: tuple[int, ...]
    is_stored: bool
    products: int
    conditions: tuple[str, ...]
    speeds: tuple[float, ...] = EIGHT_MACHINES
    is_int8: bool = False  # then prorata holds it as that, while NumPy and MPI have it in float32
    is_transposed: bool = False  # then the product is with the transpose of what is stored
    row_entries: int = 0  # then it is sparse, with so many entries in a row on average

    def operands(self) -> tuple[Any, Array]:
        generator = np.random.default_rng(1)
        if self.row_entries:
            return sparse_matrix(*self.a_shape, self.row_entries), generator.random(self.x_shape)
        if self.is_int8:
            counts = generator.integers(0, 3, self.a_shape, np.int8)
            return counts.astype(np.float32), generator.random(self.x_shape, np.float32)
        a = generator.random(self.a_shape)
        return a.T if self.is_transposed else a, generator.random(self.x_shape)


WORKLOADS = {
    "batch": Workload((16384, 4096), (4096, 512), True, 5, tuple(CONDITIONS)),
    "step": Workload((8160, 8160), (8160,), True, 100, ("steady", "straggler")),
    "thin": Workload((32768, 4096), (4096, 8), True, 15, tuple(CONDITIONS)),
    "bytes": Workload((65536, 4096), (4096, 8), True, 15, tuple(CONDITIONS), is_int8=True),
    "adjoint": Workload((32768, 4096), (32768, 8), True, 15, tuple(CONDITIONS), is_transposed=True),
    "sparse": Workload((100000, 20000), (20000, 16), True, 15, tuple(CONDITIONS), row_entries=300),
    "oneshot": Workload((2880, 2880), (2880, 2880), False, 3, ("steady",)),
    "many": Workload((16384, 4096), (4096, 512), True, 5, ("steady", "straggler"), TWO_SPEEDS),
}
# Too small to be worth a cluster, and so a measure of latency. Its workers are not throttled.
TINY = Workload((1536, 512), (512,), True, 300, ("steady",))
