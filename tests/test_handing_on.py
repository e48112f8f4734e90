"""Totals, the profile table, `compare` and the names of a refit, each against pandas."""

import json
import re
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import fcm_cli
from fcm_cli.report.order import in_order
from tests.helpers import IRIS, TRIANGLE, blobs, customers, fcm, program, refusal, saved, summary
from tests.images.scenes import TRUTH, grey, tif


def shoppers(n_rows=300):
    rows, rng = customers(n_rows), np.random.default_rng(1)
    rows["visits"] = rng.poisson(3 + 6 * (np.arange(n_rows) % 3))
    rows["weight"] = rng.uniform(0.2, 3, n_rows).round(2)
    rows["refund"] = rng.normal(0, 9, n_rows).round(1)
    rows.loc[::2, "refund"] = np.nan
    rows.loc[5, ["spend", "visits"]] = np.nan  # a row without a cluster
    rows.loc[8, "spend"] = 1e9  # a wild one
    rows["bonus"] = 1 + np.arange(n_rows) % 7 / 2
    return rows


def fit_shoppers(*options):
    fcm("fit", saved(shoppers()), "--columns", "spend,visits", "-k", 3, "-o", "run", *options)
    rows = pd.read_csv("run/memberships.csv")
    return rows.assign(w=rows.weight if "--weights" in options else 1.0)


@pytest.mark.parametrize("options", [(), ("--weights", "weight"), ("--min-membership", 0.7)])
def test_totals_are_those_of_a_pivot_table(options):
    rows = fit_shoppers(*options)
    told = json.loads(fcm("explain", "run", "--total", "spend,bonus,refund", "--json").stdout)
    for at, name in enumerate(["spend", "bonus", "refund"]):
        sums = (rows[name] * rows.w).groupby(rows.cluster).sum()
        found = [each["totals"][at] for each in told["clusters"]]
        assert [each["sum"] for each in found] == pytest.approx(sums.tolist())
        shares = sums / (rows[name] * rows.w).sum()
        expected = (
            [None] * 3
            if name == "refund" and not shares.between(0, 1).all()
            else pytest.approx(shares.tolist(), abs=1e-9)
        )
        assert [each["share"] for each in found] == expected


def test_a_total_is_told_in_words_and_on_the_page():
    rows = fit_shoppers()
    share = rows.bonus[rows.cluster == 0].sum() / rows.bonus.sum()
    of_rows = (rows.cluster == 0).sum() / rows.cluster.count()
    text = fcm("explain", "run", "--total", "bonus,refund").stdout
    assert f"{of_rows:.0%} of the rows, {share:.0%} of bonus (" in text
    assert re.search(r"a total refund of -?[\d.]+, \d+ of \d+ known", text)
    fcm("report", "run", "-o", "page.html", "--total", "bonus")
    assert f"Share of bonus</th><td><b>{share:.0%}" in Path("page.html").read_text("utf-8")
    assert "cannot be added up" in refusal("explain", "run", "--total", "plan")


@pytest.mark.parametrize("options", [(), ("--weights", "weight")])
def test_the_profile_has_the_figures_and_their_bases(options):
    rows = fit_shoppers(*options).dropna(subset="cluster")
    fcm("name", "run", "1=Regulars")
    for name in "profile.csv", "profile.xlsx", "profile.xlsx":
        fcm("explain", "run", "--by", "plan,refund", "--total", "bonus", "-o", name)
    table = pd.read_csv("profile.csv")
    pd.testing.assert_frame_equal(pd.read_excel("profile.xlsx"), table, check_dtype=False)
    table.figure = table.figure.str.removeprefix("weighted ")
    table = table.set_index(["column", "figure"])
    assert list(table)[:4] == ["cluster 0", "1 Regulars", "cluster 2", "all"]
    groups = [*(group for _, group in rows.groupby("cluster")), rows]

    def mean(values, group):
        return np.average(values.dropna(), weights=group.w[values.notna()])

    expected = {
        ("rows", "count"): [len(g) for g in groups],
        ("rows", "share"): [g.w.sum() / rows.w.sum() for g in groups],
        ("bonus", "sum"): [g.bonus @ g.w for g in groups],
        ("visits", "mean"): [mean(g.visits[g.spend < 1e9], g[g.spend < 1e9]) for g in groups],
        ("refund", "mean"): [mean(g.refund, g) for g in groups],
        ("plan=pro", "share"): [mean(g.plan == "pro", g) for g in groups],
    }
    for key, values in expected.items():
        assert table.loc[key].iloc[:4].tolist() == pytest.approx(values), key
    assert table.loc["refund", "mean"].iloc[4:].tolist() == [g.refund.count() for g in groups]
    assert openpyxl.load_workbook("profile.xlsx").active["C3"].number_format == "0%"


def test_a_column_s_name_is_no_formula_in_a_profile():
    fcm("fit", saved(pd.DataFrame({"=1+1": [1, 2, 3, 8, 9, 9.5]})), "-k", 2, "-o", "run")
    for name in "profile.csv", "profile.xlsx":
        fcm("explain", "run/model.json", "-o", name)
    assert pd.read_csv("profile.csv").column.iloc[-1] == "'=1+1"
    assert openpyxl.load_workbook("profile.xlsx").active["A4"].data_type == "s"
    assert "would change the input" in refusal("explain", "run", "-o", "run/centers.csv")


def months():
    """Two months of customers. Most of the second group have become like the third."""
    values, group = blobs(TRIANGLE, 60)
    first = pd.DataFrame(values, columns=["x", "y"]).assign(id=[f"c{n}" for n in range(180)])
    moved = np.where((group > 0) & (np.arange(180) % 4 > 0), 3 - group, group)
    second = first.assign(
        x=values[:, 0] + np.array(TRIANGLE)[moved, 0] - np.array(TRIANGLE)[group, 0]
    )
    second["y"] += np.array(TRIANGLE)[moved, 1] - np.array(TRIANGLE)[group, 1]
    return first[:-5], second[8:].sample(frac=1, random_state=0)


def compared(*arguments):
    return json.loads(fcm("compare", *arguments, "--json").stdout)


def test_rows_match_by_their_identifier_and_clusters_by_what_they_are():
    for name, rows, form in zip("ab", months(), ("csv", "parquet"), strict=True):
        fcm("fit", saved(rows), "-k", 3, "-o", name, "--format", form)
    both = pd.read_csv("a/memberships.csv").merge(pd.read_parquet("b/memberships.parquet"), on="id")
    told = compared("a", "b")
    assert told["counts"] == pd.crosstab(both.cluster_x, both.cluster_y).values.tolist()
    assert (told["matched_by"], told["rows"], told["only_a"], told["only_b"]) == ("id", 167, 8, 5)
    assert told["changed"] == pytest.approx((both.cluster_x != both.cluster_y).mean())
    text = fcm("compare", "a", "b").stdout
    assert f"changed cluster: {(both.cluster_x != both.cluster_y).sum()} of 167." in text
    assert re.search(r"\n +x .* 1[12][.\d]* → 1[12]", text)
    fcm("name", "a", "1=same")
    fcm("name", "b", "2=same")
    assert "have one name, or else are nearest" in fcm("compare", "a", "b").stdout
    assert compared("a", "b")["pairs"] == [[0, 0], [1, 2], [2, 1]]


def test_both_models_label_data_with_another_k_and_other_columns():
    fcm("fit", IRIS, "-k", 2, "-o", "a")
    fcm("fit", IRIS, "-k", 4, "--columns", "petal*", "--noise", 0.5, "-o", "b")
    rows = pd.read_csv(IRIS)[::2]
    a, b = (fcm_cli.load(name).assign(rows).memberships.cluster for name in "ab")
    counts = pd.crosstab(a[b >= 0], b[b >= 0]).values
    told = compared("a", "b/model.json", saved(rows))
    assert (told["counts"], told["without_cluster"]) == (counts.tolist(), (b < 0).sum())
    assert told["changed"] == pytest.approx(1 - counts.max(axis=1).sum() / counts.sum())
    means = rows.groupby(b).petal_length.mean().loc[0:].tolist()
    assert [each["means"]["petal_length"] for each in told["b"]] == pytest.approx(means)
    assert fcm_cli.compare("a", fcm_cli.load("b"), rows).figures == told
    piped = program("compare", "a", "b", "-", "--json", input=Path("data.csv").read_bytes())
    assert json.loads(piped.stdout) == told


def test_stdin_is_refused_for_two_models_that_read_it_differently():
    fcm("fit", IRIS, "-k", 3, "-o", "a")
    fcm("fit", IRIS, "-k", 3, "--na", "0.2", "-o", "b")
    piped = program("compare", "a", "b", "-", input=Path(IRIS).read_bytes(), code=1)
    assert b"Give the data as a file" in piped.stderr


def test_two_models_of_an_image_are_compared_by_their_smoothed_labels():
    path = tif(grey(noise=40))
    a, b = (fcm_cli.fit(path, 3, smooth=each) for each in (0, 2))
    changed = fcm_cli.compare(a, b, path).figures["changed"]
    assert changed == (a.maps.labels != b.maps.labels).sum() / TRUTH.size > 0


def test_rows_that_cannot_be_matched_are_refused_with_the_reason():
    first = months()[0]
    tables = {
        "a": first,
        "no identifier in bare": first.drop(columns="id"),
        "is 'id' in a and 'user_id' in other": first.rename(columns={"id": "user_id"}),
        "'c1' is in twice twice": first.replace({"c2": "c1"}),
        "No id is in both a and strangers": first.assign(id="x" + first.id),
    }
    for (why, rows), name in zip(
        tables.items(), ["a", "bare", "other", "twice", "strangers"], strict=True
    ):
        fcm("fit", saved(rows), "-k", 3, "-o", name)
        assert name == "a" or why in refusal("compare", "a", name)
    fcm_cli.load("a").save("alone.json")
    assert "no table of its rows" in refusal("compare", "a", "alone.json")


@pytest.mark.parametrize("options", [(), ("--scale", "auto"), ("-k", 4)])
def test_a_refit_gives_the_share_that_changed_cluster(options):
    rows = pd.read_csv(IRIS)
    fcm("fit", saved(rows[:110]), "-k", 3, "-o", "old")
    rows.loc[0, "sepal_length"] = 500
    said = fcm("fit", saved(rows), "--init", "old", "-o", "run", *options).stderr
    before = fcm_cli.load("old").assign(rows, listen=id).memberships.cluster
    changed = (before != pd.read_csv("run/memberships.csv").cluster).mean()
    assert summary()["changed"] == pytest.approx(changed)
    assert changed > 0.1
    assert f"{changed:.0%} of the rows changed cluster." in said


def creep(steps, name_again=False):
    """One cluster of three walks away, a little at each refit."""
    rows, group = blobs(TRIANGLE, 80)
    fcm("fit", saved(rows), "-k", 3, "--scale", "none", "-o", "run")
    fcm("name", "run", "0=a", "1=b", "2=c")
    for step in range(1, steps + 1):
        said = fcm(
            "fit",
            saved(rows + 2.5 * step * np.outer(group == 1, [1, 0])),
            "--init",
            "run",
            "-o",
            "run",
        )
        if name_again:
            fcm("name", "run", "2=c")
    return summary()["names"], said.stderr


def test_a_name_is_judged_by_the_cluster_that_it_was_given_to():
    assert creep(2)[0] == ["a", "b", "c"]
    assert creep(3, name_again=True)[0] == ["a", "b", "c"]
    names, said = creep(3)
    assert names == ["a", "b", ""]
    assert "Moved far since it was named" in said


def test_bands_come_in_the_order_of_their_numbers():
    for bands in (
        ["Under 15K", "15-24K", "100-124K", "250K+", "1M+", "Don't know", "Prefer not to say"],
        ["$0-$9,999", "$10,000-$24,999", "$100,000-$124,999", "$200,000+"],
        ["<25", "25-34", "35 - 64", "65 and up", "Over 90"],
        ["-10 to -5", "-5 to 0", "0.5", "2"],
        ["0-.5", ".5-500", "500-1K", "1K-5K"],
        ["apple", "Zone 2", "Zone 10"],
    ):
        assert in_order(sorted(bands)) == in_order(bands[::-1]) == bands


def test_the_page_of_a_weighted_run_with_many_clusters():
    rows = shoppers().assign(age=np.resize(["9-17", "18-64", "65+"], 300))
    fcm(
        "fit",
        saved(rows),
        "--columns",
        "spend,visits",
        "--weights",
        "weight",
        "-k",
        10,
        "-o",
        "run",
    )
    fcm("name", "run", *(f"{n}=name{n}" for n in range(10)))
    fcm("report", "run", "-o", "page.html", "--by", "age")
    shown, collapsed = Path("page.html").read_text("utf-8").split("<details>", 1)
    shown = re.sub(r'src="[^"]*"', "", shown)
    headers = re.findall(r"<thead>.*?</thead>", shown, re.DOTALL)
    assert [header.count("name") for header in headers] == [8, 2, 8, 2]
    for word in "m = ", "scale standard", "ARI":
        assert (word in shown, word in collapsed) == (False, True)
    assert re.findall(r"<th>(\d[^<]*)</th><td>", shown)[:3] == ["9-17", "18-64", "65+"]
    assert not re.search(r"<td>\d+ \(\d", shown)
    assert "Base: rows, unweighted" in shown
    assert re.search(r"overlaps name\d", shown)
    assert "They are given by their name." in shown


@pytest.mark.parametrize(
    "names",
    [
        [f"{hour}:{minute}" for hour in (8, 9, 10) for minute in ("00", "30")],
        ["Jan", "Feb", "Mar", "Apr", "May", "Jun"],
        ["2019 Q3", "2019 Q4", "2020 Q1", "2020 Q2", "2020 Q3", "2020 Q4"],
    ],
)
def test_a_series_is_told_by_its_shape_in_its_own_order(names):
    shapes = [[50, 60, 900, 70, 40, 10], [10, 30, 80, 300, 700, 40]]
    fcm("fit", saved(pd.DataFrame(blobs(shapes, 40)[0], columns=names)), "-k", 2, "-o", "run")
    text = fcm("explain", "run").stdout
    assert f"50%; peaks at {names[2]}, lowest at {names[5]};" in text
    assert f"50%; peaks at {names[4]}, lowest at {names[0]};" in text
    assert f"above average from {names[0]} to {names[2]}, below average from {names[3]} to" in text
    assert "Examples are row numbers, from 1." in text
    said = fcm("fit", "data.csv", "-k", 2).stderr.partition("clusters in")[2]
    assert sorted(names, key=said.index) == names


@pytest.mark.parametrize("transform", ["none", "log"])
def test_drift_names_the_share_that_fired(transform):
    days = np.resize([1, 1, 5, 9, 14, 20, 30, 41, 55, 80], 3000).astype(float)
    run = fcm_cli.fit(pd.DataFrame({"days": days}), 2, transform=transform, listen=id)
    days[::10] = 2
    days[1::20] = 2
    [line] = run.assign(pd.DataFrame({"days": days}), drift_ignore="shares", listen=id).warnings
    assert line == "days has moved: 5.0% of its values are 1 or less, from 20% in training."


@pytest.mark.parametrize("options", [(), ("--weights", "weight"), ("--noise", "auto")])
@pytest.mark.parametrize("is_large", [False, True])
def test_the_all_column_is_the_same_with_and_without_a_run(options, is_large, monkeypatch):
    if is_large:
        monkeypatch.setattr("fcm_cli.api.recorder.QUICK_CELLS", 0)
    command = "fit", saved(shoppers()), "--columns", "spend,visits", "-k", 3, *options
    alone, stored = (
        {
            name: float(last)
            for name, last in re.findall(r"\n (spend|visits) .* (\S+)", fcm(*each).stderr)
        }
        for each in (command, (*command, "-o", "run"))
    )
    assert len(alone) == 2
    assert alone == pytest.approx(stored, abs=0.5 if is_large else 0)


def test_a_row_counter_is_no_identifier_and_whole_floats_are_whole():
    rows = months()[0].assign(id=5_000 + 7 * np.arange(175))
    shuffled = rows.sample(frac=1, random_state=0).astype({"id": float})
    for name, table in ("a", rows), ("b", shuffled):
        table.insert(0, "row", range(1, 176))
        fcm("fit", saved(table), "-k", 3, "-o", name)
        fcm("fit", saved(table.drop(columns="id")), "-k", 3, "-o", f"bare-{name}")
    told = compared("a", "b")
    assert (told["matched_by"], told["rows"], told["changed"]) == ("id", 175, 0)
    assert "no identifier" in refusal("compare", "bare-a", "bare-b")


def test_compare_tells_of_far_rows_and_of_weights_only_where_there_are_any():
    fit_shoppers("--weights", "weight")
    assert "run, weighted by weight" in fcm("compare", "run", "run/model.json", "data.csv").stdout
    result = fcm("compare", "run", "run", saved(shoppers().drop(columns="weight")))
    assert "weighted" not in result.stdout
    assert "Far from all that A was fitted to: 1 row." in result.stderr


def test_a_cluster_without_a_known_cell_has_no_total_and_shares_are_percentages():
    rows, group = blobs(TRIANGLE, 20)
    table = pd.DataFrame(rows, columns=["x", "y"]).assign(spend=np.where(group, 2.5, np.nan))
    fcm("fit", saved(table), "--columns", "x,y", "-k", 3, "-o", "run")
    assert "33% of the rows, no known spend" in fcm("explain", "run", "--total", "spend").stdout
    fcm("explain", "run", "--total", "spend", "-o", "profile.xlsx")
    shares = openpyxl.load_workbook("profile.xlsx").active[5][2:6]
    assert [cell.value for cell in shares] == [None, 0.5, 0.5, 1]
    assert shares[1].number_format == "0%"


def test_rows_of_a_merged_cluster_have_changed():
    rows = blobs([[0, 0], [4, 0], [30, 0]], 60)[0]
    fcm("fit", saved(rows), "-k", 3, "--scale", "none", "-o", "old")
    fcm("fit", "data.csv", "--init", "old", "-k", 2, "-o", "run")
    assert summary()["changed"] == pytest.approx(1 / 3, abs=0.05)
