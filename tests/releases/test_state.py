"""What a release has stored opens whole in this build."""

import signal

import numpy as np
import pytest

import prorata
from releases import run_with
from rig.cluster import Cluster
from rig.reference import require_right

NODES = 4


def matrices():
    generator = np.random.default_rng(0)
    a = generator.standard_normal((1500, 70)) * 10.0 ** generator.integers(-3, 4, (1500, 1))
    special = a.copy()
    special[[3, 700, 1499], [0, 5, 69]] = np.nan, np.inf, -np.inf
    return {"repaired": a[::-1], "plain": a, "transposed": 2 * a, "float32": a.astype(np.float32), "special": special,
            "replaced": a[:40], "empty": a[:0]}


def stop_all(cluster):
    for index in list(cluster.agents):
        cluster.agents[index].send_signal(signal.SIGTERM)
        assert cluster.agents.pop(index).wait(60) == 0


def write_with(old, cluster):
    def command(*words):
        done = run_with(old, cluster, *words)
        assert done.returncode == 0, done.stderr

    def put(name, a, *flags):
        np.save(cluster.folder / "a.npy", a)
        command("put", name, "a.npy", *flags)

    for index in range(NODES):
        cluster.start(index, program=[old])
    command("status", "--wait", 60)
    put("repaired", matrices()["repaired"])
    cluster.kill(3)
    command("rebalance", "repaired")
    cluster.start(3, program=[old])
    command("status", "--wait", 60)
    put("replaced", np.ones((9, 9)))
    put("removed", np.ones((9, 9)))
    for name, a in list(matrices().items())[1:]:
        put(name, a, *["--transpose"] * (name == "transposed"))
    cluster.kill(2)  # so that one directory still has the removed matrix
    command("rm", "removed")
    stop_all(cluster)


def assert_holds(client, name, a, is_exact):
    stored = client[name]
    assert (stored.shape, stored.dtype) == (a.shape, a.dtype)
    found = stored.get()
    if is_exact:
        assert found.tobytes() == a.tobytes()
    rows = np.isfinite(a).all(axis=1)
    assert np.array_equal(found[~np.isfinite(a)], a[~np.isfinite(a)], equal_nan=True)
    x, y = (np.random.default_rng(1).uniform(1, 2, (length, 3)).astype(a.dtype) for length in a.shape[::-1])
    require_right(found[rows] @ x, a[rows], x)
    product = stored @ x
    require_right(product[rows], a[rows], x)
    assert np.array_equal(product[~rows], a[~rows] @ x, equal_nan=True)
    scale = 256 * np.finfo(a.dtype).eps * np.linalg.norm(a[rows], axis=1) @ y[rows].max(axis=1)
    assert np.allclose(stored.T @ y, a.T.astype(np.float64) @ y, rtol=0, atol=scale, equal_nan=True)


@pytest.mark.filterwarnings("ignore:.*rebuilt from parity")
def test_every_kind_of_matrix_opens_whole_and_takes_appends(release, tmp_path):
    old = release.program()
    settings = {"keys": "keys", "repair_after": "never", "rebalance_after": "never"}
    with Cluster(tmp_path, [{"capacity": 10}] * NODES, keeps_state=True, **settings) as cluster:
        for key in (tmp_path / "keys").iterdir():  # so that the release's own keys are tested too
            key.unlink()
        assert run_with(old, cluster, "keygen").returncode == 0
        write_with(old, cluster)

        cluster.up()
        grown = {}
        with prorata.connect(cluster.file) as client:
            listed = {info.name: (info.state, info.rebuilt, info.has_transpose) for info in client.ls()}
            assert listed == {name: ("whole", name == "repaired", name == "transposed") for name in matrices()}
            for name, a in matrices().items():
                assert_holds(client, name, a, is_exact=name != "repaired")
                more = matrices()["plain"][:30].astype(a.dtype)
                client[name].append(more)
                grown[name] = np.vstack([a, more])

        stop_all(cluster)
        cluster.up()
        with prorata.connect(cluster.file) as client:
            for name, a in grown.items():
                assert_holds(client, name, a, is_exact=name != "repaired")
            cluster.kill(0)  # so that the release's parity is decoded
            for name, a in grown.items():
                assert_holds(client, name, a, is_exact=False)
                client.rebalance(name)
                assert_holds(client, name, a, is_exact=False)
            assert "removed" not in client
        assert not any("damaged" in cluster.log(index) for index in range(NODES))

        stop_all(cluster)
        before = {file: file.read_bytes() for file in cluster.state_folder(1).iterdir()}
        cluster.start(1, program=[old])
        assert cluster.agents[1].wait(60) == 2 and "format" in cluster.log(1).splitlines()[-1]
        assert {file: file.read_bytes() for file in cluster.state_folder(1).iterdir()} == before
