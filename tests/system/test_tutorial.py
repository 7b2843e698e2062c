"""The commands of docs/tutorial.md, as they stand there, with three nodes on loopback for its three machines."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np

import prorata
from rig.cluster import PROGRAM, run

PAGE = Path(__file__).parents[2] / "docs/tutorial.md"


def test_the_tutorial_finds_the_components_with_and_without_a_machine(make_cluster, tmp_path):
    hosts = " ".join(node["address"] for node in make_cluster(3).nodes)
    script = "".join(re.findall(r"```sh\n(.*?)```", PAGE.read_text(), re.DOTALL))
    script = script.replace("ada.lab bob.lab cyd.lab", hosts).replace("--node ada", "--node 127.0.0.1")
    environment = {
        "PATH": f"{PROGRAM.parent}:{Path(sys.executable).parent}:{os.environ['PATH']}",
        "PYTHONPATH": str(Path(prorata.__file__).parents[1]),
    }
    try:
        done = subprocess.run(["sh", "-ec", script], cwd=tmp_path, env=os.environ | environment, capture_output=True)
    finally:
        run("down", "-c", tmp_path / "cluster.yaml")
    assert (done.returncode, done.stderr.decode()) == (0, "")

    data = np.vstack([np.load(tmp_path / f"shard{shard}.npy") for shard in range(4)])
    centred = data - data.mean(axis=0)
    variances, directions = np.linalg.eigh(centred.T @ centred)
    assert variances[-2] > 3 * variances[-3]
    expected = centred @ directions[:, :-3:-1]
    for name in ("scores", "again"):
        assert np.allclose(abs(np.load(tmp_path / f"{name}.npy")[:, :2]), abs(expected), rtol=0, atol=1e-5)
    assert (tmp_path / "pca.svg").stat().st_size > 0
