"""The two parts of the default search, each by itself."""

import numpy as np
import pytest

from fcm_cli.core.cmeans.sample import Sample
from fcm_cli.core.data.rows import Points
from fcm_cli.core.search.seeding.random_starts import kmeanspp
from fcm_cli.core.search.swaps import halves
from tests.helpers import blobs, grid


@pytest.mark.parametrize("unit", [1e-40, 1, 1e40])
@pytest.mark.parametrize("seed", range(5))
def test_a_line_is_halved_at_the_best_of_all_cuts(seed, unit):
    rng = np.random.default_rng(seed)
    along, weights = np.sort(rng.exponential(size=12)), rng.uniform(0.1, 3, 12)
    rows = unit * (along[:, None] * [3, -4] + [7, 2])

    def mean(side):
        return np.average(rows[side], axis=0, weights=weights[side])

    def error(*sides):
        return sum(weights[side] @ ((rows[side] - mean(side)) ** 2).sum(axis=1) for side in sides)

    best = min((np.s_[:cut, cut:] for cut in range(1, 12)), key=lambda sides: error(*sides))
    found = halves(Sample(Points.from_values(rows, weights)), rng.permutation(12), rows[3])
    assert found.gain / (error(np.s_[:]) - error(*best)) == pytest.approx(1)
    np.testing.assert_allclose(sorted(found.centers.tolist()), list(map(mean, best)))


@pytest.mark.parametrize("seed", range(8))
def test_k_means_plus_plus_puts_a_center_in_each_far_blob(seed):
    rows = blobs(centers := grid(3, 10.0), 20, 0.1)[0]
    found = kmeanspp(Sample(Points.from_values(rows)), 9, np.random.default_rng(seed))
    assert sorted(found.round().tolist()) == centers.tolist()
