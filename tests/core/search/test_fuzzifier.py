import numpy as np
from sklearn.metrics import adjusted_rand_score

from tests.helpers import blobs, fit, memberships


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
    assert result.indices["partition_coefficient"] < 0.6
