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
from .workloads import EIGHT_MACHINES, MIB, SITTINGS, Array, spread, timed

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
    for _ in range(SITTINGS):
        for label, (speeds, node) in machines.items():
            times[label, "prorata"].append(_stored_product(a, b, speeds, node))
            theirs = time_mpi(["bench.scalapack_ranks", str(SIDE)], len(speeds), speeds, "steady", 1)
            if isinstance(theirs, str):
                raise RuntimeError(f"pdgemm {theirs}")
            times[label, "pdgemm"].append(statistics.median(theirs))
        limit = min(limit, timed(lambda: a @ b))
    yield f"{SIDE} cubed, operands of {a.nbytes / MIB:.0f} MiB: limit {limit:.2f} s"
    for (label, system), seconds in times.items():
        yield f"{label}: {system} {spread(seconds, 1 / limit)}"
    killed = _stored_product(a, b, equal, small, kill_at=min(times["equal, 100 MiB each", "prorata"]) / 2)
    survivors = _stored_product(a, b, equal[1:], small)
    yield f"one killed half way {killed:.2f} s, seven from the start {survivors:.2f} s, ratio {killed / survivors:.2f}"


def relay() -> Iterator[str]:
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
        seconds = {}
        for setting in ("auto", "never"):
            agents.settings["relay"] = setting
            agents.write()
            before = hosts.bytes_sent(sink)
            report = hosts.report(sink, agents, "multiply", "@A", folder / "x.npy", "-o", folder / "c.npy")
            sent = (hosts.bytes_sent(sink) - before) / x.nbytes
            require_right(np.load(folder / "c.npy"), a, x)
            seconds[setting] = report["seconds"]
            yield f"{setting}, X of {x.nbytes / MIB:.0f} MiB at {LINK}: {seconds[setting]:.2f} s, {sent:.2f} X sent"
    yield f"relaying is {seconds['never'] / seconds['auto']:.1f} times as fast"


def waves() -> Iterator[str]:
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
        idle = max(resident_bytes(pid) for pid in agents.pids())
        files = [folder / "a.npy", folder / "x.npy", "-o", folder / "c.npy", "-c", agents.file]
        command = [PROGRAM, "multiply", *files, "--memory", sink_budget, "--json"]
        with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE) as sink:
            sink_peak = _peak_of(sink.pid)
            report = json.loads(sink.communicate()[0])
        peak = max(resident_bytes(pid, peak=True) for pid in agents.pids())
        result = np.load(folder / "c.npy", mmap_mode="r")
        require_right(result[::37], a[::37], x)
        yield f"A of {a.nbytes / MIB:.0f} MiB, result of {result.nbytes / MIB:.0f} MiB in {report['seconds']:.1f} s"
    yield f"an agent's peak {peak / MIB:.0f} MiB of {budget // MIB}, of which {idle / MIB:.0f} when idle"
    yield f"the sink's peak {sink_peak / MIB:.0f} MiB of {sink_budget // MIB}"


def _peak_of(pid: int) -> int:
    """Waits for a child to end. Its rusage would count the pages that it had from this process before its exec."""
    peak = 0
    while os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None:
        with contextlib.suppress(KeyError):
            peak = resident_bytes(pid, peak=True)
        time.sleep(0.02)
    return peak
