"""Matrices that are put in pieces, grown, read in part, transposed or complex, on real processes."""

import gc
import gzip
import itertools
import os
import pty
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.io
from scipy.sparse.linalg import lsqr, svds

import prorata
from helpers import is_empty, operands, peak_bytes, running, save, wait_for
from rig.cluster import PROGRAM

CLIENT_BYTES_MAX = 256 << 20


def genotypes(rows, columns, seed=0):
    return np.random.default_rng(seed).integers(0, 3, (rows, columns), dtype=np.int8)


def complex_matrix(rows, columns, dtype=np.complex128, seed=0):
    return operands(rows, 2 * columns, 1, seed=seed)[0].view(complex).astype(dtype)


class DataSet:
    """Like one of HDF5: it can be sliced, and nothing else."""

    def __init__(self, values):
        self.shape, self.dtype, self._values, self.largest = values.shape, values.dtype, values, 0

    def __getitem__(self, key):
        self.largest = max(self.largest, self._values[key].size)
        return self._values[key].copy()


@pytest.mark.parametrize("axis", [0, 1])
def test_files_of_several_formats_are_stacked_appended_to_and_read_in_part(trio, client, monkeypatch, axis):
    monkeypatch.chdir(trio.folder)
    parts = [operands(40, 40, 1, seed=seed)[0] for seed in range(5)]
    np.save("0.npy", np.asfortranarray(parts[0]))
    np.savetxt("1.csv.gz", parts[1], delimiter=",", fmt="%.17e")
    scipy.io.mmwrite("2.mtx", parts[2], precision=17)
    save(trio.folder, more=parts[3], line=parts[4][0])
    stored = trio.report("put", "A", "0.npy", "1.csv.gz", "2.mtx", "--axis", axis)
    assert (stored["shape"], stored["axis"]) == ([40, 120] if axis else [120, 40], axis)
    trio.report("append", "A", "more.npy", "line.npy")
    a = np.concatenate([*parts[:4], np.expand_dims(parts[4][0], axis)], axis)
    for rows, chosen in ((":", np.s_[:]), ("10:30", np.s_[10:30]), ("-3:", np.s_[-3:]), ("9:2", np.s_[9:2])):
        trio.report("get", "A", "--rows", rows, "-o", "back.npy")
        assert np.array_equal(np.load("back.npy"), a[chosen])
    np.save("y.npy", a[:, :2])
    trio.report("multiply", "@A", "y.npy", "--transpose", "-o", "z.npy")
    assert np.load("z.npy") == pytest.approx(a.T @ a[:, :2])
    trio.report("multiply", "@A", "@A", "--transpose", "-o", "z.npy")
    assert np.load("z.npy") == pytest.approx(a.T @ a)
    trio.report("multiply", "y.npy", "@A", "--transpose", "-o", "z.npy")
    assert np.load("z.npy") == pytest.approx(a[:, :2].T @ a)
    assert trio.report("rebalance", "A")["segments"] == 1


def test_a_file_that_does_not_fit_is_named_and_the_old_version_stays(trio, client, monkeypatch):
    monkeypatch.chdir(trio.folder)
    save(trio.folder, a=genotypes(50, 8), wide=genotypes(20, 9), floats=np.full((5, 8), 0.5))
    (trio.folder / "line.gz").write_bytes(gzip.compress(b"1," * (1 << 20)) * 30)
    trio.report("put", "A", "a.npy")
    for words, said in (
        (["put", "A", "a.npy", "wide.npy"], "wide.npy is 20 x 9 int8, but a.npy is 50 x 8 int8"),
        (["put", "A", "a.npy", "floats.npy"], "floats.npy is 5 x 8 float64, but a.npy is 50 x 8 int8"),
        (["put", "A", "a.npy", "a.npy", "--axis", "1", "--skip-incomplete"], "do not belong together"),
        (["put", "A", "line.gz", "--expand-to", "40MiB"], "unpacks to more than 40"),
        (["put", "A", "a.npy", "none.npy"], "none.npy: cannot read"),
        (["append", "A", "wide.npy"], "wide.npy is 20 x 9 int8, but 'A' is 50 x 8 int8"),
        (["append", "A", "a.npy", "floats.npy"], "floats.npy: int8 holds only"),
        (["append", "B", "a.npy"], "no matrix is stored"),
        (["get", "A", "--rows", "5", "-o", "b.npy"], "FIRST:END"),
    ):
        done = trio.run(*words)
        assert done.returncode == 2 and said in done.stderr
    assert np.array_equal(client.get("A"), genotypes(50, 8))


@pytest.mark.memory
def test_the_client_stays_small_while_it_puts_and_gets_a_large_matrix(trio, client, monkeypatch):
    monkeypatch.chdir(trio.folder)
    tile = genotypes(1000, 4000)
    large = np.lib.format.open_memmap("large.npy", "w+", np.int8, (80_000, 4000))
    large.reshape(80, 1000, 4000)[:] = tile
    large.flush()
    assert large.nbytes > CLIENT_BYTES_MAX
    assert peak_bytes(PROGRAM, "put", "A", "large.npy", "-c", trio.file) < CLIENT_BYTES_MAX
    assert peak_bytes(PROGRAM, "get", "A", "--dtype", "int8", "-o", "back.npy", "-c", trio.file) < CLIENT_BYTES_MAX
    assert np.array_equal(np.load("back.npy", mmap_mode="r"), large)
    script = f"import numpy, prorata; prorata.connect('{trio.file}').put('A', numpy.load('large.npy', 'r'), axis=1)"
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    assert peak_bytes(sys.executable, "-c", script, env=environment) < CLIENT_BYTES_MAX
    assert np.array_equal(client["A"][79_000:], tile)
    os.remove("large.npy")
    os.remove("back.npy")

    text = "".join(",".join(map(str, row)) + "\n" for row in tile).encode()
    packed = gzip.compress(text, 1) * 10  # 320 MB as float64
    with open("large.csv.gz", "wb+") as file:
        file.write(packed)
    with running("cat", "large.csv.gz", stdout=subprocess.PIPE) as cat:
        words = PROGRAM, "put", "A", "-", "--storage", "int8", "-c", trio.file
        assert peak_bytes(*words, stdin=cat.stdout) < CLIENT_BYTES_MAX
    assert client["A"].shape == (10_000, 4000) and np.array_equal(client["A"][-1000:], tile)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_put_shows_its_progress_and_leaves_nothing_if_it_is_ended_halfway(trio, client, number):
    header = {"descr": "|i1", "fortran_order": False, "shape": (100_000, 1000)}
    terminal, errors = pty.openpty()
    with running(PROGRAM, "put", "A", "-", "-c", trio.file, stdin=subprocess.PIPE, stderr=errors) as put:
        np.lib.format.write_array_header_1_0(put.stdin, header)
        put.stdin.write(genotypes(70_000, 1000).tobytes())
        put.stdin.flush()
        assert not is_empty(trio)
        assert b"uploading" in os.read(terminal, 1 << 16)
        put.send_signal(number)
        assert put.wait(60) == -number
    os.close(terminal)
    os.close(errors)
    wait_for(lambda: is_empty(trio))
    assert list(client) == []


def test_python_puts_iterators_lists_and_data_sets(client):
    a = genotypes(3000, 3000)
    data_set = DataSet(a)
    for source, axis in ((iter(np.split(a, 3)), 0), (np.hsplit(a, 2), 1), (data_set, 0), (data_set, 1), (iter(a), 0)):
        stored = client.put("A", source, axis=axis)
        assert stored.storage == np.int8 and np.array_equal(stored.get(np.int8), a)
    assert data_set.largest < a.size / 2
    assert client.put("A", DataSet(a[:0])).shape == (0, 3000)
    assert client.put("A", [[1, 2], [3, 4]]).shape == (2, 2)
    assert client.put("A", [np.ones((2, 2), int)] * 2, dtype=np.float32).storage == np.float32

    def failing():
        yield from [a] * 5
        raise OSError("the disk is gone")

    with pytest.raises(OSError, match="the disk is gone"):
        client.put("A", failing())
    with pytest.raises(prorata.InputError, match="piece 2 is 3000 x 2999 int8, but piece 1 is 3000 x 3000 int8"):
        client.put("A", [a, a[:, 1:]])
    with pytest.raises(prorata.InputError, match="no piece"):
        client.put("A", iter([]))
    assert client["A"].shape == (4, 2)


def test_a_generator_may_use_the_cluster_and_outlast_a_lease(client):
    a = genotypes(12_000, 3000)
    source = client.put("source", a)

    def pieces():
        yield source[:11_000].astype(np.int8)
        yield a
        time.sleep(6)  # the slowness is what is tested
        yield source[11_000:].astype(np.int8)

    assert np.array_equal(client.put("A", pieces()).get(np.int8), np.vstack([a[:11_000], a, a[11_000:]]))


def test_pieces_may_be_read_from_the_same_cluster_by_other_threads(client):
    a = operands(400, 9, 1)[0]
    source = client.put("source", a)
    with ThreadPoolExecutor(3) as pool:
        pieces = (pool.submit(source.__getitem__, np.s_[row:row + 50]).result() for row in range(0, 400, 50))
        assert np.array_equal(client.put("A", pieces).get(), a)
        assert np.array_equal(source.append(pool.map(source.__getitem__, range(40)))[400:], a[:40])


def test_indexing_gives_what_numpy_gives(client):
    a = operands(60, 9, 1)[0]
    old = client.put("A", a[:40])
    stored = old.append(a[40:59]).append(a[59])
    assert old.shape == (40, 9) and np.array_equal(old.get(), a[:40])
    keys = np.s_[3, -1, 10:20, 50:5:-7, 5:5, [3, 59, 3, -20], [], ..., a[:, 0] > 0]
    pairs = [np.s_[2, 3], np.s_[:, 4], np.s_[..., ::2], np.s_[[1, 2], [8, 0]], np.ix_([5, 45], [2, 1])]
    for key in (*keys, *pairs):
        assert np.array_equal(stored[key], a[key]) and np.shape(stored[key]) == np.shape(a[key])
    assert np.array_equal(stored.T[[7, 2], 38:42], a.T[[7, 2], 38:42])
    for key in (60, [0, -61], (1, 2, 3), 1.5, [True, False]):
        with pytest.raises(IndexError):
            stored[key]


def test_an_unnamed_product_lasts_as_long_as_what_was_appended_to_it(client):
    stored = client.put("A", np.eye(3))
    grown = (stored @ stored).append(np.ones(3))
    gc.collect()
    assert np.array_equal(grown.get(), np.vstack([np.eye(3), np.ones(3)]))
    del grown
    assert list(client) == ["A"]


def test_racing_appends_lose_nothing_through_a_restart_of_every_agent(make_cluster):
    cluster = make_cluster(3, keeps_state=True)
    cluster.up()
    with prorata.connect(cluster.file) as client:
        client.put("A", np.empty((0, 2), np.uint8))

    def write(number):
        with prorata.connect(cluster.file) as own:
            return [own["A"].append([[number, count]]).shape[0] - 1 for count in range(15)]

    with ThreadPoolExecutor(4) as pool:
        places = list(pool.map(write, range(4)))
    for index in range(3):
        cluster.kill(index)
    cluster.up()
    with prorata.connect(cluster.file) as client:
        rows = client["A"].append([9, 9]).get()
        assert len(rows) == 61
        for number in range(4):
            assert rows[places[number]].tolist() == [[number, count] for count in range(15)]
        wait_for(lambda: client.ls()[0].segments == 1)
        assert np.array_equal(client.get("A"), rows)


@pytest.mark.parametrize("storage", [np.float64, np.float32, np.float16, np.int8, np.uint8])
def test_solvers_use_the_transpose_of_one_copy(client, storage):
    a = genotypes(500, 40).astype(storage)
    stored = client.put("A", a, dtype=np.float64)
    y = operands(500, 3, 1)[0]
    assert stored.T @ y == pytest.approx(a.T.astype(float) @ y)
    assert y[:, 0] @ stored == pytest.approx(y[:, 0] @ a.astype(float))
    solution = np.linalg.lstsq(a.astype(float), y[:, 0], None)[0]
    assert lsqr(stored, y[:, 0], atol=1e-12, btol=1e-12)[0] == pytest.approx(solution)
    assert sorted(svds(stored, k=2)[1]) == pytest.approx(np.linalg.svd(a.astype(float))[1][1::-1])


@pytest.mark.parametrize("dtype", [np.complex128, np.complex64])
def test_complex_matrices_in_python(client, dtype):
    a, x, y = complex_matrix(50, 7, dtype), complex_matrix(7, 2, dtype, 1), complex_matrix(50, 3, dtype, 2)
    stored = client.put("A", np.asfortranarray(a))
    assert stored.dtype == dtype and np.array_equal(stored.H[2:4], a.conj().T[2:4])
    waves = client.multiply(a, x, out=np.empty((50, 2), dtype), memory=1 << 16)
    for found, expected in (
        (stored @ x, a @ x), (stored.T @ y, a.T @ y), (stored.H @ y, a.conj().T @ y), (stored.H.T @ x, a.conj() @ x),
        (stored.rmatvec(y[:, 0]), a.conj().T @ y[:, 0]), (y.T @ stored, y.T @ a), (waves, a @ x),
        (client.multiply(a.real, x), a.real @ x), (client.put("R", a.real) @ x, a.real @ x),
        ((stored.H @ stored).get(), a.conj().T @ a), (stored.append(a.real[:2])[50:], a.real[:2] + 0j),
    ):
        assert found.dtype == dtype and np.allclose(found, expected, rtol=0, atol=1000 * np.finfo(dtype).eps)
    with pytest.raises(prorata.InputError, match="complex"):
        client.put("A", a, dtype=np.float64)
    with pytest.raises(prorata.InputError, match="complex dtype"):
        client["R"].append(a)


@pytest.mark.parametrize(
    "symmetry, is_sparse",  # some versions of SciPy write a skew-symmetric complex array with its diagonal, wrongly
    [*itertools.product(["general", "hermitian", "symmetric"], [False, True]), ("skew-symmetric", True)],
)
def test_complex_files(trio, client, monkeypatch, symmetry, is_sparse):
    monkeypatch.chdir(trio.folder)
    b = complex_matrix(6, 6)
    a = {"general": b, "hermitian": b + b.conj().T, "symmetric": b + b.T, "skew-symmetric": b - b.T}[symmetry]
    scipy.io.mmwrite("a.mtx", scipy.sparse.coo_matrix(a) if is_sparse else a, symmetry=symmetry, precision=17)
    np.save("x.npy", b.astype(">c16"))
    assert trio.report("put", "A", "a.mtx")["dtype"] == "complex128"
    trio.report("get", "A", "-o", "back.mtx")
    assert np.array_equal(scipy.io.mmread("back.mtx"), a)
    for left in ("@A", "a.mtx"):
        assert trio.report("multiply", left, "x.npy", "-o", "c.npy")["dtype"] == "complex128"
        assert np.load("c.npy") == pytest.approx(a @ b)
    refused = trio.run("multiply", "@A", "x.npy", "-o", "c.csv")
    assert refused.returncode == 2 and ".npy, .npz or .mtx" in refused.stderr
