"""Multiply matrices on a cluster of mismatched, unreliable machines.

>>> with prorata.connect("cluster.yaml") as cluster:    # or prorata.local(agents=4)
...     c = cluster.multiply(a, x)
...     stored = cluster.put("A", a)
...     y = stored @ x
...     z = stored.T @ y
...     fit = prorata.pca(stored, k=10)
"""

from ._analysis import pca, regress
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
from ._operator import Operator
from ._progress import Progress, progress
from ._results import Fit, Pca
from ._stored import StoredMatrix
from ._warnings import ResultWarning

__version__ = version
__all__ = [
    "AgentReport",
    "AgentStatus",
    "BlockTimes",
    "Cluster",
    "ClusterError",
    "ClusterStatus",
    "Error",
    "Fit",
    "InputError",
    "MatrixInfo",
    "NotFound",
    "Operator",
    "Pca",
    "Progress",
    "Rebalanced",
    "Report",
    "ResultWarning",
    "StoredMatrix",
    "Timing",
    "connect",
    "local",
    "pca",
    "progress",
    "regress",
]
