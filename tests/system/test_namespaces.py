"""Agents on hosts of their own, with nftables or a shaper between them."""

import contextlib
import subprocess

import numpy as np
import pytest

from helpers import assert_product, operands, save, wait_for
from rig.hosts import PORT, Hosts, address, node_on

HOSTS = 4
SINK = HOSTS  # a host without an agent


@pytest.fixture
def hosts():
    with contextlib.ExitStack() as stack:
        try:
            network = stack.enter_context(Hosts(HOSTS + 1))
            network.drop({})
            network.shape(SINK, "1gbit")
        except (OSError, subprocess.CalledProcessError) as error:
            pytest.skip(f"cannot make network namespaces with nftables and tbf here: {error}")
        yield network


def test_over_shaped_links_x_is_relayed(hosts, make_cluster):
    cluster = make_cluster([node_on(host) for host in range(HOSTS)], keys="keys")
    hosts.start(cluster)
    a, x = operands(64, 8192, 128)
    a_file, x_file = save(cluster.folder, a=a, x=x)
    hosts.report(SINK, cluster, "put", "A", a_file)
    for host in range(HOSTS + 1):
        hosts.shape(host, "80mbit")
    before = hosts.bytes_sent(SINK)
    hosts.report(SINK, cluster, "multiply", "@A", x_file, "-o", cluster.folder / "c.npy")
    assert_product(np.load(cluster.folder / "c.npy"), a, x)
    assert hosts.bytes_sent(SINK) - before < 2.5 * x.nbytes  # room for one agent to find its relay lagging


def test_a_partition_a_one_way_block_and_loss(hosts, make_cluster):
    cluster = make_cluster([node_on(host) for host in range(HOSTS)], insecure=True, overlay="ring")
    hosts.start(cluster)
    a, x = operands(1500, 200, 30)
    a_file, x_file = save(cluster.folder, a=a, x=x)

    def report(host, *words):
        return hosts.report(host, cluster, *words)

    def await_shares(host, shares):
        def matches():
            return [agent["share"] for agent in report(host, "status")["agents"]] == pytest.approx(shares, rel=1e-3)

        wait_for(matches)

    def multiply(host, left):
        said = report(host, "multiply", left, x_file, "-o", cluster.folder / "c.npy")
        assert_product(np.load(cluster.folder / "c.npy"), a, x)
        return said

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
