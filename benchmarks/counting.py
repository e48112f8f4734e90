"""`auto-k`, beside a scikit-fuzzy sweep, a Gaussian mixture by BIC, and HDBSCAN."""

import numpy as np
import pandas as pd
import skfuzzy
from sklearn.cluster import HDBSCAN
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

from benchmarks.harness import BIRCH_SETS, COUNTING_SETS, SAMPLE_DATA, Figure, absent, fcm, timed
from fcm_cli import FuzzyCMeans
from fcm_cli.core.clustering.fit import count_and_cluster
from fcm_cli.core.data.dataset import Dataset
from fcm_cli.core.data.rows import Points
from fcm_cli.core.options import ModelOptions
from fcm_cli.core.parallel import threads
from tests.mixtures import mixture, structureless

FRESH_MIXTURES = range(1000, 1100)  # the method was developed on seeds below 200
MOST_ROWS = 10_000
MIXED_UNITS = ("uci/wine", "uci/wdbc")  # the peers get these standardised


def count(rows, seed=0, **settings):
    with threads():
        dataset = Dataset.from_points(Points.from_values(rows), seed)
        return count_and_cluster(
            dataset, ModelOptions(stability=False, seed=seed, **settings)
        ).model.k


def by_bic(rows, most):
    fits = (GaussianMixture(k, random_state=0).fit(rows) for k in range(1, most + 1))
    return min(fits, key=lambda fit: fit.bic(rows))


def by_hdbscan(rows):
    return HDBSCAN(min_cluster_size=15, copy=True).fit(rows).labels_.max() + 1


def measure(bench):
    right = sum(count(rows) == labels.max() + 1 for rows, labels in map(mixture, FRESH_MIXTURES))
    yield Figure("Exact k, 100 fresh mixtures", str(right), "≥ 95", right >= 95)
    for name in structureless(0):
        ones = sum(count(structureless(seed)[name], seed) == 1 for seed in range(100, 110))
        yield Figure(f"k = 1, {name}", f"{ones} of 10 draws", "10", ones == 10)
    k = count(pd.read_csv(SAMPLE_DATA / "penguins.csv").iloc[:, 2:6].to_numpy())
    yield Figure("k, penguins", str(k), "3", k == 3)
    yield from on_the_suite(bench) if bench.suite else [absent("The 22 counting sets")]


def whole_suite(bench, standard):
    """Every set in the folder that is small enough for the peer."""
    found = {}
    for path in sorted(bench.suite.glob("*/*.data.gz")):
        name = f"{path.parent.name}/{path.name.split('.')[0]}"
        rows, labels = bench.labelled(name)
        if len(rows) <= MOST_ROWS:
            k, scaled = labels.max(), standard(name, rows)
            ours, theirs = FuzzyCMeans().fit(rows), by_bic(scaled, k + 10)
            aris = [adjusted_rand_score(labels, x) for x in (ours.labels_, theirs.predict(scaled))]
            found[name] = [ours.n_clusters_ == k, theirs.n_components == k, *aris]
    others = [name for name in found if name not in COUNTING_SETS]
    for title, names in ((f"All {len(found)} sets", found), (f"The {len(others)} others", others)):
        sums = np.sum([found[name] for name in names], axis=0)
        if names:
            text = "exact on {:.0f} (Gaussian mixture {:.0f}); ".format(*sums[:2])
            text += "mean ARI {:.3f} ({:.3f})".format(*sums[2:] / len(names))
            yield Figure(f"{title} of up to {MOST_ROWS:,} rows", text)


def on_the_suite(bench):
    sets = {name: bench.labelled(name) for name in COUNTING_SETS}

    def exact(method):
        missed = [name for name, (x, y) in sets.items() if method(name, x, y.max()) != y.max()]
        names = f" (missed: {', '.join(missed)})" if 0 < len(missed) < 4 else ""
        return len(sets) - len(missed), f"{len(sets) - len(missed)}{names}"

    def standard(name, rows):
        return (rows - rows.mean(axis=0)) / (
            rows.std(axis=0) if name in MIXED_UNITS else rows.std()
        )

    for seed in range(3):
        right, text = exact(lambda name, rows, k, seed=seed: count(rows, seed))
        yield Figure(f"Exact k, 22 counting sets: `auto`, seed {seed}", text, "≥ 20", right >= 20)
    others = {
        "`sweep` to k + 10": lambda name, rows, k: count(rows, method="sweep", max_k=k + 10),
        "`density`": lambda name, rows, k: count(rows, method="density"),
        "`anneal`": lambda name, rows, k: count(rows, method="anneal"),
        "Gaussian mixture by BIC, to k + 10": lambda name, rows, k: (
            by_bic(standard(name, rows), k + 10).n_components
        ),
        "HDBSCAN, clusters of 15 rows or more": lambda name, rows, k: by_hdbscan(
            standard(name, rows)
        ),
    }
    for title, method in others.items():
        yield Figure(f"The same: {title}", exact(method)[1])
    yield from whole_suite(bench, standard)
    k = count(bench.labelled("fcps/lsun")[0])
    yield Figure("k, fcps/lsun", str(k), "3", k == 3)
    for name in BIRCH_SETS:
        seconds, k = timed(count, bench.labelled(name)[0])
        yield Figure(f"k, {name}", f"{k}, in {seconds:.0f} s", "100", k == 100)

    rows = sets["sipu/a3"][0]
    sweep = np.sum(
        [timed(skfuzzy.cmeans, rows.T, k, 2, 0.005, 1000, seed=0)[0] for k in range(2, 61)]
    )
    share = fcm("auto-k", bench.suite / "sipu/a3.data.gz").seconds / sweep
    text = f"{share:.3f} of the time of a scikit-fuzzy sweep over 2..60 ({sweep:.0f} s)"
    yield Figure("`auto-k`, a3", text, "≤ 0.2", share <= 0.2)
