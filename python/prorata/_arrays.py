"""From what NumPy's matmul accepts to what the library does, and back."""

from __future__ import annotations

import contextlib
import os
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ._core import InputError
from ._frames import as_array

Array = NDArray[np.inexact[Any]]

COMPLEX_TYPES = ("complex128", "complex64")
DTYPES = ("float64", "float32", *COMPLEX_TYPES)
STORAGE_TYPES = ("float64", "float32", "float16", "int8", "uint8")
_STORAGE_DTYPES = tuple(map(np.dtype, STORAGE_TYPES))


def as_operand(value: ArrayLike, role: str) -> NDArray[Any]:
    """A vector or matrix of a storage type, or complex. One that already is, in any order or stride, is not copied."""
    if type(value) is np.ndarray and value.dtype in _STORAGE_DTYPES and 1 <= value.ndim <= 2 and value.flags.aligned:
        return value  # the general way takes a tenth of a small product's time
    if np.ma.is_masked(value):  # type: ignore[no-untyped-call]
        raise InputError(f"{role} has masked entries; fill them in with .filled()")
    array = as_array(value.toarray() if hasattr(value, "toarray") else value, role)
    is_complex = array.dtype.kind == "c"
    if array.dtype.kind not in "fiubc" or array.dtype.itemsize > (16 if is_complex else 8):
        remedy = "complex" if is_complex else "float"
        raise InputError(f"{role} has elements of type {array.dtype}; convert it with .astype({remedy})")
    if array.ndim not in (1, 2):
        raise InputError(f"{role} has shape {array.shape}; reshape it to a matrix or a vector")
    if is_complex:
        is_aligned = not any(stride % array.itemsize for stride in array.strides)
        return np.require(array, array.dtype.name, "A" if is_aligned else "C")
    if array.dtype.kind == "b":
        array = array.view(np.uint8)
    return np.require(array, array.dtype.name if array.dtype.name in STORAGE_TYPES else np.float64, "A")


def product_type(*operands: Any) -> np.dtype[Any]:
    """In single precision if all are, and otherwise in double; complex if any is."""
    is_single = all(operand.dtype.char in "fF" for operand in operands)
    is_complex = any(operand.dtype.kind == "c" for operand in operands)
    return np.dtype(("FD" if is_complex else "fd")[0 if is_single else 1])


def buffer_format(dtype: np.dtype[Any]) -> str:
    return "Z" + dtype.char.lower() if dtype.kind == "c" else dtype.char


def as_type(value: DTypeLike, role: str, choices: tuple[str, ...]) -> np.dtype[Any]:
    try:
        name = np.dtype(value).name
    except TypeError:
        name = repr(value)
    if name == "bool" and "uint8" in choices:
        name = "uint8"
    if name not in choices:
        raise InputError(f"{role} is {name}; choose from {', '.join(choices)}")
    return np.dtype(name)


def as_columns(x: Array) -> Array:
    return x[:, np.newaxis] if x.ndim == 1 else x


def product_shape(a: tuple[int, ...], x: tuple[int, ...]) -> tuple[int, ...]:
    if a[-1] != x[0]:
        raise InputError(
            f"cannot multiply shapes {a} and {x}: the inner dimensions {a[-1]} and {x[0]} differ; "
            "swap the operands, or transpose one"
        )
    return a[:-1] + x[1:]


def as_output(out: Any, shape: tuple[int, ...], a: Any, x: Any) -> Array:
    """A two-dimensional view of the array, or other buffer, that is to receive a @ x."""
    dtype = product_type(a, x)
    if not isinstance(out, np.ndarray):
        with contextlib.suppress(TypeError, ValueError):  # it is no buffer of numbers, which is reported below
            out = np.asarray(memoryview(out))
    if not isinstance(out, np.ndarray) or out.shape != shape or out.dtype != dtype or not out.flags.writeable:
        raise InputError(f"out must be a writable array of shape {shape} and type {dtype}")
    if not out.flags.aligned:
        raise InputError(f"out is not aligned; give it an address and strides that are multiples of {dtype.itemsize}")
    arrays = [operand if isinstance(operand, np.ndarray) else operand.values for operand in (a, x)]
    if any(np.may_share_memory(out, array) or _overlap_in_a_file(out, array) for array in arrays):
        raise InputError("out overlaps an operand, which would change while it is read; give it memory of its own")
    view: Array = np.asarray(out)
    if x.ndim == 1:
        view = view[..., np.newaxis]
    return view[np.newaxis] if a.ndim == 1 else view


def _overlap_in_a_file(left: Array, right: Array) -> bool:
    first, second = whole_memmap(left), whole_memmap(right)
    if first is None or second is None or first is second:
        return False
    try:
        is_same_file = os.path.samefile(first.filename, second.filename)
    except (OSError, TypeError):  # it has no name any more, or never had
        return False
    return is_same_file and -first.nbytes < first.offset - second.offset < second.nbytes


def whole_memmap(array: Any) -> Any:
    """The numpy.memmap of which it is a view, if any."""
    while isinstance(base := array.base.obj if isinstance(array.base, memoryview) else array.base, np.ndarray):
        array = base
    return array if isinstance(array, np.memmap) else None
