import numpy as np
import pytest

from fcm_cli.core.prepare.steps import categories, cycles, wild
from fcm_cli.core.prepare.steps.transforms import Asinh
from tests.helpers import customers, fcm, refusal, saved


def test_the_formula_of_an_asinh_has_four_digits_of_its_width():
    assert Asinh((0,), 38.92346).formula("profit") == "asinh(profit / 38.92)"


def test_a_cycle_without_values_starts_at_zero():
    assert cycles._start(np.empty(0), 24) == 0


def test_fences_stay_where_no_row_is_far():
    fences = wild.Fences(np.array([-3.0, 1.0]), np.array([5.0, 9.0]))
    widened = wild._widened(fences, np.empty((0, 2)), np.ones(2))
    assert (widened.low.tolist(), widened.high.tolist()) == ([-3, 1], [5, 9])


def test_one_column_cannot_be_scaled_by_row():
    data = saved(np.random.default_rng(0).normal(size=(30, 1)))
    result = fcm("fit", data, "-k", 2, "--row-scale", "unit", code=2)
    assert "--row-scale needs at least two numeric columns." in result.stderr


@pytest.fixture
def plans():
    return "fit", saved(customers(60)[["plan", "spend"]]), "-k", 2, "--columns", "plan,spend"


def test_a_category_has_no_logarithm(plans):
    message = refusal(*plans, "--transform", "plan=log")
    assert "Column 'plan' is a category, and log needs numbers." in message


def test_no_transform_of_a_category_changes_nothing(plans):
    assert fcm(*plans, "--transform", "plan=none").stdout == fcm(*plans).stdout


def test_each_level_counts_towards_the_limit_of_columns(plans, monkeypatch):
    monkeypatch.setattr(categories, "MAX_COLUMNS", 4)  # three plans and a number
    fcm(*plans)
    monkeypatch.setattr(categories, "MAX_COLUMNS", 3)
    assert "there are over 3 columns" in refusal(*plans)
