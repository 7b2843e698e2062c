"""Paths as people give them: `~` where no shell expands it, standard output, and inputs that change under a run."""

import io
import json
import os
import pty
import select
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

import prorata
from helpers import children_of, is_empty, is_running, running, save, wait_for
from rig.cluster import PROGRAM, run
from rig.processes import resident_bytes

A = np.array([[1.0, 3.0], [2.0, 5.0], [4.0, 9.0]])
SCENARIO = "nodes: [{count: 2, capacity: 1}]\ndemand: 1\n"


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def only_array_in(data):
    file = io.BytesIO(data)
    array = np.load(file)
    assert file.read() == b""
    return array


def run_to(stdout, cluster, *words):
    command = [PROGRAM, *map(str, words), "-c", cluster.file]
    return subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, timeout=120, check=False)


@pytest.fixture
def home(tmp_path, monkeypatch):
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "home"


def test_a_tilde_is_the_home_folder_in_files_flags_variables_and_calls(make_cluster, home, tmp_path):
    cluster = make_cluster(1, keys="~/keys")
    assert list((home / "keys").iterdir())
    cluster.up()
    (home / "c.yaml").write_text(cluster.file.read_text())
    save(home, a=A, x=np.eye(2))
    done = run("multiply", "~/a.npy", "~/x.npy", "--output=~/c.npy", env={**os.environ, "PRORATA_CLUSTER": "~/c.yaml"})
    assert done.returncode == 0 and np.allclose(np.load(home / "c.npy"), A)
    with prorata.connect("~/c.yaml") as client:
        assert client.ls() == []
    (home / "s.yaml").write_text("cluster: ~/c.yaml\ndemand: 1\n")
    assert run("simulate", "~/s.yaml", "--report=~/r.html").returncode == 0 and (home / "r.html").exists()
    with running(PROGRAM, "agent", "-c", make_cluster(1).file, "--node=n0", "--state-dir=~/state"):
        wait_for((home / "state").exists)
    assert not list(tmp_path.rglob("~"))


def test_a_tilde_that_may_not_mean_what_was_intended_gets_a_warning(home):
    nodes = "\nnodes: [{name: a, address: 'localhost:1'}]"
    Path("c.yaml").write_text("keys: ~nosuchuser/keys" + nodes)
    assert "no home folder for '~nosuchuser'" in run("keygen", "-c", "c.yaml").stderr
    Path("c.yaml").write_text("keys: ~/keys" + nodes)
    Path("~/keys").mkdir(parents=True)
    assert "move them" in run("keygen", "-c", "c.yaml").stderr


@pytest.mark.parametrize("output", ["-", "/dev/stdout", "/dev/fd/1"])
def test_standard_output_gets_the_result_and_standard_error_the_summary(trio, tmp_path, output):
    a, x = save(tmp_path, a=A, x=np.eye(2))
    trio.report("put", "A", a)
    for words, expected, summary in [
        (["multiply", a, x], A, b"checked"),
        (["get", "A"], A, b"checked"),
        (["regress", a, "--target", 2], [1, 2], b"(intercept)"),
    ]:
        done = run_to(subprocess.PIPE, trio, *words, "-o", output)
        assert np.allclose(only_array_in(done.stdout), expected) and summary in done.stderr
    done = run_to(subprocess.PIPE, trio, "get", "A", "-o", output, "--json")
    assert np.allclose(only_array_in(done.stdout), A) and json.loads(done.stderr)["shape"] == [3, 2]


@pytest.mark.parametrize("mode, flags", [("wb", []), ("ab", []), ("wb", ["--memory", "4MiB"])])
def test_redirected_output_keeps_what_is_written_before_and_after_it(trio, tmp_path, mode, flags):
    a = np.random.default_rng(0).standard_normal((1000, 2))
    with open(tmp_path / "out", mode, buffering=0) as file:
        file.write(b"before")
        done = run_to(file, trio, "multiply", *save(tmp_path, a=a, x=a.T), "-o", "/dev/stdout", *flags)
        file.write(b"after")
    data = (tmp_path / "out").read_bytes()
    assert done.returncode == 0 and data.startswith(b"before") and data.endswith(b"after")
    assert np.allclose(only_array_in(data[6:-5]), a @ a.T)


def test_a_terminal_gets_text(trio, tmp_path):
    trio.report("put", "A", *save(tmp_path, a=A))
    screen, terminal = pty.openpty()
    with open(screen, "rb", buffering=0) as shown, open(terminal, "wb") as device:
        assert run_to(device, trio, "get", "A", "-o", "-").returncode == 0
        assert [shown.readline().strip() for _ in A] == [b"1.0,3.0", b"2.0,5.0", b"4.0,9.0"]


def test_a_closed_pipe_leaves_no_product_on_the_cluster(trio, tmp_path):
    trio.report("put", "I", *save(tmp_path, i=np.eye(4)))
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "wb") as pipe:
        assert run_to(pipe, trio, "multiply", "@I", "@I", "-o", "-").returncode == -signal.SIGPIPE
    assert not [matrix for matrix in trio.report("ls")["matrices"] if matrix["name"].startswith("tmp-")]


@pytest.mark.parametrize("flag", ["--report", "--traces"])
def test_simulate_writes_one_of_its_files_to_standard_output(tmp_path, flag):
    (tmp_path / "s.yaml").write_text(SCENARIO)
    summary = run("simulate", tmp_path / "s.yaml", flag, tmp_path / "file").stdout
    done = run("simulate", tmp_path / "s.yaml", flag, "-")
    assert (done.stdout, done.stderr) == ((tmp_path / "file").read_text(), summary)
    assert run("simulate", tmp_path / "s.yaml", "--report", "-", "--traces", "/dev/stdout").returncode == 2


def wait_until_mapped(process, file):
    wait_for(lambda: str(file) in Path(f"/proc/{process.pid}/maps").read_text())


def test_a_file_truncated_while_it_is_parsed_is_named_and_the_old_output_stays(tmp_path):
    (tmp_path / "a.csv").write_bytes(b"1.5,2\n" * 10_000_000)
    x, c = save(tmp_path, x=np.eye(2), c=A)
    with running(PROGRAM, "multiply", tmp_path / "a.csv", x, "-o", c, stderr=subprocess.PIPE, text=True) as job:
        wait_until_mapped(job, tmp_path / "a.csv")
        os.truncate(tmp_path / "a.csv", 0)
        assert "a.csv: it was truncated" in job.communicate(timeout=60)[1] and job.returncode == 2
    assert c.read_bytes() == npy(A) and len(list(tmp_path.iterdir())) == 3


def test_a_file_truncated_during_the_waves_leaves_no_output_and_no_local_agent(tmp_path):
    np.lib.format.open_memmap(tmp_path / "a.npy", "w+", float, (500_000, 1000))  # a hole, which takes no space
    command = [PROGRAM, "multiply", tmp_path / "a.npy", *save(tmp_path, x=np.ones(1000)), "--memory", "4MiB", "-o", "-"]
    with open(tmp_path / "out", "wb") as out, running(*command, stdout=out, stderr=subprocess.PIPE, text=True) as job:
        wait_for(lambda: (tmp_path / "out").stat().st_size > 1000)
        agents = children_of(job.pid)
        os.truncate(tmp_path / "a.npy", 0)
        assert "a.npy: it was truncated" in job.communicate(timeout=60)[1] and job.returncode == 2
    assert agents and (tmp_path / "out").read_bytes() == b""
    wait_for(lambda: not any(map(is_running, agents)))


@pytest.mark.memory
@pytest.mark.parametrize("bytes_lost", [8, 40_000])
def test_a_file_truncated_during_put_leaves_the_old_matrix(make_cluster, tmp_path, bytes_lost):
    cluster = make_cluster(1)
    cluster.up()
    old, new = save(tmp_path, old=A, new=np.ones((6000, 1000)))  # too large to be read before the upload
    cluster.report("put", "A", old)
    cluster.agents[0].send_signal(signal.SIGSTOP)
    with running(PROGRAM, "put", "A", new, "-c", cluster.file, stderr=subprocess.PIPE, text=True) as job:
        wait_for(lambda: resident_bytes(job.pid) > 32 << 20)
        os.truncate(new, new.stat().st_size - bytes_lost)
        assert "new.npy: it was truncated" in job.communicate(timeout=60)[1] and job.returncode == 2
    cluster.agents[0].send_signal(signal.SIGCONT)
    cluster.report("get", "A", "-o", tmp_path / "got.npy")
    assert np.array_equal(np.load(tmp_path / "got.npy"), A)
    cluster.report("rm", "A")
    wait_for(lambda: is_empty(cluster))


def test_standard_input_may_be_a_non_blocking_pipe(tmp_path):
    reading, writing = os.pipe2(os.O_NONBLOCK)
    command = [PROGRAM, "multiply", "-", *save(tmp_path, x=np.ones(2)), "-o", tmp_path / "c.npy", "--agents", "1"]
    with running(*command, stdin=reading) as job:
        os.write(writing, b"1,2\n")
        wait_for(lambda: not select.select([reading], [], [], 0)[0])  # it has read that, and finds the pipe empty
        os.write(writing, b"3,4\n")
        os.close(writing)
        assert job.wait(60) == 0
    os.close(reading)
    assert np.load(tmp_path / "c.npy").tolist() == [3, 7]
