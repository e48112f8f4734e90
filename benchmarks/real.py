"""The default fit on real tables, beside one-hot, StandardScaler and KMeans(n_init=10)."""

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

from benchmarks.harness import Figure, absent, fcm
from benchmarks.recipe import kmeans, standardised
from fcm_cli import FuzzyCMeans
from tests.mixtures import blobs

CODES = {"exclude": ["Channel", "Region"]}


def both(table, k, **options):
    """Our labels and the recipe's, which is given the same columns."""
    model = FuzzyCMeans(k, **options).fit(table)
    return model.labels_, kmeans(standardised(table[model.feature_names_in_]), k)


def figure(work, ours, theirs, least, style=".3f"):
    return Figure(work, f"{ours:{style}} (recipe {theirs:{style}})", f"≥ {least:g}", ours >= least)


def measure(bench):
    yield from on_real_tables(bench) if bench.tables else [absent("Real tables", "their folder")]

    rows, rng = blobs(1_000_000, 10, 10), np.random.default_rng(0)
    mixed = pd.DataFrame(np.exp(rows[:, :5] / 3)).add_prefix("amount")
    for index, column in enumerate(rows.T[5:]):
        levels = np.digitize(column + rng.normal(size=len(column)), [-6, -2, 2, 6])
        mixed[f"kind{index}"] = np.array(["north", "south", "east", "west", "center"])[levels]
    mixed.to_csv(path := bench.scratch / "mixed.csv", index=False)
    options = ("-k", 10, "-o", bench.scratch / "run")
    plain = fcm("fit", bench.blobs_csv(1_000_000, 10), *options, repeats=2)
    prepared = fcm("fit", path, "--include", "kind*", *options, repeats=2)
    ratio = prepared.seconds / plain.seconds
    work = "`fit -o`, 1,000,000 rows of 5 categories and 5 logged columns"
    yield Figure(
        work, f"{ratio:.2f}× the time of 10 plain columns ({prepared})", "≤ 2×", ratio <= 2
    )


def on_real_tables(bench):
    def work(name):
        return pd.read_csv(bench.real(f"work/{name}"), na_values=" ")

    scores = []
    for table in bench.labelled_tables().values():
        k, features = table.label.nunique(), table.drop(columns="label")
        found = FuzzyCMeans(k).fit_predict(features), kmeans(standardised(features), k)
        scores.append([adjusted_rand_score(table.label, labels) for labels in found])
    yield figure("Mean ARI, labelled tables, k given", *np.mean(scores, axis=0), 0.62)

    telco = work("telco")
    rates = [(telco.Churn == "Yes").groupby(labels).mean() for labels in both(telco, 4)]
    yield figure("telco, k = 4: highest less lowest churn rate", *map(np.ptp, rates), 0.4)
    for name, k, truth, options, least in (
        ("wholesale", 2, "Channel", CODES, 0.45),
        ("oslo", 9, "X.MAT", {"columns": ["Ag_ppb:Zn"]}, 0.85),
        ("flow", 6, "gate", {}, 0.6),
        ("spellman", 5, "phase", {"row_scale": "standard"}, 0.28),
        ("golub", 2, "type", {}, 0.55),
    ):
        table = work(name)
        found = both(table, k, **options)
        scores = [adjusted_rand_score(table[truth].fillna(""), labels) for labels in found]
        yield figure(f"ARI, {name}, k = {k}", *scores, least)
    for name, options in (("rfm_december", {}), ("wholesale", CODES)):
        shares = [np.bincount(x[x >= 0]).min() / len(x) for x in both(work(name), 4, **options)]
        yield figure(f"{name}, k = 4: the smallest cluster's share", *shares, 0.03)
