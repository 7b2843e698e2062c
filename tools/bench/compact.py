"""Storage types: the speed of their kernels, and the memory that they take."""

from __future__ import annotations

import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import prorata
from rig.cluster import BUILD, Cluster
from rig.processes import resident_bytes
from rig.reference import require_right

from .sittings import Figures, in_sittings, timed


def kernels() -> Iterator[str]:
    """One thread's products beside OpenBLAS, for every storage type."""
    yield from subprocess.check_output([BUILD / "tools/kernel_benchmark"], text=True).splitlines()


@in_sittings
def compact() -> Figures:
    """What int8 takes on eight equal agents with `tolerate: 1`, in an ordinary shape and in two extreme ones."""
    generator = np.random.default_rng(1)
    for rows, depth in ((65536, 4096), (4, 20_000_000), (20_000_000, 4)):
        a, x = generator.integers(0, 3, (rows, depth), np.int8), generator.random(depth)
        with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder), [{"capacity": 10}] * 8) as agents:
            agents.up()
            idle = sum(map(resident_bytes, agents.pids()))
            with prorata.connect(agents.file) as client:
                client.put("A", a)
                resident = sum(map(resident_bytes, agents.pids())) - idle
                stored = client["A"]
                first, second = timed(lambda: stored @ x), timed(lambda: stored @ x)
                require_right((stored @ x)[:1000], a[:1000], x)
        yield f"{rows} x {depth}, bytes over the array's", stored.nbytes / a.nbytes
        yield f"{rows} x {depth}, resident over the array's", resident / a.nbytes
        yield f"{rows} x {depth}, a new handle's first product, s", first
        yield f"{rows} x {depth}, its second, s", second
