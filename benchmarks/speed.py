"""The time to the answer: whole commands, beside a script for hard k-means or a mixture."""

import sys

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.preprocessing import StandardScaler

import fcm_cli
from benchmarks.doubt import QUIET
from benchmarks.harness import SAMPLE_DATA, Cost, Figure, absent, as_table, fcm, run, timed

N_ROWS, JITTER, ROUNDS = 1_000_000, 0.05, 3
PEER = """
import sys, pandas as pd
from sklearn.preprocessing import StandardScaler
path, k, method, *out = sys.argv[1:]
table = pd.read_csv(path) if path.endswith(".csv") else pd.read_parquet(path)
numbers = pd.get_dummies(table, dtype=float)
rows = (scaler := StandardScaler()).fit_transform(numbers.fillna(medians := numbers.median()))
if method == "gaussian":
    from sklearn.mixture import GaussianMixture
    labels = GaussianMixture(int(k), random_state=0).fit_predict(rows)
else:
    from sklearn.cluster import KMeans
    labels = (model := KMeans(int(k), n_init=1, random_state=0)).fit_predict(rows)
if out:
    table.assign(cluster=labels).to_parquet(out[0])
    pd.to_pickle((medians, scaler, model), out[1])
"""
PEER_ASSIGNS = """
import sys, pandas as pd
table, (medians, scaler, model) = pd.read_parquet(sys.argv[1]), pd.read_pickle(sys.argv[2])
rows = scaler.transform(pd.get_dummies(table, dtype=float).fillna(medians))
table.assign(cluster=model.predict(rows)).to_parquet(sys.argv[3])
"""
PEER_EXPLAINS = """
import sys, pandas as pd
table = pd.get_dummies(pd.read_parquet(sys.argv[1]), dtype=float)
print(table.groupby("cluster").mean(), table.mean(), table.cluster.value_counts())
"""
PEER_DRAWS = """
from matplotlib import pyplot
from sklearn.decomposition import PCA
few = table.dropna().sample(5000, random_state=0)
numbers = few.drop(columns="cluster")
pyplot.scatter(*PCA(2).fit_transform(numbers / numbers.std()).T, c=few.cluster)
pyplot.savefig(sys.argv[2])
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
    for name in ("flow", "airbnb"):
        yield from other_doors(bench, name)
    yield errors_beside_plain_steps(bench)


def in_this_process(function):
    return lambda: Cost(timed(function)[0], 0)


def other_doors(bench, name, k=8):
    """On a table that the solver was not tuned on, cut to the columns that `fcm` clusters."""
    features = fcm_cli.fit(bench.real(f"work/{name}"), 2, memberships=False, **QUIET).model.columns
    table = pd.read_parquet(path := resampled(bench, name), columns=list(features))
    table.to_parquet(path, row_group_size=50_000)
    folder, labelled = bench.scratch / name, bench.scratch / "labelled.parquet"
    fit, model = ("fit", path, "-k", k), bench.scratch / "model.pickle"

    def script(text, *arguments):
        return lambda: run(sys.executable, "-c", text, *arguments)

    def door(work, first, second, other="the peer"):
        return against(f"{name}: {work}", first, second, name=other, rounds=2)

    writing = ours(*fit, "-o", folder, "--format", "parquet")
    yield door("`fit -o`, to Parquet", writing, peer(path, k, "kmeans", labelled, model))
    assigning = ours("assign", folder, path, "-o", bench.scratch / "assigned.parquet")
    yield door("`assign`", assigning, script(PEER_ASSIGNS, path, model, labelled))
    yield door("`explain`", ours("explain", folder), script(PEER_EXPLAINS, labelled))
    drawing = script(PEER_EXPLAINS + PEER_DRAWS, labelled, bench.scratch / "peer.png")
    yield door("`report`", ours("report", folder, "-o", bench.scratch / "run.html"), drawing)

    def k_means():
        numbers = pd.get_dummies(table, dtype=float)
        rows = StandardScaler().fit_transform(numbers.fillna(numbers.median()))
        return table.assign(cluster=KMeans(k, n_init=1, random_state=0).fit_predict(rows))

    labelling = in_this_process(lambda: fcm_cli.fit(table, k, listen=QUIET["listen"]).memberships)
    yield door("a frame in Python", labelling, in_this_process(k_means))
    yield door("`--memory 16M`", ours(*fit, "--memory", "16M"), peer(path, k))
    yield door("`--scheduler local`", ours(*fit, "--scheduler", "local"), peer(path, k))


def errors_beside_plain_steps(bench):
    """Plain steps start from the same search, since `--tol 0` changes only the final fit."""
    excesses = []
    for name, k in (("cards", 8), ("telco", 6), ("housing", 12), ("flow", 8), ("airbnb", 8)):
        path, options = resampled(bench, name, 200_000), {"memberships": False, **QUIET}
        quick = fcm_cli.fit(path, k, **options).figures.error
        excesses.append(
            quick / fcm_cli.fit(path, k, tol=0, max_iter=300, **options).figures.error - 1
        )
    work = "E over that of 300 plain steps, five tables of 200,000 rows"
    return Figure(work, f"{max(excesses):+.0e} at most", "≤ 1e-5", max(excesses) <= 1e-5)
