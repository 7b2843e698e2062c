"""A connection to a cluster, and the matrices stored on it."""

from __future__ import annotations

import contextlib
import os
import weakref
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _core
from ._arrays import DTYPES, STORAGE_TYPES, Array, as_columns, as_operand, as_output, as_type, product_shape
from ._arrays import buffer_format, product_type
from ._connection import Connection
from ._display import MatrixList
from ._operator import Operator
from ._pieces import as_matrix, is_on_disk, is_series, length_of, pieces_of, require_real
from ._progress import Show, progress as showing
from ._reference import Location, Reference
from ._sparse import as_factor, is_sparse
from ._stored import StoredMatrix
from ._warnings import warn

if TYPE_CHECKING:
    import ctypes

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
    return Cluster(client, Location(file=os.path.abspath(os.path.expanduser(os.fsdecode(cluster_file)))))


def local(agents: int | None = None) -> Cluster:
    """Starts agents on this machine, which share its cores and end when the cluster is closed."""
    if agents is not None and agents < 1:
        raise _core.InputError(f"cannot start {agents} agents; ask for 1 or more")
    bundled = Path(__file__).with_name("prorata")
    client = _core.Client.local(agents or 0, str(bundled.resolve()) if bundled.exists() else "prorata")
    return Cluster(client, Location(local_text=client.local_cluster_file()))


class Cluster:
    """Made by connect() or local(). Calls release the GIL and take turns; for jobs at the same time, connect twice.

    Warnings, such as that an agent was caught computing wrong numbers, go to the logger "prorata". Those that change
    what a result means are also Python warnings, of the category ResultWarning.
    """

    def __init__(self, client: _core.Client, location: Location) -> None:
        self._location = location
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
        """a @ x, in float32 if both are and otherwise in float64; complex if either is.

        An operand may be a SciPy sparse matrix, which stays sparse. The product is dense.
        The product of two stored matrices is stored too: under the name `out`, or else for as long as it is in use.
        That of two arrays may go to the array `out`, such as a numpy.memmap, in waves of about `memory` bytes.
        """
        stored = [isinstance(operand, Operator) for operand in (a, x)]
        are_both_stored = isinstance(a, StoredMatrix) and isinstance(x, StoredMatrix)
        if are_both_stored and memory is None and (out is None or isinstance(out, str)):
            return self._multiply_stored(a, x, out)
        if any(stored):
            if memory is not None:
                raise _core.InputError("memory is for a product of two arrays; multiply by some columns at a time")
            if out is not None:
                raise _core.InputError("out is a name for two stored operands, and an array for two arrays")
            if stored[0] or not isinstance(x, StoredMatrix) or not _is_better_fetched(x, a):
                return a @ x
            x = x.get() if x.nnz is None else x._fetch_all_sparse()
        left: Any = as_factor(a, "a")
        right: Any = as_factor(x, "x")
        shape = product_shape(left.shape, right.shape)
        operands = left[np.newaxis] if left.ndim == 1 else left, as_columns(right)
        if out is None and memory is None:
            return self._unwrap(self._call(_core.Client.multiply, *operands), shape)
        if memory is not None and not _MEMORY_MIN <= memory < 2**63:
            raise _core.InputError(f"memory is {memory}; give a number of bytes, {_MEMORY_MIN} or more")
        result = np.empty(shape, product_type(left, right)) if out is None else out
        target = as_output(result, shape, left, right)
        self._note(self._call(_core.Client.multiply_into, *operands, target, int(memory or 0)))
        return result

    def put(
        self,
        name: str,
        a: ArrayLike | Iterable[ArrayLike],
        transpose: bool = False,
        *,
        dtype: DTypeLike = None,
        storage: DTypeLike = None,
        axis: int = 0,
        sparse: bool | None = None,
        progress: Show | bool = False,
    ) -> StoredMatrix:
        """Stores `a` under `name`, replacing what was there.

        `a` may be larger than this machine's memory: a memory map, anything else that has a shape and a dtype and can
        be sliced, or an iterator or a list of pieces. Those are groups of rows, or with axis=1 of columns.

        Products are in `dtype`: by default float32 for a float32 array, and otherwise float64, or their complex kin.
        Entries are held in `storage`: by default the array's own type if that is float64, float32, float16, int8,
        uint8 or bool. `transpose` stores a second copy, which gives products with .T a tighter error bound.

        A SciPy sparse matrix is held sparse, and any other dense, unless `sparse` says otherwise. A data frame's
        columns may differ in type, and its missing values become NaN. `progress` is as for prorata.progress().
        """
        if axis not in (0, 1):
            raise _core.InputError(f"axis is {axis!r}; give 0 for groups of rows, or 1 for groups of columns")
        products = "" if dtype is None else buffer_format(as_type(dtype, "dtype", DTYPES))
        held = "" if storage is None else as_type(storage, "storage", STORAGE_TYPES).char
        options = _core.PutOptions(transpose, products, held, axis, length_of(a, axis), sparse)
        is_real = products in ("d", "f")
        if is_series(a) or (is_on_disk(a) and not transpose):
            pieces = pieces_of(a, "a", axis, is_real)
            with showing(progress):
                handle = self._call(_core.Client.put_pieces, name, lambda: next(pieces, None), options)
            return self._stored(handle)
        matrix, is_converted = as_matrix(a, "a", None)
        if is_real:
            require_real(matrix, "a")
        with showing(progress):
            handle = self._call(_core.Client.put, name, matrix, is_converted, options)
        return self._stored(handle)

    def get(self, name: str) -> Array:
        """The stored matrix itself, as a dense array."""
        return self[name].get()

    def ls(self) -> list[_core.MatrixInfo]:
        return MatrixList(self._call(_core.Client.list))

    def rm(self, name: str) -> None:
        self._call(_core.Client.remove, name)

    def rebalance(self, name: str) -> _core.Rebalanced:
        """Lays the matrix out again by the present shares, and rebuilds what absent holders had."""
        done = self._call(_core.Client.rebalance, name)
        warn(done.warnings)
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
        return self._stored(self._call(_core.Client.open, name))

    def __delitem__(self, name: str) -> None:
        self.rm(name)

    def __iter__(self) -> Iterator[str]:
        return (info.name for info in self.ls())

    def __repr__(self) -> str:
        place = f"at {self._location.file!r}" if self._location.file else "of local agents"
        return f"<cluster {place}{', closed' if self._connection.is_closed else ''}>"

    def __enter__(self) -> Cluster:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _multiply_stored(self, a: StoredMatrix, b: StoredMatrix, name: str | None) -> StoredMatrix:
        if a._cluster is not self or b._cluster is not self:
            raise _core.InputError("the operands belong to another connection; open both on this one")
        product_shape(a.shape, b.shape)
        temporaries = self._connection.temporaries
        operands = a._handle, a._form, b._handle, b._form
        with temporaries.new_name() if name is None else contextlib.nullcontext(name) as stored_as:
            handle, report = self._call(_core.Client.multiply_both_stored, *operands, stored_as)
        if name is None:
            temporaries.keep_while_alive(handle)
        self._note(report)
        return StoredMatrix(Reference.to(self, handle))

    def _stored(self, handle: _core.Handle) -> StoredMatrix:
        warn(handle.warnings, handle.caveats)
        return StoredMatrix(Reference.to(self, handle))

    def _note(self, report: _core.Report) -> None:
        self.last_report = report
        if warnings := report.warnings:
            warn(warnings, report.caveats)

    def _unwrap(self, product: _core.Product, shape: tuple[int, ...]) -> Array:
        self._note(product.report)
        result: Array = np.asarray(product).reshape(shape)[()]
        return result


def _is_better_fetched(x: StoredMatrix, a: Any) -> bool:
    """Whether sending `a` to its holders would make that dense, or lose precision that the operands have."""
    if is_sparse(a):
        return True
    keeps_precision = x.dtype.char in "dD" or as_operand(a, "a").dtype.char in "fF"
    return not (x._transposed or x._handle.info.has_transpose or keeps_precision)
