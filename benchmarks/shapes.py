"""Ellipsoids beside the fuzzy-c-means package, and the noise cluster."""

import subprocess
import sys
from pathlib import Path

import numpy as np
from sklearn.metrics import adjusted_rand_score

from benchmarks.harness import Figure, absent
from benchmarks.iteration import faster, ours
from fcm_cli import FuzzyCMeans
from fcm_cli.core.cmeans.sphere import Spheres
from fcm_cli.core.data.rows import Points, packed
from fcm_cli.core.shapes.ellipsoid import Ellipsoids
from tests.mixtures import blobs, centroid_index, parallel_ellipses

PEER_HOME = Path(__file__).parent.parent / ".venv-gk"  # the package pins an old NumPy
PEER = """
import sys, time, numpy as np
from fcmeans import GK
rows = np.load(sys.argv[1])
def seconds(steps):
    start = time.perf_counter()
    GK(n_clusters=10, max_iter=steps, error=1e-9, random_state=0).fit(rows)
    return time.perf_counter() - start
print(min((seconds(6) - seconds(1)) / 5 for _ in range(3)))
"""


def peer_python():
    if not (PEER_HOME / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", PEER_HOME], check=True)
        install = [PEER_HOME / "bin/pip", "install", "-q", "fuzzy-c-means"]
        if subprocess.run(install, capture_output=True).returncode:
            return None
        (PEER_HOME / "ready").touch()
    return PEER_HOME / "bin/python"


def measure(bench):
    work, rows = "One ellipsoid iteration, 200,000 × 10, k = 10", blobs(200_000, 10, 10)
    if python := peer_python():
        np.save(path := bench.scratch / "rows.npy", rows)
        theirs = float(subprocess.check_output([python, "-c", PEER, path]))
        seconds = ours(
            packed(Points.from_values(rows)),
            Ellipsoids.starting_from(Spheres(rows[:10] + 0.1, 2.0)),
        )
        yield faster(work, "fuzzy-c-means' `GK`", theirs, seconds, 3)
    else:
        yield absent(work, "fuzzy-c-means")

    tables = {"three parallel ellipses": parallel_ellipses(0)}
    tables |= {"fcps/lsun": bench.labelled("fcps/lsun")} if bench.suite else {}
    for name, (rows, labels) in tables.items():
        gaussians, spheres = (
            adjusted_rand_score(labels, FuzzyCMeans(3, shape=shape).fit_predict(rows))
            for shape in ("ellipsoid", "sphere")
        )
        yield Figure(
            f"ARI, {name}",
            f"{gaussians:.3f} (spheres {spheres:.3f})",
            "≥ 0.98",
            gaussians >= 0.98,
        )
    yield with_noise(*bench.labelled("sipu/s1")) if bench.suite else absent("s1 with noise")


def with_noise(rows, labels):
    indices, caught, lost = [], [], []
    for seed in range(5):
        added = np.random.default_rng(seed).uniform(-2e6, 3e6, (500, 2))
        model = FuzzyCMeans(15, noise=True, random_state=seed).fit(np.vstack([rows, added]))
        outside = ((added < rows.min(axis=0)) | (added > rows.max(axis=0))).any(axis=1)
        indices.append(centroid_index(model.cluster_centers_, rows, labels))
        caught.append(np.mean(model.predict(added[outside]) < 0))
        lost.append(np.mean(model.predict(rows) < 0))
    return Figure(
        "`--noise`, s1 plus 500 uniform rows, worst of 5 seeds",
        f"CI {max(indices)}; noise: {min(caught):.1%} of the far rows, {max(lost):.1%} of s1",
        "0; ≥ 90%, ≤ 5%",
        max(indices) == 0 and min(caught) >= 0.9 and max(lost) <= 0.05,
    )
