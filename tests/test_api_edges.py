"""The less travelled ways through the Python API and the estimator."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning

import fcm_cli
from fcm_cli import FcmError, FcmWarning, FuzzyCMeans
from fcm_cli.io.tables.batch import BATCH_ROWS
from tests.helpers import TRIANGLE, blobs, saved, written

ROWS, GROUPS = blobs(TRIANGLE, 20)
TABLE = pd.DataFrame(ROWS, columns=["a", "b"])


def refused(function, *arguments, **keywords):
    with pytest.raises(FcmError) as caught:
        function(*arguments, **keywords)
    return str(caught.value)


def fitted(**options):
    return fcm_cli.fit(TABLE, 3, columns=["a", "b"], **options)


def test_a_broken_install_is_not_blamed_on_scikit_learn(monkeypatch):
    monkeypatch.setitem(sys.modules, "fcm_cli.api.clustering", None)
    with pytest.raises(ImportError, match=r"^import of fcm_cli\.api\.clustering halted"):
        _ = fcm_cli.fit


def test_bare_centers_cannot_do_what_needs_their_rows():
    run = fcm_cli.Run.load(written("a,b\n0.5,0.5\n9.5,0.5\n"), m=2, scale="none")
    nothing = "Bare centers know nothing of their rows. Give a run folder or a model."
    assert refused(run.explain) == refused(run.save, "model.json") == nothing
    for option in ({"max_outliers": 0.1}, {"fail_on_drift": True}):
        assert refused(run.assign, TABLE, **option) == (
            "Bare centers know nothing of the training rows. "
            "max_outliers and fail_on_drift need a run or a model."
        )


def test_a_run_that_skipped_no_column_prints_no_note():
    heading, header, *_ = repr(fitted()).splitlines()
    assert heading.startswith("3 clusters in 60 rows; ")
    assert header.split() == ["rows", "a", "b"]


def test_new_names_replace_those_in_stored_memberships():
    fitted().name("x", "y", "z").save("run")
    run = fcm_cli.load("run")
    before = run.memberships
    renamed = run.name("p", "q", "r").memberships
    assert list(renamed) == list(before)
    assert renamed.cluster_name.tolist() == ["pqr"[each] for each in before.cluster]
    assert list(run.name("", "", "").memberships) == list(before.drop(columns="cluster_name"))


def test_parquet_memberships_are_loaded_as_they_are_stored():
    fitted(out="run", format="parquet")
    loaded, stored = fcm_cli.load("run").memberships, pd.read_parquet("run/memberships.parquet")
    pd.testing.assert_frame_equal(loaded, stored, check_dtype=False)


def test_a_run_whose_memberships_were_deleted_says_so_and_can_still_be_copied():
    fitted(out="run")
    Path("run/memberships.csv").unlink()
    run = fcm_cli.load("run")
    assert refused(lambda: run.memberships) == (
        f"{Path('run').absolute()} no longer has its memberships.csv."
    )
    run.save("copy")
    assert {p.name for p in Path("copy").iterdir()} == {p.name for p in Path("run").iterdir()}


def test_a_run_whose_folder_was_moved_says_so():
    run = fitted(out="run")
    Path("run").rename("elsewhere")
    assert refused(run.explain).startswith(f"{Path('run').absolute()} is not a run folder. ")


def test_a_test_table_without_targets_is_refused():
    test = saved(TABLE.assign(b=np.nan), "test.csv")
    assert refused(fcm_cli.fit_rules, TABLE, "b", columns=["a"], k=2, tune=0, test=test) == (
        "test.csv has no row with inputs and a target to test on."
    )


def test_predictions_are_counted_across_batches():
    rules = fcm_cli.fit_rules(TABLE, "b", columns=["a"], k=2, tune=0)
    rows = pd.DataFrame(
        {"a": np.tile([ROWS[0, 0], ROWS[1, 0], np.nan, 500.5], n := BATCH_ROWS // 3)}
    )
    tally = rules.write_predictions(rows, "out.parquet", keep="none")
    assert (tally.n_rows, tally.lacking, tally.outliers) == (4 * n, n, n)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"columns": ["a"]}, "columns, include and exclude need a DataFrame with named columns."),
        (
            {"init": "centers.csv"},
            "init must be an array of centers, or one of "
            "auto, kmeans++, random, uniform, mountain, subtractive.",
        ),
    ],
)
def test_the_estimator_refuses_what_an_array_cannot_mean(parameters, message):
    assert refused(FuzzyCMeans(3, **parameters).fit, ROWS) == message


def test_the_estimator_warns_in_its_own_words_when_it_stops_early():
    with pytest.warns(ConvergenceWarning, match="max_iter") as caught:
        assert FuzzyCMeans(3, init="random", max_iter=2).fit(ROWS).n_iter_ == 2
    assert caught[0].filename == __file__


def test_a_generator_seeds_the_estimator_and_all_cores_change_nothing():
    seed = np.random.RandomState(5).randint(1 << 31)
    drawn = FuzzyCMeans(3, init="random", random_state=np.random.RandomState(5), n_jobs=-1)
    given = FuzzyCMeans(3, init="random", random_state=seed, n_jobs=1)
    assert np.array_equal(drawn.fit(ROWS).cluster_centers_, given.fit(ROWS).cluster_centers_)
    assert drawn.model_.options.seed == seed


def test_named_centers_start_an_array_by_position():
    start = pd.DataFrame(TRIANGLE[::-1], columns=["z", "y"], dtype=float)
    assert_allclose(FuzzyCMeans(init=start).fit(ROWS).cluster_centers_, start, atol=1)


def test_the_output_names_allow_other_columns_but_no_missing_feature():
    estimator = FuzzyCMeans(2, columns=["a", "b"]).fit(TABLE)
    for names in (None, ["a", "b"], ["id", "a", "b"]):
        assert list(estimator.get_feature_names_out(names)) == ["fuzzycmeans0", "fuzzycmeans1"]
    with pytest.raises(ValueError, match="input_features is not equal to feature_names_in_"):
        estimator.get_feature_names_out(["a", "c"])


def test_the_estimator_warns_of_a_level_that_it_has_not_seen():
    table = TABLE.assign(plan=np.array(["basic", "family", "pro"])[GROUPS])
    estimator = FuzzyCMeans(3, columns=["a", "b", "plan"]).fit(table)
    with pytest.warns(FcmWarning) as caught:
        estimator.predict(table[:2].assign(plan="gold"))
    assert [str(each.message) for each in caught] == [
        "plan: 2 rows with a level that training never saw, read as a missing cell."
    ]


def test_a_long_whole_number_with_marks_stays_text_in_a_frame():
    lines = [f'{n % 7},"$12,345,678,901,234,567,89{n % 10}"' for n in range(30)]
    rows = fcm_cli.fit(written("\n".join(["a,total", *lines])), 2, columns="a").memberships
    assert rows.total[1] == "$12,345,678,901,234,567,891"
