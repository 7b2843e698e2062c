"""An agent under a service manager: notifications, signals, logs and the unit file."""

import os
import re
import signal
import socket
import subprocess

import pytest

from helpers import installed, multiply, operands, running, save, settled_with, wait_for
from preloads import SLOW_START, compiled
from rig.cluster import BUILD, PROGRAM

UNIT = BUILD.parent / "config/systemd/prorata@.service"


@pytest.fixture
def manager(tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind(f"\0{tmp_path}")
        listener.settimeout(60)
        yield listener


def hear(manager, wanted):
    """The notifications up to that one."""
    heard = [""]
    while heard[-1] != wanted:
        assert len(heard) < 2000, f"no {wanted}"
        heard.append(manager.recv(4096).decode())
    return heard


def test_systemd_hears_of_readiness_shares_life_reloads_and_the_end(make_cluster, manager, tmp_path):
    cluster = make_cluster([{"capacity": 1}, {"capacity": 3}])
    cluster.start(0, NOTIFY_SOCKET=f"@{tmp_path}", WATCHDOG_USEC="150000")
    assert "WATCHDOG=1" not in hear(manager, "READY=1")
    assert cluster.report("status")["agents"][0]["up"]
    cluster.start(1)
    hear(manager, "STATUS=share 25.0% among 2 agents")
    for _ in range(3):
        hear(manager, "WATCHDOG=1")
    cluster.agents[0].send_signal(signal.SIGHUP)
    assert "RELOADING=1" in hear(manager, "READY=1")
    cluster.agents[0].terminate()
    hear(manager, "STOPPING=1")
    assert cluster.agents[0].wait(30) == 0


def test_systemd_is_asked_for_more_time_while_the_state_is_read(make_cluster, manager, tmp_path):
    cluster = make_cluster(1, keeps_state=True)
    cluster.up()
    cluster.report("put", "A", *save(tmp_path, a=operands(4, 2, 1)[0]))
    cluster.kill(0)
    (tmp_path / "slow").touch()
    slow_disk = {"LD_PRELOAD": compiled(SLOW_START), "SLOW_DISK": str(tmp_path / "slow"), "READ_MICROSECONDS": "900000"}
    cluster.start(0, NOTIFY_SOCKET=f"@{tmp_path}", **slow_disk)
    heard = manager.recv(4096).decode()
    assert re.fullmatch(r"STATUS=reading its state directory: .+\nEXTEND_TIMEOUT_USEC=300000000", heard)
    (tmp_path / "slow").unlink()
    hear(manager, "READY=1")


def test_sigterm_tells_the_neighbours(make_cluster):
    cluster = make_cluster(2)
    cluster.up()
    cluster.agents[0].terminate()
    assert cluster.agents[0].wait(30) == 0
    assert wait_for(lambda: settled_with(cluster, ["n1"]))["agents"][1]["share"] == 1
    assert "info: n0 has left" in cluster.log(1) and "lost" not in cluster.log(1)


def test_sighup_adds_and_removes_nodes_and_status_says_who_lags(make_cluster):
    cluster = make_cluster(4)
    newcomer = cluster.nodes.pop()
    cluster.write()
    cluster.up()
    pids = cluster.pids()

    cluster.nodes.append(newcomer)
    cluster.write()
    status = cluster.up()
    assert [agent["file_differs"] for agent in status["agents"]] == [True, True, True, False]
    assert "files differ" in cluster.run("status").stderr and "n0, n1, n2" in status["warnings"][0]
    assert all(agent["share"] > 0 for agent in multiply(cluster, *operands(400, 20, 3))["agents"])
    cluster.reload()
    wait_for(lambda: not cluster.report("status")["warnings"])

    del cluster.nodes[2:]
    cluster.nodes[0]["capacity"] = 30
    cluster.write()
    for index in (0, 1, 2):  # n3 is not told, and is dropped all the same
        cluster.agents[index].send_signal(signal.SIGHUP)
    assert cluster.agents[2].wait(30) == 0
    wait_for(lambda: [round(agent["share"], 2) for agent in cluster.report("status")["agents"]] == [0.75, 0.25])
    assert wait_for(lambda: settled_with(cluster, ["n0", "n1"]))["warnings"] == []
    assert cluster.pids()[:2] == pids[:2] and cluster.agents[3].poll() is None


def test_a_broken_file_is_logged_and_ignored(make_cluster):
    cluster = make_cluster(2)
    cluster.up()
    cluster.file.write_text("nodes:\n- {name: n0, adress: x}\n")
    cluster.reload()
    assert "cluster.yaml:2" in wait_for(lambda: re.search("warning: ignoring.*'address'", cluster.log(0)))[0]
    cluster.write()
    assert cluster.report("status", "--wait", 30)["warnings"] == []


def test_lines_for_the_journal_have_a_priority_and_no_time_or_colour(make_cluster):
    cluster = make_cluster(2)
    cluster.log_file(0).touch()
    stream = cluster.log_file(0).stat()
    cluster.start(0, JOURNAL_STREAM=f"{stream.st_dev}:{stream.st_ino}")
    cluster.up()
    cluster.kill(1)
    wait_for(lambda: "<4>lost n1\n" in cluster.log(0) and settled_with(cluster, ["n0"]))
    quiet = cluster.log(0)
    assert quiet.startswith("<6>'n0' listens") and re.fullmatch(r"(<[46]>[^\x1b\n]+\n)+", quiet)
    assert re.fullmatch(r"([-\d]+ [:.\d]+ n1 (info|warning): [^\x1b\n]+\n)+", cluster.log(1))
    for _ in range(3):
        cluster.report("top")
    assert cluster.log(0) == quiet


def test_without_a_name_an_agent_takes_the_node_of_its_host(make_cluster):
    ambiguous = make_cluster(2).run("agent")
    assert ambiguous.returncode == 2 and "--node" in ambiguous.stderr
    host = socket.gethostname()
    cluster = make_cluster([{}, {"name": host}])
    with running(PROGRAM, "agent", "-c", cluster.file, stderr=subprocess.DEVNULL):
        wait_for(lambda: settled_with(cluster, [host]))


def test_the_unit_passes_systemds_own_checks(tmp_path):
    unit = tmp_path / "prorata@ada.service"
    unit.write_text(re.sub(r"(ExecStart\w*)=prorata", rf"\1={PROGRAM}", UNIT.read_text()))  # it is not installed

    def analyse(*words):
        return subprocess.run([installed("systemd-analyze"), *words, unit], capture_output=True, text=True, cwd=os.sep)

    verified = analyse("verify", "--man=no", "--recursive-errors=no")
    assert (verified.returncode, verified.stderr) == (0, "")
    reviewed = analyse("security", "--offline=true", "--threshold=20")
    assert reviewed.returncode == 0, reviewed.stdout

    drop_in = tmp_path / "prorata@ada.service.d/gpu.conf"
    drop_in.parent.mkdir()
    drop_in.write_text(UNIT.with_name("gpu.conf").read_text())
    verified = analyse("verify", "--man=no", "--recursive-errors=no")
    assert (verified.returncode, verified.stderr) == (0, "")
    with_gpu = analyse("security", "--offline=true", "--threshold=30")
    assert with_gpu.returncode == 0 and "char-drm:rw" in with_gpu.stdout, with_gpu.stdout
