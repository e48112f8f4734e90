from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime
from sklearn.datasets import load_diabetes, make_friedman1
from sklearn.linear_model import LinearRegression

from fcm_cli.core.data.rows import Points
from fcm_cli.core.events import ignore
from fcm_cli.core.options import RuleOptions
from fcm_cli.core.rules.learning import Roles, learn
from fcm_cli.core.rules.model import Premises
from fcm_cli.core.rules.outputs import Form, Readable
from fcm_cli.core.rules.tuning import Objective, flatten
from tests import reference
from tests.helpers import TEST, TRAIN, dataset

MACKEY_GLASS = [np.loadtxt(path, delimiter=",", skiprows=1) for path in (TRAIN, TEST)]


def learned(rows, n_targets=1, weights=None, **settings):
    learned = learn(dataset(rows, weights), n_targets, RuleOptions(**settings), ignore, Roles())
    *_, rules = learned.stages.values()
    return rules


@pytest.mark.parametrize("output", ["linear", "constant", "centers", "readable"])
def test_the_gradient_matches_differences(output):
    rng = np.random.default_rng(0)
    points = Points.from_values(rng.random((60, 5)) - 0.5, rng.uniform(1, 2, 60))
    premises = Premises(
        points.values[:4, :3], rng.uniform(0.3, 0.6, (4, 3)), rng.uniform(1, 1.6, 4)
    )
    fixed = points.values[:4, 3:] if output == "centers" else None
    form = Form.blank(3, 2, output == "linear")
    if output == "readable":
        form = replace(form, readable=Readable(0.2, np.ones(2), np.array([[-1, -1], [1, 1]])))
    fast = Objective(points, form, 1e-3, fixed)
    exact, vector = replace(fast, precision=np.float64), flatten(premises)
    expected = approx_fprime(vector, lambda at: exact(at)[0], 1e-7)
    assert np.abs(expected).max() > 1e-3
    assert_allclose(exact(vector)[1], expected, atol=1e-6)
    assert_allclose(fast(vector)[1], expected, atol=1e-6)


def test_untuned_centers_are_the_wang_mendel_formula():
    train, test = MACKEY_GLASS[0][:150], MACKEY_GLASS[1][:20, :4]
    ranges = np.ptp(train, axis=0)
    centers = train[reference.chiu(train / ranges, 0.5, 1.25, 0.5, 0.15)]
    expected = [
        reference.wang_mendel(x, centers[:, :4], centers[:, 4], 0.25 * ranges[:4]) for x in test
    ]
    rules = learned(train, radius=0.5, output="centers", tune=0)
    assert_allclose(rules.fire(test)[0][:, 0], expected, rtol=1e-12)


@pytest.mark.parametrize(
    ("settings", "most"),
    [
        ({}, 0.007),
        ({"radius": 0.3, "tune": 500}, 0.004),
        ({"radius": 0.3, "tune": 0}, 0.02),
        ({"k": 8, "tune": 30, "init": "fcm"}, 0.02),
        ({"k": 8, "tune": 30, "init": "mountain"}, 0.02),
        ({"radius": 0.5, "tune": 100, "output": "constant"}, 0.05),
    ],
)
def test_mackey_glass(settings, most):
    train, test = MACKEY_GLASS
    misses = learned(train, **settings).fire(test[:, :4])[0][:, 0] - test[:, 4]
    assert np.sqrt(np.mean(misses**2)) / test[:, 4].std() <= most


def test_noisy_data_is_not_overfitted():
    rows = np.column_stack(make_friedman1(2000, noise=1, random_state=7))
    misses = learned(rows[:1500]).fire(rows[1500:, :10])[0][:, 0] - rows[1500:, 10]
    assert np.sqrt(np.mean(misses**2)) <= 1.3


def test_linear_data_gets_linear_regression_as_one_rule():
    inputs, target = load_diabetes(return_X_y=True)
    weights = np.random.default_rng(0).uniform(1, 2, len(target))
    result = learn(dataset(np.c_[inputs, target], weights), 1, RuleOptions(), ignore, Roles())
    [rules] = result.stages.values()
    assert (len(rules.premises), result.beats_linear) == (1, False)
    expected = LinearRegression().fit(inputs, target, weights).predict(inputs)
    assert_allclose(rules.fire(inputs)[0][:, 0], expected, atol=1e-4)
    assert len(learned(np.c_[inputs, target], k=3, tune=0).premises) == 3


def test_several_targets_in_other_units_and_far_from_zero():
    x = np.linspace(0, 3, 200)
    rows = np.c_[x + 1.7e9, np.full(200, 5), 1e6 * np.sin(2 * x), 1e-6 * x**2]
    rules = learned(rows, 2, k=5, tune=20)
    assert rules.inputs == ("x1",)
    assert_allclose(rules.fire(rows[:, :1])[0] / [1e6, 1e-6], rows[:, 2:] / [1e6, 1e-6], atol=0.03)


def test_far_rows_are_finite_and_flagged():
    rules = learned(MACKEY_GLASS[0], k=4, tune=5)
    far = np.array([[5.0, 1, 1, 1], [1e50, -1e50, 0, 0]])
    assert np.isfinite(rules.fire(far)[0]).all()
    assert rules.outliers(far).all()
    assert not rules.outliers(MACKEY_GLASS[1][:, :4]).any()
