"""Leaps and the corrected sample: the same fit as plain steps give, from fewer passes."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fcm_cli.core.cmeans.clusters import Sums
from fcm_cli.core.cmeans.corrected import CorrectedSample, _Correction
from fcm_cli.core.cmeans.loop import Curvature, all_sums, cmeans
from fcm_cli.core.cmeans.sample import Sample
from fcm_cli.core.cmeans.sphere import Spheres
from fcm_cli.core.data.rows import Points, packed
from fcm_cli.core.events import ignore
from fcm_cli.core.options import Stop
from fcm_cli.core.shapes.ellipsoid import Ellipsoids
from fcm_cli.core.shapes.gaussian import FORMS, MixtureSearch
from tests.helpers import blobs, contents, fcm, fit, saved, summary

KINDS = ["sphere", "hard", "gaps", "noise", "ellipsoid", "diagonal", "full", "full with gaps"]


@dataclass
class Counted:
    rows: object
    passes: int = 0

    def reduce(self, function):
        self.passes += 1
        return self.rows.reduce(function)


def corrected_cmeans(rows, sample, start, stop, report):
    foresee = CorrectedSample(sample, stop.tol)
    return cmeans(rows, start, stop, report, start.converges_slowly, foresee=foresee)


def overlapping(n_rows, seed=0):
    rows, _ = blobs([[0, 0, 0], [2.2, 0, 1], [0.5, 2.4, 0]], n_rows // 3, seed=seed)
    return np.random.default_rng(seed).permutation(rows)


def case(kind, n_rows=18_000):
    """All rows, a tenth of them that weigh as much, and a rough start."""
    rows, rng = overlapping(n_rows), np.random.default_rng(1)
    if "gaps" in kind:
        rows[rng.random(len(rows)) < 0.2, 1] = np.nan
    sample = Sample(Points.from_values(rows[::10], np.full(len(rows) // 10, 10.0)))
    centers = np.array([[0.4, 0.3, 0], [1.5, 0.5, 0.5], [0.5, 1.5, 0.2]])
    start = Spheres(centers, 1 if kind == "hard" else 1.6, noise=3.0 if kind == "noise" else None)
    if kind == "ellipsoid":
        start = Ellipsoids.starting_from(start)
    elif kind.split()[0] in ("diagonal", "full"):
        form = next(f for f in FORMS if kind.startswith(f.kind) and not f.shared)
        members = 1.0 * (sample.partition(start).labels == np.arange(3)[:, None])
        start = replace(MixtureSearch(sample).started(start, members, form), m=2.0)
    return packed(Points.from_values(rows)), sample.rows, start


@pytest.mark.parametrize("kind", KINDS)
def test_the_corrected_sample_ends_as_low_as_plain_steps_in_fewer_passes(kind):
    rows, sample, start = case(kind)
    slow, quick, errors = Counted(rows), Counted(rows), []
    plain = cmeans(slow, start, Stop())
    found = corrected_cmeans(quick, sample, start, Stop(), lambda _, e: errors.append(e))
    assert found.stopped_by == "tol"
    assert found.error == all_sums(rows, found.clusters).error == errors[-1]
    assert found.error <= plain.error + 1e-5 * abs(plain.error)
    # The last rows to change their hard cluster are in no sample.
    assert quick.passes < slow.passes / (
        3 if start.converges_slowly else 1 if kind == "hard" else 1.5
    )
    assert errors == sorted(errors, reverse=True)
    assert found.iterations == len(errors)


@pytest.mark.parametrize("kind", KINDS)
def test_at_its_anchor_the_corrected_sample_has_the_sums_of_all_rows(kind):
    rows, sample, start = case(kind, 3000)
    whole = all_sums(rows, start)
    correction = _Correction.at(start, whole, sample, 0.7)
    for name, value in vars(correction.sums(sample, start)).items():
        assert_allclose(value, getattr(whole, name), rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("kind", KINDS)
def test_near_its_anchor_it_foresees_e_far_better_than_a_fixed_offset_would(kind):
    rows, sample, start = case(kind, 6000)
    whole = all_sums(rows, start)
    correction = _Correction.at(start, whole, sample, 1)
    step = start.updated(whole)
    near = replace(start, centers=start.centers + 0.01 * (step.centers - start.centers))
    true = all_sums(rows, near).error
    offset = all_sums(sample, near).error + correction.difference.error
    assert abs(correction.sums(sample, near).error - true) < 0.1 * abs(offset - true)


@pytest.mark.parametrize("m", [1, 1.02, 1.1])
@pytest.mark.parametrize("seed", range(4))
def test_a_fit_has_converged_only_when_a_plain_step_gains_at_most_tol(m, seed):
    cloud, stop = np.random.default_rng(seed).normal(size=(12_000, 3)), Stop()
    rows, sample = (
        packed(Points.from_values(cloud)),
        packed(Points.from_values(cloud[::5], np.full(2400, 5.0))),
    )
    found = corrected_cmeans(rows, sample, Spheres(cloud[:7], m), stop, ignore)
    assert found.stopped_by == "tol"
    assert (
        found.error - cmeans(rows, found.clusters, Stop(0, 1)).error <= 2 * stop.tol * found.error
    )


def test_a_sample_that_misleads_costs_passes_and_not_the_answer():
    rows, _, start = case("sphere", 6000)
    elsewhere = packed(Points.from_values(3 * overlapping(600, seed=5) - 2, np.full(600, 10.0)))
    errors = []
    slow, quick = Counted(rows), Counted(rows)
    found = corrected_cmeans(quick, elsewhere, start, Stop(), lambda _, e: errors.append(e))
    assert found.error == pytest.approx(cmeans(slow, start, Stop()).error, rel=1e-5)
    assert quick.passes < 1.5 * slow.passes  # as it is soon doubted
    assert errors == sorted(errors, reverse=True)


@pytest.mark.parametrize(
    ("stop", "reason", "iterations"),
    [(Stop(max_iter=1), "max-iter", 1), (Stop(below=1e9), "stop-below", 1)],
)
def test_the_corrected_sample_keeps_the_other_stopping_rules(stop, reason, iterations):
    found = corrected_cmeans(*case("sphere"), stop, ignore)
    assert (found.stopped_by, found.iterations) == (reason, iterations)


@pytest.mark.parametrize("is_full", [False, True])
def test_recentered_scatter_is_the_scatter_about_the_new_centers(is_full):
    rng = np.random.default_rng(0)
    rows, weights, (old, new) = rng.normal(size=(30, 3)), rng.random(30), rng.normal(size=(2, 1, 3))

    def scatter(center):
        full = sum(w * np.outer(x - center, x - center) for w, x in zip(weights, rows, strict=True))
        return (full if is_full else np.diag(full))[None]

    sums = Sums(0.0, np.array([[weights.sum()]]), (weights @ rows)[None], scatter(old[0]))
    assert_allclose(sums.recentered(old, new).scatter, scatter(new[0]))


def test_no_rows_have_a_mass_or_a_spread_below_zero():
    real = Sums(1.0, np.ones((1, 1)), np.zeros((1, 2)), np.array([[[2.0, 1], [1, 2]]]))
    assert real.could_be_of_rows
    assert not replace(real, mass=-real.mass).could_be_of_rows
    assert not replace(real, scatter=np.array([[[1.0, 2], [2, 1]]])).could_be_of_rows
    assert not replace(real, scatter=np.array([[1.0, -1]])).could_be_of_rows


def test_a_leap_lands_on_the_minimum_of_a_parabola():
    """Each plain step goes a tenth of the way to 10."""
    curvature, mass = Curvature(), np.full((1, 1), 7.0)
    assert curvature.leap(np.array([[0.0]]), np.array([[1.0]]), mass) is None
    assert_allclose(curvature.leap(np.array([[1.0]]), np.array([[1.9]]), mass), [[10]])


def test_where_e_bends_downward_a_leap_still_goes_the_way_of_the_plain_step():
    curvature, mass = Curvature(), np.ones((1, 1))
    curvature.leap(np.array([[0.0]]), np.array([[1.0]]), mass)
    assert 3 < curvature.leap(np.array([[1.0]]), np.array([[3.0]]), mass).item() < 100


@pytest.fixture(scope="module")
def many_rows():
    return overlapping(90_000)


@pytest.mark.parametrize("asked", [{"tol": 0}, {"init": "kmeans++"}, {"start": np.eye(3)}])
def test_a_tolerance_of_0_and_textbook_starts_make_plain_steps(many_rows, asked):
    second, third = (
        fit(many_rows, 3, m=1.6, scale="none", max_iter=steps, **asked).model.centers
        for steps in (2, 3)
    )
    shares = ((many_rows[:, None] - second) ** 2).sum(axis=2) ** (-1 / 0.6)
    pulls = (shares / shares.sum(axis=1, keepdims=True)) ** 1.6
    assert_allclose(third, pulls.T @ many_rows / pulls.sum(axis=0)[:, None], atol=1e-10)


def test_a_large_fit_takes_few_passes_and_has_the_same_bytes_however_it_is_run(many_rows):
    data, options = saved(many_rows), ("-k", 4, "--keep", "none", "--format", "parquet")
    fcm("fit", data, *options, "-o", "run", "--threads", 1)
    assert summary()["iterations"] <= 5
    fcm("fit", data, *options, "-o", "other", "--threads", 3, "--memory", "1M")
    assert contents("other", log=False) == contents("run", log=False)

    fcm("fit", saved(1.1 * many_rows), "--init", "run", "-o", "run")
    assert summary()["iterations"] <= 5
