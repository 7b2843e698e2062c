"""Hosts of their own on one machine: network namespaces on a bridge, with shaped or lossy links between them."""

from __future__ import annotations

import contextlib
import ctypes
import json
import os
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from .cluster import PROGRAM, Cluster

PORT = 7400


def address(host: int) -> str:
    return f"192.0.2.{host + 1}"


def node_on(host: int) -> dict[str, str]:
    return {"address": f"{address(host)}:{PORT}", "listen": f"0.0.0.0:{PORT}"}


class Hosts:
    """Entering raises OSError or CalledProcessError without the right to make them."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._made: list[str] = []

    def inside(self, host: int | str) -> list[str]:
        return ["ip", "netns", "exec", _namespace(host)]

    @contextlib.contextmanager
    def visit(self, host: int) -> Iterator[None]:
        """Puts this thread on the host, along with the threads and processes that it starts meanwhile."""
        with open("/proc/thread-self/ns/net", "rb") as home, open(f"/run/netns/{_namespace(host)}", "rb") as there:
            _join_namespace(there.fileno())
            try:
                yield
            finally:
                _join_namespace(home.fileno())

    def write_remote_shell(self, folder: Path) -> Path:
        """A program to use in place of ssh. It gives each host a name of its own, which MPI needs."""
        script = folder / "remote-shell"
        script.write_text(
            "#!/bin/sh\nhost=$((${1##*.} - 1))\nshift\n"
            f'exec ip netns exec {_namespace("$host")} unshare --uts sh -c "hostname host$host; $*"\n'
        )
        script.chmod(0o700)
        return script

    def start(self, cluster: Cluster) -> None:
        """Node i runs on host i."""
        for host in range(len(cluster.nodes)):
            cluster.start(host, self.inside(host))
        self.report(0, cluster, "status", "--wait", 60)

    def report(self, host: int, cluster: Cluster, *words: object) -> Any:
        """The JSON of a command that must succeed on that host."""
        return json.loads(self._run(host, PROGRAM, *words, "-c", cluster.file, "--json"))

    def drop(self, rules: Mapping[int, str]) -> None:
        """Replaces every host's nftables rule for incoming packets to drop."""
        for host in range(self.count):
            rule = f"{rules[host]} drop;" if host in rules else ""
            script = f"flush ruleset\ntable ip faults {{ chain in {{ type filter hook input priority 0; {rule} }}; }}"
            self._run(host, "nft", "-f", "-", given=script)

    def shape(self, host: int, rate: str) -> None:
        """Limits a host's link, each way."""
        ends: tuple[tuple[int | str, str], ...] = ((host, "eth0"), ("switch", f"port{host}"))
        for end, device in ends:
            self._run(end, *f"tc qdisc replace dev {device} root tbf rate {rate} burst 64kb latency 50ms".split())

    def bytes_sent(self, host: int) -> int:
        return int(json.loads(self._run(host, *"ip -json -stats link show eth0".split()))[0]["stats64"]["tx"]["bytes"])

    def __enter__(self) -> Hosts:
        try:
            self._make()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        for name in self._made:
            subprocess.run(["ip", "netns", "delete", name], check=True)

    def _make(self) -> None:
        for name in (_namespace("switch"), *map(_namespace, range(self.count))):
            subprocess.run(["ip", "netns", "add", name], check=True, capture_output=True)
            self._made.append(name)
        self._ip("switch", "link add name switch up type bridge")
        for host in range(self.count):
            self._ip("switch", f"link add port{host} type veth peer name eth0 netns {_namespace(host)}")
            self._ip("switch", f"link set port{host} master switch up")
            for words in (f"address add {address(host)}/24 dev eth0", "link set eth0 up", "link set lo up"):
                self._ip(host, words)

    def _ip(self, host: int | str, words: str) -> None:
        self._run(host, "ip", *words.split())

    def _run(self, host: int | str, *words: object, given: str = "") -> str:
        command = [*self.inside(host), *map(str, words)]
        return subprocess.run(command, input=given, stdout=subprocess.PIPE, text=True, check=True, timeout=300).stdout


def _namespace(host: int | str) -> str:
    return f"prorata-{os.getpid()}-{host}"


def _join_namespace(descriptor: int) -> None:
    if ctypes.CDLL(None, use_errno=True).setns(descriptor, 0) != 0:
        raise OSError(ctypes.get_errno(), "cannot join a network namespace")
