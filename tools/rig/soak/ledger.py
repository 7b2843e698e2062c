"""A matrix to which the clients of a soak race to append. Each row says which append it came from."""

from __future__ import annotations

import itertools

import numpy as np
from numpy.typing import NDArray

import prorata

NAME = "ledger"


def _rows_of(number: int) -> NDArray[np.uint8]:
    rows = np.random.default_rng(number).integers(0, 256, (1 + number % 5, 16), np.uint8)
    rows[:, :4] = list(number.to_bytes(4, "little"))
    return rows


class Ledger:
    def __init__(self) -> None:
        self.numbers = itertools.count(1)
        self.places: dict[int, int] = {0: 0}  # of the appends that were acknowledged or seen, by number
        self.refused: set[int] = set()

    def create(self, client: prorata.Cluster) -> None:
        client.put(NAME, _rows_of(0))

    def append(self, client: prorata.Cluster) -> None:
        number = next(self.numbers)
        rows = _rows_of(number)
        try:
            place = len(client[NAME].append(rows)) - len(rows)
        except prorata.ClusterError as error:
            if "cannot be sure" not in str(error):
                self.refused.add(number)
            raise
        self._note(number, place)

    def audit(self, client: prorata.Cluster) -> None:
        """Every append that was acknowledged before this call must be there once, whole and at its place."""
        expected = set(self.places)
        found = client[NAME].get(np.uint8)
        place = 0
        while place < len(found):
            number = int.from_bytes(found[place, :4].tobytes(), "little")
            rows = _rows_of(number)
            if not np.array_equal(found[place:][: len(rows)], rows):
                raise AssertionError(f"the append at row {place} is torn or wrong")
            if number in self.refused:
                raise AssertionError(f"append {number} is there, though it had failed for certain")
            self._note(number, place)
            expected.discard(number)
            place += len(rows)
        if expected:
            raise AssertionError(f"appends {sorted(expected)} are lost")

    def _note(self, number: int, place: int) -> None:
        if self.places.setdefault(number, place) != place:
            raise AssertionError(f"append {number} has moved or is doubled")
