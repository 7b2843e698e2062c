"""A stored matrix as a Python object: arithmetic, pickling, data frames, reprs, progress and warnings."""

import copy
import decimal
import multiprocessing
import operator
import os
import pickle
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import prorata
from helpers import ODD_NAME, operands, slow_operands


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex128])
def test_arithmetic_is_lazy_and_right_in_every_form(client, dtype):
    parts = np.random.default_rng(0).standard_normal((2, 12, 7, 2))
    a, b = (parts @ [1, 1j * (dtype is np.complex128) or 0]).astype(dtype)
    stored_a, stored_b = client.put("A", a), client.put("B", b)
    lazy = [2 * stored_a, stored_a * 2j, -stored_a, stored_a / 4, stored_a + stored_b, stored_a - 3 * stored_b]
    lazy += [stored_a.conj(), stored_a.H * stored_b, (1 + 1j) * stored_a @ stored_b.T, np.float32(2) * stored_a]
    dense = [2 * a, a * 2j, -a, a / 4, a + b, a - 3 * b, a.conj(), a.conj().T @ b, (1 + 1j) * a @ b.T, 2 * a]
    assert client.last_report is None and len(client.ls()) == 2
    for ours, theirs in zip(lazy, dense):
        forms = (ours, theirs), (ours.T, theirs.T), (ours.H, theirs.conj().T), (ours.conj(), theirs.conj())
        for form, expected in forms:
            assert (form.shape, form.dtype, len(form)) == (expected.shape, expected.dtype, len(expected))
            np.testing.assert_allclose(form @ np.eye(form.shape[1]), expected, atol=1e-4)
            np.testing.assert_allclose(np.ones(len(form)) @ form, expected.sum(axis=0), atol=1e-4)
    assert repr(lazy[5]) == f"<lazy ('A' + -1 * 3 * 'B'), shape (12, 7), {a.dtype}>"
    with pytest.raises(prorata.InputError, match="shapes"):
        stored_a + stored_b.T
    with pytest.raises(TypeError, match="store it too"):
        stored_a + b


def test_released_methods_keep_their_behaviour(client):
    a, x = operands(9, 4, 3)
    stored = client.put("A", a)
    for method in (stored.dot, stored.matvec, stored.matmat):
        assert method(x) == pytest.approx(a @ x) and method(x[:, 0].tolist()) == pytest.approx(a @ x[:, 0])
    assert stored.rmatvec(a) == pytest.approx(a.T @ a) and stored.rmatmat(a[:, 0]) == pytest.approx(a.T @ a[:, 0])
    assert stored.T.dot(stored).get() == pytest.approx(a.T @ a)
    assert client.put("empty", np.empty((0, 3))) and {stored: 1}[stored]
    assert (copy.deepcopy(stored).T @ copy.copy(stored)).shape == (4, 4)  # copies stay on the connection


@pytest.mark.parametrize("kind", [np.asarray, scipy.sparse.csr_matrix])
def test_sums_means_and_diagonals(client, kind):
    a = np.random.default_rng(0).integers(-3, 3, (700, 600)).astype(np.int8).clip(0)
    stored = client.put("A", kind(a))
    for ours, theirs in (stored, a), (stored.T, a.T):
        for axis in (None, 0, 1, -1):
            assert ours.sum(axis) == pytest.approx(theirs.sum(axis))
            assert np.mean(ours, axis) == pytest.approx(theirs.mean(axis))
            assert ours.sum(axis, keepdims=True).shape == theirs.sum(axis, keepdims=True).shape
        for offset in (0, 5, -300, 800):
            assert ours.diagonal(offset).tolist() == theirs.diagonal(offset).tolist()
    with pytest.raises(prorata.InputError, match="axis is 2"):
        stored.sum(2)


def test_it_does_not_turn_into_an_array_by_accident(client):
    stored = client.put("A", np.eye(3))
    for convert in (np.asarray, np.array, np.linalg.norm, pd.DataFrame(np.eye(3)).__matmul__, pd.Series([1, 2, 3]).dot):
        with pytest.raises(TypeError, match=r"get\(\).*frame.to_numpy\(\) @ A"):
            convert(stored)


def test_it_works_without_scipy(trio):
    code = f"""
import sys; sys.modules["scipy"] = None
import numpy as np, prorata
with prorata.connect({str(trio.file)!r}) as cluster:
    a = cluster.put("A", np.diag([1.0, 2.0]), sparse=True)
    print(((2 * a + a.T * a) @ [1, 1]).tolist(), a.diagonal().tolist(), prorata.pca(a, 1, center=False).singular_values)
    cluster.rm("A")
"""
    environment = {"PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, env=environment)
    assert done.stdout == "[3.0, 8.0] [1.0, 2.0] [2.]\n", done.stderr


def test_a_pickle_stands_for_one_version_and_holds_no_secret(make_cluster, monkeypatch):
    cluster = make_cluster(2, keys="keys")
    cluster.up()
    a, x = operands(30, 4, None)
    monkeypatch.chdir(cluster.folder)
    with prorata.connect("cluster.yaml") as client:
        stored = client.put("A", a[:20])
        saved = pickle.dumps([stored, 2 * stored.T])
        stored.append(a[20:])
        client.rebalance("A")
    secrets = [word for file in (cluster.folder / "keys").iterdir() for word in file.read_bytes().split()]
    assert any(len(word) >= 40 for word in secrets) and not any(word in saved for word in secrets if len(word) >= 40)
    monkeypatch.chdir("/")
    again, lazy = pickle.loads(saved)
    assert again @ x == pytest.approx(a[:20] @ x) and lazy @ a[:20] == pytest.approx(2 * a[:20].T @ a[:20])
    assert again.get() == pytest.approx(a[:20])
    assert (again.T @ pickle.loads(saved)[0]).shape == (4, 4)
    with prorata.connect(cluster.file) as client:
        client.put("A", a[:20])
    with pytest.raises(prorata.NotFound, match="replaced"):
        pickle.loads(saved)[0] @ x


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_handles_on_local_agents_work_in_a_pool_and_its_errors_come_back(method):
    a, x = operands(30, 4, 3)
    with prorata.local(agents=2) as cluster, multiprocessing.get_context(method).Pool(1) as pool:
        stored = cluster.put("A", a)
        found = pool.starmap_async(operator.matmul, [(stored, column) for column in x.T]).get(60)
        assert np.array(found).T == pytest.approx(a @ x)
        cluster.rm("A")
        with pytest.raises(KeyError):
            pool.apply_async(operator.matmul, (stored, x)).get(60)


def test_data_frames_of_mixed_boolean_and_nullable_columns(client):
    frame = pd.DataFrame({
        "dtype": [1, 2], "flag": [True, False], "count": pd.array([3, None], "Int64"),
        "asked": pd.array([None, True], "boolean"), "weight": pd.array([0.5, None], "Float32"),
        "mixed": [decimal.Decimal("1.5"), None], "grade": pd.Categorical([7, 9]),
        "rare": pd.arrays.SparseArray([0, 4]),
    })
    expected = [[1, 1, 3, np.nan, 0.5, 1.5, 7, 0], [2, 0, np.nan, 1, np.nan, np.nan, 9, 4]]
    stored = client.put("A", frame)
    np.testing.assert_array_equal(stored.append(frame).get(), expected * 2)
    np.testing.assert_array_equal(client.put("A", [frame, frame]).get(), expected * 2)
    product = client.multiply(frame[["flag", "count"]], frame["dtype"].astype("Int64"))
    np.testing.assert_array_equal(product, [7, np.nan])
    assert client.put("A", frame[["flag"]].assign(small=pd.array([1, -2], "Int8"))).storage == np.int8

    faulty = frame.assign(
        city=["a", "b"], day=pd.to_datetime(["2020-01-01", None]), digits=["1", "2"], kind=pd.Categorical(["u", "v"])
    )
    with pytest.raises(prorata.InputError, match="under 'city' .*'day' .*'digits' .*'kind' .*get_dummies"):
        client.put("A", faulty)


def test_reprs_read_as_the_commands_output_and_names_stay_text(trio, client):
    assert repr(client.ls()) == "[]" and repr(client) == f"<cluster at {str(trio.file)!r}>"
    client.put(ODD_NAME, np.ones((20, 3), np.int8)) @ np.ones(3)
    status, report, listed = client.status(), client.last_report, client.ls()
    assert ODD_NAME in repr(listed) and "20 x 3  float64 held as int8" in repr(listed)
    assert "<img" not in listed._repr_html_() and "&lt;img" in listed._repr_html_()
    assert repr(status).splitlines()[-1] == "3 of 3 up, settled" and status._repr_html_().count("<tr>") == 4
    assert repr(report).split()[:5] == ["agent", "share", "rows", "time", "n0"] and "<td" in report._repr_html_()
    agent = status.agents[0]
    parts = listed[0], agent, agent.block_times, report.agents[0], report.timing, client.rebalance(ODD_NAME)
    assert not any("object at" in repr(part) or "\n" in repr(part) for part in parts)


def test_long_calls_show_their_progress_and_can_be_cancelled_from_there(make_cluster, capsys):
    cluster = make_cluster([{"cpu_limit": 0.002}] * 2)
    cluster.up()
    seen = []

    def cancel_once_it_computes(state):
        seen.append(state)
        if state.phase == "computing":
            raise TimeoutError

    with prorata.connect(cluster.file) as client:
        with pytest.raises(TimeoutError), prorata.progress(cancel_once_it_computes):
            client.multiply(*slow_operands())
        shown = len(seen)
        stored = client.put("A", np.eye(3), progress=True)
        assert capsys.readouterr().err.startswith("\r") and 0 <= seen[-1].fraction <= 1
        prorata.pca(stored, 1)
        assert len(seen) == shown and capsys.readouterr().err == ""


def test_only_warnings_about_the_result_are_python_warnings_too(client, make_cluster, caplog):
    with pytest.warns(prorata.ResultWarning, match="rounding to float16") as caught:
        client.put("A", [[0.1]], storage=np.float16)
    assert caught[0].filename == __file__ and "rounding to float16" in caplog.text
    with pytest.warns(prorata.ResultWarning, match="overflows"):
        client.put("A", [[1e200]]) @ [1e200]
    halved = make_cluster(2)
    halved.up()
    halved.kill(1)
    with warnings.catch_warnings(), prorata.connect(halved.file) as fragile:
        warnings.simplefilter("error")
        fragile.put("A", np.eye(2))
    assert "left out 'n1'" in caplog.text
