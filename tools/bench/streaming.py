"""Matrices that come in pieces: what a put costs the client, a matrix from many files, and many appends."""

from __future__ import annotations

import itertools
import os
import resource
import statistics
import subprocess
import sys
import time
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

import prorata
from rig.cluster import PROGRAM, Cluster
from rig.processes import resident_bytes

from .scale import equal_agents
from .sittings import Figures, in_sittings, timed
from .workloads import MIB

# A child inherits its parent's peak of memory, so a fresh interpreter starts it.
_MEASURE = """
import os, sys
_, status, usage = os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)
print(status, usage.ru_maxrss << 10)
"""
_SVDS = """
import sys, prorata, scipy.sparse.linalg
with prorata.connect(sys.argv[1]) as cluster:
    scipy.sparse.linalg.svds(cluster["A"], k=5)
"""


def eight_agents(**settings: Any) -> AbstractContextManager[tuple[Cluster, prorata.Cluster]]:
    return equal_agents(8, {"memory": "1500MiB"}, **settings)


def seconds_and_peak(*words: object) -> tuple[float, int]:
    started = time.perf_counter()
    status, peak = subprocess.check_output([sys.executable, "-c", _MEASURE, *map(str, words)]).split()[-2:]
    if int(status) != 0:
        raise RuntimeError(f"{words[0]} failed")
    return time.perf_counter() - started, int(peak)


@in_sittings
def put_cost() -> Figures:
    """The client's CPU time for each GB, as the median of three puts."""
    generator = np.random.default_rng(1)
    arrays: list[Any] = [generator.random((16384, 4096)), generator.integers(0, 3, (131072, 4096), np.int8)]
    choices: list[dict[str, str]] = [{}, {"keys": "keys"}]
    for settings in choices:
        with eight_agents(**settings) as (_, client):
            for a, is_streamed in itertools.product(arrays, (False, True)):
                costs = []
                for _ in range(3):
                    before = sum(resource.getrusage(resource.RUSAGE_SELF)[:2])
                    client.put("A", iter(np.split(a, 32)) if is_streamed else a)
                    costs.append((sum(resource.getrusage(resource.RUSAGE_SELF)[:2]) - before) / a.nbytes * 1e9)
                    client.rm("A")
                manner = ("in pieces" if is_streamed else "whole") + (", with keys" if settings else "")
                yield f"{a.dtype} {manner}, s of CPU for each GB", statistics.median(costs)


@in_sittings
def many_files() -> Figures:
    """6 and 60 files of 100 MB of int8, with five planted components, and then SciPy's svds."""
    generator = np.random.default_rng(1)
    loadings = generator.integers(-1, 2, (5, 20000), np.int8)
    for count in (6, 60):
        with eight_agents() as (agents, client):
            files = [agents.folder / f"{number}.npy" for number in range(count)]
            for file in files:
                noise = generator.integers(-1, 2, (5000, 20000), np.int8)
                np.save(file, noise + loadings[generator.choice(5, 5000, p=np.arange(1, 6) / 15)])
            put, put_peak = seconds_and_peak(PROGRAM, "put", "A", *files, "-c", agents.file)
            for file in files:
                os.remove(file)
            svds, svds_peak = seconds_and_peak(sys.executable, "-c", _SVDS, agents.file)
            resident = sum(map(resident_bytes, agents.pids())) / (count * 1e8)
        yield f"{count} files, put, s", put
        yield f"{count} files, svds, s", svds
        yield f"{count} files, the client's peak, MiB", max(put_peak, svds_peak) / MIB
        yield f"{count} files, the agents' resident memory over the data", resident


@in_sittings
def appends() -> Figures:
    """1,000 appends of 10 rows, beside one put of the same matrix."""
    generator = np.random.default_rng(1)
    a, x = generator.random((11000, 1000)), generator.random(1000)
    with eight_agents() as (_, client):
        grown = client.put("grown", a[:1000])
        times = [timed(lambda: grown.append(rows)) for rows in np.split(a[1000:], 1000)]
        idle = time.perf_counter()
        while client.ls()[0].segments > 1:
            time.sleep(0.1)
        idle = time.perf_counter() - idle
        both = client["grown"], client.put("whole", a)
        pairs = [[timed(lambda: stored @ x) for stored in both] for _ in range(200)]
        if not np.array_equal(both[0].get(), a):
            raise RuntimeError("the appended rows are wrong")
    after_appends, after_put = np.median(pairs, axis=0)
    yield "an append, ms", 1000 * statistics.median(times)
    yield "with merges, ms", 1000 * statistics.mean(times)
    yield "rest until one segment is left, s", idle
    yield "a product then, over that after one put", after_appends / after_put
