"""`up --install`, on machines that have a shell, tar and gzip, and no prorata."""

import io
import os
import platform
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

import prorata
from helpers import multiply, operands
from rig.cluster import PROGRAM

# Stands in for ssh. This program's path does not exist there, and PATH is the folder `far`.
SSH = """#!/bin/sh
for command; do :; done
command=$(printf %s "$command" | sed 's#{program}#/nowhere#')
cd "$(dirname "$0")"
PATH=$PWD/far XDG_DATA_HOME="$PWD/far data" exec /bin/sh -c "$command"
"""


def write_script(file, text):
    file.unlink(missing_ok=True)
    file.write_text(text)
    file.chmod(0o755)


@pytest.fixture
def far(tmp_path, monkeypatch):
    """The folder that prorata is installed in on the other machine."""
    write_script(tmp_path / "ssh", SSH.format(program=PROGRAM))
    monkeypatch.setenv("PRORATA_SSH", str(tmp_path / "ssh"))
    (tmp_path / "far").mkdir()
    for program in "sh uname mkdir mktemp mv rm tar gzip".split():
        (tmp_path / "far" / program).symlink_to(shutil.which(program))
    return tmp_path / "far data/prorata"


def archive(file, script):
    with tarfile.open(file, "w:gz") as files:
        entry = tarfile.TarInfo("prorata-any/bin/prorata")
        contents = f"#!/bin/sh\n{script}\n".encode()
        entry.size, entry.mode, entry.mtime = len(contents), 0o755, 1
        files.addfile(entry, io.BytesIO(contents))
    return file


def libraries_on_a_far_machine(pid):
    """conda's compiler has a program look in its environment first, which is here too, but not on another machine."""
    program = Path(f"/proc/{pid}/exe").resolve()
    environment = os.fsencode(f"{sys.prefix}/lib:")
    if environment not in program.read_bytes():
        return Path(f"/proc/{pid}/maps").read_text()
    elsewhere = Path(shutil.copy(program, program.with_name("elsewhere")))
    elsewhere.write_bytes(program.read_bytes().replace(environment, b"/" + b"_" * (len(environment) - 2) + b":"))
    listed = subprocess.run(["ldd", elsewhere], capture_output=True, text=True, check=True).stdout
    assert sys.prefix not in listed and "not found" not in listed
    return listed.replace("/bin/../", "/")


@pytest.mark.parametrize("has_old_version", [False, True])
def test_the_program_copies_itself_with_its_libraries_once(launched, far, tmp_path, has_old_version):
    if has_old_version:
        write_script(tmp_path / "far/prorata", "#!/bin/sh\necho prorata 0.1.0\n")
    cluster = launched([{}, {"ssh": "ada"}, {"ssh": "bob"}])  # which share their home directory
    assert "up --install" in cluster.run("up").stderr and not far.exists()

    pid = cluster.report("up", "--install")["nodes"][1]["pid"]
    (folder,) = far.iterdir()
    assert folder.name == f"{prorata.__version__}-{platform.machine()}"
    assert Path(f"/proc/{pid}/exe").resolve() == folder / "bin/prorata"
    assert f"{folder}/lib/prorata/libzmq" in libraries_on_a_far_machine(pid)
    assert "Eigen" in (folder / "share/prorata/NOTICES").read_text()
    multiply(cluster, *operands(100, 10, 2))

    first = (folder / "bin/prorata").stat().st_ino
    assert [node["state"] for node in cluster.report("down")["nodes"]] == ["stopped"] * 3
    assert cluster.report("up")["settled"] and cluster.report("up", "--install")["settled"]
    assert (folder / "bin/prorata").stat().st_ino == first


def test_another_kind_of_machine_gets_the_archive_of_its_kind(launched, far, tmp_path):
    write_script(tmp_path / "far/uname", "#!/bin/sh\necho riscv64\n")
    cluster = launched([{"ssh": "ada"}])
    done = cluster.run("up", "--install")
    assert done.returncode == 3 and "riscv64" in done.stderr and "--archive" in done.stderr

    right = archive(tmp_path / "prorata-linux-riscv64.tar.gz", f'exec {PROGRAM} "$@"')
    wrong = archive(tmp_path / "prorata-linux-s390x.tar.gz", "exit 1")
    assert cluster.report("up", "--install", "--archive", right, "--archive", wrong)["settled"]
    assert os.listdir(far) == [f"{prorata.__version__}-riscv64"]


@pytest.mark.parametrize(
    "script, words",
    [("echo prorata 0.1.0", "is not of version"),
     ("echo 'version GLIBC_2.99 not found' >&2; exit 1", "GLIBC_2.99 not found; if that system is older"),
     (None, "could not be unpacked")],
    ids=["another version", "a newer system", "cut short"],
)
def test_an_archive_that_does_not_work_is_explained_and_leaves_nothing(make_cluster, far, tmp_path, script, words):
    file = archive(tmp_path / f"prorata-linux-{platform.machine()}.tar.gz", script)
    if script is None:
        file.write_bytes(file.read_bytes()[:60])
    done = make_cluster([{"ssh": "ada"}]).run("up", "--install", "--archive", file)
    assert done.returncode == 3 and words in done.stderr, done.stderr
    assert os.listdir(far) == []


def test_an_archive_must_say_which_machines_it_is_for(make_cluster, far, tmp_path):
    done = make_cluster([{"ssh": "ada"}]).run("up", "--install", "--archive", archive(tmp_path / "a.tgz", "true"))
    assert done.returncode == 2 and "a.tgz" in done.stderr and "x86_64.tar.gz" in done.stderr
