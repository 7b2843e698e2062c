"""prorata beside hand-weighted MPI, as multiples of the time that the machines' summed speed allows."""

from __future__ import annotations

import contextlib
import os
import select
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Any

import prorata
from rig.cluster import Cluster
from rig.governor import Governor
from rig.reference import require_right

from .workloads import CONDITIONS, WORKLOADS, Array, Workload, timed

LEARNING_SECONDS = 4
GIVE_UP_SECONDS = 20
MPI_SETTINGS = {
    "pml": "ob1",  # TCP on loopback, as for prorata
    "btl": "tcp,self",
    "btl_tcp_if_include": "lo",
    "oob_tcp_if_include": "lo",
    "mpi_yield_when_idle": "1",
    "coll_tuned_use_dynamic_rules": "1",  # a linear broadcast, so that X never waits for a slow rank
    "coll_tuned_bcast_algorithm": "1",
}


@contextlib.contextmanager
def throttled(
    speeds: Sequence[float], node: Mapping[str, Any] | None = None, **settings: Any
) -> Iterator[tuple[Cluster, Governor, prorata.Cluster]]:
    nodes = [node or {}] * len(speeds)
    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder), nodes, **settings) as agents:
        agents.up()
        with Governor(agents.pids(), speeds) as governor, prorata.connect(agents.file) as client:
            yield agents, governor, client


def work_for(seconds: float, action: Callable[[], object]) -> None:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        action()


def trained(client: prorata.Cluster, workload: Workload, a: Array, x: Array) -> Callable[[], Any]:
    """The workload's product, once the agents have learnt their speeds from it."""
    if not workload.is_stored:
        work_for(LEARNING_SECONDS, lambda: client.multiply(a, x))
        return lambda: client.multiply(a, x)

    def put() -> prorata.StoredMatrix:
        if workload.is_transposed:
            return client.put("A", a.T).T
        return client.put("A", a, storage="int8" if workload.is_int8 else None)

    first = put()
    work_for(LEARNING_SECONDS, lambda: first @ x)
    stored = put()
    stored @ x
    return lambda: stored @ x


def time_prorata(workload: Workload, condition: str, a: Array, x: Array, one_core: float) -> list[float]:
    with throttled(workload.speeds) as (agents, governor, client):
        product = trained(client, workload, a, x)
        if condition == "killed":
            threading.Timer(one_core / 5, agents.kill, [len(workload.speeds) - 1]).start()
        else:
            governor.speeds[-1] *= CONDITIONS[condition]
        results: list[Any] = []
        times = [timed(lambda: results.append(product())) for _ in range(workload.products)]
    for result in (results[0], results[-1]):
        require_right(result, a, x)
    return times


def time_mpi(
    program: Sequence[str], ranks: int, speeds: Sequence[float], condition: str, products: int
) -> list[float] | str:
    """The times, or what happened instead. `program` is a module of the benchmark, and its arguments."""
    command = ["mpirun", "--oversubscribe", "--bind-to", "none", "-np", str(ranks)]
    command += ["--allow-run-as-root"] if os.geteuid() == 0 else []
    for setting, value in MPI_SETTINGS.items():
        command += ["--mca", setting, value]
    command += [sys.executable, "-m", *program]
    with subprocess.Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, text=True) as mpi:
        assert mpi.stdin and mpi.stdout
        requests, replies = mpi.stdin, mpi.stdout

        def time_products(count: int) -> list[float] | str:
            print(count, file=requests, flush=True)
            patience = GIVE_UP_SECONDS * (1 if CONDITIONS[condition] == 0 else 10)
            if not select.select([replies], [], [], patience)[0]:
                return "hangs"
            return [float(word) for word in replies.readline().split()] or "aborts"

        try:
            pids = [int(word) for word in replies.readline().split()]
            if not pids:
                raise RuntimeError("MPI did not start; run this to see why: " + " ".join(command))
            with Governor(pids, speeds) as governor:
                time_products(1 + products // 10)
                if condition == "killed":
                    os.kill(pids[-1], signal.SIGKILL)
                governor.speeds[-1] *= CONDITIONS[condition]
                return time_products(max(3, products // (1 if condition == "steady" else 3)))
        finally:
            mpi.terminate()


def compare(name: str, conditions: Sequence[str]) -> Iterator[str]:
    workload = WORKLOADS[name]
    a, x = workload.operands()
    for condition in conditions or workload.conditions:
        one_core = min(timed(lambda: a @ x) for _ in range(3))
        limit = one_core / (sum(workload.speeds[:-1]) + workload.speeds[-1] * CONDITIONS[condition])
        ours = time_prorata(workload, condition, a, x, one_core)
        ranks = len(workload.speeds) + 1
        line = f"{condition:9}  limit {limit:.3f} s  prorata {statistics.median(ours) / limit:.2f}"
        line += f" (first {ours[0] / limit:.2f})"
        for peer in ("MPI", "PETSc") if workload.row_entries else ("MPI",):
            program = ["bench.sparse_ranks", name, peer] if workload.row_entries else ["bench.mpi_ranks", name]
            theirs = time_mpi(program, ranks, workload.speeds, condition, workload.products)
            line += f"  {peer} " + (theirs if isinstance(theirs, str) else f"{statistics.median(theirs) / limit:.2f}")
        yield line
