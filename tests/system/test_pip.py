"""The package as pip installs it, and the examples run with that, away from the checkout."""

import os
import subprocess
import sys
import tarfile

import pytest

from rig.cluster import BUILD

ROOT = BUILD.parent
OFFLINE = ["--no-build-isolation", "--no-deps", "--no-index", "--no-cache-dir"]


def python(*words, cwd, **environment):
    environment = {"PATH": os.environ["PATH"], "PRORATA_BUILD": str(BUILD), **environment}
    done = subprocess.run([sys.executable, *map(str, words)], cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """Runs Python with the package from a wheel of the checkout."""
    folder = tmp_path_factory.mktemp("pip")
    python("-m", "pip", "wheel", *OFFLINE, ROOT, cwd=folder)
    python("-m", "pip", "install", *OFFLINE, "--target", "site", *folder.glob("prorata-*.whl"), cwd=folder)
    return lambda *words: python(*words, cwd=folder, PYTHONPATH=str(folder / "site"))


def test_the_installed_package_has_its_own_command_and_types(installed):
    script = "import prorata, os; print(prorata.local(2).multiply([[1, 2]], [3, 4]), *os.listdir(prorata.__path__[0]))"
    assert {"[11.]", "prorata", "py.typed", "_core.pyi"} <= set(installed("-c", script).split())
    assert installed("-c", "import prorata, os; print(os.path.realpath(prorata.__path__[0] + '/prorata'))").endswith(
        "site/prorata/prorata\n"
    )
    assert installed("site/bin/prorata", "--version").startswith("prorata 0.")


def test_the_truncated_svd_leaves_only_the_noise(installed):
    left_out = float(installed(ROOT / "python/examples/truncated_svd.py").split()[-4])
    assert left_out == pytest.approx(0.1 / 5**0.5, rel=0.1)


def test_every_query_finds_its_neighbour(installed):
    assert installed(ROOT / "python/examples/nearest_neighbours.py").startswith("256 of 256")


def test_the_source_archive_has_all_that_cmake_needs(tmp_path):
    python("-c", f"import setuptools.build_meta as backend; backend.build_sdist({str(tmp_path)!r})", cwd=ROOT)
    with tarfile.open(*tmp_path.glob("*.tar.gz")) as archive:
        archive.extractall(tmp_path)
    (source,) = tmp_path.glob("prorata-*/")
    settings = ["-DPRORATA_TESTS=OFF", f"-DPython_EXECUTABLE={sys.executable}"]
    assert subprocess.run(["cmake", "-S", source, "-B", tmp_path / "b", *settings]).returncode == 0
