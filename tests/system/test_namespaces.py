"""Agents on hosts of their own: network namespaces on one bridge, with nftables between them."""

import json
import os
import subprocess

import numpy as np
import pytest

from helpers import assert_product, operands, save, wait_for
from rig.cluster import PROGRAM

HOSTS = 4
PORT = 7400


def address(host):
    return f"192.0.2.{host + 1}"


class Hosts:
    def __init__(self):
        self.prefix = f"prorata-{os.getpid()}"
        self.made = []

    def inside(self, host):
        return ["ip", "netns", "exec", f"{self.prefix}-{host}"]

    def ip(self, host, words):
        subprocess.run(["ip", "-n", f"{self.prefix}-{host}", *words.split()], check=True, capture_output=True)

    def make(self):
        for host in ("switch", *range(HOSTS)):
            subprocess.run(["ip", "netns", "add", f"{self.prefix}-{host}"], check=True, capture_output=True)
            self.made.append(host)
        self.ip("switch", "link add name switch up type bridge")
        for host in range(HOSTS):
            self.ip("switch", f"link add port{host} type veth peer name eth0 netns {self.prefix}-{host}")
            self.ip("switch", f"link set port{host} master switch up")
            for words in (f"address add {address(host)}/24 dev eth0", "link set eth0 up", "link set lo up"):
                self.ip(host, words)
        self.drop({})

    def drop(self, rules):
        """Replaces every host's rule for incoming packets to drop."""
        for host in range(HOSTS):
            rule = f"{rules[host]} drop;" if host in rules else ""
            script = f"flush ruleset\ntable ip faults {{ chain in {{ type filter hook input priority 0; {rule} }}; }}"
            command = [*self.inside(host), "nft", "-f", "-"]
            subprocess.run(command, input=script.encode(), check=True, capture_output=True)

    def remove(self):
        for host in self.made:
            subprocess.run(["ip", "netns", "delete", f"{self.prefix}-{host}"], check=True)


@pytest.fixture
def hosts():
    network = Hosts()
    try:
        try:
            network.make()
        except (OSError, subprocess.CalledProcessError) as error:
            pytest.skip(f"cannot make network namespaces with nftables here: {getattr(error, 'stderr', error)}")
        yield network
    finally:
        network.remove()


def test_a_partition_a_one_way_block_and_loss(hosts, make_cluster):
    nodes = [{"address": f"{address(host)}:{PORT}", "listen": f"0.0.0.0:{PORT}"} for host in range(HOSTS)]
    cluster = make_cluster(nodes, insecure=True, overlay="ring")
    for host in range(HOSTS):
        cluster.start(host, hosts.inside(host))
    a, x = operands(1500, 200, 30)
    a_file, x_file = save(cluster.folder, a=a, x=x)

    def report(host, *words):
        command = [*hosts.inside(host), PROGRAM, *words, "-c", cluster.file, "--json"]
        return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True, timeout=120).stdout)

    def await_shares(host, shares):
        def matches():
            return [agent["share"] for agent in report(host, "status")["agents"]] == pytest.approx(shares, rel=1e-3)

        wait_for(matches)

    def multiply(host, left):
        said = report(host, "multiply", left, x_file, "-o", cluster.folder / "c.npy")
        assert_product(np.load(cluster.folder / "c.npy"), a, x)
        return said

    report(0, "status", "--wait", "60")
    report(0, "put", "A", a_file)

    hosts.drop({host: f"ip saddr {{ {address((host + 1) % 4)}, {address((host + 3) % 4)} }}" for host in range(HOSTS)})
    await_shares(0, [0.5, 0, 0.5, 0])
    await_shares(1, [0, 0.5, 0, 0.5])
    multiply(1, a_file)
    hosts.drop({})
    report(0, "status", "--wait", "60")

    hosts.drop({3: f"iifname eth0 tcp dport {PORT}"})  # host 3 can dial the others, but they cannot dial it
    await_shares(0, [1 / 3, 1 / 3, 1 / 3, 0])
    assert multiply(0, "@A")["rows_rebuilt"] > 0

    hosts.drop({host: "iifname eth0 numgen random mod 100 < 5" for host in range(HOSTS)})
    report(0, "status", "--wait", "60")
    for left in (a_file, "@A"):
        assert multiply(2, left)["faulty"] == []
