"""A loaded cluster, with claims that count each agent's backlog and without; and the simulator's forecast."""

from __future__ import annotations

import json
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from queue import SimpleQueue

import numpy as np

import prorata
from rig.cluster import Cluster, report
from rig.reference import require_right

from .comparison import throttled, trained, work_for
from .sittings import Figures, in_sittings, timed
from .workloads import MIB, WORKLOADS, Array, Workload

SPEEDS = (1 / 6,) * 6
BUSY = 3  # of those machines, which hold the matrix of the other work
SINKS = 3
CONNECTIONS = 6
LOAD = 0.85
OTHER_LOAD = 0.5  # of the busy machines
SPELLS = 2
SPELL_SECONDS = 25

Action = Callable[[], object]


class Sink:
    """Starts each job as it arrives, on one of its connections."""

    def __init__(self, actions: list[Action]) -> None:
        self.idle: SimpleQueue[Action] = SimpleQueue()
        for action in actions:
            self.idle.put(action)

    def serve(self, arrivals: Array) -> list[float]:
        """The delays of jobs that arrive at these times from now."""
        started = time.monotonic()

        def run(arrival: float) -> float:
            time.sleep(max(0, started + arrival - time.monotonic()))
            action = self.idle.get()
            action()
            self.idle.put(action)
            return time.monotonic() - started - arrival

        with ThreadPoolExecutor(self.idle.qsize()) as pool:
            return list(pool.map(run, arrivals))

    def seconds_per_job(self, jobs: int) -> float:
        """When there is always another one waiting."""
        return timed(lambda: self.serve(np.zeros(jobs))) / jobs


def file_for(agents: Cluster, name: str, **settings: object) -> Path:
    file = agents.folder / f"{name}.yaml"
    file.write_text(json.dumps({"nodes": agents.nodes, **settings}))
    return file


@in_sittings
def queues() -> Figures:
    generator = np.random.default_rng(1)
    a, x = generator.random((4096, 1024)), generator.random((1024, 768))
    # Or the agents would spread the other work over all machines.
    with throttled(SPEEDS, rebalance_after="never") as (agents, _, client):
        work_for(4, lambda: require_right(client.multiply(a, x), a, x))

        def make_sink(file: Path) -> Sink:
            return Sink([partial(prorata.connect(file).multiply, a, x) for _ in range(CONNECTIONS)])

        prorata.connect(file_for(agents, "busy", nodes=agents.nodes[:BUSY])).put("B", generator.random((16384, 1024)))
        other = Sink([partial(prorata.connect(agents.file)["B"].dot, x) for _ in range(CONNECTIONS)])
        sinks = {
            ignores: [make_sink(file_for(agents, str(ignores), ignore_backlog=ignores)) for _ in range(SINKS)]
            for ignores in (False, True)
        }
        own_rate = (LOAD - OTHER_LOAD * BUSY / len(SPEEDS)) / sinks[False][0].seconds_per_job(30)
        other_rate = OTHER_LOAD / other.seconds_per_job(4)
        delays: dict[bool, list[float]] = {ignores: [] for ignores in sinks}
        other_delays: dict[bool, list[float]] = {ignores: [] for ignores in sinks}
        for spell in range(SPELLS):
            rates = [own_rate / SINKS] * SINKS + [other_rate]
            arrivals = [np.sort(generator.uniform(0, SPELL_SECONDS, round(rate * SPELL_SECONDS))) for rate in rates]
            for ignores in (False, True) if spell % 2 else (True, False):  # so that a drift of the machine cancels
                with ThreadPoolExecutor(SINKS + 1) as pool:
                    served = list(pool.map(Sink.serve, [*sinks[ignores], other], arrivals))
                delays[ignores] += [delay for of_sink in served[:SINKS] for delay in of_sink]
                other_delays[ignores] += served[SINKS]
        time.sleep(1)  # for the last jobs to close
        if sum(agent.memory_used > 16 * MIB for agent in client.status().agents) != BUSY:
            raise AssertionError("the other work did not stay on its machines")
    yield "jobs", len(delays[False])
    for ignores, seen in delays.items():
        claims = "backlog ignored" if ignores else "backlog counted"
        yield f"{claims}, mean delay, s", statistics.mean(seen)
        yield f"{claims}, p99, s", float(np.quantile(seen, 0.99))
        yield f"{claims}, mean delay of the stored products, s", statistics.mean(other_delays[ignores])
        yield f"{claims}, mean delay of all jobs, s", statistics.mean(seen + other_delays[ignores])


@in_sittings
def forecast() -> Figures:
    """The simulator, fed with the agents' own block times, against the products that gave those."""
    for name in ("batch", "step"):
        yield f"{name}, over the measured time", _forecast_over_measured(WORKLOADS[name])


def _forecast_over_measured(workload: Workload) -> float:
    a, x = workload.operands()
    with throttled(workload.speeds) as (agents, _, client):
        product = trained(client, workload, a, x)
        measured = statistics.mean(timed(product) for _ in range(2 * workload.products))
        (agents.folder / "status.json").write_text(json.dumps(agents.report("status")))
        job = {"rows": len(a), "depth": len(x), "columns": x.size // len(x)}
        scenario = {"cluster": agents.file.name, "measured": "status.json", "job": job, "arrivals": {"jobs": 50}}
        (agents.folder / "scenario.yaml").write_text(json.dumps(scenario))
        return float(report("simulate", agents.folder / "scenario.yaml")["results"][0]["mean"] / measured)
