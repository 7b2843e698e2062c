"""What a process has used."""

import time
from pathlib import Path


def cpu_seconds(pid: int) -> float:
    """Of all its threads. Raises OSError once it is gone."""
    process_clock = (~pid << 3) + 2  # Linux's encoding of the clock that clock_getcpuclockid(3) names
    return time.clock_gettime(process_clock)


def resident_bytes(pid: int, peak: bool = False) -> int:
    fields = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return int(fields["VmHWM" if peak else "VmRSS"].split()[0]) * 1024
