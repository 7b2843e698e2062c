import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import prorata
from helpers import assert_product, is_empty, multiply, operands, save
from rig.cluster import BUILD


def test_put_multiply_get_ls_rm(make_cluster):
    cluster = make_cluster(4)
    cluster.up()
    a, x = operands(700, 90, 3)
    a[3, :4] = [1e300, 1e-300, -0.0, 5e-324]
    a[4] = -0.0
    name = "../a b;$(x)"
    cluster.report("put", name, *save(cluster.folder, a=a), "--transpose")
    (listed,) = cluster.report("ls")["matrices"]
    assert (listed["name"], listed["shape"], listed["can_lose"]) == (name, [700, 90], 1)
    cluster.report("get", name, "-o", cluster.folder / "back.npy")
    assert np.load(cluster.folder / "back.npy").tobytes() == a.tobytes()

    a[3] = 1
    cluster.report("put", name, *save(cluster.folder, a=a), "--transpose")
    multiply(cluster, a, x, stored="@" + name)
    y = a[:, 0]
    cluster.report("multiply", "@" + name, *save(cluster.folder, y=y), "--transpose", "-o", cluster.folder / "z.npy")
    assert_product(np.load(cluster.folder / "z.npy"), a.T, y)

    cluster.report("rm", name)
    assert cluster.report("ls")["matrices"] == [] and is_empty(cluster)
    again = cluster.run("rm", name)
    assert again.returncode == 2 and "no matrix is stored" in again.stderr


def test_losses_up_to_the_tolerance_are_rebuilt_and_one_more_is_named(make_cluster):
    cluster = make_cluster(5, tolerate=2, repair_after="never")
    cluster.up()
    a, x = operands(900, 40, 6)
    cluster.report("put", "A", *save(cluster.folder, a=a))
    for lost, can_lose in ((1, 1), (3, 0)):
        cluster.kill(lost)
        assert multiply(cluster, a, x, stored="@A")["rows_rebuilt"] > 0
        assert cluster.report("ls")["matrices"][0]["can_lose"] == can_lose
    fetched = cluster.run("get", "A", "-o", cluster.folder / "back.npy")
    assert "not bit for bit" in fetched.stderr
    assert np.allclose(np.load(cluster.folder / "back.npy"), a, rtol=0, atol=1e-12)

    cluster.kill(4)
    done = cluster.run("multiply", "@A", cluster.folder / "x.npy", "-o", cluster.folder / "never.npy")
    assert done.returncode == 3 and all(f"n{lost} at" in done.stderr for lost in (1, 3, 4))
    assert not (cluster.folder / "never.npy").exists()


def test_several_sinks_at_once(trio):
    a, _ = operands(800, 64, 1)
    with prorata.connect(trio.file) as first:
        first.put("shared", a)

    def work(seed):
        with prorata.connect(trio.file) as client:
            own, x = operands(300, 64, 4, seed=seed)
            for _ in range(8):
                assert_product(client["shared"] @ x, a, x)
                assert_product(client.multiply(own, x), own, x)
                client.put("raced", np.full((50, 3), float(seed)))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    with prorata.connect(trio.file) as client:
        assert len(np.unique(client.get("raced"))) == 1
        del client["raced"], client["shared"]
    assert is_empty(trio)


def test_a_program_builds_against_the_installed_library(trio, tmp_path):
    source, prefix = BUILD.parent / "docs/example", tmp_path / "prefix"
    for command in (
        ["cmake", "--install", BUILD, "--prefix", prefix],
        ["cmake", "-S", source, "-B", tmp_path / "app", "-GNinja", f"-DCMAKE_PREFIX_PATH={prefix}"],
        ["cmake", "--build", tmp_path / "app"],
    ):
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    ran = subprocess.run([tmp_path / "app/example", trio.file], capture_output=True, text=True)
    assert ran.stdout.split() == ["21", "43", "65"]
    failed = subprocess.run([tmp_path / "app/example", tmp_path / "none.yaml"], capture_output=True, text=True)
    assert failed.returncode == 1 and "none.yaml" in failed.stderr
