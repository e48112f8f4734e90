"""The figures behind the answer of `auto-k`, and the doubt that it states."""

import numpy as np
import pytest

from fcm_cli.core.clustering.fit import count_and_cluster
from fcm_cli.core.data.rows import Points
from fcm_cli.core.events import Choice
from fcm_cli.core.options import ModelOptions
from fcm_cli.core.search.count.cuts import Subsamples
from fcm_cli.core.search.count.jitter import independent
from fcm_cli.core.search.count.valley import valley
from fcm_cli.report.count_text import count_lines
from tests.core.search.test_count import count
from tests.helpers import TRIANGLE, blobs, dataset, fit, grid


def triangle(side):
    return blobs(side * np.array([[0, 0], [1, 0], [0.5, 0.87]]), 150)[0]


def own_figures(found):
    [figures] = [row for row in found.by_k if row["k"] == found.k]
    return figures


def test_one_faint_valley_among_clear_ones_does_not_cost_the_count():
    found, _ = count(blobs([[0, 0], [4, 0], [14, 0], [24, 0]], 200)[0], ModelOptions(scale="none"))
    assert (found.k, found.criterion, found.structure) == (4, "valley", "clusters")


def test_a_gap_in_one_column_counts_though_the_cloud_has_it_too():
    found, _ = count(blobs([[0], [4]], 200)[0])
    assert (found.k, found.structure, found.criterion) == (2, "clusters", "valley")


def test_one_cluster_is_the_answer_only_while_no_cut_gains_more_than_chance():
    faint, clear = (count(triangle(side))[0] for side in (1, 2.3))
    assert (faint.k, faint.structure, clear.k) == (1, "none", 3)
    best = [max(row["gain"] for row in found.by_k) for found in (faint, clear)]
    assert best[0] < faint.needed < best[1]


def test_cuts_are_not_of_one_cloud_where_the_limits_rule_out_the_count_of_the_gaps():
    found, _ = count(blobs([[0], [9]], 200)[0], min_k=3)
    assert found.structure == "segments"


def test_the_gain_that_chance_could_give_falls_with_the_cells():
    few, many = (count(np.random.default_rng(0).normal(size=(n, 3)))[0] for n in (100, 900))
    assert (few.criterion, many.criterion) == ("gain", "gain")
    assert few.needed > 1.5 * many.needed


def test_subsamples_are_quarters_in_pairs_that_share_no_row():
    points = Points.from_values(np.arange(400.0)[:, None])
    drawn = Subsamples.from_points(points, 6, 2, np.random.default_rng(0)).rows[:, 0]
    assert drawn.shape == (6, 100)
    assert [len(np.unique(pair)) for pair in drawn.reshape(3, 200)] == [200] * 3


def test_uneven_weights_sum_to_the_effective_number_of_rows():
    weights = np.repeat([1.0, 9.0], 50)
    points = independent(Points.from_values(np.arange(100.0)[:, None], weights), np.arange(1))
    assert points.weights.sum() == pytest.approx(500**2 / 4100)
    assert points.weights / points.weights[0] == pytest.approx(weights)


def test_a_cluster_may_have_exactly_min_size_rows():
    rows = dataset(blobs(TRIANGLE, [100, 100, 40])[0])
    at, over = (count_and_cluster(rows, ModelOptions(min_size=n)) for n in (40, 41))
    assert sorted(at.counts.sizes[:-1]) == [40, 100, 100]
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
        "k = 3. These are clusters: a valley separates each from its neighbours.",
        f"In the shallowest valley the density falls by {100 * own['dip']:.0f}%, "
        f"which is {own['valley']:.1f} standard errors.",
    ]
    assert own_figures(segments)["dip"] < own["dip"]
    assert count_lines(segments)[0].startswith("k = 3, at the elbow of the variance explained")
    assert "valley the density" not in " ".join(count_lines(segments))


@pytest.mark.parametrize("unit", [1, 7, 10])
def test_the_dip_in_one_column_is_the_fall_in_its_density(unit):
    parts = np.linspace(-0.25, 0.2, 3600), np.linspace(0.2, 0.8, 1200), np.linspace(0.8, 1.25, 3600)
    points = Points.from_values(unit * np.concatenate(parts)[:, None])
    found = valley(points, np.arange(4200), np.arange(4200, 8400))
    assert found.dip == pytest.approx(1 - (1200 / 0.6) / (3600 / 0.45), abs=0.01)


def test_a_lattice_is_counted_by_its_valleys_and_its_ladder_lies_around_that_count():
    """No cut of it gains on the cloud, which has the same lattice."""
    found, _ = count(blobs(grid(6, step=4.2), 250)[0])
    assert (found.k, found.criterion) == (36, "valley")
    assert [row["k"] for row in found.by_k] == list(range(33, 40))
    assert own_figures(found)["steadiness"] > 0.9


def test_valleys_favour_no_count_whose_fitted_clusters_they_do_not_part():
    """Two bars side by side and a far blob. Round clusters cut across the bars."""
    rng = np.random.default_rng(0)
    bars = rng.normal(size=(600, 2)) * [3, 0.4] + np.outer(np.arange(600) % 2, [0, 1.4])
    rows = np.vstack([bars, 1.5 * rng.normal(size=(300, 2)) + 15])
    events = []
    shaped, round_ = (
        count_and_cluster(
            dataset(rows), ModelOptions(shape=shape, scale="none"), events.append
        ).count
        for shape in ("auto", "sphere")
    )
    assert (shaped.k, shaped.structure) == (3, "clusters")
    assert (round_.k, round_.structure) == (2, "clusters")
    topics = [event.topic for event in events if isinstance(event, Choice)]
    assert (topics.count("shape"), topics.count("m")) == (1, 1)

    found, _ = count(bars, ModelOptions(shape="sphere", scale="none"))  # the cuts alone say 1
    assert (found.criterion, found.structure) == ("explained", "segments")


def test_a_gain_near_that_of_chance_makes_both_answers_plausible():
    answers = [count(triangle(side))[0] for side in np.linspace(0.5, 2.3, 10)]
    doubted = [found for found in answers if 1 in found.plausible and len(found.plausible) > 1]
    assert doubted
    assert (answers[0].plausible, 1 in answers[-1].plausible) == ([1], False)
    assert all("about as good" in count_lines(found)[0] for found in doubted)
