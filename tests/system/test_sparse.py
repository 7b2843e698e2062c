"""Sparse matrices in Python and on the command line, on real processes. SciPy is the reference."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
from scipy.sparse.linalg import svds

import prorata
from helpers import operands, peak_bytes, save
from rig.cluster import BUILD, PROGRAM

EXAMPLES = Path(__file__).resolve().parents[2] / "python/examples"


def graph(rows=300, columns=200, dtype=np.float64, seed=0):
    """Some rows are empty and a few are full."""
    generator = np.random.default_rng(seed)
    density = generator.choice([0, 0.02, 0.1, 1], (rows, 1), p=[0.2, 0.5, 0.28, 0.02])
    values = generator.integers(1, 100, (rows, columns)) * (generator.random((rows, columns)) < density)
    return sp.csr_matrix((values * (1 - 2j) if np.dtype(dtype).kind == "c" else values).astype(dtype))


def assert_same(found, expected):
    assert sp.issparse(found) and found.format == "csr" and found.has_canonical_format
    np.testing.assert_array_equal(found.toarray(), expected.toarray())


def assert_close(found, expected):
    assert isinstance(found, np.ndarray) and found.shape == expected.shape
    atol = 256 * np.finfo(found.dtype).eps * np.abs(expected[np.isfinite(expected)]).max(initial=0)
    np.testing.assert_allclose(found, expected, rtol=0, atol=atol)


def assert_acts_like(client, stored, a):
    x, y = operands(a.shape[1], a.shape[0], 3)[0][:, :3], operands(1, a.shape[0], None)[1]
    assert_close(stored @ x, a @ x)
    assert_close(stored.T @ y, a.T @ y)
    assert_close(client[stored.name].H @ y, a.conj().T @ y)
    assert_same(stored.tocsr(), a)
    np.testing.assert_array_equal(stored.get(), a.toarray())


@pytest.mark.parametrize("kind", [sp.csr_matrix, sp.csc_matrix, sp.coo_matrix, sp.bsr_matrix, sp.lil_matrix,
                                  sp.dok_matrix, sp.dia_matrix, sp.csr_array, sp.csc_array, sp.coo_array])
def test_every_kind_of_scipy_matrix(client, kind):
    a, x = graph(60, 30), operands(1, 30, 4)[1]
    stored = client.put("S", kind(a))
    assert stored.nnz == kind(a).tocsr().nnz
    assert_acts_like(client, stored, a)
    assert_close(client.multiply(kind(a), x), a @ x)
    assert_close(client.multiply(x.T, kind(a.T)), (a @ x).T)


@pytest.mark.parametrize("dtype, storage", [
    ("float64", "float64"), ("float32", "float32"), ("int8", "int8"), ("uint8", "uint8"), ("bool", "uint8"),
    ("int64", "float64"), ("complex128", "float64"), ("complex64", "float32")])
@pytest.mark.parametrize("options", [{}, {"axis": 1}, {"transpose": True}], ids=str)
def test_every_type_of_entry(client, dtype, storage, options):
    a = graph(dtype=dtype)
    stored = client.put("S", a, **options)
    assert (stored.storage, stored.nnz) == (storage, a.nnz)
    assert_acts_like(client, stored, a)
    x = operands(1, 200, None)[1] * 1j
    assert_close(client.multiply(a, x), a @ x)


@pytest.mark.parametrize("kind", [sp.csr_matrix, sp.csc_matrix])
@pytest.mark.parametrize("index_type", [np.int32, np.int64])
def test_unsorted_duplicates_and_explicit_zeros_leave_the_callers_arrays_alone(client, kind, index_type):
    a = kind((np.array([100, 2, 100, 0, 5], np.int8), [2, 0, 2, 1, 1], [0, 3, 3, 5]), (3, 3))
    a.indices, a.indptr = a.indices.astype(index_type), a.indptr.astype(index_type)
    for array in (a.data, a.indices, a.indptr):
        array.flags.writeable = False
    expected = np.array([[2, 0, 200], [0, 0, 0], [0, 5, 0]])
    expected = expected if kind is sp.csr_matrix else expected.T
    stored = client.put("S", a)
    assert (stored.nnz, stored.storage) == (3, np.float64)  # 200 is beyond int8
    np.testing.assert_array_equal(stored.get(), expected)
    np.testing.assert_array_equal(client.multiply(a, np.eye(3)), expected)
    assert (a.data.tolist(), a.indices.tolist()) == ([100, 2, 100, 0, 5], [2, 0, 2, 1, 1])


def test_repeated_coordinates_of_small_integers_do_not_wrap_round(client):
    a = sp.coo_matrix((np.array([200, 100, 1], np.uint8), ([0, 0, 1], [0, 0, 1])))
    assert client.multiply(a, np.ones(2)).tolist() == client.put("S", a).get().diagonal().tolist() == [300, 1]
    assert a.data.tolist() == [200, 100, 1]


def test_a_long_row_overflows_only_if_its_sum_does(client):
    a = sp.csr_matrix(np.array([[1e38] * 8 + [-1e38] * 8, [1e38] * 16], np.float32))
    for product in (client.multiply, lambda a, x: client.put("S", a) @ x):
        assert product(a, np.ones(16, np.float32)).tolist() == [0, np.inf]
        assert len(client.last_report.warnings) == 1 and "overflow" in client.last_report.warnings[0]


@pytest.mark.parametrize("shape", [(50, 7), (0, 4), (4, 0)])
def test_no_entries_at_all(client, shape):
    stored = client.put("S", sp.csr_matrix(shape))
    assert stored.nnz == 0 and stored.tocsr().shape == shape
    np.testing.assert_array_equal(stored @ np.full(shape[1], np.nan), np.zeros(shape[0]))
    np.testing.assert_array_equal(stored.T @ np.ones(shape[0]), np.zeros(shape[1]))
    np.testing.assert_array_equal(client.multiply(sp.coo_matrix(shape), np.ones(shape[1])), np.zeros(shape[0]))


@pytest.mark.parametrize("name, values, message", [
    ("indices", [0, 3], "column 3"), ("indices", [0, -1], "column -1"), ("indptr", [0, 2, 1], "ends before"),
    ("indptr", [0, 1, 3], "do not suit"), ("indptr", [0, 1], "do not suit")])
def test_broken_indices_are_refused(client, name, values, message):
    a = sp.csr_matrix(np.eye(2, 3))
    setattr(a, name, np.array(values, np.int32))
    for use in (lambda: client.put("S", a), lambda: client.multiply(a, np.ones(3))):
        with pytest.raises(prorata.InputError, match=message):
            use()


def test_non_finite_entries_meet_only_what_is_listed(client):
    a = graph()
    a.data[[3, 50, 400, 401]] = np.inf, np.nan, 0, 1e-320
    x, y = operands(200, 300, 3)[0][:, :3].copy(), operands(1, 300, 3)[1]
    x[a.indices[400], 0], x[7, 1], x[9, 1], y[5:200:7, 0], y[11, 2] = np.inf, np.nan, -np.inf, -np.inf, np.nan
    stored = client.put("S", a)
    assert np.isfinite(a @ x)[:, 1].any()
    assert_close(stored @ x, a @ x)
    assert_close(client.multiply(a, x), a @ x)
    assert_close(stored.T @ y, a.T @ y)
    assert stored.tocsr().data.tobytes() == a.data.tobytes()


@pytest.mark.parametrize("axis", [0, 1])
def test_pieces_appends_and_indexing(client, axis):
    a = graph()
    parts = [a[first:first + 50] if axis == 0 else a[:, first:first + 50] for first in range(0, a.shape[axis], 50)]
    stored = client.put("S", iter(parts[:-2]), axis=axis, storage="float16")
    stored = stored.append(parts[-2].tocoo()).append(parts[-1].toarray())
    assert (stored.nnz, stored.storage) == (a.nnz, np.float16)
    assert_acts_like(client, stored, a)
    for key in (slice(10, 20), [7, 3, 7], 4, slice(5, 5), (slice(None, None, -3), slice(20, 90)), (..., [199, 0])):
        assert_same(stored[key].sorted_indices(), a[(slice(None), key[1])] if key == (..., [199, 0]) else a[key])
    assert stored[299, 7] == a[299, 7]
    assert_same(stored.T[3:9], a.T.tocsr()[3:9])


def test_a_matrix_is_held_the_other_way_if_asked(client):
    a = graph()
    assert client.put("S", a.toarray(), sparse=True).nnz == a.nnz
    dense = client.put("D", a, sparse=False).append(a)
    assert dense.nnz is None
    assert_same(dense.tocsr(), sp.vstack([a, a]))
    with pytest.raises(prorata.InputError, match="row 2, column 200"):
        client.put("S", sp.csr_matrix(([1, 0.5], ([0, 1], [5, 199]))), storage="int8")


def test_products_with_stored_operands_and_in_waves(client):
    a, b = graph(), operands(200, 300, None)[0]
    sparse, wide, thin = client.put("S", a), client.put("wide", b), client.put("thin", b[:, :4])
    assert_close((sparse @ wide).get(), a @ b)
    assert_close((sparse @ thin).get(), a @ b[:, :4])
    assert_close((wide @ sparse).get(), b @ a)
    assert_close((sparse.T @ sparse).get(), (a.T @ a).toarray())
    assert_close(client.multiply(a, thin), a @ b[:, :4])
    assert_close(client.multiply(a, b, memory=1 << 18), a @ b)
    assert_close(client.multiply(b, a, memory=1 << 18), b @ a)
    assert_close(sparse @ a.T, (a @ a.T).toarray())
    np.testing.assert_allclose(svds(sparse, 3)[1], svds(a, 3)[1], rtol=1e-9)


@pytest.mark.memory
def test_nothing_is_of_size_rows_times_columns(trio, client):
    side = 1_000_000
    generator = np.random.default_rng(0)
    a = sp.coo_matrix((generator.random(side), generator.integers(0, side, (2, side))), (side, side))
    x = generator.random(side)
    sp.save_npz(trio.folder / "big.npz", a, compressed=False)
    out, common = trio.folder / "y.npy", ("-c", trio.file)
    assert peak_bytes(PROGRAM, "put", "S", trio.folder / "big.npz", *common) < 300 << 20
    for left, flags, expected in (("@S", [], a @ x), ("@S", ["--transpose"], a.T @ x),
                                  (trio.folder / "big.npz", ["--transpose"], a.T @ x)):
        assert peak_bytes(PROGRAM, "multiply", left, *save(trio.folder, x=x), "-o", out, *flags, *common) < 300 << 20
        assert_close(np.load(out), expected)


@pytest.mark.memory
def test_a_gram_matrix_needs_only_a_chunk_of_its_operand_dense(trio, client):
    a = sp.random(60_000, 600, 0.003, "csr", random_state=np.random.default_rng(0))  # 275 MiB if it were dense
    client.put("S", a)
    out = trio.folder / "gram.npy"
    assert peak_bytes(PROGRAM, "multiply", "@S", "@S", "--transpose", "-o", out, "-c", trio.file) < 250 << 20
    assert_close(np.load(out), (a.T @ a).toarray())


def test_scipy_is_not_needed_for_a_stored_sparse_matrix(trio, client):
    client.put("S", sp.eye(3))
    code = f"""import sys; sys.modules["scipy"] = None; import prorata
S = prorata.connect({str(trio.file)!r})["S"]; print(S @ [1, 2, 3], S.get().trace()); S.tocsr()"""
    done = subprocess.run([sys.executable, "-c", code], env={"PYTHONPATH": BUILD / "python"}, capture_output=True)
    assert done.stdout == b"[1. 2. 3.] 3.0\n" and b"needs SciPy" in done.stderr


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
def test_files_go_in_and_come_back_sparse(trio, client, monkeypatch, dtype):
    monkeypatch.chdir(trio.folder)
    a = graph(dtype=dtype)
    scipy.io.mmwrite("top.mtx", a[:100])
    sp.save_npz("rest.npz", a[100:].tocsc())
    stored = trio.report("put", "S", "top.mtx", "rest.npz")
    assert (stored["sparse"], stored["nonzeros"], stored["shape"]) == (True, a.nnz, [300, 200])
    assert trio.report("append", "S", "top.mtx")["nonzeros"] == a.nnz + a[:100].nnz
    for name, load in (("out.npz", sp.load_npz), ("out.mtx", scipy.io.mmread)):
        trio.report("get", "S", "--rows", "5:300", "-o", name)
        assert_same(load(name).tocsr(), a[5:])
    trio.report("get", "S", "--rows", ":300", "-o", "out.npy")
    np.testing.assert_array_equal(np.load("out.npy"), a.toarray())


def test_a_coordinate_file_works_wherever_a_dense_one_does(trio, client, monkeypatch):
    monkeypatch.chdir(trio.folder)
    a, b = graph(80, 80), operands(80, 80, None)[0]
    scipy.io.mmwrite("a.mtx", a)
    scipy.io.mmwrite("full.mtx", sp.coo_matrix(b))
    save(trio.folder, b=b)
    assert trio.report("put", "S", "a.mtx", "--transpose")["sparse"]
    for words, is_sparse in (("a.mtx --dense", False), ("b.npy --sparse", True), ("full.mtx", False)):
        stored = trio.report("put", "B", *words.split())
        assert (stored["sparse"], stored["nonzeros"] is not None) == (is_sparse, is_sparse)
    sp.save_npz("huge.npz", sp.eye(2_000_000, format="csr"), compressed=False)
    assert "a matrix of 29.1 TiB" in trio.run("put", "B", "huge.npz", "--dense").stderr
    values = {"a.mtx": a.toarray(), "@S": a.toarray(), "b.npy": b, "@B": b}
    for left in values:
        for right in values:
            trio.report("multiply", left, right, "-o", "c.npz")
            assert_close(np.load("c.npz")["arr_0"], values[left] @ values[right])
    assert trio.report("put", "S", "a.mtx", "--drop", "2")["sparse"]
    np.testing.assert_array_equal(client.get("S"), np.delete(a.toarray(), 1, 1))
    scipy.io.mmwrite("table.mtx", sp.coo_matrix(np.column_stack([b[:, :2], b[:, :2] @ [2, 3]])))
    assert list(trio.report("regress", "table.mtx", "--target", "3")["coefficients"].values()) == pytest.approx([2, 3])


def test_the_examples(trio, tmp_path):
    def output(example, matrix):
        scipy.io.mmwrite(tmp_path / "a.mtx", matrix)
        command = [sys.executable, EXAMPLES / example, tmp_path / "a.mtx", trio.file]
        return subprocess.check_output(command, env={"PYTHONPATH": BUILD / "python"}, text=True)

    # All others link to node 1, which links to none. With damping d, its rank is (1 + 4 d) / (5 + 4 d).
    star = sp.coo_matrix((np.ones(4), ([1, 2, 3, 4], [0] * 4)), (5, 5))
    assert f"node 1: {4.4 / 8.4:.6f}" in output("pagerank.py", star)
    springs = sp.diags([-1, 2, -1], [-1, 0, 1], (9, 9))
    assert "largest displacement 12.5\n" in output("stiffness_cg.py", springs)
