"""Stored matrices that look after themselves."""

from __future__ import annotations

import statistics
import time
from collections.abc import Iterator

from rig.reference import require_right

from .comparison import throttled, trained
from .workloads import EIGHT_MACHINES, WORKLOADS, timed

SETTLING_SECONDS = 90  # three times the default 'rebalance_after'


def swap() -> Iterator[str]:
    """Two machines swap speeds 4:1 for good, and no command is given."""
    workload = WORKLOADS["batch"]
    a, x = workload.operands()
    with throttled(EIGHT_MACHINES) as (agents, governor, client):
        product = trained(client, workload, a, x)
        before = statistics.median(timed(product) for _ in range(3))
        governor.speeds[0], governor.speeds[-1] = governor.speeds[-1], governor.speeds[0]
        swapped = time.monotonic()
        unmoved = []
        moved_after = None
        while (elapsed := time.monotonic() - swapped) < SETTLING_SECONDS:
            seconds = timed(product)
            if moved_after is None and "laid 'A' out anew" in agents.log(0):
                moved_after = elapsed + seconds
            if moved_after is None:
                unmoved.append(seconds)
        require_right(product(), a, x)
        fresh = client.put("B", a)
        pairs = [(timed(product), timed(lambda: fresh @ x)) for _ in range(7)]
        healed, anew = (statistics.median(times) for times in zip(*pairs))
        moves = [line.partition("rebalanced 'A': ")[2] for line in agents.log(0).splitlines() if "rebalanced" in line]
    yield f"before {before:.2f} s, after the swap {statistics.median(unmoved):.2f} s"
    yield "not rebalanced" if moved_after is None else f"rebalanced after {moved_after:.0f} s: {'; '.join(moves)}"
    yield f"then {healed:.2f} s, and after a fresh put {anew:.2f} s, ratio {healed / anew:.2f}"


def repair() -> Iterator[str]:
    """Products before, during and after the repair that follows the death of one of the fastest machines."""
    workload = WORKLOADS["batch"]
    a, x = workload.operands()
    with throttled(EIGHT_MACHINES, repair_after="8s") as (agents, _, client):
        product = trained(client, workload, a, x)
        agents.kill(len(EIGHT_MACHINES) - 1)
        times: dict[str, list[float]] = {"degraded": [], "repairing": [], "whole": []}
        for _ in range(200):
            seconds = timed(product)
            times[client.ls()[0].state].append(seconds)
            if len(times["whole"]) == 5:
                break
        require_right(product(), a, x)
    for state, seen in times.items():
        yield f"{state}: {len(seen)} products" + (f" of {statistics.median(seen):.2f} s" if seen else "")
