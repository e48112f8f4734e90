"""The three answers of `auto-k`."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr
from sklearn.metrics import adjusted_rand_score

from fcm_cli.core.search.count.segments import smooth_cloud
from fcm_cli.core.stats.agreement import adjusted_rand, best_jaccards
from tests.core.search.test_count import count
from tests.helpers import CASES, PENGUINS, blobs, fcm, frame, saved, summary


def banana(n_rows=6000):
    rng = np.random.default_rng(0)
    angle = rng.uniform(0, 4.5, n_rows)
    return np.c_[np.cos(angle), np.sin(angle)] + 0.25 * rng.normal(size=(n_rows, 2))


def most_steady_segments():
    """The largest k whose cut has a steadiness of 0.8, or is within 0.05 of the steadiest."""
    cuts = pd.DataFrame(summary()["auto_k"]["by_k"])
    return cuts.k[cuts.steadiness >= min(0.8, cuts.steadiness.max() - 0.05)].max()


def test_clusters_segments_and_none():
    fcm("auto-k", PENGUINS, "-o", "run")
    assert (summary()["structure"], summary()["shape"]) == ("clusters", "gaussian")
    labelled = pd.read_csv("run/memberships.csv").dropna(subset="cluster")
    assert adjusted_rand_score(labelled.species, labelled.cluster) > 0.93

    assert "segments" in fcm("auto-k", saved(banana()), "-o", "run").stderr
    assert (summary()["structure"], summary()["shape"]) == ("segments", "sphere")
    assert summary()["k"] == most_steady_segments()
    centers = pd.read_csv("run/centers.csv")
    assert np.hypot(centers.v0, centers.v1).between(0.85, 1.15).all()  # they follow the bend

    long_cloud = saved(np.random.default_rng(0).normal(size=(900, 3)) @ (1 + np.eye(3)))
    assert "fcm auto-k data.csv --min-k 2" in fcm("auto-k", long_cloud, "-o", "run").stderr
    assert (summary()["structure"], summary()["k"]) == ("none", 1)
    runner_up = summary()["auto_k"]["runner_up"]
    fcm("auto-k", long_cloud, "--min-k", 2, "-o", "run")
    steadiest = max(summary()["auto_k"]["by_k"], key=lambda row: row["steadiness"])["k"]
    assert (summary()["structure"], summary()["k"], runner_up) == ("none", steadiest, steadiest)
    fcm("report", "run", "-o", "run.html")


@pytest.mark.parametrize(("name", "k"), [("few-rows", 2), ("half-missing", 3), ("heavy-tails", 3)])
def test_awkward_files(name, k):
    assert len(frame(fcm("auto-k", CASES / f"{name}.csv"))) == k


def test_independent_categories_are_no_clusters():
    rng = np.random.default_rng(0)
    table = {f"c{n}": rng.choice(list("abcd"[:n]), 600) for n in (2, 3, 4)}
    assert len(frame(fcm("auto-k", saved(table | {"x": rng.normal(size=600)})))) == 1


def test_a_sweep_passes_over_a_k_whose_centers_coincide():
    rows, _ = blobs(np.random.default_rng(1).uniform(-10, 10, (8, 10)), 150)
    assert count(rows, method="sweep", max_k=14)[0].k == 8


def test_the_smooth_cloud_keeps_each_columns_values_and_their_rank_correlations():
    rows = np.exp(np.random.default_rng(0).normal(size=(2000, 3)) @ np.triu(np.ones((3, 3))))
    cloud = smooth_cloud(rows, np.arange(3), seed=0)
    assert np.array_equal(np.sort(cloud, axis=0), np.sort(rows, axis=0))
    assert not np.array_equal(cloud, rows)
    assert spearmanr(cloud).statistic == pytest.approx(spearmanr(rows).statistic, abs=0.02)


def test_agreement_is_its_formula():
    first, second = np.random.default_rng(0).integers(-1, 3, (2, 50))
    assert adjusted_rand(first, second) == pytest.approx(adjusted_rand_score(first, second))
    assert best_jaccards(np.array([0, 0, 0, 1]), np.array([5, 5, 7, 7])) == pytest.approx(
        [2 / 3, 0.5]
    )


@pytest.mark.parametrize("seed", range(2))
def test_answers_that_go_together_are_segments_though_no_gap_parts_them(seed):
    """Each of three kinds of people leans to its own answer. Only a cloud's cut can tell."""
    rng, table = np.random.default_rng(seed), {}
    kind = rng.integers(3, size=400)
    for question in "pqrs":
        answers = np.where(rng.random(400) < 0.5, kind, rng.integers(3, size=400))
        table[question] = np.take(list("abc"), answers)
    fcm("auto-k", saved(table), "-o", "run")
    assert (summary()["structure"], summary()["k"]) == ("segments", 3)


def test_the_most_segments_that_hold_up_are_chosen_and_the_steadiest_is_the_runner_up():
    rng = np.random.default_rng(0)
    plan = rng.integers(3, size=400)
    table = {"plan": np.take(list("abc"), plan), "x": plan + 0.7 * rng.normal(size=400)}
    fcm("auto-k", saved(table), "--columns", "plan,x", "-o", "run")
    assert (summary()["structure"], summary()["auto_k"]["runner_up"]) == ("segments", 3)
    assert summary()["k"] == most_steady_segments() > 3


@pytest.mark.parametrize(("n_rare", "k"), [(7, 3), (15, 4)])
def test_no_segment_has_under_2_percent_of_the_rows(n_rare, k):
    cells = np.repeat(["aa", "bb", "ab", "ba"], [220, 200, 80 - n_rare, n_rare])
    fcm("auto-k", saved({"p": [c[0] for c in cells], "q": [c[1] for c in cells]}), "-o", "run")
    assert (summary()["structure"], summary()["k"]) == ("segments", k)
