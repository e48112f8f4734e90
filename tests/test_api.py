"""The Python API gives what the commands give, as frames and objects."""

import inspect
import json
import pickle
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import fcm_cli
from fcm_cli import FcmError, FcmWarning, FuzzyCMeans
from fcm_cli.core.machine import IS_WINDOWS
from tests.helpers import (
    IRIS,
    IRIS_CENTERS,
    IRIS_ROWS,
    PENGUINS,
    contents,
    customers,
    fcm,
    frame,
    refusal,
    saved,
    summary,
    written,
)

ADDED = ["cluster", "membership", "distance", "outlier", "u_0", "u_1", "u_2"]
NULLABLE = {"cluster": "Int64", "outlier": "boolean"}


@pytest.fixture
def penguins():
    return pd.read_csv(PENGUINS)


def read(path):
    return pd.read_csv(path, dtype=NULLABLE)


@pytest.mark.parametrize(
    ("function", "options", "arguments"),
    [
        ("auto_k", {"max_k": 5}, ["auto-k", "--max-k", 5]),
        (
            "fit",
            {"k": 3, "include": "sex", "transform": {"body_mass_g": "log"}, "na": [3800]},
            ["fit", "-k", 3, "--include", "sex", "--transform", "body_mass_g=log", "--na", 3800],
        ),
        (
            "fit",
            {"k": np.int64(2), "noise": True, "keep": ["species"], "format": "parquet"},
            ["fit", "-k", 2, "--noise", "--keep", "species", "--format", "parquet"],
        ),
    ],
)
def test_a_saved_run_has_the_bytes_of_the_commands(function, options, arguments):
    fcm(arguments[0], PENGUINS, *arguments[1:], "-o", "command")
    run = getattr(fcm_cli, function)(PENGUINS, **options)
    run.save("saved")
    getattr(fcm_cli, function)(PENGUINS, out="streamed", **options)
    fcm_cli.load("command").save("copied")
    for folder in ("saved", "streamed", "copied"):
        assert contents(folder, log=False) == contents("command", log=False)
        assert fcm("explain", folder).stdout == run.explain()
    assert run.summary == summary("command")
    assert run.explain().figures == json.loads(fcm("explain", "command", "--json").stdout)


def test_the_frames_are_the_run_folders_tables():
    fcm("fit", PENGUINS, "-k", 3, "-o", "run")
    for run in (fcm_cli.fit(PENGUINS, 3), fcm_cli.load("run")):
        centers = pd.read_csv("run/centers.csv", index_col="cluster")
        assert_frame_equal(run.centers, centers, check_index_type=False)
        assert_frame_equal(run.memberships, read("run/memberships.csv"), atol=1e-6)


def test_a_frame_keeps_its_index_and_dtypes(penguins):
    table = penguins.astype({"species": "category"}).sample(frac=1, random_state=0)
    table = table.rename(columns={"island": "distance"}).assign(when=pd.Timestamp("2020-01-02"))
    memberships = fcm_cli.fit(table, 3).memberships
    assert_frame_equal(
        memberships.drop(columns=ADDED), table.rename(columns={"distance": "distance_input"})
    )
    expected = fcm_cli.fit(penguins, 3).memberships
    assert_frame_equal(memberships[ADDED].sort_index(), expected[ADDED], atol=1e-4)


def test_an_index_names_the_rows_and_is_no_feature(penguins):
    table = penguins.set_axis(pd.Index([f"bird {n}" for n in range(344)], name="tag"))
    run = fcm_cli.fit(table, 3)
    assert "tag" in run.summary["skipped"]
    assert run.memberships.index.equals(table.index)
    assert "tag" not in run.memberships
    assert "typical rows bird" in run.explain()
    run.save("run")
    assert read("run/memberships.csv").tag.tolist() == table.index.tolist()
    assert "typical rows bird" in fcm("explain", "run").stdout


def test_text_becomes_numbers_only_where_nothing_is_lost():
    rows = ["007;1,5;<2;true;3;€ 4", "008;2,5;3;false;;€ 5", "NA;9,5;4;true;5;€ 6"]
    data = written("code;x;low;flag;n;price\n" + "\n".join(rows))
    kept = fcm_cli.fit(data, 2, columns="x").memberships.iloc[:, :6]
    expected = {
        "code": ["007", "008", None],
        "x": [1.5, 2.5, 9.5],
        "low": ["<2", "3", "4"],
        "flag": [True, False, True],
        "n": [3, np.nan, 5],
        "price": [4, 5, 6],
    }
    assert_frame_equal(kept, pd.DataFrame(expected))


def test_a_run_does_not_follow_later_changes_to_its_input(penguins):
    rows, table = IRIS_ROWS.copy(), penguins.copy()
    from_array, from_frame = fcm_cli.fit(rows, 3), fcm_cli.fit(table, 3)
    rows[0, 0], table.loc[0, "bill_length_mm"] = -1, -1
    from_frame.save("run")
    assert from_array.memberships.x1[0] == 5.1
    assert (
        from_frame.memberships.bill_length_mm[0]
        == read("run/memberships.csv").bill_length_mm[0]
        == 39.1
    )


def test_arrays_and_other_frames(penguins):
    counter = np.c_[IRIS_ROWS, np.arange(150)]
    assert fcm_cli.fit(counter, 3).summary["columns"] == ["x1", "x2", "x3", "x4", "x5"]
    run = fcm_cli.fit(IRIS_ROWS.tolist(), init=IRIS_CENTERS[::-1])
    assert_allclose(run.centers, IRIS_CENTERS[::-1], atol=1e-4)
    assert run.assign(IRIS_ROWS[::50]).memberships.cluster.tolist() == [2, 0, 0]
    other = fcm_cli.fit(
        polars.read_csv(PENGUINS, null_values="NA").cast({"sex": polars.Categorical}), 3
    )
    assert_frame_equal(other.centers, fcm_cli.fit(penguins, 3).centers)
    assert len(fcm_cli.fit(penguins.body_mass_g, 2).centers.columns) == 1
    for bad, message in ((IRIS_ROWS[:, :2], "the model has 4"), (IRIS_ROWS[0], "shape")):
        with pytest.raises(FcmError, match=message):
            run.assign(bad)
    with pytest.raises(TypeError, match="a path, a frame or an array"):
        fcm_cli.fit({"a": [1, 2]}, 2)
    with pytest.raises(FcmError, match="a column for each number"):
        fcm_cli.fit(IRIS_ROWS, init=[[1, 2], [3, 4]])


def test_names_show_everywhere_and_reach_the_disk_on_save(penguins):
    run = fcm_cli.fit(penguins.assign(cluster_name="mine"), 3, out="run")
    assert run.memberships.cluster_name.unique().tolist() == ["mine"]
    assert run.name("Gentoo", "Adelie") is run
    run.name({1: "", 2: " Chinstrap "})
    names = ["Gentoo", "", "Chinstrap"]
    assert run.centers.cluster_name.tolist() == run.summary["names"] == names
    by_number = run.memberships.cluster.map({0: "Gentoo", 2: "Chinstrap"})
    assert run.memberships.cluster_name.fillna("").tolist() == by_number.fillna("").tolist()
    assert run.memberships.cluster_name_input.unique().tolist() == ["mine"]
    assert "Cluster 2 Chinstrap" in run.explain()
    assert "names" not in summary()
    run.save("run")
    assert summary()["names"] == fcm_cli.load("run").centers.cluster_name.tolist() == names
    assert len(run.name(["", "", ""]).memberships) == 344
    assert "cluster_name" not in run.centers

    held = fcm_cli.fit(penguins, 3).name(names)
    held.save("held")
    assert fcm("assign", "held", saved(penguins)).stdout.split("\n")[0] in Path(
        "held/memberships.csv"
    ).read_text("utf-8")
    assert read("held/memberships.csv").cluster_name.value_counts().Gentoo == 123


def test_assign_gives_the_commands_rows_drift_and_summary(penguins):
    run = fcm_cli.fit(penguins, 3, out="run")
    assert run.assign(penguins).drift == []
    assert repr(run.assign(penguins)).endswith("No drift.")
    feed = penguins.assign(body_mass_g=penguins.body_mass_g + 900)
    with pytest.warns(FcmWarning) as heard:
        result = run.assign(feed, min_membership=0.6)
    assert (heard[0].filename, "body_mass_g has moved" in str(heard[0].message)) == (__file__, True)
    assert (result.drift[0].kind, result.drift[0].subject) == ("column", "body_mass_g")
    assert result.drift[0].after - result.drift[0].before == pytest.approx(900)
    fcm("assign", "run", saved(feed), "--min-membership", 0.6, "-o", "o.csv", "--summary", "s.json")
    assert_frame_equal(result.memberships, read("o.csv"), atol=1e-6)
    assert result.summary == json.loads(Path("s.json").read_text("utf-8"))
    assert "<table" in result._repr_html_()

    streamed = run.assign(penguins, out="o.parquet")
    assert len(pd.read_parquet("o.parquet")) == streamed.summary["rows"] == 344
    with pytest.raises(FcmError, match="written out"):
        _ = streamed.memberships
    with pytest.raises(FcmError, match="would change the input"):
        run.assign(penguins, out="run/centers.csv")


def test_a_run_or_its_centers_can_be_the_start(penguins):
    first = fcm_cli.fit(penguins, 3, exclude="bill_depth_mm", m=1.5).name("a", "b", "c")
    again = fcm_cli.fit(penguins, init=first)
    assert_frame_equal(again.centers, first.centers, rtol=1e-5)
    assert again.settings == {"exclude": ("bill_depth_mm",), "k": 3, "m": 1.5}
    turned = first.centers[::-1].reset_index(drop=True)
    assert_allclose(
        fcm_cli.fit(penguins, init=turned, m=1.5).centers, turned.iloc[:, :3], rtol=1e-5
    )


def test_a_model_alone_assigns_is_named_and_is_explained_by_its_centers(penguins):
    estimator = FuzzyCMeans(3, include=["sex"], m=1.7).fit(penguins)
    estimator.save("model.json")
    assert FuzzyCMeans.load("model.json").get_params()["include"] == ("sex",)
    assert (
        FuzzyCMeans.load("model.json").fit(penguins).labels_.tolist() == estimator.labels_.tolist()
    )
    fcm("name", "model.json", "0=first")
    line = fcm("explain", "model.json").stdout.splitlines()[2]
    share = np.mean(estimator.labels_[estimator.labels_ >= 0] == 0)
    assert line.startswith(f"Cluster 0 first: {share:.0%} of the training rows; ")
    for each in json.loads(fcm("explain", "model.json", "--json").stdout)["clusters"]:
        center = dict(
            zip(estimator.center_names_, estimator.cluster_centers_[each["cluster"]], strict=True)
        )
        assert each["center"] == center
        assert each["traits"]
        for trait in each["traits"]:
            assert trait["value"] == center[trait["column"]]
            assert (trait["level"] == "high") == (trait["value"] > trait["overall"])
    assert "without its rows" in refusal("report", "model.json", "-o", "r.html")
    assert sorted(path.name for path in Path().iterdir()) == ["model.json"]

    run = fcm_cli.load("model.json")
    assert (
        run.assign(penguins).memberships.cluster.fillna(-1).tolist() == estimator.labels_.tolist()
    )
    assert repr(run).startswith("3 clusters; m = 1.7")
    for use in (lambda: run.memberships, lambda: run.summary, lambda: run.save("run")):
        with pytest.raises(FcmError, match="run folder"):
            use()


def test_a_run_saves_its_model_alone_but_not_into_another_run():
    run = fcm_cli.fit(IRIS, 3, memberships=False)
    run.save("m.json")
    assert fcm("fit", IRIS, "-k", 3, "-o", "run", "--print", "model").stdout == Path(
        "m.json"
    ).read_text("utf-8")
    with pytest.raises(FcmError, match="part of a run"):
        run.save("run/model.json")


def test_a_loaded_run_notices_that_its_folder_was_refitted():
    run = fcm_cli.fit(IRIS, 3, out="run")
    fcm("name", "run", "0=setosa")
    assert "Cluster 0: 50 rows" in run.explain()
    fcm("fit", PENGUINS, "-k", 3, "-o", "run")
    with pytest.raises(FcmError, match="Another fit has replaced"):
        _ = run.memberships


def test_a_run_shows_its_clusters_and_users_text_stays_text(penguins):
    table = penguins.rename(columns={"body_mass_g": "<b>mass", "sex": "<i>\x1b"})
    run = fcm_cli.auto_k(table).name("<script>")
    assert repr(run).startswith("3 clusters in 342 rows; m = 2")
    assert "\x1b" not in repr(run)
    page = run._repr_html_()
    assert all(f"&lt;{tag}&gt;" in page and f"<{tag}>" not in page for tag in ("b", "i", "script"))
    assert all(f"<td>{size}</td>" in page for size in run.summary["sizes"])
    assert repr(run.explain(by="species")) == run.explain("species").rstrip()
    run.report("run.html", by="species")
    assert "Rows by species" in Path("run.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"k": 0}, FcmError, "0 is not a whole number from 1 to 2,000. Check k"),
        ({"k": 2.5}, FcmError, "not a whole number"),
        ({"k": True}, FcmError, "not a whole number"),
        ({"k": None}, FcmError, "Give the number of clusters"),
        ({"m": float("nan")}, FcmError, "not a finite number"),
        ({"shape": "round"}, FcmError, "'round' is not one of 'sphere'"),
        ({"header": "yes"}, FcmError, "neither True nor False"),
        ({"weights": [1, 2]}, FcmError, "Give a name"),
        ({"transform": {"a": "sqrt"}}, FcmError, "Check transform"),
        ({"init": "kmeans"}, FcmError, "kmeans is neither a file"),
        ({"columns": []}, FcmError, "at least one name"),
        ({"skip_rows": 1}, FcmError, "is in memory"),
        ({"max_itr": 5}, TypeError, "Did you mean 'max_iter'"),
        ({"max_k": 5}, TypeError, "no option 'max_k'"),
    ],
)
def test_a_bad_option_is_refused_by_its_python_name(options, error, message, penguins):
    with pytest.raises(error, match=message):
        fcm_cli.fit(penguins, **{"k": 3} | options)


def test_options_that_would_do_nothing_are_refused():
    with pytest.raises(FcmError, match="index needs method='sweep'"):
        fcm_cli.auto_k(IRIS, index="xie_beni")
    with pytest.raises(TypeError, match="use fit"):
        fcm_cli.auto_k(IRIS, k=3)
    assert "max_iter" in inspect.signature(fcm_cli.auto_k).parameters


def test_a_result_in_doubt_is_a_warning_and_a_listener_hears_it_instead():
    options = {"k": 3, "init": "random", "max_iter": 2}
    with pytest.warns(FcmWarning, match="Not converged after 2 iterations. Raise max_iter"):
        assert "Warning: Not converged" in repr(fcm_cli.fit(IRIS, **options))
    events = []
    with warnings.catch_warnings(action="error"):
        fcm_cli.fit(IRIS, listen=events.append, **options)
    assert sum(getattr(event, "is_serious", False) for event in events) == 1


def test_rules_are_those_of_the_command():
    table, options = customers(), {"k": 2, "tune": 0}
    rules = fcm_cli.fit_rules(table, "churn", test=table, **options)
    rules.save("saved.json")
    fcm(
        "rules",
        "fit",
        data := saved(table),
        "--target",
        "churn",
        "-k",
        2,
        "--tune",
        0,
        "--test",
        data,
        "-o",
        "r.json",
    )
    stored = json.loads(Path("r.json").read_text("utf-8"))
    assert rules.validation == stored["validation"]
    assert f"{rules}\n" == fcm("rules", "show", "saved.json").stdout
    expected = frame(fcm("rules", "predict", "r.json", data), dtype={"rule": "Int64"} | NULLABLE)
    assert_frame_equal(fcm_cli.load("r.json").predict(table), expected)


def test_a_run_can_be_pickled_and_saved_from_any_thread(penguins):
    run = pickle.loads(pickle.dumps(fcm_cli.fit(penguins, 3)))
    with ThreadPoolExecutor(1) as pool:
        pool.submit(run.save, "run").result()
    assert summary()["sizes"] == run.memberships.cluster.value_counts().sort_index().tolist()


def test_the_api_needs_no_scikit_learn():
    script = f"""
import sys
sys.modules["sklearn"] = None
import fcm_cli
fcm_cli.auto_k({str(IRIS)!r}).save("run")
assert fcm_cli.load("run").explain()
assert "fit_rules" in dir(fcm_cli)
try:
    fcm_cli.FuzzyCMeans
except ImportError as error:
    sys.exit("[sklearn]" not in str(error))
sys.exit(1)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_saving_into_its_own_folder_keeps_the_names_that_others_gave():
    run = fcm_cli.fit(IRIS, 3, out="run")
    fcm("name", "run", "0=theirs")
    run.name({1: "mine"}).save("run")
    assert summary()["names"] == run.summary["names"] == ["theirs", "mine", ""]
    fcm("fit", IRIS, "-k", 2, "-o", "run")
    with pytest.raises(FcmError, match="Another fit has replaced"):
        run.name("stale").save("run")


def test_an_input_stays_protected_from_another_folder(monkeypatch):
    data = written(IRIS.read_bytes())
    run, rules = fcm_cli.fit("data.csv", 3), fcm_cli.fit_rules("data.csv", "species", k=2, tune=0)
    Path("other").mkdir()
    monkeypatch.chdir("other")
    for write in (
        partial(run.assign, out=".." / data),
        partial(rules.write_predictions, out=".." / data),
    ):
        with pytest.raises(FcmError, match="would change the input"):
            write(IRIS)


def test_columns_without_names_go_by_position_in_every_call():
    run = fcm_cli.fit(IRIS, 3)
    expected = run.memberships.cluster.tolist()
    assert fcm_cli.fit(IRIS_ROWS, init=run).memberships.cluster.tolist() == expected
    assert run.assign(pd.DataFrame(IRIS_ROWS)[50:]).memberships.cluster.tolist() == expected[50:]
    unnamed = fcm_cli.fit(IRIS_ROWS, 3)
    named = pd.DataFrame(IRIS_ROWS, columns=list("abcd"))
    assert unnamed.assign(named).memberships.cluster.equals(unnamed.memberships.cluster)


def test_signed_codes_and_long_ids_stay_text():
    table = fcm_cli.fit(
        written("a,b,x\n+0123,-12345678901234567890,1\n+45,5,2\n"), 1, columns="x"
    ).memberships
    assert table.iloc[0, :2].tolist() == ["+0123", "-12345678901234567890"]


def test_bare_centers_need_a_number_for_m():
    fcm("fit", IRIS, "-k", 3, "-o", "run")
    assert fcm_cli.Run.load("run/centers.csv", m=2, scale="none").assign(IRIS).summary["sizes"] == [
        50,
        60,
        40,
    ]
    with pytest.raises(ValueError, match="not a finite number"):
        fcm_cli.Run.load("run/centers.csv", m="auto", scale="none")


def test_example_rows_are_index_labels_and_a_filtered_index_is_saved(penguins, monkeypatch):
    for table in (penguins, penguins[penguins.year > 2007]):
        run = fcm_cli.fit(table, 3)
        for each in run.explain().figures["clusters"]:
            labels = list(map(int, each["typical"]))
            assert labels == table.index[np.subtract(each["typical_rows"], 1)].tolist()
    monkeypatch.setenv("USERPROFILE" if IS_WINDOWS else "HOME", str(Path.cwd()))
    run.save("~/run")
    assert read("run/memberships.csv")["index"].tolist() == table.index.tolist()
