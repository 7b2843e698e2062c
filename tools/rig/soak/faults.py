"""What befalls the agents of a soak. It stays within `tolerate: 2`, so no stored matrix may be lost."""

from __future__ import annotations

import contextlib
import os
import random
import signal
import threading
import time

from ..cluster import Cluster
from ..connections import reset_connections

SPARED = 0  # meets no fault, so that a one-shot product must succeed and a leak has time to show
FAULTS = ("kill", "freeze", "restart", "reset", "damage while down", "damage while up", "drain")
HEALING_SECONDS = 180


class Faults:
    def __init__(self, cluster: Cluster, seed: int, is_over: threading.Event) -> None:
        self.cluster, self.chance, self.is_over = cluster, random.Random(seed), is_over
        self.coming: list[str] = []

    def strike(self) -> str:
        """Causes one fault, and ends it. Returns its kind."""
        if not self.coming:
            self.coming = self.chance.sample([*FAULTS, "kill", "freeze"], len(FAULTS) + 2)
        kind = self.coming.pop()
        self.is_over.wait(self.chance.uniform(0, 0.5))
        victims = self.chance.sample(range(SPARED + 1, len(self.cluster.nodes)), self.chance.choice((1, 1, 2)))
        if kind == "freeze":
            self._freeze(victims)
        elif kind == "reset":
            reset_connections([str(self.cluster.nodes[victim]["address"]) for victim in victims])
        elif kind == "damage while up":
            self._damage(victims[0])
        elif kind == "damage while down":
            self.await_healing()  # lost files add up, unlike agents that come back with theirs
            self._stop(victims[:1], signal.SIGKILL)
            self._damage(victims[0])
        elif kind == "drain":
            self.await_healing()
            self.cluster.report("drain", self.cluster.nodes[victims[0]]["name"])
            self._stop(victims[:1], signal.SIGTERM)
        else:
            self._stop(victims, signal.SIGKILL if kind == "kill" else signal.SIGTERM)
        if len(self.cluster.agents) < len(self.cluster.nodes):
            self._pause()
            self.cluster.up()
        return kind

    def await_healing(self) -> None:
        deadline = time.monotonic() + HEALING_SECONDS
        while weak := [matrix for matrix in self.cluster.report("ls")["matrices"] if matrix["can_lose"] < 2]:
            if time.monotonic() > deadline:
                raise AssertionError(f"the agents did not restore the parity of {weak}")
            time.sleep(0.1)

    def _pause(self) -> None:
        """The longest pause outlasts the time in which the others drop an agent and begin to repair."""
        self.is_over.wait(self.chance.choice((0.02, 0.1, 0.3, 0.3, 0.6, 5)))

    def _freeze(self, victims: list[int]) -> None:
        for victim in victims:
            self.cluster.agents[victim].send_signal(signal.SIGSTOP)
        self._pause()
        for victim in victims:
            self.cluster.agents[victim].send_signal(signal.SIGCONT)

    def _stop(self, victims: list[int], how: signal.Signals) -> None:
        for victim in victims:
            agent = self.cluster.agents[victim]
            agent.send_signal(how)
            if (status := agent.wait(60)) != (0 if how == signal.SIGTERM else -how):
                raise AssertionError(f"agent {victim} ended with status {status} on {how.name}")
            del self.cluster.agents[victim]

    def _damage(self, victim: int) -> None:
        files = sorted(self.cluster.state_folder(victim).glob("*-*.*"))
        for file in self.chance.sample(files, min(len(files), 3)):
            with contextlib.suppress(FileNotFoundError), file.open("r+b") as stream:  # a running agent removes files
                place = self.chance.randrange(max(os.fstat(stream.fileno()).st_size, 1))
                way = self.chance.choice(("overwrite", "truncate", "remove"))
                if way == "overwrite":
                    os.pwrite(stream.fileno(), self.chance.randbytes(8), place)
                elif way == "truncate":
                    stream.truncate(place)
                else:
                    file.unlink()
