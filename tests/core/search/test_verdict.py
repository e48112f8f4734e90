"""The figures behind the answer of `auto-k`, and the doubt that it states."""

import numpy as np
import pytest

from fcm_cli.core.clustering.workflow import count_and_cluster
from fcm_cli.core.data.rows import Points
from fcm_cli.core.search.count.smoothing import independent
from fcm_cli.core.search.count.subsamples import Subsamples
from fcm_cli.core.search.count.valley import valley
from fcm_cli.core.settings import CountSettings, FitSettings
from fcm_cli.report.count_text import count_lines
from tests.core.search.test_count import count
from tests.helpers import TRIANGLE, blobs, dataset, fit


def triangle(side):
    return blobs(side * np.array([[0, 0], [1, 0], [0.5, 0.87]]), 150)[0]


def own_figures(found):
    [figures] = [row for row in found.by_k if row["k"] == found.k]
    return figures


def test_the_head_start_of_the_valleys_count_grows_with_their_dip():
    head_starts = []
    for side in (3.5, 4.5):
        found, _ = count(triangle(side))
        assert (found.k, found.criterion) == (3, "merit")
        own, gain = own_figures(found), max(row["gain"] for row in found.by_k)
        head_starts.append(own["merit"] - own["steadiness"] - 0.05 * np.log(3) - 0.25 * gain)
        least_dip = own["dip"] * (1 - 2 / own["valley"])
        assert head_starts[-1] == pytest.approx(0.09 + 0.09 * least_dip / 0.6, abs=0.01)
    assert 0.09 < head_starts[0] < head_starts[1] < 0.18


def test_one_cluster_is_about_as_good_near_chance_unless_min_k_rules_it_out():
    rows = triangle(1.8)
    found, _ = count(rows)
    assert found.needed < max(row["gain"] for row in found.by_k) < 4 / 3 * found.needed
    assert (found.k, found.plausible[0]) == (3, 1)
    assert count(rows, min_k=2)[0].plausible == found.plausible[1:]


def test_the_gain_that_chance_could_give_falls_with_the_cells():
    found, _ = count(np.random.default_rng(0).normal(size=(300, 3)))
    assert (found.k, found.criterion) == (1, "gain")
    assert found.needed == pytest.approx(0.03 + 1.5 / np.sqrt(900))


def test_subsamples_are_quarters_in_pairs_that_share_no_row():
    points = Points.of(np.arange(400.0)[:, None])
    drawn = Subsamples.of(points, 6, 2, np.random.default_rng(0)).rows[:, 0]
    assert drawn.shape == (6, 100)
    assert [len(np.unique(pair)) for pair in drawn.reshape(3, 200)] == [200] * 3


def test_uneven_weights_sum_to_the_effective_number_of_rows():
    weights = np.repeat([1.0, 9.0], 50)
    points = independent(Points.of(np.arange(100.0)[:, None], weights), np.arange(1))
    assert points.weights.sum() == pytest.approx(500**2 / 4100)
    assert points.weights / points.weights[0] == pytest.approx(weights)


def test_a_cluster_may_have_exactly_min_size_rows():
    rows = dataset(blobs(TRIANGLE, [100, 100, 40])[0])
    at, over = (count_and_cluster(rows, CountSettings(min_size=n), FitSettings()) for n in (40, 41))
    assert sorted(at.members.sizes) == [40, 100, 100]
    assert over.count.k == 2


def test_the_median_row_that_sets_the_temperature_is_found_by_weight():
    rows, labels = blobs([[0, 0], [8, 0], [40, 0]], [100, 100, 300])
    weights = np.array([5, 5, 1])[labels]
    model = fit(rows, 3, weights.astype(float), shape="gaussian", scale="none").model
    second, best = np.sort(model.label(rows).memberships, axis=0)[-2:]
    assert np.median(np.repeat(best / second, weights)) == pytest.approx(15, rel=0.02)


def test_the_shallowest_gap_is_told_of_clusters_and_not_of_segments():
    clusters, segments = count(triangle(4.5))[0], count(triangle(2.3))[0]
    own = own_figures(clusters)
    assert count_lines(clusters)[:2] == [
        "k = 3. These are clusters: a gap parts each from its neighbours.",
        f"In the shallowest gap the density falls by {100 * own['dip']:.0f}%, "
        f"which is {own['valley']:.1f} standard errors.",
    ]
    assert own_figures(segments)["dip"] < 0.3
    answer, reason = count_lines(segments)
    assert answer == "k = 3. These are segments: not all are parted by gaps."
    assert reason.startswith("Steadiness is")


@pytest.mark.parametrize("unit", [1, 7, 10])
def test_the_dip_in_one_column_is_the_fall_in_its_density(unit):
    parts = np.linspace(-0.25, 0.2, 3600), np.linspace(0.2, 0.8, 1200), np.linspace(0.8, 1.25, 3600)
    points = Points.of(unit * np.concatenate(parts)[:, None])
    found = valley(points, np.arange(4200), np.arange(4200, 8400))
    assert found.dip == pytest.approx(1 - (1200 / 0.6) / (3600 / 0.45), abs=0.01)
