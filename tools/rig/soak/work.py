"""The operations of one client in a soak. Each compares what it gets with NumPy."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

import prorata

from ..reference import scaled_error
from .ledger import Ledger

KINDS = ("float64", "float32", "float16", "int8", "uint8", "sparse")
DEPTH = 120
ERROR_MAX = 1024  # as docs/numerics.md states for `tolerate: 2`


def _require_within_bound(error: float, what: str) -> None:
    if not error <= ERROR_MAX:
        raise AssertionError(f"{what} is wrong by {error:.3g} eps")


def _dense(a: Any) -> NDArray[np.float64]:
    return np.asarray(a.toarray() if scipy.sparse.issparse(a) else a, np.float64)


class Work:
    def __init__(self, client: prorata.Cluster, ledger: Ledger, name: str, seed: Sequence[int]) -> None:
        self.client, self.ledger, self.name = client, ledger, name
        self.chance = np.random.default_rng(seed)
        self.stored: dict[str, tuple[prorata.StoredMatrix, Any]] = {}  # by kind, with the values
        self.removed: set[str] = set()
        self.operations: dict[str, tuple[float, Callable[[str], None]]] = {  # with their frequencies
            "one-shot": (0.12, self._one_shot),
            "product": (0.25, self._multiply),
            "transposed": (0.17, self._multiply_transposed),
            "stored product": (0.03, self._multiply_by_stored),
            "get": (0.1, self._get),
            "put": (0.08, self._put),
            "rm": (0.02, self._remove),
            "rebalance": (0.03, self._rebalance),
            "append": (0.17, lambda _: ledger.append(client)),
            "audit of appends": (0.03, lambda _: ledger.audit(client)),
        }

    def do_one(self) -> tuple[str, prorata.ClusterError | None]:
        """Returns the operation, and its error if it had one that the faults excuse."""
        kind = str(self.chance.choice(KINDS))
        names = list(self.operations)
        name = names[self.chance.choice(len(names), p=[self.operations[name][0] for name in names])]
        if kind not in self.stored and name not in ("one-shot", "append", "audit of appends"):
            name = "put"
        try:
            self.operations[name][1](kind)
        except prorata.ClusterError as error:
            if name == "one-shot":
                raise
            return name, error
        if self.client.last_report is not None and self.client.last_report.faulty:
            raise AssertionError(f"honest agents were accused: {self.client.last_report.faulty}")
        return name, None

    def audit(self) -> None:
        """For the end, when all agents are back, so that nothing may fail."""
        self.ledger.audit(self.client)
        for kind, (_, a) in self.stored.items():
            self.stored[kind] = (self.client[self._name_of(kind)], a)
            self._get(kind)
            self._multiply(kind)
        if back := [kind for kind in self.removed if self._name_of(kind) in self.client]:
            raise AssertionError(f"removed matrices have come back: {back}")

    def _name_of(self, kind: str) -> str:
        return f"{self.name} {kind}"

    def _new_matrix(self, kind: str) -> Any:
        shape = (int(self.chance.integers(200, 3000)), DEPTH)
        if kind.endswith("int8"):
            return self.chance.integers(0, 256, shape).astype(kind)
        a = self.chance.standard_normal(shape)
        return scipy.sparse.csr_matrix(a * (self.chance.random(shape) < 0.1)) if kind == "sparse" else a.astype(kind)

    def _new_x(self, rows: int, kind: str) -> NDArray[Any]:
        x = self.chance.standard_normal((rows, int(self.chance.choice((1, 8, 100)))))
        return x.astype(np.float32 if kind == "float32" else np.float64)

    def _one_shot(self, kind: str) -> None:
        a, x = self._new_matrix(kind), self._new_x(DEPTH, kind)
        _require_within_bound(scaled_error(self.client.multiply(a, x), a, x), "a one-shot product")

    def _put(self, kind: str) -> None:
        a = self._new_matrix(kind)
        given = (a[first:][:500] for first in range(0, a.shape[0], 500)) if self.chance.random() < 0.5 else a
        # After an error, the name may stand for either version.
        self.stored.pop(kind, None)
        self.removed.discard(kind)
        self.stored[kind] = (self.client.put(self._name_of(kind), given), a)

    def _remove(self, kind: str) -> None:
        del self.stored[kind]
        self.client.rm(self._name_of(kind))
        self.removed.add(kind)

    def _rebalance(self, kind: str) -> None:
        self.client.rebalance(self._name_of(kind))

    def _multiply(self, kind: str) -> None:
        (handle, a), x = self.stored[kind], self._new_x(DEPTH, kind)
        _require_within_bound(scaled_error(handle @ x, a, x), "a product")

    def _multiply_transposed(self, kind: str) -> None:
        handle, a = self.stored[kind]
        y = self._new_x(a.shape[0], kind)
        unit = np.finfo(handle.dtype).eps * (np.linalg.norm(_dense(a), axis=1) @ np.abs(y))
        _require_within_bound(np.max(np.abs(handle.T @ y - _dense(a).T @ y) / unit), "a transposed product")

    def _multiply_by_stored(self, kind: str) -> None:
        (handle, a), b = self.stored[kind], self._new_x(DEPTH, kind)
        partner = self.client.put(self._name_of("partner"), b)
        product = self.client.multiply(handle, partner, out=self._name_of("product")).get()
        unit = np.finfo(handle.dtype).eps * np.linalg.norm(_dense(a), axis=1, keepdims=True) * np.linalg.norm(b)
        _require_within_bound(np.max(np.abs(product - _dense(a) @ b) / (unit + 1e-300)), "a stored product")

    def _get(self, kind: str) -> None:
        handle, a = self.stored[kind]
        first = int(self.chance.choice((0, self.chance.integers(a.shape[0]))))
        expected = _dense(a[first:])
        change = np.abs(_dense(handle[first:]) - expected)
        unit = np.finfo(handle.dtype).eps * np.linalg.norm(expected, axis=1, keepdims=True)
        if not np.all(change <= (ERROR_MAX * unit if kind.startswith("float") else 0)):
            raise AssertionError(f"an entry of {kind} has changed by {np.max(change):.3g}")
