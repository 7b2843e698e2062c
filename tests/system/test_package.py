"""What the Debian package holds, unpacked away from the checkout."""

import os
import re
import subprocess

import numpy as np
import pytest

from helpers import ODD_NAME, assert_product, installed, operands, save
from rig.cluster import BUILD, PROGRAM, run


def output(*words, **options):
    return subprocess.run(words, capture_output=True, text=True, check=True, **options).stdout


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    installed("dpkg-shlibdeps")
    if "CONDA_PREFIX" in os.environ and (BUILD / "conda").exists():
        pytest.skip("a Debian package needs Debian's libraries")
    folder = tmp_path_factory.mktemp("package")
    output("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder, cwd=folder)
    (deb,) = folder.glob("prorata_*.deb")
    output("dpkg-deb", "--extract", deb, folder)
    return deb


def test_the_package_runs_the_main_job_and_names_its_dependencies(package, tmp_path):
    usr = package.with_name("usr")
    a, x = operands(300, 40, 5)
    output(usr / "bin/prorata", "multiply", *save(tmp_path, a=a, x=x), "-o", "c.npy", cwd=tmp_path, env={})
    assert_product(np.load(tmp_path / "c.npy"), a, x)
    output(usr / "bin/prorata", "check", "-c", usr / "share/doc/prorata/examples/loopback.yaml")
    assert (usr / "lib/systemd/system/prorata@.service").exists()
    assert all((usr / "share/prorata" / name).exists() for name in ("prorata.sbatch", "alerts.yml"))
    depends = output("dpkg-deb", "--field", package, "Depends")
    assert all(name in depends for name in ("libopenblas0-pthread", "libzmq5", "libsystemd0"))


def test_the_package_has_the_notices_of_the_libraries_compiled_into_it(package):
    notices = (package.with_name("usr") / "share/doc/prorata/copyright").read_text()
    titles = re.findall(r"^(\S+) .* from Debian$", notices, re.MULTILINE)
    assert {"libcli11-dev", "libeigen3-dev", "libjs-chart.js", "nlohmann-json3-dev"} <= set(titles)
    assert "Mozilla Public License Version 2.0" in notices and "Niels Lohmann" in notices


def test_the_man_page_has_every_command_and_flag(package):
    page = package.with_name("usr") / "share/man/man1/prorata.1"
    shown = subprocess.run(["man", "--warnings", "--nh", "-l", page], capture_output=True, text=True)
    assert (shown.returncode, shown.stderr) == (0, "")
    commands = re.findall(r"^  ([a-z]+) ", run("--help").stdout, re.MULTILINE)
    assert len(commands) > 10
    for command in commands:
        assert re.search(rf"^ +{command}\b", shown.stdout, re.MULTILINE)
        assert all(flag in shown.stdout for flag in re.findall(r"--[a-z-]+", run(command, "--help").stdout)), command


def test_completion_offers_commands_flags_and_nodes(package, make_cluster, tmp_path):
    script = package.with_name("usr") / "share/bash-completion/completions/prorata"

    def complete(*words):
        call = '. "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _prorata "$1" "${@: -1}" "${@: -2:1}"'
        call += '; eval "printf \'%s\\n\' ${COMPREPLY[*]}"'  # as if the line were entered
        return output("bash", "-c", call, script, PROGRAM, *words, cwd=tmp_path)

    assert complete("d") == "devices\ndown\ndrain\ndashboard\n"
    assert complete("up", "--s") == "--ssh\n"
    assert complete("down", "-c", make_cluster([{}, {"name": ODD_NAME}]).file, "--node", "") == f"n0\n{ODD_NAME}\n"
    assert not (tmp_path / "owned").exists()
