"""Tables that are tiny, degenerate or longer than a block, each with a known answer."""

import os

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fcm_cli
from fcm_cli.core.arrays import first_least, picked
from fcm_cli.core.clustering.stability import stability
from fcm_cli.core.clustering.totals import ClusterSums
from fcm_cli.core.cmeans.loop import cmeans
from fcm_cli.core.cmeans.sample import Sample
from fcm_cli.core.cmeans.sphere import Spheres
from fcm_cli.core.data.dataset import SEARCH_ROWS
from fcm_cli.core.data.rows import BLOCK_ROWS, Block, Notes, Points, blocks_of
from fcm_cli.core.events import Choice, ignore
from fcm_cli.core.machine import usable_cores
from fcm_cli.core.options import Stop
from fcm_cli.core.rules.learning import FIRST_LOOK_ROWS
from fcm_cli.core.search.partitions import starting_partitions
from tests.helpers import TRIANGLE, blobs, centers_of, dataset, fcm, refusal, saved

ROWS, GROUPS = blobs(TRIANGLE, 40)
TABLE = pd.DataFrame(ROWS, columns=["x", "y"])
PLAIN = {"columns": "x,y", "scale": "none"}
Y_FROM_X = {"target": "y", "columns": "x", "transform": "none", "tune": 0, "classify": False}


def with_choices(function, *arguments, **options):
    events = []
    result = function(*arguments, listen=events.append, **options)
    return result, {event.topic: event.text for event in events if isinstance(event, Choice)}


def in_order(centers):
    return sorted(np.asarray(centers).tolist())


def test_gaussians_that_collapse_at_a_high_m_are_warned_of():
    run = fcm_cli.fit(TABLE, 3, shape="gaussian", m=50, listen=ignore, **PLAIN)
    assert_allclose(run.centers, [ROWS.mean(axis=0)] * 3, atol=0.01)
    assert run.summary["warnings"] == [
        "Some centers coincide at m = 50, so labels mean little. Lower -k or -m."
    ]


def test_the_start_is_blamed_for_centers_that_coincide_at_a_safe_m():
    start = np.array([[0, 0], [1e-9, 0], [9, 5]])
    run = fcm_cli.fit(TABLE, init=start, m=2, tol=0.9, listen=ignore, **PLAIN)
    assert run.summary["warnings"] == [
        "Some centers coincide at m = 2, so labels mean little. --init auto keeps them apart."
    ]
    assert fcm_cli.fit(TABLE, 3, m=2, tol=0.9, **PLAIN).summary["warnings"] == []


def test_one_cluster_is_a_sphere_at_the_mean():
    run, chosen = with_choices(fcm_cli.fit, TABLE, 1, shape="auto", **PLAIN)
    assert chosen["shape"] == "sphere, as there is one cluster"
    assert_allclose(run.centers, [ROWS.mean(axis=0)])


def test_a_category_keeps_the_clusters_round():
    table = TABLE.assign(kind=np.array(["a", "b", "c"])[GROUPS])
    run, chosen = with_choices(
        fcm_cli.fit, table, 3, shape="auto", columns="x,y,kind", scale="standard"
    )
    assert chosen["shape"] == "sphere, as levels and places are not Gaussian"
    assert run.model.shape == "sphere"


def test_annealing_finds_clusters_that_are_single_points():
    table = pd.DataFrame(np.repeat(TRIANGLE, 20, axis=0) + 0.5, columns=["x", "y"])
    run = fcm_cli.auto_k(table, method="anneal", separability="ellipsoid", **PLAIN)
    assert_allclose(in_order(run.centers), in_order(np.add(TRIANGLE, 0.5)))


def test_a_count_with_noise_keeps_all_rows_of_a_tiny_table():
    options = {"method": "sweep", "min_k": 3, "max_k": 3, "noise": True, "m": 1, "listen": ignore}
    run = fcm_cli.auto_k(TABLE[::20], **options, **PLAIN)
    assert_allclose(in_order(run.centers), in_order(ROWS[::20].reshape(3, 2, 2).mean(axis=1)))


def test_one_cluster_with_noise_is_the_mean_of_the_near_rows():
    table = pd.concat([TABLE[:40], TABLE[40:43] + 30])
    run = fcm_cli.fit(table, 1, noise=6.0, m=1, wild="keep", **PLAIN)
    assert_allclose(run.centers, [ROWS[:40].mean(axis=0)])
    assert run.memberships["cluster"].tolist() == [0] * 40 + [-1] * 3


@pytest.mark.parametrize("far", [5, BLOCK_ROWS + 5, 2 * BLOCK_ROWS + 5])
def test_an_empty_cluster_moves_to_the_farthest_row_of_any_block(far):
    rows = np.random.default_rng(0).random((2 * BLOCK_ROWS + 10, 2))
    rows[far] = 7.5, 8.5
    start = Spheres(np.array([[0.5, 0.5], [-100, -100]]), m=1)
    solution = cmeans(dataset(rows).converted(Block.from_points), start, Stop(max_iter=1))
    assert solution.clusters.centers[1].tolist() == [7.5, 8.5]


def test_a_block_has_the_notes_of_all_its_parts():
    notes = [
        Notes({("plan", 1.0): "Basic"}, frozenset({("fee", "$")})),
        Notes({("plan", 1.0): "BASIC", ("plan", 2.0): "pro"}, frozenset({("rate", "%")})),
    ]
    parts = [Points(ROWS[[at]], np.ones(1), np.array([at]), notes[at]) for at in (0, 1)]
    [block] = blocks_of(parts, "partial")
    assert block.notes.level_names == {("plan", 1.0): "Basic", ("plan", 2.0): "pro"}
    assert block.notes.signs == {("fee", "$"), ("rate", "%")}


def test_a_whole_block_without_weight_is_passed_over():
    rows = np.random.default_rng(0).random((BLOCK_ROWS + 50, 2))
    table = pd.DataFrame(rows, columns=["x", "y"]).assign(w=[0] * BLOCK_ROWS + [1] * 50)
    run = fcm_cli.fit(table, 1, weights="w", **PLAIN)
    assert_allclose(run.centers, [rows[BLOCK_ROWS:].mean(axis=0)])


def test_the_mean_stands_for_the_median_of_a_column_that_the_sample_missed():
    rows = np.random.default_rng(0).random((2 * SEARCH_ROWS, 2))
    undrawn = np.setdiff1d(np.arange(len(rows)), dataset(rows).draw(SEARCH_ROWS).positions)
    rows[:, 1] = np.nan
    rows[undrawn[:3], 1] = 0.5, 1.5, 5.5
    assert_allclose(dataset(rows).medians, [0.5, 2.5], atol=0.02)


def test_rows_that_are_all_noise_add_nothing_to_any_cluster():
    noise = ClusterSums.from_rows(3, np.full(len(ROWS), -1), ROWS)
    assert np.isnan(noise.means).all()
    means = (noise + ClusterSums.from_rows(3, GROUPS, ROWS)).means
    assert_allclose(means, [*TABLE.groupby(GROUPS).mean().to_numpy(), ROWS.mean(axis=0)])


def test_a_starting_center_without_rows_gets_the_nearest_one():
    rows = np.array([[0.5], [1.5], [9.5], [10.5]])
    known = [Spheres(np.array([[1.0], [10.0], [50.0]]))]
    [labels] = starting_partitions(Sample(Points.from_values(rows)), known, 0, explore=False)
    assert labels.tolist() == [0, 0, 1, 2]


def test_ward_gives_no_start_if_equal_distances_allow_no_cut_into_k():
    rows = np.array([[0.0], [1.0], [10.0], [11.0]]) - 5.5  # both pairs merge at one height
    known = [Spheres(rows[:3])]
    for labels in starting_partitions(Sample(Points.from_values(rows)), known, 0, explore=True):
        assert sorted(np.bincount(labels)) == [1, 1, 2]


def test_the_radius_is_halved_twelve_times_at_most():
    def arguments(gap):
        data = saved(pd.DataFrame({"x": [0.5, 0.5 + gap, 1.5] * 5}))
        return "init", "subtractive", data, "-k", 3, "--columns", "x", "--scale", "none"

    # The third peak grows with (gap / radius)², and must be over 1e-9 of the first.
    result = fcm(*arguments(1e-9))
    assert f"{0.5 / 3 / 2**12:.4g}" in result.stderr
    assert_allclose(np.sort(centers_of(result)[:, 0]), [0.5, 0.5 + 1e-9, 1.5], rtol=1e-12)
    assert "The potential has only 2 peaks, and 3 were asked for." in refusal(*arguments(1e-11))


def test_all_cores_are_usable_where_there_is_no_affinity(monkeypatch):
    monkeypatch.delattr(os, "sched_getaffinity", raising=False)
    for count, expected in (6, 6), (None, 1):
        monkeypatch.setattr(os, "cpu_count", lambda count=count: count)
        assert usable_cores() == expected


def test_rules_are_tuned_on_a_sample_but_their_outputs_fit_every_block():
    x = np.sort(np.random.default_rng(0).random(2 * BLOCK_ROWS + 1000))
    table = pd.DataFrame({"x": x, "y": x**2})
    rules, chosen = with_choices(fcm_cli.fit_rules, table, k=1, init="tree", ridge=0, **Y_FROM_X)
    assert chosen["sample"].endswith("seeded rows; the outputs are fitted on all")
    new = pd.DataFrame({"x": [0.3, 0.6, 0.9]})
    line = np.polyfit(x, x**2, 1)
    assert_allclose(rules.predict(new)["y_predicted"], np.polyval(line, new["x"]))


def test_a_tree_gives_fewer_rules_than_asked_if_no_more_splits_help():
    step = TABLE.assign(y=np.where(TABLE["x"] > 9, 1.5, 0.25))
    rules, chosen = with_choices(fcm_cli.fit_rules, step, k=5, init="tree", **Y_FROM_X)
    assert chosen["rules"] == "2, as no more splits of the rows help"
    assert repr(rules).startswith("2 rules for y.")


def test_no_more_rules_are_tried_than_there_are_distinct_rows():
    x = np.tile([0.5, 1.5, 2.5], 20)
    table = pd.DataFrame({"x": x, "y": x**2})
    rules = fcm_cli.fit_rules(table, init="subtractive", output="constant", **Y_FROM_X)
    assert rules.fit.counts == [2]


def test_two_distinct_rows_give_the_line_through_them():
    table = pd.DataFrame({"x": [0.5, 1.5] * 15, "y": [0.25, 0.75] * 15})
    rules = fcm_cli.fit_rules(table, **Y_FROM_X)
    assert_allclose(rules.predict(pd.DataFrame({"x": [0.7, 1.1]}))["y_predicted"], [0.35, 0.55])


def test_a_constant_test_target_has_an_rmse_and_no_r2():
    line = TABLE.assign(y=2 * TABLE["x"])
    test = pd.DataFrame({"x": [1.5, 2.5, 4.5], "y": 5.5})
    rules = fcm_cli.fit_rules(line, k=1, test=test, **Y_FROM_X)
    rmse = np.sqrt(np.mean((2 * test["x"] - 5.5) ** 2))
    assert rules.validation["test"]["y"]["linear"]["rmse"] == pytest.approx(rmse)
    assert not any(rules.validation["test"]["y"]["linear"].get(name) for name in ("r2", "ndei"))


def test_a_class_that_the_first_look_misses_leaves_the_plainest_design():
    x = np.random.default_rng(0).random(2 * FIRST_LOOK_ROWS)
    undrawn = np.setdiff1d(np.arange(len(x)), dataset(x[:, None]).draw(FIRST_LOOK_ROWS).positions)
    x[undrawn[:30]] += 1.5
    table = pd.DataFrame({"x": x, "y": np.where(x > 1, "rare", "usual")})
    rules, chosen = with_choices(fcm_cli.fit_rules, table, **Y_FROM_X | {"classify": True})
    assert "start" not in chosen
    predicted = rules.predict(pd.DataFrame({"x": [0.5, 2.1]}))["y_predicted"]
    assert predicted.tolist() == ["usual", "rare"]


def test_a_bootstrap_resample_weighs_as_much_as_its_sample(monkeypatch):
    rows, weights = blobs(TRIANGLE, 30)[0], []

    def note(resample, fitted, rng):
        weights.append((len(resample), resample.weights.sum()))
        return fitted

    monkeypatch.setattr("fcm_cli.core.clustering.stability._clustered_anew", note)
    stability(Sample(Points.from_values(rows)), Spheres(np.array(TRIANGLE, float)), seed=0)
    assert all(n_distinct < 90 and weight == 90 for n_distinct, weight in weights)
    assert len(weights) == 20


@pytest.mark.parametrize("k", [1, 7, 255, 256, 300])
def test_the_first_least_is_numpy_s(k):
    costs = np.random.default_rng(k).integers(50, size=(k, 400)).astype(float)
    assert np.array_equal(first_least(costs), costs.argmin(axis=0))
    assert np.array_equal(picked(costs[:, ::2], first_least(costs)[::2]), costs.min(axis=0)[::2])
