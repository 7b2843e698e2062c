import argparse
import logging
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

from . import soak


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m rig.soak", description="See docs/faults.md.")
    parser.add_argument("operations", nargs="?", type=int, default=1000)
    parser.add_argument("seed", nargs="?", type=int, default=1)
    arguments = parser.parse_args()
    if arguments.operations < 20:
        parser.error("give 20 operations or more")
    logging.getLogger("prorata").setLevel(logging.ERROR)
    folder = Path(tempfile.mkdtemp(prefix="prorata-soak-"))
    print(f"the agents' logs are in {folder}, which stays if the soak fails", flush=True)
    outcome = soak(folder, arguments.operations, arguments.seed)
    for title, counts in (("done", outcome.operations), ("faults", outcome.faults)):
        print(f"{title}: {counts.total()}", *(f"{count} {kind}" for kind, count in counts.most_common()), sep=", ")
    errors = [f"{count} times {error}" for error, count in Counter(outcome.errors).items()]
    print(f"errors: {len(outcome.errors)}", *errors, sep="\n  ")
    print(f"longest call: {outcome.longest_seconds:.1f} s")
    for name, values in outcome.usage.items():
        print(f"{name}:", *values[:20])
    if growing := outcome.growing():
        sys.exit(f"these have kept growing: {', '.join(growing)}")
    shutil.rmtree(folder)


main()
