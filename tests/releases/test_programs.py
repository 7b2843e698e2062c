"""A release's own system tests, C++ example and Python examples work with this build."""

import os
import subprocess
import sys

import pytest

from rig.cluster import BUILD

# What has to change in a release's tests: the file, the old text and the new. docs/development.md gives the reasons.
AMENDMENTS = {
    "0.1.0": [
        # Messages made by hand.
        ("callers.py", r'b"\x08\x01"', r'b"\x08\x03"'),
        ("test_keys.py", 'client.send(header(PROBE, sink=3))\n        assert b"n0" in client.recv() and',
         "assert"),
        # Refusals of what now works.
        ("test_large.py", 'assert done.returncode == 2 and "-o @NAME" in done.stderr', "assert done.returncode == 0"),
        ("test_python.py", 'with pytest.raises(prorata.InputError, match="transpose=True"):\n        old.T', "old.T"),
        ("test_python.py", '(np.eye(3) * 1j, "complex"), ', ""),
        ("test_python.py", ' (scipy.sparse.eye(3), "sparse")', ""),
        ("test_storage.py", '"prorata state 2\\n"', '"prorata state 99\\n"'),
        ("test_storage.py", '"format 2"', '"format 99"'),
        # A fit with no predictor.
        ("test_regress.py", 'terms(trio.report("regress", tmp_path / "d.csv", "--target", "height"',
         '(trio.run("regress", tmp_path / "d.csv", "--target", "height"'),
        ("test_regress.py", '"y")) == pytest.approx([2])', '"y")).returncode == 2'),
        # What people read.
        ("test_monitors.py", "+float64 +no +", "+float64 +float64 +[0-9.]+ KiB +"),
        ("test_large.py", '["jobs"]}) > 1', '["jobs"]}) == 1'),
        ("test_package.py", '"down\\ndashboard\\n"', '"devices\\ndown\\ndrain\\ndashboard\\n"'),
        # A hook on a private function.
        ("test_large.py", 'event == "c_return" and function.__name__ == "multiply_both_stored"',
         'event == "return" and frame.f_locals.get("method") == prorata._core.Client.multiply_both_stored'),
    ]
}


def test_its_system_tests(release, tmp_path):
    """They build its C++ example too. test_pip.py is left out, since it packages the release's own source."""
    source = release.extract(tmp_path / "source")
    (source / "build").symlink_to(BUILD)
    for name, old, new in AMENDMENTS[release.version]:
        file = source / "tests/system" / name
        assert file.read_text().count(old) == 1, old
        file.write_text(file.read_text().replace(old, new))
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "--ignore=tests/system/test_pip.py"]
    done = subprocess.run(command, cwd=source, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    print(done.stdout)
    assert done.returncode == 0 and "skipped" not in done.stdout.splitlines()[-1]


def test_its_python_examples(release, tmp_path):
    def output(name):
        command = [sys.executable, release.extract(tmp_path) / "python/examples" / name]
        return subprocess.check_output(command, env={**os.environ, "PYTHONPATH": BUILD / "python"}, text=True)

    assert float(output("truncated_svd.py").split()[-4]) == pytest.approx(0.1 / 5**0.5, rel=0.1)
    assert output("nearest_neighbours.py").startswith("256 of 256")
