import numpy as np

from tests.helpers import memberships


def test_a_tight_cluster_beside_a_wide_one_stays_sure():
    rng = np.random.default_rng(0)
    sea, land = rng.normal(0, 0.02, (400, 2)), rng.normal(6, 1, (600, 2))
    largest = memberships(np.vstack([sea, land]), 2, shape="gaussian").max(axis=0)
    assert 0.74 < np.quantile(largest, 0.25) < 0.76
    assert largest[:400].min() > 0.7
