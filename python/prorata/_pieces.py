"""From what put() and append() accept to the pieces that the library asks for, one at a time."""

from __future__ import annotations

import mmap
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from ._arrays import whole_memmap
from ._core import InputError
from ._frames import as_array, is_frame
from ._sparse import Operand, as_factor

_SLAB_ENTRIES = 1 << 22

# The array, whether it had to be converted, and for messages: a name, where it begins in that, and the length of that.
Piece = tuple[Operand, bool, str, int, int]


def is_series(value: Any) -> bool:
    """Whether it is several pieces. A list of lists of numbers is one matrix."""
    if isinstance(value, Sequence):
        return isinstance(value, (list, tuple)) and len(value) > 0 and len(getattr(value[0], "shape", ())) == 2
    return isinstance(value, Iterable) and not hasattr(value, "shape") and not hasattr(value, "__array__")


def is_on_disk(value: Any) -> bool:
    """Whether it is a matrix that is better read slab by slab, such as a memory map or an HDF5 data set."""
    return whole_memmap(value) is not None if isinstance(value, np.ndarray) else _can_be_sliced(value)


def length_of(value: Any, axis: int) -> int:
    """Along the axis, or 0 if that is not known beforehand."""
    if is_series(value):
        return sum(length_of(piece, axis) for piece in value) if isinstance(value, Sequence) else 0
    return int(value.shape[axis]) if _can_be_sliced(value) else 0


def as_matrix(value: Any, role: str, axis: int | None) -> tuple[Operand, bool]:
    """The matrix, and whether its own type was no storage type. With an axis, a vector is one row or column."""
    given = value if hasattr(value, "toarray") or np.ma.isMaskedArray(value) else as_array(value, role)  # type: ignore
    array = as_factor(given, role)
    if isinstance(array, np.ndarray) and array.ndim == 1:
        if axis is None:
            raise InputError(f"{role} has shape {array.shape}; reshape it to a row or a column to store it")
        array = np.expand_dims(array, axis)
    return array, array.dtype == np.float64 and given.dtype.kind != "f"


def pieces_of(value: Any, role: str, axis: int, is_real: bool = False) -> Iterator[Piece]:
    if not is_series(value):
        yield from _slabs_of(value, role, axis, is_real)
        return
    number = 0
    for piece in value:  # enumerate() would hold on to one piece while the next is made
        number += 1
        yield from _slabs_of(piece, f"piece {number}", axis, is_real)
        del piece


def require_real(array: Operand, role: str) -> None:
    if array.dtype.kind == "c":
        raise InputError(f"{role} is complex; give dtype=complex128 or complex64, or leave dtype out")


def _slabs_of(value: Any, name: str, axis: int, is_real: bool) -> Iterator[Piece]:
    length = length_of(value, axis)
    step = max(_SLAB_ENTRIES // max(int(value.shape[1 - axis]), 1), 1) if length else 1
    for first in range(0, max(length, 1), step):
        some = slice(first, min(first + step, length))
        slab = value if not _can_be_sliced(value) else value[some] if axis == 0 else value[:, some]
        array, is_converted = as_matrix(_unmapped(slab, axis), name, axis)
        if is_real:
            require_real(array, name)
        yield array, is_converted, name, first, length
        _release_pages(value)


def _can_be_sliced(value: Any) -> bool:
    has_interface = all(hasattr(value, name) for name in ("shape", "dtype", "__getitem__"))
    return has_interface and len(value.shape) == 2 and not hasattr(value, "toarray") and not is_frame(value)


def _unmapped(slab: Any, axis: int) -> Any:
    """A slab that lies across a mapped file is copied in parts, since the system maps far more than is touched."""
    if not isinstance(slab, np.ndarray) or whole_memmap(slab) is None or slab.ndim != 2:
        return slab
    lines = slab.T if axis == 0 else slab
    if abs(lines.strides[0]) <= abs(lines.strides[1]):
        return slab
    copy = np.empty(lines.shape, lines.dtype)
    for first in range(0, len(lines), 256):
        copy[first:first + 256] = lines[first:first + 256]
        _release_pages(slab)
    return copy.T if axis == 0 else copy


def _release_pages(value: Any) -> None:
    """Pages of a shared mapping can be read again. Those of a private one may hold the only copy of a change."""
    whole = whole_memmap(value) if isinstance(value, np.ndarray) else None
    if whole is not None and whole.mode != "c" and isinstance(whole.base, mmap.mmap):
        whole.base.madvise(mmap.MADV_DONTNEED)
