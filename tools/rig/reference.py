"""The test that every product must pass."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def scaled_error(product: NDArray[Any], a: Any, x: NDArray[Any]) -> float:
    """The largest |error_ij| / (eps * norm(a_i) * norm(x_j)), against NumPy, or SciPy for a sparse a, in float64."""
    a, x = a.astype(np.float64, copy=False), x.astype(np.float64, copy=False)
    expected = a @ x
    if product.shape != expected.shape:
        return float("inf")
    norms = np.sqrt(a.multiply(a) @ np.ones(a.shape[1])) if hasattr(a, "multiply") else np.linalg.norm(a, axis=-1)
    unit = np.finfo(product.dtype).eps * np.multiply.outer(norms, np.linalg.norm(x, axis=0))
    error = np.abs(product - expected)
    return float(np.max(error / np.maximum(unit, np.finfo(float).tiny), initial=0))


def require_right(product: NDArray[Any], a: NDArray[Any], x: NDArray[Any]) -> None:
    if not (error := scaled_error(product, a, x)) <= 256:
        raise AssertionError(f"the product is wrong by {error:.3g} times eps * norm(row) * norm(column)")


def require_right_beside_all_of_b(product: NDArray[Any], a: NDArray[Any], b: NDArray[Any]) -> None:
    """The bound for two stored operands, in which the Frobenius norm of b stands for that of its column."""
    unit = np.finfo(product.dtype).eps * np.linalg.norm(a, axis=1, keepdims=True) * np.linalg.norm(b)
    if not (error := np.max(np.abs(product - a @ b) / unit)) <= 256:
        raise AssertionError(f"the product is wrong by {error:.3g} times eps * norm(row) * norm(b)")
