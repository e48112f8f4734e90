"""Columns that come round, such as hours, and categories whose levels have an order."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import fcm_cli
from fcm_cli.estimator import FuzzyCMeans
from fcm_cli.report.figures import scatter
from tests.helpers import fcm, frame, refusal, saved, summary, view

HOURS = ("--transform", "hour=cycle:24")


def shifts(middles=(0, 8, 16)):
    """Groups of 60 rows, each within an hour of its middle and symmetric about it."""
    hours = np.add.outer(middles, np.linspace(-1, 1, 60)).ravel() % 24
    return pd.DataFrame({"hour": hours, "truth": np.repeat(list("abc")[: len(middles)], 60)})


def apart(found, expected, period=24):
    """How far each expected value is from the nearest found one, around the circle."""
    gaps = np.subtract.outer(np.ravel(found), expected) % period
    return np.minimum(gaps, period - gaps).min(axis=0)


def labels(run="run"):
    return pd.read_csv(f"{run}/memberships.csv")["cluster"]


def stored_steps(run="run"):
    return json.loads(Path(run, "model.json").read_text())["steps"]


def test_a_cluster_across_midnight_stays_whole_and_has_midnight_as_its_mean():
    fcm("fit", saved(shifts()), "-k", 3, *HOURS, "-o", "run")
    assert adjusted_rand_score(shifts()["truth"], labels()) == 1
    assert stored_steps() == [{"step": "cycle", "column": "hour", "period": 24, "start": 0}]
    *means, overall = summary()["labelled"]["means"]
    assert sorted(np.ravel(means)) == pytest.approx([0, 8, 16])
    assert overall == [None]
    text = fcm("explain", "run").stdout
    assert all(f"hour around {hour}" in text for hour in ("0.0", "8.0", "16.0"))
    for said in (text, fcm("explain", "run/model.json").stdout):
        assert said.count("hour around") == 3
        assert "high" not in said
        assert "low" not in said


@pytest.mark.parametrize(
    ("values", "period", "centers"),
    [
        ([170, 175, -179, -50, -40, -30], 360, [-40, 175.3]),
        ([350, 355, 1, 130, 140, 150], 360, [140, 355.3]),
        ([11, 12, 12, 1, 5, 6, 7], 12, [6, 12]),
        ([12, 1, 1, 2, 6, 7, 8], 12, [1, 7]),
    ],
)
def test_centers_come_back_in_the_range_of_the_column(values, period, centers):
    run = fcm_cli.fit(pd.DataFrame({"at": values * 5}), 2, transform={"at": f"cycle:{period}"})
    assert sorted(run.centers["at"]) == pytest.approx(centers, abs=0.1)


def test_a_cycle_weighs_like_one_number():
    table = shifts().assign(load=np.random.default_rng(0).normal(50, 9, 180))
    model = fcm_cli.fit(table, 3, transform="hour=cycle:24").model
    scaled = model.scaling.apply(model.encoding.encode(table[["hour", "load"]].to_numpy()))
    load, cosine, sine = scaled.var(axis=0)
    assert cosine + sine == pytest.approx(load)


def test_rows_all_around_the_clock_have_no_typical_hour():
    hours = np.r_[np.linspace(11, 13, 100), np.arange(100) * 0.24]
    loads = np.repeat([0, 50], 100) + np.tile([0, 1, 2, 3], 50)
    fcm("fit", saved({"hour": hours, "load": loads}), "-k", 2, *HOURS, "-o", "run")
    clusters = json.loads(fcm("explain", "run", "--json").stdout)["clusters"]
    day, always = sorted(clusters, key=lambda each: each["means"]["load"])
    assert day["means"]["hour"] == pytest.approx(12)
    assert always["means"]["hour"] is None
    assert "no typical hour" in [trait["text"] for trait in always["traits"]]


def test_the_report_marks_a_cluster_at_its_mean_on_the_circle():
    table = shifts().assign(load=np.tile([1, 2, 4], 60))
    fcm("fit", saved(table), "-k", 3, *HOURS, "--columns", "hour", "-o", "run")
    run = view("run", axes=("hour", "load"))
    assert apart(scatter._means(run, run.streamed.drawn)[:, 0], [0, 8, 16]).max() < 1e-6
    assert view("run", by=("hour",)).streamed.outcomes[0].numbers is None
    fcm("report", "run", "-o", "page.html")
    assert "hour around 0.0" in Path("page.html").read_text()


def test_assign_tells_drift_on_the_circle():
    fcm("fit", saved(shifts((23, 2))), "-k", 2, *HOURS, "-o", "run")
    same = fcm("assign", "run", "data.csv", "--fail-on-drift")
    assert frame(same)["cluster"].tolist() == labels().tolist()
    moved = fcm("assign", "run", saved(shifts((5, 7)), "new.csv")).stderr
    assert "typically 6.00, from 0.50 in training" in " ".join(moved.split())
    spread = fcm("assign", "run", saved(shifts(), "new.csv"), "--summary", "found.json").stderr
    assert "hour is spread over its cycle differently" in spread
    assert json.loads(Path("found.json").read_text())["drift"][0]["after"] is None


def test_a_refit_and_a_start_from_centers_keep_the_cycle():
    fcm("fit", saved(shifts()), "-k", 3, *HOURS, "-o", "run")
    fcm("fit", "data.csv", "--init", "run", "-o", "again")
    fcm("fit", "data.csv", "--init", "run/centers.csv", *HOURS, "-o", "given")
    assert labels("again").tolist() == labels("given").tolist() == labels().tolist()
    assert stored_steps("again") == stored_steps()


def test_the_estimator_saves_and_loads_a_cycle():
    FuzzyCMeans(3, column_transform={"hour": "cycle:24"}).fit(shifts()).save("model.json")
    loaded = FuzzyCMeans.load("model.json")
    assert apart(loaded.cluster_centers_, [0, 8, 16]).max() < 0.01
    late, early, noon = loaded.predict(pd.DataFrame({"hour": [23.5, 0.5, 9]}))
    assert late == early != noon


@pytest.mark.parametrize("kind", ["cycle", "cycle:0", "cycle:day", "cycle:inf"])
def test_a_cycle_needs_a_period(kind):
    result = fcm("fit", saved(shifts()), "-k", 3, "--transform", f"hour={kind}", code=2)
    assert "needs a period above 0" in result.stderr


def test_a_cycle_is_refused_for_a_category_and_for_rules():
    asked = ("--include", "truth", "--transform", "truth=cycle:3")
    assert "a cycle needs numbers" in refusal("fit", saved(shifts()), "-k", 3, *asked)
    result = fcm("rules", "fit", "data.csv", "--target", "truth", *HOURS, code=2)
    assert "is not one of 'auto', 'none'" in result.stderr
