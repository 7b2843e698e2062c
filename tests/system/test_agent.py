import fcntl
import os
import platform
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

import prorata
from helpers import multiply, operands, settled_with, wait_for
from rig.cluster import BUILD, run
from rig.processes import cpu_seconds


def has_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return False
    return True


def test_check_describes_the_overlay_and_warns_of_a_slow_one(make_cluster):
    quick, slow = make_cluster(32).run("check"), make_cluster(32, overlay="ring").run("check")
    assert (quick.returncode, quick.stderr) == (0, "")
    assert "n1, n2, n4, n8, n16" in quick.stdout and "diameter 5" in quick.stdout
    assert slow.returncode == 0 and "diameter 31" in slow.stdout and "slow" in slow.stderr


@pytest.mark.parametrize("example", sorted(BUILD.parent.glob("config/examples/*.yaml")), ids=os.path.basename)
def test_the_examples_are_valid(example, tmp_path):
    copy = shutil.copy(example, tmp_path)
    if "keys:" in example.read_text():
        assert run("keygen", "-c", copy).returncode == 0
    done = run("check", "-c", copy)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(
    "words, expected",
    [([], "name a command"), (["stats"], "'status'"), (["status"], "PRORATA_CLUSTER"), (["multiply", "a"], "--help")],
)
def test_bad_usage_is_exit_2(words, expected):
    done = run(*words)
    assert done.returncode == 2 and expected in done.stderr


def test_status_lists_a_node_that_never_started(make_cluster):
    cluster = make_cluster([{"capacity": 1}, {}, {"capacity": 3}], overlay="ring")
    cluster.start(0)
    cluster.start(2)
    status = wait_for(lambda: settled_with(cluster, ["n0", "n2"]))
    assert [agent["share"] for agent in status["agents"]] == pytest.approx([0.25, 0, 0.75], rel=1e-3)
    assert "2 of 3 up, settled" in cluster.run("status").stdout
    waited = cluster.run("status", "--wait", 0.1)
    assert waited.returncode == 3 and "n1 at" in waited.stderr


def test_threads_follow_the_setting_or_else_the_affinity(make_cluster):
    cluster = make_cluster([{"threads": 3}, {"threads": None}])
    cluster.start(1, ["taskset", "-c", str(min(os.sched_getaffinity(0)))])
    assert [agent["threads"] for agent in cluster.up()["agents"]] == [3, 1]
    multiply(cluster, *operands(500, 100, 70))
    assert "OpenBLAS kernel" in cluster.log_file(0).read_text()


def test_an_agent_measures_itself_and_keeps_to_its_cpu_limit(make_cluster):
    cluster = make_cluster([{"capacity": None, "cpu_limit": 0.05}, {"capacity": None}], tolerate=0)
    limited, free = cluster.up()["agents"]
    assert 0 < limited["capacity"] < free["capacity"] / 4

    alone = make_cluster([{"cpu_limit": 0.1}])
    alone.up()
    with prorata.connect(alone.file) as client:
        a, x = operands(1500, 1500, 600)
        stored = client.put("A", a)
        before = cpu_seconds(alone.pids()[0])
        stored @ x
        # A busy machine can only lengthen the wait, so this bound does not depend on it.
        assert cpu_seconds(alone.pids()[0]) - before < 0.3 * client.last_report.seconds


@pytest.mark.skipif(platform.machine() != "x86_64" or "avx2" not in Path("/proc/cpuinfo").read_text(), reason="no AVX2")
def test_a_fallback_kernel_is_replaced_unless_the_user_chose_it(make_cluster, tmp_path):
    """A preloaded library makes OpenBLAS seem not to know this CPU."""
    source = tmp_path / "unknown_cpu.cpp"
    source.write_text(
        '#include <cstdlib>\nextern "C" const char* openblas_get_corename() {\n'
        '  const char* chosen = std::getenv("OPENBLAS_CORETYPE");\n  return chosen ? chosen : "Prescott";\n}\n'
    )
    subprocess.run(["g++", "-shared", "-fPIC", source, "-o", tmp_path / "unknown_cpu.so"], check=True)
    cluster = make_cluster(1)
    cluster.start(0, LD_PRELOAD=str(tmp_path / "unknown_cpu.so"))
    users_choice = os.environ.get("OPENBLAS_CORETYPE")
    assert cluster.up()["agents"][0]["kernel"] in ([users_choice] if users_choice else ["Haswell", "SkylakeX"])


def test_names_and_a_separate_listen_address(make_cluster):
    cluster = make_cluster(3)
    ports = [node["address"].rpartition(":")[2] for node in cluster.nodes]
    cluster.nodes[0]["address"] = f"localhost:{ports[0]}"
    cluster.nodes[1].update(address=f"localhost:{ports[1]}", listen=f"127.0.0.1:{ports[1]}")
    if has_ipv6():
        cluster.nodes[2]["address"] = f"[::1]:{ports[2]}"
    cluster.write()
    cluster.up()
    multiply(cluster, *operands(200, 10, 2))


def test_a_port_in_use_ends_the_agent(trio):
    done = trio.run("agent", "--node", "n1")
    assert done.returncode == 1
    assert "in use" in done.stderr and trio.nodes[1]["address"] in done.stderr


def test_another_cluster_is_refused_with_both_names(make_cluster):
    lab = make_cluster(1, name="lab")
    lab.up()
    done = make_cluster([{"address": lab.nodes[0]["address"]}], name="office").run("status")
    assert done.returncode == 3
    for text in (done.stderr, lab.log_file(0).read_text()):
        assert "'lab'" in text and "'office'" in text


@pytest.mark.parametrize("locked", ["lock", "."], ids=["the file, as NFS shows it", "the folder, as 0.1.0 does"])
def test_either_lock_on_a_state_directory_is_taken_and_respected(make_cluster, locked):
    cluster = make_cluster(1, keeps_state=True)
    cluster.up()
    folder = cluster.state_folder(0)
    (own,) = (link for link in Path(f"/proc/{cluster.pids()[0]}/fd").iterdir() if link.resolve() == folder / "lock")
    assert own.lstat().st_mode & 0o200  # it is open for writing, without which NFS refuses the lock
    other = os.open(folder / locked, os.O_RDONLY)
    try:
        with pytest.raises(BlockingIOError):
            fcntl.flock(other, fcntl.LOCK_EX | fcntl.LOCK_NB)
        cluster.kill(0)
        fcntl.flock(other, fcntl.LOCK_EX | fcntl.LOCK_NB)
        done = cluster.run("agent", "--node", "n0", "--state-dir", folder)
        assert done.returncode == 2 and "another agent is using" in done.stderr
    finally:
        os.close(other)


@pytest.mark.parametrize("node, format_line", [("n1", "prorata state 1\n"), ("n0", "prorata state 3\n")])
def test_a_refused_state_directory_gains_no_lock_file(make_cluster, tmp_path, node, format_line):
    folder = shutil.copytree(BUILD.parent / "tests/fixtures/state-1/state0", tmp_path / "old")
    (folder / "format").write_text(format_line)
    before = sorted(folder.iterdir()), folder.stat().st_mtime_ns
    assert make_cluster(2).run("agent", "--node", node, "--state-dir", folder).returncode == 2
    assert (sorted(folder.iterdir()), folder.stat().st_mtime_ns) == before
