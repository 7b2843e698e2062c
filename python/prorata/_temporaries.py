"""Stored matrices that were given no name, such as the product of two."""

from __future__ import annotations

import contextlib
import itertools
import os
import secrets
import threading
import time
import weakref
from collections import deque
from collections.abc import Iterator

from . import _core

_CANCEL_SECONDS_MAX = 5


class Temporaries:
    """Each is removed at the first call after its last handle has gone, since a finalizer must not wait for a client.

    Names are used again, so that a loop does not crowd real tombstones out of the catalog.
    """

    def __init__(self) -> None:
        self._process = os.getpid()
        self._prefix = f"tmp-{secrets.token_hex(6)}"
        self._numbers = itertools.count()
        self._stored: set[str] = set()  # all that may be on the cluster
        self._being_stored: set[str] = set()
        self._unused: deque[str] = deque()
        self._free: deque[str] = deque()
        self._exiting_thread: int | None = None

    @contextlib.contextmanager
    def new_name(self) -> Iterator[str]:
        """A name for the block to store a product under. It is removed even if the block is interrupted."""
        try:
            name = self._free.pop()
        except IndexError:
            name = f"{self._prefix}-{next(self._numbers)}"
        try:
            self._being_stored.add(name)  # before the check, so that stop_other_threads() cannot miss it
            if self._exiting_thread not in (None, threading.get_ident()):
                raise SystemExit  # which ends a daemon thread without a message
            self._stored.add(name)
            yield name
        except BaseException:
            self.give_up(name)
            raise
        finally:
            self._being_stored.discard(name)

    def give_up(self, name: str) -> None:
        self._unused.append(name)

    def keep_while_alive(self, handle: _core.Handle) -> None:
        # At exit the handle may still be in use, so that is left to remove_all().
        weakref.finalize(handle, self.give_up, handle.info.name).atexit = False

    def share(self, handle: _core.Handle, other: _core.Handle) -> None:
        """If `handle` keeps a temporary on the cluster, `other` now does so too."""
        if handle.info.name in self._stored:
            weakref.finalize(other, id, handle).atexit = False

    def remove_unused(self, client: _core.Client) -> None:
        while True:
            try:
                name = self._unused.pop()
            except IndexError:
                return
            try:
                self._remove(client, name)
                self._free.append(name)
            except _core.ClusterError:
                pass  # it is left to remove_all(), so that it does not delay every call
            except BaseException:
                self._unused.append(name)
                raise

    def remove_all(self, client: _core.Client) -> None:
        """Gives up if the cluster does not answer, or if this thread is inside a call."""
        if os.getpid() == self._process:
            with contextlib.suppress(_core.Error):
                for name in list(self._stored):
                    self._remove(client, name)

    def stop_other_threads(self, client: _core.Client) -> None:
        """At exit, daemon threads must neither store further temporaries nor keep remove_all() waiting for its turn."""
        self._exiting_thread = threading.get_ident()
        if os.getpid() != self._process or not (self._stored or self._being_stored):
            return
        client.cancel_other_threads()
        deadline = time.monotonic() + _CANCEL_SECONDS_MAX
        while self._being_stored and time.monotonic() < deadline:
            time.sleep(0.001)

    def _remove(self, client: _core.Client, name: str) -> None:
        with contextlib.suppress(_core.NotFound):
            client.remove(name)
        if name not in self._being_stored:  # or another thread may yet store it
            self._stored.discard(name)
