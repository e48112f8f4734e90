from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fcm_cli.core.errors import FcmError
from fcm_cli.core.events import Choice, Peak
from fcm_cli.core.options import PeakOptions
from fcm_cli.core.search.seeding import PEAK_METHODS
from tests import reference
from tests.helpers import IRIS_CENTERS, IRIS_ROWS, TRIANGLE, blobs, dataset, fit, grid
from tests.mixtures import centroid_index


def seeded(method, rows, weights=None, **settings):
    events = []
    centers = PEAK_METHODS[method](dataset(rows, weights), PeakOptions(**settings), events.append)
    return centers, [event for event in events if isinstance(event, Peak)], events


@pytest.mark.parametrize("b", [0.7, 1, 2])
def test_subtractive_matches_plain_loops(b):
    rows, _ = blobs(TRIANGLE, 50)
    weights = np.random.default_rng(0).uniform(1, 3, len(rows))
    expected = reference.peaks(rows, weights, rows, 3, (4 / 2) ** 2, (1.5 * 4 / 2) ** 2, b)
    centers, peaks, _ = seeded(
        "subtractive", rows, weights, k=3, radius=4, squash=1.5, exponent=b, scale="none"
    )
    assert centers.tolist() == [rows[row].tolist() for row, _ in expected]
    assert_allclose([peak.potential for peak in peaks], [height for _, height in expected])


@pytest.mark.parametrize(
    ("b", "n_columns", "gaps"), list(product([1, 1.5], [1, 2, 3], [False, True]))
)
def test_mountain_matches_plain_loops(b, n_columns, gaps):
    rows, _ = blobs(np.outer([0, 8, 16], np.ones(n_columns)), 15)
    if gaps and n_columns > 1:
        rows[::6, 0] = np.nan
    weights = np.random.default_rng(0).uniform(1, 3, len(rows))
    nodes = np.array(list(product(*np.linspace(np.nanmin(rows, 0), np.nanmax(rows, 0), 6).T)))
    expected = reference.peaks(rows, weights, nodes, 3, 2 * 2.5**2, 2 * 2.5**2, b)
    centers, peaks, _ = seeded(
        "mountain", rows, weights, k=3, grid=6, sigma=2.5, exponent=b, scale="none"
    )
    assert_allclose(centers, [nodes[node] for node, _ in expected], atol=1e-12)
    assert_allclose([peak.potential for peak in peaks], [height for _, height in expected])


@pytest.mark.parametrize(("radius", "rows"), [(None, [79, 8, 113, 94]), (0.6, [79, 8, 113])])
def test_iris_gives_the_reference_rows(radius, rows):
    _, peaks, _ = seeded("subtractive", IRIS_ROWS, radius=radius)
    assert [peak.row for peak in peaks] == rows
    assert radius or peaks[0].potential == pytest.approx(35.278372, abs=1e-6)


@pytest.mark.parametrize("seed", range(6))
def test_chius_rule_matches_plain_loops(seed):
    rows = np.random.default_rng(seed).random((80, 2))
    options = {"radius": 0.3, "squash": 1.2, "accept": 0.7, "reject": 0.05}
    _, peaks, _ = seeded("subtractive", rows, scale="none", **options)
    assert [peak.row - 1 for peak in peaks] == reference.chiu(rows, **options)


@pytest.mark.parametrize("method", PEAK_METHODS)
class TestBoth:
    def test_defaults_find_every_cluster(self, method):
        rows, labels = blobs(grid(4), 80)
        assert centroid_index(seeded(method, rows, k=16)[0], rows, labels) == 0

    def test_defaults_lead_to_the_iris_solution(self, method):
        centers = fit(IRIS_ROWS, 3, init=method).model.centers
        assert_allclose(sorted(centers.tolist()), IRIS_CENTERS, atol=1e-4)

    def test_constant_columns_duplicates_and_gaps(self, method):
        rows = np.repeat([[0, 7, 0], [1, 7, 1], [9, 7, np.nan], [10, 7, 10]], 5, axis=0)
        centers = seeded(method, rows, k=4)[0]
        assert np.isfinite(centers).all()
        assert len(np.unique(centers, axis=0)) == 4
        assert (centers[:, 1] == 7).all()

    def test_more_centers_than_peaks_are_refused(self, method):
        with pytest.raises(FcmError, match=r"only \d+ peaks?, and 100 were asked for"):
            seeded(method, IRIS_ROWS, k=100, radius=2, sigma=1)


def test_a_large_grid_is_refused_with_its_node_count():
    with pytest.raises(FcmError, match=r"100,000,000 nodes.*subtractive"):
        seeded("mountain", IRIS_ROWS, k=3, grid=100)


def test_a_sample_is_announced_and_estimates_the_whole_potential():
    rows, _ = blobs(TRIANGLE, 1000)
    _, estimated, events = seeded("subtractive", rows, k=3, sample=1500)
    _, exact, quiet = seeded("subtractive", rows, k=3, sample=np.inf)
    assert estimated[0].potential == pytest.approx(exact[0].potential, rel=0.1)
    topics = [[e.topic for e in each if isinstance(e, Choice)] for each in (events, quiet)]
    assert topics == [["sample", "radius"], ["radius"]]
