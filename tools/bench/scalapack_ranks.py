"""ScaLAPACK's side of the comparison: pdgemm on a 2 x 4 grid, with both operands and the result in place.

Rank 0 prints every rank's process id, and then the times of as many products as each line asks.
"""

import ctypes
import os
import sys
from ctypes import byref, c_double, c_int, c_void_p
from typing import Any

import numpy as np
from mpi4py import MPI

from rig.reference import require_right

from .sittings import timed
from .workloads import Array

GRID = (2, 4)
BLOCK = 128


def main() -> None:
    side = int(sys.argv[1])
    world = MPI.COMM_WORLD
    library = ctypes.CDLL("libscalapack-openmpi.so")
    context, ignored, row, column = c_int(), c_int(), c_int(), c_int()
    library.Cblacs_get(-1, 0, byref(context))
    library.Cblacs_gridinit(byref(context), b"R", *GRID)
    library.Cblacs_gridinfo(context, byref(ignored), byref(ignored), byref(row), byref(column))
    rows, columns = (
        np.flatnonzero(np.arange(side) // BLOCK % count == place.value) for count, place in zip(GRID, (row, column))
    )
    whole_a, whole_b = np.random.default_rng(1).random((2, side, side))
    a, b = (np.asfortranarray(whole[np.ix_(rows, columns)]) for whole in (whole_a, whole_b))
    c = np.zeros_like(a)
    descriptor = (c_int * 9)(1, context.value, side, side, BLOCK, BLOCK, 0, 0, len(rows))

    def operand(local: Array) -> list[Any]:
        return [c_void_p(local.ctypes.data), byref(c_int(1)), byref(c_int(1)), descriptor]

    def product() -> None:
        sizes = [byref(c_int(side))] * 3
        one, zero = byref(c_double(1)), byref(c_double(0))
        library.pdgemm_(b"N", b"N", *sizes, one, *operand(a), *operand(b), zero, *operand(c))
        world.Barrier()

    pids = world.allgather(os.getpid())
    if world.rank == 0:
        print(*pids, flush=True)
    while count := world.bcast(int(sys.stdin.readline() or 0) if world.rank == 0 else None):
        times = [timed(product) for _ in range(count)]
        require_right(c[:4], whole_a[rows[:4]], whole_b[:, columns])
        world.Barrier()
        if world.rank == 0:
            print(*times, flush=True)


main()
