"""`pca` against a dense SVD."""

import contextlib
import json
import signal
import subprocess
import xml.etree.ElementTree as xml

import numpy as np
import pytest
import scipy.sparse

import prorata
from helpers import ODD_NAME, SLOW, peak_bytes, running, save, wait_for
from rig.cluster import BUILD, PROGRAM, run


def planted(rows, columns, seed=0):
    """Five strong directions over noise, and means that are larger than either."""
    generator = np.random.default_rng(seed)
    signal_part = (generator.standard_normal((rows, 5)) * [9, 7, 5, 3, 2]) @ generator.standard_normal((5, columns))
    return signal_part / 3 + generator.standard_normal((rows, columns)) + generator.uniform(20, 40, columns)


def with_spectrum(rows, values, seed=0):
    generator = np.random.default_rng(seed)
    left, right = (np.linalg.qr(generator.standard_normal((size, len(values))))[0] for size in (rows, len(values)))
    return (left * values) @ right.T


def assert_matches_svd(fit, a, center=True, scale=False, tolerance=1e-9):
    b = a.astype(float) - (a.mean(axis=0, dtype=float) if center else 0)
    b /= a.std(axis=0, ddof=1, dtype=float) if scale else 1
    k = len(fit.singular_values)
    _, values, components = np.linalg.svd(b, full_matrices=False)
    components = components[:k] * np.sign(components[range(k), abs(components[:k]).argmax(axis=1)])[:, None]
    assert fit.converged and fit.singular_values == pytest.approx(values[:k], rel=tolerance)
    assert fit.explained_variance == pytest.approx(values[:k] ** 2 / (len(a) - 1), rel=2 * tolerance)
    assert fit.explained_variance_ratio == pytest.approx(values[:k] ** 2 / (values**2).sum(), rel=2 * tolerance)
    np.testing.assert_allclose(fit.components, components, atol=1e3 * tolerance)
    np.testing.assert_allclose(fit.scores, b @ fit.components.T, atol=tolerance * values[0])


@pytest.mark.parametrize("storage", [np.float64, np.float32, np.float16, np.int8, np.uint8])
@pytest.mark.parametrize("shape, axis", [((8300, 70), 0), ((60, 900), 0), ((8300, 45), 1), ((90, 45), 1)])
def test_every_storage_type_tall_or_wide_and_by_rows_or_columns(client, storage, shape, axis):
    a = planted(*shape).clip(0, 127).astype(storage)
    stored = client.put("A", np.array_split(a, 3, axis), axis=axis, dtype=np.float64)
    assert_matches_svd(prorata.pca(stored, 4), a)
    assert_matches_svd(prorata.pca(stored, 3, scale=True), a, scale=True)
    assert_matches_svd(prorata.pca(stored.T, 2, center=False), a.T, center=False)


def test_float32_products_give_float32s_accuracy(client):
    a = planted(3000, 80).astype(np.float32)
    assert_matches_svd(prorata.pca(client.put("A", a), 4), a, tolerance=1e-5)


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("rows", [300, 6000])
def test_a_sparse_matrix_is_centred_without_being_filled(client, rows, axis):
    a = planted(rows, 40) * (np.random.default_rng(1).random((rows, 40)) < np.linspace(0.05, 1, 40))
    stored = client.put("S", scipy.sparse.csr_matrix(a), axis=axis)
    assert_matches_svd(prorata.pca(stored, 3), a)
    fit = prorata.pca(stored, 1, scale=True, center=False)
    assert_matches_svd(fit, a, scale=True, center=False)
    for rows_again in (stored, scipy.sparse.csr_matrix(a), a):
        np.testing.assert_allclose(fit.transform(rows_again), fit.scores, atol=1e-9)


@pytest.mark.memory
def test_a_huge_sparse_file_is_never_made_dense(tmp_path):
    side = 200_000  # 300 GiB if it were dense
    values = 1 + 100 / np.arange(1, side + 1)
    scipy.sparse.save_npz(tmp_path / "a.npz", scipy.sparse.diags(values).tocsr())
    assert peak_bytes(PROGRAM, "pca", tmp_path / "a.npz", "-k", 3, "-o", tmp_path / "s.npy", "--agents", 2) < 400 << 20
    assert np.linalg.norm(np.load(tmp_path / "s.npy"), axis=0) == pytest.approx(values[:3], rel=1e-4)


def test_an_appended_matrix_and_its_earlier_handle_each_have_their_own_means(client):
    a = planted(900, 20) + np.repeat([0, 5, 50], 300)[:, None]
    first = client.put("A", a[:300]).append(a[300:600])
    whole = first.append(a[600:])
    for _ in range(2):
        assert_matches_svd(prorata.pca(first, 2), a[:600])
        assert_matches_svd(prorata.pca(whole, 2), a)
        client.rebalance("A")  # which merges the segments


def test_merged_groups_of_columns_keep_the_means_of_the_columns(client):
    a = planted(1100, 1100)  # square, so that the means of the rows would pass for them
    client.put("A", a[:, :550], axis=1).append(a[:, 550:])
    assert client.rebalance("A").matrix.segments == 1
    assert_matches_svd(prorata.pca(client["A"], 2), a)


@pytest.mark.parametrize(
    "values",
    [np.ones(400), np.linspace(1, 0.99, 400), np.linspace(1, 0, 500), np.repeat([2, 1], [30, 370]),
     0.1 ** np.arange(60)],
    ids=["equal", "nearly equal", "even", "a plateau", "falling fast"],
)
def test_singular_values_are_right_whatever_the_spectrum(client, values):
    a = with_spectrum(700, values)
    fit = prorata.pca(client.put("A", a), 10, center=False)
    assert fit.converged and fit.singular_values == pytest.approx(values[:10], rel=1e-6, abs=0)
    np.testing.assert_allclose(fit.components @ fit.components.T, np.eye(10), atol=1e-12)
    left = fit.scores / fit.singular_values
    residuals = np.linalg.norm(a.T @ left - fit.components.T * fit.singular_values, axis=0)
    large = fit.singular_values > 1e-3
    assert residuals[large] == pytest.approx((fit.residuals * fit.singular_values)[large], abs=1e-11)


@pytest.mark.parametrize("factor", [1e-140, 1e140])
def test_tiny_and_huge_data(client, factor):
    fit = prorata.pca(planted(300, 30) * factor, 3, cluster=client)
    unscaled = prorata.pca(planted(300, 30), 3, cluster=client)
    assert fit.singular_values / factor == pytest.approx(unscaled.singular_values)
    assert client.ls() == []


def test_signs_do_not_depend_on_the_seed_and_one_seed_repeats(client):
    stored = client.put("A", planted(400, 100))
    fits = [prorata.pca(stored, 5, seed=seed) for seed in range(4)]
    for fit in fits[1:]:
        np.testing.assert_allclose(fit.components, fits[0].components, atol=1e-6)
    pair = client.put("B", planted(400, 2))  # scaled, its components have entries of one size
    fits = [prorata.pca(pair, 2, scale=True, seed=seed) for seed in range(8)]
    assert {tuple(np.sign(fit.components[:, 0])) for fit in fits} == {(1, 1)}
    with pytest.warns(prorata.ResultWarning, match="not converged after 1 iteration"):
        one, same, other = (prorata.pca(stored, 5, seed=seed, iterations=1) for seed in (7, 7, 8))
    assert not one.converged and np.allclose(one.components, same.components, rtol=0, atol=1e-12)
    assert not np.allclose(one.components, other.components, rtol=0, atol=1e-3)


@pytest.mark.parametrize("shape", [(500, 60), (40, 300), (500, 6)])
def test_components_beyond_the_rank_are_zero_orthonormal_and_repeatable(client, shape):
    generator = np.random.default_rng(0)
    a = generator.standard_normal((shape[0], 3)) @ generator.standard_normal((3, shape[1])) + 100
    with pytest.warns(prorata.ResultWarning, match="rank 3"):
        fit, again = (prorata.pca(a, 6, cluster=client) for _ in range(2))
    assert fit.converged and fit.singular_values[:3] == pytest.approx(np.linalg.svd(a - a.mean(axis=0))[1][:3])
    assert not fit.singular_values[3:].any() and not fit.scores[:, 3:].any()
    np.testing.assert_allclose(fit.components @ fit.components.T, np.eye(6), atol=1e-12)
    np.testing.assert_allclose(fit.components, again.components, atol=1e-9)


@pytest.mark.parametrize("rows", [50, 3000])
def test_constant_columns_take_no_part_and_are_named(client, rows):
    a = planted(rows, 8)
    with pytest.warns(prorata.ResultWarning, match="2 columns are constant.*'8', '9'"):
        fit = prorata.pca(np.column_stack([a, np.full(rows, 1e9 + 0.1), np.zeros(rows)]), 3, scale=True, cluster=client)
    assert not fit.components[:, 8:].any()
    expected = prorata.pca(a, 3, scale=True, cluster=client)
    assert fit.explained_variance_ratio == pytest.approx(expected.explained_variance_ratio)


@pytest.mark.parametrize("rows", [50, 3000])
def test_data_that_have_no_components_are_refused_with_the_reason(client, rows):
    a = planted(rows, 8)
    gaps = a.copy()
    gaps[7, 2], gaps[9, 5] = np.nan, -np.inf
    for data, k, why in [
        (gaps, 2, "column '2' is nan in row 7.*'5'"),
        (scipy.sparse.csr_matrix(gaps), 2, "column '2' is nan in row 7.*'5'"),
        (a * 1e200, 2, "overflows"),
        (a, 9, "ask for 1 to 8"),
        (a, 0, "1 or more"),
        (a[:1], 1, "two rows"),
        (np.ones((rows, 3)), 1, "every column is constant"),
        (a * 1j, 1, "complex"),
    ]:
        with pytest.raises(prorata.InputError, match=why):
            prorata.pca(data, k, cluster=client)
    assert client.ls() == []


def test_the_command_writes_scores_components_a_table_and_plots(trio, tmp_path):
    a = planted(300, 12)
    data = tmp_path / (ODD_NAME.replace("/", "") + ".csv")
    header = "a,b,c,d,e,f,g,h,i,j,k,l,one"
    np.savetxt(data, np.column_stack([a, np.ones(300)]), delimiter=",", header=header, comments="")
    flags = ["-o", tmp_path / "s.npy", "--components", tmp_path / "c.csv", "--plot", tmp_path / "p.svg"]
    found = trio.report("pca", data, "-k", 3, *flags)
    values = np.linalg.svd(a - a.mean(axis=0))[1]
    assert found["singular_values"] == pytest.approx(values[:3]) and found["converged"] and found["products"] > 2
    assert found["explained_variance"] == pytest.approx(values[:3] ** 2 / 299) and "'one'" in found["warnings"][0]
    components = np.loadtxt(tmp_path / "c.csv", delimiter=",")[:, :12]
    np.testing.assert_allclose(np.load(tmp_path / "s.npy"), (a - a.mean(axis=0)) @ components.T, atol=1e-9)
    drawing = xml.parse(tmp_path / "p.svg").getroot()
    assert len(drawing.findall(".//{*}circle")) == 300 and len(drawing.findall(".//{*}rect/{*}title")) == 3
    assert drawing.find(".//{*}img") is None and trio.report("ls")["matrices"] == []

    trio.report("put", "A", *save(tmp_path, a=a))
    table = trio.run("pca", "@A", "-k", 1, "--plot", tmp_path / "p.html").stdout
    share = f"{100 * found['explained_variance_ratio'][0]:.2f}%"
    assert table.splitlines()[1].split()[-2:] == [share, share] and share in (tmp_path / "p.html").read_text()
    trio.report("rm", "A")


def test_the_command_refuses_bad_requests_and_writes_nothing(tmp_path):
    (data,) = save(tmp_path, a=np.array([[1, 2], [3, np.inf], [0, 1]]))
    for flags, why in [
        (["-k", 3], "ask for 1 to 2"),
        (["-k", 1], "column '2' is inf in row 2"),
        (["-k", 1, "--plot", tmp_path / "p.png"], ".svg"),
        (["-k", 1, "--components", data], "input"),
        (["-k", 1, "--components", tmp_path / "s.npy"], "of its own"),
    ]:
        done = run("pca", data, *flags, "-o", tmp_path / "s.npy", "--agents", 2)
        assert done.returncode == 2 and why in done.stderr
    assert [file.name for file in tmp_path.iterdir()] == ["a.npy"]


def test_an_agent_that_is_lost_between_iterations_changes_only_rounding(make_cluster):
    cluster = make_cluster(4)
    cluster.up()
    a = planted(2000, 200)
    phases = []

    def kill_one(state):
        phases.append(state.phase)
        if state.phase.startswith("iteration 2,"):
            cluster.kill(1)

    with prorata.connect(cluster.file) as client:
        assert_matches_svd(prorata.pca(client.put("A", a), 5, progress=kill_one), a)
    assert len(cluster.pids()) == 3 and phases[-1].startswith("iteration")


@pytest.mark.parametrize("is_interrupted", [False, True])
def test_the_command_outlasts_a_kill_and_ctrl_c_leaves_nothing_stored(make_cluster, is_interrupted):
    cluster = make_cluster([SLOW] * 3)
    cluster.up()
    a = np.random.default_rng(0).standard_normal((3000, 300))
    command = [PROGRAM, "pca", *save(cluster.folder, a=a), "-k", 2, "--json", "-c", cluster.file]
    with contextlib.ExitStack() as stack:
        job = stack.enter_context(running(*command, stdout=subprocess.PIPE))
        with prorata.connect(cluster.file) as client:
            wait_for(client.ls)
        job.send_signal(signal.SIGINT) if is_interrupted else cluster.kill(0)
        printed = job.communicate(timeout=120)[0]
    assert job.returncode == (-signal.SIGINT if is_interrupted else 0) and cluster.report("ls")["matrices"] == []
    if not is_interrupted:
        assert json.loads(printed)["singular_values"] == pytest.approx(np.linalg.svd(a - a.mean(axis=0))[1][:2])


def test_the_cpp_library_has_pca_and_regression(trio):
    done = subprocess.run([BUILD / "tests/library_analysis", trio.file], capture_output=True, text=True, check=True)
    assert done.stdout == "5 1 2\n" and trio.report("ls")["matrices"] == []
