"""Collects the licence notices of the libraries that go into a package, from the system's packages that they are in."""

import argparse
import functools
import json
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

GLIBC = re.compile(r"(ld-linux.*|lib(c|dl|m|mvec|pthread|resolv|rt|util))\.so")  # never bundled
DEBIAN_COMMON_LICENCE = re.compile(r"/usr/share/common-licenses/[\w.-]*\w")


@dataclass(frozen=True, order=True)
class Package:
    title: str
    notices: tuple[Path, ...]


def output_of(*words: str) -> str:
    return subprocess.run(words, capture_output=True, text=True).stdout


@functools.cache
def conda_packages(prefix: Path) -> dict[Path, Package]:
    """The package of each file in a conda environment."""
    packages: dict[Path, Package] = {}
    for record in (json.loads(file.read_text()) for file in prefix.glob("conda-meta/*.json")):
        files = [prefix / name for name in record["files"]]
        unpacked = Path(record.get("extracted_package_dir") or record["link"]["source"])
        notices = [*unpacked.glob("info/licenses/**/*"), *unpacked.glob("share/licenses/**/*")]
        title = f"{record['name']} {record['version']} from conda-forge ({record.get('license')})"
        packages |= dict.fromkeys(files, Package(title, tuple(sorted(filter(Path.is_file, notices)))))
    return packages


def debian_package(file: Path) -> Package | None:
    name = output_of("dpkg-query", "--search", str(file)).partition(": ")[0] if shutil.which("dpkg-query") else ""
    notice = Path("/usr/share/doc", name.partition(":")[0], "copyright")
    if not name or not notice.exists():
        return None
    common = map(Path, sorted(set(DEBIAN_COMMON_LICENCE.findall(notice.read_text(errors="replace")))))
    title = output_of("dpkg-query", "--show", "--showformat=${Package} ${Version} from Debian", name)
    return Package(title, (notice, *filter(Path.is_file, common)))


def npm_package(file: Path) -> Package | None:
    notice = file.parents[1] / "LICENSE.md"
    return Package(f"{file.name} from npm", (notice,)) if notice.exists() else None


def package_of(file: Path) -> Package | None:
    prefix = next((folder for folder in file.parents if (folder / "conda-meta").is_dir()), None)
    return (prefix and conda_packages(prefix).get(file)) or debian_package(file) or npm_package(file)


def libraries_of(program: str) -> list[Path]:
    found = map(Path, re.findall(r"=> (/.*) \(0x", output_of("ldd", program)))
    return [library for library in found if not GLIBC.match(library.name)]


def text_of(packages: set[Package]) -> str:
    parts = [Path(__file__).with_name("copyright").read_text()]
    first_with: dict[str, str] = {}
    for package in sorted(packages):
        parts.append(f"\n{package.title}\n{'-' * len(package.title)}")
        for notice in package.notices:
            text = notice.read_text(errors="replace")
            parts.append(f"{notice.name}: as for {first_with[text]}" if text in first_with else text)
            first_with.setdefault(text, package.title)
    return "\n".join(parts) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="one file of each library")
    parser.add_argument("--libraries-of", metavar="PROGRAM", help="add the shared libraries that it loads")
    parser.add_argument("--strict", action="store_true", help="fail if a notice cannot be found")
    parser.add_argument("--output", type=Path, required=True)
    options = parser.parse_args()
    files = options.files + (libraries_of(options.libraries_of) if options.libraries_of else [])
    packages = {file: package_of(file.resolve()) for file in files}
    unknown = [str(file) for file, package in packages.items() if not package or not package.notices]
    if unknown:
        print("no licence notice was found for", *unknown, "so add them before you pass this build on", file=sys.stderr)
        if options.strict:
            sys.exit(1)
    options.output.write_text(text_of({package for package in packages.values() if package}), encoding="utf-8")


if __name__ == "__main__":
    main()
