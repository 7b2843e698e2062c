"""Multiply matrices on a cluster of mismatched, unreliable machines.

>>> with prorata.connect("cluster.yaml") as cluster:    # or prorata.local(agents=4)
...     c = cluster.multiply(a, x)
...     stored = cluster.put("A", a)
...     y = stored @ x
...     z = stored.T @ y
"""

from ._cluster import Cluster, connect, local
from ._core import (
    AgentReport,
    AgentStatus,
    BlockTimes,
    ClusterError,
    ClusterStatus,
    Error,
    InputError,
    MatrixInfo,
    NotFound,
    Rebalanced,
    Report,
    Timing,
    version,
)
from ._stored import StoredMatrix

__version__ = version
__all__ = [
    "AgentReport",
    "AgentStatus",
    "BlockTimes",
    "Cluster",
    "ClusterError",
    "ClusterStatus",
    "Error",
    "InputError",
    "MatrixInfo",
    "NotFound",
    "Rebalanced",
    "Report",
    "StoredMatrix",
    "Timing",
    "connect",
    "local",
]
