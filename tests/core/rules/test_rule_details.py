"""The words and levels of conditions, and the columns and folds that rules are learned from."""

import numpy as np
import pandas as pd
import pytest

import fcm_cli
from fcm_cli.core.data.rows import Points
from fcm_cli.core.rules.seeds import leaf_rules
from fcm_cli.core.rules.validation import in_folds
from tests.core.rules.test_tables import fitted
from tests.helpers import fcm


def test_rows_that_only_share_their_levels_are_no_copies():
    levels = np.random.default_rng(0).integers(5, size=(300, 5))
    points, cuts = in_folds(Points.from_values(np.eye(5)[levels].reshape(300, -1)), 0)
    folds = pd.Series(np.searchsorted(cuts, np.arange(300), "right"))
    assert folds.groupby([*points.values.T]).nunique().max() > 1


def test_a_leaf_fits_the_levels_that_it_holds_best():
    levels = np.arange(200) % 5
    target = 1.0 * np.isin(levels, [1, 3])
    points = Points.from_values(np.c_[np.eye(5)[levels], target])
    premises, means = leaf_rules(points, [(0, 1, 2, 3, 4)], 2, 4)
    strongest = premises.strengths(np.eye(5)).argmax(axis=0)
    assert means[strongest, 0] == pytest.approx([0, 1, 0, 1, 0])


def words_of_steps(edges):
    """From the lowest step of x to the highest, each of which has a rule."""
    x = np.random.default_rng(0).permutation(500) % 100
    table = pd.DataFrame({"x": x + 0.5, "y": 10.5 * np.digitize(x, edges)})
    fitted(table, "y", "--readable", "-k", len(edges) + 1, "--tune", 0)
    rules = sorted(fcm_cli.load("rules.json").rules, key=lambda rule: rule["then"]["y"])
    return [each["word"] for rule in rules for each in rule["conditions"]]


def test_each_fifth_of_the_rows_has_its_word():
    assert words_of_steps([20, 40, 60, 80]) == ["very low", "low", "medium", "high", "very high"]


def test_limits_that_hold_most_rows_get_no_word():
    assert words_of_steps([85]) == [None, "very high"]


def test_the_levels_that_a_condition_rules_out_include_the_rare_ones():
    plans = np.repeat([*"abcdef", "x", "y"], [100] * 6 + [2, 2])
    noise = np.random.default_rng(0).normal(size=len(plans))
    table = pd.DataFrame({"plan": plans, "cost": 100 * np.isin(plans, [*"fxy"]) + noise})
    fitted(table, "cost", "--readable", "-k", 2, "--tune", 0)
    assert "IF   plan is not f or x or y\n" in fcm("rules", "show", "rules.json").stdout


def test_the_curved_input_of_a_wide_table_gets_conditions_wherever_it_stands():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(1200, 30))).add_prefix("x")
    levels = pd.DataFrame(rng.choice(list("abcdefgh"), (1200, 4))).add_prefix("c")
    table = table.join(levels).assign(curved=rng.normal(size=1200))
    shifts = levels.map(lambda level: ord(level) * 7 % 5 / 2).sum(axis=1)
    table["y"] = 3 * table.curved.abs() + shifts + rng.normal(0, 0.5, 1200)
    model, _ = fitted(table, "y", "-k", 2, "--tune", 0)
    widths = np.array([rule["width"] for rule in model["rules"]])
    assert (widths > 1e6).any()
    assert (widths[:, model["terms"].index("curved")] < 1e6).all()


def test_a_counter_of_rows_sorted_from_high_to_low_is_no_input():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=300), "y": rng.normal(size=300)})
    table = table.sort_values("y", ascending=False).assign(q=range(300))
    model, said = fitted(table, "y", "-k", 1, "--tune", 0)
    assert (model["inputs"], "q (row counter)" in said) == (["x"], True)
