"""PageRank of a graph whose entry (i, j) is a link from i to j. Usage: pagerank.py GRAPH.mtx [CLUSTER_FILE]"""

import sys

import numpy as np
import scipy.io

import prorata

DAMPING = 0.85

if len(sys.argv) < 2:
    sys.exit(__doc__)
graph = scipy.io.mmread(sys.argv[1])
nodes = graph.shape[0]

with prorata.connect(sys.argv[2]) if len(sys.argv) > 2 else prorata.local() as cluster:
    links = cluster.put("pagerank-example", graph != 0)  # one byte for each link, beside its index
    degrees = links @ np.ones(nodes)
    ranks = np.full(nodes, 1 / nodes)
    for step in range(1, 1000):
        passed_on = DAMPING * (links.T @ (ranks / np.maximum(degrees, 1)))
        before, ranks = ranks, passed_on + (1 - passed_on.sum()) / nodes  # the rest goes to all nodes alike
        if np.abs(ranks - before).sum() < 1e-10:
            break
    cluster.rm("pagerank-example")

print(f"{nodes} nodes and {links.nnz} links, after {step} steps:")
for node in np.argsort(-ranks)[:5]:
    print(f"node {node + 1}: {ranks[node]:.6f}")
