"""A matrix that is stored on a cluster."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _core
from ._arrays import COMPLEX_TYPES, STORAGE_TYPES, Array, as_columns, as_operand, as_type, product_shape
from ._arrays import buffer_format
from ._indexing import Choice, choices_for
from ._pieces import length_of, pieces_of
from ._sparse import Compressed

if TYPE_CHECKING:
    from ._cluster import Cluster


class StoredMatrix:
    """A stored matrix as it was at one moment. Its products send only the other operand, and are in its own precision.

    scipy.sparse.linalg takes it for a LinearOperator.
    """

    ndim = 2
    __array_ufunc__ = None  # so that NumPy leaves `array @ stored` to us

    def __init__(
        self, cluster: Cluster, handle: _core.Handle, transposed: bool = False, conjugated: bool = False
    ) -> None:
        self._cluster = cluster
        self._handle = handle
        rows, columns = handle.info.shape
        self.name: str = handle.info.name
        self.shape: tuple[int, int] = (columns, rows) if transposed else (rows, columns)
        self.dtype: np.dtype[Any] = np.dtype(handle.info.dtype)
        self.storage: np.dtype[Any] = np.dtype(handle.info.storage)
        """The type in which its entries are held, or their real and imaginary parts."""
        self.nbytes: int = handle.info.bytes
        """What it takes on all agents together, with parity and manifests."""
        self.nnz: int | None = handle.info.nonzeros
        """How many entries it has, if it is held sparse."""
        self._transposed = transposed
        self._conjugated = conjugated and self.dtype.kind == "c"

    @property
    def T(self) -> StoredMatrix:
        """The transpose, which needs no second copy."""
        return StoredMatrix(self._cluster, self._handle, not self._transposed, self._conjugated)

    @property
    def H(self) -> StoredMatrix:
        """The conjugate transpose."""
        return StoredMatrix(self._cluster, self._handle, not self._transposed, not self._conjugated)

    def append(self, more: ArrayLike | Iterable[ArrayLike]) -> StoredMatrix:
        """Adds rows at the end, or columns if it was put with axis=1, and returns the longer matrix.

        `more` is whatever put() takes, or a vector. This object keeps its shape and stays usable.
        """
        if self._transposed or self._conjugated:
            raise _core.InputError("only the matrix as it was put can grow; append to that, and take its .T or .H")
        axis = self._handle.info.axis
        pieces = pieces_of(more, "the new piece", axis)
        length = length_of(more, axis)
        grown = self._cluster._call(_core.Client.append, self._handle, lambda: next(pieces, None), length)
        self._cluster._connection.temporaries.share(self._handle, grown)
        return self._cluster._stored(grown)

    def get(self, dtype: DTypeLike = None) -> NDArray[Any]:
        """The stored values, by default in the matrix's dtype. Rebuilt rows are exact only for integer storage."""
        choices = COMPLEX_TYPES if self.dtype.kind == "c" else STORAGE_TYPES
        fetched: NDArray[Any] = self._fetch(..., self.dtype if dtype is None else as_type(dtype, "dtype", choices))
        return fetched

    def __getitem__(self, key: Any) -> Any:
        """As for a NumPy array, or a SciPy CSR matrix if it is sparse. Only what is named is sent."""
        if self.nnz is None:
            return self._fetch(key, self.dtype)
        rows, columns = choices_for(key, self.shape)
        return self._fetch_sparse(rows, columns).to_scipy()[rows.arrangement, columns.arrangement]

    def tocsr(self) -> Any:
        """The stored matrix itself, as a SciPy CSR matrix."""
        return self._fetch_all_sparse().to_scipy()

    @overload
    def __matmul__(self, x: StoredMatrix) -> StoredMatrix: ...

    @overload
    def __matmul__(self, x: ArrayLike) -> Array: ...

    def __matmul__(self, x: Any) -> Any:
        if isinstance(x, StoredMatrix):
            return self._cluster._multiply_stored(self, x, None)
        right = as_operand(x, "x")
        shape = product_shape(self.shape, right.shape)
        if self._conjugated and not self._transposed:
            return np.conj(StoredMatrix(self._cluster, self._handle) @ np.conj(right))
        product = self._cluster._call(_core.Client.multiply_stored, self._handle, as_columns(right), *self._form)
        return self._cluster._unwrap(product, shape)

    def __rmatmul__(self, x: ArrayLike) -> Array:
        left = as_operand(x, "x")
        product_shape(left.shape, self.shape)
        return (self.T @ left.T).T

    def rmatvec(self, x: ArrayLike) -> Array:
        return self.H @ x

    dot = matvec = matmat = __matmul__
    rmatmat = rmatvec

    def __repr__(self) -> str:
        form = (("", ".H.T"), (".T", ".H"))[self._transposed][self._conjugated]
        entries = "" if self.nnz is None else f", {self.nnz} non-zeros"
        return f"<stored matrix {self.name!r}{form}, shape {self.shape}, {self.dtype}{entries}>"

    @property
    def _form(self) -> tuple[bool, bool]:
        return self._transposed, self._conjugated

    def _fetch(self, key: Any, dtype: np.dtype[Any]) -> Any:
        rows, columns = choices_for(key, self.shape)
        first, second = (columns, rows) if self._transposed else (rows, columns)
        values = np.empty((first.size, second.size), dtype)
        report = self._cluster._call(_core.Client.get_into, self._handle, values, first.ranges, second.ranges)
        self._cluster._note(report)
        if self._conjugated:
            np.conj(values, out=values)
        return (values.T if self._transposed else values)[rows.arrangement, columns.arrangement]

    def _fetch_all_sparse(self) -> Compressed:
        return self._fetch_sparse(*choices_for(..., self.shape))

    def _fetch_sparse(self, rows: Choice, columns: Choice) -> Compressed:
        first, second = (columns, rows) if self._transposed else (rows, columns)
        (data, starts, indices), report = self._cluster._call(
            _core.Client.get_sparse, self._handle, buffer_format(self.dtype), first.ranges, second.ranges
        )
        self._cluster._note(report)
        values = np.frombuffer(data, self.dtype)[np.newaxis]
        if self._conjugated:
            np.conj(values, out=values)
        shape = first.size, second.size
        fetched = Compressed(values, np.frombuffer(starts, np.uintp), np.frombuffer(indices, np.uint32), shape, False)
        return fetched.transposed() if self._transposed else fetched
