"""Tests that use the built program and package as their users do, with real processes on loopback."""

import contextlib
import itertools
import os
import signal

import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service

import prorata
from helpers import installed
from rig.cluster import Cluster

# A shell ignores Ctrl-C for its background jobs, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def make_cluster(tmp_path):
    """Makes clusters whose agents are ended after the test. Each node gets a capacity unless it says None."""
    numbers = itertools.count()
    with contextlib.ExitStack() as stack:

        def make(nodes, **settings):
            folder = tmp_path / f"cluster{next(numbers)}"
            folder.mkdir()
            entries = [{"capacity": 10, **node} for node in ([{}] * nodes if isinstance(nodes, int) else nodes)]
            entries = [{key: value for key, value in entry.items() if value is not None} for entry in entries]
            return stack.enter_context(Cluster(folder, entries, **settings))

        yield make


@pytest.fixture
def launched(make_cluster):
    """Makes clusters that are brought down after the test, however it ends."""
    clusters = []
    yield lambda *nodes, **settings: clusters.append(make_cluster(*nodes, **settings)) or clusters[-1]
    for cluster in clusters:
        for node in cluster.nodes:
            node.pop("ssh", None)
        cluster.write()
        cluster.run("down")


@pytest.fixture(scope="module")
def trio(tmp_path_factory):
    """Three running agents, shared by a module's tests that leave them alive."""
    with Cluster(tmp_path_factory.mktemp("trio"), [{"capacity": 10}] * 3) as cluster:
        cluster.up()
        yield cluster


@pytest.fixture(autouse=True)
def own_environment(monkeypatch, tmp_path):
    for name in ("PRORATA_CLUSTER", "PRORATA_CLIENT", "PRORATA_SSH", "NOTIFY_SOCKET", "CREDENTIALS_DIRECTORY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))


@pytest.fixture
def client(trio):
    with prorata.connect(trio.file) as connected:
        yield connected
        for name in list(connected):
            connected.rm(name)


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = installed("chromium")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    for flag in flags.split() + ["disable-sync", "window-size=1300,1100"] + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(service=Service(installed("chromedriver")), options=options) as driver:
        yield driver
