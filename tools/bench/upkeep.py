"""Stored matrices that look after themselves."""

from __future__ import annotations

import statistics
import time

from rig.reference import require_right

from .comparison import throttled, trained
from .sittings import Figures, in_sittings, timed
from .workloads import EIGHT_MACHINES, WORKLOADS

SETTLING_SECONDS = 90  # three times the default 'rebalance_after'


@in_sittings
def swap() -> Figures:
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
    yield "before the swap, s", before
    yield "after it, s", statistics.median(unmoved)
    if moved_after is not None:
        yield "until the agents have moved blocks, s", moved_after
    yield "in the end, over the time after a fresh put", healed / anew


@in_sittings
def repair() -> Figures:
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
        if seen:
            yield f"{state}, s", statistics.median(seen)
