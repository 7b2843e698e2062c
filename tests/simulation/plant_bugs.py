#!/usr/bin/python3
"""Shows that the fault simulation can fail: plants bugs, one at a time, in a copy of the source."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SEEDS = 500  # as many as CI runs

BUGS = {  # file, sound text, planted text
    "an agreement stops one window early": (
        "consensus/agreement.cpp", "push_.range = held_in_window_;", "push_.range = held_ratio();"),
    "the product is not checked": (
        "sink/collector.cpp", "if (!decoder_.passes()) outcome", "if (!decoder_.is_complete()) outcome"),
    "a lost result is never sent again": (
        "agent/job.cpp", "return sent.second <= receipt.acknowledged;", "return sent.second == 0;"),
    "a lease never runs out": (
        "agent/job.hpp", "extended_) > lease;", "extended_) > 1000 * lease;"),
    "the audit blames the next agent": (
        "compute/decoder.cpp", "std::optional(best)", "std::optional((best + 1) % layout_.holders)"),
}


def main():
    missed = 0
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder) / "prorata"
        shutil.copytree(ROOT, copy, ignore=lambda parent, _: ["build", ".git"] if Path(parent) == ROOT else [])
        for name, (file, sound, planted) in BUGS.items():
            text = (copy / file).read_text()
            assert text.count(sound) == 1, f"{file} has changed; plant '{name}' anew"
            (copy / file).write_text(text.replace(sound, planted))
            subprocess.run([copy / "tools/build", "release", "simulate_faults"], check=True, capture_output=True)
            (copy / file).write_text(text)
            command = [copy / "build/tests/simulate_faults", "0", str(SEEDS)]
            with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as simulation:
                first_line = simulation.stdout.readline().strip()
                simulation.terminate()
            is_caught = first_line.startswith("seed ")
            missed += not is_caught
            print(f"{name}: {'caught by ' + first_line if is_caught else 'MISSED'}", flush=True)
    return missed


if __name__ == "__main__":
    sys.exit(main())
