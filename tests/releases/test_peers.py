"""A release and this build that meet on the network refuse each other, and name both versions of the protocol."""

import re
import time

import numpy as np
import pytest

import prorata
from releases import run_with
from rig.cluster import BUILD, PROGRAM, Cluster

PROTOCOL = max(int(file.stem.removeprefix("wire-")) for file in BUILD.parent.glob("tests/fixtures/wire-*.txt"))


@pytest.fixture(params=[{}, {"keys": "keys"}], ids=["open", "with keys"])
def cluster(request, tmp_path):
    np.save(tmp_path / "a.npy", np.eye(3))
    with Cluster(tmp_path, [{"capacity": 10}] * 2, **request.param) as made:
        yield made


def names_both(text, release):
    return {*map(int, re.findall(r"version (\d+)", text))} == {release.protocol, PROTOCOL}


@pytest.mark.parametrize("is_client_old", [False, True], ids=["new client", "old client"])
def test_a_client_and_agents_of_different_releases(release, cluster, is_client_old):
    clients, agents = (release.program(), PROGRAM)[:: 1 if is_client_old else -1]
    for index in range(2):
        cluster.start(index, program=[agents])
    assert run_with(agents, cluster, "status", "--wait", 60).returncode == 0
    for words in (["status"], ["ls"], ["put", "A", "a.npy"], ["multiply", "a.npy", "a.npy", "-o", "c.npy"]):
        done = run_with(clients, cluster, *words)
        assert done.returncode == 3 and names_both(done.stdout + done.stderr, release), (words, done)
    if not is_client_old:
        with pytest.raises(prorata.ClusterError) as refusal:
            prorata.connect(cluster.file)
        assert names_both(str(refusal.value), release)


def test_agents_of_different_releases_in_one_cluster(release, cluster):
    programs = [release.program(), PROGRAM]
    for index, program in enumerate(programs):
        cluster.start(index, program=[program])
    deadline = time.monotonic() + 60
    while not all(names_both(cluster.log(index), release) for index in range(2)):
        assert time.monotonic() < deadline, cluster.log(0) + cluster.log(1)
        time.sleep(0.05)
    for program in programs:  # each client works with the agent of its own release
        done = run_with(program, cluster, "multiply", "a.npy", "a.npy", "-o", "c.npy")
        assert done.returncode == 0, done.stderr
        assert np.array_equal(np.load(cluster.folder / "c.npy"), np.eye(3))
        assert names_both(run_with(program, cluster, "status").stdout, release)
