"""Sparse matrices: reading their files, and how time and memory grow with their size."""

from __future__ import annotations

import statistics

import numpy as np
import scipy.io
import scipy.sparse

from rig.cluster import PROGRAM
from rig.processes import resident_bytes
from rig.reference import require_right

from .sittings import Figures, in_sittings, timed
from .streaming import eight_agents, seconds_and_peak
from .workloads import MIB, sparse_matrix


@in_sittings
def sparse_files() -> Figures:
    """A Matrix Market file times a vector, as one command on a running cluster."""
    with eight_agents() as (agents, _):
        a_file, x_file, y_file = (agents.folder / name for name in ("a.mtx", "x.npy", "y.npy"))
        for side, row_entries in ((13_000, 7), (200_000, 25)):
            a, x = sparse_matrix(side, side, row_entries), np.ones(side)
            scipy.io.mmwrite(a_file, a.T.tocsr().T)  # column by column, as collections have them
            np.save(x_file, x)
            words = PROGRAM, "multiply", a_file, x_file, "-o", y_file, "-c", agents.file
            seconds, peak = np.median([seconds_and_peak(*words) for _ in range(5)], axis=0)
            require_right(np.load(y_file), a, x)
            size = f"{a.nnz} non-zeros in {a_file.stat().st_size / MIB:.0f} MiB"
            yield f"{size}, s", seconds
            yield f"{size}, peak, MiB", peak / MIB


@in_sittings
def sparse_large() -> Figures:
    """Ten non-zeros in a row, in a square matrix of one million and of ten million rows."""
    for side in (1_000_000, 10_000_000):
        a, x = sparse_matrix(side, side, 10), np.random.default_rng(1).random(side)
        csr_bytes = a.data.nbytes + a.indices.nbytes + a.indptr.nbytes
        with eight_agents() as (agents, client):
            scipy.sparse.save_npz(file := agents.folder / "a.npz", a, compressed=False)
            idle = sum(map(resident_bytes, agents.pids()))
            put, peak = seconds_and_peak(PROGRAM, "put", "A", file, "-c", agents.file)
            resident = sum(map(resident_bytes, agents.pids())) - idle
            stored = client["A"]
            first = timed(lambda: stored @ x)
            require_right(stored @ x, a, x)
            if not np.allclose(stored.T @ x, a.T @ x):
                raise RuntimeError("the transposed product is wrong")
            forward, back, local = (statistics.median(timed(lambda: left @ x) for _ in range(3))
                                    for left in (stored, stored.T, a))
        figures = {
            "put, s": put,
            "its peak, MiB": peak / MIB,
            "bytes over CSR": stored.nbytes / csr_bytes,
            "resident over CSR": resident / csr_bytes,
            "first product, s": first,
            "later ones, s": forward,
            "transposed, s": back,
            "SciPy alone, s": local,
        }
        yield from ((f"{side} rows, {label}", figure) for label, figure in figures.items())
