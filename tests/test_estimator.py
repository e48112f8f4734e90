import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars
import pytest
from numpy.testing import assert_allclose
from sklearn.cluster import KMeans
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

import fcm_cli
from fcm_cli import FuzzyCMeans
from fcm_cli.core.errors import FcmError
from tests.helpers import IRIS_CENTERS, IRIS_ROWS, PENGUINS, fcm


@parametrize_with_checks([FuzzyCMeans(2), FuzzyCMeans()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("estimator", "arguments"),
    [
        (FuzzyCMeans(), ["auto-k"]),
        (
            FuzzyCMeans(3, shape="ellipsoid", noise=True),
            ["fit", "-k", 3, "--shape", "ellipsoid", "--noise"],
        ),
    ],
)
def test_a_frame_gives_the_command_lines_model(estimator, arguments):
    table = pd.read_csv(PENGUINS)
    estimator.fit(table).save("model.json")
    fcm(arguments[0], PENGUINS, *arguments[1:], "-o", "run")
    assert Path("model.json").read_bytes() == Path("run/model.json").read_bytes()

    labelled, loaded = pd.read_csv("run/memberships.csv"), FuzzyCMeans.load("run")
    reversed_columns = table[table.columns[::-1]]
    assert loaded.predict(reversed_columns).tolist() == labelled.cluster.fillna(-1).tolist()
    assert_allclose(loaded.predict_proba(table), labelled.filter(regex="^u_"), atol=1e-6)


def test_distances_score_and_weights():
    model = FuzzyCMeans(3).fit(IRIS_ROWS)
    expected = np.linalg.norm(IRIS_ROWS[:, None] - np.array(IRIS_CENTERS), axis=2)
    assert_allclose(model.transform(IRIS_ROWS), expected, atol=1e-5)
    assert model.score(IRIS_ROWS) == pytest.approx(-60.505711)
    setosa = FuzzyCMeans(1).fit(IRIS_ROWS, sample_weight=np.arange(150) < 50)
    assert_allclose(setosa.cluster_centers_, [IRIS_ROWS[:50].mean(axis=0)])


def test_a_model_from_arrays_loads_for_arrays():
    model = FuzzyCMeans(3, init=IRIS_CENTERS[::-1]).fit(IRIS_ROWS)
    model.save("model.json")
    assert model.labels_[0] == 2
    assert (FuzzyCMeans.load("model.json").predict(IRIS_ROWS) == model.labels_).all()


def test_scikit_learn_is_imported_only_on_use():
    code = "import sys, fcm_cli.api.clustering; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_frame_of_centers_is_matched_by_name_beside_a_column_of_mixed_types():
    table = pd.DataFrame({"a": [0, 1, 9, 11], "b": [9, 8, 0, 2], "note": ["x", 1, "y", "z"]})
    model = FuzzyCMeans(2, init=pd.DataFrame({"b": [9, 0], "a": [0, 9]})).fit(table)
    assert model.labels_.tolist() == [0, 0, 1, 1]


def test_columns_that_are_really_named_x1_and_x2_are_found_by_name_after_loading():
    table = pd.DataFrame(IRIS_ROWS, columns=["x1", "x2", "x3", "x4"])
    model = FuzzyCMeans(3).fit(table)
    model.save("model.json")
    assert (FuzzyCMeans.load("model.json").predict(table.iloc[:, ::-1]) == model.labels_).all()


def test_a_pipeline_names_its_outputs_when_a_column_was_skipped():
    steps = make_pipeline(FunctionTransformer(feature_names_out="one-to-one"), FuzzyCMeans(3))
    steps.fit(pd.read_csv(PENGUINS))
    assert list(steps.get_feature_names_out()) == [f"fuzzycmeans{index}" for index in range(3)]
    assert steps[-1].skipped_ == {
        "species": "text",
        "island": "text",
        "sex": "text",
        "year": "year",
    }


def test_columns_of_any_pandas_type_leave_the_fit_alone():
    plain = pd.DataFrame(IRIS_ROWS, columns=["x1", "x2", "x3", "x4"])
    odd = plain.assign(
        band=pd.cut(plain.x1, 3).cat.as_unordered(),  # with their order, they would be ranked
        things=[{"x": 1}, 2j, object()] * 50,
        month=pd.Period("2020-01"),
        unused_id=pd.arrays.SparseArray(np.arange(150) % 2),
        x4=pd.arrays.SparseArray(plain.x4),
    )
    assert_allclose(FuzzyCMeans(3).fit(odd).cluster_centers_, IRIS_CENTERS, atol=1e-5)


def test_a_polars_frame_gets_the_same_choice_of_columns():
    table = polars.read_csv(PENGUINS, null_values="NA")
    model, expected = FuzzyCMeans(3).fit(table), FuzzyCMeans(3).fit(pd.read_csv(PENGUINS))
    assert np.array_equal(model.cluster_centers_, expected.cluster_centers_)
    assert np.array_equal(model.predict(table[:, ::-1]), expected.labels_)


def test_masked_cells_are_missing_whatever_lies_under_the_mask():
    mask = np.zeros(IRIS_ROWS.shape, bool)
    mask[::7, 1] = True
    masked = np.ma.array(np.where(mask, 6.0, IRIS_ROWS), mask=mask)
    blank = np.where(mask, np.nan, IRIS_ROWS)
    expected = FuzzyCMeans(3).fit(blank)
    assert_allclose(FuzzyCMeans(3).fit(masked).cluster_centers_, expected.cluster_centers_)
    assert_allclose(expected.predict_proba(masked), expected.predict_proba(blank))
    assert fcm_cli.fit(masked, 3).memberships.equals(fcm_cli.fit(blank, 3).memberships)


def test_a_row_of_totals_is_refused_as_by_the_command():
    table = pd.DataFrame(IRIS_ROWS, columns=list("abcd"))
    table.loc["All"] = table.sum()
    with pytest.raises(ValueError, match="row of totals"):
        FuzzyCMeans(3).fit(table)
    with pytest.raises(ValueError, match="row 150: 'Total'"):
        FuzzyCMeans(3).fit(table[:150].assign(name=["a"] * 149 + ["Total"]))


def test_advice_names_the_estimators_parameters():
    with pytest.raises(ValueError, match="Choose a smaller n_clusters"):
        FuzzyCMeans(3).fit([[1], [1], [2]])


def test_the_process_is_left_as_it_was():
    script = """
import csv, numpy, threadpoolctl
from concurrent.futures import ThreadPoolExecutor
limit = csv.field_size_limit()
from fcm_cli import FuzzyCMeans
threadpoolctl.threadpool_limits(2)
rows = numpy.random.default_rng(0).normal(size=(5000, 4))
model = FuzzyCMeans(3).fit(rows)
list(ThreadPoolExecutor(4).map(model.predict_proba, [rows] * 60))
pools = threadpoolctl.ThreadpoolController().select(user_api="blas").info()
assert {pool["num_threads"] for pool in pools} == {2}
assert csv.field_size_limit() == limit
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_centers_that_are_rows_of_the_frame_do_not_choose_the_features():
    table = pd.DataFrame(IRIS_ROWS, columns=list("abcd")).assign(id=np.arange(150) * 7)
    model = FuzzyCMeans(3, init=table.iloc[[0, 60, 120]], exclude=["b"]).fit(table)
    assert model.feature_names_in_.tolist() == ["a", "c", "d"]
    with pytest.raises(ValueError, match="init has no column 'd'"):
        FuzzyCMeans(3, init=table.iloc[:3, :3]).fit(table)


def test_scikit_learn_s_spelling_of_the_start_is_taken():
    theirs, ours = (FuzzyCMeans(3, init=name).fit(IRIS_ROWS) for name in ("k-means++", "kmeans++"))
    assert theirs.init == "k-means++"
    assert np.array_equal(theirs.cluster_centers_, ours.cluster_centers_)
    assert theirs.n_iter_ == ours.n_iter_ > FuzzyCMeans(3).fit(IRIS_ROWS).n_iter_


@pytest.mark.parametrize("weights", [None, np.arange(150) % 3])
def test_the_inertia_is_that_of_k_means(weights):
    hard = FuzzyCMeans(3, m=1, scale="none").fit(IRIS_ROWS, sample_weight=weights)
    peer = KMeans(3, init=hard.cluster_centers_).fit(IRIS_ROWS, sample_weight=weights)
    assert hard.inertia_ == pytest.approx(peer.inertia_)


def test_the_inertia_is_in_the_space_of_the_distances_and_skips_an_empty_row():
    rows = np.vstack([IRIS_ROWS, [np.nan] * 4])
    fuzzy = FuzzyCMeans(3, scale="standard", noise=1.5).fit(rows)
    assert fuzzy.inertia_ == pytest.approx(np.nansum(fuzzy.transform(rows).min(axis=1) ** 2))


def test_a_declared_code_is_a_missing_cell_in_new_rows_too():
    coded, blank = IRIS_ROWS.copy(), IRIS_ROWS.copy()
    coded[::30, 2], blank[::30, 2] = 99, np.nan
    model = FuzzyCMeans(3, na=99).fit(coded)
    assert model.predict(coded).tolist() == model.predict(blank).tolist()


def test_too_few_peaks_are_an_error_of_the_usual_kind():
    with pytest.raises(FcmError, match=r"only 2 peaks.*smaller n_clusters"):
        FuzzyCMeans(3, init="subtractive").fit([[0], [1e-12], [1], [1 + 1e-12]])
