"""The cross-compiled aarch64 build under QEMU, alone and beside this machine's build."""

import numpy as np
import pytest
import scipy.sparse

import prorata
from rig.cluster import PROGRAM, Cluster
from rig.reference import require_right
from roots import FOLDER, debian, output

ARM = ["qemu-aarch64", "-L", str(FOLDER / "arm"), str(FOLDER / "arm/source/build/arm/prorata")]
NATIVE = [str(PROGRAM)]


@pytest.fixture(scope="module", autouse=True)
def root():
    """In a system of its own, so that this machine gets no packages for another processor."""
    root = debian("arm", "bookworm")
    root.add_checkout("source")
    root.shell("cd source; tools/setup arm; CI=true tools/build arm prorata_program unit_tests", log="arm-build")
    return root


@pytest.fixture(autouse=True)
def openblas_chooses_for_itself(monkeypatch):
    """No name of a kernel is right for both processors."""
    monkeypatch.delenv("OPENBLAS_CORETYPE", raising=False)


def matrices():
    generator = np.random.default_rng(0)
    a = generator.uniform(0, 100, (600, 130))
    dense = {storage: a.astype(storage) for storage in ("float64", "float32", "float16", "int8", "uint8")}
    return dense | {"sparse": scipy.sparse.random(600, 130, 0.1, "csr", random_state=0)}


def assert_products(client, has_all_blocks=True):
    generator = np.random.default_rng(1)
    for name, a in matrices().items():
        stored = client[name]
        whole = (a.toarray() if name == "sparse" else a).astype(stored.dtype)
        if has_all_blocks:  # rows that are rebuilt from parity are rounded
            assert np.array_equal(stored.get(stored.dtype), whole)
        for columns in (1, 8, 70):
            x, y = (generator.standard_normal((rows, columns)).astype(stored.dtype) for rows in (130, 600))
            require_right(stored @ x, whole, x)
            require_right(stored.T @ y, whole.T, y)
            assert client.last_report.faulty == []


def start(cluster, programs):
    for index, program in enumerate(programs):
        cluster.start(index, program=program)
    return [agent["simd"] for agent in cluster.up()["agents"]]


def test_the_unit_tests(root):
    """The fault simulation is too slow under QEMU, and that system has no OpenCL driver."""
    command = "env -u OPENBLAS_CORETYPE ctest --test-dir source/build/arm --output-on-failure -j2 -E 'faults|accel'"
    assert "0 tests failed out of 11" in root.shell(command, log="arm-tests")


def test_a_mixed_cluster_and_then_each_state_directory_on_the_other_processor(tmp_path):
    with Cluster(tmp_path, [{"capacity": 10}] * 4, keeps_state=True, keys="keys") as cluster:
        kernels = start(cluster, [ARM, ARM, NATIVE, NATIVE])
        assert kernels[0].startswith("NEON") and not kernels[2].startswith("NEON")
        with prorata.connect(cluster.file) as client:
            for name, a in matrices().items():
                client.put(name, a)
            assert_products(client)

        for index in range(4):
            cluster.kill(index)
        assert start(cluster, [NATIVE, NATIVE, ARM, ARM]) == kernels[::-1]
        assert {matrix["can_lose"] for matrix in cluster.report("ls")["matrices"]} == {1}
        with prorata.connect(cluster.file) as client:
            assert_products(client)
            cluster.kill(0)  # so that parity from one processor is decoded with data from the other
            assert_products(client, has_all_blocks=False)

        a, x = matrices()["float64"], np.arange(130.0)
        np.save(tmp_path / "x.npy", x)
        output(*ARM, "multiply", "@float64", "x.npy", "-o", "c.npy", "-c", cluster.file, cwd=tmp_path)
        require_right(np.load(tmp_path / "c.npy"), a, x)
