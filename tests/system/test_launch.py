"""`up` and `down`: directly, through a real sshd on loopback, and with a stand-in for systemctl."""

import getpass
import json
import os
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from helpers import ODD_NAME, accepts_connections, endpoint, is_running, multiply, operands, running, wait_for
from rig.cluster import PROGRAM


@pytest.fixture
def launched(make_cluster):
    """Makes clusters that are brought down after the test, however it ends."""
    clusters = []
    yield lambda *nodes, **settings: clusters.append(make_cluster(*nodes, **settings)) or clusters[-1]
    for cluster in clusters:
        for node in cluster.nodes:
            node.pop("ssh", None)
        cluster.write()
        cluster.run("down")


@pytest.fixture
def sshd(make_cluster, tmp_path, monkeypatch):
    """The destination of an sshd whose sessions keep their state in tmp_path/far."""
    port = make_cluster(1).reserve_port()
    for key in ("host", "user"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / key], check=True)
    (tmp_path / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {tmp_path}/host\nAuthorizedKeysFile {tmp_path}/user.pub\n"
        f"PidFile none\nStrictModes no\nPasswordAuthentication no\nSetEnv XDG_STATE_HOME={tmp_path}/far\n"
    )
    (tmp_path / "known").write_text(f"[127.0.0.1]:{port} {(tmp_path / 'host.pub').read_text()}")
    monkeypatch.setenv("PRORATA_SSH", f"ssh -F none -i {tmp_path}/user -o UserKnownHostsFile={tmp_path}/known")
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)
    with running("/usr/sbin/sshd", "-D", "-f", tmp_path / "sshd_config", "-E", tmp_path / "sshd.log"):
        wait_for(lambda: accepts_connections(f"127.0.0.1:{port}"))
        yield f"ssh://{getpass.getuser()}@127.0.0.1:{port}"


def column(report, key):
    return [node[key] for node in report["nodes"]]


def test_up_and_down_can_be_repeated_and_spare_other_clusters(launched):
    cluster, other = launched(3), launched(3)
    cluster.start(1)  # by hand
    wait_for(lambda: cluster.run("status").returncode == 0)
    first = cluster.report("up")
    assert column(first, "state") == ["started", "reloaded", "started"] and first["settled"]
    assert column(cluster.report("up"), "pid") == column(first, "pid")
    assert "listens on" in Path(first["nodes"][0]["log"]).read_text()
    multiply(cluster, *operands(100, 10, 2))

    other.report("up")
    os.kill(first["nodes"][2]["pid"], signal.SIGSTOP)
    assert column(cluster.report("down"), "state") == ["stopped"] * 3
    assert not any(map(is_running, column(first, "pid"))) and cluster.agents[1].wait(30) == 0
    assert column(cluster.report("down"), "state") == ["not running"] * 3
    assert other.report("status")["settled"]


def test_down_spares_another_clusters_agent_at_the_same_address(make_cluster):
    lab = make_cluster(1, name="lab")
    lab.up()
    assert column(make_cluster(lab.nodes, name="office").report("down"), "state") == ["not running"]
    assert lab.report("status")["settled"]


def test_up_and_down_for_some_nodes(launched):
    cluster = launched(3)
    assert column(cluster.report("up", "--node", "n0", "--node", "n2"), "name") == ["n0", "n2"]
    cluster.report("down", "--node", "n0")
    assert [agent["up"] for agent in cluster.report("status")["agents"]] == [False, False, True]


def test_up_and_down_find_an_agent_whose_address_has_been_edited(launched):
    cluster = launched(2)
    for command in ("up", "down"):
        old = cluster.report("up")["nodes"][1]["pid"]
        cluster.nodes[1]["address"] = f"127.0.0.1:{cluster.reserve_port()}"
        cluster.write()
        assert cluster.report(command)["settled"] == (command == "up") and not is_running(old)


def test_up_says_which_node_failed_and_why(launched):
    cluster = launched(2)
    with socket.create_server(endpoint(cluster.nodes[1]["address"])):
        done = cluster.run("up")
    assert done.returncode == 3 and "n1 at" in done.stderr and "in use" in done.stderr and "n0 at" not in done.stderr
    assert column(cluster.report("up"), "state") == ["reloaded", "started"]


def test_through_ssh_with_keys_and_a_hostile_name(launched, sshd, tmp_path):
    cluster = launched([{}, {"ssh": sshd}, {"ssh": sshd, "name": ODD_NAME}], keys="keys")
    first = cluster.report("up")
    assert column(first, "remote") == [False, True, True] and (tmp_path / "sshd.log").read_text().count("Accepted") == 2
    multiply(cluster, *operands(100, 10, 2))
    far_keys = Path(first["nodes"][1]["log"]).with_name("keys")
    assert far_keys.is_relative_to(tmp_path / "far")
    assert {file.name: file.stat().st_mode & 0o777 for file in far_keys.glob("*.secret")} == {"node.n1.secret": 0o600}
    assert not (Path.home() / "owned").exists() and not Path("owned").exists()

    cluster.report("keygen", "--client", "guest")
    cluster.nodes[1]["capacity"] = 20
    cluster.write()
    again = cluster.report("up")
    assert column(again, "pid") == column(first, "pid") and (far_keys / "client.guest.public").exists()
    wait_for(lambda: round(cluster.report("status")["agents"][1]["share"], 2) == 0.5)
    (cluster.folder / "keys/client.guest.public").unlink()
    cluster.report("up")
    assert not (far_keys / "client.guest.public").exists()

    assert column(cluster.report("down"), "state") == ["stopped"] * 3
    assert not any(map(is_running, column(first, "pid")))


def test_a_machine_that_ssh_cannot_reach_is_named(launched, sshd):
    cluster = launched(2)
    cluster.nodes[1]["ssh"] = f"ssh://127.0.0.1:{cluster.reserve_port()}"
    cluster.write()
    for command in ("up", "down"):
        done = cluster.run(command)
        assert done.returncode == 3 and "n1 at" in done.stderr and "Connection refused" in done.stderr


SYSTEMCTL = """#!/bin/sh
cd "$(dirname "$0")"
case "$*" in
  show*) echo LoadState=loaded; echo "Environment=A=b PRORATA_CLUSTER=$(cat file)"
         if [ -e pid ]; then echo ActiveState=active; else echo ActiveState=inactive; fi ;;
  *start*) echo "$2 $3" >>calls
           {program} agent -c "$(cat file)" --node gpu-1 </dev/null >/dev/null 2>&1 & echo $! >pid ;;
  *stop*) echo "$2 $3" >>calls; kill "$(cat pid)"; rm pid ;;
  *) echo "$2 $3" >>calls ;;
esac
"""


def test_the_unit_is_used_only_where_it_reads_this_clusters_file(launched, tmp_path, monkeypatch):
    cluster, other = launched([{"name": "gpu-1"}]), launched([{"name": "gpu-1"}])
    (tmp_path / "systemctl").write_text(SYSTEMCTL.format(program=PROGRAM))
    (tmp_path / "systemctl").chmod(0o755)
    (tmp_path / "file").write_text(str(cluster.file))
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")

    assert "journalctl" in json.dumps(cluster.report("up"))
    assert "not by systemd" in other.report("up")["nodes"][0]["detail"]
    other.report("down")
    cluster.report("up")
    cluster.report("down")
    calls = (tmp_path / "calls").read_text().splitlines()
    assert calls == [f"{verb} prorata@gpu-1.service" for verb in ("start", "reload", "stop")]
