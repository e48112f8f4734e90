from itertools import pairwise

import numpy as np
import pytest
import skfuzzy
from numpy.testing import assert_allclose
from sklearn.cluster import KMeans
from sklearn.metrics import silhouette_samples

from fcm_cli.core.cmeans.loop import cmeans
from fcm_cli.core.cmeans.membership import raised
from fcm_cli.core.cmeans.sphere import Spheres
from fcm_cli.core.data.rows import Points, packed
from fcm_cli.core.options import Stop
from fcm_cli.core.shapes.ellipsoid import Ellipsoids
from tests import reference
from tests.helpers import IRIS_CENTERS, IRIS_ROWS, TRIANGLE, blobs, fit, indices


def random_case(seed, gaps=False, weighted=True):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(40, 3)) + 3 * rng.integers(3, size=(40, 1))
    centers = rows[:3] + rng.normal(size=(3, 3)) / 10
    if gaps:
        rows[:, 1:][rng.random((40, 2)) < 0.3] = np.nan
    return rows, rng.uniform(0.5, 3, 40) if weighted else np.ones(40), centers


@pytest.mark.parametrize("m", [1, 1.05, 1.3, 1.5, 2, 3.7])
@pytest.mark.parametrize("noise", [None, 5.0])
@pytest.mark.parametrize("kind", ["plain", "gaps", "ellipsoid"])
def test_two_steps_match_plain_loops(m, noise, kind):
    rows, weights, centers = random_case(3, gaps=kind == "gaps")
    start, norms = Spheres(centers, m, noise=noise), None
    if kind == "ellipsoid":
        start, norms = Ellipsoids.starting_from(start), [np.eye(3)] * 3
    for _ in range(2):
        _, centers, norms = reference.step(rows, weights, centers, m, noise, norms)

    found = cmeans(packed(Points.from_values(rows, weights)), start, Stop(0, 2))
    assert_allclose(found.clusters.centers, centers, atol=1e-9)
    assert_allclose(found.error, reference.step(rows, weights, centers, m, noise, norms)[0])
    if norms is not None:
        shapes = found.clusters.whiteners
        assert_allclose(shapes.transpose(0, 2, 1) @ shapes, norms, atol=1e-8)


@pytest.mark.parametrize("seed", range(24))
def test_error_never_rises(seed):
    rows, weights, centers = random_case(seed, gaps=seed % 3 == 0)
    start = Spheres(centers, [1, 1.2, 2, 4][seed % 4], noise=[None, 2.5][seed % 5 == 0])
    start = Ellipsoids.starting_from(start) if seed % 3 == 1 else start
    errors = []
    cmeans(
        packed(Points.from_values(rows, weights)), start, Stop(0, 25), lambda _, e: errors.append(e)
    )
    assert len(errors) == 25
    assert all(after <= before * (1 + 1e-10) for before, after in pairwise(errors))


def test_leaps_reach_the_same_minimum_sooner_and_e_still_never_rises():
    rows = np.random.default_rng(0).normal(size=(3000, 2))
    blocks, start, errors = packed(Points.from_values(rows)), Spheres(rows[:5], 2.0), []
    plain = cmeans(blocks, start, Stop(1e-11))
    quick = cmeans(blocks, start, Stop(1e-11), lambda _, e: errors.append(e), accelerate=True)
    assert quick.iterations < plain.iterations / 4
    assert_allclose(quick.clusters.centers, plain.clusters.centers, atol=1e-3)
    assert errors == sorted(errors, reverse=True)


@pytest.mark.parametrize("m", [1.3, 2])
def test_ten_iterations_match_scikit_fuzzy(m):
    start = IRIS_ROWS[[0, 60, 120]] + 0.05
    u = [reference.memberships(reference.all_distances(row, start), m) for row in IRIS_ROWS]
    theirs = skfuzzy.cmeans(IRIS_ROWS.T, 3, m, error=0, maxiter=10, init=np.array(u).T)
    assert theirs[5] == 10
    ours = fit(IRIS_ROWS, 3, start=start, m=m, scale="none", tol=0, max_iter=10)
    assert_allclose(ours.model.centers, theirs[0], atol=1e-9, rtol=0)


@pytest.mark.parametrize("shape", [(500, 3), (1_777, 3), (33_003, 70)])
def test_strips_tiles_and_blocks_count_each_row_once(shape):
    rows = np.random.default_rng(0).normal(size=shape)
    start = rows[:4] + 0.1
    shares = ((rows[:, None] - start) ** 2).sum(axis=2) ** (-1 / 0.3)
    pulls = (shares / shares.sum(axis=1, keepdims=True)) ** 1.3
    found = cmeans(packed(Points.from_values(rows)), Spheres(start, 1.3), Stop(0, 1))
    assert_allclose(found.clusters.centers, pulls.T @ rows / pulls.sum(axis=0)[:, None], atol=1e-10)


def test_m_of_1_is_hard_k_means_and_a_little_more_is_nearly_so():
    start = IRIS_ROWS[[0, 60, 120]] + 0.013
    hard = KMeans(3, init=start, n_init=1, tol=0).fit(IRIS_ROWS)
    for m in (1, 1.0001):
        result = fit(IRIS_ROWS, 3, start=start, m=m, scale="none")
        assert_allclose(result.model.centers, hard.cluster_centers_, atol=1e-6)
        assert_allclose(result.error, hard.inertia_)


@pytest.mark.parametrize("seed", range(3))
def test_iris_gives_the_published_values(seed):
    result = fit(IRIS_ROWS, 3, seed=seed)
    assert_allclose(result.model.centers, IRIS_CENTERS, atol=2e-6)
    assert result.error == pytest.approx(60.505711, abs=1e-6)
    assert result.counts.sizes[:-1].tolist() == [50, 60, 40]
    found = indices(result)
    assert found.pop("fukuyama_sugeno") == pytest.approx(-444.5639, abs=2e-4)
    assert found.pop("fpi") == pytest.approx(1 - 0.675096, abs=2e-6)
    assert found.pop("nce") == pytest.approx(0.395492 / np.log(3), abs=2e-6)
    assert found == pytest.approx(
        {
            "partition_coefficient": 0.783397,
            "modified_partition_coefficient": 0.675096,
            "partition_entropy": 0.395492,
            "xie_beni": 0.136908,
            "fuzzy_silhouette": 0.620774,
        },
        abs=2e-6,
    )


def test_fuzzy_silhouette_matches_scikit_learn():
    rows, _ = blobs(TRIANGLE, 200, deviation=3)
    result = fit(rows, 4, scale="none")
    labels = result.model.label(rows)
    second, first = np.sort(labels.memberships, axis=0)[-2:]
    expected = np.average(silhouette_samples(rows, labels.cluster), weights=first - second)
    assert indices(result)["fuzzy_silhouette"] == pytest.approx(expected)


def test_indices_that_need_two_clusters_are_null_for_one():
    undefined = {name for name, value in indices(fit(IRIS_ROWS, 1)).items() if value is None}
    assert undefined == {
        "modified_partition_coefficient",
        "xie_beni",
        "fuzzy_silhouette",
        "fpi",
        "nce",
    }


@pytest.mark.parametrize(
    ("stop", "reason", "iterations"),
    [
        ({"tol": 0, "max_iter": 7}, "max-iter", 7),
        ({"stop_below": 1e6}, "stop-below", 1),
        ({"tol": 1}, "tol", 1),
    ],
)
def test_stopping_rules(stop, reason, iterations):
    final = fit(IRIS_ROWS, 3, start=IRIS_ROWS[:3], **stop).solution
    assert (final.stopped_by, final.iterations) == (reason, iterations)


def test_a_cluster_without_weight_is_reseeded():
    result = fit([[0], [1], [10], [11]], 2, start=[[5], [1000]], m=1)
    assert sorted(result.model.centers.ravel()) == [0.5, 10.5]


@pytest.mark.parametrize("power", [0.4, 1, 1.2, 1 / 0.7, 2, 1 / 0.3, 5, 11.9, 20, 77.7])
@pytest.mark.parametrize("lowest", [-31.9, -40])
@pytest.mark.parametrize("has_fast_log", [False, True])
def test_fast_powers_match_pow(power, lowest, has_fast_log, monkeypatch):
    monkeypatch.setattr("fcm_cli.core.cmeans.membership.HAS_FAST_LOG", has_fast_log)
    bases = 2.0 ** np.linspace(lowest, 0, 50_001)
    assert_allclose(raised(bases, power), bases**power, rtol=1e-11, atol=1e-300)
