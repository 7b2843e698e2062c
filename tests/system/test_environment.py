"""A flag beats the environment, agents inherit nothing that redirects them, and no process starts BLAS threads."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import prorata
from helpers import assert_product, children_of, operands, running, save
from rig.cluster import BUILD, PROGRAM, report, run

ADDRESSED_TO_THE_PARENT = [
    "PRORATA_CLUSTER", "PRORATA_CLIENT", "PRORATA_SSH", "CREDENTIALS_DIRECTORY", "NOTIFY_SOCKET", "WATCHDOG_USEC",
    "WATCHDOG_PID", "JOURNAL_STREAM", "LISTEN_FDS", "STATE_DIRECTORY",
]


def names(cluster):
    return [matrix["name"] for matrix in cluster.report("ls")["matrices"]]


def variables_of(pid):
    return {entry.partition(b"=")[0].decode() for entry in Path(f"/proc/{pid}/environ").read_bytes().split(b"\0")}


def test_the_flag_or_argument_names_the_cluster_and_otherwise_the_variable_does(make_cluster, monkeypatch, tmp_path):
    meant, other = make_cluster(1), make_cluster(1)
    (file,) = save(tmp_path, a=np.eye(3))
    meant.up(), other.up()
    monkeypatch.setenv("PRORATA_CLUSTER", str(other.file))
    meant.report("put", "by-flag", file)
    report("put", "by-variable", file)
    assert (names(meant), names(other)) == (["by-flag"], ["by-variable"])
    assert (list(prorata.connect(meant.file)), list(prorata.connect())) == (["by-flag"], ["by-variable"])

    assert run("rm", "by-variable", "-c", "").returncode == 2  # as from -c "$UNSET"
    with pytest.raises(prorata.InputError, match="name a cluster file"):
        prorata.connect("")
    meant.report("down")
    assert meant.agents[0].wait(30) == 0
    assert [matrix["name"] for matrix in report("ls")["matrices"]] == ["by-variable"]


def test_agents_beats_the_variable_and_contradicts_the_flag(trio, monkeypatch, tmp_path):
    a, x = operands(30, 4, 2)
    words = ["multiply", *save(tmp_path, a=a, x=x), "-o", tmp_path / "c.npy", "--agents", 2]
    monkeypatch.setenv("PRORATA_CLUSTER", str(trio.file))
    assert [agent["name"] for agent in report(*words)["agents"]] == ["local1", "local2"]
    assert_product(np.load(tmp_path / "c.npy"), a, x)
    for done in (trio.run(*words), run("multiply", "@A", *words[2:])):
        assert done.returncode == 2 and "--agents" in done.stderr


@pytest.mark.parametrize("command", ["up", "down"])
def test_ssh_beats_its_variable(make_cluster, monkeypatch, command):
    cluster = make_cluster([{"ssh": "far"}])
    monkeypatch.setenv("PRORATA_SSH", "sh -c 'echo by-variable >&2; exit 255'")
    assert "by-variable" in cluster.run(command).stderr
    assert "by-flag" in cluster.run(command, "--ssh", "sh -c 'echo by-flag >&2; exit 255'").stderr


@pytest.mark.parametrize("folder_has_the_secret", [True, False])
def test_keys_beats_a_credential_unless_it_has_only_public_keys(make_cluster, tmp_path, folder_has_the_secret):
    cluster = make_cluster(1, keys="keys")
    keys = cluster.folder / "keys"
    if folder_has_the_secret:
        shutil.copy(keys / "client.default.secret", tmp_path / "node.secret")
    else:
        (keys / "node.n0.secret").rename(tmp_path / "node.secret")
    environment = {**os.environ, "CREDENTIALS_DIRECTORY": str(tmp_path)}
    with running(PROGRAM, "agent", "-c", cluster.file, "--node", "n0", "--keys", keys, env=environment):
        assert cluster.report("status", "--wait", 30)["settled"]


def test_local_agents_inherit_nothing_that_redirects_them(monkeypatch, tmp_path):
    for name in [*ADDRESSED_TO_THE_PARENT, "UNRELATED"]:
        monkeypatch.setenv(name, str(tmp_path / "nothing"))
    before = set(children_of(os.getpid()))
    with prorata.local(1):
        (agent,) = set(children_of(os.getpid())) - before
        assert variables_of(agent) & {*ADDRESSED_TO_THE_PARENT, "UNRELATED"} == {"UNRELATED"}


@pytest.mark.parametrize("node", [{}, {"ssh": "far"}], ids=["here", "through obey"])
def test_agents_of_up_inherit_nothing_that_redirects_them(make_cluster, tmp_path, node):
    cluster = make_cluster([node])
    words = ["-c", cluster.file, "--json", "--ssh", f"sh -c 'exec {PROGRAM} obey'"]
    environment = os.environ | {name: str(tmp_path / "nothing") for name in [*ADDRESSED_TO_THE_PARENT, "UNRELATED"]}
    try:
        agent = json.loads(run("up", *words, env=environment).stdout)["nodes"][0]["pid"]
        assert variables_of(agent) & {*ADDRESSED_TO_THE_PARENT, "UNRELATED"} == {"UNRELATED"}
    finally:
        run("down", *words)


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="on one CPU, OpenBLAS has no pool anyway")
def test_the_command_starts_no_blas_threads_and_keeps_its_cpus(tmp_path):
    os.mkfifo(tmp_path / "c.yaml")
    with running(PROGRAM, "check", "-c", tmp_path / "c.yaml", env=os.environ | {"OPENBLAS_NUM_THREADS": "2"}) as check:
        with open(tmp_path / "c.yaml", "w"):  # which returns once main() has opened the other end
            assert os.sched_getaffinity(check.pid) == os.sched_getaffinity(0)
            assert os.listdir(f"/proc/{check.pid}/task") == [str(check.pid)]


@pytest.mark.parametrize("library", [prorata._core.__file__, BUILD / "sink/libprorata.so"], ids=os.path.basename)
def test_the_libraries_do_not_load_blas(library):
    needed = subprocess.run(["ldd", library], capture_output=True, text=True, check=True).stdout
    assert "libzmq" in needed and "blas" not in needed
