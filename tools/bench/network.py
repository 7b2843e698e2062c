"""The cluster that users really have: machines of their own, on 1 Gbit/s links, with keys."""

from __future__ import annotations

import contextlib
import statistics
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

import prorata
from rig.cluster import Cluster
from rig.governor import Governor
from rig.hosts import Hosts, node_on
from rig.reference import require_right

from .comparison import trained
from .mpi import PIPELINE, time_mpi
from .sittings import SITTINGS, Figures, in_sittings, spread, timed
from .workloads import EIGHT_MACHINES, MIB, WORKLOADS

AGENTS = len(EIGHT_MACHINES)


@contextlib.contextmanager
def gigabit_hosts() -> Iterator[Hosts]:
    """A host for each agent, and one more on which the caller then is."""
    with Hosts(AGENTS + 1) as hosts, hosts.visit(AGENTS):
        for host in range(AGENTS + 1):
            hosts.shape(host, "1gbit")
        yield hosts


@contextlib.contextmanager
def agents_on(hosts: Hosts, node: Mapping[str, Any] | None = None) -> Iterator[Cluster]:
    nodes = [{**node_on(host), **(node or {})} for host in range(AGENTS)]
    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder), nodes, keys="keys") as agents:
        hosts.start(agents)
        yield agents


@contextlib.contextmanager
def throttled_on(hosts: Hosts) -> Iterator[prorata.Cluster]:
    with agents_on(hosts) as agents, Governor(agents.pids(), EIGHT_MACHINES), prorata.connect(agents.file) as client:
        yield client


def lan(name: str) -> Iterator[str]:
    """MPI has the same links and no encryption. For a large X, its figure is that of the better of two broadcasts."""
    workload = WORKLOADS[name]
    a, x = workload.operands()
    broadcasts: dict[str, dict[str, str]] = {"its own choice": {}}
    if x.nbytes > MIB:
        broadcasts["pipeline"] = PIPELINE
    seconds: dict[str, list[float]] = defaultdict(list)
    one_core = min(timed(lambda: a @ x) for _ in range(3))
    with gigabit_hosts() as hosts:
        for _ in range(SITTINGS):
            with throttled_on(hosts) as client:
                product = trained(client, workload, a, x)
                require_right(product(), a, x)
                seconds["prorata"].append(statistics.median(timed(product) for _ in range(workload.products)))
            for broadcast, settings in broadcasts.items():
                program = ["bench.mpi_ranks", name]
                times = time_mpi(program, AGENTS + 1, workload.speeds, "steady", workload.products, hosts, settings)
                if isinstance(times, str):
                    raise RuntimeError(f"MPI {times}")
                seconds[broadcast].append(statistics.median(times))
            one_core = min(one_core, timed(lambda: a @ x))
    best = min(broadcasts, key=lambda broadcast: statistics.median(seconds[broadcast]))
    ours, theirs = (spread(seconds[system], 1 / one_core) for system in ("prorata", best))
    yield f"limit {one_core:.3f} s  prorata {ours}  MPI {theirs}, with a broadcast by {best}"


@in_sittings
def crossover() -> Figures:
    """The cluster's time over that of NumPy on the fastest of its machines. Above 1, the one machine wins."""
    generator = np.random.default_rng(1)
    cases = {"stored, by a vector": 1, "stored, by 512 columns": 512, "one-shot, by a vector": 1, "one-shot, square": 0}
    with gigabit_hosts() as hosts, throttled_on(hosts) as client:
        trained(client, WORKLOADS["thin"], *WORKLOADS["thin"].operands())
        for side in (512, 1024, 2048, 4096):
            a = generator.random((side, side))
            stored = client.put("B", a)
            for case, columns in cases.items():
                x = generator.random((side, columns or side)).squeeze()
                left: Any = stored if case.startswith("stored") else a
                alone = min(timed(lambda: a @ x) for _ in range(2)) / max(EIGHT_MACHINES)
                # Long enough that the throttle's savings do not count.
                times = [timed(lambda: client.multiply(left, x))]
                while sum(times) < 1:
                    times.append(timed(lambda: client.multiply(left, x)))
                yield f"{side} x {side}, {case}", statistics.mean(times[1:] or times) / alone


@in_sittings
def slow_link() -> Figures:
    """put and get by a new client, with one agent behind 10 Mbit/s, over the same with all at 1 Gbit/s."""
    a = np.random.default_rng(1).random((4096, 4096))
    with gigabit_hosts() as hosts, agents_on(hosts, {"capacity": 10}) as agents:

        def put(name: str) -> float:
            with prorata.connect(agents.file) as client:
                return timed(lambda: client.put(name, a))

        def get(name: str) -> float:
            with prorata.connect(agents.file) as client:
                fetched: list[Any] = []
                seconds = timed(lambda: fetched.append(client.get(name)))
            np.testing.assert_allclose(fetched[0], a, rtol=0, atol=1e-13)
            return seconds

        usual_put, usual_get = put("before"), get("before")
        hosts.shape(0, "10mbit")
        yield "put", put("after") / usual_put
        yield "get", get("after") / usual_get
        yield "get of an earlier put", get("before") / usual_get
