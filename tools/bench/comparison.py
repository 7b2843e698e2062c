"""prorata beside hand-weighted MPI, as multiples of the time that the machines' summed speed allows."""

from __future__ import annotations

import contextlib
import statistics
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import prorata
from rig.cluster import Cluster
from rig.governor import Governor
from rig.reference import require_right

from .mpi import time_mpi
from .sittings import SITTINGS, spread, timed
from .workloads import CONDITIONS, WORKLOADS, Array, Workload

LEARNING_SECONDS = 4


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


def compare(name: str, conditions: Sequence[str]) -> Iterator[str]:
    """In each sitting, every system meets every condition in turn, so that a drift of the machine touches all alike."""
    workload = WORKLOADS[name]
    a, x = workload.operands()
    conditions = conditions or workload.conditions
    peers = {"MPI": ["bench.mpi_ranks", name]}
    if workload.row_entries:
        peers = {peer: ["bench.sparse_ranks", name, peer] for peer in ("MPI", "PETSc")}
    seconds: dict[tuple[str, str], list[float]] = defaultdict(list)
    failures: dict[tuple[str, str], str] = {}
    one_core = min(timed(lambda: a @ x) for _ in range(3))
    for _ in range(SITTINGS):
        for condition in conditions:
            ours = time_prorata(workload, condition, a, x, one_core)
            seconds[condition, "prorata"].append(statistics.median(ours))
            seconds[condition, "first product"].append(ours[0])
            for peer, program in peers.items():
                if (condition, peer) in failures:
                    continue
                theirs = time_mpi(program, len(workload.speeds) + 1, workload.speeds, condition, workload.products)
                if isinstance(theirs, str):
                    failures[condition, peer] = theirs
                else:
                    seconds[condition, peer].append(statistics.median(theirs))
            # One limit serves all figures, from NumPy's best time of all. A slow moment would flatter every system.
            one_core = min(one_core, timed(lambda: a @ x))
    for condition in conditions:
        limit = one_core / (sum(workload.speeds[:-1]) + workload.speeds[-1] * CONDITIONS[condition])
        figures = [
            f"{system} {failures.get((condition, system)) or spread(seconds[condition, system], 1 / limit)}"
            for system in ("prorata", "first product", *peers)
        ]
        yield f"{condition:9}  limit {limit:.3f} s  " + "  ".join(figures)
