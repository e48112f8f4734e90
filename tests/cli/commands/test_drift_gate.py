"""What the gate calls broken, what it calls moved, and what it lets pass."""

import json
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2_contingency

import fcm_cli
from fcm_cli.core.drift.detector import Shares
from tests.helpers import (
    CASES,
    FIXTURES,
    IRIS,
    PENGUINS,
    TEST,
    blobs,
    contents,
    fcm,
    saved,
    summary,
    written,
)


def shop(seed, sizes=(1410, 1410, 180)):
    """The third kind of customer is 6% of them, and 3% of all have had a refund."""
    rng, (rows, _) = (
        np.random.default_rng(seed),
        blobs([[20, 20], [35, 20], [27, 40]], sizes, 2, seed),
    )
    table = pd.DataFrame(rows, columns=["price", "visits"])
    table["refund"] = (rng.random(len(table)) < 0.03) * rng.uniform(1, 2, len(table))
    return table.sample(frac=1, random_state=seed).reset_index(drop=True)


FEED = shop(1)


@pytest.fixture
def run():
    fcm("fit", saved(shop(0)), "-k", 3, "--scale", "none", "-o", "run")


def drift(feed, *options):
    """Each change by its kind and subject. The exit code must agree."""
    data = feed if isinstance(feed, Path) else saved(feed)
    fcm("assign", "run", data, "--summary", "s.json", *options)
    found = json.loads(Path("s.json").read_text("utf-8"))["drift"]
    fcm("assign", "run", data, "--fail-on-drift", *options, code=3 if found else 0)
    return {(each["kind"], each["subject"]): each for each in found}


@pytest.mark.usefixtures("run")
def test_a_small_segment_cannot_vanish():
    assert not drift(FEED)
    gone = drift(shop(1, (1500, 1500, 0)))["shares", "1"]
    assert (gone["before"], gone["after"], gone["broken"]) == (0.06, 0, False)


@pytest.mark.usefixtures("run")
@pytest.mark.parametrize(
    ("feed", "kind", "subject", "said"),
    [
        (FEED.assign(refund=0), "constant", "refund", "refund is 0 in every row"),
        (
            FEED.assign(price=FEED.price.where(FEED.index % 25 > 0, FEED.price * 100)),
            "range",
            "price",
            f"far outside {shop(0).price.min():.1f} to {shop(0).price.max():.1f}: 4.0%, from 0%",
        ),
        (FEED.assign(visits=FEED.visits.where(FEED.index % 25 > 0)), "missing", "visits", "4.0%"),
        (FEED.drop(FEED.index[::25]).reindex(FEED.index), "missing", "", "too empty"),
    ],
    ids=range(4),
)
def test_a_broken_feed_is_called_broken(feed, kind, subject, said):
    found = drift(feed)
    assert found[kind, subject]["broken"]
    assert ("column", subject) not in found
    [line] = (
        line
        for line in fcm("assign", "run", "data.csv", "-q").stderr.splitlines()
        if "Broken" in line
    )
    assert said in line
    assert (kind, subject) not in drift(feed, "--drift-ignore", "broken")


@pytest.mark.usefixtures("run")
def test_one_mistyped_cell_is_no_broken_feed():
    assert not drift(FEED[:30].assign(price=[1e6, *FEED.price[1:30]]))


@pytest.mark.usefixtures("run")
def test_a_feed_that_goes_blank_fails_but_a_few_stray_lines_do_not():
    text = FEED[:50].to_csv(index=False)
    assert not drift(written(text + ",,\n" * 9))
    assert drift(written(text + ",,\n" * 450))["missing", ""]["after"] == 0.9
    assert "ends in 450 lines of bare" in fcm("assign", "run", "data.csv", "-q").stderr
    both = fcm("assign", "run", "data.csv", written(text, "b.csv"), "--fail-on-drift", code=3)
    assert "450 lines" in both.stderr


@pytest.mark.usefixtures("run")
def test_an_ignored_column_takes_along_the_shares_that_it_moves_and_nothing_else():
    season = FEED.assign(price=FEED.price + 9)
    assert {kind for kind, _ in drift(season)} == {"column", "shares", "outliers"}
    assert not any(each["broken"] for each in drift(season).values())
    for ignored in ("price", "PRI*", "moved", "column,shares,outliers"):
        assert not drift(season, "--drift-ignore", ignored)
    assert {kind for kind, _ in drift(season, "--drift-ignore", "shares,outliers")} == {"column"}
    assert list(drift(season.assign(refund=0), "--drift-ignore", "price")) == [
        ("constant", "refund")
    ]
    assert ("shares", "1") in drift(shop(1, (1500, 1500, 0)), "--drift-ignore", "refund")
    said = fcm("assign", "run", "data.csv", "--drift-ignore", "prise", code=2).stderr
    assert "Did you mean 'price'" in said


@pytest.mark.usefixtures("run")
def test_the_threshold_is_the_least_change_in_a_share():
    feed = shop(1, (1860, 960, 180))  # 47% become 62% and 32%
    only = ("--drift-ignore", "column")
    assert len(drift(feed, *only, "--drift-threshold", 0.14)) == 2
    assert not drift(feed, *only, "--drift-threshold", 0.16)


@pytest.mark.parametrize(
    ("old", "new", "is_large"),
    [
        (50, 59, False),
        (50, 61, True),
        (6, 3.1, False),
        (6, 2.9, True),
        (94, 97.1, True),
        (0.1, 1, False),
        (0.1, 1.2, True),
    ],
)
def test_a_change_is_large_by_its_points_or_by_its_ratio(old, new, is_large):
    assert Shares(np.array(old), 100, np.array(new), 100).are_large(0.1) == is_large


def test_surprise_is_half_the_g_statistic():
    g = chi2_contingency([[30, 470], [22, 78]], False, "log-likelihood").statistic
    assert Shares(np.array(30), 500, np.array(22), 100).surprise() == pytest.approx(g / 2)
    rare = Shares(np.array(0), 99_000, np.array(3), 1_000).surprise()
    assert math.exp(-rare) == pytest.approx(0.01**3, rel=0.01)


def test_new_levels_are_expected_where_training_had_many_lone_ones():
    def table(seed):
        rng = np.random.default_rng(seed)
        towns = np.where(
            rng.random(600) < 0.1, rng.integers(10**6, size=600), rng.integers(3, size=600)
        )
        return {"x": rng.normal(size=600), "town": [f"t{town}" for town in towns]}

    fcm("fit", saved(table(0)), "-k", 2, "--columns", "x,town", "-o", "run")
    assert not drift(table(1))


def test_of_a_place_the_coordinate_that_moved_is_named():
    places = pd.DataFrame(blobs([[50, 8], [52, 12]], 300, 0.5)[0], columns=["lat", "lon"])
    fcm("fit", saved(places), "-k", 2, "-o", "run")
    for name in places:
        found = drift(places.assign(**{name: places[name] + 1.5}))
        assert [subject for kind, subject in found if kind == "column"] == [name]
    assert ("missing", "lat") not in drift(
        places.assign(lon=places.lon.where(places.index % 2 > 0))
    )


def test_an_unseen_level_is_an_outlier_to_ellipsoids_too():
    fcm(
        "fit",
        CASES / "watch/cat.csv",
        "-k",
        3,
        "--include",
        "plan",
        "--shape",
        "ellipsoid",
        "-o",
        "run",
    )
    fcm("assign", "run", CASES / "watch/cat2.csv", "-o", "out.csv")
    rows = pd.read_csv("out.csv")
    new = rows[~rows.plan.isin(pd.read_csv(CASES / "watch/cat.csv").plan)]
    assert (len(new), new.outlier.all(), rows.cluster.notna().all()) == (1, True, True)


def test_rules_have_the_same_gate():
    fcm("rules", "fit", saved(shop(0)), "--target", "visits", "-k", 2, "--tune", 0, "-o", "r.json")
    gate = ("rules", "predict", "r.json", "data.csv", "--fail-on-drift", "-q")
    saved(FEED)
    assert fcm(*gate).stderr == ""
    saved(FEED.assign(refund=0))
    assert "Broken: refund is 0" in fcm(*gate, code=3).stderr
    assert "Broken: refund is 0" in fcm(*gate[:4], "-q").stderr
    fcm(*gate, "--drift-ignore", "refund")
    saved(FEED.assign(price=FEED.price + 9))
    assert f"price has moved: its mean is {FEED.price.mean() + 9:.1f}" in fcm(*gate, code=3).stderr
    old = next(FIXTURES.glob("v1/rules*.json"))
    assert "Fit them again" in fcm("rules", "predict", old, TEST, "--fail-on-drift", code=2).stderr


@pytest.mark.parametrize("options", [(), ("-k", 4), ("--scale", "auto")])
def test_a_refit_in_cents_does_not_replace_its_run(options):
    fcm("fit", saved(shop(0)[["price", "visits"]]), "-k", 3, "-o", "run")
    fcm("name", "run", "0=Thrifty", "1=Regulars", "2=Generous")
    before, cents = contents("run"), saved(FEED.assign(price=FEED.price * 100))
    for init in ("run", "run/model.json"):
        told = fcm("fit", cents, "--init", init, *options, "-o", "run", code=1).stderr
    assert "no longer match" in told.splitlines()[-1]
    with pytest.raises(fcm_cli.FcmError, match="no longer match"):
        fcm_cli.fit(cents, init=fcm_cli.load("run"), out="run", listen=lambda event: None)
    assert contents("run") == before
    said = fcm("fit", cents, "--init", "run", *options, "-o", "other", code=3).stderr
    assert "no longer match" in said
    assert "names" not in summary("other")


def test_only_the_clusters_that_still_match_keep_their_names():
    fcm(
        "fit",
        saved(blobs([[0, 0], [20, 0], [40, 0]], 100)[0]),
        "-k",
        3,
        "--scale",
        "none",
        "-o",
        "run",
    )
    fcm("name", "run", "0=West", "1=Middle", "2=East")
    later = saved(blobs([[2, 0], [20, 3], [90, 0]], 100)[0])
    assert "cluster 2 East" in fcm("fit", later, "--init", "run", "-o", "run", "-q").stderr
    assert summary()["names"] == ["West", "Middle", ""]


def test_a_center_that_chance_moves_far_in_many_columns_still_matches():
    centers = 0.6 * np.random.default_rng(9).normal(size=(2, 400))
    fcm("fit", saved(blobs(centers, 10)[0]), "-k", 2, "-o", "run")
    fcm("name", "run", "0=A", "1=B")
    fcm("fit", saved(blobs(centers, 10, seed=1)[0]), "--init", "run", "-o", "run")
    assert summary()["names"] == ["A", "B"]


def test_gaussians_that_lose_their_rows_and_stay_in_place_do_not_match():
    fcm("fit", PENGUINS, "-k", 3, "--shape", "gaussian", "-o", "run")
    heavy = saved(pd.read_csv(PENGUINS).eval("body_mass_g = body_mass_g * 100"))
    assert "no longer match" in fcm("fit", heavy, "--init", "run", "-o", "run", code=1).stderr


def test_a_version_1_model_sees_an_empty_column():
    feed = saved(pd.read_csv(IRIS).assign(petal_length=np.nan))
    said = fcm("assign", FIXTURES / "v1/run", feed, "--fail-on-drift", code=3).stderr
    assert "petal_length is empty in every row" in said


def test_a_column_that_is_named_as_a_kind_is_not_ignored_with_it():
    fcm("fit", saved(shop(0).rename(columns={"refund": "shares"})), "-k", 3, "-o", "run")
    feed = FEED.assign(price=FEED.price + 9, shares=0)
    assert list(drift(feed, "--drift-ignore", "price")) == [("constant", "shares")]
