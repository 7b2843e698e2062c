"""From what NumPy's matmul accepts to what the library does, and back."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._core import InputError

Array = NDArray[np.floating[Any]]


def as_operand(value: ArrayLike, role: str) -> Array:
    """A vector or matrix of float32 or float64. One that already is, in any order or stride, is not copied."""
    if np.ma.is_masked(value):  # type: ignore[no-untyped-call]
        raise InputError(f"{role} has masked entries; fill them in with .filled()")
    if hasattr(value, "toarray"):
        raise InputError(f"{role} is sparse, and prorata multiplies dense matrices; pass {role}.toarray()")
    array = np.asarray(value)
    if array.dtype.kind == "c":
        raise InputError(f"{role} is complex; multiply its real and imaginary parts apart")
    if array.dtype.kind not in "fiub" or array.dtype.itemsize > 8:
        raise InputError(f"{role} has elements of type {array.dtype}; convert it with .astype(float)")
    if array.ndim not in (1, 2):
        raise InputError(f"{role} has shape {array.shape}; reshape it to a matrix or a vector")
    is_float32 = array.dtype.kind == "f" and array.dtype.itemsize == 4
    return np.require(array, np.float32 if is_float32 else np.float64, "A")


def as_columns(x: Array) -> Array:
    return x[:, np.newaxis] if x.ndim == 1 else x


def product_shape(a: tuple[int, ...], x: tuple[int, ...]) -> tuple[int, ...]:
    if a[-1] != x[0]:
        raise InputError(
            f"cannot multiply shapes {a} and {x}: the inner dimensions {a[-1]} and {x[0]} differ; "
            "swap the operands, or transpose one"
        )
    return a[:-1] + x[1:]
