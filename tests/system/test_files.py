"""Matrix files as NumPy and SciPy write and read them."""

import gzip
import io

import numpy as np
import pytest
import scipy.io
import scipy.sparse
from numpy.lib.format import write_array

from helpers import save
from rig.cluster import run

A = np.random.default_rng(0).integers(-100, 100, (37, 11)) * (np.arange(11) % 3 > 0)


def written(write, array=A, **options):
    file = io.BytesIO()
    write(file, array, **options)
    return file.getvalue()


CSV = written(np.savetxt, delimiter=",")
FORMS = {
    **{kind: written(np.save, A.astype(kind)) for kind in ("<f2", ">f4", ">f8", "i1", ">i2", "<i4", ">i8")},
    **{f"fortran {version}": written(write_array, np.asfortranarray(A), version=(version, 0)) for version in (1, 2, 3)},
    "array": written(scipy.io.mmwrite),
    "coordinate": written(scipy.io.mmwrite, scipy.sparse.coo_matrix(A.astype(float))),
    "savetxt": written(np.savetxt, header="a comment"),
    "gzip": gzip.compress(CSV[:100]) + gzip.compress(CSV[100:]),
    "gzip of mtx": gzip.compress(written(scipy.io.mmwrite)),
    **{encoding: CSV.decode().encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32")},
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_is_known_by_its_contents_and_gives_the_same_product(trio, tmp_path, form):
    (tmp_path / "a").write_bytes(FORMS[form])
    trio.report("multiply", tmp_path / "a", *save(tmp_path, x=np.eye(11)), "-o", tmp_path / "c.npy")
    assert np.allclose(np.load(tmp_path / "c.npy"), A, rtol=0, atol=1e-10)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("name, read", [
    ("c.csv", lambda file: np.loadtxt(file, delimiter=",")), ("c.TSV", np.loadtxt), ("c.mtx", scipy.io.mmread),
])
def test_text_output_reads_back_exactly(make_cluster, tmp_path, dtype, name, read):
    cluster = make_cluster(1)
    cluster.up()
    a = (np.random.default_rng(0).standard_normal((5, 4)) * [1e-30, 1, 1e10, 1e30]).astype(dtype)
    a[0] = [np.nan, -np.inf, 1, 234]
    cluster.report("put", "A", *save(tmp_path, a=a))
    cluster.report("get", "A", "-o", tmp_path / name)
    assert np.array_equal(read(tmp_path / name), a, equal_nan=True)
    cluster.report("put", "B", tmp_path / name)
    cluster.report("get", "B", "-o", tmp_path / "b.npy")
    assert np.array_equal(np.load(tmp_path / "b.npy"), a, equal_nan=True)


@pytest.mark.parametrize("name", ["c.csv", "c.mtx"])
@pytest.mark.parametrize("shape", [(0, 3), (3, 0)])
def test_a_matrix_without_entries_keeps_its_shape(trio, tmp_path, name, shape):
    trio.report("multiply", *save(tmp_path, a=np.ones((shape[0], 2)), x=np.ones((2, shape[1]))), "-o", tmp_path / name)
    assert trio.report("put", "empty", tmp_path / name)["shape"] == list(shape)


def test_standard_input_and_flags_for_one_operand(trio, tmp_path):
    (tmp_path / "x").write_text("1,500\n2,250\n")
    command = ["multiply", "-", tmp_path / "x", "-o", tmp_path / "c.csv", "-c", trio.file]
    done = run(*command, input="2,4\n")
    assert done.returncode == 2 and "line 1, column 1" in done.stderr and not (tmp_path / "c.csv").exists()
    assert run(*command, "--decimal", "X=,", input="2,4\n").returncode == 0
    assert np.loadtxt(tmp_path / "c.csv") == pytest.approx(12)


def test_gzip_beyond_the_limit_and_an_unknown_output_format_are_refused(tmp_path):
    (tmp_path / "a").write_bytes(gzip.compress(b"0\n" * 1_000_000))
    done = run("multiply", tmp_path / "a", tmp_path / "a", "-o", tmp_path / "c.npy", "--expand-to", "1MiB")
    assert done.returncode == 2 and "--expand-to" in done.stderr
    done = run("multiply", tmp_path / "a", tmp_path / "a", "-o", tmp_path / "c.xlsx")
    assert done.returncode == 2 and ".csv" in done.stderr
