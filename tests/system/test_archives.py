"""Matrices in archives and compressed files, as other programs write them."""

import bz2
import functools
import gzip
import io
import lzma
import subprocess
import tarfile
import zipfile

import numpy as np
import pytest
import scipy.sparse as sp

MTX = b"%%MatrixMarket matrix coordinate real general\n2 4 3\n1 1 3\n2 1 5\n2 4 -1\n"
A = np.array([[3.0, 0, 0, 0], [5, 0, 0, -1]])


def tar(members, compression=""):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w:" + compression) as archive:
        for name, data in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return file.getvalue()


def zipped(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(file := io.BytesIO(), "w", method) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return file.getvalue()


def zstd(data):
    return subprocess.check_output(["zstd", "-c"], input=data)


def saved(save, *arrays, **named):
    save(file := io.BytesIO(), *arrays, **named)
    return file.getvalue()


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1:]


def put(trio, data, *flags):
    (trio.folder / "given").write_bytes(data)
    return trio.run("put", "A", trio.folder / "given", *flags)


WITH_NOTES = {"./a/README.txt": b"1", "./a/._größe.mtx": b"2", "./a/größe.mtx": MTX, "./a/names.txt": b"3"}
FORMS = {
    "bz2": lambda: bz2.compress(MTX[:50]) + bz2.compress(MTX[50:]),
    "xz": lambda: lzma.compress(MTX),
    "zst": lambda: zstd(b"3,0,0,0\n5,0,0,-1\n"),
    "tar": lambda: tar({"data": MTX}),
    "tar.gz": lambda: tar(WITH_NOTES, "gz"),
    "tar.xz of gz": lambda: tar({"matrix.mtx.gz": gzip.compress(MTX)}, "xz"),
    "tar.zst": lambda: zstd(tar(WITH_NOTES)),
    "zip": lambda: zipped({"größe.mtx": MTX, "__MACOSX/größe.mtx": b"1"}),
    "numpy": lambda: saved(np.savez_compressed, np.asfortranarray(A)),
    "bsr": lambda: saved(sp.save_npz, sp.bsr_matrix(A, blocksize=(2, 2))),
    "dia in Fortran's order": lambda: saved(
        np.savez, format="dia", shape=A.shape, offsets=[-1, 0, 2], data=np.asfortranarray(sp.dia_matrix(A).data)),
    **{kind: lambda kind=kind: saved(sp.save_npz, sp.coo_matrix(A.astype(np.int32)).asformat(kind))
       for kind in ("csr", "csc", "coo", "dia")},
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_matrix_from_a_file_or_a_pipe(trio, client, form):
    assert put(trio, FORMS[form]()).returncode == 0
    np.testing.assert_array_equal(client.get("A"), A)
    with subprocess.Popen(["cat", trio.folder / "given"], stdout=subprocess.PIPE) as pipe:
        assert trio.run("put", "piped", "-", stdin=pipe.stdout).returncode == 0
    np.testing.assert_array_equal(client.get("piped"), A)


def test_several_candidates_are_listed_and_one_can_be_chosen(trio, client):
    data = tar({"a/a.mtx": MTX, "a/größe_b.mtx": MTX.replace(b" 3\n2", b" 7\n2"), "a/notes.txt": b"1"}, "gz")
    for flags, words in (([], ["a/a.mtx, a/größe_b.mtx;", "--member"]), (["--member", "c"], ["a/notes.txt"])):
        done = put(trio, data, *flags)
        assert done.returncode == 2 and all(word in done.stderr for word in words), done.stderr
    assert put(trio, data, "--member", "größe_b.mtx").returncode == 0
    assert client["A"][0, 0] == 7
    nested = tar({"ab.npz": saved(np.savez, a=A, b=2 * A)})
    for member in ("b", "ab.npz/b"):
        assert put(trio, nested, "--member", member).returncode == 0 and client["A"][0, 0] == 6
    assert "and not a.txt" in put(trio, zipped({"a.txt": b"1,2", "b.mtx": MTX})).stderr
    both, out = trio.folder / "both.npz", trio.folder / "c.npy"
    np.savez(both, a=A, x=np.ones(4))
    trio.report("multiply", both, both, "--member", "A=a", "--member", "X=x", "-o", out)
    np.testing.assert_array_equal(np.load(out), [3, 4])


def sparse_npz(**changes):
    sound = {"format": b"csr", "shape": (1, 2), "data": [1], "indices": [1], "indptr": [0, 1]}
    return saved(np.savez, **{**sound, **changes})


REFUSED = {
    "gzip data is damaged": lambda: flipped(gzip.compress(tar({"a.mtx": MTX}), 0), 15 + 512 + MTX.index(b"5")),
    "archive is damaged": lambda: flipped(zipped({"a.mtx": MTX}, zipfile.ZIP_STORED), 35 + MTX.index(b"5")),
    "damaged or truncated": lambda: lzma.compress(MTX)[:-20],
    "compressed data is damaged": lambda: bz2.compress(b"1,2\n") + bz2.compress(b"3,4\n")[:5],
    "data is damaged or truncated;": lambda: lzma.compress(MTX)[:5],
    "tar archive is truncated": lambda: tar({"a.mtx": MTX, "b.mtx": MTX})[:1024],
    "a.txt, b.mtx": lambda: zipped({"a.txt": MTX, "b.mtx": MTX}),
    "while they are sorted": lambda: zstd(MTX[:46].replace(b"real", b"pattern") + b"2 2 99999\n" + b"1 1\n" * 99999),
    "by rows or by columns": lambda: saved(np.savez, shape=(1, 2), data=[1], indices=[1], indptr=[0, 1]),
    "no file": lambda: zipped({}),
    "a.mtx: line 3": lambda: zipped({"a.mtx": MTX.replace(b"1 1 3", b"1 9 3")}),
    "unpacks to more than 1": lambda: zipped({"a.csv": b"0\n" * 600_000}),
    "--expand-to": lambda: tar({"a.csv": b"0\n" * 600_000}, "bz2"),
    "too many times": lambda: functools.reduce(lambda inner, _: zipped({"a": inner}), range(6), MTX),
    "column 2": lambda: sparse_npz(indices=[2]),
    "indptr.npy": lambda: sparse_npz(indptr=[0, 2]),
    "without entries": lambda: sparse_npz(shape=(1, 2**31 - 1)),
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_is_damaged_or_too_large_is_refused(trio, message):
    done = put(trio, REFUSED[message](), "--expand-to", "1MiB")
    assert done.returncode == 2 and message in done.stderr, done.stderr
