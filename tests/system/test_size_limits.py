"""What is beyond a size in docs/limits.md is refused before it costs much memory or processor time."""

import gzip
import io
import math
import resource
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from numpy.lib.format import write_array_header_1_0

from rig.cluster import BUILD, Cluster, run

MIB = 1 << 20
COORDINATE = "%%MatrixMarket matrix coordinate real general\n"


def capped(mebibytes=300):
    """The program at rest takes a good part of 300 MiB."""

    def set_limits():
        resource.setrlimit(resource.RLIMIT_DATA, (mebibytes * MIB,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))

    return set_limits


def run_capped(*words, mebibytes=300, **options):
    return run(*words, preexec_fn=capped(mebibytes), **options)


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("small"), [{"capacity": 10, "memory": "64MiB"}] * 3) as cluster:
        cluster.up()
        yield cluster


BOMB = "x-0: &0 [a, a, a, a, a, a, a, a, a]\n" + "".join(
    f"x-{level}: &{level} [{', '.join([f'*{level - 1}'] * 9)}]\n" for level in range(1, 12)
)


@pytest.mark.parametrize(
    "text, expected",
    [
        (BOMB, "expands to more than"),
        ("nodes: " + "[" * 100_000, "nest more than"),
        ("nodes: &self [*self]", "nest more than"),
        ("#" * (5 * MIB), "larger than"),
        ("nodes: [" + "a," * 400_000 + "]", "more than 100000 values"),
        ("nodes:\n" + "".join(f"- {{name: n{i}, address: 'localhost:{i + 1}'}}\n" for i in range(1025)), "1025 nodes"),
        ("nodes: [{name: a, address: 'localhost:1', threads: 65}]", "1 to 64"),
    ],
    ids=["aliases", "nesting", "a cycle", "size", "values", "nodes", "threads"],
)
def test_a_cluster_file_beyond_a_limit_is_refused(tmp_path, text, expected):
    (tmp_path / "c.yaml").write_text(text)
    done = run_capped("check", "-c", tmp_path / "c.yaml")
    assert done.returncode == 2 and expected in done.stderr


def zeros(*shape, descr="<f8", is_whole=True):
    """Writes a .npy file whose entries take no room on the disk."""

    def write(file):
        write_array_header_1_0(file, {"descr": descr, "fortran_order": False, "shape": shape})
        file.truncate(file.tell() + math.prod(shape) * np.dtype(descr).itemsize * is_whole)

    return write


def text(contents):
    return lambda file: file.write(contents.encode())


def gzipped(contents, layers=1, copies=1):
    for _ in range(layers):
        contents = gzip.compress(contents)
    return lambda file: file.write(contents * copies)


def empty_members(count):
    def write(file):
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
            for number in range(count):
                archive.writestr(str(number), "")
        file.write(packed.getvalue())

    return write


ONE = zeros(1, 1)
MULTIPLY = "multiply a x -o c.npy"
REFUSALS = {  # the command, its files, the exit status and a part of the message
    "local agents": ("multiply a a -o c.npy --agents 257", [ONE], 2, "1 to 256"),
    "a name": (f"put {'n' * 201} a", [ONE], 2, "200 bytes"),
    "a shape that the file lacks": (MULTIPLY, [zeros(2**40, 2**40, is_whole=False), ONE], 2, "truncated"),
    "a side": (MULTIPLY, [zeros(2**31, 0), zeros(0, 1)], 2, "too large"),
    "a result": (MULTIPLY, [zeros(2**30, 0), zeros(0, 2**30)], 2, "EiB"),
    "a result for the disk": (MULTIPLY, [zeros(2**23, 1), zeros(1, 2**23)], 2, "its disk has"),
    "a result as text": ("multiply a x -o c.csv", [zeros(2**20, 1), zeros(1, 2**20)], 2, "a .npy file"),
    "unpacking": (f"{MULTIPLY} --expand-to 64MiB", [gzipped(b"1\n" * MIB, copies=4096), ONE], 2, "64.0 MiB"),
    "unpacking in a stream": ("put A a", [gzipped(b"1," * 999 + b"1\n", copies=10**5)], 3, "short"),
    "a sparse file's sides": ("put A a", [text(f"{COORDINATE}2000000000 2000000000 0")], 2, "--expand-to"),
    "a sparse file's entries": ("put A a", [text(f"{COORDINATE}99999 99999 4000000000\n1 1 1")], 2, "truncated"),
    "a sparse file made dense": ("put A a --dense", [text(f"{COORDINATE}99999 99999 0")], 3, "short"),
    "members": ("put A a", [empty_members(100_001)], 2, "more than 100000 files"),
    "layers": (MULTIPLY, [gzipped(b"1", layers=5), ONE], 2, "too many times"),
    "layers in a stream": ("put A a", [gzipped(b"1", layers=500)], 2, "too many times"),
    "stored blocks": ("put A a", [zeros(2**20, 2**12)], 3, "47.9 GiB short"),
    "stored narrow rows": ("put A a", [zeros(2**30, 1, descr="|i1")], 3, "short"),
    "indicators": ("regress a --target y --categorical c",
                   [text("y,c\n" + "".join(f"1,k{level}\n" for level in range(400_000)))], 2, "400000 levels"),
}


@pytest.mark.parametrize("limit", REFUSALS)
def test_an_operand_beyond_a_limit_is_refused(small, tmp_path, limit):
    command, writers, status, expected = REFUSALS[limit]
    for name, write in zip("ax", writers):
        with open(tmp_path / name, "wb") as file:
            write(file)
    done = run_capped(*command.split(), *["-c", small.file] * ("--agents" not in command), cwd=tmp_path)
    assert done.returncode == status and expected in done.stderr, done.stderr
    assert small.report("ls")["matrices"] == [] and not list(tmp_path.glob("c.*"))


def test_a_row_of_too_many_cells_is_refused(small, tmp_path):
    (tmp_path / "a").write_text("1," * 2**24 + "1\n")
    done = run_capped("put", "A", tmp_path / "a", "-c", small.file, mebibytes=1024)
    assert done.returncode == 2 and "the row is too long" in done.stderr


def test_a_product_of_stored_matrices_that_cannot_fit_is_refused(small, tmp_path):
    np.save(tmp_path / "a.npy", np.ones((2**15, 1)))
    np.save(tmp_path / "b.npy", np.ones((1, 2**15)))
    for name in "ab":
        small.report("put", name, tmp_path / f"{name}.npy")
    done = run_capped("multiply", "@a", "@b", "-o", "@c", "-c", small.file)
    assert done.returncode == 3 and "GiB short" in done.stderr
    for name in "ab":
        small.report("rm", name)


def test_entries_that_are_not_finite_are_counted_only_as_far_as_the_limit(make_cluster):
    """To list all 2^28 would take 8 GiB."""
    cluster = make_cluster([{"memory": "4GiB"}], tolerate=0)
    cluster.up()
    script = "import sys, numpy, prorata; nans = numpy.broadcast_to(numpy.float16('nan'), (2**16, 2**12)); "
    script += "prorata.connect(sys.argv[1]).put('A', nans)"
    done = subprocess.run([sys.executable, "-c", script, cluster.file], capture_output=True, text=True,
                          env={"PYTHONPATH": BUILD / "python", "OPENBLAS_NUM_THREADS": "1"}, preexec_fn=capped(2048))
    assert "InputError: 'A' has more than 16777216 entries that are not finite" in done.stderr
