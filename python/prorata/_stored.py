"""A matrix that is stored on a cluster."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _core
from ._arrays import COMPLEX_TYPES, STORAGE_TYPES, Array, as_columns, as_type, buffer_format
from ._indexing import Choice, choices_for
from ._operator import Operator
from ._pieces import length_of, pieces_of
from ._reference import Reference
from ._sparse import Compressed

if TYPE_CHECKING:
    from ._cluster import Cluster

_TILE_SIDE = 256  # of the dense squares along a diagonal that are fetched at once
_SPARSE_TILE_SIDE = 1 << 14


class StoredMatrix(Operator):
    """A stored matrix as it was at one moment. Its products send only the other operand, and are in its own precision.

    It pickles as its cluster file's path, its name and its version.
    """

    def __init__(self, reference: Reference, transposed: bool = False, conjugated: bool = False) -> None:
        facts = reference.description
        rows, columns = facts.shape
        super().__init__(np.dtype(facts.dtype), (columns, rows) if transposed else (rows, columns))
        self.name: str = facts.name
        self.storage: np.dtype[Any] = np.dtype(facts.storage)
        """The type in which its entries are held, or their real and imaginary parts."""
        self.nbytes: int = facts.nbytes
        """What it takes on all agents together, with parity and manifests."""
        self.nnz: int | None = facts.nnz
        """How many entries it has, if it is held sparse."""
        self._reference = reference
        self._transposed = transposed
        self._conjugated = conjugated and self.dtype.kind == "c"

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

    def diagonal(self, offset: int = 0) -> NDArray[Any]:
        """As NumPy's. Only small squares along it are fetched."""
        first_row, first_column = max(-offset, 0), max(offset, 0)
        values = np.zeros(max(min(self.shape[0] - first_row, self.shape[1] - first_column), 0), self.dtype)
        side = _TILE_SIDE if self.nnz is None else _SPARSE_TILE_SIDE
        for done in range(0, len(values), side):
            part = values[done:done + side]
            square = tuple(slice(first + done, first + done + len(part)) for first in (first_row, first_column))
            if self.nnz is None:
                part[:] = self._fetch(square, self.dtype).diagonal()
                continue
            fetched = self._fetch_sparse(*choices_for(square, self.shape))
            lines = np.repeat(np.arange(len(part)), np.diff(fetched.starts).astype(np.intp))
            part[lines[lines == fetched.indices]] = fetched.values[0, lines == fetched.indices]
        return values

    @overload
    def __matmul__(self, x: StoredMatrix) -> StoredMatrix: ...

    @overload
    def __matmul__(self, x: Operator) -> Operator: ...

    @overload
    def __matmul__(self, x: ArrayLike) -> Array: ...

    def __matmul__(self, x: Any) -> Any:
        """The product of two stored matrices is computed and stored. For a lazy one, write A * B."""
        return self._cluster._multiply_stored(self, x, None) if isinstance(x, StoredMatrix) else super().__matmul__(x)

    def __reduce__(self) -> tuple[Any, ...]:
        return StoredMatrix, (self._reference, *self._form)

    def __repr__(self) -> str:
        entries = "" if self.nnz is None else f", {self.nnz} non-zeros"
        return f"<stored matrix {self._formula()}, shape {self.shape}, {self.dtype}{entries}>"

    def _formula(self) -> str:
        return repr(self.name) + (("", ".conj()"), (".T", ".H"))[self._transposed][self._conjugated]

    def _flipped(self, transposed: bool, conjugated: bool) -> StoredMatrix:
        return StoredMatrix(self._reference, self._transposed != transposed, self._conjugated != conjugated)

    def _times(self, x: NDArray[Any]) -> Array:
        if self._conjugated and not self._transposed:
            return np.conj(self.conj()._times(np.conj(x)))
        cluster, handle = self._reference.open()
        product = cluster._call(_core.Client.multiply_stored, handle, as_columns(x), *self._form)
        return cluster._unwrap(product, self.shape[:1] + x.shape[1:])

    @property
    def _cluster(self) -> Cluster:
        return self._reference.open()[0]

    @property
    def _handle(self) -> _core.Handle:
        return self._reference.open()[1]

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
