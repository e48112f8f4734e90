"""`rules fit` on real tables, beside scikit-learn on the same columns and held-out quarter."""

import json

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from benchmarks.harness import Figure, absent, fcm
from benchmarks.recipe import one_hot

NUMBERS = {
    "insurance": "charges",
    "concrete": "strength",
    "mpg": "mpg",
    "housing": "median_house_value",
    "diamonds": "price",
}
CLASSES = ("penguins", "wine", "wdbc", "thyroid", "segment")
ANSWERS = {"telco": "Churn", "attrition": "Attrition", "bank": "deposit"}


def held_out(bench, name, target, score, peer, *options):
    """Our score, the peer's, and what our fit cost."""
    table = pd.read_csv(bench.real(name), na_values=" ") if isinstance(name, str) else name
    table = table.drop(columns="duration", errors="ignore")  # bank's is known only after the call
    paths = [bench.scratch / each for each in ("train.csv", "test.csv", "rules.json")]
    train, test = train_test_split(table, random_state=0)
    train.to_csv(paths[0], index=False)
    test.to_csv(paths[1], index=False)
    arguments = ("--target", target, "--test", paths[1], "-o", paths[2], *options)
    cost = fcm("rules", "fit", paths[0], *arguments)
    model = json.loads(paths[2].read_text())
    *_, ours = (v for stage, v in model["validation"]["test"][target].items() if stage != "full")

    inputs = one_hot(table.drop(columns=[target, "customerID", "name"], errors="ignore"))
    peer.fit(inputs.loc[train.index].to_numpy(), train[target])
    rows = inputs.loc[test.index].to_numpy()
    if score == "auc":
        return ours[score], roc_auc_score(test[target], peer.predict_proba(rows)[:, 1]), cost
    return ours[score], peer.score(rows, test[target]), cost


def measure(bench):
    if not bench.tables:
        yield absent("Rules on real tables", "their folder")
        return

    def on_numbers(peer, *options):
        found = [held_out(bench, f"work/{n}", t, "r2", peer, *options) for n, t in NUMBERS.items()]
        return *np.array([each[:2] for each in found]).T, found[-1][2]

    ours, theirs, cost = on_numbers(HistGradientBoostingRegressor(random_state=0))
    for name, own, boosted in zip(NUMBERS, ours, theirs, strict=True):
        text = f"{own:.3f} (boosting {boosted:.3f})"
        yield Figure(f"R², {name}", text, "within 0.07", own >= boosted - 0.07)
    text = f"{ours.mean():.3f} (boosting {theirs.mean():.3f})"
    yield Figure("Mean R²", text, "within 0.015", ours.mean() >= theirs.mean() - 0.015)
    yield Figure("Time on diamonds", str(cost), "≤ 20 s", cost.seconds <= 20)

    tree = DecisionTreeRegressor(max_leaf_nodes=8, random_state=0)
    ours, theirs = map(np.mean, on_numbers(tree, "--readable")[:2])
    text = f"{ours:.3f} (a tree of 8 leaves {theirs:.3f})"
    yield Figure("Mean R², `--readable`", text, "0.04 ahead", ours >= theirs + 0.04)

    peer = HistGradientBoostingClassifier(random_state=0)
    found = [held_out(bench, f"labelled/{n}", "label", "accuracy", peer)[:2] for n in CLASSES]
    ours, theirs = np.mean(found, axis=0)
    text = f"{ours:.3f} (boosting {theirs:.3f})"
    yield Figure(f"Mean accuracy: {', '.join(CLASSES)}", text, "within 0.02", ours >= theirs - 0.02)
    tree = DecisionTreeClassifier(max_leaf_nodes=8, random_state=0)
    for name, target in ANSWERS.items():
        ours, theirs, _ = held_out(bench, f"work/{name}", target, "auc", peer)
        text = f"{ours:.3f} (boosting {theirs:.3f})"
        yield Figure(
            f"AUC, {name}", text, *("within 0.01", ours >= theirs - 0.01) * (name == "telco")
        )
        ours, theirs, _ = held_out(bench, f"work/{name}", target, "auc", tree, "--readable")
        text = f"{ours:.3f} (a tree of 8 leaves {theirs:.3f})"
        yield Figure(f"AUC, {name}, `--readable`", text, "no lower", ours >= theirs)

    peer = HistGradientBoostingRegressor(random_state=0)
    for kind in ("curves", "interactions"):
        ours, theirs, cost = held_out(bench, wide_table(kind), "y", "r2", peer)
        met = ours >= theirs - 0.03 and cost.seconds <= 30 and cost.megabytes <= 500
        text, target = f"{ours:.3f} (boosting {theirs:.3f}); {cost}", "within 0.03; 30 s, 500 MB"
        yield Figure(f"R², 3,000 × 80 with {kind}", text, target, met)


def wide_table(kind, n_rows=4000):
    """40 numbers and 40 categories of 8 levels, of which five and five matter."""
    rng = np.random.default_rng(1)
    x, levels = rng.normal(size=(40, n_rows)), rng.integers(8, size=(40, n_rows))
    shifts = np.take_along_axis(rng.normal(size=(5, 8)), levels[:5], axis=1)
    y = {
        "curves": 2 * np.sin(1.5 * x[0]) + x[1] ** 2 + x[2] * x[3] + np.abs(x[4]),
        "interactions": 2 * x[0] * shifts[0]
        + 3 * (x[1] > 0) * (levels[1] < 3)
        + x[2:5].sum(axis=0),
    }[kind]
    table = pd.DataFrame(x.T).add_prefix("x")
    table = table.join(pd.DataFrame(np.array(list("abcdefgh"))[levels.T]).add_prefix("c"))
    return table.assign(y=y + shifts.sum(axis=0) + rng.normal(size=n_rows))
