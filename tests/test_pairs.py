"""Laws that hold wherever two features meet."""

import math
import statistics
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import fcm_cli
from fcm_cli.core.events import ignore
from fcm_cli.core.options import INDICES
from tests import reference
from tests.helpers import blobs

NUMBERS = ["a", "b", "c", "d"]
# Each feature's options, and the further columns that it needs.
FEATURES = {
    "hard": ({"m": 1}, []),
    "ellipsoid": ({"shape": "ellipsoid", "missing": "drop"}, []),
    "gaussian": ({"shape": "gaussian"}, []),
    "noise": ({"noise": True}, []),
    "least membership": ({"min_membership": 0.9}, []),
    "range": ({"scale": "range"}, []),
    "rows standard": ({"row_scale": "standard"}, []),
    "rows unit": ({"row_scale": "unit"}, []),
    "gaps": ({}, ["gappy"]),
    "code": ({"na": -999}, ["coded"]),
    "category": ({}, ["plan"]),
    "rank": ({"order": "low,mid,high"}, ["level"]),
    "log": ({"transform": {"spend": "log"}}, ["spend"]),
    "cycle": ({"transform": {"hour": "cycle:24"}}, ["hour"]),
    "place": ({"transform": {"lat": "auto", "lon": "auto"}}, ["lat", "lon"]),
    "points": ({"coordinates": "x,y", "smooth": 1}, []),
}
PAIRS = [
    pair
    for pair in combinations(FEATURES, 2)
    if not FEATURES[pair[0]][0].keys() & FEATURES[pair[1]][0].keys() - {"transform"}
]
pair_id = " with ".join
for_all_pairs = pytest.mark.parametrize("pair", PAIRS, ids=pair_id)


def table(n_rows=450):
    """Three groups that every column tells apart, so that any search ends at the same fit."""
    rng, group = np.random.default_rng(0), np.arange(n_rows) % 3

    def around(*means, deviation=1.0):
        return np.array(means)[group] + rng.normal(0, deviation, n_rows)

    def at_times(cell, others):
        return np.where(rng.random(n_rows) < 0.12, cell, others)

    columns = {
        "a": around(30, 10, 12),
        "b": around(11, 30, 10),
        "c": around(10, 12, 30),
        "d": around(20, 15, 25),
        "gappy": at_times(np.nan, around(15, 25, 20)),
        "coded": at_times(-999, around(25, 20, 15)),
        "plan": at_times("trial", np.array(["basic", "family", "pro"])[group]),
        "level": at_times("mid", np.array(["low", "mid", "high"])[group]),
        "spend": np.exp(around(2, 4, 6, deviation=0.2)),
        "hour": around(0, 8, 16, deviation=0.5) % 24,
        "lat": around(-30, 10, 50),
        "lon": at_times(np.nan, around(-100, 0, 100)),
        "x": around(0, 50, 100),
        "y": around(0, 0, 0),
        "weight": rng.integers(1, 4, n_rows),
    }
    return pd.DataFrame(columns)


TABLE = table()


def options_of(pair):
    (first, own), (second, other) = map(FEATURES.get, pair)
    transform = {"": "none"} | first.get("transform", {}) | second.get("transform", {})
    common = {"columns": [*NUMBERS, *own, *other], "transform": transform, "listen": id}
    return {"stability": False} | first | second | common


def figures(run):
    """All that does not count rows."""
    summary, labelled = run.summary, run.summary["labelled"]
    found = {key: summary[key] for key in ("m", "noise", "error")} | summary["indices"]
    found |= {key: labelled[key] for key in ("means", "shares", "deviations", "memberships")}
    found |= {"centers": run.centers, "spread": run.model.scaling.spread}
    found |= {key: getattr(run.model.training, key) for key in ("reach", "mean", "deviation")}
    return {key: np.array(value, float) for key, value in found.items()}


def assert_alike(found, expected, tolerance):
    for key, value in expected.items():
        np.testing.assert_allclose(found[key], value, tolerance, tolerance, err_msg=key)


@for_all_pairs
def test_a_whole_weight_equals_repeated_rows(pair):
    weighted = fcm_cli.fit(TABLE, 3, weights="weight", **options_of(pair))
    repeated = fcm_cli.fit(TABLE.loc[TABLE.index.repeat(TABLE.weight)], 3, **options_of(pair))
    expected = figures(repeated)
    if "gaussian" in pair:  # whose prior and floor count rows, however heavy they are
        expected = {key: expected[key] for key in ("centers", "means", "shares", "spread")}
    assert_alike(figures(weighted), expected, 1e-2 if "gaussian" in pair else 1e-3)


@for_all_pairs
def test_a_row_of_weight_0_changes_nothing(pair):
    strays = TABLE[:9].assign(
        weight=0, plan="gone", a=lambda rows: -3 * rows.a, spend=1e6, x=lambda rows: rows.x + 0.1
    )
    runs = [
        fcm_cli.fit(rows, 3, weights="weight", **options_of(pair))
        for rows in (TABLE, pd.concat([TABLE, strays], ignore_index=True))
    ]
    assert_alike(*map(figures, runs), 1e-9)
    assert runs[0].summary["sizes"] == runs[1].summary["sizes"]


def prepared_by_loops(row, model):
    """In the space of distances: the measures, and then each cycle, place and category."""
    measures = [row[name] for name in model.columns if name in (*NUMBERS, "gappy")]
    if "coded" in model.columns:
        measures.append(np.nan if row.coded == -999 else row.coded)
    if "level" in model.columns:
        measures.append(["low", "mid", "high"].index(row.level) + 1)
    if "spend" in model.columns:
        measures.append(math.log(row.spend))
    seen = [x for x in measures if not math.isnan(x)]
    if model.encoding.row_scale == "standard":
        measures = [(x - statistics.mean(seen)) / statistics.stdev(seen) for x in measures]
    if model.encoding.row_scale == "unit":
        length = math.sqrt(sum(x * x for x in seen) * len(measures) / len(seen))
        measures = [x / length for x in measures]
    others = []
    if "hour" in model.columns:
        others += [f(2 * math.pi * row.hour / 24) for f in (math.cos, math.sin)]
    if "lat" in model.columns:
        lat, lon = math.radians(row.lat), math.radians(row.lon)
        point = [math.cos(lat) * math.cos(lon), math.cos(lat) * math.sin(lon), math.sin(lat)]
        others += [np.nan] * 3 if math.isnan(lon) else point
    if "plan" in model.columns:
        others += [float(name == f"plan={row.plan}") for name in model.encoding.level_names]
    scaled = (np.array([*measures, *others]) - model.scaling.offset) / model.scaling.spread
    return scaled, (len(seen) - 1) / (len(measures) - 1)


@pytest.mark.parametrize(
    "pair",
    [pair for pair in PAIRS if not {"ellipsoid", "gaussian", "points"} & {*pair}],
    ids=pair_id,
)
def test_a_row_with_missing_cells_follows_the_formula(pair):
    run = fcm_cli.fit(TABLE, 3, **options_of(pair))
    model, new = run.model, TABLE[:12].assign(b=np.nan, lon=lambda rows: rows.lon.mask(rows.c > 20))
    found = run.assign(new, listen=id).memberships.filter(like="u_").to_numpy()
    for (_, row), memberships in zip(new.iterrows(), found, strict=True):
        scaled, share_of_profile = prepared_by_loops(row, model)
        distances = reference.all_distances(scaled, model.clusters.centers, model.noise)
        expected = np.array(reference.memberships(distances, model.m), float)
        if model.encoding.row_scale != "none":
            expected **= share_of_profile
        assert memberships == pytest.approx(expected / expected.sum())


@pytest.mark.parametrize("noise", [False, 2.5])
@pytest.mark.parametrize("weights", ["", "weight"])
def test_fukuyama_sugeno_is_of_the_real_clusters_alone(noise, weights):
    rows = TABLE[:60]
    options = {"columns": NUMBERS, "scale": "none", "m": 1.6, "noise": noise, "weights": weights}
    run, expected = fcm_cli.fit(rows, 3, **options), 0
    each = rows.weight if weights else np.ones(len(rows))
    mean, centers = np.average(rows[NUMBERS], 0, each), run.centers.to_numpy()
    for row, weight in zip(rows[NUMBERS].to_numpy(), each, strict=True):
        distances = reference.all_distances(row, centers, noise)
        for at, u in enumerate(reference.memberships(distances, 1.6)[:3]):
            between = reference.squared_distance(mean, centers[at])
            expected += weight * u**1.6 * (distances[at] - between)
    assert run.summary["indices"]["fukuyama_sugeno"] == pytest.approx(expected)


def test_a_sweep_takes_a_whole_weight_as_repeated_rows():
    rows = TABLE[:90].assign(weight=np.arange(90) % 3 * 2 + 1)
    options = {"method": "sweep", "max_k": 4, "m": 2, "columns": NUMBERS, "transform": "none"}
    weighted = fcm_cli.auto_k(rows, weights="weight", **options)
    repeated = fcm_cli.auto_k(rows.loc[rows.index.repeat(rows.weight)], **options)
    found, expected = (pd.DataFrame(run.summary["auto_k"]["by_k"]) for run in (weighted, repeated))
    pd.testing.assert_frame_equal(found[[*INDICES]], expected[[*INDICES]], rtol=1e-3)


def test_far_rows_of_weight_0_count_in_no_fit_and_in_every_assignment_smoothed_or_not():
    rows = pd.DataFrame(blobs([[0, 0], [9, 9]], 32)[0], columns=["a", "b"]).assign(w=1)
    rows = rows.assign(x=rows.index // 8, y=rows.index % 8)
    rows.loc[::16, ["a", "w"]] = 40, 0
    for smooth in (0, "auto"):
        run = fcm_cli.fit(rows, 2, weights="w", coordinates="x,y", smooth=smooth)
        assert (sum(run.summary["sizes"]), run.summary["outliers"]) == (60, 0)
        assigned = run.assign(rows, listen=ignore).summary
        assert (sum(assigned["sizes"]), assigned["outliers"]) == (64, 4)
