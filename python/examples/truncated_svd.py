"""The largest singular values of a matrix that stays on the cluster. Usage: truncated_svd.py [CLUSTER_FILE]"""

import sys

import numpy as np
from scipy.sparse.linalg import svds

import prorata

generator = np.random.default_rng(0)
signal = generator.standard_normal((5000, 5)) @ generator.standard_normal((5, 400))
a = signal + 0.1 * generator.standard_normal(signal.shape)

with prorata.connect(sys.argv[1]) if len(sys.argv) > 1 else prorata.local() as cluster:
    stored = cluster.put("svd-example", a)
    u, s, vt = svds(stored, k=5)  # each of its steps sends a vector to the agents
    cluster.rm("svd-example")

print("singular values:", *np.sort(s)[::-1])
print("they leave out", np.linalg.norm(a - (u * s) @ vt) / np.linalg.norm(a), "of the matrix")
