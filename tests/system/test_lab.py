"""Looking after a few shared machines: init, down, drain, up --restart, store and nice."""

import concurrent.futures
import contextlib
import json
import os
import shlex
import threading
from pathlib import Path

import numpy as np
import pytest

import prorata
from helpers import assert_product, is_running, multiply, operands, save, wait_for
from rig.cluster import run


def stored_a(cluster, rows=3000):
    a, x = operands(rows, 40, 2)
    cluster.report("put", "A", *save(cluster.folder, a=a))
    return a, x


def states(cluster, key):
    return [agent.get(key) for agent in cluster.report("status")["agents"]]


@contextlib.contextmanager
def products_going_on(cluster, a, x):
    """Every product during the block must come out right, with one handle that was opened before it."""
    has_ended = threading.Event()

    def multiply_until_then():
        count = 0
        while not has_ended.wait(0.002):
            assert_product(stored @ x, a, x)
            count += 1
        return count

    with prorata.connect(cluster.file) as client, concurrent.futures.ThreadPoolExecutor(1) as pool:
        stored = client["A"]
        counted = pool.submit(multiply_until_then)
        try:
            yield
        finally:
            has_ended.set()
        assert counted.result(120) > 0


def test_init_writes_a_file_that_starts_with_the_printed_command_and_overwrites_nothing(make_cluster, tmp_path):
    hosts = [node["address"] for node in make_cluster(2).nodes]
    file = tmp_path / "my lab's.yaml"
    done = run("init", *hosts, "-o", file)
    before = {path: path.read_bytes() for path in (file, *tmp_path.glob("*-keys/*"))}
    assert len(before) == 7 and "# " in file.read_text()
    try:
        started = run(*shlex.split(done.stdout.splitlines()[-1])[1:])
        assert "2 of 2 up, settled" in started.stdout and started.stderr == ""
    finally:
        run("down", "-c", file)
    again = run("init", "ada", "-o", file)
    assert again.returncode == 2 and "overwrites nothing" in again.stderr
    assert all(path.read_bytes() == contents for path, contents in before.items())


def test_init_names_the_nodes_and_gives_a_repeated_host_its_own_ports(tmp_path):
    hosts = ["Ada.lab", "ada.lab", "me@bob:7500", "ada.lab:7401", "192.0.2.1", "2001:db8::1", "null"]
    assert json.loads(run("init", *hosts, "--json", cwd=tmp_path).stdout)["next"] == "prorata up -c cluster.yaml"
    checked = json.loads(run("check", "-c", "cluster.yaml", "--json", cwd=tmp_path).stdout)
    assert checked["warnings"] == [] and {node["name"]: node["address"] for node in checked["nodes"]} == {
        "ada": "ada.lab:7400", "ada-2": "ada.lab:7402", "bob": "bob:7500", "ada-3": "ada.lab:7401",
        "192.0.2.1": "192.0.2.1:7400", "2001:db8::1": "[2001:db8::1]:7400", "null": "null:7400",
    }
    assert "\n    ssh: me@bob\n" in (tmp_path / "cluster.yaml").read_text()


@pytest.mark.parametrize(
    "hosts, cause",
    [(["a,b"], "not a host"), (["a:1", "a:1"], "twice"), (["a:0"], "not a host"), (["localhost", "b"], "cannot reach"),
     (["$(x)@a"], "not a host"), (["0.0.0.0"], "cannot dial")],
)
def test_init_leaves_nothing_behind_for_a_bad_host(tmp_path, hosts, cause):
    done = run("init", *hosts, cwd=tmp_path)
    assert done.returncode == 2 and cause in done.stderr and list(tmp_path.iterdir()) == []


def test_down_refuses_to_make_a_matrix_unusable_unless_forced(launched):
    cluster = launched(3, repair_after="never")
    cluster.report("up")
    a, x = stored_a(cluster)
    assert cluster.report("down", "--node", "n0")["warnings"] == []
    done = cluster.run("down", "--node", "n1")
    assert done.returncode == 3 and all(word in done.stderr for word in ("nothing was stopped", "'A'", "--force"))
    multiply(cluster, a, x, stored="@A")
    assert cluster.report("down", "--node", "n1", "--force")["warnings"] == ["without 'n1', 'A' cannot be used"]
    assert states(cluster, "up") == [False, False, True]
    cluster.report("up")
    multiply(cluster, a, x, stored="@A")
    assert cluster.run("down").stderr == ""


def test_down_says_what_is_lost_for_lack_of_a_state_directory(make_cluster):
    cluster = make_cluster(3, repair_after="never")
    cluster.up()
    stored_a(cluster)
    done = cluster.run("down", "--node", "n0")
    assert "'n0' has no state directory, so stopping loses some blocks of 'A'" in done.stderr
    done = cluster.run("down")
    assert done.returncode == 0 and "'n1', 'n2' have no state directory, so stopping loses 'A' for good" in done.stderr


def test_products_go_on_while_two_of_four_machines_are_taken_out(launched):
    cluster = launched(4, keys="keys", repair_after="200ms", rebalance_after="200ms")
    cluster.report("up")
    a, x = stored_a(cluster)
    with products_going_on(cluster, a, x):
        for index in (0, 1):
            (matrix,) = cluster.report("drain", f"n{index}")["matrices"]
            assert matrix["can_lose"] == 1 and not matrix["rebuilt"]
        assert states(cluster, "store") == ["drained", "drained", "yes", "yes"]
        assert cluster.report("down", "--node", "n0", "--node", "n1")["warnings"] == []
    cluster.report("append", "A", cluster.folder / "a.npy")
    cluster.report("up")
    wait_for(lambda: all(states(cluster, "memory_used")))


def test_a_drain_that_cannot_be_done_says_why(make_cluster):
    cluster = make_cluster([{"memory": "5MiB"}] * 3)
    cluster.up()
    stored_a(cluster, rows=20000)
    before = states(cluster, "memory_used")
    done = cluster.run("drain", "n0")
    assert done.returncode == 3 and "MiB short" in done.stderr
    assert states(cluster, "memory_used") == before and states(cluster, "store") == ["yes"] * 3
    assert "did you mean 'n0'" in cluster.run("drain", "N0").stderr
    cluster.kill(2)
    assert "does not answer" in cluster.run("drain", "n2").stderr


@pytest.mark.parametrize("tolerate, by_hand", [(1, False), (0, False), (1, True)], ids=["parity", "none", "no disks"])
def test_products_go_on_while_all_agents_restart(launched, tolerate, by_hand):
    cluster = launched(3, tolerate=tolerate)
    if by_hand:
        cluster.up()
    before = [node["pid"] for node in cluster.report("up")["nodes"]]
    a, x = stored_a(cluster)
    for node in cluster.nodes:
        node["threads"] = 2
    cluster.write()
    with products_going_on(cluster, a, x):
        done = cluster.report("up", "--restart")
    assert [node["state"] for node in done["nodes"]] == ["restarted"] * 3 and done["warnings"] == []
    assert not any(map(is_running, before)) and states(cluster, "threads") == [2] * 3
    with prorata.connect(cluster.file) as client:
        assert np.array_equal(client["A"].get(), a) and all(states(cluster, "memory_used"))


def test_a_restart_spares_an_agent_that_a_matrix_cannot_do_without(launched):
    cluster = launched(1)
    (node,) = cluster.report("up")["nodes"]
    stored_a(cluster)
    done = cluster.run("up", "--restart")
    assert done.returncode == 3 and "'A' cannot do without it" in done.stderr and is_running(node["pid"])


def test_a_node_that_stores_nothing_still_computes_and_gives_up_what_it_held(make_cluster):
    cluster = make_cluster([{"store": False}, {}, {}, {}])
    cluster.up()
    a, x = stored_a(cluster)
    assert states(cluster, "memory_used")[0] == 0 and "stores nothing" in cluster.run("status").stdout
    assert multiply(cluster, *operands(6000, 300, 100))["agents"][0]["share"] == pytest.approx(0.25, abs=0.02)
    with products_going_on(cluster, a, x):
        cluster.nodes[1]["store"] = False
        cluster.write()
        cluster.reload()
        wait_for(lambda: states(cluster, "memory_used")[1] == 0)
    for node in cluster.nodes:
        node["store"] = False
    cluster.write()
    cluster.reload()
    wait_for(lambda: states(cluster, "store") == ["no"] * 4)
    assert "no agent takes stored blocks" in cluster.run("put", "B", cluster.folder / "a.npy").stderr
    multiply(cluster, a, x, stored="@A")


def test_nice_applies_to_the_compute_threads_alone(launched):
    cluster = launched([{"nice": 19, "threads": 2}, {}])
    polite, plain = (node["pid"] for node in cluster.report("up")["nodes"])
    multiply(cluster, *operands(300, 30, 3))

    def nice_threads(pid):
        tasks = map(int, os.listdir(f"/proc/{pid}/task"))
        return [task for task in tasks if os.getpriority(os.PRIO_PROCESS, task) == 19]

    assert len(nice_threads(polite)) == 2 and polite not in nice_threads(polite) and nice_threads(plain) == []
    if (group := Path(f"/proc/{polite}/autogroup")).exists():
        assert group.read_text().split()[-1] == "10"
    cluster.nodes[1]["nice"] = -5
    cluster.write()
    assert "19" in cluster.run("check").stderr
    del cluster.nodes[1]["nice"]
