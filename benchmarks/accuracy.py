"""Is the default fit right? Beside scikit-fuzzy and KMeans(n_init=10), as an expert runs them."""

import numpy as np
import pandas as pd
import skfuzzy
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits, load_wine
from sklearn.metrics import adjusted_rand_score

from benchmarks.harness import BIRCH_SETS, SAMPLE_DATA, SEARCH_SETS, Figure, absent
from benchmarks.recipe import kmeans, standardised
from fcm_cli import FuzzyCMeans
from tests.mixtures import centroid_index

SEEDS = range(10)


def peer(rows, k, seed):
    centers, memberships, *_ = skfuzzy.cmeans(rows.T, k, 2, 0.005, 1000, seed=seed)
    return centers, memberships.argmax(axis=0)


def measure(bench):
    penguins = pd.read_csv(SAMPLE_DATA / "penguins.csv")
    in_a_row = np.repeat(range(3), 200)
    tables = {
        "penguins": (penguins.iloc[:, 2:6].to_numpy(), penguins.species, 0.75),
        "wine": (*load_wine(return_X_y=True), 0.85),
        "digits": (*load_digits(return_X_y=True), 0.60),
        "three blobs in a row": (
            np.random.default_rng(0).normal(size=(600, 2)) + np.outer(in_a_row, [10, 0]),
            in_a_row,
            1,
        ),
    }
    for name, (rows, labels, least) in tables.items():
        k, whole = len(set(labels)), ~np.isnan(rows).any(axis=1)
        ours = adjusted_rand_score(labels, FuzzyCMeans(k).fit_predict(rows))
        scaled = standardised(pd.DataFrame(rows[whole]))
        as_typed, fuzzy, hard = (
            adjusted_rand_score(labels[whole], found)
            for found in (peer(rows[whole], k, 0)[1], peer(scaled, k, 0)[1], kmeans(scaled, k))
        )
        text = (
            f"standardised: scikit-fuzzy {fuzzy:.3f}, KMeans {hard:.3f}; as typed: {as_typed:.3f}"
        )
        yield Figure(f"ARI, {name}", f"{ours:.3f} ({text})", f"≥ {least}", ours >= least)

    if bench.suite is None:
        yield absent("The 12 search sets")
        return
    ours = theirs = hard = 0
    for rows, labels in map(bench.labelled, SEARCH_SETS):
        for seed in SEEDS:
            model = FuzzyCMeans(labels.max(), random_state=seed).fit(rows)
            ours += centroid_index(model.cluster_centers_, rows, labels) == 0
            theirs += centroid_index(peer(rows, labels.max(), seed)[0], rows, labels) == 0
            model = KMeans(labels.max(), n_init=10, random_state=seed).fit(rows)
            hard += centroid_index(model.cluster_centers_, rows, labels) == 0
    yield Figure(
        "CI = 0 on the 12 search sets, 10 seeds each",
        f"{ours} of 120 (KMeans with 10 starts {hard}; scikit-fuzzy with one {theirs})",
        "120",
        ours == 120,
    )
    for name in BIRCH_SETS:
        rows, labels = bench.labelled(name)
        index = centroid_index(FuzzyCMeans(100).fit(rows).cluster_centers_, rows, labels)
        yield Figure(f"CI, {name}, k = 100", str(index), "0", index == 0)
