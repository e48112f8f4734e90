"""The three answers of `auto-k`."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr
from sklearn.metrics import adjusted_rand_score

from fcm_cli.core.search.count.cuts import smooth_cloud
from fcm_cli.core.stats.agreement import adjusted_rand, best_jaccards, mean_adjusted_rand
from tests.core.search.test_count import count
from tests.helpers import (
    CASES,
    PENGUINS,
    TRIANGLE,
    blobs,
    fcm,
    frame,
    grid,
    refusal,
    saved,
    summary,
)


def banana(n_rows=6000):
    rng = np.random.default_rng(0)
    angle = rng.uniform(0, 4.5, n_rows)
    return np.c_[np.cos(angle), np.sin(angle)] + 0.25 * rng.normal(size=(n_rows, 2))


def cuts():
    return pd.DataFrame(summary()["auto_k"]["by_k"]).set_index("k")


def test_clusters_segments_and_none():
    fcm("auto-k", PENGUINS, "-o", "run")
    assert (summary()["structure"], summary()["shape"]) == ("clusters", "gaussian")
    labelled = pd.read_csv("run/memberships.csv").dropna(subset="cluster")
    assert adjusted_rand_score(labelled.species, labelled.cluster) > 0.93

    assert "segments" in fcm("auto-k", saved(banana()), "-o", "run").stderr
    assert (summary()["structure"], summary()["shape"]) == ("segments", "sphere")
    fcm("auto-k", "data.csv", "--min-k", 4, "-o", "run")
    centers = pd.read_csv("run/centers.csv")
    assert np.hypot(centers.v0, centers.v1).between(0.85, 1.15).all()  # they follow the bend

    long_cloud = saved(np.random.default_rng(0).normal(size=(900, 3)) @ (1 + np.eye(3)))
    said = fcm("auto-k", long_cloud, "-o", "run").stderr
    assert (summary()["structure"], summary()["k"]) == ("none", 1)
    runner_up = summary()["auto_k"]["runner_up"]
    assert cuts().gain.max() < summary()["auto_k"]["needed"]
    assert f"fcm fit data.csv -k {runner_up} -o run" in said
    said = fcm("auto-k", long_cloud, "--min-k", 2, "-vo", "run").stderr
    assert (summary()["structure"], summary()["k"]) == ("none", runner_up)
    assert "solid" not in said + fcm("explain", "run").stdout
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
    cloud = smooth_cloud(rows, np.arange(3), np.random.default_rng(0))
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


def test_the_mean_agreement_is_over_all_pairs():
    labellings = np.random.default_rng(0).integers(3, size=(4, 60))
    labellings[1, :50] = labellings[0, :50]
    expected = np.mean([adjusted_rand_score(*pair) for pair in combinations(labellings, 2)])
    members = labellings[:, None] == np.arange(3)[:, None]
    assert mean_adjusted_rand(members) == pytest.approx(expected)


@pytest.mark.parametrize("n_rows", [400, 25_000])
def test_the_order_of_rows_and_columns_changes_no_figure(n_rows):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(banana(n_rows).round(1), columns=["east", "north"])
    table["visits"] = rng.integers(5, size=n_rows)
    table.loc[rng.random(n_rows) < 0.05, "north"] = np.nan
    answers = []
    for each in (table, table.sort_values("east").iloc[:, ::-1]):
        fcm("auto-k", saved(each), "-o", "run")
        answers.append((summary()["k"], summary()["structure"], cuts().steadiness.tolist()))
    assert answers[0] == answers[1]


def test_a_smooth_field_on_a_grid_has_no_gaps():
    x, y = np.mgrid[:40, :40].reshape(2, -1) / 40
    noise = np.random.default_rng(0).normal(size=(3, 1600))
    field = np.array([np.sin(3 * x) + y, np.cos(4 * y) * x, x * y]) + 0.03 * noise
    assert "valley separates each" not in fcm("auto-k", saved(field.T), "-o", "run").stderr
    assert summary()["structure"] == "segments"
    assert summary()["k"] <= 8


def test_clusters_that_the_user_has_cut_further_are_segments():
    path = saved(blobs(TRIANGLE, 100)[0])
    fcm("auto-k", path, "-o", "run")
    assert (summary()["structure"], summary()["auto_k"]["plausible"]) == ("clusters", [3])
    assert cuts().valley[3] > summary()["auto_k"]["needed"]
    assert cuts().dip[3] > 0.9
    fcm("auto-k", path, "--min-k", 5, "-o", "run")
    assert summary()["structure"] == "segments"
    assert summary()["k"] >= 5


def test_limits_hold_for_segments():
    path = saved(banana())
    fcm("auto-k", path, "--min-size", 2000, "-o", "run")
    assert summary()["k"] == 2
    assert min(summary()["sizes"]) >= 2000
    fcm("auto-k", path, "--min-k", 10, "--max-k", 12, "-o", "run")
    assert (summary()["k"], list(cuts().index)) == (10, list(range(7, 14)))
    assert "No k was found" in refusal("auto-k", path, "--min-k", 4, "--min-size", 2000)


@pytest.mark.parametrize("row_scale", ["none", "standard"])
@pytest.mark.parametrize("width", [4, 6, 12])
def test_noise_has_no_structure(width, row_scale):
    path = saved(np.random.default_rng(width).normal(size=(600, width)))
    said = " ".join(fcm("auto-k", path, "--row-scale", row_scale, "-vo", "run").stderr.split())
    assert (summary()["structure"], summary()["k"]) == ("none", 1)
    assert f"chance could give {summary()['auto_k']['needed']:.3f}" in said


def test_fit_warns_of_cuts_of_scaled_noise_and_of_no_real_shapes():
    noise = np.random.default_rng(0).normal(size=(1200, 4))
    for rows, is_noise in ((noise, True), (noise + 6 * np.eye(4)[np.arange(1200) % 4], False)):
        said = fcm("fit", saved(rows), "-k", 4, "--row-scale", "standard", "-q").stderr
        assert ("cuts of noise" in " ".join(said.split())) == is_noise


def test_the_order_of_columns_changes_no_figure_of_scaled_rows():
    table = pd.DataFrame(np.random.default_rng(0).lognormal(size=(500, 6)), columns=list("abcdef"))
    answers = []
    for order in ("abcdef", "cfeadb"):
        fcm("auto-k", saved(table[list(order)]), "--row-scale", "standard", "-o", "run")
        answers.append(cuts().steadiness.tolist())
    assert answers[0] == answers[1]


def test_the_gaps_that_are_claimed_are_those_of_the_clusters_that_were_fitted():
    """Four Gaussians would rather merge two blobs, and spend one on the background."""
    rows = blobs(grid(2, step=10), 150)[0]
    path = saved(np.vstack([rows, np.random.default_rng(1).uniform(-20, 30, (80, 2))]))
    fcm("auto-k", path, "--shape", "gaussian", "-o", "run")
    assert max(summary()["sizes"]) > 290
    assert summary()["structure"] == "segments"


def test_a_count_that_min_size_holds_down_is_not_said_to_lack_structure():
    path = saved(blobs([[0, 0], [12, 0]], [200, 100])[0])
    said = fcm("auto-k", path, "--min-size", 140, "-o", "run").stderr
    assert "k = 1: no finer cut was found with --min-size rows" in said
    assert "no structure" not in said


def test_more_clusters_than_max_k_allows_are_not_one_cloud():
    rows = blobs(grid(2, step=10), 150)[0]
    path = saved(np.vstack([rows, np.random.default_rng(2).uniform(-10, 20, (80, 2))]))
    fcm("auto-k", path, "--max-k", 4, "-o", "run")
    assert summary()["k"] == 4
