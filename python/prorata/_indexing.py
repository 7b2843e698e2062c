"""NumPy's indexing, in two steps: which rows and columns to fetch, and how to arrange them."""

from __future__ import annotations

import operator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Choice(NamedTuple):
    """Along one axis."""

    ranges: list[tuple[int, int]]  # ascending, each a first index and a count
    arrangement: Any  # an index into what they give

    @property
    def size(self) -> int:
        return sum(count for _, count in self.ranges)


def choices_for(key: Any, shape: tuple[int, int]) -> tuple[Choice, Choice]:
    keys = list(key) if isinstance(key, tuple) else [key]
    at = next((place for place, part in enumerate(keys) if part is Ellipsis), len(keys))
    del keys[at:at + 1]
    if len(keys) > 2:
        raise IndexError(f"a matrix takes two indices at most, not {len(keys)}")
    keys[at:at] = [slice(None)] * (2 - len(keys))
    return _choice(keys[0], shape[0], 0), _choice(keys[1], shape[1], 1)


def _choice(key: Any, size: int, axis: int) -> Choice:
    if isinstance(key, slice):
        chosen = range(size)[key]
        ascending = chosen if chosen.step > 0 else chosen[::-1]
        ranges = [(ascending.start, len(ascending))] if ascending.step == 1 else [(index, 1) for index in ascending]
        return Choice(ranges if ascending else [], slice(None, None, 1 if chosen.step > 0 else -1))
    indices = _indices(key, size, axis)
    distinct, places = np.unique(indices, return_inverse=True)
    starts = np.flatnonzero(np.diff(distinct, prepend=-2) > 1)
    ranges = list(zip(distinct[starts].tolist(), np.diff(starts, append=len(distinct)).tolist()))
    return Choice(ranges, places.reshape(indices.shape) if indices.ndim else operator.index(places.flat[0]))


def _indices(key: Any, size: int, axis: int) -> NDArray[np.intp]:
    given = np.asarray(key)
    if given.dtype.kind == "b" and given.shape == (size,):
        return np.flatnonzero(given)
    if given.dtype.kind not in "iu" and (given.size > 0 or given.dtype.kind == "b"):
        raise IndexError(f"axis {axis} takes an integer, a slice, an array of integers or {size} booleans")
    outside = given[(given < -size) | (given >= size)]
    if outside.size:
        raise IndexError(f"index {outside[0]} is outside axis {axis}, whose size is {size}")
    return np.asarray(given.astype(np.intp) % max(size, 1))
