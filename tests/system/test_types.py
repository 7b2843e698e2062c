"""Storage types, from the command line and from Python."""

import numpy as np
import pytest

import prorata
from helpers import save, wait_for
from rig.reference import require_right


def entries(dtype, shape=(700, 300)):
    """Values that reach both ends of an integer type's range."""
    generator = np.random.default_rng(3)
    if dtype == "bool":
        return generator.random(shape) < 0.3
    if dtype == "float16":
        return generator.standard_normal(shape).astype(dtype)
    return generator.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


@pytest.mark.parametrize("dtype, storage", [("int8",) * 2, ("uint8",) * 2, ("bool", "uint8"), ("float16",) * 2])
def test_a_narrow_array_is_held_narrow_and_still_gives_float64(client, dtype, storage):
    a, x = entries(dtype), np.random.default_rng(4).standard_normal((300, 5))
    stored = client.put("A", a)
    assert (stored.storage, stored.dtype) == (storage, "float64")
    assert a.nbytes < stored.nbytes < 2.2 * a.nbytes
    for product in (stored @ x, client.multiply(a, x)):
        assert product.dtype == np.float64
        require_right(product, a, x)
    assert stored.get().tobytes() == a.astype(float).tobytes()
    assert stored.get(dtype=a.dtype).tobytes() == a.tobytes()

    in_float32 = client.put("A", a, dtype=np.float32) @ x
    assert in_float32.dtype == np.float32
    require_right(in_float32, a, x)


def test_wider_integers_are_held_in_the_dtype(client):
    a = entries("int32")
    assert client.put("A", a).storage == "float64"
    assert client.put("A", a % 100, dtype="float32").storage == "float32"
    assert client.put("A", a % 100, storage="int8").get().tolist() == (a % 100).tolist()


@pytest.mark.parametrize("choice", [{"storage": "int16"}, {"storage": "nonsense"}, {"dtype": "int8"}])
def test_other_types_are_refused_with_the_choices(client, choice):
    with pytest.raises(prorata.InputError, match="choose from float64, float32"):
        client.put("A", np.eye(3), **choice)


def test_the_command_stores_lists_and_returns_int8(trio, tmp_path):
    a, x = entries("int8"), np.ones((300, 2), np.float32)
    a_file, x_file = save(tmp_path, a=np.asfortranarray(a), x=x)
    stored = trio.report("put", "genes", a_file, "--dtype", "float32")
    assert (stored["dtype"], stored["storage"]) == ("float32", "int8")
    (listed,) = [matrix for matrix in trio.report("ls")["matrices"] if matrix["name"] == "genes"]
    assert (listed["storage"], listed["bytes"]) == ("int8", stored["bytes"])
    assert "int8" in trio.run("ls").stdout
    trio.report("multiply", "@genes", x_file, "-o", tmp_path / "c.npy")
    require_right(np.load(tmp_path / "c.npy"), a, x)
    for flags, dtype in (((), np.float32), (("--dtype", "int8"), np.int8)):
        trio.report("get", "genes", *flags, "-o", tmp_path / "back.npy")
        back = np.load(tmp_path / "back.npy")
        assert back.dtype == dtype and np.array_equal(back, a)


@pytest.mark.parametrize(
    "storage, value", [("int8", 128), ("int8", 0.5), ("int8", np.nan), ("uint8", -1), ("float16", 7e4)]
)
def test_a_storage_type_that_cannot_hold_an_entry_names_the_first_and_replaces_nothing(trio, tmp_path, storage, value):
    a = np.ones((40, 9))
    trio.report("put", "kept", *save(tmp_path, a=a))
    a[30, 1] = a[20, 6] = value
    done = trio.run("put", "kept", *save(tmp_path, a=a), "--storage", storage)
    assert done.returncode == 2 and "row 21, column 7" in done.stderr
    trio.report("get", "kept", "-o", tmp_path / "back.npy")
    assert np.array_equal(np.load(tmp_path / "back.npy"), np.ones((40, 9)))


@pytest.mark.parametrize("storage", ["float16", "float32"])
def test_rounding_reports_its_largest_change(trio, tmp_path, storage):
    a = np.random.default_rng(5).standard_normal((200, 30))
    (warning,) = trio.report("put", "rounded", *save(tmp_path, a=a), "--storage", storage)["warnings"]
    assert f"{np.abs(a - a.astype(storage)).max():.3g}" in warning
    trio.report("get", "rounded", "-o", tmp_path / "back.npy")
    assert np.array_equal(np.load(tmp_path / "back.npy"), a.astype(storage))


def test_status_names_the_kernels(trio):
    names = {agent["simd"] for agent in trio.report("status")["agents"]}
    assert len(names) == 1 and names < {"AVX-512", "AVX2", "NEON", "portable"}
    assert names.pop() in trio.run("status").stdout


def test_int8_on_eight_agents_takes_little_more_than_itself_and_outlives_a_loss_and_a_restart(make_cluster):
    cluster = make_cluster(8, keeps_state=True, repair_after="200ms")
    cluster.up()
    a = entries("int8", (8000, 500))
    with prorata.connect(cluster.file) as client:
        stored = client.put("A", a)
        assert stored.nbytes == sum(agent.memory_used for agent in client.status().agents) < 1.4 * a.nbytes
        cluster.kill(3)
        wait_for(lambda: client.ls()[0].can_lose == 1)
    for index in list(cluster.agents):
        cluster.kill(index)
    cluster.up()
    with prorata.connect(cluster.file) as client:
        assert client["A"].get(dtype=np.int8).tobytes() == a.tobytes()


def test_an_agents_log_gives_the_shape_that_the_user_put(trio, client):
    client.put("by columns", np.ones((20, 7)), axis=1)
    client.put("complex", np.ones((20, 7), complex))
    wait_for(lambda: all(f"stored '{name}' (20 x 7)" in trio.log(0) for name in ("by columns", "complex")))
