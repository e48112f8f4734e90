"""One iteration, beside scikit-fuzzy, R's e1071 and scikit-learn's hard k-means."""

import subprocess
import time
from unittest import mock

import numpy as np
import skfuzzy
from skfuzzy.cluster import _cmeans
from sklearn.cluster import KMeans, _kmeans

from benchmarks.harness import Figure, absent, has_r_package
from fcm_cli.core.cmeans import loop as cmeans
from fcm_cli.core.cmeans.sphere import Spheres
from fcm_cli.core.data.rows import Points, packed
from fcm_cli.core.options import Stop
from fcm_cli.core.parallel import threads
from tests.mixtures import blobs

ROUNDS = 5
E1071 = """
a <- commandArgs(TRUE); n <- as.integer(a[2]); d <- as.integer(a[3]); k <- as.integer(a[4])
x <- matrix(readBin(a[1], "double", n * d), n, d, byrow = TRUE)
run <- function(steps) {
  seconds <- system.time(fit <- e1071::cmeans(x, x[1:k, ] + 0.1, iter.max = steps, m = 2,
                                              control = list(reltol = 1e-300)))[["elapsed"]]
  c(seconds, fit$iter)
}
gap <- run(14) - run(2); cat(gap[1] / gap[2])
"""


def between_calls(module, step, run):
    """Median seconds from one call of `step` to the next in `run`. Setting up does not count."""
    original, times = getattr(module, step), []

    def stamped(*arguments, **keywords):
        times.append(time.perf_counter())
        return original(*arguments, **keywords)

    with mock.patch.object(module, step, stamped):
        run()
    return np.median(np.diff(times))


def ours(rows, start):
    with threads():
        return between_calls(cmeans, "_reseeded", lambda: cmeans.cmeans(rows, start, Stop(0, 30)))


def compare(rows, k, m, with_kmeans=False):
    """Median seconds per iteration. The rounds alternate, so that all meet the same load."""
    blocks, start = packed(Points.from_values(rows - rows.mean(axis=0))), rows[:k] + 0.1

    def fuzzy():
        skfuzzy.cmeans(rows.T, k, m, error=0, maxiter=6, seed=0)

    def hard():
        # Started inside one blob, so that it does not converge before the steps are done.
        crowded = rows[np.argsort(((rows - rows[0]) ** 2).sum(axis=1))[:k]]
        KMeans(k, init=crowded, n_init=1, max_iter=30, tol=0).fit(rows)

    times = {"fcm": [], "scikit-fuzzy": [], "k-means": []}
    for _ in range(ROUNDS):
        times["scikit-fuzzy"].append(between_calls(_cmeans, "_cmeans0", fuzzy))
        if with_kmeans:
            times["k-means"].append(between_calls(_kmeans, "lloyd_iter_chunked_dense", hard))
        times["fcm"].append(ours(blocks, Spheres(start - rows.mean(axis=0), m)))
    return {name: np.median(each) for name, each in times.items() if each}


def e1071(bench, rows, k):
    if not has_r_package("e1071"):
        return None
    rows.tofile(path := bench.scratch / "rows.bin")
    (script := bench.scratch / "e1071.R").write_text(E1071)
    return float(subprocess.check_output(["Rscript", script, path, *map(str, (*rows.shape, k))]))


def faster(work, peer, theirs, seconds, least):
    times = f"{seconds * 1e3:.0f} ms against {theirs * 1e3:.0f}"
    text = f"{theirs / seconds:.1f}× as fast as {peer} ({times})"
    return Figure(work, text, f"≥ {least}×", theirs / seconds >= least)


def measure(bench):
    work, rows = "1,000,000 × 10, k = 10, m = 2", blobs(1_000_000, 10, 10)
    times = compare(rows, 10, 2.0, with_kmeans=True)
    yield faster(work, "scikit-fuzzy", times["scikit-fuzzy"], times["fcm"], 15)
    in_r = e1071(bench, rows, 10)
    yield faster(work, "e1071", in_r, times["fcm"], 4) if in_r else absent(work, "R's e1071")
    ratio = times["fcm"] / times["k-means"]
    text = f"{ratio:.2f}× the time of hard k-means ({times['k-means'] * 1e3:.0f} ms)"
    yield Figure(work, text, "≤ 2×", ratio <= 2)

    for n_columns, k, m, least in ((2, 100, 2.0, 15), (100, 20, 1.3, 6)):
        times = compare(blobs(100_000, n_columns, k), k, m)
        work = f"100,000 × {n_columns}, k = {k}, m = {m:g}"
        yield faster(work, "scikit-fuzzy", times["scikit-fuzzy"], times["fcm"], least)
