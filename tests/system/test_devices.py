"""Agents on the machine's first OpenCL device, which is PoCL unless it has a GPU, beside agents on the CPU."""

import concurrent.futures
import contextlib
import os
import signal
import subprocess

import numpy as np
import pytest
import scipy.sparse

import prorata
from device_mocks import CUDA, FAULTY_DEVICE
from helpers import accepts_connections, assert_product, multiply, operands, settled_with, wait_for
from monitors import dashboard, request
from preloads import compiled
from rig.cluster import BUILD, report, run
from rig.reference import require_right

GPU = {"device": "opencl", "capacity": 100}


@pytest.fixture(autouse=True)
def shared_kernel_cache(monkeypatch):
    monkeypatch.setenv("POCL_CACHE_DIR", str(BUILD / "pocl"))


@pytest.fixture
def device():
    return report("devices")["devices"][0]


class Faults:
    """Starts a cluster's first agent on a device whose faults come and go with files."""

    def __init__(self, cluster, *at_start):
        self.cluster, self.folder = cluster, cluster.folder / "faults"
        self.folder.mkdir()
        self.set(*at_start)
        cluster.start(0, OPENCL_LAYERS=compiled(FAULTY_DEVICE), DEVICE_FAULTS=str(self.folder))

    def set(self, *faults):
        for file in self.folder.iterdir():
            file.unlink()
        for fault in faults:
            (self.folder / fault).touch()

    def is_hanging(self):
        return (self.folder / "hanging").exists()


def up(cluster):
    """The first agent to start on a machine has to compile its kernels, which can outlast Cluster.up()."""
    if 0 not in cluster.agents:
        cluster.start(0)
    wait_for(lambda: accepts_connections(cluster.nodes[0]["address"]) or cluster.agents[0].poll() is not None, 600)
    return cluster.up()


def with_metrics(cluster):
    address = cluster.nodes[0]["metrics"] = f"127.0.0.1:{cluster.reserve_port()}"
    cluster.write()

    def sample(name):
        lines = request(address, "/metrics")[1].splitlines()
        return next(float(line.split()[-1]) for line in lines if line.startswith(f"prorata_{name} "))

    return sample


def rows_by_the_device(client):
    return next((agent.rows_computed for agent in client.last_report.agents if agent.name == "n0"), 0)


def test_every_kind_of_product_on_a_device_alone_whose_blocks_stay_there(make_cluster):
    cluster = make_cluster([GPU])
    sample = with_metrics(cluster)
    up(cluster)
    generator = np.random.default_rng(0)
    a = generator.uniform(0, 100, (700, 330))
    matrices = {storage: a.astype(storage) for storage in ("float64", "float32", "float16", "int8", "uint8")}
    matrices["sparse"] = scipy.sparse.random(700, 330, 0.1, "csr", random_state=0)
    with prorata.connect(cluster.file) as client:
        for name, matrix in matrices.items():
            before = sample("device_copied_bytes_total")
            stored = client.put(name, matrix)
            wait_for(lambda: sample("device_copied_bytes_total") > before)  # with no product to ask for them
            whole = (matrix.toarray() if name == "sparse" else matrix).astype(stored.dtype)
            copied = set()
            for columns in (1, 8, 70):
                x, y = (generator.standard_normal((rows, columns)).astype(stored.dtype) for rows in (330, 700))
                require_right(stored @ x, whole, x)
                require_right(stored.T @ y, whole.T, y)
                copied.add(sample("device_copied_bytes_total"))
            assert len(copied) == 1

        b = generator.standard_normal((330, 90))
        require_right(client.multiply(a, b), a, b)
        assert sample("device_copied_bytes_total") >= copied.pop() + a.nbytes
        require_right(client.multiply(client["float64"], client.put("B", b), out="C").get(), a, b)
        for name in list(client):
            client.rm(name)
    wait_for(lambda: sample("device_block_bytes") == 0)


def test_an_agent_times_its_device_and_every_monitor_names_it(make_cluster, device, browser):
    cluster = make_cluster([{"device": "opencl:0", "capacity": None, "device_memory": "64MiB"}, {"capacity": None}])
    sample = with_metrics(cluster)
    gpu, cpu = up(cluster)["agents"]
    assert (gpu["device"], gpu["device_name"], gpu["memory"]) == ("opencl:0", device["name"], 64 << 20)
    assert (cpu["device"], cpu["device_name"]) == ("cpu", "")
    assert gpu["share"] == pytest.approx(gpu["capacity"] / (gpu["capacity"] + cpu["capacity"]), rel=0.01)
    multiply(cluster, *operands(3000, 300, 40))

    described = f"opencl:0 ({device['name']})"
    assert described in cluster.run("status").stdout
    assert "on opencl:0" in cluster.run("top", "--once").stdout
    assert sample(f'device_info{{device="opencl:0",name="{device["name"]}"}}') == 1
    with prorata.connect(cluster.file) as client:
        assert [agent.device for agent in client.status().agents] == ["opencl:0", "cpu"]
    with dashboard(cluster) as address:
        browser.get(f"http://{address}/")
        last_cells = "return [...byId('agents').children].map(row => row.lastChild.textContent)"
        wait_for(lambda: browser.execute_script(last_cells) == [described, "cpu"])
        browser.get("about:blank")


def test_a_mixed_cluster_through_freeze_kill_restart_and_repair(make_cluster):
    cluster = make_cluster([GPU, {}, {}, {}], keeps_state=True, repair_after="never", rebalance_after="never")
    faults = Faults(cluster)
    up(cluster)
    a, x = operands(4000, 200, 4)
    with prorata.connect(cluster.file) as client, concurrent.futures.ThreadPoolExecutor() as pool:
        stored = client.put("A", a)

        def device_works():
            assert_product(stored @ x, a, x)
            return rows_by_the_device(client) > 0

        for signal_number in (signal.SIGSTOP, signal.SIGKILL):
            wait_for(device_works)
            faults.set("hang")
            product = pool.submit(lambda: stored @ x)
            wait_for(faults.is_hanging)
            cluster.agents[0].send_signal(signal_number)
            assert_product(product.result(60), a, x)
            assert not device_works()
            faults.set()
            cluster.agents[0].send_signal(signal.SIGCONT)

        cluster.kill(0)
        up(cluster)  # its blocks come from its state directory
        wait_for(device_works)
        assert client.ls()[0].can_lose == 1

        cluster.settings["repair_after"] = "100ms"
        cluster.write()
        cluster.reload()
        for lost in (3, 0):
            cluster.kill(lost)
            wait_for(lambda: settled_with(cluster, [f"n{index}" for index in sorted(cluster.agents)]))
            wait_for(lambda: client.ls()[0].can_lose == 1)
            wait_for(lambda: device_works() == (lost != 0))
        with pytest.warns(prorata.ResultWarning, match="rebuilt from parity"):
            assert np.allclose(stored.get(), a, rtol=0, atol=1e-12)


def test_a_device_without_memory_refuses_and_one_with_an_error_is_a_lost_agent(make_cluster):
    cluster = make_cluster([GPU])
    faults = Faults(cluster)
    up(cluster)
    a, x = operands(500, 100, 3)
    with prorata.connect(cluster.file) as client:
        faults.set("full")
        with pytest.raises(prorata.ClusterError, match="the device is out of memory.*device_memory"):
            client.multiply(a, x)
        faults.set()
        assert_product(client.multiply(a, x), a, x)
        faults.set("error")
        with pytest.raises(prorata.ClusterError, match="n0"):
            client.multiply(a, x)
    assert cluster.agents[0].wait(60) == 1
    assert "has failed: the device could not finish a product (OpenCL error -5)" in cluster.log(0)


def test_the_cpus_make_up_for_a_device_that_is_full_or_wrong_or_hangs(make_cluster):
    cluster = make_cluster([GPU, {}, {}])
    faults = Faults(cluster)
    up(cluster)
    a, x = operands(3000, 100, 3)
    with prorata.connect(cluster.file) as client:
        faults.set("full")
        stored = client.put("A", a)
        assert_product(stored @ x, a, x)
        assert rows_by_the_device(client) == 0

        faults.set("wrong")

        def is_found_out():
            assert_product(stored @ x, a, x)
            return client.last_report.faulty == ["n0"]

        wait_for(is_found_out)

    with prorata.connect(cluster.file) as client:
        faults.set("hang")
        assert_product(client["A"] @ x, a, x)
        wait_for(faults.is_hanging)
        assert settled_with(cluster, ["n0", "n1", "n2"])  # its heartbeats go on

        def has_exited_although_copies_go_on():
            with contextlib.suppress(prorata.ClusterError):
                client.put("B", a[:100])
            with contextlib.suppress(subprocess.TimeoutExpired):
                return cluster.agents[0].wait(2)

        assert wait_for(has_exited_although_copies_go_on, 120) == 1
        assert "has failed: it has not finished a product in 30 s" in cluster.log(0)
        assert_product(client["A"] @ x, a, x)


def test_work_that_a_device_cannot_do_runs_on_its_host(make_cluster):
    cluster = make_cluster([{"device": "opencl", "capacity": None}])
    sample = with_metrics(cluster)
    Faults(cluster, "no-extensions")
    up(cluster)
    assert "on the CPU in float64" in cluster.log(0)
    before = sample("device_copied_bytes_total")
    multiply(cluster, *operands(900, 100, 50))
    assert sample("device_copied_bytes_total") == before
    multiply(cluster, *operands(900, 100, 5, np.float32))
    assert sample("device_copied_bytes_total") > before


def test_a_device_that_fails_its_self_test_never_serves(make_cluster):
    cluster = make_cluster([GPU])
    Faults(cluster, "wrong")
    assert cluster.agents[0].wait(120) == 1
    assert "computes wrong float32 products" in cluster.log(0) and "listens on" not in cluster.log(0)


def test_an_agent_whose_device_hangs_at_start_can_be_stopped_and_keeps_a_reload_for_later(make_cluster):
    cluster = make_cluster([GPU])
    faults = Faults(cluster, "hang")
    wait_for(faults.is_hanging, 600)
    cluster.reload()
    faults.set()
    up(cluster)
    wait_for(lambda: "reread the cluster file" in cluster.log(0))
    cluster.agents[0].terminate()
    assert cluster.agents[0].wait(30) == 0

    cluster = make_cluster([GPU])
    wait_for(Faults(cluster, "hang").is_hanging)
    cluster.agents[0].terminate()
    assert cluster.agents[0].wait(30) == -signal.SIGTERM


def test_a_missing_device_or_driver_is_bad_input(make_cluster, device, tmp_path):
    def refusal(node, **environment):
        done = make_cluster([node]).run("agent", "--node", "n0", env={**os.environ, **environment})
        assert done.returncode == 2 and "cluster.yaml:" in done.stderr
        return done.stderr

    assert f"no device opencl:99; choose from opencl:0 ({device['name']})" in refusal({"device": "opencl:99"})
    assert "lower 'device_memory'" in refusal({"device": "opencl", "device_memory": "900TiB"})
    assert "finds no devices; install the device's driver" in refusal(GPU, OCL_ICD_VENDORS=str(tmp_path))


def test_the_benchmark_checks_and_times_each_kernel_beside_cublas(device, tmp_path, monkeypatch):
    for name in ("libcuda.so.1", "libcublas.so.13"):
        (tmp_path / name).symlink_to(compiled(CUDA))
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    monkeypatch.setenv("CUDA_DEVICE_NAME", device["name"])
    found = report("devices", "--benchmark", "--size", "1MiB")
    assert found["bandwidth"] > 0 and len(found["kernels"]) == 48
    for kernel in found["kernels"]:
        has_rival = kernel["storage"] == kernel["dtype"] and not kernel["sparse"]
        assert kernel["seconds"] > 0 and (kernel["cublas_seconds"] is not None) == has_rival
    assert run("devices", "--benchmark", "--device", "cpu").returncode == 2
