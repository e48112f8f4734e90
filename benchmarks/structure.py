"""`--shape auto` and `auto-k` on real tables, beside Gaussian mixtures and a silhouette sweep."""

import subprocess
import warnings

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score, silhouette_score
from sklearn.mixture import GaussianMixture

from benchmarks.harness import Figure, absent, fcm, has_r_package
from benchmarks.recipe import kmeans, standardised
from fcm_cli import FuzzyCMeans

MCLUST = """
suppressMessages(library(mclust)); a <- commandArgs(TRUE); set.seed(0)
cat(Mclust(read.csv(a[1]), G = as.integer(a[2]), verbose = FALSE)$classification)
"""
MCLUST_SECONDS = 10
NAMED = {"penguins": 0.93, "iris": 0.88, "crabs": 0.75}


def mclust(bench, rows, k):
    """None where it fails, or takes too long."""
    (script := bench.scratch / "mclust.R").write_text(MCLUST)
    command = ["Rscript", script, bench.csv("mclust", rows[:, rows.std(axis=0) > 0]), str(k)]
    try:
        done = subprocess.run(command, capture_output=True, timeout=MCLUST_SECONDS)
    except subprocess.TimeoutExpired:
        return None
    return done.stdout.decode().split() or None


def silhouette_sweep(rows):
    with warnings.catch_warnings(action="ignore"):
        cuts = [kmeans(rows, k) for k in range(2, 13)]
    return max(cuts, key=lambda labels: silhouette_score(rows, labels))


def measure(bench):
    if not bench.tables:
        yield absent("Real tables", "their folder")
        return
    scores, ones, has_mclust = {}, 0, has_r_package("mclust")
    for name, table in bench.labelled_tables().items():
        k, features = table.label.nunique(), table.drop(columns="label")
        rows, counted = standardised(features), FuzzyCMeans().fit(features)
        ones += counted.n_clusters_ == 1
        found = {
            "auto": FuzzyCMeans(k, shape="auto").fit_predict(features),
            "mixture": GaussianMixture(k, n_init=3, random_state=0).fit_predict(rows),
            "mclust": mclust(bench, rows, k) if has_mclust else None,
            "auto-k": counted.labels_,
            "sweep": silhouette_sweep(rows),
        }
        scores[name] = {
            method: np.nan if labels is None else adjusted_rand_score(table.label, labels)
            for method, labels in found.items()
        }
    scores = pd.DataFrame(scores).T
    means, finished = scores.mean(), scores[scores.mclust.notna()]
    text = f"{means.auto:.3f} (GaussianMixture {means.mixture:.3f})"
    yield Figure("Mean ARI, `fit --shape auto`, k given", text, "≥ 0.69", means.auto >= 0.69)
    text = f"{finished.auto.mean():.3f} (mclust {means.mclust:.3f})"
    work = f"The same on the {len(finished)} that mclust fits in {MCLUST_SECONDS} s"
    yield Figure(work, text) if has_mclust else absent("mclust", "R's mclust")
    for name, least in NAMED.items():
        ours, theirs = scores.auto[name], scores.mixture[name]
        text = f"{ours:.3f} (GaussianMixture {theirs:.3f})"
        yield Figure(f"The same on {name}", text, f"≥ {least}", ours >= least)
    text = f"{means['auto-k']:.3f} (silhouette sweep over 2 to 12: {means.sweep:.3f})"
    yield Figure("Mean ARI, `auto-k`", text, "≥ 0.6", means["auto-k"] >= 0.6)
    yield Figure("Answers of 1", str(ones), "≤ 2", ones <= 2)

    for name in ("cards", "telco", "rfm_december"):
        labels = FuzzyCMeans().fit_predict(pd.read_csv(bench.real(f"work/{name}")))
        shares = np.bincount(labels[labels >= 0]) / len(labels)
        text, met = f"{len(shares)}; the smallest has {shares.min():.1%}", shares.min() >= 0.02
        yield Figure(f"k, {name}", text, "≥ 2%", met)
    yield from times(bench)


def times(bench):
    ratios = {}
    for path in sorted([*bench.tables.glob("work/*"), *bench.tables.glob("labelled/*")]):
        name = path.name.split(".")[0]
        options = ("--columns", "Latitude,Longitude") if name == "quakes" else ()
        ratios[name] = (
            fcm("auto-k", path, *options).seconds / fcm("fit", path, "-k", 8, *options).seconds
        )
    worst = max(ratios, key=ratios.get)
    named = ", ".join(f"{name} {ratios[name]:.1f}×" for name in ("quakes", "diamonds", "spambase"))
    median = np.median(list(ratios.values()))
    text = f"{named}; median {median:.1f}×; most: {worst} {ratios[worst]:.1f}×"
    yield Figure(
        f"`auto-k` over `fit -k 8` in time, {len(ratios)} tables", text, "≤ 6×", ratios[worst] <= 6
    )
