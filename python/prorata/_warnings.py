"""Where the library's warnings go."""

from __future__ import annotations

import inspect
import logging
import warnings
from collections.abc import Collection, Iterable

_log = logging.getLogger("prorata")


class ResultWarning(UserWarning):
    """A result means something other than one might think: it was rounded, has overflowed or has not converged."""


def warn(texts: Iterable[str], caveats: Collection[str] = ()) -> None:
    """Logs all `texts`, and gives the `caveats` among them as Python warnings too."""
    for text in texts:
        if text not in caveats or _log.hasHandlers():  # with none, the text would be printed twice
            _log.warning("%s", text)
    for text in caveats:
        warnings.warn(text, ResultWarning, stacklevel=_callers_level())


def _callers_level() -> int:
    """So that the warning points to the line that called this package."""
    level, frame = 0, inspect.currentframe()
    while frame is not None and frame.f_globals.get("__package__") == __package__:
        level, frame = level + 1, frame.f_back
    return level
