"""The steps against their formulas, and the choice of them on tables that are made here."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.metrics import adjusted_rand_score

from fcm_cli.core.clustering.fit import count_and_cluster
from fcm_cli.core.events import ignore
from fcm_cli.core.options import ModelOptions, PrepareOptions
from fcm_cli.core.prepare.preparation import prepare
from fcm_cli.core.prepare.steps.categories import Category
from fcm_cli.core.prepare.steps.places import Place
from fcm_cli.core.prepare.steps.row_scale import RowScale
from fcm_cli.io.store.json_file import to_json
from tests.helpers import TRIANGLE, blobs, dataset, fit


def prepared(rows, **options):
    return prepare(dataset(rows), PrepareOptions(**options), ignore)


def transforms(*columns, **options):
    found = prepared(np.column_stack(columns), **options).preparation.encoding.transforms
    return {index: transform.name for index, transform in found.items()}


def mixed_units(seed):
    """Three groups in a price, a length, a count with zeros, a flag and a signed long tail."""
    rng = np.random.default_rng(seed)
    z = blobs(3 * rng.normal(size=(3, 5)), 80, seed=seed)[0]
    count = np.maximum(np.round(np.exp(z[:, 2] / 2)) - 1, 0)
    return np.c_[1e6 * np.exp(z[:, 0] / 2), z[:, 1] / 1e5, count, z[:, 3] > 0, np.exp(z[:, 4]) - 1]


@settings(max_examples=30)
@given(st.integers(0, 99), st.integers(0, 4), st.sampled_from([0.001, 0.3048, 2.2, 1000]))
def test_the_unit_of_a_column_changes_no_label(seed, column, factor):
    rows = mixed_units(seed)
    other = rows * np.where(np.arange(5) == column, factor, 1)
    first, second = (fit(each, 3).model.label(each) for each in (rows, other))
    assert np.array_equal(first.cluster, second.cluster)
    assert np.array_equal(first.assigned, second.assigned)


@pytest.mark.parametrize("seed", range(3))
def test_fit_and_auto_k_prepare_a_table_alike(seed):
    rows = mixed_units(seed)
    counted = count_and_cluster(dataset(rows), ModelOptions()).model
    fields = [to_json(m.preparation.stored()) for m in (counted, fit(rows, counted.k).model)]
    assert b'"log"' in fields[0]
    assert fields[0] == fields[1]


def test_long_tails_are_transformed_and_nothing_else():
    rng = np.random.default_rng(0)
    tail, bell = rng.lognormal(size=1000), rng.normal(size=1000)
    far_cluster = 1e4 * np.r_[rng.normal(10, 1, 950), rng.normal(60, 1, 50)]
    typos = np.r_[rng.normal(1, 0.1, 997), 500, 900, 7000]
    few_values, both_tails = rng.poisson(0.3, 1000), rng.standard_t(2, 1000)
    columns = tail, tail - 0.3, bell, far_cluster, typos, few_values, both_tails
    assert transforms(*columns) == {0: "log", 1: "asinh"}
    assert transforms(*columns, scale="standard") == {}
    assert transforms(*columns, transform={"x1": "none", "x4": "log"}) == {1: "asinh", 3: "log"}


def test_alike_columns_are_all_transformed_or_none():
    rng = np.random.default_rng(0)
    tails, bells = rng.lognormal(size=(3, 500)), rng.normal(15, 3, size=(3, 500))
    assert transforms(*tails, bells[0]) == dict.fromkeys(range(4), "log")
    assert transforms(tails[0], *bells) == {}


def test_a_log_with_zeros_adds_the_tenth_percentile_of_the_rest():
    values = np.r_[np.zeros(100), np.random.default_rng(0).lognormal(0, 2, 400)]
    center = fit(np.c_[values], 1).model.centers[0, 0]
    shift = np.percentile(values[100:], 10)
    assert center == pytest.approx(np.exp(np.log(values + shift).mean()) - shift)


@pytest.mark.parametrize("scale", ["auto", "standard", "range"])
def test_wild_rows_set_no_scale_or_center(scale):
    clean = blobs(TRIANGLE, 100)[0] * [1, 50]
    wild = [[1e6, 0], [3, -4e5], [2e4, 2e6]]
    expected, result = fit(clean, 3, scale=scale), fit(np.vstack([clean, wild]), 3, scale=scale)
    assert_allclose(result.model.scaling.spread, expected.model.scaling.spread)
    assert_allclose(result.model.centers, expected.model.centers)
    labels = result.model.label(np.array(wild))
    assert (result.n_wild, labels.outlier.all(), labels.assigned.all()) == (3, True, True)


def test_a_small_far_cluster_is_found_beside_a_wild_row_that_ends_a_block():
    rows, labels = blobs([[0, 0], [10, 10], [900, 900]], [15_997, 15_997, 6])
    result = fit(np.vstack([rows, [1e9, 0]]), 3)
    assert adjusted_rand_score(labels, result.model.label(rows).cluster) == 1
    assert result.n_wild == 1


def test_without_scaling_the_table_is_as_typed():
    rows = np.c_[[*np.random.default_rng(0).lognormal(size=98), -999, 1e6]]
    assert_allclose(fit(rows, 1, scale="none").model.centers, [[rows.mean()]])


def test_differences_of_rounding_size_are_no_variation():
    rows, _ = blobs(TRIANGLE, 50)
    assert not prepared(np.c_[rows, [0.3, 0.1 + 0.2] * 75]).preparation.scaling.used[2]


def test_row_scaling_is_its_formula_and_a_flat_row_is_missing():
    rows = np.array([[1, 2, 6.0], [0.3, 0.1 + 0.2, 0.3], [4, np.nan, 8], [0, 0, 0]])
    standard, unit = (RowScale((), how).apply(rows) for how in ("standard", "unit"))
    assert_allclose(standard[0], np.array([-2, -1, 3]) / np.sqrt(14 / 2))
    assert_allclose(standard[2], [-(0.5**0.5), np.nan, 0.5**0.5])
    assert_allclose(unit[0], rows[0] / np.sqrt(41))
    assert np.isnan([standard[1], standard[3], unit[3]]).all()


def test_places_are_as_far_apart_as_their_chord():
    degrees = np.array([[0, 179.0], [0, -179], [90, 0], [-33.9, 151.2]])
    points = Place((0, 1)).apply(degrees)
    assert np.linalg.norm(points[0] - points[1]) == pytest.approx(2 * np.sin(np.radians(1)))
    assert np.linalg.norm(points[0] - points[2]) == pytest.approx(np.sqrt(2))
    assert_allclose(Place((0, 1)).undo(points), degrees, atol=1e-12)


def test_rare_levels_are_pooled_unless_there_is_only_one():
    assert Category.from_weights(0, {"b": 500, "a": 495, "c": 3, "d": 2}) == Category(
        (0,), ("a", "b"), ("c", "d")
    )
    assert Category.from_weights(0, {"b": 500, "a": 495, "c": 3}).names == ("a", "b", "c")


def test_a_small_far_cluster_in_a_logged_column_is_not_wild():
    rng = np.random.default_rng(0)
    rows = np.c_[rng.lognormal(0, 1.5, 1000), rng.normal(size=1000)]
    rows[:8, 0] = 1e-13 * np.arange(10, 18)
    result = fit(rows, 2)
    assert (result.n_wild, result.counts.sizes.tolist()) == (0, [8, 992, 0])
