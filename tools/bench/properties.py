"""Measurements of prorata alone."""

from __future__ import annotations

import statistics
import tempfile
import time
from collections import defaultdict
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
from .sparse import sparse_files, sparse_large
from .streaming import appends, many_files, put_cost
from .upkeep import repair, swap
from .workloads import EIGHT_MACHINES, MIB, SITTINGS, WORKLOADS, spread, timed
from .workstation import workstation


def kernel() -> Iterator[str]:
    """One single-threaded agent against one BLAS call, transfer included."""
    a, x = np.random.default_rng(1).random((2, 4096, 4096))
    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder), [{}]) as agents:
        agents.up()
        with prorata.connect(agents.file) as client:
            require_right(client.multiply(a, x), a, x)
            pairs = [(timed(lambda: a @ x), timed(lambda: client.multiply(a, x))) for _ in range(3)]
    direct, ours = np.median(pairs, axis=0)
    yield f"4096 cubed: one BLAS call {direct:.2f} s, one agent {ours:.2f} s, ratio {ours / direct:.2f}"


def shares() -> Iterator[str]:
    """How close the standing shares come to the true speeds, and how soon after two machines swap theirs."""
    a, x = WORKLOADS["batch"].operands()
    errors: dict[str, list[float]] = defaultdict(list)
    for _ in range(SITTINGS):
        with throttled(EIGHT_MACHINES) as (_, governor, client):
            stored = client.put("A", a)
            for stage in ("after 4 s of work", "4 s of work after a 4:1 swap", "8 s of work after it"):
                work_for(4, lambda: stored @ x)
                time.sleep(1)  # agents at rest agree on what they have learnt
                agreed = np.array([agent.share for agent in client.status(wait=10).agents])
                errors[stage].append(np.abs(agreed / np.array(governor.speeds[:]) - 1).max())
                if stage == "after 4 s of work":
                    governor.speeds[0], governor.speeds[-1] = governor.speeds[-1], governor.speeds[0]
    for stage, worst in errors.items():
        yield f"{stage}: the worst share is {spread(worst, 100, 1)} percent off"


def slow_machine() -> Iterator[str]:
    """A stored product with and without one more machine, ten times slower than the rest."""
    for name in ("batch", "step"):
        workload = WORKLOADS[name]
        a, x = workload.operands()
        times: dict[bool, list[float]] = {False: [], True: []}
        for with_slow in (False, True, True, False):  # in this order, so that a drift of the machine cancels
            with throttled([0.24] * 4 + [0.024] * with_slow) as (_, _, client):
                product = trained(client, workload, a, x)
                times[with_slow] += [timed(product) for _ in range(workload.products)]
        four, five = (statistics.median(times[with_slow]) for with_slow in (False, True))
        yield f"{name}: four machines {four:.3f} s, with the slow one {five:.3f} s, ratio {five / four:.2f}"


def keys() -> Iterator[str]:
    """What encryption costs: the same work on the same throttled machines, without keys and with."""
    for name in ("batch", "step", "oneshot"):
        workload = WORKLOADS[name]
        a, x = workload.operands()
        products: dict[bool, list[float]] = {False: [], True: []}
        uploads: dict[bool, list[float]] = {False: [], True: []}
        for has_keys in (False, True, True, False):  # in this order, so that a drift of the machine cancels
            settings = {"keys": "keys"} if has_keys else {}
            with throttled(workload.speeds, None, **settings) as (_, _, client):
                product = trained(client, workload, a, x)
                products[has_keys] += [timed(product) for _ in range(workload.products)]
                uploads[has_keys] += [timed(lambda: client.put("B", a)) for _ in range(2)]
        times, puts = ([statistics.median(seen) for seen in kind.values()] for kind in (products, uploads))
        yield (
            f"{name}: product {times[0]:.3f} s, with keys {times[1]:.3f} s, ratio {times[1] / times[0]:.2f};"
            f" put of {a.nbytes / 1e6:.0f} MB {puts[0]:.2f} s, with keys {puts[1]:.2f} s"
        )


def footprint() -> Iterator[str]:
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
        yield (
            f"{a.nbytes / 1e9:.2f} GB: put {statistics.median(puts[1:]):.2f} s (first {puts[0]:.2f}),"
            f" product {product:.3f} s, {max(blocks) / MIB:.0f} MiB of blocks an agent"
            f" and a peak {beyond / MIB:.0f} MiB above that, idle {idle:.2%} of a core"
        )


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
