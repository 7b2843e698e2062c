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
from .sittings import Figures, in_sittings, timed
from .workloads import EIGHT_MACHINES, TINY, WORKLOADS


@contextlib.contextmanager
def equal_agents(
    count: int, node: Mapping[str, Any] | None = None, **settings: Any
) -> Iterator[tuple[Cluster, prorata.Cluster]]:
    nodes = [{"capacity": 10, **(node or {})}] * count
    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder), nodes, **settings) as agents:
        agents.up()
        with prorata.connect(agents.file) as client:
            yield agents, client


@in_sittings
def latency() -> Figures:
    """A stored 1536 x 512 times a vector, and the same as a one-shot job."""
    a, x = TINY.operands()
    for count in (2, 8, 32):
        with equal_agents(count) as (_, client):
            stored = client.put("A", a)
            require_right(stored @ x, a, x)
            seconds = {
                "stored": [timed(lambda: stored @ x) for _ in range(TINY.products)],
                "one-shot": [timed(lambda: client.multiply(a, x)) for _ in range(30)],
            }
        theirs = time_mpi(["bench.mpi_ranks", "tiny"], count + 1, None, "steady", TINY.products)
        if isinstance(theirs, str):
            raise RuntimeError(f"MPI {theirs}")
        for what, times in {**seconds, "MPI": theirs}.items():
            yield f"{count} agents, {what}, ms", 1000 * statistics.median(times)


@in_sittings
def crowd() -> Figures:
    """128 agents through a minute of products, and then the death of one."""
    count = 128
    generator = np.random.default_rng(1)
    a, x = generator.random((16384, 2048)), generator.random((2048, 128))
    small, vector = TINY.operands()
    started = time.monotonic()
    with equal_agents(count) as (agents, client):
        yield "until all have started and settled, s", time.monotonic() - started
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
        yield from ((f"{name}, s", statistics.median(times)) for name, times in seconds.items())
        yield "settled at % of the looks", 100 * statistics.mean(looks)
        yield "losses in the logs", sum(agents.log(index).count("lost ") for index in range(count))
        agents.kill(count // 2)
        killed = time.monotonic()
        while f"lost n{count // 2}" not in agents.log(0):
            time.sleep(0.05)
        yield "until a killed agent is out, s", time.monotonic() - killed


@in_sittings
def fairness() -> Figures:
    """Tiny products while another client's product of several seconds runs."""
    a, _ = WORKLOADS["batch"].operands()
    wide = np.random.default_rng(1).random((a.shape[1], 2048))
    small, vector = TINY.operands()
    with throttled(EIGHT_MACHINES) as (agents, _, client), prorata.connect(agents.file) as other:
        large, tiny = other.put("large", a), client.put("tiny", small)
        alone = timed(lambda: large @ wide)
        time.sleep(2)  # for the agents to forget that they have two clients
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(timed, lambda: large @ wide)
            time.sleep(alone / 3)
            waits = []
            while not running.done():
                waits.append(timed(lambda: tiny @ vector))
    yield "the long product alone, s", alone
    yield "beside the tiny ones, s", running.result()
    yield "a tiny one, s", statistics.median(waits)
    yield "at worst, s", max(waits)


@in_sittings
def names() -> Figures:
    """What 500 stored names cost six agents with state directories, and how long their repair takes."""
    a = np.random.default_rng(1).random((200, 50))
    with equal_agents(6, keeps_state=True, repair_after="1s") as (agents, client):

        def idle_cpu() -> float:
            time.sleep(1)
            before = sum(map(cpu_seconds, agents.pids()))
            time.sleep(8)
            return sum(map(cpu_seconds, agents.pids())) - before

        client.put("first", a)
        few = idle_cpu()
        puts = [timed(lambda: client.put(f"m{number}", a)) for number in range(500)]
        yield "put, over that with few", statistics.median(puts[-40:]) / statistics.median(puts[:40])
        yield "idle CPU, over that with one", idle_cpu() / few
        agents.kill(5)
        killed = time.monotonic()
        while any(matrix.can_lose < 1 for matrix in client.ls()):
            time.sleep(0.5)
        yield "from a kill until all are repaired, s", time.monotonic() - killed
