"""Small products, many agents, many names and several clients, on unthrottled agents."""

from __future__ import annotations

import contextlib
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

import prorata
from rig.cluster import Cluster
from rig.processes import cpu_seconds
from rig.reference import require_right

from .comparison import throttled
from .mpi import time_mpi
from .workloads import EIGHT_MACHINES, SITTINGS, TINY, WORKLOADS, spread, timed


@contextlib.contextmanager
def equal_agents(
    count: int, node: Mapping[str, Any] | None = None, **settings: Any
) -> Iterator[tuple[Cluster, prorata.Cluster]]:
    nodes = [{"capacity": 10, **(node or {})}] * count
    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder), nodes, **settings) as agents:
        agents.up()
        with prorata.connect(agents.file) as client:
            yield agents, client


def latency() -> Iterator[str]:
    """A stored 1536 x 512 times a vector, and the same as a one-shot job, in milliseconds."""
    a, x = TINY.operands()
    for count in (2, 8, 32):
        seconds: dict[str, list[float]] = defaultdict(list)
        for _ in range(SITTINGS):
            with equal_agents(count) as (_, client):
                stored = client.put("A", a)
                require_right(stored @ x, a, x)
                seconds["stored"].append(statistics.median(timed(lambda: stored @ x) for _ in range(TINY.products)))
                seconds["one-shot"].append(statistics.median(timed(lambda: client.multiply(a, x)) for _ in range(30)))
            theirs = time_mpi(["bench.mpi_ranks", "tiny"], count + 1, None, "steady", TINY.products)
            if isinstance(theirs, str):
                raise RuntimeError(f"MPI {theirs}")
            seconds["MPI"].append(statistics.median(theirs))
        yield f"{count:2} agents: " + "  ".join(f"{what} {spread(times, 1e3)}" for what, times in seconds.items())


def crowd() -> Iterator[str]:
    """128 agents through a minute of products, and then the death of one."""
    count = 128
    generator = np.random.default_rng(1)
    a, x = generator.random((16384, 2048)), generator.random((2048, 128))
    small, vector = TINY.operands()
    started = time.monotonic()
    with equal_agents(count) as (agents, client):
        yield f"{count} agents have started and settled after {time.monotonic() - started:.1f} s"
        stored = client.put("A", a)
        require_right(stored @ x, a, x)
        products = {
            "stored, by 128 columns": lambda: stored @ x,
            "stored, by a vector": lambda: stored @ x[:, 0],
            "one-shot, small": lambda: client.multiply(small, vector),
        }
        seconds: dict[str, list[float]] = defaultdict(list)
        looks = []
        deadline = time.monotonic() + 60
        while time.monotonic() < deadline:
            for name, product in products.items():
                seconds[name].append(timed(product))
            status = client.status()
            looks.append(status.settled and all(agent.up for agent in status.agents))
        losses = sum(agents.log(index).count("lost ") for index in range(count))
        yield "; ".join(f"{name}: {statistics.median(times):.3f} s" for name, times in seconds.items())
        yield f"settled at {sum(looks)} of {len(looks)} looks; {losses} losses in the logs"
        agents.kill(count // 2)
        killed = time.monotonic()
        while f"lost n{count // 2}" not in agents.log(0):
            time.sleep(0.05)
        yield f"a killed agent is out after {time.monotonic() - killed:.1f} s"


def fairness() -> Iterator[str]:
    """Tiny products while another client's product of several seconds runs."""
    a, _ = WORKLOADS["batch"].operands()
    wide = np.random.default_rng(1).random((a.shape[1], 2048))
    small, vector = TINY.operands()
    figures: dict[str, list[float]] = defaultdict(list)
    for _ in range(SITTINGS):
        with throttled(EIGHT_MACHINES) as (agents, _, client), prorata.connect(agents.file) as other:
            large, tiny = other.put("large", a), client.put("tiny", small)
            figures["the long product alone"].append(timed(lambda: large @ wide))
            time.sleep(2)  # for the agents to forget that they have two clients
            with ThreadPoolExecutor(1) as pool:
                running = pool.submit(timed, lambda: large @ wide)
                time.sleep(figures["the long product alone"][-1] / 3)
                waits = []
                while not running.done():
                    waits.append(timed(lambda: tiny @ vector))
            figures["beside the tiny ones"].append(running.result())
            figures["a tiny one at worst"].append(max(waits))
            figures["at the median"].append(statistics.median(waits))
    yield "  ".join(f"{what} {spread(seconds)} s" for what, seconds in figures.items())


def names() -> Iterator[str]:
    """What 500 stored names cost six agents with state directories, and how long their repair takes."""
    a = np.random.default_rng(1).random((200, 50))
    figures: dict[str, list[float]] = defaultdict(list)
    for _ in range(SITTINGS):
        with equal_agents(6, keeps_state=True, repair_after="1s") as (agents, client):

            def idle_cpu() -> float:
                time.sleep(1)
                before = sum(map(cpu_seconds, agents.pids()))
                time.sleep(8)
                return sum(map(cpu_seconds, agents.pids())) - before

            client.put("first", a)
            few = idle_cpu()
            puts = [timed(lambda: client.put(f"m{number}", a)) for number in range(500)]
            figures["put, over that with few"].append(statistics.median(puts[-40:]) / statistics.median(puts[:40]))
            figures["idle CPU, over that with one"].append(idle_cpu() / few)
            agents.kill(5)
            killed = time.monotonic()
            while any(matrix.can_lose < 1 for matrix in client.ls()):
                time.sleep(0.5)
            figures["seconds from a kill until all are repaired"].append(time.monotonic() - killed)
    yield "  ".join(f"{what} {spread(values)}" for what, values in figures.items())
