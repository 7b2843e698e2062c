"""Products of two stored matrices, and products beyond anybody's memory, on real processes."""

import gc
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import prorata
from callers import relay
from helpers import assert_product, is_empty, multiply, operands, products_held, save, up_with_gate, wait_for
from rig.reference import require_right_beside_all_of_b as assert_stored_product


def names(cluster):
    return [matrix["name"] for matrix in cluster.report("ls")["matrices"]]


@pytest.fixture
def stored(trio):
    a, b = operands(300, 120, 70)
    for name, file in zip("AB", save(trio.folder, a=a, b=b)):
        trio.report("put", name, file, "--transpose")
    yield trio, a, b
    for name in names(trio):
        trio.report("rm", name)


@pytest.mark.parametrize("left", ["@A", "a.npy"])
@pytest.mark.parametrize("right", ["@B", "b.npy"])
@pytest.mark.parametrize("out", ["@C", "c.npy"])
def test_any_operand_and_the_output_may_be_stored(stored, monkeypatch, left, right, out):
    cluster, a, b = stored
    monkeypatch.chdir(cluster.folder)
    (cluster.folder / "c.npy").unlink(missing_ok=True)
    assert cluster.report("multiply", left, right, "-o", out)["shape"] == [300, 70]
    assert names(cluster) == ["A", "B", "C"][: 3 if out == "@C" else 2]
    if out == "@C":
        cluster.report("get", "C", "-o", "c.npy")
    assert_stored_product(np.load("c.npy"), a, b)


def test_what_cannot_be_a_stored_product_is_refused(stored):
    cluster, a, _ = stored
    (vector,) = save(cluster.folder, v=a[0])
    for words, said in (
        (["@A", "@A"], "(300, 120)"), (["@A", "@none"], "no matrix is stored"), (["@A", vector], "only a matrix")
    ):
        done = cluster.run("multiply", *words, "-o", "@C")
        assert done.returncode == 2 and said in done.stderr
    assert names(cluster) == ["A", "B"]


def test_a_product_in_python_is_an_operand_at_once_and_lasts_as_long_as_its_handle(stored):
    cluster, a, b = stored
    with prorata.connect(cluster.file) as client:
        left, right = client["A"], client["B"]
        product = left @ right
        assert isinstance(product, prorata.StoredMatrix) and product.shape == (300, 70)
        assert product @ np.ones(70) == pytest.approx(a @ b.sum(axis=1))
        assert_stored_product((product @ right.T).get(), product.get(), b.T)
        assert_product(client.multiply(a.T, product), a.T, product.get())
        client.multiply(left.T, left, out="gram")
        assert_stored_product(client.get("gram"), a.T, a)
        gc.collect()
        assert sorted(client) == ["A", "B", "gram", product.name]
    assert names(cluster) == ["A", "B", "gram"]


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_operands_beyond_any_agents_memory_with_an_agent_lost_on_the_way(make_cluster, number):
    a, b = operands(1200, 1200, 1200)
    cluster = make_cluster([{"memory": a.nbytes * 9 // 10, "cpu_limit": limit} for limit in [0.02] * 7 + [0.001]])
    up_with_gate(cluster)
    for name, file in zip("AB", save(cluster.folder, a=a, b=b)):
        cluster.report("put", name, file)
    with ThreadPoolExecutor(1) as pool:
        with products_held(cluster):
            job = pool.submit(cluster.report, "multiply", "@A", "@B", "-o", "@C")
            wait_for(lambda: "@A by @B" in str(cluster.report("top", "--once")["jobs"]))
            cluster.agents[7].send_signal(number)
        assert job.result()["rows_rebuilt"] > 0
    with prorata.connect(cluster.file) as client:
        assert client.ls()[2].can_lose == 1
        assert_stored_product(client.get("C"), a, b)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("shape", [(6000, 500, 400), (400, 500, 6000)])
def test_files_beyond_all_memory_go_in_waves(make_cluster, shape, order):
    cluster = make_cluster([{"memory": "2MiB"}] * 3)
    cluster.up()
    a, x = (np.asarray(operand, order=order) for operand in operands(*shape))
    files = save(cluster.folder, a=a.astype(np.float32), x=x)
    report = cluster.report("multiply", *files, "-o", cluster.folder / "c.npy", "--memory", "16MiB")
    assert_product(np.load(cluster.folder / "c.npy"), a.astype(np.float32), x)
    assert report["warnings"] == []
    wait_for(lambda: is_empty(cluster))
    done = cluster.run("multiply", *files, "-o", cluster.folder / "c.csv", "--memory", "16MiB")
    assert done.returncode == 2 and "write it to a .npy file" in done.stderr


def test_a_stored_matrix_times_a_file_keeps_to_the_memory_too(stored):
    cluster, a, _ = stored
    x = operands(1, 120, 3000)[1]
    (file,) = save(cluster.folder, wide=x)
    out = ["-o", cluster.folder / "c.npy", "--memory", "4MiB"]
    report = cluster.report("multiply", "@A", file, *out)
    assert_product(np.load(cluster.folder / "c.npy"), a, x)
    assert 300 <= sum(agent["rows_computed"] for agent in report["agents"]) <= 700
    assert "write it to a .npy file" in cluster.run("multiply", "@A", file, "-o", "@C", "--memory", "4MiB").stderr
    cluster.report("put", "wide", file)
    cluster.report("multiply", "@A", "@wide", *out)
    assert_stored_product(np.load(cluster.folder / "c.npy"), a, x)
    cluster.report("multiply", cluster.folder / "a.npy", "@wide", *out)  # too large to be fetched
    assert_stored_product(np.load(cluster.folder / "c.npy"), a, x)
    done = cluster.run("multiply", "@A", "@wide", "-o", cluster.folder / "c.csv", "--memory", "4MiB")
    assert done.returncode == 2 and "-o @NAME" in done.stderr
    assert names(cluster) == ["A", "B", "wide"]


def test_a_product_that_is_interrupted_as_it_is_stored_is_not_left_behind(stored):
    cluster, _, _ = stored
    with prorata.connect(cluster.file) as client:
        left, right = client["A"], client["B"]

        def interrupt(frame, event, value):
            if event == "return" and frame.f_locals.get("method") == prorata._core.Client.multiply_both_stored:
                raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt):
            sys.setprofile(interrupt)
            left @ right
        assert len(names(cluster)) == 3
        assert sorted(client) == ["A", "B"]


def test_python_fills_an_array_in_waves(trio, tmp_path):
    a, x = operands(900, 200, 300)
    with prorata.connect(trio.file) as client:
        out = np.lib.format.open_memmap(tmp_path / "c.npy", "w+", np.float64, (900, 300), fortran_order=True)
        assert client.multiply(a, x, out=out, memory=1 << 21) is out
        assert_product(np.asarray(out), a, x)
        assert_product(client.multiply(a[0], x, memory=1 << 19), a[0], x)
        assert_product(client.multiply(a, x[:, 0], out=np.empty(1800)[::-2]), a, x[:, 0])
        for bad in (np.empty((900, 300), np.float32), np.empty((300, 900)), "C"):
            with pytest.raises(prorata.InputError, match="out must be"):
                client.multiply(a, x, out=bad)
        with pytest.raises(prorata.InputError, match="overlaps"):
            client.multiply(a, x[:, :200], out=a)
        with pytest.raises(prorata.InputError, match="overlaps"):
            client.multiply(np.load(tmp_path / "c.npy", mmap_mode="r")[:, :200], x, out=out)
        assert_product(client.multiply(a, x, memory=4e6), a, x)
        with pytest.raises(prorata.InputError, match="number of bytes"):
            client.multiply(a, x, memory=512)


def test_two_large_operands_are_split_both_ways_or_relayed(make_cluster):
    nodes = [{"capacity": capacity} for capacity in (1, 1, 1, 1, 2, 2, 4, 4)]
    cluster = make_cluster(nodes, keys="keys", tolerate=0)  # so that the product waits for the node that is watched
    node, port = cluster.nodes[0], cluster.reserve_port()
    node.update(listen=node["address"], address=f"127.0.0.1:{port}")
    cluster.write()
    cluster.start(0)
    wait_for(lambda: "listens" in cluster.log(0))
    a, x = operands(800, 800, 800)
    with relay(port, node["listen"]) as streams:
        cluster.up()
        multiply(cluster, a, x)
        when_split = sum(map(len, list(streams)))
        assert [job["title"] for job in cluster.report("top", "--once")["jobs"]] == ["800 x 800 by 800 x 800"]
        cluster.settings["relay"] = "always"
        cluster.write()
        multiply(cluster, a, x)
        when_relayed = sum(map(len, list(streams))) - when_split
    assert when_split < x.nbytes < when_relayed
