"""The files that pip installs, and the examples run with those, away from the checkout.

tests/portability runs pip itself, which compiles everything again.
"""

import os
import subprocess
import sys

import pytest

from rig.cluster import BUILD

ROOT = BUILD.parent


def output(*words, cwd, **environment):
    environment = {"PATH": os.environ["PATH"], **environment}
    done = subprocess.run([*map(str, words)], cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """Runs Python with the part of the build that pyproject.toml puts into a wheel."""
    folder = tmp_path_factory.mktemp("pip")
    output("cmake", "--install", BUILD, "--component", "python", "--prefix", "site", cwd=folder)
    return lambda *words: output(sys.executable, *words, cwd=folder, PYTHONPATH=str(folder / "site"))


def test_the_installed_package_has_its_own_command_and_types(installed):
    script = "import prorata, os; print(prorata.local(2).multiply([[1, 2]], [3, 4]), *os.listdir(prorata.__path__[0]))"
    assert {"[11.]", "prorata", "py.typed", "_core.pyi", "NOTICES"} <= set(installed("-c", script).split())
    assert installed("-c", "import prorata, os; print(os.path.realpath(prorata.__path__[0] + '/prorata'))").endswith(
        "site/prorata/prorata\n"
    )
    assert installed("-m", "prorata", "--version").startswith("prorata 0.")


def test_the_truncated_svd_leaves_only_the_noise(installed):
    left_out = float(installed(ROOT / "python/examples/truncated_svd.py").split()[-4])
    assert left_out == pytest.approx(0.1 / 5**0.5, rel=0.1)


def test_every_query_finds_its_neighbour(installed):
    assert installed(ROOT / "python/examples/nearest_neighbours.py").startswith("256 of 256")
