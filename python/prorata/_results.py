"""What pca() and regress() return."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import as_operand
from ._display import Table, warning_lines
from ._operator import Operator
from ._sparse import is_sparse

Floats = NDArray[np.float64]


@dataclass(frozen=True, repr=False, eq=False)
class _Solved:
    converged: bool
    iterations: int
    products: int
    seconds: float
    warnings: list[str]
    _summary: tuple[list[list[str]], list[str]]

    def __repr__(self) -> str:
        return self._table().as_text()

    def _repr_html_(self) -> str:
        return self._table().as_html()

    def _table(self) -> Table:
        rows, remarks = self._summary
        return Table(rows, [*remarks, *warning_lines(self.warnings)])


@dataclass(frozen=True, repr=False, eq=False)
class Pca(_Solved):
    """(data - means) / scales is close to scores @ components."""

    scores: Floats
    """One row for each of the data's, and k columns."""
    components: Floats
    """k orthonormal rows. The largest entry of each is positive."""
    singular_values: Floats
    explained_variance: Floats
    explained_variance_ratio: Floats
    residuals: Floats
    """Each bounds the relative error of its singular value."""
    means: Floats
    scales: Floats

    def transform(self, data: Any) -> Floats:
        """The scores of other rows, which may be sparse or stored."""
        weights = (self.components / self.scales).T
        rows = data if isinstance(data, Operator) or is_sparse(data) else as_operand(data, "data")
        return np.asarray(rows @ weights - self.means @ weights)


@dataclass(frozen=True, repr=False, eq=False)
class Fit(_Solved):
    """The arrays have an entry for each of `names`. What is undefined, or was too costly, is NaN or None."""

    names: list[str]
    coefficients: Floats
    standard_errors: Floats
    t_values: Floats
    p_values: Floats
    intercept: float
    intercept_standard_error: float
    intercept_t_value: float
    intercept_p_value: float
    standard_errors_note: str | None
    """Why some or all are missing."""
    residual_degrees_of_freedom: int | None
    residual_standard_error: float | None
    r_squared: float | None
    gradient: float
    rows: int
