"""Matrices that are known by their products, and lazy sums and products of them."""

from __future__ import annotations

import inspect
import numbers
import operator
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ._arrays import Array, as_operand, product_shape
from ._core import InputError

try:
    from scipy.sparse.linalg import LinearOperator
except ImportError:

    class LinearOperator:  # type: ignore[no-redef]
        def __init__(self, dtype: DTypeLike, shape: tuple[int, int]) -> None:
            self.dtype, self.shape = np.dtype(dtype), shape


__all__ = ["LinearOperator", "Operator"]

_Self = TypeVar("_Self", bound="Operator")


class Operator(LinearOperator):  # type: ignore[misc]
    """A SciPy LinearOperator, if SciPy is installed. Arithmetic on operators computes nothing until it meets an array.

    As in SciPy, * between two operators, or an operator and an array, is the matrix product.
    """

    ndim = 2
    shape: tuple[int, int]
    dtype: np.dtype[Any]
    __array_ufunc__ = None  # so that NumPy leaves `array @ operator` to us

    def _times(self, x: NDArray[Any]) -> Array:
        """`x` is a vector or a matrix that fits."""
        raise NotImplementedError

    def _flipped(self: _Self, transposed: bool, conjugated: bool) -> _Self:
        raise NotImplementedError

    def transpose(self: _Self) -> _Self:
        return self._flipped(True, False)

    def adjoint(self: _Self) -> _Self:
        return self._flipped(True, True)

    def conj(self: _Self) -> _Self:
        return self._flipped(False, True)

    @property
    def T(self: _Self) -> _Self:
        """The transpose, which needs no second copy."""
        return self.transpose()

    @property
    def H(self: _Self) -> _Self:
        """The conjugate transpose."""
        return self.adjoint()

    def matmat(self, x: Any) -> Any:
        return self @ x

    def rmatmat(self, x: Any) -> Any:
        return self.H @ x

    def dot(self, x: Any) -> Any:
        return self * x if _is_number(x) else self @ x

    conjugate = conj
    matvec = _matvec = _matmat = matmat
    rmatvec = _rmatvec = _rmatmat = rmatmat
    _transpose, _adjoint = transpose, adjoint

    def sum(self, axis: int | None = None, dtype: DTypeLike = None, out: None = None, keepdims: bool = False) -> Any:
        """As NumPy's, from one product with a vector of ones."""
        if out is not None:
            raise InputError("a sum of a stored matrix is a new array; leave out `out`")
        along = (0, 1) if axis is None else (_axis_in(axis),)
        # Either way gives the total, and the shorter result is less to send.
        summed = self.T if along == (0,) or (axis is None and self.shape[0] > self.shape[1]) else self
        sums = summed @ np.ones(summed.shape[1], self.dtype)
        sums = np.asarray(sums.sum() if axis is None else sums, dtype)
        return np.expand_dims(sums, along) if keepdims else sums[()]

    def mean(self, axis: int | None = None, dtype: DTypeLike = None, out: None = None, keepdims: bool = False) -> Any:
        sums = self.sum(axis, dtype, out, keepdims)
        return sums / sums.dtype.type(self.shape[0] * self.shape[1] if axis is None else self.shape[axis])

    def __matmul__(self, x: Any) -> Any:
        if isinstance(x, LinearOperator):
            return self * x
        right = as_operand(x, "x")
        product_shape(self.shape, right.shape)
        return self._times(right)

    def __rmatmul__(self, x: ArrayLike) -> Array:
        left = as_operand(x, "x")
        product_shape(left.shape, self.shape)
        return self.T._times(left.T).T

    def __mul__(self, x: Any) -> Any:
        if _is_number(x):
            return _Scaled(x, self)
        if isinstance(x, Operator):
            return _Product(self, x)
        return super().dot(x) if isinstance(x, LinearOperator) else self @ x

    def __rmul__(self, x: Any) -> Any:
        return _Scaled(x, self) if _is_number(x) else self.__rmatmul__(x)

    def __truediv__(self, x: Any) -> Any:
        return _Scaled(1 / x, self) if _is_number(x) else NotImplemented

    def __neg__(self) -> Operator:
        return _Scaled(-1, self)

    def __add__(self, x: Any) -> Any:
        if isinstance(x, Operator):
            return _Sum(self, x)
        if isinstance(x, LinearOperator):
            return super().__add__(x)
        raise TypeError(
            f"cannot add {type(x).__name__} to a stored matrix; store it too, or wrap it by SciPy's aslinearoperator()"
        )

    def __sub__(self, x: Any) -> Any:
        return self + (-x if isinstance(x, LinearOperator) else x)

    def __len__(self) -> int:
        return self.shape[0]

    def __bool__(self) -> bool:
        return True

    def __array__(self, dtype: DTypeLike = None, copy: bool | None = None) -> NDArray[Any]:
        # In `sparse @ A`, SciPy leaves the product to us only if NumPy makes a single object of A.
        caller = inspect.currentframe()
        if caller and caller.f_back and caller.f_back.f_globals.get("__package__") == "scipy.sparse":
            wrapped = np.empty((), object)
            wrapped[()] = self
            return wrapped
        raise TypeError(
            "a stored matrix is on the cluster, and may be too large for this machine; fetch it with get(), or some "
            "rows with A[first:end]. To multiply a data frame by it, write frame.to_numpy() @ A"
        )

    def __repr__(self) -> str:
        return f"<lazy {self._formula()}, shape {self.shape}, {self.dtype}>"

    def _formula(self) -> str:
        raise NotImplementedError


class _Scaled(Operator):
    def __init__(self, factor: complex, scaled: Operator) -> None:
        super().__init__((factor * np.ones(1, scaled.dtype)).dtype, scaled.shape)
        self._factor, self._scaled = factor, scaled

    def _times(self, x: NDArray[Any]) -> Array:
        return np.asarray(self._factor * self._scaled._times(x))

    def _flipped(self, transposed: bool, conjugated: bool) -> _Scaled:
        factor = self._factor.conjugate() if conjugated else self._factor
        return _Scaled(factor, self._scaled._flipped(transposed, conjugated))

    def _formula(self) -> str:
        return f"{self._factor} * {self._scaled._formula()}"


class _Sum(Operator):
    def __init__(self, left: Operator, right: Operator) -> None:
        if left.shape != right.shape:
            raise InputError(f"cannot add shapes {left.shape} and {right.shape}; they must be the same")
        super().__init__(np.result_type(left.dtype, right.dtype), left.shape)
        self._left, self._right = left, right

    def _times(self, x: NDArray[Any]) -> Array:
        return np.asarray(self._left._times(x) + self._right._times(x))

    def _flipped(self, transposed: bool, conjugated: bool) -> _Sum:
        return _Sum(self._left._flipped(transposed, conjugated), self._right._flipped(transposed, conjugated))

    def _formula(self) -> str:
        return f"({self._left._formula()} + {self._right._formula()})"


class _Product(Operator):
    def __init__(self, left: Operator, right: Operator) -> None:
        super().__init__(np.result_type(left.dtype, right.dtype), product_shape(left.shape, right.shape))
        self._left, self._right = left, right

    def _times(self, x: NDArray[Any]) -> Array:
        return self._left._times(as_operand(self._right._times(x), "x"))

    def _flipped(self, transposed: bool, conjugated: bool) -> _Product:
        left, right = (self._right, self._left) if transposed else (self._left, self._right)
        return _Product(left._flipped(transposed, conjugated), right._flipped(transposed, conjugated))

    def _formula(self) -> str:
        return f"{self._left._formula()} * {self._right._formula()}"


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Complex) or (isinstance(value, np.ndarray) and value.ndim == 0)


def _axis_in(axis: int) -> int:
    if operator.index(axis) not in (-2, -1, 0, 1):
        raise InputError(f"axis is {axis}; give 0 for each column, 1 for each row, or None for all entries")
    return axis % 2
