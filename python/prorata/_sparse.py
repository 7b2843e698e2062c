"""Between SciPy's sparse matrices and the library's. SciPy is imported only to return one."""

from __future__ import annotations

from typing import Any, NamedTuple, Union

import numpy as np
from numpy.typing import NDArray

from ._arrays import as_operand
from ._core import InputError


class Compressed(NamedTuple):
    """Compressed sparse rows, or columns. It shares the caller's arrays where it can, and only reads them."""

    values: NDArray[Any]  # as one row
    starts: NDArray[np.uintp]
    indices: NDArray[np.uint32]
    shape: tuple[int, int]
    is_by_columns: bool

    @property
    def ndim(self) -> int:
        return 2

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.values.dtype

    def transposed(self) -> Compressed:
        return self._replace(shape=(self.shape[1], self.shape[0]), is_by_columns=not self.is_by_columns)

    def to_scipy(self) -> Any:
        try:
            import scipy.sparse
        except ImportError as error:
            raise ImportError("a sparse result needs SciPy; install it, or call get() for a dense array") from error
        kind = scipy.sparse.csc_matrix if self.is_by_columns else scipy.sparse.csr_matrix
        return kind((self.values[0], self.indices.view(np.int32), self.starts.view(np.intp)), self.shape).tocsr()


Operand = Union[NDArray[Any], Compressed]


def is_sparse(value: Any) -> bool:
    return isinstance(value, Compressed) or (hasattr(value, "tocsr") and hasattr(value, "toarray"))


def as_factor(value: Any, role: str) -> Operand:
    """Like as_operand(), but a sparse matrix stays sparse."""
    if isinstance(value, Compressed):
        return value
    if not is_sparse(value) or len(value.shape) == 1:
        return as_operand(value, role)
    if len(value.shape) != 2:
        raise InputError(f"{role} has shape {value.shape}; reshape it to a matrix or a vector")
    matrix = value if value.format in ("csr", "csc") else _as_csr(value)
    indices = np.asarray(matrix.indices)
    if indices.itemsize > 4 and indices.size and not 0 <= indices.min() <= indices.max() < 2**31:
        raise InputError(f"{role} has indices that are negative or beyond {2**31 - 1}; mend them, or split the matrix")
    return Compressed(
        np.ascontiguousarray(as_operand(matrix.data, role))[np.newaxis],
        np.require(matrix.indptr, np.intp, ("C", "A")).view(np.uintp),
        np.require(indices, np.int32, ("C", "A")).view(np.uint32),
        (int(matrix.shape[0]), int(matrix.shape[1])),
        matrix.format == "csc",
    )


def _as_csr(matrix: Any) -> Any:
    """SciPy adds up duplicates in their own type, so small integers are widened for that, and stay so if they must."""
    if matrix.format != "coo" or matrix.dtype.kind not in "iub" or matrix.dtype.itemsize == 8:
        return matrix.tocsr()
    wide = type(matrix)((matrix.data.astype(np.int64), (matrix.row, matrix.col)), matrix.shape).tocsr()
    narrow = wide.data.astype(matrix.dtype)
    if np.array_equal(narrow, wide.data):
        wide.data = narrow
    return wide
