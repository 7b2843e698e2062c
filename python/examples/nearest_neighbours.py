"""Nearest neighbours by cosine similarity, a batch at a time. Usage: nearest_neighbours.py [CLUSTER_FILE]"""

import sys

import numpy as np

import prorata

generator = np.random.default_rng(0)
items = generator.standard_normal((50_000, 128), dtype=np.float32)
items /= np.linalg.norm(items, axis=1, keepdims=True)
originals = generator.choice(len(items), size=256)
queries = items[originals] + 0.05 * generator.standard_normal((len(originals), 128), dtype=np.float32)

with prorata.connect(sys.argv[1]) if len(sys.argv) > 1 else prorata.local() as cluster:
    stored = cluster.put("neighbours-example", items)  # uploaded once
    nearest = np.concatenate([(stored @ batch.T).argmax(axis=0) for batch in np.split(queries, 4)])
    cluster.rm("neighbours-example")

print(np.count_nonzero(nearest == originals), "of", len(queries), "queries found the item that they came from")
