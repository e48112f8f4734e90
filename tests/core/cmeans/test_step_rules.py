"""Which steps the quick solvers take, and when they stop. A wrong step mostly costs only time."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fcm_cli.core.clustering.fit import _solved
from fcm_cli.core.clustering.plan import Plan
from fcm_cli.core.cmeans.clusters import Sums
from fcm_cli.core.cmeans.corrected import _Correction
from fcm_cli.core.cmeans.loop import STEPS_KEPT, Curvature, all_sums, cmeans
from fcm_cli.core.cmeans.sample import Sample
from fcm_cli.core.cmeans.sphere import Spheres
from fcm_cli.core.data.rows import Points, packed
from fcm_cli.core.events import ignore
from fcm_cli.core.options import ClusterOptions, Stop
from tests.core.cmeans.test_fewer_passes import case, corrected_cmeans

CLOUD = np.random.default_rng(0).normal(size=(1000, 2))


def test_a_start_that_is_nearly_right_still_gets_one_step_of_all_rows():
    rows, sample, start = case("sphere", 3000)
    best = cmeans(rows, start, Stop(1e-14), accelerate=True).clusters
    near, errors = replace(best, centers=best.centers + 2e-4), []
    found = corrected_cmeans(rows, sample, near, Stop(), lambda _, e: errors.append(e))
    assert (found.iterations, errors) == (1, [found.error])
    assert_allclose(found.clusters.centers, best.centers, atol=1e-4)


def test_e_is_infinite_where_the_correction_leaves_a_mass_below_zero():
    """The sample has two rows too many at 0, which are taken off a cluster that has left them."""
    rows, sample = (packed(Points.from_values(np.c_[[0.0, x, x, 10]])) for x in (10, 0))
    anchor = Spheres(np.c_[[0.0, 10]])
    correction = _Correction.at(anchor, all_sums(rows, anchor), sample, 1)
    assert correction.sums(sample, Spheres(np.c_[[-1.0, 10]])).error == pytest.approx(1)
    far = correction.sums(sample, Spheres(np.c_[[-50.0, 10]]))
    assert (far.mass.ravel().tolist(), far.error) == ([-2, 6], np.inf)


def test_a_spread_that_only_rounding_puts_below_zero_could_be_of_rows():
    flat = Sums(1.0, np.ones((1, 1)), np.zeros((1, 2)), np.array([[1e6, 0.3 - (0.1 + 0.2)]]))
    assert flat.scatter.min() < 0
    assert flat.could_be_of_rows


def test_a_leap_is_that_of_the_bfgs_matrix_of_the_last_steps():
    rng, curvature = np.random.default_rng(0), Curvature()
    mass, visited = np.c_[[2.0, 5, 9]], rng.normal(size=(STEPS_KEPT + 4, 6))
    masses = np.repeat(mass, 2)
    slopes = visited * masses * rng.uniform(0.1, 1, 6)  # of a bowl that is too steep to be damped
    for centers, slope in zip(visited.reshape(-1, 3, 2), slopes.reshape(-1, 3, 2), strict=True):
        leap = curvature.leap(centers, centers - slope / mass, mass)

    steps, changes = (np.diff(each, axis=0)[-STEPS_KEPT:] for each in (visited, slopes))
    inverse = np.diag(1 / masses) * (steps[-1] @ changes[-1]) / (changes[-1] ** 2 / masses).sum()
    for step, change in zip(steps, changes, strict=True):
        left = np.eye(6) - np.outer(step, change) / (step @ change)
        inverse = left @ inverse @ left.T + np.outer(step, step) / (step @ change)
    assert_allclose(leap.ravel(), visited[-1] - inverse @ slopes[-1])


def test_a_center_without_weight_stays_put_while_another_leaps():
    curvature, mass = Curvature(), np.c_[[7.0, 0]]
    curvature.leap(np.c_[[0.0, 50]], np.c_[[1.0, 50]], mass)
    assert_allclose(curvature.leap(np.c_[[1.0, 50]], np.c_[[1.9, 50]], mass), [[10], [50]])


@pytest.mark.parametrize(("wall", "least"), [(20, 9.99), (9, 2), (1.91, 1.89)])
def test_a_leap_that_fails_is_cut_short_and_then_to_the_plain_step(wall, least):
    """Two plain steps would end at 1.9, on the way to 10. E is high past the wall."""

    def sums_of(_, clusters):
        at = clusters.centers.item()
        error = (at - 10) ** 2 if at < wall else 1000
        return Sums(error, np.ones((1, 1)), np.array([[0.9 * at + 1]]), np.zeros(0))

    start = Spheres(np.zeros((1, 1)), 2.0)
    found = cmeans(None, start, Stop(max_iter=2), accelerate=True, sums_of=sums_of)
    assert least < found.clusters.centers.item() < min(wall, 10.01)


def test_a_table_too_short_for_a_corrected_sample_still_leaps():
    sample, start = Sample(Points.from_values(CLOUD)), Spheres(CLOUD[:5], 2.0)
    plain = cmeans(sample.rows, start, Stop())
    found = _solved(sample.rows, len(CLOUD), Plan(sample, start), ClusterOptions(), ignore)
    assert found.iterations < plain.iterations / 3
    assert found.error == pytest.approx(plain.error, rel=1e-6)
