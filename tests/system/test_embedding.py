"""The Python package in a program that has signal handlers, threads and buffers of its own."""

import contextlib
import ctypes
import logging
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import prorata
from helpers import assert_product, children_of, is_empty, is_running, operands, products_held, up_with_gate, wait_for
from rig.cluster import BUILD


@pytest.fixture
def gated(make_cluster):
    cluster = make_cluster(2)
    up_with_gate(cluster)
    return cluster


@contextlib.contextmanager
def handling(number, handler):
    previous = signal.signal(number, handler)
    try:
        yield
    finally:
        signal.signal(number, previous)


def with_a_signal_in_mid_job(cluster, job, handler):
    """Runs `job` on this thread, and `handler` as a signal handler inside it."""
    is_held, is_handled = threading.Event(), threading.Event()

    def handle(*_):
        try:
            handler()
        finally:
            is_handled.set()

    def send():
        with products_held(cluster) as have_all_begun:
            is_held.set()
            wait_for(have_all_begun)
            os.kill(os.getpid(), signal.SIGUSR1)
            assert is_handled.wait(60)

    with handling(signal.SIGUSR1, handle), ThreadPoolExecutor(1) as pool:
        sent = pool.submit(send)
        assert is_held.wait(60)
        result = job()
        sent.result()
    return result


def test_a_signal_handler_is_refused_the_busy_connection_and_can_use_another(gated):
    a, x = operands(400, 30, 5)
    with prorata.connect(gated.file) as client, prorata.connect(gated.file) as second:
        stored = client.put("A", a)

        def handler():
            for call in (client.status, client.ls, lambda: stored @ x, lambda: stored.T @ stored):
                with pytest.raises(prorata.Error, match="already inside a call"):
                    call()
            assert list(second) == ["A"]

        assert_product(with_a_signal_in_mid_job(gated, lambda: stored @ x, handler), a, x)
        assert list(client) == ["A"]


def test_a_signal_handler_can_close_the_cluster_and_its_temporaries_still_go(gated):
    a, x = operands(400, 30, 5)
    client = prorata.connect(gated.file)
    temporary = client.put("A", a) @ client.put("B", np.eye(30))
    assert_product(with_a_signal_in_mid_job(gated, lambda: client.multiply(a, x), client.close), a, x)
    assert [matrix["name"] for matrix in gated.report("ls")["matrices"]] == ["A", "B"]
    with pytest.raises(prorata.InputError, match="closed"):
        temporary.get()


def test_a_logging_handler_can_use_the_cluster(make_cluster):
    cluster = make_cluster(2)
    cluster.up()
    cluster.kill(1)  # so that put warns
    seen = []
    handler = logging.Handler()
    with prorata.connect(cluster.file) as client, contextlib.ExitStack() as stack:
        handler.emit = lambda record: seen.append(list(client))
        logging.getLogger("prorata").addHandler(handler)
        stack.callback(logging.getLogger("prorata").removeHandler, handler)
        client.put("A", np.eye(3))
    assert seen[0] == ["A"]


def test_a_signal_reaches_a_thread_that_waits_for_its_turn(gated):
    a, x = operands(400, 30, 5)
    main = threading.main_thread().ident

    def interrupt():
        wait_for(lambda: sys._current_frames()[main].f_code.co_name == "call")
        os.kill(os.getpid(), signal.SIGINT)

    with prorata.connect(gated.file) as client, ThreadPoolExecutor(2) as pool:
        with products_held(gated) as have_all_begun:
            job = pool.submit(client.multiply, a, x)
            wait_for(have_all_begun)
            with pytest.raises(KeyboardInterrupt):
                pool.submit(interrupt)
                client.ls()
            assert not job.done()
        assert_product(job.result(), a, x)
        assert client.ls() == []


def test_a_kept_traceback_does_not_keep_local_agents():
    before = set(children_of(os.getpid()))
    with prorata.local(1) as cluster, pytest.raises(prorata.NotFound) as kept:
        cluster.rm("nothing")
    assert kept.tb and set(children_of(os.getpid())) == before


BUSY_AT_EXIT = """
import sys, threading, numpy as np, prorata
cluster = {cluster}
A = cluster.put("A", np.eye(60))
kept = {kept}
has_begun = threading.Event()
def work():
    while True:
        {work}
        has_begun.set()
for _ in range(2):
    threading.Thread(target=work, daemon=True).start()
{until}
"""


def busy_python(file, work, cluster="prorata.connect(sys.argv[1])", kept="None", until="has_begun.wait()"):
    code = BUSY_AT_EXIT.format(cluster=cluster, kept=kept, work=work, until=until)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "-c", code, file], env=os.environ | {"PYTHONPATH": str(BUILD / "python")},
                            **pipes)


def assert_exits_quietly(process):
    with process:
        try:
            assert (process.communicate("", timeout=60)[1], process.returncode) == ("", 0)
        finally:
            process.kill()


@pytest.mark.parametrize(
    "work",
    [
        "A @ np.ones(60)",
        "cluster.multiply(np.ones((900, 900)), np.ones((900, 90)))",
        "cluster.multiply(np.eye(60), np.eye(60), out=np.empty((60, 60)))",
        "cluster.status()",
        "A @ A",
        "prorata.connect(sys.argv[1]).close()",
        "prorata.local(1).close()",
    ],
)
def test_python_exits_quietly_while_daemon_threads_make_calls(trio, work):
    assert_exits_quietly(busy_python(trio.file, work))
    assert [matrix["name"] for matrix in trio.report("ls")["matrices"]] == ["A"]


def test_local_agents_end_with_a_python_that_has_busy_daemon_threads():
    until = "has_begun.wait(); print(flush=True); sys.stdin.read()"
    process = busy_python("", "A @ A", "prorata.local(2)", until=until)
    process.stdout.readline()
    agents = children_of(process.pid)
    assert_exits_quietly(process)
    assert len(agents) == 2
    wait_for(lambda: not any(map(is_running, agents)))


@pytest.mark.parametrize("kept", ["None", "A @ A"])
def test_the_exit_does_not_wait_for_a_daemon_threads_job(gated, kept):
    work = "has_begun.wait(); A @ np.ones(60)"
    until = "print(flush=True); input(); has_begun.set(); sys.stdin.read()"
    process = busy_python(gated.file, work, kept=kept, until=until)
    process.stdout.readline()
    with products_held(gated) as have_all_begun:
        print(file=process.stdin, flush=True)
        wait_for(have_all_begun)
        assert_exits_quietly(process)
    gated.report("rm", "A")
    wait_for(lambda: is_empty(gated))


def with_byte_order(array, order):
    return array.view(array.dtype.newbyteorder(order))


@pytest.mark.parametrize("element", [ctypes.c_double, ctypes.c_float])
@pytest.mark.parametrize("wrap", [np.ctypeslib.as_array, memoryview, lambda raw: raw], ids=["numpy", "view", "raw"])
def test_ctypes_arrays_serve_as_operands_and_as_out(trio, element, wrap):
    a, x = operands(20, 6, 3, np.dtype(element))
    left, right, out = (wrap((element * columns * rows)()) for rows, columns in (a.shape, x.shape, (20, 3)))
    assert memoryview(out).format in ("<d", "<f")
    np.asarray(left)[:], np.asarray(right)[:] = a, x
    with prorata.connect(trio.file) as client:
        assert client.multiply(left, right, out=out) is out
        for found in (np.asarray(out), client.multiply(left, right), client.put("A", left) @ right):
            assert_product(found, a, x)


def test_out_in_native_order_is_filled_and_any_other_is_refused_untouched(trio):
    a, x = operands(20, 6, None)
    with prorata.connect(trio.file) as client:
        for out in (with_byte_order(np.zeros(20), "<"), memoryview(bytearray(160)).cast("@d")):
            client.multiply(a, x, out=out)
            assert_product(np.asarray(out), a, x)
        unaligned = np.frombuffer(bytearray(161), offset=1)
        assert memoryview(unaligned).format == "=d"
        for out, why in ((unaligned, "not aligned"), (np.zeros(20, ">f8"), "float64"), ([0.0] * 20, "writable")):
            with pytest.raises(prorata.InputError, match=why):
                client.multiply(a, x, out=out)
            assert not np.any(out)
        unaligned[:] = a[:, 0]
        assert_product(client.multiply(a.T, unaligned), a.T, a[:, 0])


def test_an_observer_can_cancel_even_a_tiny_put_before_it_commits(make_cluster):
    cluster = make_cluster(1)
    cluster.up()
    done = subprocess.run([BUILD / "tests/cancelled_put", cluster.file], capture_output=True, text=True, timeout=60)
    assert (done.stdout, done.stderr) == ("cancelled\n1\n", "")
