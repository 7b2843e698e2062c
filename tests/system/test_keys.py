"""Only listed keys get in, each as its own holder."""

import contextlib
import re
import shutil
import signal
import socket

import numpy as np
import pytest
import zmq
from zmq.utils.monitor import recv_monitor_message

import prorata
from callers import FAREWELL, PROBE, dial, header, read_key, relay, sink_of
from helpers import (
    ODD_NAME, SLOW, assert_product, job_under_way, multiply, operands, save, settled_with, up_with_gate, wait_for
)


def rejections(cluster, node=0):
    return cluster.report("status")["agents"][node]["rejected_messages"]


def copy_for_client(cluster, make_cluster, **settings):
    """The same nodes, in another folder and with the cluster's public keys alone."""
    copy = make_cluster(cluster.nodes)
    shutil.copytree(cluster.folder / "keys", copy.folder / "keys", ignore=shutil.ignore_patterns("*.secret"))
    copy.settings = settings
    copy.write()
    return copy


def test_keygen_makes_what_is_missing_and_shows_no_secret(make_cluster):
    cluster = make_cluster([{}, {"name": ODD_NAME}])
    assert cluster.run("keygen").returncode == 2
    cluster.settings["keys"] = "keys"
    cluster.write()
    said = cluster.run("keygen").stdout
    keys = cluster.folder / "keys"
    before = {file: file.read_bytes() for file in keys.iterdir()}
    assert len(before) == 6 and "node.n0.secret" in said and ".public" in said
    assert {file.stat().st_mode & 0o777 for file in keys.glob("*.secret")} == {0o600}

    made = cluster.report("keygen", "--client", "laptop")["keys"]
    assert [key["state"] for key in made] == ["kept", "kept", "made", "kept"]
    assert all(file.read_bytes() == contents for file, contents in before.items())
    (keys / "client.laptop.secret").unlink()

    shown = said + str(made) + str(cluster.up()) + str(cluster.report("top")) + cluster.log(0)
    assert not any(read_key(file).decode() in shown for file in keys.glob("*.secret"))


@pytest.mark.parametrize("holder", ["node.n0", "client.default"])
def test_keygen_never_lists_a_removed_key_again(make_cluster, holder):
    cluster = make_cluster(1, keys="keys")
    public, secret = (cluster.folder / f"keys/{holder}.{half}" for half in ("public", "secret"))
    removed = read_key(public)
    public.unlink()
    assert "shut out" in cluster.run("keygen").stdout and not public.exists()
    secret.unlink()
    cluster.report("keygen")
    assert read_key(public) != removed


def test_status_says_which_agents_still_admit_a_removed_key(make_cluster):
    cluster = make_cluster(2, keys="keys")
    cluster.report("keygen", "--client", "guest")
    assert cluster.up()["warnings"] == []
    with dial(cluster, 0, "client.guest") as quiet, quiet.get_monitor_socket() as monitor:
        wait_for(lambda: quiet.send(b"") is None and rejections(cluster))
        with dial(cluster, 0, "client.guest", sink=2, immediate=1) as mute, mute.get_monitor_socket() as watch:
            assert mute.poll(30000, zmq.POLLOUT)
            (cluster.folder / "keys/client.guest.public").unlink()
            cluster.agents[0].send_signal(signal.SIGHUP)
            for ended in (monitor, watch):
                wait_for(lambda: ended.poll(0) and recv_monitor_message(ended)["event"] == zmq.EVENT_DISCONNECTED)
    (warning,) = cluster.report("status")["warnings"]
    assert "admitted by n1;" in warning


def test_no_key_an_unlisted_key_and_a_wrong_key_are_refused_while_a_listed_one_works(make_cluster):
    cluster = make_cluster(2, keys="keys")
    cluster.up()
    keyless = copy_for_client(cluster, make_cluster)
    secretless, unlisted, misled = (copy_for_client(cluster, make_cluster, keys="keys") for _ in range(3))
    unlisted.report("keygen", "--client", "guest")
    shutil.copy(cluster.folder / "keys/client.default.secret", misled.folder / "keys")
    for public in make_cluster(2, keys="keys").folder.glob("keys/node.*.public"):
        shutil.copy(public, misled.folder / "keys")

    for client in (keyless, secretless, unlisted, misled):
        before = rejections(cluster)
        done = client.run("ls")
        assert done.returncode == 3 and "key" in done.stderr.replace(str(client.folder), ""), done.stderr
        assert client is secretless or rejections(cluster) > before
    with pytest.raises(prorata.ClusterError, match="refused the key"):
        prorata.connect(unlisted.file)
    multiply(cluster, *operands(100, 10, 2))
    assert 1 <= cluster.log(0).count("warning: refused") < rejections(cluster) / 10


def test_a_removed_key_is_shut_out_with_its_open_connections(make_cluster, monkeypatch):
    cluster = make_cluster([SLOW] * 2, keys="keys")
    cluster.report("keygen", "--client", "guest")
    up_with_gate(cluster)
    monkeypatch.setenv("PRORATA_CLIENT", "guest")
    guest = prorata.connect(cluster.file)
    monkeypatch.delenv("PRORATA_CLIENT")
    stored = guest.put("A", np.eye(3))

    with job_under_way(cluster):
        (cluster.folder / "keys/client.guest.public").unlink()
        cluster.reload()
        wait_for(lambda: all("now admitting 3 keys" in cluster.log(node) for node in (0, 1)))
    with pytest.raises(prorata.ClusterError, match="refused the key"):
        stored.get()
    assert [matrix["name"] for matrix in cluster.report("ls")["matrices"]] == ["A"]


def test_a_node_whose_key_is_removed_is_dropped_even_if_the_cluster_file_is_broken(make_cluster):
    cluster = make_cluster(3, keys="keys")
    cluster.up()
    (cluster.folder / "keys/node.n2.public").unlink()
    cluster.file.write_text("nodes: [")
    for node in (0, 1):
        cluster.agents[node].send_signal(signal.SIGHUP)
    wait_for(lambda: all("now admitting" in cluster.log(node) for node in (0, 1)))
    cluster.write()
    assert "node.n2.public" in wait_for(lambda: settled_with(cluster, ["n0", "n1"]))["agents"][2]["trouble"]


@pytest.mark.parametrize(
    "holder, message",
    [("client.default", header(FAREWELL, "n1")), ("client.default", header(FAREWELL)),
     ("node.n2", header(FAREWELL, "n1")), ("node.n2", header(PROBE))],
    ids=["a client as a node", "consensus from a client", "a node as another", "a node as a client"],
)
def test_a_key_is_bound_to_its_role_and_name(make_cluster, holder, message):
    cluster = make_cluster(3, keys="keys")
    cluster.start(0)
    wait_for(lambda: cluster.run("status").returncode == 0)
    with dial(cluster, 0, "node.n1", sink=2) as node, dial(cluster, 0, "client.default", sink=3) as client:
        node.send(header(FAREWELL, "n1"))
        client.send(header(PROBE, sink=sink_of(cluster, "client.default")))
        assert b"n0" in client.recv() and rejections(cluster) == 0
    with dial(cluster, 0, holder) as impostor:
        impostor.send(message)
        assert wait_for(lambda: rejections(cluster)) == 1


def test_a_client_that_poses_as_anothers_sink_gets_nothing_and_disturbs_nothing(make_cluster):
    cluster = make_cluster([SLOW] * 2, keys="keys", tolerate=0)
    cluster.report("keygen", "--client", "guest")
    up_with_gate(cluster)
    with contextlib.ExitStack() as stack:
        with job_under_way(cluster):
            sink = int(cluster.report("top")["jobs"][0]["id"].split(".")[1], 16)
            lanes = [
                stack.enter_context(dial(cluster, node, "client.guest", routing_id=b"%s%x" % (lane, sink)))
                for node in (0, 1) for lane in (b"b", b"c")
            ]
            for impostor in lanes:
                impostor.send(header(PROBE, sink=sink))
            wait_for(lambda: rejections(cluster, 0) == rejections(cluster, 1) == 2)
        assert not any(impostor.poll(0) for impostor in lanes)
    assert "a sink id that belongs to the sender's key" in cluster.log(0)


def test_a_read_only_client_multiplies_and_watches_but_changes_nothing(make_cluster):
    cluster = make_cluster(3, keys="keys")
    made = cluster.report("keygen", "--client", "guest", "--read-only")["keys"]
    assert [key["name"] for key in made if key["read_only"]] == ["guest"]
    assert "all rights" in cluster.run("keygen", "--client", "default", "--read-only").stderr
    assert cluster.run("keygen", "--read-only").returncode == 2
    cluster.up()
    a, x = operands(300, 20, 3)
    a_file, x_file = save(cluster.folder, a=a, x=x)
    cluster.report("put", "A", a_file)
    cluster.report("put", "X", x_file)
    before = cluster.report("ls")

    # The agents' copy of the key decides, and not the client's own.
    guest = copy_for_client(cluster, make_cluster, keys="keys")
    shutil.copy(cluster.folder / "keys/client.guest.secret", guest.folder / "keys")
    public = guest.folder / "keys/client.guest.public"
    public.write_text(public.read_text().replace(" read-only", ""))
    changes = [["put", "A", x_file], ["put", "B", x_file], ["append", "A", a_file], ["rm", "A"], ["drain", "n0"]]
    for change in changes + [["multiply", "@A", "@X", "-o", "@C"]]:
        done = guest.run(*change)
        assert done.returncode == 3 and "key is read-only" in done.stderr, change
    with prorata.connect(guest.file) as client, pytest.raises(prorata.ClusterError, match="read-only"):
        client.put("E", np.empty((0, 3)))

    multiply(guest, a, x)
    multiply(guest, a, x, stored="@A")
    out = guest.folder / "out.npy"
    guest.report("multiply", "@A", "@X", "-o", out)
    assert_product(np.load(out), a, x)
    guest.report("get", "A", "-o", out)
    assert np.array_equal(np.load(out), a) and guest.report("pca", "@A", "-k", 2)["converged"]
    assert "guest" in {job["client"] for job in guest.report("top")["jobs"]}
    assert guest.report("ls") == before


@pytest.mark.parametrize("settings, client", [({"keys": "keys"}, "default"), ({}, f"eve@{socket.gethostname()}")])
def test_every_agents_log_names_the_client_of_each_change(make_cluster, monkeypatch, settings, client):
    monkeypatch.setenv("USER", "eve")
    cluster = make_cluster([{}, {}, {"store": False}], **settings)
    cluster.up()
    (file,) = save(cluster.folder, a=np.ones((5, 3)))
    for change, line in ((["put", "A", file], "stored 'A' (5 x 3)"), (["append", "A", file], "appended 5 rows to 'A'"),
                         (["rm", "A"], "removed 'A'")):
        cluster.report(*change)
        wait_for(lambda: all(f"{line} by client '{client}'" in cluster.log(node) for node in range(3)))


@pytest.mark.parametrize("settings, is_readable", [({"keys": "keys"}, False), ({}, True)])
def test_a_relay_sees_matrix_bytes_only_without_keys(make_cluster, settings, is_readable):
    cluster = make_cluster(1, **settings)
    node, port = cluster.nodes[0], cluster.reserve_port()
    node.update(listen=node["address"], address=f"127.0.0.1:{port}")
    cluster.write()
    cluster.start(0)
    wait_for(lambda: "listens" in cluster.log(0))
    a = np.full((500, 100), np.pi)
    with relay(port, node["listen"]) as streams, prorata.connect(cluster.file) as client:
        assert np.array_equal(client.put("a-secret-name", a).get(), a)
    mantissa = a[0, 0].tobytes()[:6]  # scaling changes only the exponent
    assert sum(map(len, streams)) > 2 * a.nbytes
    for secret in (mantissa, b"a-secret-name"):
        assert any(secret in stream for stream in streams) == is_readable


def test_a_node_needs_only_its_own_secret_which_systemd_can_pass(make_cluster, tmp_path):
    cluster = make_cluster(2, keys="keys")
    (cluster.folder / "keys/node.n0.secret").rename(tmp_path / "node.secret")
    done = cluster.run("agent", "--node", "n0")
    assert done.returncode == 2 and "node.n0.secret" in done.stderr and "keygen" in done.stderr
    cluster.start(0, CREDENTIALS_DIRECTORY=str(tmp_path))
    assert cluster.up()["settled"]


@pytest.mark.parametrize("damage", ["", "prorata-public-key short", "secret", "shared"])
def test_a_doubtful_public_file_lets_nobody_in_and_is_never_quoted(make_cluster, damage):
    cluster = make_cluster(2, keys="keys")
    keys = cluster.folder / "keys"
    sources = {"secret": "node.n1.secret", "shared": "client.default.public"}
    (keys / "node.n1.public").write_text((keys / sources[damage]).read_text() if damage in sources else damage)
    done = cluster.run("check")
    assert re.search(r"node\.n1\.public.*lets in n1", done.stderr, re.DOTALL)
    assert read_key(keys / "node.n1.secret").decode() not in done.stderr


@pytest.mark.parametrize("command", [["check"], ["agent", "--node", "n0"], ["up"]])
def test_beyond_loopback_a_file_needs_keys_or_consent(make_cluster, command):
    done = make_cluster([{"listen": "192.0.2.1:7400"}]).run(*command)
    assert done.returncode == 2 and "keygen" in done.stderr and "insecure: true" in done.stderr


def test_up_warns_of_a_key_file_that_is_too_large(launched):
    cluster = launched(1, keys="keys")
    cluster.report("keygen", "--client", "large")
    with open(cluster.folder / "keys/client.large.public", "a") as file:
        file.write("\n" * 4096)
    done = cluster.run("up")
    assert done.returncode == 0 and "client.large.public" in done.stderr
