"""State directories, repair and rebalancing, on real processes and files."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import prorata
from helpers import assert_product, multiply, operands, save, wait_for
from rig.cluster import run

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures"
ADDED_IN_FORMAT_2 = "bytes", "halves", "complex", "sparse"


def listed(cluster, name="A"):
    return next((matrix for matrix in cluster.report("ls")["matrices"] if matrix["name"] == name), None)


def is_whole(cluster):
    matrix = listed(cluster)
    return matrix["state"] == "whole" and matrix["can_lose"] == 1


def cut_power(cluster):
    for agent in cluster.agents.values():
        agent.kill()
    for index in list(cluster.agents):
        cluster.kill(index)


def contents(folder):
    return {file.name: (file.read_bytes(), file.stat().st_mtime_ns) for file in folder.iterdir()}


def refusal(cluster, node, folder):
    done = run("agent", "-c", cluster.file, "--node", node, "--state-dir", folder)
    assert done.returncode == 2
    return done.stderr


@pytest.fixture
def kept(make_cluster):
    """Three agents with state directories, a stored matrix and something to multiply it by."""
    cluster = make_cluster(3, keeps_state=True)
    cluster.up()
    a, x = operands(900, 40, 3)
    cluster.report("put", "A", *save(cluster.folder, a=a), "--transpose")
    return cluster, a, x


def test_what_was_put_or_removed_outlives_every_agent(kept):
    cluster, a, x = kept
    cluster.report("put", "gone", cluster.folder / "a.npy")
    cluster.kill(2)
    cluster.report("rm", "gone")
    cut_power(cluster)
    cluster.up()
    assert [matrix["name"] for matrix in cluster.report("ls")["matrices"]] == ["A"]
    assert is_whole(cluster) and not listed(cluster)["rebuilt"]
    with prorata.connect(cluster.file) as client:
        assert client.get("A").tobytes() == a.tobytes()
        assert_product(client["A"].T @ a[:, 0], a.T, a[:, 0])
    wait_for(lambda: len(list(cluster.state_folder(2).glob("*.blocks"))) == 2)


def test_killing_every_agent_during_a_stream_of_puts_leaves_a_whole_version(make_cluster):
    cluster = make_cluster(3, keeps_state=True)
    acknowledged = []

    def keep_putting():
        with pytest.raises(prorata.ClusterError), prorata.connect(cluster.file) as client:
            for value in range(len(acknowledged), 100_000):
                client.put("A", np.full((300, 200), float(value)))
                acknowledged.append(value)

    cluster.up()
    putter = threading.Thread(target=keep_putting)
    putter.start()
    wait_for(lambda: len(acknowledged) > 5)
    cut_power(cluster)
    putter.join()
    cluster.up()
    wait_for(lambda: not list(cluster.folder.glob("state*/*.prepared")) and is_whole(cluster))
    with prorata.connect(cluster.file) as client:
        (value,) = np.unique(client.get("A"))
    assert value - acknowledged[-1] in (0, 1)


@pytest.mark.parametrize("damage", ["flipped", "truncated", "emptied", "deleted"])
def test_a_damaged_file_is_reported_and_rebuilt(kept, damage):
    cluster, a, x = kept
    cluster.kill(1)
    file = min(cluster.state_folder(1).glob("*.blocks"))
    data = bytearray(file.read_bytes())
    data[len(data) // 2] ^= 1
    file.write_bytes({"flipped": data, "truncated": data[: len(data) // 3]}.get(damage, b""))
    if damage == "deleted":
        file.unlink()
    cluster.up()
    assert multiply(cluster, a, x, stored="@A")["faulty"] == []
    wait_for(lambda: is_whole(cluster))
    assert listed(cluster)["rebuilt"]
    assert "some blocks of 'A' are missing" in cluster.log(1)
    assert (f"{file.name} is damaged" in cluster.log(1)) == (damage != "deleted")
    cluster.kill(0)
    multiply(cluster, a, x, stored="@A")


def test_a_full_disk_fails_that_put_and_loses_nothing(kept):
    cluster, a, x = kept
    cluster.kill(1)
    cluster.start(1, ["prlimit", "--fsize=200000"])  # to the agent, a file that cannot grow is a disk that is full
    cluster.up()
    done = cluster.run("put", "A", *save(cluster.folder, large=np.ones((2000, 100))))
    assert done.returncode == 3
    assert all(part in done.stderr for part in ("n1 at", str(cluster.state_folder(1)), "free some space", "stays"))
    cut_power(cluster)
    cluster.up()
    assert is_whole(cluster)
    multiply(cluster, a, x, stored="@A")


def test_a_directory_that_is_in_use_newer_or_anothers_is_refused_untouched(kept):
    cluster, _, _ = kept
    folder = cluster.state_folder(0)
    cluster.kill(1)
    assert "another agent is using" in refusal(cluster, "n1", folder)
    cluster.kill(0)
    (folder / ".prorata-1.part").write_text("left over")
    before = contents(folder)
    assert "state of node 'n0', not of node 'n1'" in refusal(cluster, "n1", folder)
    assert contents(folder) == before
    (folder / "format").write_text("prorata state 3\n")
    before = contents(folder)
    assert "format 3" in refusal(cluster, "n0", folder)
    assert contents(folder) == before
    assert "cannot keep state there" in refusal(cluster, "n0", cluster.file)


def test_other_peoples_files_are_left_alone(kept, tmp_path):
    cluster, _, _ = kept
    cluster.kill(0)
    foreign = tmp_path / "foreign"
    foreign.mkdir()
    (foreign / "owner").write_text("me")
    before = contents(foreign)
    assert "a folder of its own" in refusal(cluster, "n0", foreign)
    assert contents(foreign) == before
    theirs = [cluster.state_folder(0) / name for name in ("2024-01.blocks", "1.entry")]
    for file in theirs:
        file.write_text("notes")
    cluster.up()
    cluster.report("rm", "A")
    assert all(file.exists() for file in theirs) and "damaged" not in cluster.log(0)


def test_a_directory_that_is_replaced_under_its_agent_fails_puts_and_is_reported(kept):
    cluster, _, _ = kept
    shutil.rmtree(cluster.state_folder(1))
    cluster.state_folder(1).mkdir()
    done = cluster.run("put", "B", cluster.folder / "a.npy")
    assert done.returncode == 3 and "moved or removed" in done.stderr
    assert "'n1' could not save" in cluster.report("status")["warnings"][0]


def test_an_agent_that_restarts_with_too_little_memory_is_reported(kept):
    cluster, _, _ = kept
    cluster.report("put", "large", *save(cluster.folder, large=np.ones((2000, 200))))
    cluster.nodes[1]["memory"] = "1MiB"
    cluster.write()
    cut_power(cluster)
    assert "'n1' holds more than its 'memory'" in cluster.up()["warnings"][0]


def test_five_agents_lose_three_with_repair_in_between(make_cluster):
    cluster = make_cluster(5, tolerate=1, repair_after="200ms", keys="keys")
    cluster.up()
    a, x = operands(3000, 200, 4)
    with prorata.connect(cluster.file) as client:
        stored = client.put("A", a)

        def is_repaired():
            assert_product(stored @ x, a, x)
            return client.ls()[0].can_lose == 1

        for lost in (0, 3, 1):
            cluster.kill(lost)
            wait_for(is_repaired)
        assert client.ls()[0].rebuilt
        assert_product(stored @ x, a, x)
    assert "repaired 'A'" in cluster.log(2) + cluster.log(1)


def test_rebalance_follows_new_capacities_and_keeps_the_bits(make_cluster):
    cluster = make_cluster([{"capacity": 40}, {}, {}, {}, {"capacity": 40}, {}], rebalance_after="never")
    cluster.up()
    a, x = operands(4000, 50, 2)
    cluster.report("put", "A", *save(cluster.folder, a=a))
    assert cluster.report("rebalance", "A")["blocks_moved"] == 0
    cluster.nodes[0]["capacity"], cluster.nodes[1]["capacity"] = 10, 40
    cluster.write()
    cluster.reload()
    wait_for(lambda: cluster.report("status")["agents"][1]["share"] == pytest.approx(1 / 3, rel=1e-2))
    done = cluster.report("rebalance", "A")
    assert 0.2 < done["blocks_moved"] / done["blocks"] < 0.33 and not done["rebuilt"]
    assert multiply(cluster, a, x, stored="@A")["agents"][1]["share"] == pytest.approx(1 / 3, rel=1e-2)
    with prorata.connect(cluster.file) as client:
        assert client.get("A").tobytes() == a.tobytes()
    assert cluster.run("rebalance", "B").returncode == 2


def fixture_matrix():
    matrix = np.arange(1.0, 36).reshape(7, 5) ** 3 / 7
    matrix[1] = 0
    matrix[2, 3] = np.inf
    return matrix


@pytest.mark.parametrize("written", sorted(FIXTURES.glob("state-*")), ids=lambda path: path.name)
def test_the_state_of_every_release_still_opens(make_cluster, written):
    cluster = make_cluster(3, keeps_state=True)
    shutil.copytree(written, cluster.folder, dirs_exist_ok=True)
    cluster.up()
    a = fixture_matrix()
    with prorata.connect(cluster.file) as client:
        found = {info.name: (info.can_lose, info.rebuilt) for info in client.ls()}
        since_format_2 = {} if written.name == "state-1" else dict.fromkeys(ADDED_IN_FORMAT_2, (1, False))
        assert found == {"exact": (1, False), "repaired": (1, True), "empty": (2, False), **since_format_2}
        assert client.get("exact").tobytes() == a.tobytes()
        assert np.allclose(client["exact"].T @ np.ones(7), a.sum(axis=0))
        assert np.allclose(client.get("repaired"), a.astype(np.float32))
        assert client.get("empty").shape == (0, 3)
        assert np.allclose(client["repaired"].T @ np.ones(7), a.sum(axis=0))
        assert np.allclose(client["repaired"].append(a[:2])[7:], a[:2])
        assert np.array_equal(client["empty"].append([1, 2, 3]).get(), [[1, 2, 3]])
        if since_format_2:
            counts = np.arange(-100, 100).reshape(40, 5)
            assert client["bytes"].storage == np.int8 and np.array_equal(client.get("bytes"), counts)
            assert np.array_equal(client.get("halves"), a.astype(np.float16))
            assert np.array_equal(client["complex"].H @ np.eye(40), counts.T * (1 - 2j))
            triangle = np.triu(np.arange(1, 145).reshape(12, 12))  # whose first rows are cut into subrows
            assert client["sparse"].nnz == 78 and np.array_equal(client["sparse"] @ np.eye(12), triangle)
    assert not any("damaged" in cluster.log(index) for index in range(3))


def test_racing_appends_to_an_empty_matrix_of_format_1_get_places_of_their_own(make_cluster):
    cluster = make_cluster(3, keeps_state=True)
    shutil.copytree(FIXTURES / "state-1", cluster.folder, dirs_exist_ok=True)
    cluster.up()

    def write(number):
        with prorata.connect(cluster.file) as own:
            return own["empty"].append([number] * 3).shape[0] - 1

    with ThreadPoolExecutor(4) as pool:
        places = list(pool.map(write, range(4)))
    with prorata.connect(cluster.file) as client:
        assert client.get("empty")[places, 0].tolist() == [0, 1, 2, 3]


def test_files_that_rot_under_running_agents_are_mended_before_a_restart_needs_them(make_cluster):
    cluster = make_cluster(3, keeps_state=True, scrub_every="100ms", repair_after="never")
    cluster.up()
    a, x = operands(900, 40, 3)
    cluster.report("put", "A", *save(cluster.folder, a=a))
    files = [next(cluster.state_folder(index).glob("*.blocks")) for index in range(3)]
    sound = [file.read_bytes() for file in files]
    files[0].write_bytes(sound[0][:-1] + bytes([sound[0][-1] ^ 1]))
    files[1].write_bytes(sound[1][: len(sound[1]) // 2])
    files[2].unlink()
    wait_for(lambda: [file.exists() and file.read_bytes() for file in files] == sound)
    assert all("written again from memory" in cluster.log(index) for index in range(3))
    cut_power(cluster)
    cluster.up()
    assert is_whole(cluster)
    multiply(cluster, a, x, "@A")


def test_a_damaged_block_on_each_of_two_agents_leaves_products_and_get_working(make_cluster):
    cluster = make_cluster(4, keeps_state=True, repair_after="never")
    cluster.up()
    a, x = operands(2000, 100, 2)
    cluster.report("put", "A", *save(cluster.folder, a=a))
    for index, fraction in ((0, 0.1), (1, 0.5)):
        cluster.kill(index)
        file = next(cluster.state_folder(index).glob("*.blocks"))
        data = bytearray(file.read_bytes())
        data[int(len(data) * fraction)] ^= 0x40
        file.write_bytes(data)
    cluster.up()
    assert (listed(cluster)["state"], listed(cluster)["can_lose"]) == ("degraded", 0)
    assert multiply(cluster, a, x, "@A")["faulty"] == []
    assert cluster.report("get", "A", "-o", cluster.folder / "back.npy")["rows_rebuilt"] > 0
    np.testing.assert_allclose(np.load(cluster.folder / "back.npy"), a, rtol=0, atol=1e-13)


def test_blocks_move_off_an_agent_that_restarts_with_less_memory(make_cluster):
    cluster = make_cluster(4, keeps_state=True)
    cluster.up()
    a, x = operands(3000, 500, 2)
    cluster.report("put", "A", *save(cluster.folder, a=a))
    cluster.kill(0)
    cluster.nodes[0]["memory"] = "1MiB"
    cluster.write()
    cluster.up()
    wait_for(lambda: cluster.report("status")["agents"][0]["memory_used"] <= 1 << 20 and is_whole(cluster))
    cluster.kill(1)
    multiply(cluster, a, x, "@A")
