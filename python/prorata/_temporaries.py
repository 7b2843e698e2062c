"""Products of stored matrices that were given no name."""

from __future__ import annotations

import contextlib
import itertools
import os
import secrets
import weakref
from collections import deque

from . import _core


class Temporaries:
    """Each is removed at the first call after its last handle has gone, since a finalizer must not wait for a client.

    Names are used again, so that a loop does not crowd real tombstones out of the catalog.
    """

    def __init__(self, client: _core.Client) -> None:
        self._client: _core.Client | None = client
        self._process = os.getpid()
        self._prefix = f"tmp-{secrets.token_hex(6)}"
        self._numbers = itertools.count()
        self._stored: set[str] = set()
        self._unused: deque[str] = deque()
        self._free: deque[str] = deque()

    def new_name(self) -> str:
        """It is removed at the close at the latest, even if its product is interrupted as it is being stored."""
        try:
            name = self._free.pop()
        except IndexError:
            name = f"{self._prefix}-{next(self._numbers)}"
        self._stored.add(name)
        return name

    def give_up(self, name: str) -> None:
        self._unused.append(name)

    def keep_while_alive(self, handle: _core.Handle) -> None:
        weakref.finalize(handle, self.give_up, handle.info.name)

    def sweep(self) -> None:
        with contextlib.suppress(IndexError):
            while self._unused:
                name = self._unused.pop()
                if self._remove(name):
                    self._free.append(name)

    def close(self) -> None:
        if os.getpid() == self._process:
            all(self._remove(name) for name in list(self._stored))
        self._client = None

    def _remove(self, name: str) -> bool:
        """Says whether the cluster answered."""
        try:
            with contextlib.suppress(_core.NotFound):
                if self._client is not None:
                    self._client.remove(name)
        except _core.ClusterError:
            return False
        self._stored.discard(name)
        return True
