"""No claim is shown without the rows behind it."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fcm_cli
from tests.helpers import TRIANGLE, blobs, fcm, saved, summary
from tests.images.scenes import grey, tif

ROWS, GROUP = blobs([[0, 0], [10, 10]], 50)
AT = np.arange(100) % 50


def households(n_known):
    """In the first cluster only `n_known` have an income, which is high. In the second all do."""
    is_known = (GROUP == 1) | (n_known > AT)
    income = pd.Series(np.where(GROUP, 20 + AT % 5, 90)).where(is_known)
    band = pd.Series(np.where(GROUP, "low", "high")).where(is_known)
    return saved({"a": ROWS[:, 0], "b": ROWS[:, 1], "income": income, "band": band, "w": 3})


def first_cluster(*by):
    return fcm("explain", "run", *by).stdout.split("\n\n")[1]


def cells_of_page(*by):
    fcm("report", "run", "-o", "run.html", *by)
    cells = re.findall(r"<td[^>]*>(.*?)</td>", Path("run.html").read_text("utf-8"))
    return [" ".join(re.sub("<.*?>", " ", cell).split()) for cell in cells]


@pytest.mark.parametrize("weights", ["", "w"])
@pytest.mark.parametrize(
    ("n_known", "band", "income", "cells"),
    [
        (1, "band: 1 of 50 known", "income: 1 of 50 known", {"- 1 of 50 known", "1 of 1 known"}),
        (
            5,
            "band high 100%, 5 of 50 known (all: 9.1%, 55 of 100 known)",
            "income 90, 5 of 50",
            {"100% 5 of 50 known", "90 5 of 50 known", "5 of 5 known"},
        ),
        (40, "band high 100% (all: 44%)", "income 90 (all: 52)", {"100%", "90", "40 (100%)"}),
    ],
)
def test_another_column_gives_its_base_or_is_left_out(n_known, band, income, cells, weights):
    fcm("fit", households(n_known), "-k", 2, "--columns", "a,b", "--weights", weights, "-o", "run")
    assert f"  {band}\n" in first_cluster("--by", "band")
    assert f"  {income}" in first_cluster("--by", "income")
    if weights and n_known > 1:  # a weighted share stands without its count
        weighted = {"5 of 5 known": "100% (5 of 50 known)", "40 (100%)": "100%"}
        cells = {weighted.get(cell, cell) for cell in cells}
    assert cells <= set(cells_of_page("--by", "band,income"))
    assert "where it is known" in fcm("explain", "run", "--by", "band").stdout


@pytest.mark.parametrize(
    ("n_known", "traits"),
    [(4, []), (12, ["high income (90, 12 of 50 known)"]), (50, ["high income (90)"])],
)
def test_a_feature_gives_its_base_or_is_left_out(n_known, traits):
    options = "--columns", "a,b,income", "--scale", "standard", "--wild", "keep"
    told = fcm("fit", households(n_known), "-k", 2, *options, "-o", "run").stderr
    assert ("90 (of 12)" in told) == (n_known == 12)
    [first, _] = json.loads(fcm("explain", "run", "--json").stdout)["clusters"]
    assert [each["text"] for each in first["traits"] if each["column"] == "income"] == traits
    assert summary()["labelled"]["known"] == [[50, 50, n_known], [50, 50, 50]]
    fcm("report", "run", "-o", "means.svg", "--figure", "centers")
    assert ("90 (of 12)" in Path("means.svg").read_text("utf-8")) == (n_known == 12)


def test_a_small_cluster_whose_cells_are_all_known_keeps_its_figures():
    rows = np.vstack([blobs([[0, 0], [6, 6]], [3, 60], 0.8)[0], [-9000, -9000]])
    fcm("fit", saved(rows), "-k", 2, "-o", "run")
    assert (summary()["sizes"], summary()["wild_rows"]) == ([4, 60], 1)
    assert "low v0 (" in first_cluster()
    assert "known" not in first_cluster()


def test_the_summary_names_the_features_that_are_mostly_empty():
    table = {"a": ROWS[:, 0], "b": np.where(AT < 26, ROWS[:, 1], np.nan)}
    assert "Mostly empty" not in fcm("fit", saved(table), "-k", 2).stderr
    table["c"] = np.where(AT < 24, ROWS[:, 0] + AT / 50, np.nan)
    assert "Mostly empty: c." in fcm("fit", saved(table), "-k", 2).stderr


@pytest.mark.parametrize("out", [("-o", "run"), ()])
def test_a_cluster_that_smoothing_has_emptied_is_in_doubt_and_not_solid(out):
    spots = np.indices((40, 40)).prod(axis=0) % 97 == 1
    options = "-k", 2, "--smooth", 2, "--print", "summary"
    result = fcm("fit", tif(grey(1 * spots)), *options, *out, code=3)
    assert "No row is in cluster 1. Lower --smooth or -k." in result.stderr
    assert "dissolves: cluster 1" in result.stderr
    figures = json.loads(result.stdout)
    assert (figures["sizes"][1], figures["stability"]) == (0, [1, 0])
    assert len(figures["warnings"]) == 1


def test_so_is_one_without_a_row_that_is_sure_enough():
    rows = np.vstack([blobs(TRIANGLE[:2], 30, 0.01)[0], blobs(TRIANGLE[2:], 30, 1)[0]])
    with pytest.warns(fcm_cli.FcmWarning, match="No row is in cluster 1.*min_membership"):
        run = fcm_cli.fit(rows, 3, m=2, min_membership=0.9999, scale="none")
    assert run.explain().figures["clusters"][1]["stability"] is None


def test_auto_k_advises_an_option_that_it_has():
    result = fcm("auto-k", saved(ROWS), "--shape", "sphere", "--min-membership", 1, code=3)
    assert "No row is in clusters 0, 1. Lower --min-membership or --max-k." in result.stderr
