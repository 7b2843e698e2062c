"""Callers that are not prorata: hand-made messages over ZeroMQ, and a relay that records what passes."""

import contextlib
import ctypes
import select
import socket
import struct
import threading

import zmq

from helpers import endpoint

PROBE, LIST, FAREWELL = 20, 24, 32  # fields of the header in wire/prorata.proto


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, contents):
    return varint(number << 3 | 2) + varint(len(contents)) + contents


def header(kind, sender="", sink=1):
    return b"\x08\x03" + field(3, sender.encode()) + b"\x21" + struct.pack("<Q", sink) + field(kind, b"")


def read_key(path):
    return path.read_bytes().split()[1]


def sink_of(cluster, client, number=1):
    """A sink id that belongs to the key of `client`, such as "client.default", as in wire/net/identity.hpp."""
    text = read_key(cluster.folder / f"keys/{client}.public") + b"%d" % number
    xxh3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
    xxh3.restype, xxh3.argtypes = ctypes.c_uint64, [ctypes.c_char_p, ctypes.c_size_t]
    return number << 32 | xxh3(text, len(text)) >> 32


@contextlib.contextmanager
def dial(cluster, node, holder=None, sink=1, **options):
    """A connection to a node as that sink's control lane, with the key of `holder`, such as "node.n1"."""
    with zmq.Context() as context, context.socket(zmq.DEALER) as caller:
        options = {"linger": 0, "rcvtimeo": 30000, "routing_id": b"c%x" % sink, **options}
        if holder:
            keys = cluster.folder / "keys"
            secret = read_key(keys / f"{holder}.secret")
            options.update(curve_secretkey=secret, curve_publickey=zmq.curve_public(secret))
            options.update(curve_serverkey=read_key(keys / f"node.{cluster.nodes[node]['name']}.public"))
        for name, value in options.items():
            setattr(caller, name, value)
        caller.connect(f"tcp://{cluster.nodes[node]['address']}")
        yield caller


@contextlib.contextmanager
def relay(port, target):
    """Forwards a port on loopback, and gives the streams that have passed in either direction."""
    partners, streams = {}, {}
    done = threading.Event()

    def forward(source):
        with contextlib.suppress(OSError):
            if data := source.recv(1 << 20):
                streams.setdefault(source, bytearray()).extend(data)
                partners[source].sendall(data)
                return
        other = partners.pop(source)
        del partners[other]
        source.close()
        other.close()

    def serve(server):
        while not done.is_set():
            for ready in select.select([server, *partners], [], [], 0.05)[0]:
                if ready is server:
                    caller, callee = server.accept()[0], socket.create_connection(endpoint(target))
                    partners.update({caller: callee, callee: caller})
                elif ready in partners:
                    forward(ready)

    with socket.create_server(("127.0.0.1", port)) as server:
        thread = threading.Thread(target=serve, args=[server])
        thread.start()
        try:
            yield streams.values()
        finally:
            done.set()
            thread.join()
            for connection in partners:
                connection.close()
