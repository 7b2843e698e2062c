"""How a stored matrix is found again in another process."""

from __future__ import annotations

import os
import tempfile
import weakref
from typing import TYPE_CHECKING, Any, NamedTuple

from . import _core

if TYPE_CHECKING:
    from ._cluster import Cluster


class Location(NamedTuple):
    """Of a cluster. It holds no secret: whoever connects by it uses keys of their own."""

    file: str = ""  # an absolute path
    local_text: str = ""  # or the cluster file of local agents, which lists only ports on loopback


class Description(NamedTuple):
    """Of one version of a stored matrix."""

    name: str
    version: str
    shape: tuple[int, int]
    dtype: str
    storage: str
    nbytes: int
    nnz: int | None


# So that the handles of one cluster share a connection, for as long as any of them is in use.
_connections: weakref.WeakValueDictionary[tuple[int, Location], Cluster] = weakref.WeakValueDictionary()


class Reference:
    """A handle, and the cluster that it belongs to.

    One that was unpickled connects at its first use. An error while unpickling would hang a multiprocessing pool.
    """

    def __init__(self, location: Location, description: Description) -> None:
        self.location = location
        self.description = description
        self._opened: tuple[Cluster, _core.Handle] | None = None

    @classmethod
    def to(cls, cluster: Cluster, handle: _core.Handle) -> Reference:
        info = handle.info
        facts = info.name, handle.version, info.shape, info.dtype, info.storage, info.bytes, info.nonzeros
        reference = cls(cluster._location, Description(*facts))
        reference._opened = cluster, handle
        return reference

    def open(self) -> tuple[Cluster, _core.Handle]:
        if self._opened is None:
            cluster = _connection_to(self.location)
            name, version = self.description.name, self.description.version
            self._opened = cluster, cluster._call(_core.Client.open_version, name, version)
        return self._opened

    def __reduce__(self) -> tuple[Any, ...]:
        return Reference, (self.location, self.description)

    def __deepcopy__(self, memo: object) -> Reference:
        return self


def _connection_to(location: Location) -> Cluster:
    from ._cluster import connect  # which imports this module

    cluster = _connections.get((os.getpid(), location))
    if cluster is None and location.file:
        cluster = connect(location.file)
    elif cluster is None:
        with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
            print(location.local_text, file=file, flush=True)
            cluster = connect(file.name)
        cluster._location = location
    _connections[os.getpid(), location] = cluster
    return cluster
