"""Measurements of prorata alone."""

from __future__ import annotations

import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

import prorata
from rig.cluster import Cluster
from rig.processes import cpu_seconds, resident_bytes
from rig.reference import require_right, scaled_error

from .compact import compact, kernels
from .comparison import throttled, trained, work_for
from .large import relay, summa, waves
from .network import crossover, lan, slow_link
from .pca import pca
from .queues import forecast, queues
from .regression import regression
from .scale import crowd, fairness, latency, names
from .sittings import Figures, in_sittings, timed
from .sparse import sparse_files, sparse_large
from .streaming import appends, many_files, put_cost
from .upkeep import repair, swap
from .workloads import EIGHT_MACHINES, MIB, WORKLOADS
from .workstation import workstation


@in_sittings
def kernel() -> Figures:
    """4096 cubed on one single-threaded agent against one BLAS call, transfer included."""
    a, x = np.random.default_rng(1).random((2, 4096, 4096))
    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder), [{}]) as agents:
        agents.up()
        with prorata.connect(agents.file) as client:
            require_right(client.multiply(a, x), a, x)
            direct, ours = timed(lambda: a @ x), timed(lambda: client.multiply(a, x))
    yield "one agent, s", ours
    yield "over one BLAS call", ours / direct


@in_sittings
def shares() -> Figures:
    """How close the standing shares come to the true speeds, and how soon after two machines swap theirs."""
    a, x = WORKLOADS["batch"].operands()
    with throttled(EIGHT_MACHINES) as (_, governor, client):
        stored = client.put("A", a)
        for stage in ("after 4 s of work", "4 s of work after a 4:1 swap", "8 s of work after it"):
            work_for(4, lambda: stored @ x)
            time.sleep(1)  # agents at rest agree on what they have learnt
            agreed = np.array([agent.share for agent in client.status(wait=10).agents])
            yield f"{stage}, the worst share is off by %", 100 * np.abs(agreed / governor.speeds[:] - 1).max()
            if stage == "after 4 s of work":
                governor.speeds[0], governor.speeds[-1] = governor.speeds[-1], governor.speeds[0]


@in_sittings
def slow_machine() -> Figures:
    """A stored product with and without one more machine, ten times slower than the rest."""
    for name in ("batch", "step"):
        workload = WORKLOADS[name]
        a, x = workload.operands()
        seconds = []
        for speeds in ([0.24] * 4, [0.24] * 4 + [0.024]):
            with throttled(speeds) as (_, _, client):
                product = trained(client, workload, a, x)
                seconds.append(statistics.median(timed(product) for _ in range(workload.products)))
        yield f"{name}, with the slow machine over without", seconds[1] / seconds[0]


@in_sittings
def keys() -> Figures:
    """What encryption costs: the same work on the same throttled machines, without keys and with."""
    choices: list[dict[str, str]] = [{}, {"keys": "keys"}]
    for name in ("batch", "step", "oneshot"):
        workload = WORKLOADS[name]
        a, x = workload.operands()
        seconds = []
        for settings in choices:
            with throttled(workload.speeds, None, **settings) as (_, _, client):
                product = trained(client, workload, a, x)
                seconds.append(statistics.median(timed(product) for _ in range(workload.products)))
        yield f"{name}, with keys over without", seconds[1] / seconds[0]


@in_sittings
def footprint() -> Figures:
    """Time and memory at 250 MB and 2.5 GB on four unthrottled agents, and what they use when idle."""
    depth = 8192
    x = np.random.default_rng(1).random((depth, 64))
    for rows in (3815, 38150):
        a = np.random.default_rng(2).random((rows, depth))
        with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder), [{"capacity": 10}] * 4) as agents:
            agents.up()
            with prorata.connect(agents.file) as client:
                # A virtual machine's first touch of a page can cost more than all the rest, so the first stands apart.
                puts = [timed(lambda: client.put("A", a))]
                for _ in range(3):
                    client.rm("A")
                    puts.append(timed(lambda: client.put("A", a)))
                stored = client["A"]
                require_right(stored @ x, a, x)
                product = statistics.median(timed(lambda: stored @ x) for _ in range(3))
                blocks = [agent.memory_used for agent in client.status().agents]
            peaks = [resident_bytes(pid, peak=True) for pid in agents.pids()]
            beyond = max(peak - held for peak, held in zip(peaks, blocks))
            time.sleep(2)
            before = [cpu_seconds(pid) for pid in agents.pids()]
            time.sleep(5)
            idle = max(cpu_seconds(pid) - spent for pid, spent in zip(agents.pids(), before)) / 5
        size = f"{a.nbytes / 1e9:.2f} GB"
        yield f"{size}, first put, s", puts[0]
        yield f"{size}, later puts, s", statistics.median(puts[1:])
        yield f"{size}, product, s", product
        yield f"{size}, an agent's peak above its blocks, MiB", beyond / MIB
        yield f"{size}, an idle agent, % of a core", 100 * idle


def accuracy() -> Iterator[str]:
    """The largest error on the shapes of Fan et al.'s Fig. 7, on the widest code with all its losses."""
    generator = np.random.default_rng(1)
    for tolerate in range(4):
        nodes = [{"capacity": 10}] * (8 + tolerate)
        with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder), nodes, tolerate=tolerate) as agents:
            agents.up()
            with prorata.connect(agents.file) as client:
                cases = [
                    (generator.random((rows, depth)).astype(dtype), generator.random((depth, rows)).astype(dtype))
                    for dtype in (np.float64, np.float32)
                    for rows, depth in ((2880, 2880), (960, 50000), (4800, 100))
                ]
                stored = [client.put(str(index), a) for index, (a, _) in enumerate(cases)]
                for lost in range(tolerate):
                    agents.kill(lost)
                errors = [scaled_error(held @ x, a, x) for held, (a, x) in zip(stored, cases)]
        yield f"{tolerate} tolerated and lost: c = {max(errors[:3]):.0f} in float64, {max(errors[3:]):.0f} in float32"


PROPERTIES: dict[str, Callable[[], Iterator[str]]] = {
    "latency": latency,
    **{f"lan-{name}": partial(lan, name) for name in ("batch", "step", "oneshot")},
    "crossover": crossover,
    "crowd": crowd,
    "fairness": fairness,
    "names": names,
    "slow-link": slow_link,
    "workstation": workstation,
    "kernel": kernel,
    "kernels": kernels,
    "compact": compact,
    "put-cost": put_cost,
    "many-files": many_files,
    "appends": appends,
    "sparse-files": sparse_files,
    "sparse-large": sparse_large,
    "shares": shares,
    "slow-machine": slow_machine,
    "swap": swap,
    "repair": repair,
    "summa": summa,
    "relay": relay,
    "waves": waves,
    "keys": keys,
    "pca": pca,
    "regression": regression,
    "queues": queues,
    "forecast": forecast,
    "footprint": footprint,
    "accuracy": accuracy,
}
