"""`up` and `down`: directly, through a real sshd on loopback, and with a stand-in for systemctl."""

import contextlib
import getpass
import json
import os
import re
import shlex
import signal
import socket
import subprocess
from pathlib import Path

import pytest

import prorata
from helpers import (
    ODD_NAME, accepts_connections, children_of, endpoint, installed, is_running, multiply, operands, running, wait_for
)
from preloads import SLOW_START, compiled
from rig.cluster import PROGRAM, run


@pytest.fixture
def sshd(make_cluster, tmp_path, monkeypatch):
    """The destination of an sshd whose sessions keep their state in tmp_path/far."""
    server, port = installed("sshd"), make_cluster(1).reserve_port()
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
    with running(server, "-D", "-f", tmp_path / "sshd_config", "-E", tmp_path / "sshd.log"):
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

    cluster.report("keygen", "--client", "guest", "--read-only")
    cluster.nodes[1]["capacity"] = 20
    cluster.write()
    again = cluster.report("up")
    assert column(again, "pid") == column(first, "pid")
    assert "read-only" in (far_keys / "client.guest.public").read_text()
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


# Stands in for ssh to a machine that has no prorata at this one's path, and whose PATH is the folder `far`.
OTHER_MACHINE = """#!/bin/sh
for command; do :; done
command=$(printf %s "$command" | sed 's#{program}#/nowhere#')
PATH=$(dirname "$0")/far exec /bin/sh -c "$command"
"""


@pytest.mark.parametrize(
    "there, words",
    [(None, ["has no prorata", "PATH"]),
     ("echo prorata 0.1.0", ["far/prorata is prorata 0.1.0", f"this is prorata {prorata.__version__}"]),
     ("echo 'error while loading shared libraries: libzmq.so.5' >&2; exit 127", ["does not run", "libzmq.so.5"])],
    ids=["nothing", "another version", "a library"],
)
def test_up_says_what_is_missing_on_another_machine(make_cluster, tmp_path, there, words):
    (tmp_path / "ssh").write_text(OTHER_MACHINE.format(program=PROGRAM))
    (tmp_path / "far").mkdir()
    (tmp_path / "far/sh").symlink_to("/bin/sh")
    if there:
        (tmp_path / "far/prorata").write_text(f"#!/bin/sh\n{there}\n")
        (tmp_path / "far/prorata").chmod(0o755)
    done = make_cluster([{"ssh": "ada"}]).run("up", "--ssh", f"sh {tmp_path}/ssh")
    assert done.returncode == 3 and all(word in done.stderr for word in ["n0 at", "ada", *words]), done.stderr


# Stands in for ssh. It takes a while to log in, and answers only once all 20 have logged in.
SLOW_LOGIN = """#!/bin/sh
cd "$(dirname "$0")"
touch logging-in.$$; sleep 0.2; ls logging-in.* | wc -l >>counts; mv logging-in.$$ logged-in.$$
echo
for _ in $(seq 600); do [ "$(ls logged-in.* | wc -l)" = 20 ] && exec {program} obey; sleep 0.1; done
"""


def test_fewer_logins_are_under_way_at_once_than_sshd_allows_and_the_rest_is_parallel(make_cluster, tmp_path):
    cluster = make_cluster([{"ssh": "far"}] * 20)
    (tmp_path / "ssh").write_text(SLOW_LOGIN.format(program=PROGRAM))
    assert column(cluster.report("down", "--ssh", f"sh {tmp_path}/ssh"), "state") == ["not running"] * 20
    assert 1 < max(map(int, (tmp_path / "counts").read_text().split())) < 10


def test_after_a_change_that_needs_a_restart_the_advice_is_to_restart_and_it_works(launched):
    cluster = launched([{}, {"name": "b c"}, {}])
    cluster.report("up")
    cluster.nodes[1]["cpu_limit"] = 0.5
    cluster.write()
    assert any("b c started with another cpu_limit" in warning for warning in cluster.report("status")["warnings"])
    cluster.report("up")
    (advice,) = wait_for(lambda: len(warnings := cluster.report("status")["warnings"]) == 1 and warnings)
    assert "restart that agent" in advice and "copy" not in advice and advice in cluster.report("up")["warnings"]
    done = cluster.report(*shlex.split(re.search("'prorata (.*?)'", advice)[1]))
    assert column(done, "name") == ["b c"] and done["warnings"] == []


TIME_FACTOR = 50
THROUGH_OBEY = ["--ssh", f"sh -c 'exec {PROGRAM} obey'"]


@pytest.fixture
def slow_disk(tmp_path):
    """Gives the environment in which each read of a state directory takes that long, until its flag is removed."""
    flag = tmp_path / "slow"
    flag.touch()
    environment = {"LD_PRELOAD": compiled(SLOW_START), "SLOW_DISK": str(flag), "TIME_FACTOR": str(TIME_FACTOR)}
    return flag, lambda seconds: os.environ | environment | {"READ_MICROSECONDS": str(int(seconds * 1e6))}


def with_much_state(launched, node):
    """A cluster that is down, and whose agent needs hundreds of reads to start."""
    cluster = launched([node])
    log = Path(cluster.report("up", *THROUGH_OBEY)["nodes"][0]["log"])
    with prorata.connect(cluster.file) as client:
        for index in range(60):
            client.put(f"m{index}", operands(4, 2, 1)[0])
    cluster.report("down", *THROUGH_OBEY)
    return cluster, log


@pytest.mark.parametrize("node", [{}, {"ssh": "far"}], ids=["here", "through obey"])
def test_up_waits_for_as_long_as_an_agent_reads_its_state(launched, slow_disk, node):
    cluster, log = with_much_state(launched, node)
    flag, environment = slow_disk
    with running(PROGRAM, "up", "-c", cluster.file, *THROUGH_OBEY, env=environment(0.1)) as up:
        wait_for(lambda: "reading its state directory" in log.read_text())  # after 5 s, or 250 s as `up` sees it
        assert up.poll() is None
        flag.unlink()
        assert up.wait(60) == 0
    assert len(cluster.report("ls")["matrices"]) == 60


@pytest.mark.parametrize("node", [{}, {"ssh": "far"}], ids=["here", "through obey"])
def test_up_gives_up_on_an_agent_that_makes_no_progress(launched, slow_disk, node):
    done = run("up", "-c", launched([node]).file, *THROUGH_OBEY, env=slow_disk[1](100))
    assert done.returncode == 3 and "no progress for 140 s" in done.stderr and "was killed" in done.stderr
    assert not is_running(re.search(r"process (\d+)", done.stderr)[1])


def test_up_waits_for_the_agent_of_an_interrupted_up(launched, slow_disk):
    cluster, log = with_much_state(launched, {})
    flag, environment = slow_disk
    with running(PROGRAM, "up", "-c", cluster.file, env=environment(0.1)) as first:
        wait_for(lambda: "reading its state directory" in log.read_text())
        (agent,) = children_of(first.pid)
    with running(PROGRAM, "up", "-c", cluster.file, "--json", stdout=subprocess.PIPE) as second:
        wait_for(lambda: second.poll() is not None or watches(second.pid, agent))
        flag.unlink()
        assert column(json.loads(second.communicate(timeout=60)[0]), "pid") == [agent]


def watches(watcher, pid):
    """Whether it has a pidfd of that process."""
    with contextlib.suppress(OSError):
        return any(f"Pid:\t{pid}\n" in file.read_text() for file in Path(f"/proc/{watcher}/fdinfo").iterdir())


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


# Its start lasts until the file `slow` has gone. Meanwhile the unit's status text is what {status} prints.
SLOW_SYSTEMCTL = """#!/bin/sh
cd "$(dirname "$0")"
case "$*" in
  *StatusText*) echo >>looks; echo "StatusText=$({status})" ;;
  show*) echo LoadState=loaded; echo ActiveState=inactive; echo Environment=PRORATA_CLUSTER=/nowhere
         echo "ExecStart={{ path=prorata ; argv[]=prorata agent -c {file} --node=n0 ; }}" ;;
  *start*) while [ -e slow ]; do sleep 0.05; done
           {program} agent -c {file} --node n0 </dev/null >/dev/null 2>&1 & ;;
esac
"""


@pytest.mark.parametrize("status", ["wc -l <looks", "true"], ids=["progress", "none"])
def test_up_waits_for_systemd_while_the_status_changes(launched, slow_disk, tmp_path, status):
    cluster = launched(1)
    flag, environment = slow_disk
    (tmp_path / "systemctl").write_text(SLOW_SYSTEMCTL.format(program=PROGRAM, file=cluster.file, status=status))
    (tmp_path / "systemctl").chmod(0o755)
    (tmp_path / "looks").touch()
    options = {"env": environment(0) | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}, "stderr": subprocess.PIPE}
    with running(PROGRAM, "up", "-c", cluster.file, text=True, **options) as up:
        wait_for(lambda: up.poll() is not None or (tmp_path / "looks").stat().st_size > 5)  # 50 s pass between looks
        flag.unlink()
        errors = up.communicate(timeout=60)[1]
    assert (up.returncode, "no progress for 140 s" in errors) == ((3, True) if status == "true" else (0, False))
