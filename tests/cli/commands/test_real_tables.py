"""Tables as people bring them: categories, skew, codes and places, through the commands."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import adjusted_rand_score

from fcm_cli import FuzzyCMeans
from fcm_cli.io.tables.batch import BATCH_ROWS
from tests.helpers import (
    CASES,
    IRIS,
    PENGUINS,
    contents,
    customers,
    fcm,
    frame,
    refusal,
    saved,
    summary,
)


def labelled(*arguments):
    return frame(fcm(*arguments, "--print", "memberships"))


def features(*arguments):
    return json.loads(fcm("fit", *arguments, "-k", 2, "--print", "summary").stdout)["columns"]


@pytest.mark.parametrize(
    ("name", "truth", "options"),
    [
        ("mixed", "plan", ()),
        ("expression-shapes", "truth", ("--row-scale", "standard")),
        ("expression-shapes", "truth", ("--row-scale", "unit")),
        ("survey-99", "truth", ()),
        ("dateline", "truth", ()),
    ],
)
def test_the_known_groups_are_found(name, truth, options):
    table = labelled("fit", CASES / f"{name}.csv", "-k", 3, *options)
    assert adjusted_rand_score(table[truth], table.cluster) == 1


def test_skewed_money_does_not_decide_alone():
    assert labelled("fit", CASES / "skewed-money.csv", "-k", 2).cluster.value_counts().min() >= 30


def test_the_hint_at_row_scaling_comes_only_where_levels_differ():
    assert "--row-scale" in fcm("fit", CASES / "expression-shapes.csv", "-k", 3).stderr
    assert "--row-scale" not in fcm("fit", IRIS, "-k", 3).stderr


def test_a_flat_row_is_unassigned():
    table = pd.read_csv(CASES / "expression-shapes.csv")
    table.loc[0, "t0":"t3"] = 5
    found = labelled("fit", saved(table), "-k", 3, "--row-scale", "standard")
    assert found.cluster.isna().tolist() == [True] + [False] * 59


def test_codes_are_missing_cells_and_declared_ones_replace_the_automatic():
    table = pd.read_csv(PENGUINS).dropna(ignore_index=True)
    table.loc[[0, 50, 200], "bill_length_mm"] = np.nan
    expected = fcm("fit", saved(table), "-k", 3).stdout
    assert fcm("fit", saved(table.fillna({"bill_length_mm": -999})), "-k", 3).stdout == expected
    assert "Left 3 rows out of the fit" in fcm("fit", "data.csv", "-k", 3, "--na", "none").stderr
    assert "-999 in bill_length_mm" in refusal(
        "fit", saved(table.fillna(-999)), "-k", 3, "--missing", "error"
    )
    for code in ("n.d.", "0"):
        data = saved(table.astype(object).fillna({"bill_length_mm": code}))
        assert (
            fcm("fit", data, "-k", 3, "--na", code, "-o", "run", "--print", "centers").stdout
            == expected
        )
        assert fcm("assign", "run", data).stdout_bytes == Path("run/memberships.csv").read_bytes()


def test_a_wild_row_is_an_outlier_in_a_fit_a_count_and_a_refit():
    data = CASES / "wild-row.csv"
    fcm("fit", saved(pd.read_csv(data)[:300]), "-k", 3, "-o", "clean")
    for command in (("fit", "-k", 3), ("auto-k", "--scale", "range"), ("fit", "--init", "clean")):
        table = labelled(*command, data, "-o", "run")
        assert (sorted(summary()["sizes"]), summary()["outliers"]) == ([100, 100, 101], 1)
        assert table.outlier.tolist() == [False] * 300 + [True]
        assert table.cluster.notna().all()


def test_near_constant_columns_do_not_upset_the_count():
    rounded = saved(pd.read_csv(PENGUINS).assign(z=[0.3, 0.1 + 0.2] * 172))
    for data in (rounded, CASES / "constant-but-one.csv"):
        assert len(frame(fcm("auto-k", data))) == 3


def test_a_label_is_skipped_and_said_so_unless_it_is_included():
    data = CASES / "class-column.csv"
    assert "class (label)" in fcm("fit", data, "-k", 2, "-o", "run").stderr
    assert summary()["skipped"] == {"class": "label"}
    assert features(data, "--include", "class") == ["x", "z", "class"]
    assert features(saved({"x": [1, 5, 2, 9], "response": [0.2, 0.5, 0.1, 0.9]})) == [
        "x",
        "response",
    ]


def test_every_column_is_listed_somewhere():
    said = fcm("fit", saved(np.random.default_rng(0).random((9, 99))), "-k", 2, "-o", "run").stderr
    assert "v98 (the log lists all 99)" in said
    assert '"v50"' in Path("run/log.jsonl").read_text("utf-8")


def test_ranges_and_patterns_and_that_a_name_wins():
    names = ["a", "t_1", "t_2", "b", "a:b", "t*"]
    data = saved(pd.DataFrame(np.random.default_rng(0).random((9, 6)), columns=names))
    assert features(data, "--columns", "A:t_2") == ["a", "t_1", "t_2"]
    assert features(data, "--columns", "t_*,a:b,t*") == ["t_1", "t_2", "a:b", "t*"]
    assert features(data, "--exclude", "t_1:b") == ["a", "a:b", "t*"]
    assert "no column 'zz'" in refusal("fit", data, "-k", 2, "--columns", "a:zz")


def test_categories_join_only_where_they_outnumber_the_numbers():
    data = saved(customers())
    assert features(data) == ["plan", "channel", "paperless", "spend"]
    assert features(data, "--exclude", "plan,channel") == ["spend"]
    assert "mostly unique" in refusal("fit", data, "-k", 2, "--include", "name")


def test_a_center_gives_the_shares_of_its_levels_and_a_category_weighs_like_a_number():
    table = customers()
    [center] = frame(fcm("fit", saved(table), "-k", 1)).to_dict("records")
    shares = table.plan.value_counts(normalize=True)
    assert {level: center[f"plan={level}"] for level in shares.index} == pytest.approx(dict(shares))
    assert center["paperless"] == pytest.approx(table.paperless.mean())
    assert center["spend"] == pytest.approx(np.exp(np.log(table.spend).mean()))
    fcm("fit", "data.csv", "-k", 1, "--columns", "plan,spend", "-o", "run")
    assert summary()["error"] == pytest.approx(2 * len(table))


def test_what_training_never_saw_is_counted_and_marked():
    table = customers()
    fcm("fit", saved(table), "-k", 3, "-o", "run")
    table.loc[:1, "plan"], table.loc[2:4, "spend"], table.loc[5, "channel"] = "gold", 0, " WEB"
    result = fcm("assign", "run", saved(table), "-q")
    assert "plan: 2 rows with a level that training never saw" in result.stderr
    assert "spend: 3 rows with a value that its logarithm cannot take" in result.stderr
    assert "channel" not in result.stderr
    assert frame(result).outlier[:5].all()
    assert "never saw" in fcm("fit", "data.csv", "--init", "run", "-q").stderr


def test_every_way_in_applies_the_same_preparation():
    table = customers(BATCH_ROWS + 8_000).sort_values("plan")
    data = saved(table)
    fcm("fit", data, "-k", 3, "-o", "run", "--keep", "none")
    fcm("fit", data, "-k", 3, "-o", "spooled", "--keep", "none", "--memory", "1M")
    assert contents("spooled", log=False) == contents("run", log=False)
    assigned = fcm("assign", "run", data, "--keep", "none")
    assert assigned.stdout_bytes == Path("run/memberships.csv").read_bytes()
    centers = pd.read_csv("run/centers.csv").to_numpy()[:, 1:]
    assert_allclose(FuzzyCMeans(3).fit(table).cluster_centers_, centers)
    assert np.array_equal(FuzzyCMeans.load("run").predict(table), frame(assigned).cluster)
    for start in ("run", "run/centers.csv"):
        assert_allclose(
            frame(fcm("fit", data, "--init", start)).to_numpy()[:, 1:],
            centers,
            rtol=1e-3,
            atol=1e-4,
        )
    assert "plan=basic" in fcm("init", "subtractive", data, "-k", 3, "--sample", 999).stdout
    assert "basic" in fcm("explain", "run").stdout
    fcm("report", "run", "-o", "run.html")


@pytest.mark.parametrize(
    ("counts", "pooled"),
    [
        ({"d": 600, "b": 372, "e": 11, "a": 9, "c": 8}, ["a", "c"]),
        ({"c": 600, "a": 395, "b": 5}, []),
        ({f"n{at}": 20 + at for at in range(53)}, ["n0", "n1", "n2"]),
    ],
    ids=["under 1%", "one alone keeps its name", "past the 50 commonest"],
)
def test_rare_levels_are_pooled_and_still_known(counts, pooled):
    shop = pd.Series(np.repeat(list(counts), list(counts.values())))
    table = pd.DataFrame({"shop": shop, "x": np.random.default_rng(0).random(len(shop))})
    fcm("fit", saved(table), "-k", 1, "--columns", "shop,x", "-o", "run")
    center = pd.read_csv("run/centers.csv").filter(like="shop=").iloc[0]
    shares = shop.mask(shop.isin(pooled), "(other)").value_counts(normalize=True)
    assert dict(center) == pytest.approx(dict(shares.add_prefix("shop=")))
    fcm("assign", "run", "data.csv", "--summary", "figures.json")
    assert json.loads(Path("figures.json").read_text("utf-8"))["unseen"] == {}
