"""Nothing that arrives takes an agent down."""

import contextlib
import random
import resource
import signal
import socket
from pathlib import Path

import pytest

import prorata
from callers import LIST, PROBE, dial, header
from helpers import SLOW, endpoint, is_empty, job_under_way, multiply, operands, running, save, up_with_gate, wait_for
from rig.cluster import PROGRAM
from rig.processes import resident_bytes

MIB = 1 << 20
GREETING = b"\xff" + bytes(8) + b"\x7f\x03\x01"


def is_hung_up_on(caller):
    with contextlib.suppress(ConnectionError):
        while caller.recv(MIB):
            pass
    return True


@pytest.mark.parametrize("settings", [{}, {"keys": "keys"}], ids=["open", "with keys"])
def test_stray_bytes_harm_no_running_job(make_cluster, settings):
    cluster = make_cluster([SLOW] * 2, tolerate=0, **settings)
    up_with_gate(cluster)
    generator = random.Random(1)
    starts = [b"", b"GET / HTTP/1.1\r\n\r\n", b"\x01\x00", GREETING]
    starts += [GREETING + mechanism.ljust(52, b"\0") + frame for mechanism in (b"NULL", b"CURVE", b"PLAIN")
               for frame in (b"\x04\xc8\x05HELLO", b"\x04\x06\x05READY", b"\x06" + b"\x7f" * 8, b"\x04\x00")]
    with job_under_way(cluster):
        for start in starts * 5:
            with socket.create_connection(endpoint(cluster.nodes[0]["address"]), 30) as stranger:
                with contextlib.suppress(OSError):  # the agent may hang up first
                    stranger.sendall(start + generator.randbytes(generator.choice([0, 10, 300, 5000])))
                    stranger.shutdown(socket.SHUT_WR)
                is_hung_up_on(stranger)
    assert cluster.report("status")["settled"] and "lost" not in cluster.log(1)


def test_bad_messages_are_counted_and_an_oversized_frame_ends_only_its_connection(make_cluster):
    cluster = make_cluster(1)
    cluster.up()
    with dial(cluster, 0) as caller:
        for frames in ([b""], [b"junk"], [header(PROBE)[:-1]], [header(PROBE), b"unhashed"], [b"x"] * 50):
            caller.send_multipart(frames)
        caller.send(header(PROBE))
        assert b"n0" in caller.recv()
        caller.send(bytes(17 * MIB))
    assert cluster.report("status")["agents"][0]["rejected_messages"] == 5


def test_connections_beyond_the_limit_are_ended_and_the_silent_ones_soon_after(make_cluster):
    cluster = make_cluster([SLOW] * 2, tolerate=0)
    up_with_gate(cluster, prefixes={0: ["prlimit", "--nofile=200"]})
    with job_under_way(cluster), contextlib.ExitStack() as stack:
        address = endpoint(cluster.nodes[0]["address"])
        silent = [stack.enter_context(socket.create_connection(address, 30)) for _ in range(400)]
        assert all(map(is_hung_up_on, silent))
    assert "limit of 150" in cluster.log(0)


@pytest.mark.parametrize("names, questions", [(20, 40_000), (500, 1200)])  # whose answers come to 160 MB
def test_a_sink_that_stops_reading_costs_bounded_memory_and_holds_up_no_other(make_cluster, names, questions):
    cluster = make_cluster(1)
    cluster.up()
    a, x = operands(10, 10, 2)
    with prorata.connect(cluster.file) as client:
        for index in range(names):
            client.put(f"{index:0200}", a[:0])
    before = resident_bytes(cluster.pids()[0], peak=True)
    with dial(cluster, 0, rcvhwm=1, rcvbuf=4096) as deaf:
        for _ in range(questions):
            deaf.send(header(LIST))
        multiply(cluster, a, x)
    assert resident_bytes(cluster.pids()[0], peak=True) - before < 32 * MIB


def test_a_frozen_sink_holds_up_no_other_and_is_dropped(make_cluster):
    cluster = make_cluster([SLOW] * 2)
    cluster.up()
    files = save(cluster.folder, tall=operands(200_000, 8, 1)[0], wide=operands(1, 8, 400)[1])
    with running(PROGRAM, "multiply", *files, "-o", cluster.folder / "big.npy", "-c", cluster.file) as frozen:
        wait_for(lambda: not is_empty(cluster))
        frozen.send_signal(signal.SIGSTOP)
        multiply(cluster, *operands(100, 10, 2))
        wait_for(lambda: is_empty(cluster))
        assert frozen.poll() is None and not (cluster.folder / "big.npy").exists()  # so it froze in mid-job
    assert max(resident_bytes(pid, peak=True) for pid in cluster.pids()) < 150 * MIB  # its result is 640 MB


def test_an_agent_with_less_memory_than_it_was_told_refuses_the_job_and_goes_on(make_cluster):
    cluster = make_cluster([{"threads": 1}])
    cluster.up()
    multiply(cluster, *operands(100, 10, 2))
    (pid,) = cluster.pids()
    mapped = int(Path(f"/proc/{pid}/statm").read_text().split()[0]) * resource.getpagesize()
    resource.prlimit(pid, resource.RLIMIT_AS, (mapped + 6 * MIB, resource.RLIM_INFINITY))
    files = save(cluster.folder, tall=operands(4000, 1, 1)[0], wide=operands(1, 1, 4000)[1])
    done = cluster.run("multiply", *files, "-o", cluster.folder / "c.npy")
    assert done.returncode == 3 and "less memory" in done.stderr
    multiply(cluster, *operands(100, 10, 2))
