"""Slows processes from outside, so that one machine behaves like several of different speeds."""

from __future__ import annotations

import contextlib
import multiprocessing
import os
import signal
import time
from collections.abc import Sequence
from dataclasses import dataclass

from .processes import cpu_seconds

PERIOD_SECONDS = 0.001
SAVINGS_SECONDS = 0.02  # how long a process may idle and still spend that time later


@dataclass
class _Account:
    """A token bucket of CPU time, enforced with SIGSTOP as a cgroup's quota is with throttling."""

    pid: int
    spent: float
    balance: float = 0.0
    is_stopped: bool = False

    def settle(self, speed: float, elapsed: float) -> None:
        spent = cpu_seconds(self.pid)
        self.balance = min(self.balance + speed * elapsed + self.spent - spent, speed * SAVINGS_SECONDS)
        self.spent = spent
        self.hold(speed == 0 or self.balance < 0)

    def hold(self, stopped: bool) -> None:
        if stopped != self.is_stopped:
            os.kill(self.pid, signal.SIGSTOP if stopped else signal.SIGCONT)
            self.is_stopped = stopped


class Governor:
    """While entered, holds each of the caller's processes to its speed, in cores. A speed of 0 freezes it."""

    def __init__(self, pids: Sequence[int], speeds: Sequence[float]) -> None:
        # A process of its own, because a thread would wait for the GIL.
        context = multiprocessing.get_context("fork")
        self.speeds = context.RawArray("d", list(speeds))
        self._is_over = context.RawValue("b", 0)
        self._process = context.Process(target=self._govern, args=(pids, os.getpid()), daemon=True)

    def _govern(self, pids: Sequence[int], parent: int) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # it must outlive Ctrl-C, to leave nobody stopped
        accounts = {index: _Account(pid, cpu_seconds(pid)) for index, pid in enumerate(pids)}
        before = time.monotonic()
        while not self._is_over.value and os.getppid() == parent:
            time.sleep(PERIOD_SECONDS)
            now = time.monotonic()
            for index, account in list(accounts.items()):
                try:
                    account.settle(self.speeds[index], now - before)
                except OSError:
                    del accounts[index]  # its id may be given to another process
            before = now
        for account in accounts.values():
            with contextlib.suppress(OSError):
                account.hold(False)

    def __enter__(self) -> Governor:
        self._process.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._is_over.value = 1
        self._process.join()
