"""PCA of an int8 matrix, beside scikit-learn's and SciPy's on the same cores.

Each contender runs in a process of its own, from a .npy file to scores in memory. Its memory is the peak of what that
process and its children have allocated, so the file's cached pages count for nobody.
"""

from __future__ import annotations

import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse.linalg import LinearOperator, svds

import prorata

from .sittings import SITTINGS, spread
from .workloads import MIB, Array

ROWS, COLUMNS, K = 100_000, 5000, 10
ACCURACY = 1e-6  # of the singular values


def write_genotypes(file: Path) -> Array:
    """Counts of 0 to 2, whose frequencies drift apart among K + 1 populations. Returns the exact singular values."""
    generator = np.random.default_rng(1)
    drift = np.linspace(0.03, 0.08, K + 1)[:, np.newaxis] * generator.standard_normal((K + 1, COLUMNS))
    frequencies = (generator.uniform(0.1, 0.9, COLUMNS) + drift).astype(np.float32)
    counts = np.empty((ROWS, COLUMNS), np.int8)
    gram = np.zeros((COLUMNS, COLUMNS))
    for part in np.split(counts, 20):
        own = frequencies[generator.integers(0, K + 1, len(part))]
        part[:] = (generator.random((2, *own.shape), np.float32) < own).sum(axis=0)
        exact = part.astype(np.float32)  # whose sums of products are small integers
        gram += exact.T @ exact
    np.save(file, counts)
    means = counts.mean(axis=0)
    return np.asarray(np.sqrt(np.linalg.eigvalsh(gram - ROWS * np.outer(means, means))[:-K - 1:-1]))


def by_prorata(a: Any, dtype: str, agents: float) -> Any:
    with prorata.local(int(agents)) as cluster:
        return prorata.pca(cluster.put("A", a, dtype=dtype), K, tolerance=ACCURACY**0.5).singular_values


def by_default_prorata(a: Any, dtype: str, agents: float) -> Any:
    with prorata.local(int(agents)) as cluster:
        return prorata.pca(cluster.put("A", a, dtype=dtype), K).singular_values


def by_sklearn(a: Any, dtype: str, power_iterations: float) -> Any:
    from sklearn.decomposition import PCA

    model = PCA(K, copy=False, svd_solver="randomized", iterated_power=int(power_iterations), random_state=0)
    model.fit_transform(a.astype(dtype))
    return model.singular_values_


def by_svds(a: Any, dtype: str, tolerance: float) -> Any:
    wide = np.asarray(a, dtype)
    means = wide.mean(axis=0, dtype=np.float64).astype(dtype)
    centred = LinearOperator(
        a.shape,
        matvec=lambda x: wide @ x - means @ x,
        matmat=lambda x: wide @ x - means @ x,
        rmatvec=lambda y: wide.T @ y - np.multiply.outer(means, y.sum(axis=0)),
        dtype=dtype,
    )
    return np.sort(svds(centred, K, tol=tolerance, random_state=0)[1])[::-1]


CONTENDERS: dict[str, Callable[[Any, str, float], Any]] = {
    function.__name__: function for function in (by_prorata, by_default_prorata, by_sklearn, by_svds)
}


def allocated_bytes(pid: int) -> int:
    """Of a process and its descendants."""
    with contextlib.suppress(OSError, StopIteration):
        status = Path(f"/proc/{pid}/status").read_text().splitlines()
        own = next(int(line.split()[1]) << 10 for line in status if line.startswith("RssAnon"))
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        return own + sum(allocated_bytes(int(child)) for child in children)
    return 0


def measure(file: Path, exact: Array, name: str, dtype: str, setting: float) -> tuple[float, int, float]:
    """Seconds, bytes, and the largest relative error."""
    command = [sys.executable, "-m", __name__, name, str(file), dtype, str(setting)]
    environment = {**os.environ, "OPENBLAS_NUM_THREADS": str(len(os.sched_getaffinity(0)))}
    peak = 0
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as process:
        while process.poll() is None:
            peak = max(peak, allocated_bytes(process.pid))
            time.sleep(0.05)
        seconds, values = json.loads(process.communicate()[0])
    return seconds, peak, float(np.abs(values / exact - 1).max())


def pca() -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        exact = write_genotypes(file := Path(folder) / "genotypes.npy")
        for dtype in ("float64", "float32"):
            entries: list[tuple[str, float]] = [("by_prorata", 2), ("by_prorata", 8), ("by_default_prorata", 2)]
            # Each peer gets the cheapest setting that is accurate enough, or else the one that comes closest.
            for name, settings in ("by_sklearn", (5, 7, 9, 11)), ("by_svds", (1.0, 0.1, 0.01)):
                errors: dict[float, float] = {}
                for setting in settings:
                    errors[setting] = measure(file, exact, name, dtype, setting)[2]
                    if errors[setting] <= ACCURACY:
                        break
                entries.append((name, min(errors, key=errors.__getitem__)))
            sittings = [[measure(file, exact, name, dtype, value) for name, value in entries] for _ in range(SITTINGS)]
            for (name, value), runs in zip(entries, zip(*sittings)):
                seconds, peaks, worst = zip(*runs)
                memory = f"{statistics.median(peaks) / MIB:.0f} MiB"
                yield f"{dtype} {name} {value:g}: {spread(seconds)} s, {memory}, error {max(worst):.0e}"


if __name__ == "__main__":
    contender, path, products, knob = sys.argv[1:]
    if contender == "by_sklearn":
        import sklearn.decomposition  # noqa: F401, so that the import is not timed
    started = time.perf_counter()
    found = CONTENDERS[contender](np.load(path, mmap_mode="r"), products, float(knob))
    print(json.dumps([time.perf_counter() - started, found.tolist()]))
