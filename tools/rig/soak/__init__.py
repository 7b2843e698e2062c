"""Mixed operations on real agents with keys and state directories, which meet faults at random moments."""

from __future__ import annotations

import os
import statistics
import threading
import time
import warnings
from collections import Counter
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, Future, wait
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import prorata

from ..cluster import Cluster
from ..processes import resident_bytes
from .faults import FAULTS, SPARED, Faults
from .ledger import Ledger
from .work import Work

AGENTS = 5
CLIENTS = 2
HANG_SECONDS = 180  # an append may rightly take 80 s to lose its vote and be sure of that
GROWTH_MAX = 1.25


@dataclass
class Outcome:
    operations: Counter[str] = field(default_factory=Counter)  # that succeeded, by kind
    errors: list[str] = field(default_factory=list)
    faults: Counter[str] = field(default_factory=Counter)
    longest_seconds: float = 0.0
    usage: dict[str, list[int]] = field(default_factory=dict)  # each measure, after every twentieth of the run

    def growing(self) -> list[str]:
        """The measures that are clearly higher in the last quarter than in the second. The first fills the caches."""
        return [
            name
            for name, values in self.usage.items()
            if statistics.median(values[15:20]) > GROWTH_MAX * max(values[5:10])
        ]


def _usage(cluster: Cluster) -> dict[str, int]:
    agent = cluster.agents[SPARED].pid
    return {
        "the agent's MiB": resident_bytes(agent) >> 20,
        "the clients' MiB": resident_bytes(os.getpid()) >> 20,
        "the agent's descriptors": len(os.listdir(f"/proc/{agent}/fd")),
        "the agent's files": len(os.listdir(cluster.state_folder(SPARED))),
    }


def _in_background(task: Callable[[], None]) -> Future[None]:
    """On a daemon thread, so that a hung call does not keep the soak from reporting it."""
    future: Future[None] = Future()

    def run() -> None:
        try:
            future.set_result(task())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


class _Soak:
    def __init__(self, cluster: Cluster, operations: int, seed: int) -> None:
        self.cluster, self.operations, self.seed = cluster, operations, seed
        self.outcome = Outcome()
        self.ledger = Ledger()
        self.is_over = threading.Event()
        self.is_calm = threading.Event()
        self.call_started: dict[int, float] = {}  # by client
        self.lock = threading.Lock()

    def run(self) -> None:
        with prorata.connect(self.cluster.file) as client:
            self.ledger.create(client)
        faults = _in_background(self._cause_faults)
        tasks = [faults, *(_in_background(partial(self._work, number)) for number in range(CLIENTS))]
        try:
            while wait(tasks, 1, FIRST_EXCEPTION).not_done:
                for task in filter(Future.done, tasks):
                    task.result()
                if time.monotonic() - min(self.call_started.values(), default=time.monotonic()) > HANG_SECONDS:
                    raise AssertionError("a call hung")
            for task in tasks:
                task.result()
        finally:
            self.is_over.set()
            wait([faults])

    def _cause_faults(self) -> None:
        faults = Faults(self.cluster, self.seed, self.is_over)
        while not self.is_over.is_set():
            self.outcome.faults[faults.strike()] += 1
        faults.await_healing()
        self.is_calm.set()

    def _work(self, number: int) -> None:
        with prorata.connect(self.cluster.file) as client:
            work = Work(client, self.ledger, f"client{number}", [self.seed, number])
            while not self.is_over.is_set():
                self.call_started[number] = started = time.monotonic()
                kind, error = work.do_one()
                self._count(kind, error, time.monotonic() - started)
            del self.call_started[number]
            self.is_calm.wait()
            self.call_started[number] = time.monotonic()
            work.audit()
            del self.call_started[number]

    def _count(self, kind: str, error: Exception | None, seconds: float) -> None:
        outcome = self.outcome
        with self.lock:
            outcome.longest_seconds = max(outcome.longest_seconds, seconds)
            if error:
                outcome.errors.append(f"{kind}: {error}")
                return
            outcome.operations[kind] += 1
            done = outcome.operations.total()
            if done % max(self.operations // 20, 1) == 0:
                for name, value in _usage(self.cluster).items():
                    outcome.usage.setdefault(name, []).append(value)
            # Faults go by the clock, so a fast machine needs more operations to meet them all.
            if done >= self.operations and len(outcome.faults) == len(FAULTS):
                self.is_over.set()


def soak(folder: Path, operations: int, seed: int) -> Outcome:
    """Raises on a wrong result, a hang, an accusation, a lost matrix or append, or an agent that ends by itself."""
    settings = {"keys": "keys", "tolerate": 2, "repair_after": "1s", "scrub_every": "1s"}
    nodes = [{"cpu_limit": 0.2}] * AGENTS
    with Cluster(folder, nodes, keeps_state=True, **settings) as cluster, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*rebuilt from parity", prorata.ResultWarning)
        cluster.up()
        run = _Soak(cluster, operations, seed)
        run.run()
        if any(agent.poll() is not None for agent in cluster.agents.values()):
            raise AssertionError("an agent ended by itself")
    return run.outcome
