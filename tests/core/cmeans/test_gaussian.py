import json
from dataclasses import replace
from itertools import pairwise, permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

from fcm_cli.core.cmeans.loop import cmeans
from fcm_cli.core.cmeans.sample import Sample
from fcm_cli.core.cmeans.sphere import Spheres
from fcm_cli.core.data.rows import Block, Points, packed
from fcm_cli.core.options import Stop
from fcm_cli.core.shapes.gaussian import FORMS, CovarianceForm, Gaussians, MixtureSearch
from fcm_cli.core.stats.covariances import Diagonal, Full
from tests import reference
from tests.core.cmeans.test_loop import random_case
from tests.helpers import IRIS_ROWS, TRIANGLE, blobs, fcm, fit, memberships, saved
from tests.mixtures import parallel_ellipses


def plain(centers, form, m=2.0):
    """Round and equal, without a floor or a prior."""
    k, d = centers.shape
    spread = Full(np.array([np.eye(d)] * k)) if form.kind == "full" else Diagonal(np.ones((k, d)))
    shares = np.full(k, 1 / k)
    return Gaussians(centers, m, form=form, covariances=spread, shares=shares, floor=np.zeros(d))


@pytest.mark.parametrize("m", [1.5, 2, 3])
@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("kind", ["full", "diagonal"])
def test_three_steps_match_plain_loops(kind, gaps, m):
    rows, weights, centers = random_case(3, gaps)
    found = cmeans(
        packed(Points.from_values(rows, weights)),
        plain(centers, CovarianceForm(kind, False), m),
        Stop(0, 3),
    )
    state = centers, [np.eye(3)] * 3, [1 / 3] * 3
    for _ in range(3):
        _, means, covariances, shares = reference.gaussian_step(rows, weights, *state, m)
        state = means, covariances * (1 if kind == "full" else np.eye(3)), shares
    assert_allclose(found.clusters.centers, means, atol=1e-8)
    assert_allclose(found.clusters.shares, shares)
    assert found.error == pytest.approx(reference.gaussian_step(rows, weights, *state, m)[0])


@pytest.mark.parametrize(
    ("form", "theirs", "precisions"),
    [
        (CovarianceForm("full", False), "full", [np.eye(4)] * 3),
        (CovarianceForm("full", True), "tied", np.eye(4)),
        (CovarianceForm("diagonal", False), "diag", np.ones((3, 4))),
        (CovarianceForm("spherical", False), "spherical", np.ones(3)),
    ],
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_at_m_of_2_it_is_scikit_learns_mixture(form, theirs, precisions):
    start = IRIS_ROWS[[0, 60, 120]]
    inits = {"means_init": start, "weights_init": [1 / 3] * 3, "precisions_init": precisions}
    peer = GaussianMixture(3, covariance_type=theirs, tol=0, max_iter=12, reg_covar=0, **inits)
    peer.fit(IRIS_ROWS)
    found = cmeans(packed(Points.from_values(IRIS_ROWS)), plain(start, form), Stop(0, 12))
    costs = found.clusters.costs_and_distances(Block.from_points(Points.from_values(IRIS_ROWS)))[0]
    assert_allclose(found.clusters.memberships(costs).T, peer.predict_proba(IRIS_ROWS), atol=1e-8)
    assert found.error == pytest.approx(-300 * peer.score(IRIS_ROWS) - 600 * np.log(2 * np.pi))


@pytest.mark.parametrize("form", FORMS, ids=lambda form: form.name)
@pytest.mark.parametrize("seed", range(6))
def test_e_never_rises_with_a_floor_a_prior_weights_gaps_and_noise(form, seed):
    rows, weights, centers = random_case(seed, gaps=seed % 2)
    sample = Sample(Points.from_values(rows.round(), weights))
    like = Spheres(centers, [1, 1.4, 2][seed % 3], 4.0 if seed > 2 else None)
    members = 1.0 * (sample.partition(replace(like, noise=None)).labels == np.arange(3)[:, None])
    errors = []
    start = MixtureSearch(sample).started(like, members, form)
    cmeans(sample.rows, start, Stop(0, 20), lambda _, error: errors.append(error))
    assert errors[-1] < errors[0] + 1e-9
    assert all(after <= before + 1e-8 for before, after in pairwise(errors))


@pytest.mark.parametrize("shape", ["gaussian", "auto"])
def test_long_unequal_and_real_clusters_are_found(shape):
    tight, wide = blobs([[0, 0]], 400, 0.4)[0], blobs([[6, 0]], 400, 2, seed=1)[0]
    for rows, labels, least in (
        (*parallel_ellipses(0), 0.98),
        (np.vstack([tight, wide]), np.repeat([0, 1], 400), 0.95),
        (IRIS_ROWS, np.repeat(range(3), 50), 0.88),
    ):
        found = memberships(rows, labels.max() + 1, shape=shape).argmax(axis=0)
        assert adjusted_rand_score(labels, found) >= least


def test_auto_keeps_round_clusters_round():
    assert fit(blobs(TRIANGLE, 100)[0], 3, shape="auto").model.shape == "sphere"


def test_clusters_do_not_lock_onto_a_flag():
    rows, labels = blobs([[0, 0], [4, 4]], 300)
    found = memberships(np.c_[rows, np.arange(600) % 2], 2, shape="gaussian").argmax(axis=0)
    assert adjusted_rand_score(labels, found) > 0.95


def test_noise_rows_are_noise_to_gaussians():
    rows = blobs(TRIANGLE, 200)[0]
    added = np.random.default_rng(0).uniform(-60, 70, (60, 2))
    model = fit(np.vstack([rows, added]), 3, shape="gaussian", noise=True).model
    assert np.mean(model.label(added).cluster == -1) > 0.9
    assert np.mean(model.label(rows).cluster == -1) < 0.03


@pytest.mark.parametrize("places", list(permutations([0, 30, 60])), ids=str)
def test_each_gaussian_keeps_its_share_and_spread_when_the_clusters_are_numbered(places):
    rng, kinds = np.random.default_rng(0), zip(places, (300, 150, 50), (1, 2, 0.5), strict=True)
    rows = np.vstack([rng.normal([x, 0], deviation, (size, 2)) for x, size, deviation in kinds])
    fcm("fit", saved(rows), "-k", 3, "--shape", "gaussian", "--scale", "none", "-o", "run")
    model = json.loads(Path("run/model.json").read_text("utf-8"))
    members = pd.read_csv("run/memberships.csv").groupby("cluster")[["v0", "v1"]]
    assert sorted(members.size()) == [50, 150, 300]
    assert_allclose(model["centers"], members.mean(), atol=0.01)
    assert_allclose(model["shares"], members.size() / 500, atol=0.001)
    variances = [np.diag(each) if np.ndim(each) == 2 else each for each in model["covariances"]]
    assert np.argsort(np.sum(variances, axis=1)).tolist() == members.var().v0.argsort().tolist()
