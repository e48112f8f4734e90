"""The time to the answer: whole commands, beside a script for hard k-means or a mixture."""

import sys

import numpy as np
import pandas as pd

from benchmarks.harness import SAMPLE_DATA, Figure, absent, as_table, fcm, run

N_ROWS, JITTER, ROUNDS = 1_000_000, 0.05, 3
PEER = """
import sys, pandas as pd
from sklearn.preprocessing import StandardScaler
path, k, method, *out = sys.argv[1:]
table = pd.read_csv(path) if path.endswith(".csv") else pd.read_parquet(path)
numbers = pd.get_dummies(table, dtype=float)
rows = StandardScaler().fit_transform(numbers.fillna(numbers.median()))
if method == "gaussian":
    from sklearn.mixture import GaussianMixture
    labels = GaussianMixture(int(k), random_state=0).fit_predict(rows)
else:
    from sklearn.cluster import KMeans
    labels = KMeans(int(k), n_init=1, random_state=0).fit_predict(rows)
if out:
    table.assign(cluster=labels).to_parquet(out[0])
"""


def resampled(bench, name, n_rows=N_ROWS):
    """A real table without its ids, drawn to a size, with jitter on its numbers."""
    table, rng = pd.read_csv(bench.real(f"work/{name}"), na_values=" "), np.random.default_rng(0)
    table = table.drop(columns=[c for c in table if table[c].nunique() == len(table)])
    table = table.iloc[rng.integers(len(table), size=n_rows)].reset_index(drop=True)
    for column in table.select_dtypes("number"):
        table[column] += JITTER * table[column].std() * rng.normal(size=n_rows)
    table.to_parquet(path := bench.scratch / f"{name}.parquet")
    return path


def cloud(bench, n_rows, mixing):
    rows = np.random.default_rng(0).normal(size=(n_rows, len(mixing))) @ mixing
    as_table(rows).to_pandas().to_parquet(path := bench.scratch / f"cloud-{n_rows}.parquet")
    return path


def peer(path, k, method="kmeans", *out):
    return lambda: run(sys.executable, "-c", PEER, path, k, method, *out)


def ours(*arguments):
    return lambda: fcm(*arguments)


def against(work, first, second, most=None, name="the peer", rounds=ROUNDS):
    """The best times of two commands. The rounds alternate, so that both meet the same load."""
    mine, theirs = np.min([(first().seconds, second().seconds) for _ in range(rounds)], axis=0)
    text = f"{mine / theirs:.2f}× the time of {name} ({mine:.1f} s against {theirs:.1f})"
    return Figure(work, text, f"≤ {most}×", mine / theirs <= most) if most else Figure(work, text)


def measure(bench):
    iris, penguins = SAMPLE_DATA / "iris.csv", SAMPLE_DATA / "penguins.csv"
    yield against("`fit`, Iris", ours("fit", iris, "-k", 3), peer(iris, 3), 1)
    yield against("`auto-k`, penguins", ours("auto-k", penguins), peer(penguins, 3), 1)
    path = cloud(bench, N_ROWS, 1 + np.eye(3))
    work = "A correlated Gaussian cloud, 1,000,000 × 3, k = 20"
    yield against(work, ours("fit", path, "-k", 20), peer(path, 20), 1.5)
    path = cloud(bench, 20_000, np.eye(10))
    work = "A Gaussian cloud, 20,000 × 10, k = 200"
    yield against(work, ours("fit", path, "-k", 200), peer(path, 200), 2)
    if not bench.tables:
        yield absent("Real tables", "their folder")
        return

    for name, k in (("telco", 6), ("cards", 8)):
        path = resampled(bench, name)
        fit = ("fit", path, "-k", k)
        yield against(f"{name}, 1,000,000 rows, k = {k}", ours(*fit), peer(path, k), 0.6)
    gaussians = ours(*fit, "--shape", "gaussian"), peer(path, k, "gaussian")
    yield against("The same with `--shape gaussian`", *gaussians, 0.15, "GaussianMixture", 1)
    yield against("`auto-k` on that table", ours("auto-k", path), ours(*fit), 3, "`fit`")
