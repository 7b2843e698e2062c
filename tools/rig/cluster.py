"""Starts and ends agent processes, and runs the prorata command against them."""

from __future__ import annotations

import json
import os
import signal
import socket
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

BUILD = Path(__file__).resolve().parents[2] / "build"
PROGRAM = Path(os.environ.get("PRORATA_BIN", BUILD / "prorata"))


def run(*words: object, timeout: float = 120, **options: Any) -> subprocess.CompletedProcess[str]:
    command = [str(PROGRAM), *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, timeout=timeout, check=False, **options)


def report(*words: object) -> Any:
    """The JSON of a command that must succeed."""
    done = run(*words, "--json")
    if done.returncode != 0:
        raise RuntimeError(f"prorata {words[0]} exited with {done.returncode}: {done.stderr}")
    return json.loads(done.stdout)


class Cluster:
    """Nodes n0, n1, ... on loopback, each with one thread unless its entry in `nodes` says otherwise."""

    def __init__(
        self, folder: Path, nodes: Sequence[Mapping[str, Any]], keeps_state: bool = False, **settings: Any
    ) -> None:
        self.folder = folder
        self.keeps_state = keeps_state
        self.file = folder / "cluster.yaml"
        self.agents: dict[int, subprocess.Popen[bytes]] = {}
        self._reservations: list[socket.socket] = []
        self.nodes = [
            {"name": f"n{index}", "address": f"127.0.0.1:{self.reserve_port()}", "threads": 1, **node}
            for index, node in enumerate(nodes)
        ]
        self.settings = settings
        self.write()
        if "keys" in settings:
            self.report("keygen")

    def reserve_port(self) -> int:
        """A port that the system gives to nobody else while the cluster lives, but that an agent can bind."""
        holder = socket.socket()
        holder.bind(("127.0.0.1", 0))
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._reservations.append(holder)
        return int(holder.getsockname()[1])

    def write(self) -> None:
        self.file.write_text(json.dumps({**self.settings, "nodes": self.nodes}, indent=1))  # YAML includes JSON

    def start(
        self, index: int, prefix: Sequence[str] = (), program: Sequence[str] = (str(PROGRAM),), **environment: str
    ) -> None:
        command = [*prefix, *program, "agent", "-c", str(self.file), "--node", str(self.nodes[index]["name"])]
        if self.keeps_state:
            command += ["--state-dir", str(self.state_folder(index))]
        with self.log_file(index).open("ab") as log:
            self.agents[index] = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env={**os.environ, **environment}
            )

    def up(self) -> Any:
        """Starts the agents that are not running, and returns the status once they have settled."""
        for index in range(len(self.nodes)):
            if index not in self.agents:
                self.start(index)
        return self.report("status", "--wait", 60)

    def kill(self, index: int) -> None:
        agent = self.agents.pop(index)
        agent.kill()
        agent.wait()

    def reload(self) -> None:
        """Has every running agent reread its files."""
        for agent in self.agents.values():
            agent.send_signal(signal.SIGHUP)

    def log(self, index: int) -> str:
        return self.log_file(index).read_text()

    def log_file(self, index: int) -> Path:
        return self.folder / f"agent{index}.log"

    def state_folder(self, index: int) -> Path:
        return self.folder / f"state{index}"

    def pids(self) -> list[int]:
        return [self.agents[index].pid for index in sorted(self.agents)]

    def run(self, *words: object, **options: Any) -> subprocess.CompletedProcess[str]:
        return run(*words, "-c", self.file, **options)

    def report(self, *words: object) -> Any:
        return report(*words, "-c", self.file)

    def __enter__(self) -> Cluster:
        return self

    def __exit__(self, *exception: object) -> None:
        for index in list(self.agents):
            self.kill(index)
        for holder in self._reservations:
            holder.close()
