"""Products too large for one machine or one link."""

from __future__ import annotations

import contextlib
import json
import os
import statistics
import subprocess
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rig.cluster import PROGRAM, Cluster
from rig.hosts import Hosts, node_on
from rig.processes import resident_bytes
from rig.reference import require_right, require_right_beside_all_of_b

from .comparison import LEARNING_SECONDS, throttled, work_for
from .mpi import time_mpi
from .sittings import SITTINGS, Figures, in_sittings, spread, timed
from .workloads import EIGHT_MACHINES, MIB, Array

SIDE = 4096
LINK = "200mbit"


def _stored_product(a: Array, b: Array, speeds: Sequence[float], node: Mapping[str, Any], kill_at: float = 0) -> float:
    """Its time; the median of three, unless an agent is to be killed after that many seconds."""
    with throttled(speeds, node) as (agents, _, client):
        left = client.put("A", a)
        work_for(LEARNING_SECONDS, lambda: left @ b[:, :256])
        left, right = client.put("A", a), client.put("B", b)
        if kill_at:
            threading.Timer(kill_at, agents.kill, [len(speeds) - 1]).start()
        times = []
        for _ in range(1 if kill_at else 3):
            with contextlib.suppress(KeyError):
                client.rm("C")
            times.append(timed(lambda: client.multiply(left, right, out="C")))
        require_right_beside_all_of_b(client.get("C"), a, b)
        if client.ls()[-1].can_lose != 1:
            raise AssertionError("the product has no parity")
    return statistics.median(times)


def summa() -> Iterator[str]:
    """Two stored operands, beside ScaLAPACK under the same throttle."""
    a, b = np.random.default_rng(1).random((2, SIDE, SIDE))
    limit = min(timed(lambda: a @ b) for _ in range(2))
    equal = [1 / 8] * 8
    small = {"memory": "100MiB"}
    roomy: dict[str, str] = {}
    machines = {"equal, 100 MiB each": (equal, small), "1:1:1:1:2:2:4:4": (list(EIGHT_MACHINES), roomy)}
    times: dict[tuple[str, str], list[float]] = defaultdict(list)
    kills = []
    for _ in range(SITTINGS):
        for label, (speeds, node) in machines.items():
            times[label, "prorata"].append(_stored_product(a, b, speeds, node))
            theirs = time_mpi(["bench.scalapack_ranks", str(SIDE)], len(speeds), speeds, "steady", 1)
            if isinstance(theirs, str):
                raise RuntimeError(f"pdgemm {theirs}")
            times[label, "pdgemm"].append(statistics.median(theirs))
        killed = _stored_product(a, b, equal, small, kill_at=times["equal, 100 MiB each", "prorata"][-1] / 2)
        kills.append(killed / _stored_product(a, b, equal[1:], small))
        limit = min(limit, timed(lambda: a @ b))
    yield f"{SIDE} cubed, operands of {a.nbytes / MIB:.0f} MiB: limit {limit:.2f} s"
    for (label, system), seconds in times.items():
        yield f"{label}: {system} {spread(seconds, 1 / limit)}"
    yield f"one killed half way, over seven from the start: {spread(kills)}"


@in_sittings
def relay() -> Figures:
    """A stored product with a large X and a small result, with the sink and eight agents each behind a shaped link."""
    sink = 8
    generator = np.random.default_rng(1)
    a, x = generator.random((512, 16384)), generator.random((16384, 256))
    nodes = [dict(node_on(host), capacity=10) for host in range(sink)]
    with (
        tempfile.TemporaryDirectory() as name,
        Hosts(sink + 1) as hosts,
        Cluster(folder := Path(name), nodes, insecure=True) as agents,
    ):
        hosts.start(agents)
        np.save(folder / "a.npy", a)
        np.save(folder / "x.npy", x)
        hosts.report(sink, agents, "put", "A", folder / "a.npy")
        for host in range(sink + 1):
            hosts.shape(host, LINK)
        for setting in ("auto", "never"):
            agents.settings["relay"] = setting
            agents.write()
            before = hosts.bytes_sent(sink)
            report = hosts.report(sink, agents, "multiply", "@A", folder / "x.npy", "-o", folder / "c.npy")
            sent = (hosts.bytes_sent(sink) - before) / x.nbytes
            require_right(np.load(folder / "c.npy"), a, x)
            yield f"relay: {setting}, s", report["seconds"]
            yield f"relay: {setting}, bytes sent over X's", sent


@in_sittings
def waves() -> Figures:
    """A one-shot product from file to file, with A four times the agents' memory and eight times the sink's."""
    budget, sink_budget = 128 * MIB, 256 * MIB
    generator = np.random.default_rng(1)
    shape = (65536, 4096)
    x = generator.random((shape[1], 1024))
    with (
        tempfile.TemporaryDirectory() as name,
        Cluster(folder := Path(name), [{"memory": budget, "capacity": 10}] * 4) as agents,
    ):
        a = np.lib.format.open_memmap(folder / "a.npy", "w+", np.float64, shape)  # type: ignore[no-untyped-call]
        for rows in np.split(a, 16):
            generator.random(out=rows)
        np.save(folder / "x.npy", x)
        agents.up()
        files = [folder / "a.npy", folder / "x.npy", "-o", folder / "c.npy", "-c", agents.file]
        command = [PROGRAM, "multiply", *files, "--memory", sink_budget, "--json"]
        with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE) as sink:
            sink_peak = _peak_of(sink.pid)
            report = json.loads(sink.communicate()[0])
        peak = max(resident_bytes(pid, peak=True) for pid in agents.pids())
        result = np.load(folder / "c.npy", mmap_mode="r")
        require_right(result[::37], a[::37], x)
    yield "the product, s", report["seconds"]
    yield f"an agent's peak, of {budget // MIB} MiB", peak / MIB
    yield f"the sink's peak, of {sink_budget // MIB} MiB", sink_peak / MIB


def _peak_of(pid: int) -> int:
    """Waits for a child to end. Its rusage would count the pages that it had from this process before its exec."""
    peak = 0
    while os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None:
        with contextlib.suppress(KeyError):
            peak = resident_bytes(pid, peak=True)
        time.sleep(0.02)
    return peak
