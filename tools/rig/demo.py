"""Four agents of different speeds agree on their shares, and multiply two matrices."""

import tempfile
from pathlib import Path

import numpy as np

from .cluster import Cluster
from .reference import require_right, scaled_error

CPU_LIMITS = {"ada": 0.4, "bob": 0.2, "cyd": 0.2, "dee": 0.1}


def show(cluster: Cluster, *words: object) -> None:
    print("\n$ prorata", *(word.name if isinstance(word, Path) else word for word in words), "-c cluster.yaml")
    done = cluster.run(*words)
    print(done.stderr + done.stdout.replace(f"{cluster.folder}/", ""), end="")
    done.check_returncode()


def main() -> None:
    generator = np.random.default_rng()
    a, x = generator.standard_normal((8000, 2000)), generator.standard_normal((2000, 1000))
    nodes = [{"name": name, "cpu_limit": limit} for name, limit in CPU_LIMITS.items()]
    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder), nodes) as cluster:
        a_file, x_file, c_file = (cluster.folder / f"{name}.npy" for name in "axc")
        np.save(a_file, a)
        np.save(x_file, x)
        print("Starting agents with", ", ".join(f"{limit:.0%}" for limit in CPU_LIMITS.values()), "of a core.")
        cluster.up()
        show(cluster, "status", "--wait", 10)
        show(cluster, "multiply", a_file, x_file, "-o", c_file)
        product = np.load(c_file)
    require_right(product, a, x)
    print(f"\nIt matches NumPy's product to {scaled_error(product, a, x):.2f} eps * norm(row) * norm(column).")


if __name__ == "__main__":
    main()
