"""Solves K u = f for a unit load on every unknown. Usage: stiffness_cg.py STIFFNESS.mtx [CLUSTER_FILE]"""

import sys

import numpy as np
import scipy.io
import scipy.sparse
from scipy.sparse.linalg import cg

import prorata

if len(sys.argv) < 2:
    sys.exit(__doc__)
k = scipy.io.mmread(sys.argv[1])
if abs(k - k.T).max() > 1e-12 * abs(k).max() or k.diagonal().min() <= 0:
    sys.exit("a stiffness matrix is symmetric, and has a positive diagonal")
load = np.ones(k.shape[0])
jacobi = scipy.sparse.diags(1 / k.diagonal())  # stiffnesses differ by many orders of magnitude

with prorata.connect(sys.argv[2]) if len(sys.argv) > 2 else prorata.local() as cluster:
    stored = cluster.put("stiffness-example", k)
    displacements, failure = cg(stored, load, M=jacobi, atol=0)  # each of its steps sends a vector to the agents
    cluster.rm("stiffness-example")

if failure:
    sys.exit("conjugate gradients did not converge; is the matrix symmetric and positive definite?")
print(f"largest displacement {np.abs(displacements).max():.4g}")
print(f"relative residual {np.linalg.norm(k @ displacements - load) / np.linalg.norm(load):.1e}")
