"""`assign --fail-on-drift`."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.helpers import CASES, FIXTURES, IRIS, PENGUINS, blobs, customers, fcm, saved

TABLE = customers(3000)
FEED = TABLE[1500:].reset_index(drop=True)


@pytest.fixture
def run():
    fcm("fit", saved(TABLE[:1500]), "-k", 3, "-o", "run")


@pytest.mark.usefixtures("run")
@pytest.mark.parametrize("n_rows", [1, 5, 40, 1500])
def test_more_of_the_same_passes_in_silence(n_rows):
    for seed in range(5):
        feed = saved(FEED.sample(n_rows, random_state=seed))
        assert fcm("assign", "run", feed, "--fail-on-drift", "-q").stderr == ""


@pytest.mark.usefixtures("run")
@pytest.mark.parametrize(
    ("feed", "kind", "said"),
    [
        (FEED.assign(spend=FEED.spend / 1000), "range", "values in spend far outside"),
        (FEED.assign(spend=FEED.spend / 2), "column", "spend has moved"),
        (FEED.assign(paperless=True), "constant", "paperless is 1 in every row"),
        (FEED[FEED.plan != "pro"], "shares", "share of cluster"),
        (FEED.assign(spend=FEED.spend.where(FEED.index % 2 == 0)), "missing", "in spend: 50%"),
        (FEED.assign(plan=FEED.plan.where(FEED.index % 20 > 0, "gold")), "unseen", "5.0%"),
        (FEED.assign(spend=FEED.spend.where(FEED.index % 12 > 0, 1e9)), "outliers", "Outliers"),
        (FEED.where((FEED.index % 50 == 49)[:, None] & np.ones(6, bool)), "missing", "98%"),
        (FEED[:0], "rows", "no rows"),
    ],
    ids=range(9),
)
def test_what_moved_is_named_and_logged(feed, kind, said):
    options = ("--summary", "figures.json", "--log", "job.jsonl", "-q")
    assert said in fcm("assign", "run", saved(feed), *options).stderr
    assert said in Path("job.jsonl").read_text("utf-8")
    assert said in fcm("assign", "run", "data.csv", "--fail-on-drift", *options, code=3).stderr
    figures = json.loads(Path("figures.json").read_text("utf-8"))
    assert kind in {change["kind"] for change in figures["drift"]}
    assert figures["rows"] == len(feed)


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (CASES / "zero-inflated.csv", "-k 2"),
        (CASES / "weighted.csv", "-k 3 --weights w"),
        (CASES / "survey-99.csv", "-k 3 --missing drop"),
        (CASES / "wild-row.csv", "-k 3 --noise"),
        (PENGUINS, "-k 3 --include sex,island --shape gaussian"),
    ],
)
def test_a_model_raises_no_alarm_on_its_own_training_file(data, options):
    fcm("fit", data, *options.split(), "-o", "run")
    assert fcm("assign", "run", data, "--fail-on-drift", "--max-outliers", 0.05, "-q").stderr == ""


def test_rows_of_weight_0_raise_no_alarm():
    data = saved(pd.read_csv(IRIS).assign(w=1.0 * (np.arange(150) >= 50)))
    fcm("fit", data, "-k", 2, "--weights", "w", "-o", "run")
    assert fcm("assign", "run", data, "--fail-on-drift", "-q").stderr == ""


def test_a_version_1_model_is_watched_by_its_means():
    run, table = FIXTURES / "v1/run", pd.read_csv(IRIS)
    assert fcm("assign", run, IRIS, "--fail-on-drift", "-q").stderr == ""
    feed = saved(table.assign(sepal_width=table.sepal_width + 1))
    assert "sepal_width has moved" in fcm("assign", run, feed, "--fail-on-drift", code=3).stderr


def test_the_summary_counts_the_rows_that_were_kept():
    fcm("fit", IRIS, "-k", 3, "-o", "run")
    fcm("assign", "run", IRIS, "--min-membership", 0.8, "--summary", "s.json", "-o", "out.csv")
    sizes = pd.read_csv("out.csv").cluster.value_counts().sort_index().tolist()
    assert json.loads(Path("s.json").read_text("utf-8"))["sizes"] == sizes
    assert sum(sizes) < 150


def test_before_is_the_training_tables_figure_and_after_is_the_feeds():
    def table(n_low, n_high, shift, every):
        rows = pd.DataFrame(blobs([[10, 10], [40, 40]], [n_low, n_high])[0], columns=["x", "y"])
        return rows.assign(x=rows.x + shift, y=rows.y.where(rows.index % every > 0))

    then, now = table(400, 400, 0, 20), table(100, 400, 5, 4)
    fcm("fit", saved(then), "-k", 2, "--transform", "none", "-o", "run")
    said = fcm("assign", "run", saved(now), "--summary", "figures.json", "-q").stderr
    drift = json.loads(Path("figures.json").read_text("utf-8"))["drift"]
    found = {(each["kind"], each["subject"]): (each["before"], each["after"]) for each in drift}
    for column in "xy":
        assert found["column", column] == pytest.approx((then[column].mean(), now[column].mean()))
    assert found["missing", "y"] == pytest.approx((0.05, 0.25))
    assert found["shares", "0"] == pytest.approx((0.5, 0.2))
    assert found["shares", "1"] == pytest.approx((0.5, 0.8))
    assert f"its mean is {now.x.mean():.0f}, from {then.x.mean():.0f} in training" in said
    assert "cluster 0 has moved: 20%, from 50% in training" in said


@pytest.mark.usefixtures("run")
@pytest.mark.parametrize("n_empty", [200, 500])
def test_rows_too_empty_to_assign_are_a_share_of_the_feed(n_empty):
    feed = FEED[: 500 - n_empty].reindex(range(500)).assign(name="someone")
    fcm("assign", "run", saved(feed), "--summary", "figures.json")
    [change] = json.loads(Path("figures.json").read_text("utf-8"))["drift"]
    assert (change["kind"], change["before"], change["after"]) == ("missing", 0, n_empty / 500)
