"""Runs the command that lies in the package."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the command would inherit that
    os.execv(Path(__file__).with_name("prorata"), ["prorata", *sys.argv[1:]])


if __name__ == "__main__":
    main()
