import json
import os
import pty
import signal
import subprocess

import numpy as np
import pytest

from helpers import SLOW, assert_product, children_of, is_running, multiply, operands, save, slow_operands, wait_for
from rig.cluster import PROGRAM, run


def test_six_agents_on_one_way_links_split_a_demand_as_in_the_paper(make_cluster):
    links = [["n1", "n2"], ["n2", "n4"], ["n4"], ["n0"], ["n3", "n5"], ["n3"]]
    cluster = make_cluster([{"capacity": c, "sends_to": to} for c, to in zip([3, 3, 3, 3, 4, 4], links)])
    for index in (4, 1, 5):
        cluster.start(index)
    expected = pytest.approx([2.25] * 4 + [3] * 2, rel=1e-3)
    assert [15 * agent["share"] for agent in cluster.up()["agents"]] == expected
    report = multiply(cluster, *operands(2000, 50, 20))
    assert [15 * agent["share"] for agent in report["agents"]] == expected
    assert sum(agent["rows_computed"] for agent in report["agents"]) >= 2000
    assert (report["shape"], report["faulty"]) == ([2000, 20], [])
    assert list(report["timing"]) == ["agreeing", "sending", "computing", "receiving", "checking"]
    assert 0 < sum(report["timing"].values()) <= report["seconds"] and "bottleneck" in report


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    "shape",
    [(360, 360, 360), (120, 6250, 120), (600, 12, 600)]  # Fan et al.'s Fig. 7, an eighth in each dimension
    + [(1000, 77, None), (2, 9, 1), (1, 1, 1), (7, 40, 900), (3, 300_000, 2), (0, 4, 3), (4, 0, 3), (4, 3, 0)],
    ids=str,
)
def test_any_shape(trio, shape, dtype):
    multiply(trio, *operands(*shape, dtype))


@pytest.mark.parametrize("tolerate", [0, 2, 3])
def test_every_tolerance(make_cluster, tolerate):
    cluster = make_cluster(6, tolerate=tolerate)
    cluster.up()
    multiply(cluster, *operands(999, 31, 5))


def test_files_in_any_order_byte_order_or_type(trio):
    a, x = operands(50, 9, 4)
    whole = np.rint(10 * a)
    for same in (np.asfortranarray(whole), whole.astype(">f8"), whole.astype("<i2"), whole.astype(np.float32)):
        a_file, x_file = save(trio.folder, a=same, x=x)
        trio.report("multiply", a_file, x_file, "-o", trio.folder / "c.npy")
        assert_product(np.load(trio.folder / "c.npy"), whole, x)
    multiply(trio, a[0], x)
    multiply(trio, a[0], x[:, 0])


@pytest.mark.parametrize("problem", ["shapes", "truncated", "missing", "folder"])
def test_bad_input_is_refused_before_any_agent_is_needed(make_cluster, tmp_path, problem):
    a, x = operands(6, 4, 2)
    a_file, x_file = save(tmp_path, a=a, x=x.T if problem == "shapes" else x)
    out = tmp_path / "out.npy"
    out.write_text("earlier")
    if problem == "truncated":
        a_file.write_bytes(a_file.read_bytes()[:-1])
    if problem == "missing":
        x_file.unlink()
    target = tmp_path / "no/out.npy" if problem == "folder" else out
    done = make_cluster(2).run("multiply", a_file, x_file, "-o", target)
    expected = {
        "shapes": ["(6, 4)", "(2, 4)"],
        "truncated": ["a.npy", "truncated"],
        "missing": ["x.npy", "No such file"],
        "folder": ["no/out.npy"],
    }
    assert done.returncode == 2
    assert all(part in done.stderr for part in expected[problem]), done.stderr
    assert out.read_text() == "earlier"


def test_no_reachable_agent_names_every_node_and_leaves_no_file(make_cluster, tmp_path):
    cluster = make_cluster(2)
    files = save(tmp_path, a=np.eye(2), x=np.eye(2))
    before = set(tmp_path.iterdir())
    done = cluster.run("multiply", *files, "-o", tmp_path / "out.npy")
    assert done.returncode == 3
    assert all(f"{node['name']} at {node['address']}" in done.stderr for node in cluster.nodes)
    assert set(tmp_path.iterdir()) == before


def test_memory_takes_effect(make_cluster):
    cluster = make_cluster([{"memory": "4MiB"}, {"memory": "4MiB"}, {"memory": "1MiB"}], tolerate=0)
    cluster.up()
    report = multiply(cluster, *operands(3000, 256, 2))  # 5.9 MiB, of which an even third would not fit n2
    assert report["agents"][2]["rows_computed"] * 256 * 8 < 1 << 20
    multiply(cluster, *operands(6000, 256, 2))  # in waves
    done = cluster.run("put", "A", cluster.folder / "a.npy")
    assert done.returncode == 3 and "MiB short" in done.stderr


def test_a_terminal_shows_progress_and_then_a_table(make_cluster):
    cluster = make_cluster([SLOW] * 2)
    cluster.up()
    a, x = slow_operands()
    screen, terminal = pty.openpty()
    command = [PROGRAM, "multiply", *save(cluster.folder, a=a, x=x), "-o", cluster.folder / "c.npy", "-c", cluster.file]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal, text=True) as process:
        os.close(terminal)
        shown = b""
        with pytest.raises(OSError):  # as a terminal reports that its other end has closed
            while True:
                shown += os.read(screen, 4096)
        table = process.communicate()[0]
    os.close(screen)
    assert b"computing [" in shown
    assert table.split()[:6] == ["agent", "share", "rows", "time", "n0", "50.0%"]


def test_local_agents_do_the_job_without_a_cluster_file(tmp_path):
    a, x = operands(300, 20, 3)
    done = run("multiply", *save(tmp_path, a=a, x=x), "-o", tmp_path / "c.npy", "--json")
    assert (done.returncode, done.stderr) == (0, "")
    assert sum(agent["share"] for agent in json.loads(done.stdout)["agents"]) == pytest.approx(1)
    assert_product(np.load(tmp_path / "c.npy"), a, x)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_local_agents_end_with_the_command(tmp_path, number):
    files = save(tmp_path, a=np.ones((3000, 3000)), x=np.ones((3000, 3000)))
    with subprocess.Popen([PROGRAM, "multiply", *files, "-o", tmp_path / "c.npy", "--agents", "3"]) as process:
        agents = wait_for(lambda: len(found := children_of(process.pid)) == 3 and found)
        process.send_signal(number)
    assert process.returncode == -number
    wait_for(lambda: not any(map(is_running, agents)))
    assert set(tmp_path.iterdir()) == set(files)
