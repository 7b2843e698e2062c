"""`top` in a real terminal, and the dashboard's server."""

import contextlib
import http.client
import os
import subprocess

from helpers import endpoint, installed, running, wait_for
from rig.cluster import PROGRAM


class Terminal:
    def __init__(self, folder):
        self.command = [installed("tmux"), "-u", "-f", os.devnull, "-S", folder / "tmux"]

    def tmux(self, *words):
        return subprocess.run([*self.command, *map(str, words)], capture_output=True, text=True).stdout

    def shows(self, *texts):
        def screen_if_complete():
            screen = self.tmux("capture-pane", "-p")
            return all(text in screen for text in texts) and screen

        try:
            return wait_for(screen_if_complete)
        finally:
            print(self.tmux("capture-pane", "-p"))  # pytest shows it if the test fails


@contextlib.contextmanager
def top(cluster):
    terminal = Terminal(cluster.folder)
    command = f"LC_ALL=C.UTF-8 LINES=24 COLUMNS=80 {PROGRAM} top -c {cluster.file}; echo status $?; cat"
    terminal.tmux("new-session", "-d", "-x", 80, "-y", 24, command)
    try:
        yield terminal
    finally:
        terminal.tmux("kill-server")


@contextlib.contextmanager
def dashboard_process(cluster):
    address = f"127.0.0.1:{cluster.reserve_port()}"
    with running(PROGRAM, "dashboard", "-c", cluster.file, "--listen", address, stdout=subprocess.PIPE) as server:
        assert server.stdout.readline().decode() == f"http://{address}/\n"
        yield address, server
        server.terminate()
        assert server.wait(30) == 0


@contextlib.contextmanager
def dashboard(cluster):
    with dashboard_process(cluster) as (address, _):
        yield address


def request(address, path, method="GET", **headers):
    with contextlib.closing(http.client.HTTPConnection(*endpoint(address), timeout=30)) as connection:
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        return response.status, response.read().decode()
