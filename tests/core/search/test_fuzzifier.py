import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from fcm_cli.core.cmeans.sample import Sample
from fcm_cli.core.cmeans.sphere import Spheres
from fcm_cli.core.data.rows import Points
from fcm_cli.core.search.fuzzifier import keeps_clusters
from tests.helpers import blobs, fit, indices, memberships


def test_a_large_cluster_does_not_draw_in_the_center_of_a_small_one():
    rows, labels = blobs([np.zeros(10), np.full(10, 1.8)], [1800, 200])
    at_2, chosen = (memberships(rows, 2, m=m).argmax(axis=0) for m in (2, None))
    assert adjusted_rand_score(labels, at_2) < 0.6 < 0.9 < adjusted_rand_score(labels, chosen)


def test_noise_comes_out_less_crisp_than_data():
    rng = np.random.default_rng(0)
    phases = rng.uniform(0, 2 * np.pi, (1500, 1))
    waves = np.sin(np.linspace(0, 4 * np.pi, 17) + phases) + 0.6 * rng.normal(size=(1500, 17))
    data, noise = (
        np.mean(memberships(rows, 8, row_scale="standard").max(axis=0) > 0.7)
        for rows in (waves, rng.permuted(waves, axis=1))
    )
    assert noise < data


def test_wide_noise_is_not_hard():
    result = fit(np.random.default_rng(0).normal(size=(200, 100)), 3)
    assert result.model.m >= 1.05
    assert indices(result)["partition_coefficient"] < 0.6


@pytest.mark.parametrize(("n_small", "is_kept"), [(80, False), (200, True)])
def test_a_fit_that_is_nearly_as_good_may_not_swallow_a_small_cluster(n_small, is_kept):
    # Joining the first two piles costs 615, and splitting the last two gains 600.
    place = np.sqrt(615 * (1 / 260 + 1 / n_small))
    rows = np.repeat([0, place, 9, 11], [260, n_small, 300, 300])[:, None]
    hard = Spheres(np.array([[0], [place], [10]]))
    other = Spheres(np.array([[place / 3], [9], [11]]), 2)
    assert keeps_clusters(Sample(Points.from_values(rows)), other, hard) == is_kept
