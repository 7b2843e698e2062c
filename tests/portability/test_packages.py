"""The wheel, the archive and the conda package, each installed where nothing else of prorata's is."""

import os
import pty
import re
import select
import shutil
import subprocess
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pytest

from rig.cluster import BUILD
from rig.reference import require_right
from roots import CHECKOUT, FOLDER, Root, conda_environment, debian, output

# NumPy's BLAS works before and after, and no other comes into the process.
USE_FROM_PYTHON = """
import numpy as np
def loaded(): return {line.split()[-1] for line in open("/proc/self/maps") if "blas" in line}
a = np.random.default_rng(0).standard_normal((900, 300))
expected, before = a @ a.T, loaded()
import prorata
with prorata.local(2) as cluster:
    assert np.allclose(cluster.multiply(a, a.T), expected)
    assert np.allclose(prorata.pca(cluster.put("A", a), k=2).singular_values, np.linalg.svd(a - a.mean(0))[1][:2])
assert np.array_equal(a @ a.T, expected) and loaded() == before
print("NumPy", np.__version__)
"""


def assert_has_notices(notices, libraries):
    assert len(libraries) > 5
    titles = " ".join(re.findall(r"^(.*)\n-{10,}$", notices, re.MULTILINE)).lower()
    for name in ("chart", "eigen", "libarchive", "libstdcxx", "openblas", "protobuf", "yaml-cpp", "zeromq"):
        assert name in titles
    assert "mozilla public license" in notices.lower() and not any("lzo" in name for name in libraries)


@pytest.fixture(scope="module")
def wheel():
    return Path(output(CHECKOUT / "tools/wheel", "3.11", log="wheel").splitlines()[-1])


@pytest.fixture(scope="module")
def bare(wheel):
    root = debian("bare", "bookworm")
    root.shell("apt-get install -qy --no-install-recommends python3-numpy python3-pip")
    root.add(wheel, f"tmp/{wheel.name}")
    (root.path / "tmp/use.py").write_text(USE_FROM_PYTHON)
    return root


def test_the_wheel_is_for_old_systems_and_has_its_notices(wheel):
    assert "manylinux_2_28" in wheel.name
    with zipfile.ZipFile(wheel) as files:
        libraries = [name for name in files.namelist() if name.startswith("prorata.libs/")]
        assert_has_notices(files.read("prorata/NOTICES").decode(), libraries)


def test_the_wheel_with_debians_python_and_numpy_1(bare):
    bare.shell("pip install --no-index --break-system-packages /tmp/*.whl")
    assert bare.shell("python3 /tmp/use.py").startswith("NumPy 1.24.")
    assert re.fullmatch(r"prorata [\d.]+\n", bare.shell("prorata --version"))


def test_the_wheel_with_numpy_2(bare):
    conda_environment(bare.path / "opt/python", "python=3.11", "pip", "numpy>=2")
    bare.shell("/opt/python/bin/python -m pip install --no-index /tmp/*.whl")
    assert bare.shell("/opt/python/bin/python /tmp/use.py").startswith("NumPy 2.")


@pytest.fixture(scope="module")
def archive():
    return Path(output(CHECKOUT / "tools/archive", log="archive").splitlines()[-1])


def test_the_archive_needs_nothing_but_glibc_2_28(archive):
    root = Root("glibc")
    (sysroot,) = (BUILD / "portable/tools").glob("*-conda-linux-gnu/sysroot")
    shutil.copytree(sysroot / "lib64", root.path / "lib64", symlinks=True)
    (root.path / "usr").mkdir()
    (root.path / "usr/lib64").symlink_to("/lib64")
    assert "version 2.28" in output(*root.command("/lib64/libc.so.6"))
    with tarfile.open(archive) as files:
        files.extractall(root.path)
    (unpacked,) = root.path.glob("prorata-*")
    folder = unpacked.rename(root.path / "any where")
    assert "portable/tools" not in output("readelf", "--dynamic", folder / "bin/prorata", folder / "lib/libprorata.so")
    libraries = [file.name for file in folder.glob("lib/*/*.so*")]
    assert_has_notices((folder / "share/prorata/NOTICES").read_text(), libraries)

    a = np.random.default_rng(0).standard_normal((300, 300))
    np.save(root.path / "a.npy", a)
    (root.path / "x.csv").write_text("\n".join(map(str, range(300))), encoding="utf-16")  # which needs iconv
    output(*root.command("/any where/bin/prorata", "multiply", "a.npy", "x.csv", "-o", "c.npy", "--agents", 2))
    require_right(np.load(root.path / "c.npy").ravel(), a, np.arange(300.0))

    root.add("/lib/terminfo/x/xterm", "lib/terminfo/x/xterm")
    (root.path / "c.yaml").write_text("nodes: [{name: a, address: '127.0.0.1:1'}]")
    command = root.command("/any where/bin/prorata", "top", "-c", "c.yaml", TERM="xterm")
    screen, terminal = pty.openpty()
    with subprocess.Popen(command, stdin=terminal, stdout=terminal) as top:
        drawn = os.read(screen, 1) if select.select([screen], [], [], 30)[0] else b""
        top.kill()
    assert drawn == b"\x1b"  # and not a plain report


def test_the_conda_package_in_a_new_environment(tmp_path):
    output(CHECKOUT / "tools/conda", log="recipe")
    prefix = conda_environment(FOLDER / "installed", "prorata", channels=[BUILD / "dist/conda"])
    assert output(prefix / "bin/python", "-c", USE_FROM_PYTHON, cwd=tmp_path, env={}).startswith("NumPy 2.")
    assert re.fullmatch(r"prorata [\d.]+\n", output(prefix / "bin/prorata", "--version", env={}))
    assert "eigen" in (prefix / "share/prorata/NOTICES").read_text()
    assert (prefix / "include/prorata/client.hpp").exists()
