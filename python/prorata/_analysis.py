"""Principal components and least squares."""

from __future__ import annotations

import contextlib
import dataclasses
import operator
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from . import _core
from ._arrays import as_columns, as_operand
from ._cluster import Cluster, local
from ._core import InputError
from ._frames import columns_of, is_categorical, is_frame, stack_columns
from ._operator import LinearOperator
from ._pieces import as_matrix, is_on_disk, is_series
from ._progress import Show, progress as showing
from ._results import Fit, Pca
from ._stored import StoredMatrix
from ._warnings import warn

_Result = TypeVar("_Result", Fit, Pca)


def pca(
    data: Any,
    k: int,
    *,
    center: bool = True,
    scale: bool = False,
    seed: int = 0,
    tolerance: float | None = None,
    iterations: int | None = None,
    cluster: Cluster | None = None,
    progress: Show | bool = False,
) -> Pca:
    """The first k principal components of the rows of `data`; with center=False, its truncated SVD.

    `data` is a stored matrix, which is neither copied nor made dense. Or it is whatever Cluster.put() takes, and is
    stored for the length of the call: on `cluster`, or else on local agents.

    `scale` divides each column by its standard deviation. The iterations, 1000 at most, go on until each residual is
    within `tolerance`, 1e-7, of its singular value. `progress` is as for prorata.progress().
    """
    solver = _solver_options(data, tolerance, iterations)
    options = _core.PcaOptions(_count(k, "k", 1), bool(center), bool(scale), _count(seed, "seed", 0), solver)
    with showing(progress), _cluster_for(data, cluster) as used, _stored(data, used) as stored:
        fields = used._call(_core.pca, stored._handle, options)
    return _result(Pca, fields)


def regress(
    data: Any,
    y: Any,
    *,
    ridge: float = 0.0,
    categorical: Iterable[Any] = (),
    skip_incomplete: bool = False,
    standard_errors: bool | None = None,
    method: str = "lsqr",
    tolerance: float | None = None,
    iterations: int | None = None,
    cluster: Cluster | None = None,
    progress: Show | bool = False,
) -> Fit:
    """Least squares of y on the columns of `data` and an intercept. `data`, `cluster` and `progress` are as for pca().

    `y` is a vector, or the name of a data frame's column. `ridge` is scikit-learn's alpha. Standard errors are computed
    unless they are costly, or `standard_errors` says otherwise. `method` is "lsqr", or "gd" for gradient descent.

    Only for a dense array or a data frame: the `categorical` columns, and those of pandas' type category, become
    indicators of all their levels but the first. `skip_incomplete` leaves out rows with a missing value.
    """
    if method not in ("lsqr", "gd"):
        raise InputError(f"method is {method!r}; choose 'lsqr' or 'gd'")
    if standard_errors not in (None, True, False):
        raise InputError(f"standard_errors is {standard_errors!r}; give True or False")
    data, y = _split_target(data, y)
    target = as_columns(as_operand(y, "y"))
    name = "y" if getattr(y, "name", None) is None else str(y.name)
    solver = _solver_options(data, tolerance, iterations)
    table, levels = _with_levels(data, [categorical] if isinstance(categorical, (str, int)) else list(categorical))
    options = _core.FitOptions(method == "gd", ridge, standard_errors, name, solver, skip_incomplete, levels)
    needs_table = bool(levels) or skip_incomplete
    with contextlib.ExitStack() as stack:
        stack.enter_context(showing(progress))
        used = stack.enter_context(_cluster_for(table, cluster))
        if isinstance(table, StoredMatrix) or is_series(table) or (is_on_disk(table) and not needs_table):
            stored = stack.enter_context(_stored(table, used, np.float64))
            fields = used._call(_core.regress, stored._handle, target, options)
        else:
            fields = used._call(_core.regress, as_matrix(table, "data", 1)[0], target, options)
    return _result(Fit, fields)


def _count(value: int, role: str, least: int) -> int:
    if not least <= operator.index(value) < 2**63:
        raise InputError(f"{role} is {value}; give a whole number, {least} or more")
    return operator.index(value)


def _solver_options(data: Any, tolerance: float | None, iterations: int | None) -> _core.SolverOptions:
    names = [str(name) for name in data.columns] if is_frame(data) else []
    most = None if iterations is None else _count(iterations, "iterations", 1)
    return _core.SolverOptions(tolerance, most, isinstance(data, StoredMatrix) and data._transposed, names)


def _cluster_for(data: Any, cluster: Cluster | None) -> contextlib.AbstractContextManager[Cluster]:
    if isinstance(data, StoredMatrix):
        return contextlib.nullcontext(data._cluster)
    if isinstance(data, LinearOperator):
        raise InputError("data is a lazy operator, whose columns' variances are not known; give a stored matrix")
    if cluster is None:
        return local()
    return contextlib.nullcontext(cluster)


@contextlib.contextmanager
def _stored(data: Any, cluster: Cluster, dtype: DTypeLike = None) -> Iterator[StoredMatrix]:
    if isinstance(data, StoredMatrix):
        yield data
        return
    with cluster._connection.temporary_name() as name:
        yield cluster.put(name, data, dtype=dtype)


def _place_of(label: Any, labels: Sequence[Any], role: str) -> int:
    if labels.count(label) != 1:
        how_many = "several columns" if label in labels else "no column"
        raise InputError(f"{role}: data has {how_many} {label!r}; its columns begin {list(labels[:10])}")
    return labels.index(label)


def _split_target(data: Any, y: Any) -> tuple[Any, Any]:
    if is_frame(data) and isinstance(y, (str, int)):
        labels = list(data.columns)
        target = columns_of(data)[_place_of(y, labels, "y")]
        return data.drop(columns=y) if hasattr(data, "iloc") else data.drop(y), target
    if isinstance(y, str):
        raise InputError(f"y is the name {y!r}, but only a data frame has named columns; give the vector itself")
    if hasattr(data, "iloc") and hasattr(y, "iloc") and len(data) == len(y) and not data.index.equals(y.index):
        raise InputError("data and y have different indices; align them, or give y.to_numpy() to go by position")
    return data, y


def _with_levels(data: Any, categorical: list[Any]) -> tuple[Any, dict[int, list[str]]]:
    """The data in numbers, and for each categorical column the names of its levels, unless they are numbers."""
    if is_frame(data):
        places = {_place_of(label, list(data.columns), "categorical") for label in categorical}
        places |= {at for at, column in enumerate(columns_of(data)) if is_categorical(column)}
        return stack_columns(data, "data", "list such columns in categorical=, or drop them", places)
    if any(isinstance(label, str) for label in categorical):
        raise InputError("categorical has a name, but only a data frame has named columns; give their numbers")
    return data, {_count(at, "a categorical column", 0): [] for at in categorical}


def _result(kind: type[_Result], fields: dict[str, Any]) -> _Result:
    warn(fields["warnings"], fields.pop("caveats"))
    for field in dataclasses.fields(kind):
        if field.type == "Floats":
            fields[field.name] = np.asarray(fields[field.name], np.float64)
    return kind(**fields)
