"""An agent on a machine whose owner is at work."""

from __future__ import annotations

import concurrent.futures
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import prorata
from rig.cluster import Cluster

from .sittings import Figures, in_sittings, timed

OWNER_SECONDS = 4

# Prints the part of the time in which it had the CPU.
OWNER = f"""
import time
started = time.monotonic()
while time.monotonic() - started < {OWNER_SECONDS}:
    pass
print(time.process_time() / (time.monotonic() - started))
"""


def beside_the_owner(nice: int, own_session: bool) -> Figures:
    """One agent computes without pause on the owner's core. A second one would report it if it fell silent."""
    on_core = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))]
    a = np.random.default_rng(0).standard_normal((4096, 2048))
    nodes: list[dict[str, object]] = [{"nice": nice}, {"store": False}]
    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder), nodes, tolerate=0) as agents:
        agents.start(0, [*on_core, *["setsid"] * own_session])
        agents.up()
        with prorata.connect(agents.file) as client, prorata.connect(agents.file) as watcher:
            stored = client.put("A", a)
            with concurrent.futures.ThreadPoolExecutor(1) as pool:
                work = pool.submit(lambda: stored @ a[:2048])
                owner = subprocess.Popen([*on_core, sys.executable, "-c", OWNER], stdout=subprocess.PIPE)
                answers = []
                while owner.poll() is None:
                    answers.append(timed(watcher.status))
                    if work.done():
                        work = pool.submit(lambda: stored @ a[:2048])
                    concurrent.futures.wait([work], timeout=0.1)
                work.result()
        yield "the owner's part of the core, %", 100 * float(owner.communicate()[0])
        yield "the agent's slowest answer, ms", 1000 * max(answers)
        yield "times that it was lost", agents.log(1).count("lost n0")


@in_sittings
def workstation() -> Figures:
    for nice, own_session in ((0, True), (19, True), (19, False)):
        where = "its own" if own_session else "the owner's"
        for label, figure in beside_the_owner(nice, own_session):
            yield f"nice {nice} in {where} session, {label}", figure
