"""Memberships and stability claim no more than the rows show."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from scipy.stats import multivariate_normal

import fcm_cli
from fcm_cli.core.clustering.stability import SOLID
from tests.helpers import TRIANGLE, blobs, fcm, frame, saved, summary


def gaussian_run(*options):
    rows = blobs(TRIANGLE, [150, 100, 50], 2.0)[0]
    fcm(
        "fit", saved(rows), "-k", 3, "--shape", "gaussian", "--scale", "none", *options, "-o", "run"
    )
    return pd.read_csv("run/memberships.csv"), json.loads(Path("run/model.json").read_text("utf-8"))


def log_densities(rows, model):
    parts = zip(model["centers"], model["covariances"], model["shares"], strict=True)
    return np.array([multivariate_normal(c, f).logpdf(rows) + np.log(p) for c, f, p in parts]).T


def test_an_explicit_m_of_2_gives_the_posteriors():
    rows, model = gaussian_run("-m", 2)
    posteriors = softmax(log_densities(rows[["v0", "v1"]], model), axis=1)
    assert rows.filter(like="u_").to_numpy() == pytest.approx(posteriors, abs=1e-3)


def test_by_default_the_median_row_has_odds_of_15_to_1_in_the_same_cluster():
    sure, _ = gaussian_run("-m", 2)
    rows, model = gaussian_run()
    second, best = np.sort(rows.filter(like="u_").to_numpy())[:, -2:].T
    assert np.median(best / second) == pytest.approx(15, rel=0.02)
    assert rows.cluster.equals(sure.cluster)
    tempered = softmax(log_densities(rows[["v0", "v1"]], model) / model["temperature"], axis=1)
    assert rows.filter(like="u_").to_numpy() == pytest.approx(tempered, abs=1e-3)
    assert frame(fcm("assign", "run", "data.csv")).membership.equals(rows.membership)


def test_posteriors_that_are_vague_are_not_sharpened():
    path = saved(blobs([[0, 0], [2, 0]], 300)[0])
    for run, options in {"default": (), "posteriors": ("-m", 2)}.items():
        fcm("fit", path, "-k", 2, "--shape", "gaussian", *options, "-o", run)
    assert Path("default/memberships.csv").read_text("utf-8") == Path(
        "posteriors/memberships.csv"
    ).read_text("utf-8")


def stability_by_size(rows, *options):
    fcm("fit", saved(rows), "--scale", "none", "--transform", "none", *options, "-o", "run")
    return [
        stability
        for _, stability in sorted(zip(summary()["sizes"], summary()["stability"], strict=True))
    ]


def test_two_rows_are_no_solid_cluster_but_twelve_are():
    for n_rows, is_solid in ((2, False), (12, True)):
        rows = blobs([[0, 0], [12, 0], [6, 30]], [100, 100, n_rows])[0]
        smallest, *others = stability_by_size(rows, "-k", 3, "--wild", "keep")
        assert (smallest >= SOLID) == is_solid
        assert min(others) > SOLID


def test_a_catch_all_gaussian_is_not_solid():
    rows = blobs([[-8, 0], [8, 0]], 400, 0.5)[0]
    halo = blobs([[-8, 0], [8, 0]], 60, 4.0, seed=1)[0]
    catch_all, *others = stability_by_size(np.vstack([rows, halo]), "-k", 3, "--shape", "gaussian")
    assert catch_all < SOLID < min(others)


def test_rows_that_share_only_a_detection_limit_are_no_solid_cluster():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(400, 3))
    rows[:80, 0] = -12
    at_limit, _ = stability_by_size(rows, "-k", 2)
    assert at_limit < SOLID
    rows[:80, 1] += 10  # now another column sets them apart too
    assert min(stability_by_size(rows, "-k", 2)) > SOLID


def test_a_detection_limit_is_seen_beside_near_values_and_a_flag():
    rng = np.random.default_rng(0)
    rows = np.c_[rng.normal(size=(400, 3)), rng.random(400) < 0.2]
    rows[:80, 0] = np.repeat([-12, -11], [52, 28])
    assert stability_by_size(rows, "-k", 2)[0] < SOLID


@pytest.mark.parametrize("shape", ["sphere", "ellipsoid", "gaussian"])
def test_a_rare_cluster_that_stands_far_apart_is_solid(shape):
    rows = blobs([[0, 0], [20, 0]], [1000, 4])[0]
    assert stability_by_size(rows, "-k", 2, "--shape", shape)[0] == 1


def test_the_cluster_beside_a_rare_one_is_solid_too():
    rows = blobs([[0], [20]], [16_000, 60])[0]
    assert min(stability_by_size(rows, "-k", 2, "-m", 2)) > 0.95


def test_the_gaps_of_a_rating_scale_make_no_cluster_solid():
    ratings = np.repeat(np.arange(1.0, 6), 50)[:, None]  # the 3s can go either way
    assert max(stability_by_size(ratings, "-k", 2)) < 0.95


def profiles(n_cells):
    """Four shapes over 12 times, and then as many rows of noise that have only `n_cells`."""
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(800, 12))
    rows[:400] = 0.4 * rows[:400] + rng.normal(size=(4, 12))[np.arange(400) % 4]
    rows[400:][rng.random((400, 12)).argsort(axis=1) >= n_cells] = np.nan
    return rows


@pytest.mark.parametrize("how", ["standard", "unit"])
def test_scaled_noise_is_no_surer_for_having_few_cells(how):
    def core_members(n_cells):
        options = {"row_scale": how, "m": 1.4, "min_membership": 0.7, "listen": id}
        run = fcm_cli.fit(profiles(n_cells), 4, **options)
        cluster = run.memberships.cluster
        assert run.summary["sizes"] == [(cluster == each).sum() for each in range(4)]
        return cluster[400:].notna().sum()

    assert max(map(core_members, (2, 3, 6))) < core_members(12)


def test_a_scaled_row_s_odds_are_raised_to_the_share_of_a_profile_that_it_has():
    rows = profiles(5)
    run = fcm_cli.fit(rows, 4, row_scale="standard", m=2, listen=id)
    for at, share in ((0, 1), (400, 4 / 11)):
        seen = ~np.isnan(rows[at])
        scaled = (rows[at, seen] - rows[at, seen].mean()) / rows[at, seen].std(ddof=1)
        odds = np.array([np.sum((scaled - c[seen]) ** 2) ** -share for c in run.centers.values])
        found = run.memberships.filter(like="u_").iloc[at].to_numpy()
        assert found == pytest.approx(odds / odds.sum())
