import contextlib
import json
import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from preloads import BLAS_GATE, compiled
from rig.cluster import PROGRAM
from rig.reference import require_right

# Agents that take about a second over slow_operands(), on any machine fast enough to run the tests in minutes.
SLOW = {"cpu_limit": 0.02}

# Harmless as text, and not as markup, a shell word, a label, a format or a path.
ODD_NAME = """<img src=x onerror="document.title='owned'">$(touch owned);'\\%n{0}/../é"""


def installed(program):
    """Its path. A test is skipped for lack of it, except in CI, where tools/setup has installed everything."""
    path = shutil.which(program, path=f"{os.environ['PATH']}:/usr/sbin")
    if not path:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")
    return path


def operands(rows, depth, columns, dtype=np.float64, seed=0):
    generator = np.random.default_rng(seed)
    x_shape = (depth,) if columns is None else (depth, columns)
    return generator.standard_normal((rows, depth)).astype(dtype), generator.standard_normal(x_shape).astype(dtype)


def slow_operands():
    return operands(6000, 600, 300)


def assert_product(found, a, x):
    assert found.dtype == np.result_type(a, x)
    require_right(found, a, x)


def save(folder, **arrays):
    for name, array in arrays.items():
        np.save(folder / name, array)
    return [folder / f"{name}.npy" for name in arrays]


def multiply(cluster, a, x, stored=None):
    """Multiplies on the command line, checks the product and returns the report."""
    a_file, x_file = save(cluster.folder, a=a, x=x)
    report = cluster.report("multiply", stored or a_file, x_file, "-o", cluster.folder / "c.npy")
    assert_product(np.load(cluster.folder / "c.npy"), a, x)
    return report


def wait_for(condition, seconds=60):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.01)
    return value


@contextlib.contextmanager
def running(*words, **options):
    """A process that is killed at the end, if it still runs."""
    with subprocess.Popen([str(word) for word in words], **options) as process:
        try:
            yield process
        finally:
            process.kill()


def up_with_gate(cluster, prefixes=None):
    """Starts the agents so that products_held() works on them. `prefixes` are commands to run some of them under."""
    gate = {"LD_PRELOAD": compiled(BLAS_GATE), "BLAS_GATE": str(cluster.folder / "gate")}
    for index in range(len(cluster.nodes)):
        cluster.start(index, (prefixes or {}).get(index, ()), **gate)
    cluster.up()


@contextlib.contextmanager
def products_held(cluster):
    """No agent can finish a piece of a float64 product during the block, so a fault there is sure to come in mid-job.

    It gives a function that says whether every agent has begun on a piece. The gate is in BLAS, so the product must
    have a shape that prorata's own kernels leave to it.
    """
    gate = cluster.folder / "gate"
    gate.mkdir()
    try:
        yield lambda: all((gate / str(pid)).exists() for pid in cluster.pids())
    finally:
        gate.rename(cluster.folder / f"gate-{time.monotonic_ns()}")


@contextlib.contextmanager
def job_under_way(cluster):
    """Runs the whole block in the middle of a product, which must come out right. Use up_with_gate() first."""
    a, x = slow_operands()
    out = cluster.folder / "under_way.npy"
    command = [PROGRAM, "multiply", *save(cluster.folder, a=a, x=x), "-o", out, "-c", cluster.file]
    with contextlib.ExitStack() as stack:
        with products_held(cluster) as have_all_begun:
            job = stack.enter_context(running(*command))
            wait_for(have_all_begun)
            yield job
            assert job.poll() is None, "the job ended during the block"
        assert job.wait(120) == 0
    assert_product(np.load(out), a, x)


def endpoint(address):
    host, port = address.rsplit(":", 1)
    return host, int(port)


def accepts_connections(address):
    with socket.socket() as caller:
        return caller.connect_ex(endpoint(address)) == 0


def has_jobs(cluster):
    return any(agent.get("jobs") for agent in cluster.report("status")["agents"])


def is_empty(cluster):
    return not any(agent.get("jobs") or agent.get("memory_used") for agent in cluster.report("status")["agents"])


def settled_with(cluster, names):
    done = cluster.run("status", "--json")
    if done.returncode == 3:  # no agent answers yet
        return False
    status = json.loads(done.stdout)
    return status["settled"] and [agent["name"] for agent in status["agents"] if agent["up"]] == names and status


def _state_and_parent(pid):
    try:
        state, parent = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[:2]
    except OSError:
        return "gone", 0
    return state, int(parent)


def children_of(pid):
    pids = [int(entry.name) for entry in Path("/proc").iterdir() if entry.name.isdigit()]
    return [child for child in pids if _state_and_parent(child)[1] == pid]


def is_running(pid):
    return _state_and_parent(pid)[0] not in ("gone", "Z")


def peak_bytes(*words, **options):
    """Of a command that must succeed. A fresh interpreter starts it, since a child inherits its parent's peak."""
    code = "import os, sys; _, status, usage = os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0); "
    code += "print(status, usage.ru_maxrss)"
    done = subprocess.run([sys.executable, "-c", code, *map(str, words)], capture_output=True, text=True, **options)
    status, kibibytes = done.stdout.split()[-2:]
    assert status == "0", done.stderr
    return int(kibibytes) << 10
