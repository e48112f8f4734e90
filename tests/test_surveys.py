import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from sklearn.metrics import adjusted_rand_score

import fcm_cli
from fcm_cli.io.tables.batch import BATCH_ROWS
from tests.helpers import (
    CASES,
    IRIS_ROWS,
    blobs,
    fcm,
    frame,
    refusal,
    saved,
    summary,
    words_of,
    written,
)

TABLES = CASES / "tables"
BOXES = ["Bus", "Tram", "Bike", "Car", "Taxi", "Scooter"]
TRAVEL = "How do you travel?"
SPLIT = ("--transform", f"{TRAVEL}=split")
AGREE = dict(enumerate(["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"], 1))


def fitted(data, *arguments):
    return fcm("fit", data, "-k", 2, "-o", "run", *arguments)


def agreement():
    rows = pd.read_csv("run/memberships.csv").dropna(subset="cluster")
    return adjusted_rand_score(rows.truth, rows.cluster)


def sample():
    return pd.read_csv("run/sample.csv").iloc[:, 1:]


def test_tick_boxes_are_ones_and_zeros():
    fitted(TABLES / "checkboxes.csv")
    assert sample()[BOXES].equals(pd.read_csv(TABLES / "checkboxes.csv")[BOXES].notna().astype(int))
    assert agreement() > 0.8


@pytest.mark.parametrize("tick", ["x", "Yes", 1, True])
@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_a_tick_box_among_measurements(tick, form):
    table = pd.DataFrame(IRIS_ROWS, columns=list("abcd")).assign(box=[tick, None, None] * 50)
    getattr(table, f"to_{form}")(f"data.{form}", index=False)
    fitted(f"data.{form}")
    assert list(sample().box) == [1, 0, 0] * 50


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("box", ["x"] * 150),
        ("box", [7, None] * 75),
        ("box", [False, None] * 75),
        ("churn", ["x", None] * 75),
    ],
)
def test_what_is_no_tick_box(name, cells):
    fitted(saved(pd.DataFrame(IRIS_ROWS, columns=list("abcd")).assign(**{name: cells})))
    assert "answers" not in json.loads(Path("run/model.json").read_text("utf-8"))


@pytest.mark.parametrize(
    ("early", "late", "is_box"), [("x", None, True), (None, "x", True), ("x", "y", False)]
)
def test_all_rows_decide_what_is_a_tick_box(early, late, is_box):
    table = pd.DataFrame(blobs([[0, 0], [9, 9]], BATCH_ROWS // 2 + 500)[0], columns=["a", "b"])
    table["box"] = [early] * BATCH_ROWS + [late, None] * 500
    assert ("box" in fcm_cli.fit(saved(table), 2, memberships=False).centers) == is_box


@pytest.mark.parametrize(("name", "options"), [("checkboxes.csv", ()), ("multi-select.csv", SPLIT)])
def test_answers_are_read_alike_by_every_command(name, options):
    fitted(data := TABLES / name, *options)
    labelled = Path("run/memberships.csv").read_text("utf-8")
    assert fcm("assign", "run", data, "--fail-on-drift").stdout == labelled
    clusters = list(pd.read_csv("run/memberships.csv").cluster)
    command = words_of(json.loads(fcm("explain", "run", "--methods", "--json").stdout)["command"])
    for again in (
        command[1:],
        ("fit", data, "--init", "run"),
        ("fit", data, "--init", "run/centers.csv", *options),
    ):
        assert list(frame(fcm(*again, "--print", "memberships")).cluster) == clusters
    fcm("report", "run", "-o", "page.html")


def test_in_new_rows_another_word_is_no_tick():
    fitted(
        saved(pd.DataFrame({"a": [0.1, 0.2, 5.1, 5.3] * 5, "box": ["Yes", "Yes", None, None] * 5}))
    )
    new = frame(fcm("assign", "run", written("a,box\n,YES \n,No\n0.1,\n", "new.csv")))
    assert new.cluster[0] == 0
    assert np.isnan(new.cluster[1])


def test_rules_read_tick_boxes():
    table = pd.DataFrame({"box": ["x", None] * 40, "a": np.random.default_rng(0).normal(size=80)})
    fcm("rules", "fit", saved(table.assign(y=[9.5, 1.5] * 40)), "--target", "y", "-o", "rules.json")
    predicted = frame(fcm("rules", "predict", "rules.json", "data.csv")).y_predicted
    np.testing.assert_allclose(predicted, [9.5, 1.5] * 40, atol=0.2)


def test_several_answers_are_skipped_with_the_way_to_split_them():
    assert "split" in fitted(TABLES / "multi-select.csv", "-q").stderr
    assert "split" in summary()["skipped"][TRAVEL]
    fitted(TABLES / "multi-select.csv", *SPLIT)
    assert agreement() > 0.85


@pytest.mark.parametrize("mark", [";", "|", ",", ", "])
def test_each_answer_gets_a_column(mark):
    cells = ["Tea+jam", "jam+TEA+jam", None, "Tea cake"] * 3
    table = pd.DataFrame(
        {"a": np.sqrt(range(12)), "has": [c and c.replace("+", mark) for c in cells]}
    )
    fitted(saved(table), "--transform", "has=split")
    assert sample()[:4].drop(columns="a").to_dict("list") == {
        "has=jam": [1, 1, 0, 0],
        "has=Tea": [1, 1, 0, 0],
        "has=Tea cake": [0, 0, 0, 1],
    }


def test_an_answer_may_hold_a_comma():
    fitted(
        saved(pd.DataFrame({"q": ["Yes, often;No", "No", "Yes, often"] * 3})),
        "--transform",
        "q=split",
    )
    assert summary()["columns"] == ["q=No", "q=Yes, often"]


def test_free_text_cannot_be_split():
    table = pd.DataFrame({"q": [f"note {index}" for index in range(201)], "a": 0.5})
    assert "201 different answers" in refusal(
        "fit", saved(table), "-k", 2, "--transform", "q=split"
    )


def test_a_refit_can_drop_a_column_or_begin_to_split_one():
    fitted(data := TABLES / "multi-select.csv", *SPLIT)
    fcm("fit", data, "--init", "run", "--exclude", "Own a pet?", "-o", "run")
    assert len(summary()["columns"]) == 10
    fitted(data := saved(pd.DataFrame({"q": ["a|b", "a|b", "c", "c|d"] * 9, "same": 0.5})))
    fcm("fit", data, "--init", "run", "--transform", "q=split", "-o", "run")
    assert summary()["columns"] == ["q=a", "q=b", "q=c", "q=d"]


@pytest.mark.parametrize("name", ["labelled-code.dta", "sas-date.xpt"])
def test_declared_codes_and_dates_shape_no_cluster(name):
    fitted(TABLES / name)
    assert agreement() == 1


def test_a_sas_date_keeps_its_day():
    fitted(TABLES / "sas-date.xpt")
    assert pd.read_csv("run/memberships.csv").seen[0].startswith("2021-06-11")


def test_labelled_answers_are_features_as_without_their_labels():
    plain = saved(pd.read_stata(TABLES / "likert.dta", convert_categoricals=False))
    labelled, bare = (frame(fcm("fit", each, "-k", 2)) for each in (TABLES / "likert.dta", plain))
    pd.testing.assert_frame_equal(labelled, bare, rtol=1e-5)


def test_codes_with_one_label_stay_apart():
    fitted(TABLES / "repeated-label.dta")
    assert summary()["columns"] == ["a", "b"]
    assert set(pd.read_csv("run/memberships.csv").shop) == {"web", "other (2)", "other (3)"}


def sav(codes, labels, measure="unknown", **declared):
    table = pd.DataFrame(
        {"a": np.sqrt(range(4 * len(codes))), "q": np.tile(codes, 4).astype(float)}
    )
    declared |= {"variable_value_labels": {"q": labels}, "variable_measure": {"q": measure}}
    pyreadstat.write_sav(table, "data.sav", **declared)
    return "data.sav"


@pytest.mark.parametrize(
    ("codes", "labels", "measure", "read"),
    [
        (
            [1, 5, 9],
            AGREE | {9: "Don't know"},
            "nominal",
            ["Strongly disagree", "Strongly agree", None],
        ),
        ([-9, 0, 40], {-9: "Keine Angabe"}, "unknown", [None, 0, 40]),
        (
            [1, 2, 3],
            {1: "DE", 2: "DK", 3: "Missing teeth"},
            "ordinal",
            ["DE", "DK", "Missing teeth"],
        ),
        ([-1, 0, 2], {-1: "Worse", 0: "Same", 2: "Best"}, "ordinal", ["Worse", "Same", "Best"]),
        ([-9, -3, 40], {-9: "Coldest"}, "unknown", [-9, -3, 40]),
        (
            [-1, 0, 1],
            {-1: "links", 0: "Mitte", 1: "rechts"},
            "ordinal",
            ["links", "Mitte", "rechts"],
        ),
        ([0, 4, 10], {0: "Left", 10: "Right"}, "ordinal", [0, 4, 10]),
        ([1, 2, 3], {1: "one", 2: "two", 3: "three"}, "scale", [1, 2, 3]),
    ],
)
def test_what_spss_declares_is_used(codes, labels, measure, read):
    fitted(sav(codes, labels, measure))
    assert summary()["columns"] == ["a", "q"]
    assert [None if pd.isna(cell) else cell for cell in sample().q[:3]] == read


def test_a_nominal_column_is_a_category():
    fitted(sav([1, 2, 3], {1: "North", 2: "Low Countries", 3: "South"}, "nominal"))
    assert summary()["skipped"] == {"q": "text"}


def test_declared_missing_codes_are_missing():
    fitted(sav([1, 2, 7], {}, missing_ranges={"q": [7]}))
    assert list(sample().q.isna()[:3]) == [False, False, True]


def test_questions_are_shown_as_text():
    fitted(sav([1, 5], AGREE, column_labels={"q": "Is <b> bold?"}), "--columns", "q")
    for run in ("run", "run/model.json"):
        assert fcm("explain", run).stdout.endswith("\nq: Is <b> bold?\n")
    fcm("report", "run", "-o", "page.html")
    assert "Is &lt;b&gt; bold?" in Path("page.html").read_text("utf-8")


def test_one_column_that_makes_the_clusters_is_named():
    told = fitted(TABLES / "code-other-language.csv", "-q").stderr
    rows = pd.read_csv("run/memberships.csv")
    means = rows.groupby("cluster").kode_provinsi.transform("mean")
    share = means.var() / rows.kode_provinsi.var()
    assert f"follow kode_provinsi alone: they account for {share:.0%} of its variance" in told


@pytest.mark.parametrize("centers", [[[0, 0], [9, 9]], [[0], [9]], [[0, 0, 0], [9, 1.5, 0]]])
def test_other_clusters_get_no_such_warning(centers):
    assert fitted(saved(blobs(centers, 100)[0]), "-q").stderr == ""


@pytest.mark.parametrize(
    ("options", "told"),
    [
        (("--include", "same"), "constant and so left out: same"),
        (("--columns", "v0,v1,same"), "constant and so left out: same"),
        (("--columns", "v0,v1,v2", "--weights", "v2"), "another job: v2"),
        (("--columns", "v0:v3", "--exclude", "v2"), None),
        ((), None),
    ],
)
def test_a_named_column_is_never_dropped_unsaid(options, told):
    table = pd.DataFrame(IRIS_ROWS).add_prefix("v").assign(same=4)
    warnings = fitted(saved(table), "-q", *options).stderr
    assert told in warnings if told else warnings == ""


@pytest.mark.parametrize(
    ("name", "n_things", "n_rows", "is_log"),
    [
        ("customer_id", 50, 150, True),
        ("customer_id", 75, 150, False),
        ("zip", 50, 150, False),
        ("customer_id", 20_000, 80_000, True),
    ],
)
def test_a_log_is_pointed_to_pivot(name, n_things, n_rows, is_log):
    table = pd.DataFrame(blobs([[0, 0], [9, 9]], n_rows // 2)[0], columns=["a", "b"])
    table[name] = np.arange(n_rows) % n_things
    assert ("fcm pivot" in fcm("fit", saved(table), "-k", 2, "-q").stderr) == is_log


def test_na_none_keeps_a_labelled_code():
    fitted(TABLES / "labelled-code.dta", "--na", "none", "--wild", "keep")
    assert sample().hours[0] == -8


def test_a_list_of_answers_is_split():
    table = pd.DataFrame({"q": [["tea", "jam"], [], ["tea"], None] * 3, "a": np.sqrt(range(12))})
    table.to_parquet("data.parquet")
    fitted("data.parquet", "--transform", "q=split")
    assert sample()[:4].drop(columns="a").to_numpy().tolist() == [[1, 1], [0, 0], [0, 1], [0, 0]]


def test_explain_counts_an_empty_box_as_an_answer():
    fitted(TABLES / "checkboxes.csv")
    rows = pd.read_csv("run/memberships.csv")
    clusters = json.loads(fcm("explain", "run", "--by", "Bus", "--json").stdout)["clusters"]
    for each, share in zip(clusters, rows.Bus.notna().groupby(rows.cluster).mean(), strict=True):
        assert each["outcomes"][0]["value"] == pytest.approx(share)


def test_init_splits_answers_as_fit_does():
    data = saved(pd.DataFrame({"q": ["a|b", "c", "c|d"] * 9, "same": 0.5}))
    found = fcm("init", "subtractive", data, "-k", 3, "--transform", "q=split").stdout
    assert found.startswith("cluster,q=a,q=b,q=c,q=d")
