"""Data frames, as pandas and Polars have them. Neither library is imported."""

from __future__ import annotations

import decimal
import numbers
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._core import InputError

_NAMED_MAX = 20


def is_frame(value: Any) -> bool:
    return hasattr(type(value), "columns") and hasattr(type(value), "dtypes")


def as_array(value: Any, role: str) -> NDArray[Any]:
    """Like np.asarray(), but a frame may mix its types, and its missing values become NaN."""
    if is_frame(value):
        first, *others = set(value.dtypes) or {None}
        if isinstance(first, np.dtype) and first.kind in "biufc" and not others:
            return np.asarray(value)  # which needs no copy
        return stack_columns(value, role, "drop such columns, or turn them into numbers, as get_dummies() does")[0]
    numbers_in_series = _as_numbers(value) if hasattr(type(value), "iloc") else None
    return np.asarray(value) if numbers_in_series is None else numbers_in_series


def columns_of(frame: Any) -> list[Any]:
    if hasattr(frame, "iloc"):  # pandas allows two columns of one name
        return [frame.iloc[:, at] for at in range(len(frame.columns))]
    return [frame[name] for name in frame.columns]


def stack_columns(
    frame: Any, role: str, remedy: str, categorical: Collection[int] = ()
) -> tuple[NDArray[Any], dict[int, list[str]]]:
    """One array, in a type that holds all columns. The `categorical` ones hold codes, and come with their labels."""
    columns = columns_of(frame)
    coded = {at: _as_codes(columns[at]) for at in categorical}
    converted = [coded[at][0] if at in coded else _as_numbers(column) for at, column in enumerate(columns)]
    arrays = [array for array in converted if array is not None]
    if len(arrays) < len(columns):
        faults = [
            f"{name!r} ({column.dtype})"
            for name, column, array in zip(frame.columns, columns, converted)
            if array is None
        ]
        listed = faults[:_NAMED_MAX] + [f"and {len(faults) - _NAMED_MAX} more"] * (len(faults) > _NAMED_MAX)
        raise InputError(f"{role} has something other than numbers under {', '.join(listed)}; {remedy}")
    stacked = np.stack(arrays).T if arrays else np.empty(frame.shape)
    return stacked, {at: labels for at, (_, labels) in coded.items()}


def is_categorical(column: Any) -> bool:
    return hasattr(column.dtype, "categories")


def _is_null(value: Any) -> bool:
    return value is None or type(value).__name__ == "NAType"


def _as_numbers(column: Any) -> NDArray[Any] | None:
    own_type = getattr(column.dtype, "numpy_dtype", None)  # of a nullable column
    if own_type is not None and own_type.kind in "biuf":
        if not column.hasnans:
            return np.asarray(column.to_numpy(own_type))
        return np.asarray(column.to_numpy(own_type if own_type.kind == "f" else np.float64, na_value=np.nan))
    values = np.asarray(column)
    if values.dtype.kind in "biufc":
        return values
    kinds = (numbers.Real, decimal.Decimal, np.bool_)
    if values.dtype.kind != "O" or not all(isinstance(value, kinds) or _is_null(value) for value in values):
        return None
    return np.array([np.nan if _is_null(value) else value for value in values], np.float64)


def _as_codes(column: Any) -> tuple[NDArray[np.float64], list[str]]:
    """In the order of its categories if it has any, and otherwise in sorted order."""
    if hasattr(type(column), "iloc") and is_categorical(column):
        codes, levels = np.asarray(column.cat.codes), list(column.cat.categories)
    else:
        values = column.to_list()
        distinct = [value for value in set(values) if not _is_null(value) and value == value]
        levels = sorted(distinct, key=None if len(set(map(type, distinct))) == 1 else str)
        places = {level: code for code, level in enumerate(levels)}
        codes = np.array([places.get(value, -1) for value in values])
    return np.where(codes < 0, np.nan, codes), [str(level) for level in levels]
