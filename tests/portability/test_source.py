"""The source builds and passes its tests on other systems, with no set-up but what its own scripts do."""

import re
import shutil

from roots import CHECKOUT, FOLDER, USER, conda_environment, debian, output


def assert_all_tests_ran(said, skipped_at_most):
    assert "100% tests passed" in said
    summary = said.splitlines()[-1]
    counts = {word: int(number) for number, word in re.findall(r"(\d+) (passed|skipped)", summary)}
    assert counts["passed"] > 500 and counts.get("skipped", 0) <= skipped_at_most, summary


def test_a_fresh_debian_12_runs_the_demo_and_then_the_tests():
    root = debian("debian12", "bookworm")
    root.add_checkout("source")
    assert "It matches NumPy's product" in root.shell("CI=true source/tools/demo", log="debian12-demo")
    assert not (root.path / "usr/bin/chromium").exists()  # which only the tests need
    assert "built without" not in root.shell("source/build/prorata --version")
    assert_all_tests_ran(root.shell("CI=true source/tools/test", log="debian12"), skipped_at_most=2)


def test_debian_13():
    root = debian("debian13", "trixie")
    root.add_checkout("source")
    assert_all_tests_ran(root.shell("CI=true source/tools/test", log="debian13"), skipped_at_most=2)


def test_conda_forge_with_neither_apt_nor_root():
    root = debian("conda", "bookworm")
    root.shell(f"useradd --create-home --uid {USER} user; rm /usr/bin/apt* /usr/bin/dpkg*")
    root.add_checkout("home/user/source", USER)
    listed = root.shell("~/source/tools/setup", USER)
    assert "micromamba" in listed and "libzmq3-dev" in listed

    root.add(shutil.which("micromamba"), "usr/local/bin/micromamba")
    # The tests that need Chromium, Slurm, systemd and the like are skipped.
    assert_all_tests_ran(root.shell("~/source/tools/test", USER, log="conda"), skipped_at_most=70)
    assert "built without" not in root.shell("~/source/build/prorata --version", USER)


def test_pip_installs_from_a_git_url_without_the_optional_libraries(tmp_path):
    """It takes the latest commit. pip is kept from PyPI, so conda brings the build back end."""
    python = conda_environment(FOLDER / "pip", "python", "pip", "numpy", "scikit-build-core") / "bin/python"
    options = ["--no-index", "--no-build-isolation", "--no-cache-dir"]
    options += [f"-Ccmake.define.PRORATA_{part}=OFF" for part in ("NCURSES", "CHARTS", "OPENCL")]
    output(python, "-m", "pip", "install", "--verbose", *options, f"git+{CHECKOUT.as_uri()}", log="pip")

    command = python.with_name("prorata")
    version = output(command, "--version")
    assert all(f"built without {part}" in version for part in ("ncurses", "Chart.js", "OpenCL"))
    script = "import prorata; print(prorata.local(2).multiply([[1, 2]], [3, 4]))"
    assert output(python, "-c", script, cwd=tmp_path) == "[11.]\n"
