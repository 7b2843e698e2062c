"""Breaks TCP connections while both ends live on, as a firewall or a NAT does when it forgets them."""

import contextlib
import os
import socket
from collections.abc import Collection
from pathlib import Path


def reset_connections(addresses: Collection[str]) -> int:
    """Ends this process's connections to these IPv4 addresses, each given as host:port. Returns how many there were."""
    count = 0
    for entry in Path("/proc/self/fd").iterdir():
        with contextlib.suppress(OSError):  # another thread has closed it, or it is not connected
            if not os.readlink(entry).startswith("socket:"):
                continue
            with socket.fromfd(int(entry.name), socket.AF_INET, socket.SOCK_STREAM) as copy:
                peer = copy.getpeername()
                if isinstance(peer, tuple) and f"{peer[0]}:{peer[1]}" in addresses:
                    copy.shutdown(socket.SHUT_RDWR)
                    count += 1
    return count
