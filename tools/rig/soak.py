"""A stream of products on real agents that are killed, frozen and restarted at random moments.

usage: PYTHONPATH=build/python:tools /usr/bin/python3 -m rig.soak [PRODUCTS [SEED]]
"""

from __future__ import annotations

import logging
import os
import random
import signal
import sys
import tempfile
import threading
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

import prorata

from .cluster import Cluster
from .processes import resident_bytes
from .reference import require_right

AGENTS = 5
SPARED = 0  # never killed, so that a one-shot product must succeed and a leak has time to show
CALLS_BEYOND_MAX = 10_000  # while waiting for each kind of fault to strike


@dataclass
class Outcome:
    counts: Counter[str] = field(default_factory=Counter)
    longest_seconds: float = 0.0
    resident: list[list[int]] = field(default_factory=list)  # the spared agent's and the sink's, at each tenth

    def has_met_every_fault(self) -> bool:
        return all(self.counts[kind] > 0 for kind in ("kills", "freezes", "with rows rebuilt"))


def _cause_faults(cluster: Cluster, chance: random.Random, is_over: threading.Event, counts: Counter[str]) -> None:
    while not is_over.wait(chance.uniform(0, 0.5)):
        victims = chance.sample(range(SPARED + 1, AGENTS), chance.choice((1, 1, 1, 2)))
        is_fatal = chance.random() < 0.5
        counts["kills" if is_fatal else "freezes"] += len(victims)
        for victim in victims:
            if is_fatal:
                cluster.kill(victim)
            else:
                cluster.agents[victim].send_signal(signal.SIGSTOP)
        is_over.wait(chance.choice((0.02, 0.1, 0.3, 0.3, 0.6, 4)))
        for victim in victims:
            if is_fatal:
                cluster.start(victim)
            else:
                cluster.agents[victim].send_signal(signal.SIGCONT)


def soak(folder: Path, products: int, seed: int) -> Outcome:
    """Raises on a wrong result, an accusation, a failed one-shot product or an agent that ends by itself."""
    outcome = Outcome()
    generator = np.random.default_rng(seed)
    a = generator.standard_normal((2000, 300))
    is_over = threading.Event()
    with Cluster(folder, [{"cpu_limit": 0.2}] * AGENTS) as cluster:
        cluster.up()
        watched = (cluster.agents[SPARED].pid, os.getpid())
        faults = threading.Thread(target=_cause_faults, args=(cluster, random.Random(seed), is_over, outcome.counts))
        with prorata.connect(cluster.file) as client:
            stored: prorata.StoredMatrix | None = None
            faults.start()
            try:
                # Faults go by the clock, so a fast machine needs more products to meet them.
                for _ in range(products + CALLS_BEYOND_MAX):
                    if outcome.counts["products"] >= products and outcome.has_met_every_fault():
                        break
                    x = generator.standard_normal((300, int(generator.choice((1, 40, 200)))))
                    is_one_shot = generator.random() < 0.3
                    started = time.monotonic()
                    try:
                        stored = stored or (None if is_one_shot else client.put("A", a))
                        product = client.multiply(a if is_one_shot or stored is None else stored, x)
                    except prorata.ClusterError:
                        if is_one_shot:
                            raise
                        outcome.counts["errors after too many losses"] += 1
                        stored = None
                        continue
                    finally:
                        outcome.longest_seconds = max(outcome.longest_seconds, time.monotonic() - started)
                    require_right(product, a, x)
                    if client.last_report is None or client.last_report.faulty:
                        raise AssertionError("an honest agent was accused")
                    outcome.counts["products"] += 1
                    outcome.counts["with rows rebuilt"] += client.last_report.rows_rebuilt > 0
                    if outcome.counts["products"] % max(products // 10, 1) == 0:
                        outcome.resident.append([resident_bytes(pid) for pid in watched])
            finally:
                is_over.set()
                faults.join()
        if any(agent.poll() is not None for agent in cluster.agents.values()):
            raise AssertionError("an agent ended by itself")
    return outcome


def main(products: int = 1000, seed: int = 1) -> None:
    logging.getLogger("prorata").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as folder:
        outcome = soak(Path(folder), products, seed)
    print(", ".join(f"{count} {what}" for what, count in outcome.counts.items()))
    print(f"longest call {outcome.longest_seconds:.1f} s")
    for who, sizes in zip(("agent", "sink"), zip(*outcome.resident)):
        print(f"{who}'s resident MiB at each tenth:", *(size >> 20 for size in sizes))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
