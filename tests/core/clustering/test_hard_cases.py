"""Inputs on which other tools give a wrong answer, or none."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_digits, load_wine, make_blobs
from sklearn.metrics import adjusted_rand_score

from fcm_cli.core.arrays import separations
from fcm_cli.core.errors import FcmError
from tests import reference
from tests.helpers import IRIS_CENTERS, IRIS_ROWS, TRIANGLE, blobs, fit, grid, indices, memberships
from tests.mixtures import centroid_index


def agreement(rows, labels, **settings):
    found = memberships(rows, len(set(labels)), **settings).argmax(axis=0)
    return adjusted_rand_score(labels, found)


def test_rows_on_their_centers_belong_to_them_alone():
    rows = np.array([[0.0], [0], [10], [10]])
    result = fit(rows, 2)
    assert result.model.centers.tolist() == [[0], [10]]
    assert result.model.label(rows).memberships.tolist() == [[1, 1, 0, 0], [0, 0, 1, 1]]
    assert result.error == 0
    assert result.counts.outliers == 0


def test_one_column():
    assert_allclose(fit([[1], [2], [9], [10]], 2).model.centers, [[1.5], [9.5]], atol=1e-2)


@pytest.mark.parametrize(
    ("k", "rows", "counts"),
    [(14, [1, 2, 9, 10], "14 .* 4 distinct"), (3, [1, 1, 2, 2], "3 .* 2 distinct")],
)
def test_more_clusters_than_distinct_rows_are_refused(k, rows, counts):
    with pytest.raises(FcmError, match=counts):
        fit(np.c_[rows], k)


def test_a_distinct_row_that_the_sample_misses_is_found():
    rows = np.repeat([[0.0], [1000], [1000.5]], [150_000, 150_000, 1], axis=0)
    assert_allclose(fit(rows, 3).model.centers.ravel(), [0, 1000, 1000.5])


@pytest.mark.parametrize(
    "change",
    [lambda x: np.c_[x, np.full(len(x), 0.1)], lambda x: x + 1.7e9, lambda x: x * 1e-12],
    ids=["constant column", "offset", "tiny"],
)
def test_changes_that_leave_the_memberships_alone(change):
    assert_allclose(memberships(change(IRIS_ROWS), 3), memberships(IRIS_ROWS, 3), atol=1e-6)


@pytest.mark.parametrize("gaps", [False, True])
def test_tight_clusters_far_apart_keep_their_digits(gaps):
    rows, labels = blobs([[0, 0], [8, 8], [1e9, 1e9], [1e9 + 8, 1e9 + 8]], 30)
    rows[::7, 0] = np.nan if gaps else rows[::7, 0]
    model = fit(
        rows, 4, start=[[0, 0], [8, 8], [1e9, 1e9], [1e9 + 8, 1e9 + 8]], m=2, scale="none"
    ).model
    expected = [reference.memberships(reference.all_distances(x, model.centers), 2) for x in rows]
    assert_allclose(model.label(rows).memberships.T, expected, atol=1e-6)
    assert (model.label(rows).cluster == labels).all()


def test_weights_equal_repeated_rows():
    weights, options = (
        np.tile([2, 3], 75),
        {"start": IRIS_CENTERS, "scale": "standard", "tol": 0, "max_iter": 20},
    )
    weighted = fit(IRIS_ROWS, 3, weights.astype(float), **options)
    repeated = fit(np.repeat(IRIS_ROWS, weights, axis=0), 3, **options)
    assert_allclose(weighted.model.centers, repeated.model.centers)
    assert_allclose(weighted.model.training.reach, repeated.model.training.reach)
    assert weighted.error == pytest.approx(repeated.error)
    assert indices(weighted) == pytest.approx(indices(repeated))


def test_wide_data_keeps_distinct_centers():
    rows, labels = make_blobs(5000, 8, centers=25, cluster_std=3, random_state=0)
    model = fit(rows, 25).model
    assert model.m < 2
    assert separations(model.centers).min() > 4
    assert centroid_index(model.centers, rows, labels) == 0


def test_real_tables():
    assert agreement(*load_digits(return_X_y=True)) >= 0.60
    assert agreement(*load_wine(return_X_y=True)) >= 0.85
    assert fit(load_wine().data, 3).model.m == 2


def test_the_scale_is_chosen_by_the_clusters_that_it_gives():
    rng = np.random.default_rng(1)
    rows, labels = blobs(TRIANGLE, 200)
    assert agreement(*blobs([[0, 0], [10, 0], [20, 0]], 200)) == 1
    assert agreement(np.c_[rows, rng.integers(2, size=600)], labels) == 1
    assert agreement(np.c_[rows / 100, rng.normal(size=(600, 3)) * 100], labels) > 0.99


@pytest.mark.parametrize("seed", range(3))
def test_the_search_finds_every_cluster(seed):
    many = blobs(grid(6, step=5), 60, seed=seed)
    uneven = blobs(
        [[0, 0], [12, 0], [6, 11], [80, 0], [95, 0], [88, 14]], [1500] * 3 + [60] * 3, seed=seed
    )
    for rows, labels in (many, uneven):
        assert (
            centroid_index(fit(rows, labels.max() + 1, seed=seed).model.centers, rows, labels) == 0
        )


def test_a_small_far_cluster_in_a_large_table_is_found():
    rows, labels = blobs([[0, 0], [10, 10], [900, 900]], [200_000, 200_000, 4])
    assert centroid_index(fit(rows, 3).model.centers, rows, labels) == 0


def test_a_silhouette_of_80_000_rows_needs_no_square_array():
    rows, _ = blobs([[0, 0], [9, 9]], 40_000)
    tracemalloc.start()
    silhouette = indices(fit(rows, 2))["fuzzy_silhouette"]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 0.8 < silhouette < 0.9
    assert peak < 60e6
