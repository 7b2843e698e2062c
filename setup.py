"""Has CMake build the extension and the command, and puts both into the package."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

ROOT = Path(__file__).resolve().parent


def cmake(*words: object) -> None:
    try:
        subprocess.run(["cmake", *map(str, words)], check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"prorata could not be built ({error}); tools/setup in its source installs what the build needs")


class BuildWithCMake(build_ext):  # type: ignore[misc]
    def build_extension(self, extension: Extension) -> None:
        # A folder that tools/build has made for the same Python saves compiling again.
        folder = Path(os.environ.get("PRORATA_BUILD") or self.build_temp)
        if not os.environ.get("PRORATA_BUILD"):
            cmake("-S", ROOT, "-B", folder, "-DPRORATA_TESTS=OFF", f"-DPython_EXECUTABLE={sys.executable}")
        cmake("--build", folder, "--target", "_core", "--parallel", len(os.sched_getaffinity(0)))
        module = Path(self.get_ext_fullpath(extension.name))
        module.parent.mkdir(parents=True, exist_ok=True)
        for name in (module.name, "prorata"):
            shutil.copy(folder / "python/prorata" / name, module.with_name(name))


setup(
    version=re.findall(r"project\(prorata VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[0],
    ext_modules=[Extension("prorata._core", sources=[])],
    cmdclass={"build_ext": BuildWithCMake},
)
