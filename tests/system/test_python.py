import inspect
import os
import signal
import threading
import tracemalloc

import numpy as np
import pytest
from scipy.sparse.linalg import cg, eigsh, lsqr, svds

import prorata
from helpers import assert_product, children_of, has_jobs, is_empty, operands, slow_operands, wait_for


@pytest.fixture(scope="module")
def client(trio):
    with prorata.connect(trio.file) as connected:
        yield connected


def test_arrays_in_any_order_or_stride(client):
    a, x = operands(240, 60, 24)
    read_only = np.broadcast_to(a[0], a.shape)
    for left in (np.asfortranarray(a), a[::-2], a[:, ::-1], read_only, a.astype(">f8")):
        for right in (x, np.asfortranarray(x), x[::-1, ::3], x[:, 5]):
            assert_product(client.multiply(left, right), left.astype(float), right)
        assert np.array_equal(client.put("A", left).get(), left)
    assert client.multiply([[1, 2]], [True, True]).tolist() == [3.0]
    assert client.multiply(a.astype(np.float32), x).dtype == np.float64


def test_operands_and_results_are_not_copied_in_python(client):
    a, x = operands(2000, 500, 500)
    tracemalloc.start()
    product = client.multiply(a[::-1], x.T)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 10
    assert product.flags.c_contiguous and product.flags.writeable


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_non_finite_entries_and_zero_rows_come_out_as_in_numpy(client, dtype):
    a, x = operands(60, 8, 7, dtype)
    a[1, 2], a[2, 3], a[3, :2], a[4], a[5, 4] = np.nan, np.inf, (np.inf, -np.inf), 0, 0
    x[0, 1], x[4, 2], x[3, 3], x[3, 4], x[:, 5] = np.nan, -np.inf, 0, np.inf, 0
    with np.errstate(invalid="ignore"):
        expected = (a[:, :, None] * x[None]).sum(axis=1)
    stored = client.put("odd", a)
    for found in (client.multiply(a, x), client.multiply(x.T, a.T).T, stored @ x):
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-4)
        assert not found[4, [0, 3, 5, 6]].any()
    assert stored.get().tobytes() == a.tobytes()


def test_a_vector_of_infinities_needs_no_more_than_the_matrix(client):
    a = np.ones((4, 50_000))
    a[1], a[2, 7], a[3, 9] = -1, -1, 0
    found = client.put("wide", a) @ np.full(50_000, np.inf)
    np.testing.assert_array_equal(found, [np.inf, -np.inf, np.nan, np.nan])


@pytest.mark.parametrize("shape", [(0, 3), (3, 0)])
def test_an_empty_matrix_can_be_stored(client, shape):
    client.put("empty", np.empty(shape), transpose=True)
    assert np.array_equal(client["empty"] @ np.ones(shape[1]), np.zeros(shape[0]))
    assert client["empty"].T.get().shape == shape[::-1]


def test_a_stored_matrix_works_in_scipy(client):
    a, x = operands(120, 30, None)
    tall = client.put("tall", a, transpose=True)
    assert lsqr(tall, a @ x, atol=1e-12, btol=1e-12)[0] == pytest.approx(x)
    assert svds(tall, k=3, random_state=0)[1] == pytest.approx(np.linalg.svd(a)[1][2::-1])
    assert a[:, 0] @ tall == pytest.approx(a[:, 0] @ a)
    gram = client.put("gram", a.T @ a)
    relative = "rtol" if "rtol" in inspect.signature(cg).parameters else "tol"  # SciPy 1.12 renamed it
    assert cg(gram, a.T @ a @ x, atol=0, **{relative: 1e-12})[0] == pytest.approx(x)
    assert eigsh(gram, k=2, v0=x)[0] == pytest.approx(np.linalg.eigvalsh(a.T @ a)[-2:])


def test_errors_are_python_exceptions(client):
    old = client.put("A", np.eye(3))
    with pytest.raises(ValueError, match=r"\(3, 3\) and \(4,\)"):
        old @ np.ones(4)
    for bad, why in ((np.eye(3).astype(str), "type"), (np.ones((3, 3, 3)), "shape")):
        with pytest.raises(prorata.InputError, match=why):
            client.multiply(bad, np.ones(3))
    with pytest.raises(KeyError, match="no matrix"):
        client["nothing"]
    client.put("A", 2 * np.eye(3))
    with pytest.raises(prorata.NotFound, match="replaced"):
        old @ np.ones(3)
    assert "A" in client and "nothing" not in client


def test_ctrl_c_cancels_a_job_while_other_threads_run(make_cluster):
    cluster = make_cluster([{"cpu_limit": 0.002}] * 2)
    cluster.up()

    def interrupt():  # which needs the GIL
        wait_for(lambda: has_jobs(cluster))
        os.kill(os.getpid(), signal.SIGINT)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with prorata.connect(cluster.file) as client:
        threading.Thread(target=interrupt).start()
        with pytest.raises(KeyboardInterrupt):
            client.multiply(*slow_operands())
        wait_for(lambda: is_empty(cluster))
        assert all(agent.up for agent in client.status().agents)
    signal.signal(signal.SIGINT, previous)


def test_local_agents_end_when_the_cluster_is_closed():
    before = set(children_of(os.getpid()))
    with prorata.local(agents=3) as cluster:
        assert len(set(children_of(os.getpid())) - before) == 3
        stored = cluster.put("A", np.eye(4))
        assert (stored @ np.arange(4)).tolist() == pytest.approx([0, 1, 2, 3])
    assert set(children_of(os.getpid())) == before
    with pytest.raises(prorata.InputError, match="closed"):
        stored @ np.arange(4)


def test_a_report_says_where_the_time_went():
    a, x = np.random.default_rng(1).random((2, 700, 700))
    with prorata.local(agents=2) as cluster:
        for left in (a, cluster.put("A", a)):
            cluster.multiply(left, x)
            report = cluster.last_report
            stages = [getattr(report.timing, s) for s in ("agreeing", "sending", "computing", "receiving", "checking")]
            assert min(stages) >= 0 and min(report.timing.computing, report.timing.sending, report.timing.checking) > 0
            assert (report.timing.agreeing > 0) == (left is a)
            assert sum(stages) <= report.seconds
