"""The progress of long calls."""

from __future__ import annotations

import contextlib
import sys
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import NamedTuple

from . import _core


class Progress(NamedTuple):
    """What a call is doing."""

    phase: str  # such as "uploading", or "iteration 3, error 2.1e-04"
    fraction: float  # of that phase, from 0 to 1
    bytes: int  # sent so far, in a put or an append that goes piece by piece

    def __str__(self) -> str:
        sent = f" {_core.format_bytes(self.bytes)}" if self.bytes else ""
        if self.bytes and not self.fraction:  # the end is not known
            return self.phase + sent
        return f"{self.phase} [{'#' * int(30 * self.fraction):.<30}] {self.fraction:4.0%}{sent}"


Show = Callable[[Progress], object]
watcher: ContextVar[Callable[[str, float, int], None] | None] = ContextVar("watcher", default=None)


@contextlib.contextmanager
def progress(show: Show | bool = True) -> Iterator[None]:
    """Has this thread's calls in the block show their progress: on a line of standard error, or by calling `show`.

    `show` runs inside the call, some 20 times a second, and cancels it if it raises. False changes nothing.
    """
    line = _StatusLine()

    def pass_on(phase: str, fraction: float, sent: int) -> None:
        (show if callable(show) else line.show)(Progress(phase, min(max(fraction, 0.0), 1.0), sent))

    token = watcher.set(pass_on if show else watcher.get())
    try:
        yield
    finally:
        watcher.reset(token)
        line.write("")


class _StatusLine:
    """Rewritten with carriage returns alone, which a notebook understands too."""

    _PERIOD = 0.1  # seconds

    def __init__(self) -> None:
        self._width = 0
        self._due = 0.0

    def show(self, state: Progress) -> None:
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + self._PERIOD
            self.write(str(state))

    def write(self, text: str) -> None:
        if text or self._width:
            print("\r" + text.ljust(self._width), end="" if text else "\r", file=sys.stderr, flush=True)
        self._width = len(text)
