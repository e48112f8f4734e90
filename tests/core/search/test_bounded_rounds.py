"""A search that runs out of rounds gives what its last round found."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fcm_cli.core.cmeans.sample import Sample
from fcm_cli.core.cmeans.sphere import Spheres
from fcm_cli.core.data.rows import Points
from fcm_cli.core.options import Stop
from fcm_cli.core.search import fuzzifier, noise
from tests.helpers import TRIANGLE, blobs

ROWS = blobs(TRIANGLE, 200)[0]
CENTERS = np.array(TRIANGLE, float)


def test_a_trial_of_m_ends_after_its_last_leg(monkeypatch):
    monkeypatch.setattr(fuzzifier, "LEG", Stop(tol=0, max_iter=1))
    monkeypatch.setattr(fuzzifier, "MAX_LEGS", 3)
    sample, hard = Sample(Points.from_values(ROWS)), Spheres(CENTERS + 4)
    expected = hard.centers
    for _ in range(4):
        closeness = 1 / ((ROWS - expected[:, None]) ** 2).sum(axis=2)
        weights = (closeness / closeness.sum(axis=0)) ** 2
        expected = weights @ ROWS / weights.sum(axis=1, keepdims=True)
    assert_allclose(fuzzifier.settled_fit(sample, hard, 2.0, 0.01).clusters.centers, expected)


def test_the_lowest_m_is_taken_if_no_m_keeps_the_centers_apart(monkeypatch):
    monkeypatch.setattr(fuzzifier, "noise_bound", lambda _: 2.0)
    monkeypatch.setattr(fuzzifier, "stays_apart", lambda *_: False)
    fit = fuzzifier.largest_safe_fit(Sample(Points.from_values(ROWS)), Spheres(CENTERS))
    assert fit.clusters.m == 1.4


def test_one_round_against_noise_brings_delta_to_the_outer_fence(monkeypatch):
    monkeypatch.setattr(noise, "MOST_ROUNDS", 1)
    rows = np.vstack([ROWS, np.random.default_rng(1).uniform(-60, 70, (30, 2))])
    found = noise.resist_noise(Sample(Points.from_values(rows)), Spheres(CENTERS, 1.0), None)
    # Tukey's outer fence of the distances in a round cluster of deviation 1 is 4.4.
    assert found.noise == pytest.approx(4.4, abs=0.7)
    assert_allclose(found.centers, CENTERS, atol=0.25)
