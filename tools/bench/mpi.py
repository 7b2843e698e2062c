"""Starts the MPI side of a comparison, and has it time products."""

from __future__ import annotations

import contextlib
import os
import select
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from subprocess import DEVNULL, PIPE

from rig.governor import Governor
from rig.hosts import Hosts, address

from .workloads import CONDITIONS

GIVE_UP_SECONDS = 20
SETTINGS = {
    "pml": "ob1",  # TCP, as for prorata
    "btl": "tcp,self",
    "mpi_yield_when_idle": "1",
    "coll_tuned_use_dynamic_rules": "1",
}
# On loopback a linear broadcast is the fastest, since X never waits for a slow rank. On real links it is a pipeline.
ON_LOOPBACK = {"btl_tcp_if_include": "lo", "oob_tcp_if_include": "lo", "coll_tuned_bcast_algorithm": "1"}
ON_LINKS = {"btl_tcp_if_include": "eth0", "oob_tcp_if_include": "eth0", "plm_rsh_no_tree_spawn": "1"}
PIPELINE = {"coll_tuned_bcast_algorithm": "3", "coll_tuned_bcast_algorithm_segmentsize": str(1 << 17)}


@contextlib.contextmanager
def _mpirun(ranks: int, hosts: Hosts | None, settings: dict[str, str]) -> Iterator[list[str]]:
    """With `hosts`, rank 0 is on the last of them, and rank i on host i - 1."""
    command = ["mpirun", "--oversubscribe", "--bind-to", "none", "-np", str(ranks)]
    command += ["--allow-run-as-root"] if os.geteuid() == 0 else []
    settings = SETTINGS | (ON_LINKS if hosts else ON_LOOPBACK) | settings
    with tempfile.TemporaryDirectory() as folder:
        if hosts:
            settings["plm_rsh_agent"] = str(hosts.write_remote_shell(Path(folder)))
            command += ["--host", ",".join(address(host) for host in (ranks - 1, *range(ranks - 1)))]
        yield command + [word for setting in settings.items() for word in ("--mca", *setting)]


def time_mpi(
    program: Sequence[str],
    ranks: int,
    speeds: Sequence[float] | None,
    condition: str,
    products: int,
    hosts: Hosts | None = None,
    settings: dict[str, str] | None = None,
) -> list[float] | str:
    """The times, or what happened instead. `program` is a module of the benchmark, and its arguments."""
    with (
        _mpirun(ranks, hosts, settings or {}) as mpirun,
        subprocess.Popen(
            command := [*mpirun, sys.executable, "-m", *program], stdin=PIPE, stdout=PIPE, stderr=DEVNULL, text=True
        ) as mpi,
    ):
        assert mpi.stdin and mpi.stdout
        requests, replies = mpi.stdin, mpi.stdout

        def time_products(count: int) -> list[float] | str:
            print(count, file=requests, flush=True)
            patience = GIVE_UP_SECONDS * (1 if CONDITIONS[condition] == 0 else 10)
            if not select.select([replies], [], [], patience)[0]:
                return "hangs"
            return [float(word) for word in replies.readline().split()] or "aborts"

        try:
            pids = [int(word) for word in replies.readline().split()]
            if not pids:
                raise RuntimeError("MPI did not start; run this to see why: " + " ".join(command))
            if speeds is None:
                return time_products(products)
            with Governor(pids, speeds) as governor:
                time_products(1 + products // 10)
                if condition == "killed":
                    os.kill(pids[-1], signal.SIGKILL)
                governor.speeds[-1] *= CONDITIONS[condition]
                return time_products(max(3, products // (1 if condition == "steady" else 3)))
        finally:
            mpi.terminate()
            try:
                mpi.wait(GIVE_UP_SECONDS)
            except subprocess.TimeoutExpired:
                mpi.kill()  # Open MPI 4.1 sometimes deadlocks after it has ended its ranks
