"""Every figure is measured in several sittings, each with new agents, and is given as its median and its range."""

from __future__ import annotations

import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

SITTINGS = 3

Figures = Iterator[tuple[str, float]]  # of one sitting, each with its label


def timed(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def spread(values: Sequence[float], factor: float = 1) -> str:
    figures = (factor * figure for figure in (statistics.median(values), min(values), max(values)))
    middle, low, high = (f"{figure:.0f}" if figure >= 100 else f"{figure:.3g}" for figure in figures)
    return f"{middle} ({low}-{high})"


def in_sittings(measure: Callable[[], Figures]) -> Callable[[], Iterator[str]]:
    """Makes a case of the benchmark from a function that measures one sitting."""

    def case() -> Iterator[str]:
        seen: dict[str, list[float]] = defaultdict(list)
        for _ in range(SITTINGS):
            for label, figure in measure():
                seen[label].append(figure)
        for label, figures in seen.items():
            missing = "" if len(figures) == SITTINGS else f", in {len(figures)} of {SITTINGS} sittings"
            yield f"{label}: {spread(figures)}{missing}"

    return case
