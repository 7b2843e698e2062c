"""The life of a client: its calls, its closing, and the end of the interpreter."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Concatenate, ParamSpec, TypeVar

from . import _core
from ._progress import watcher
from ._temporaries import Temporaries

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


class Connection:
    """Every call goes through here, so that temporaries are removed between calls and close() works at any moment."""

    def __init__(self, client: _core.Client) -> None:
        self._client: _core.Client | None = client
        self.temporaries = Temporaries()

    @property
    def is_closed(self) -> bool:
        return self._client is None

    def call(
        self,
        method: Callable[Concatenate[_core.Client, _Arguments], _Result],
        *arguments: _Arguments.args,
        **keywords: _Arguments.kwargs,
    ) -> _Result:
        client = self._client
        if client is None:
            raise _core.InputError("this cluster has been closed; connect again")
        show = watcher.get()
        outer = _core.exchange_watcher(show)
        try:
            self.temporaries.remove_unused(client)
            return method(client, *arguments, **keywords)
        finally:
            _core.exchange_watcher(outer)
            # A signal handler that closed the connection during this call could not remove them itself.
            if self._client is None:
                self.temporaries.remove_all(client)
            del client  # or a traceback that is kept would keep local agents running after close()

    @contextlib.contextmanager
    def temporary_name(self) -> Iterator[str]:
        """What the block stores under it is removed at the end of the block."""
        try:
            with self.temporaries.new_name() as name:
                yield name
            self.temporaries.give_up(name)
        finally:
            with contextlib.suppress(_core.Error):
                self.call(self.temporaries.remove_unused)

    def close(self) -> None:
        """Calls that are under way go on to their end, and the client goes with the last of them."""
        client, self._client = self._client, None
        if client is not None:
            self.temporaries.remove_all(client)

    def finalize(self) -> None:
        """For a cluster that was never closed, when it is collected or the interpreter exits.

        It stays open, because an atexit function that runs later may still use it.
        """
        if self._client is not None:
            self.temporaries.stop_other_threads(self._client)
            self.temporaries.remove_all(self._client)
