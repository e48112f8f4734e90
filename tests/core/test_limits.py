"""What is refused, and in which words."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fcm_cli
from fcm_cli.core.data.sampling import uniform_by_position
from fcm_cli.core.errors import FcmError
from fcm_cli.core.limits import MAX_COLUMNS
from tests.helpers import TRIANGLE, blobs, centers_of, fcm, grid, refusal, saved, written

ROWS = blobs(TRIANGLE, 40)[0]
PLAIN = ("--columns", "v0,v1", "--scale", "none")
Y_FROM_X = ("--target", "v1", "--columns", "v0", "--transform", "none", "--tune", 0)


def wide(n_rows, n_columns):
    rows = np.random.default_rng(0).random((n_rows, n_columns))
    return pd.DataFrame(rows).add_prefix("v")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": ""}, "Give at least one name."),
        *(
            ({"delimiter": mark}, "Give one ASCII character, 'tab' or 'space'.")
            for mark in (";;", "", "§", '"', "\n")
        ),
        ({"min_k": 3, "max_k": 2}, "min_k, start_k and max_k must not fall, in that order."),
        ({"method": "anneal", "start_k": 5, "max_k": 4}, "must not fall"),
        ({"method": "anneal", "start_k": 2, "min_k": 3}, "must not fall"),
        ({"columns": "v0,V0"}, "'v0' cannot be both 'v0' and 'V0'."),
    ],
)
def test_an_option_that_makes_no_sense_is_refused(options, message):
    with pytest.raises(FcmError, match=message):
        fcm_cli.auto_k(saved(ROWS), **options)


@pytest.mark.parametrize(
    ("name", "mark"), [("tab", "\t"), ("\\t", "\t"), ("space", " "), (":", ":")]
)
def test_a_delimiter_goes_by_its_name_or_by_itself(name, mark):
    data = written("v0,v1\n0.5,1.25\n1.5,2.25\n".replace(",", mark))
    result = fcm("fit", data, "-k", 1, "--delimiter", name, *PLAIN)
    assert centers_of(result).tolist() == [[1, 1.75]]


def test_reject_cannot_be_above_accept():
    command = "init", "subtractive", saved(ROWS), *PLAIN, "--accept", 0.3, "--reject"
    assert "--reject cannot be above --accept." in fcm(*command, 0.4, code=2).stderr
    assert len(centers_of(fcm(*command, 0.3))) == 3


def test_readable_rules_are_at_most_eight():
    with pytest.raises(FcmError, match=r"readable gives at most 8 rules\. Lower k\."):
        fcm_cli.fit_rules(saved(ROWS), "v1", readable=True, k=9)


@pytest.mark.parametrize("name", ["x" * 201, "two\nlines", "a\ttab"])
def test_a_name_is_one_short_printable_line(name):
    run = fcm_cli.fit(ROWS, 1, scale="none").name("x" * 200)
    with pytest.raises(FcmError, match="A name is one line of at most 200 printable characters"):
        run.name(name)
    assert run.summary["names"] == ["x" * 200]


def test_a_start_may_not_repeat_a_center():
    start = written("v0,v1\n0.5,1.5\n7.5,2.5\n0.5,1.5\n", "start.csv")
    assert refusal("fit", saved(ROWS), "--init", start, *PLAIN) == (
        "Error: The start repeats a center, and equal centers can never part."
    )


def test_a_feature_without_values_is_refused():
    data = saved(np.c_[ROWS[:, 0], np.full(len(ROWS), np.nan)])
    assert refusal("fit", data, "-k", 2, *PLAIN) == (
        "Error: Column 'v1' has no values. Leave it out with --exclude."
    )


def test_flat_rows_leave_nothing_to_scale_by_row():
    data = saved(ROWS[:, [0, 0]])
    assert refusal("fit", data, "-k", 2, "--row-scale", "standard", *PLAIN) == (
        "Error: No row is left that can be measured. Check --missing, --na and --row-scale."
    )


def test_a_category_has_at_most_ten_thousand_levels():
    def fitted(n_levels):
        levels = ["a", "b"] * 10_000 + [f"c{at}" for at in range(n_levels - 2)]
        table = wide(len(levels), 1).assign(kind=levels)
        return fcm_cli.fit(table, 1, columns="v0,kind", scale="standard", memberships=False)

    assert fitted(10_000).summary["rows_fitted"] == 29_998
    with pytest.raises(FcmError, match="Column 'kind' has more than the limit of 10,000 levels"):
        fitted(10_001)


def test_ellipsoids_are_refused_past_the_size_of_their_matrices():
    with pytest.raises(FcmError, match="17 ellipsoids in 1000 columns are past the limit of 16,7"):
        fcm_cli.fit(wide(20, 1000).to_numpy(), 17, shape="ellipsoid", scale="none")


def test_ellipsoids_cannot_label_a_row_with_a_missing_cell():
    fcm("fit", saved(ROWS), "-k", 3, "--shape", "ellipsoid", "-o", "run", *PLAIN)
    new = written("v0,v1\n0.5,0.5\n1.5,\n", "new.csv")
    assert refusal("assign", "run", new, "--missing", "partial") == (
        "Error: Ellipsoids have no distance for a row with missing cells. "
        "Leave such rows out with --missing drop, or fit with --shape sphere."
    )


def test_a_gaussian_model_with_a_negative_variance_is_damaged():
    fcm_cli.fit(ROWS, 3, shape="gaussian", scale="none").save(path := Path("model.json"))
    model = json.loads(path.read_text("utf-8"))
    model["covariances"][1] = (-np.array(model["covariances"][1])).tolist()
    path.write_text(json.dumps(model), encoding="utf-8")
    with pytest.raises(FcmError, match=r"model\.json.*'covariances' must be positive definite"):
        fcm_cli.load(path)


def test_a_summary_that_lacks_a_field_is_damaged():
    fcm("fit", saved(ROWS), "-k", 3, "-o", "run", *PLAIN)
    summary = json.loads((path := Path("run/summary.json")).read_text("utf-8"))
    del summary["stopped_by"]
    path.write_text(json.dumps(summary), encoding="utf-8")
    assert "'stopped_by' is missing" in refusal("explain", "run")


@pytest.mark.parametrize("bound", [("--min-k", 4), ("--method", "anneal", "--start-k", 4)])
def test_a_count_cannot_begin_above_the_distinct_rows(bound):
    data = saved(np.repeat(ROWS[::40], 10, axis=0))
    assert refusal("auto-k", data, *bound, *PLAIN) == (
        f"Error: Cannot make 4 clusters from 3 distinct rows. Lower {bound[-2]}."
    )


def test_a_sweep_needs_a_k_at_which_its_index_is_defined():
    assert refusal("auto-k", saved(ROWS), "--method", "sweep", "--max-k", 1, *PLAIN) == (
        "Error: The index fuzzy_silhouette is undefined, or centers coincide, for every k tried. "
        "Raise --max-k, or lower -m."
    )


def test_a_grid_needs_a_node_for_each_center():
    assert refusal("init", "mountain", saved(ROWS), "--grid", 2, "-k", 5, *PLAIN) == (
        "Error: A grid of 2 nodes a column in 2 columns has 4 nodes, too few for 5 centers. "
        "Raise --grid."
    )


def test_a_sample_that_draws_no_row_is_refused():
    seed = next(s for s in range(50) if uniform_by_position(np.arange(120), s).min() > 1 / 120)
    assert refusal("init", "subtractive", saved(ROWS), "--sample", 1, "--seed", seed, *PLAIN) == (
        "Error: The sample came out empty. Raise --sample."
    )


def test_a_radius_that_sees_every_row_alone_finds_too_many_centers():
    data = saved(grid(45) + 0.5)  # 2,025 rows, 7 apart
    assert refusal("init", "subtractive", data, "--radius", 0.5, *PLAIN) == (
        "Error: Chiu's rule finds over 2,000 centers at radius 0.5. Give -k, or a larger --radius."
    )


def test_rules_times_terms_are_limited():
    table = wide(400, 25)  # 24 inputs and a constant: 5,000 terms make 200 rules
    with pytest.raises(FcmError, match="201 rules are past the limit of 200 for this table"):
        fcm_cli.fit_rules(table, "v0", columns=list(table)[1:], k=201, init="subtractive")


def test_a_radius_may_not_give_too_many_rules():
    data = saved(grid(30) + 0.5)  # each fold trains on 600 rows that are far apart
    assert refusal("rules", "fit", data, *Y_FROM_X, "--no-classify", "--radius", 0.001) == (
        "Error: A radius of 0.001 gives more than the limit of 500 rules. "
        "Raise --radius, or give -k."
    )


def test_rules_keep_under_five_hundred_inputs():
    table = wide(60, 801).eval("v0 = v7")
    rules = fcm_cli.fit_rules(table, "v0", columns=list(table)[1:], k=1, tune=0)
    assert "v7" in rules.predictor.rules.inputs
    assert len(rules.predictor.rules.inputs) < 500


def test_rules_need_an_input_that_varies():
    data = saved(np.c_[np.full(len(ROWS), 0.5), ROWS[:, 1]])
    assert refusal("rules", "fit", data, *Y_FROM_X) == (
        "Error: Every input is constant. Choose others with --columns."
    )


def test_a_test_table_needs_a_row_with_a_target():
    test = written("v0,v1\n0.5,\n1.5,\n", "test.csv")
    assert refusal("rules", "fit", saved(ROWS), *Y_FROM_X, "-k", 1, "--test", test) == (
        "Error: test.csv has no row with inputs and a target to test on."
    )


def test_a_run_at_the_limit_of_columns_can_be_read_again():
    rows = np.random.default_rng(0).integers(9, size=(6, MAX_COLUMNS)) / 4
    fcm("fit", saved(rows), "-k", 2, "-m", 1, "-o", "run")
    assert fcm("explain", "run").stdout.startswith("2 clusters in 6 rows")
