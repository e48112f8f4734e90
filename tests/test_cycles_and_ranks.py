"""Columns that come round, such as hours, and categories whose levels have an order."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.metrics import adjusted_rand_score

import fcm_cli
from fcm_cli.estimator import FuzzyCMeans
from fcm_cli.report.figures import scatter
from fcm_cli.report.figures.profiles import heat_map_cells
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
    return json.loads(Path(run, "model.json").read_text("utf-8"))["steps"]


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
    assert apart(scatter._means(run, run.drawn)[:, 0], [0, 8, 16]).max() < 1e-6
    assert view("run", by=("hour",)).outcomes[0].numbers is None
    fcm("report", "run", "-o", "page.html")
    assert re.search(r"<th>hour</th>.*>0\.0<", Path("page.html").read_text("utf-8"))


def test_the_heat_map_of_a_wide_table_shows_a_cycle_that_parts_the_clusters():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(120, 20)) / 9).add_prefix("v")
    table["hour"] = shifts((0, 12))["hour"]
    fcm("fit", saved(table), "-k", 2, *HOURS, "--scale", "none", "-o", "run")
    assert 20 in heat_map_cells(view("run"))[1]


def test_assign_tells_drift_on_the_circle():
    fcm("fit", saved(shifts((23, 2))), "-k", 2, *HOURS, "-o", "run")
    same = fcm("assign", "run", "data.csv", "--fail-on-drift")
    assert frame(same)["cluster"].tolist() == labels().tolist()
    moved = fcm("assign", "run", saved(shifts((5, 7)), "new.csv")).stderr
    assert "its mean is 6.0, from 0.50 in training" in " ".join(moved.split())
    spread = fcm("assign", "run", saved(shifts(), "new.csv"), "--summary", "found.json").stderr
    assert "it is spread over its cycle differently" in spread
    assert json.loads(Path("found.json").read_text("utf-8"))["drift"][0]["after"] is None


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
    assert "is a category, and cycle:3 needs numbers" in refusal(
        "fit", saved(shifts()), "-k", 3, *asked
    )
    result = fcm("rules", "fit", "data.csv", "--target", "truth", *HOURS, code=2)
    assert "is not one of 'auto', 'none'" in result.stderr


OFTEN = ["never", "rarely", "sometimes", "often", "always"]
ORDER = ("--order", ",".join(OFTEN))


def answers():
    """Three questions on a scale of 1 to 5, from two kinds of people."""
    rng = np.random.default_rng(0)
    middles = np.repeat([[2, 4, 2], [4, 2, 4]], 60, axis=0)
    return pd.DataFrame(middles + rng.integers(-1, 2, middles.shape), columns=["a", "b", "c"])


def in_words(table=None):
    return (answers() if table is None else table).map(lambda rank: OFTEN[rank - 1])


def as_ordered(table):
    return table.astype(pd.CategoricalDtype(OFTEN, ordered=True))


def centers(run="run"):
    return Path(run, "centers.csv").read_text("utf-8")


@pytest.mark.parametrize("others", [{}, {"income": np.linspace(1e4, 9e4, 120) % 7919}])
@pytest.mark.parametrize("options", [(), ("--scale", "range"), ("--row-scale", "unit")])
def test_ranked_words_give_the_fit_of_the_same_answers_as_numbers(others, options):
    words = in_words().assign(**others)
    words.loc[::2, "a"] = " " + words["a"].str.upper()
    numbers = answers().assign(**others)
    words.loc[5, "b"] = numbers.loc[5, "b"] = None
    fcm("fit", saved(words), "-k", 2, *ORDER, *options, "-o", "run")
    fcm("fit", saved(numbers), "-k", 2, *options, "-o", "numbers")
    assert centers() == centers("numbers")
    for key in ("scale", "error", "labelled"):
        assert summary()[key] == summary("numbers")[key]
    assert stored_steps()[0] == {"step": "rank", "column": "a", "levels": OFTEN}


def test_each_order_ranks_its_columns_and_they_count_as_numbers():
    table = in_words()[["a"]].assign(
        x=answers()["b"] * 1.5, y=answers()["c"] * 2.5, kids=["0", "1", "2", "3+"] * 30
    )
    table["town"] = ["Ely", "Rye"] * 60
    fcm("fit", saved(table), "-k", 2, *ORDER, "--order", "0,1,2,3+", "-o", "run")
    assert summary()["columns"] == ["a", "x", "y", "kids"]
    assert summary()["labelled"]["means"][-1][3] == 2.5
    env = {"FCM_ORDER": f"{', '.join(OFTEN)};0,1,2,3+"}
    fcm("fit", "data.csv", "-k", 2, "-o", "again", env=env)
    assert centers("again") == centers()


def test_a_ranked_label_is_still_no_feature():
    table = as_ordered(in_words()).rename(columns={"c": "target"})
    table["unasked"] = pd.Categorical([None] * 120, OFTEN, ordered=True)
    assert list(fcm_cli.fit(table, 2).centers) == ["a", "b"]
    assert list(fcm_cli.fit(table, 2, include="target").centers) == ["a", "b", "target"]


def test_explain_and_the_report_name_the_nearest_level():
    fcm("fit", saved(in_words()), "-k", 2, *ORDER, "-o", "run")
    mean = answers()["a"][labels() == labels()[0]].mean()
    phrase = f"low a ({mean:.1f}, near rarely)"
    assert phrase in fcm("explain", "run").stdout
    fcm("report", "run", "-o", "page.html")
    assert f"{mean:.1f}<br><small>near rarely" in Path("page.html").read_text("utf-8")


def test_an_order_that_fits_no_column_is_refused():
    message = refusal("fit", saved(in_words()), "-k", 2, "--order", "low,high")
    assert "No feature has only the levels low, high" in message
    message = refusal("fit", "data.csv", "-k", 2, "--order", ",".join(OFTEN[1:]))
    assert "a also has 'never'" in message


@pytest.mark.parametrize("order", ["never", "never,Never", "never,,often"])
def test_an_order_needs_distinct_levels(order):
    result = fcm("fit", saved(in_words()), "-k", 2, "--order", order, code=2)
    assert "two or more levels, each once" in result.stderr


def test_a_stray_level_in_the_last_row_leaves_a_category_and_a_warning():
    table = pd.concat([in_words()] * 600, ignore_index=True)
    table.loc[len(table) - 1, "c"] = "refused"
    with pytest.warns(fcm_cli.FcmWarning, match="Not ranked.*c also has 'refused'"):
        run = fcm_cli.fit(table, 2, order=OFTEN, include="c", stability=False, memberships=False)
    assert list(run.model.encoding.orders) == ["a", "b"]
    run = fcm_cli.fit(table[-200:], 2, order=OFTEN, na="refused")
    assert list(run.centers) == ["a", "b", "c"]


def test_a_level_outside_the_order_is_a_missing_cell_in_assign_and_in_a_refit():
    fcm("fit", saved(in_words()), "-k", 2, *ORDER, "-o", "run")
    new = in_words()
    new.loc[0, "a"], new.loc[1] = "daily", [None, *new.loc[0, ["b", "c"]]]
    result = fcm("assign", "run", saved(new, "new.csv"))
    assert "a: 1 row with a level that is not in its order" in result.stderr
    rows = frame(result)
    assert rows["u_0"][0] == rows["u_0"][1]
    assert rows["outlier"][:2].tolist() == [True, False]
    assert rows["cluster"][2:].tolist() == labels()[2:].tolist()

    assert "not in its order" in fcm("fit", "new.csv", "--init", "run", "-o", "again").stderr
    assert summary("again")["labelled"]["means"][-1][0] == pytest.approx(answers()["a"][2:].mean())
    assert "'a' has a level besides" in refusal(
        "fit", "new.csv", "--init", "run", "--scale", "auto"
    )


def test_a_refit_keeps_changes_or_drops_the_order():
    def refitted(start, *options):
        fcm("fit", "data.csv", "--init", start, *options, "-o", "again")
        return [(step["step"], step["levels"][0]) for step in stored_steps("again")]

    fcm("fit", saved(in_words()), "-k", 2, *ORDER, "-o", "run")
    ranked = [("rank", "never")] * 3
    assert refitted("run") == refitted("run/centers.csv", *ORDER) == ranked
    assert labels("again").tolist() == labels().tolist()
    assert refitted("run", "-k", 3) == refitted("run", "--scale", "range") == ranked
    assert refitted("run", "--exclude", "c") == ranked[:2]
    assert refitted("run", "--order", ",".join(OFTEN[::-1])) == [("rank", "always")] * 3
    assert refitted("run", "--order", "none") == [("category", "always")] * 3
    assert refitted("again", *ORDER) == ranked


def test_the_estimator_takes_an_order_and_saves_it():
    fitted = FuzzyCMeans(2, order=OFTEN).fit(in_words())
    assert np.array_equal(fitted.cluster_centers_, FuzzyCMeans(2).fit(answers()).cluster_centers_)
    fitted.save("model.json")
    loaded = FuzzyCMeans.load("model.json")
    assert loaded.predict(in_words()).tolist() == fitted.labels_.tolist()
    assert np.array_equal(loaded.fit(in_words()).cluster_centers_, fitted.cluster_centers_)


@pytest.mark.parametrize("form", ["pandas", "arrow", "parquet", "feather"])
def test_an_ordered_categorical_is_ranked_by_itself(form):
    numbers = answers().replace({"a": {2: 1}})  # a level that no row has still takes a rank
    data = as_ordered(in_words(numbers)).set_axis([f"r{row}" for row in range(120)])
    if form == "arrow":
        data = pa.table(data.reset_index(drop=True))
    elif form == "parquet":
        data.to_parquet(data := "data.parquet", row_group_size=7)
    elif form == "feather":
        data.to_feather(data := "data.feather", chunksize=7)
    run = fcm_cli.fit(data, 2)
    assert run.centers.equals(fcm_cli.fit(numbers, 2).centers)
    assert fcm_cli.fit(in_words(numbers), init=run, scale="range").model.encoding.orders["a"]
    assert "a=never" in fcm_cli.fit(data, 2, order="none").centers


def test_levels_whose_order_was_not_stored_or_is_disputed_stay_a_category():
    table = as_ordered(in_words())
    table.to_parquet("plain.parquet", use_dictionary=False)
    Path("parts").mkdir()
    table.to_parquet("parts/0.parquet")
    in_words().astype(pd.CategoricalDtype(OFTEN[::-1], True)).to_parquet("parts/1.parquet")
    for data in ("plain.parquet", "parts", in_words().astype("category")):
        assert "a=never" in fcm_cli.fit(data, 2).centers


def test_the_bands_of_pandas_are_ranked():
    table = pd.DataFrame({"band": pd.cut([1, 2, 3, 25, 26, 27] * 5, [0, 5, 10, 30])})
    assert sorted(fcm_cli.fit(table, 2).centers["band"]) == pytest.approx([1, 3])


def test_rules_keep_an_ordered_categorical_as_a_category():
    table = as_ordered(in_words()).assign(y=answers()["a"] * 2.0)
    predicted = fcm_cli.fit_rules(table, "y", k=1).predict(table)["y_predicted"]
    assert predicted.to_numpy() == pytest.approx(table["y"].to_numpy(), abs=0.1)


def test_the_enums_of_polars_are_ranked():
    polars = pytest.importorskip("polars")
    numbers = answers().replace({"a": {2: 1}})
    table = polars.from_pandas(in_words(numbers)).cast(polars.Enum(OFTEN))
    table.write_ipc("data.feather")
    table.write_parquet("data.parquet", row_group_size=7)
    for data in (table, "data.feather", "data.parquet"):
        assert fcm_cli.fit(data, 2).centers.equals(fcm_cli.fit(numbers, 2).centers)


def test_a_new_value_far_outside_a_bounded_cycle_is_an_outlier():
    new = pd.DataFrame({"hour": [8.0, 32, 80, -1000]})
    daily = fcm_cli.fit(shifts(), 3, transform="hour=cycle:24")
    flags = daily.assign(new, listen=id).memberships.outlier
    assert flags.tolist() == [False, False, True, True]
    running = shifts().assign(hour=lambda rows: rows.hour + 24 * (rows.index % 5))
    elapsed = fcm_cli.fit(running, 3, transform="hour=cycle:24")
    assert not elapsed.assign(new, listen=id).memberships.outlier.any()


def test_a_cycle_that_ran_past_one_period_has_no_wild_value():
    two_days = shifts().assign(hour=lambda rows: rows.hour + 24 * (rows.index % 2))
    run = fcm_cli.fit(two_days, 3, transform="hour=cycle:24")
    later = run.assign(pd.DataFrame({"hour": [8.0, 8 + 24 * 10]}), listen=id)
    assert not later.memberships.outlier.any()


def test_a_refit_with_a_new_order_ranks_no_feature_that_was_a_number():
    rows = pd.DataFrame({"a": np.arange(40.0) ** 0.5, "w": np.arange(40) // 10})
    rows["often"] = np.repeat(["never", "often"], 20)
    run = fcm_cli.fit(rows, 2, columns="a,w,often")
    rows["w"] = pd.Categorical(rows.w, [3, 2, 1, 0], ordered=True)
    again = fcm_cli.fit(rows, init=run, order="never,often")
    assert again.model.encoding.orders == {"often": ("never", "often")}


def test_the_rules_test_table_reads_na_as_training_did():
    rows = pd.DataFrame({"region": ["NA", "EU", "AS"] * 20, "y": [1.0, 5.0, 9.0] * 20})
    rows["y"] += np.arange(60) / 1000
    test = saved(pd.DataFrame({"region": ["NA", "NA"], "y": 1.0}), "test.csv")
    rules = fcm_cli.fit_rules(saved(rows), "y", test=test, missing="drop", tune=0)
    assert min(each["rmse"] for each in rules.validation["test"]["y"].values()) < 0.1
