import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

import prorata
from helpers import (
    SLOW, assert_product, has_jobs, is_empty, multiply, operands, products_held, save, settled_with, slow_operands,
    up_with_gate, wait_for
)
from rig.cluster import PROGRAM
from rig.connections import reset_connections
from rig.soak import soak

# Preloaded into an agent: its BLAS goes wrong once a file exists, or from the start if none is named.
FAULTY_BLAS = """
#include <dlfcn.h>
#include <unistd.h>
#include <cstdlib>
extern "C" void cblas_dgemm(int order, int ta, int tb, int m, int n, int k, double alpha, const double* a, int lda,
                            const double* b, int ldb, double beta, double* c, int ldc) {
  reinterpret_cast<decltype(&cblas_dgemm)>(dlsym(RTLD_NEXT, "cblas_dgemm"))(
      order, ta, tb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
  const char* trigger = std::getenv("WRONG_ONCE_EXISTS");
  if (!trigger || access(trigger, F_OK) == 0) c[0] += 1e-6;
}
"""


@pytest.fixture(scope="module")
def faulty_blas(tmp_path_factory):
    library = tmp_path_factory.mktemp("blas") / "faulty.so"
    subprocess.run(["g++", "-shared", "-fPIC", "-xc++", "-", "-o", library], input=FAULTY_BLAS, text=True, check=True)
    return str(library)


def during_a_job(cluster, fault):
    up_with_gate(cluster)
    with ThreadPoolExecutor(1) as pool:
        with products_held(cluster) as have_all_begun:
            job = pool.submit(multiply, cluster, *slow_operands())
            wait_for(have_all_begun)
            fault()
        return job.result()


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_a_job_survives_the_loss_of_an_agent_through_parity(make_cluster, number):
    cluster = make_cluster([SLOW, SLOW, SLOW, {"cpu_limit": 0.001}])
    report = during_a_job(cluster, lambda: cluster.agents[3].send_signal(number))
    assert report["rows_rebuilt"] > 0
    assert not any("agreed again" in warning for warning in report["warnings"])


@pytest.mark.parametrize("keys", [{}, {"keys": "keys"}])
def test_results_arrive_though_the_clients_connections_are_reset_in_mid_job(make_cluster, keys):
    """Only the client can dial, and once the agents have X, it has nothing more to send on the bulk connections."""
    cluster = make_cluster(2, tolerate=0, **keys)
    up_with_gate(cluster)
    a, x = slow_operands()
    with ThreadPoolExecutor(1) as pool, prorata.connect(cluster.file) as client:
        stored = client.put("A", a)
        with products_held(cluster) as have_all_begun:
            product = pool.submit(stored.dot, x)
            wait_for(have_all_begun)
            assert reset_connections([node["address"] for node in cluster.nodes]) == 4
        try:
            assert_product(product.result(60), a, x)
        finally:
            cluster.kill(0)  # ends a call that hangs


def test_a_one_shot_job_completes_while_one_agent_lives(make_cluster):
    cluster = make_cluster([{}] + [{"cpu_limit": 0.001}] * 3)
    report = during_a_job(cluster, lambda: [cluster.kill(index) for index in (1, 2, 3)])
    assert any("agreed again" in warning for warning in report["warnings"])


def test_a_ring_heals_after_a_death_a_freeze_and_their_ends(make_cluster):
    cluster = make_cluster(5, overlay="ring")
    cluster.up()
    cluster.kill(1)
    cluster.agents[2].send_signal(signal.SIGSTOP)
    status = wait_for(lambda: settled_with(cluster, ["n0", "n3", "n4"]))
    assert status["agents"][0]["share"] == pytest.approx(1 / 3, rel=1e-3)
    cluster.agents[2].send_signal(signal.SIGCONT)
    assert cluster.up()["agents"][2]["share"] == pytest.approx(1 / 5, rel=1e-3)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_sink_that_ends_leaves_no_work_or_memory(make_cluster, number):
    cluster = make_cluster([{"cpu_limit": 0.001}] * 2)
    cluster.up()
    a, x = slow_operands()
    out = cluster.folder / "c.npy"
    files = save(cluster.folder, a=a, x=x)
    with subprocess.Popen([PROGRAM, "multiply", *files, "-o", out, "-c", cluster.file]) as sink:
        wait_for(lambda: has_jobs(cluster))
        sink.send_signal(number)
    assert sink.returncode == -number and not out.exists()
    wait_for(lambda: is_empty(cluster))


@pytest.mark.parametrize("tolerate", [0, 1])
def test_wrong_numbers_are_corrected_and_named_or_else_an_error(make_cluster, faulty_blas, tmp_path, caplog, tolerate):
    # The others are slow, so that the faulty agent's blocks are sure to be used.
    cluster = make_cluster([SLOW, {}, SLOW, SLOW], tolerate=tolerate)
    cluster.start(1, LD_PRELOAD=faulty_blas, WRONG_ONCE_EXISTS=str(tmp_path / "trigger"))
    cluster.up()
    (tmp_path / "trigger").touch()
    a, x = operands(3000, 300, 100)
    with prorata.connect(cluster.file) as client:
        for left in (a, client.put("A", a)):
            if tolerate == 0:
                with pytest.raises(prorata.ClusterError, match="failed its check"):
                    client.multiply(left, x)
            else:
                assert_product(client.multiply(left, x), a, x)
                assert client.last_report.faulty == ["n1"]
                assert "'n1' returned wrong numbers" in caplog.text


def test_an_agent_whose_blas_is_wrong_does_not_start(make_cluster, faulty_blas):
    cluster = make_cluster(1)
    cluster.start(0, LD_PRELOAD=faulty_blas)
    assert cluster.agents[0].wait(60) == 1
    assert "computes wrong float64 products" in cluster.log_file(0).read_text()


def test_mixed_operations_under_kills_freezes_restarts_drains_and_damaged_files(tmp_path):
    outcome = soak(tmp_path, operations=200, seed=3)
    assert len(outcome.operations) == 10 and len(outcome.faults) == 7
    assert len(outcome.errors) < outcome.operations.total() / 10
