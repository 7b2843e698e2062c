"""A connection to a cluster, and the matrices stored on it."""

from __future__ import annotations

import contextlib
import logging
import os
import weakref
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _core
from ._arrays import DTYPES, STORAGE_TYPES, Array, as_columns, as_operand, as_output, as_type, product_shape
from ._arrays import product_type
from ._connection import Connection

if TYPE_CHECKING:
    import ctypes

_log = logging.getLogger("prorata")
_MEMORY_MIN = 1 << 16
_Buffer = TypeVar("_Buffer", bound="memoryview | ctypes.Array[Any]")


def connect(cluster_file: str | os.PathLike[str] | None = None) -> Cluster:
    """Connects to the cluster that the file, or else $PRORATA_CLUSTER, describes. Some agent must answer."""
    if cluster_file is None:
        cluster_file = os.environ.get("PRORATA_CLUSTER")
    if not cluster_file:
        raise _core.InputError("name a cluster file, or name none and set PRORATA_CLUSTER; prorata.local() needs none")
    client = _core.Client.connect(os.fspath(cluster_file))
    client.ping()
    return Cluster(client)


def local(agents: int | None = None) -> Cluster:
    """Starts agents on this machine, which share its cores and end when the cluster is closed."""
    if agents is not None and agents < 1:
        raise _core.InputError(f"cannot start {agents} agents; ask for 1 or more")
    bundled = Path(__file__).with_name("prorata")
    return Cluster(_core.Client.local(agents or 0, str(bundled.resolve()) if bundled.exists() else "prorata"))


class Cluster:
    """Made by connect() or local(). Calls release the GIL and take turns; for jobs at the same time, connect twice.

    Warnings, such as that an agent was caught computing wrong numbers, go to the logger "prorata".
    """

    def __init__(self, client: _core.Client) -> None:
        self._connection = Connection(client)
        self._call = self._connection.call
        self._finalizer = weakref.finalize(self, self._connection.finalize)
        self.last_report: _core.Report | None = None
        """Who did what in the latest product."""

    @overload
    def multiply(self, a: StoredMatrix, x: StoredMatrix, *, out: str | None = None) -> StoredMatrix: ...

    @overload
    def multiply(
        self, a: ArrayLike | StoredMatrix, x: ArrayLike, *, out: Array | None = None, memory: float | None = None
    ) -> Array: ...

    @overload
    def multiply(self, a: ArrayLike, x: ArrayLike, *, out: _Buffer, memory: float | None = None) -> _Buffer: ...

    def multiply(self, a: Any, x: Any, *, out: Any = None, memory: float | None = None) -> Any:
        """a @ x, in float32 if both are and otherwise in float64.

        The product of two stored matrices is stored too: under the name `out`, or else for as long as it is in use.
        That of two arrays may go to the array `out`, such as a numpy.memmap, in waves of about `memory` bytes.
        """
        stored = [isinstance(operand, StoredMatrix) for operand in (a, x)]
        if all(stored) and memory is None and (out is None or isinstance(out, str)):
            return self._multiply_stored(a, x, out)
        if any(stored):
            if memory is not None:
                raise _core.InputError("memory is for a product of two arrays; multiply by some columns at a time")
            if out is not None:
                raise _core.InputError("out is a name for two stored operands, and an array for two arrays")
            if stored[0] or x._can_be_transposed:
                return a @ x
            x = x.get()
        left, right = as_operand(a, "a"), as_operand(x, "x")
        shape = product_shape(left.shape, right.shape)
        operands = np.atleast_2d(left), as_columns(right)
        if out is None and memory is None:
            return self._unwrap(self._call(_core.Client.multiply, *operands), shape)
        if memory is not None and not _MEMORY_MIN <= memory < 2**63:
            raise _core.InputError(f"memory is {memory}; give a number of bytes, {_MEMORY_MIN} or more")
        result = np.empty(shape, product_type(left, right)) if out is None else out
        target = as_output(result, shape, left, right)
        self._note(self._call(_core.Client.multiply_into, *operands, target, int(memory or 0)))
        return result

    def put(
        self, name: str, a: ArrayLike, transpose: bool = False, *, dtype: DTypeLike = None, storage: DTypeLike = None
    ) -> StoredMatrix:
        """Stores `a` under `name`, replacing what was there. With `transpose`, its .T can multiply too.

        Products are in `dtype`: by default float32 for a float32 array, and otherwise float64. Entries are held in
        `storage`: by default the array's own type if that is float64, float32, float16, int8, uint8 or bool.
        """
        matrix = as_operand(a, "a")
        if matrix.ndim != 2:
            raise _core.InputError(f"a has shape {matrix.shape}; reshape it to a row or a column to store it")
        products = product_type(matrix) if dtype is None else as_type(dtype, "dtype", DTYPES)
        if storage is None:
            has_own_type = matrix.dtype != np.float64 or np.asarray(a).dtype.kind == "f"
            storage = matrix.dtype if has_own_type else products
        held = as_type(storage, "storage", STORAGE_TYPES)
        handle = self._call(_core.Client.put, name, matrix, transpose, products == np.float32, held.char)
        _warn(handle.warnings)
        return StoredMatrix(self, handle)

    def get(self, name: str) -> Array:
        """The stored matrix itself."""
        return self[name].get()

    def ls(self) -> list[_core.MatrixInfo]:
        return self._call(_core.Client.list)

    def rm(self, name: str) -> None:
        self._call(_core.Client.remove, name)

    def rebalance(self, name: str) -> _core.Rebalanced:
        """Lays the matrix out again by the present shares, and rebuilds what absent holders had."""
        done = self._call(_core.Client.rebalance, name)
        _warn(done.warnings)
        return done

    def status(self, wait: float | None = None) -> _core.ClusterStatus:
        """One look at every node; with `wait`, once all are up and settled, which must be within that many seconds."""
        if wait is None:
            return self._call(_core.Client.status)
        return self._call(_core.Client.wait_until_settled, wait)

    def close(self) -> None:
        """Disconnects, and ends local agents. What is stored under a name on any other cluster stays."""
        self._connection.close()
        self._finalizer.detach()

    def __getitem__(self, name: str) -> StoredMatrix:
        return StoredMatrix(self, self._call(_core.Client.open, name))

    def __delitem__(self, name: str) -> None:
        self.rm(name)

    def __iter__(self) -> Iterator[str]:
        return (info.name for info in self.ls())

    def __enter__(self) -> Cluster:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _multiply_stored(self, a: StoredMatrix, b: StoredMatrix, name: str | None) -> StoredMatrix:
        if a._cluster is not self or b._cluster is not self:
            raise _core.InputError("the operands belong to another connection; open both on this one")
        product_shape(a.shape, b.shape)
        temporaries = self._connection.temporaries
        operands = a._handle, a._transposed, b._handle, b._transposed
        with temporaries.new_name() if name is None else contextlib.nullcontext(name) as stored_as:
            handle, report = self._call(_core.Client.multiply_both_stored, *operands, stored_as)
        if name is None:
            temporaries.keep_while_alive(handle)
        self._note(report)
        return StoredMatrix(self, handle)

    def _note(self, report: _core.Report) -> None:
        self.last_report = report
        _warn(report.warnings)

    def _unwrap(self, product: _core.Product, shape: tuple[int, ...]) -> Array:
        self._note(product.report)
        result: Array = np.asarray(product).reshape(shape)[()]
        return result


class StoredMatrix:
    """One version of a stored matrix. Its products send only the other operand, and have the matrix's own dtype.

    scipy.sparse.linalg takes it for a LinearOperator.
    """

    ndim = 2
    __array_ufunc__ = None  # so that NumPy leaves `array @ stored` to us

    def __init__(self, cluster: Cluster, handle: _core.Handle, transposed: bool = False) -> None:
        self._cluster = cluster
        self._handle = handle
        self._transposed = transposed
        rows, columns = handle.info.shape
        self.name: str = handle.info.name
        self.shape: tuple[int, int] = (columns, rows) if transposed else (rows, columns)
        self.dtype: np.dtype[Any] = np.dtype(handle.info.dtype)
        self.storage: np.dtype[Any] = np.dtype(handle.info.storage)
        self.nbytes: int = handle.info.bytes
        """What it takes on all agents together, with parity and manifests."""

    @property
    def T(self) -> StoredMatrix:
        """The transpose. It can multiply only if the matrix was put with transpose=True."""
        return StoredMatrix(self._cluster, self._handle, not self._transposed)

    @property
    def _can_be_transposed(self) -> bool:
        return self._transposed or self._handle.info.has_transpose

    def get(self, dtype: DTypeLike = None) -> NDArray[Any]:
        """The stored values, by default in the matrix's dtype. Rebuilt rows are exact only for integer storage."""
        if dtype is None:
            product = self._cluster._call(_core.Client.get, self._handle)
            matrix = self._cluster._unwrap(product, self._handle.info.shape)
        else:
            matrix = np.empty(self._handle.info.shape, as_type(dtype, "dtype", STORAGE_TYPES))
            self._cluster._note(self._cluster._call(_core.Client.get_as, self._handle, matrix))
        return matrix.T if self._transposed else matrix

    @overload
    def __matmul__(self, x: StoredMatrix) -> StoredMatrix: ...

    @overload
    def __matmul__(self, x: ArrayLike) -> Array: ...

    def __matmul__(self, x: Any) -> Any:
        if isinstance(x, StoredMatrix):
            return self._cluster._multiply_stored(self, x, None)
        right = as_operand(x, "x")
        shape = product_shape(self.shape, right.shape)
        product = self._cluster._call(_core.Client.multiply_stored, self._handle, as_columns(right), self._transposed)
        return self._cluster._unwrap(product, shape)

    def __rmatmul__(self, x: ArrayLike) -> Array:
        left = as_operand(x, "x")
        product_shape(left.shape, self.shape)
        return (self.T @ left.T).T

    def rmatvec(self, x: ArrayLike) -> Array:
        return self.T @ x

    dot = matvec = matmat = __matmul__
    rmatmat = rmatvec

    def __repr__(self) -> str:
        return f"<stored matrix {self.name!r}{'.T' if self._transposed else ''}, shape {self.shape}, {self.dtype}>"


def _warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        _log.warning("%s", warning)
