"""The earlier releases, from git."""

import subprocess
from dataclasses import dataclass

from rig.cluster import BUILD


@dataclass(frozen=True)
class Release:
    version: str
    commit: str
    protocol: int

    def __str__(self):
        return self.version

    def extract(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        files = subprocess.run(["git", "archive", self.commit], cwd=BUILD.parent, capture_output=True, check=True)
        subprocess.run(["tar", "-x", "-C", folder], input=files.stdout, check=True)
        return folder

    def program(self):
        """Its command, which stays in build/releases, since it takes minutes to build."""
        source = BUILD / "releases" / self.commit
        program = source / "build/prorata"
        if not program.exists():
            options = ["-DCMAKE_BUILD_TYPE=Release", "-DPRORATA_TESTS=OFF", "-DPRORATA_PYTHON=OFF"]
            subprocess.run(["cmake", "-GNinja", "-B", "build", *options], cwd=self.extract(source), check=True)
            subprocess.run(["cmake", "--build", program.parent, "-j2", "--target", "prorata_program"], check=True)
        return program


RELEASES = [Release("0.1.0", "946114c", protocol=1)]


def run_with(program, cluster, *words):
    command = [program, *map(str, words), "-c", cluster.file]
    return subprocess.run(command, cwd=cluster.folder, capture_output=True, text=True, timeout=120)
