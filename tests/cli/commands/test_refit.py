"""A refit is the earlier run's settings, with the new ones laid over them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.metrics import adjusted_rand_score

from fcm_cli.cli.main import fcm as command
from tests.helpers import (
    CASES,
    FIXTURES,
    IRIS,
    PENGUINS,
    blobs,
    customers,
    fcm,
    refusal,
    saved,
    succeeds_at_least,
    summary,
    written,
)


def model(run="run"):
    return json.loads(Path(run, "model.json").read_text("utf-8"))


def labels(run):
    return pd.read_csv(f"{run}/memberships.csv").cluster.fillna(-2).tolist()


def sorted_centers(run):
    return np.array(sorted(model(run)["centers"]))


def assert_same_fit(one, other):
    assert adjusted_rand_score(labels(one), labels(other)) == 1
    assert_allclose(sorted_centers(one), sorted_centers(other), rtol=1e-4)
    for key in ("columns", "m", "steps", "scaling", "fences", "na"):
        assert model(one)[key] == model(other)[key]


@pytest.mark.parametrize(
    ("case", "first", "then"),
    [
        ("na", ["--na", -1], ["--exclude", "c"]),
        ("na", [], ["--na", -1]),
        ("na", ["--na", -1, "-m", 1.4], ["--transform", "b=log"]),
        ("skew", [], ["--scale", "standard"]),
        ("skew", ["--scale", "range"], ["--columns", "a,b"]),
        ("far", ["--wild", "keep"], ["--wild", "drop"]),
        ("far", ["--scale", "none"], ["-k", 4, "--restarts", 2]),
        ("skew", [], ["--shape", "ellipsoid"]),
    ],
)
def test_a_refit_with_other_settings_is_a_fresh_fit_with_both(case, first, then):
    data = CASES / f"{case}.csv"
    fcm("fit", data, "-k", 3, *first, "-o", "earlier")
    fcm("fit", data, "--init", "earlier", *then, "-o", "run")
    fcm("fit", data, "-k", 3, *first, *then, "-o", "fresh")
    assert_same_fit("run", "fresh")
    assert summary()["sizes"] == [labels("run").count(c) for c in range(summary()["k"])]


def as_version(version, run):
    """What an older release stored of the same fit."""
    stored = model(run) | {"format_version": version}
    newer = ["steps", "fences", "na", "prepared_centers", "baseline", "shape"] * (version == 1)
    written(
        json.dumps({k: v for k, v in stored.items() if k not in ("settings", *newer)}), "old.json"
    )
    return "old.json"


@pytest.mark.parametrize("version", [1, 2, 3])
@pytest.mark.parametrize("options", [["--wild", "keep"], ["--scale", "none"]])
def test_a_small_far_cluster_that_was_kept_stays(options, version):
    fcm("fit", CASES / "far.csv", "-k", 4, *options, "-o", "earlier")
    start = as_version(version, "earlier") if version < 3 else "earlier"
    fcm("fit", CASES / "far.csv", "--init", start, "-o", "run")
    assert labels("run") == labels("earlier")
    assert sorted_centers("run")[-1, 0] == pytest.approx(5001, rel=0.03)


@pytest.mark.parametrize(
    ("options", "inferred"),
    [
        ([], {}),
        (["--scale", "range", "--missing", "drop"], {"scale": "range", "missing": "drop"}),
        (["--scale", "none", "--noise", 900], {"scale": "none", "noise": True}),
        (["--wild", "keep", "--na", -1], {"wild": "keep", "na": ["-1"]}),
        (["--row-scale", "unit", "--weights", "year"], {"row_scale": "unit", "weights": "year"}),
    ],
)
def test_the_settings_of_a_version_2_model_are_read_from_what_it_shows(options, inferred):
    fcm("fit", PENGUINS, "-k", 3, *options, "-o", "earlier")
    fcm("fit", PENGUINS, "--init", as_version(2, "earlier"), "-o", "run")
    assert model()["settings"] == inferred | {"k": 3}
    assert labels("run") == labels("earlier")


def test_a_gaussian_model_without_its_shape_is_damaged():
    message = refusal("assign", CASES / "gauss-no-shape.json", CASES / "gauss.csv")
    assert "is damaged: 'shape' is missing" in message


def test_only_what_was_asked_for_is_stored_and_the_user_hears_what_is_kept():
    options = ["--transform", "log,body_mass_g=none", "--na", "none", "--noise", "--seed", 4]
    fcm("fit", PENGUINS, "-k", 3, *options, "--tol", 1e-7, "--threads", 1, "-o", "run")
    assert model()["settings"] == {
        "transform": {"": "log", "body_mass_g": "none"},
        "na": [],
        "k": 3,
        "noise": True,
        "tol": 1e-7,
        "seed": 4,
    }
    told = fcm("fit", PENGUINS, "--init", "run", "--seed", 5, "-m", "auto").stderr
    kept = f"transform log,body_mass_g=none, na none, noise {model()['noise']:g}, tol 1e-07"
    assert f"the columns, the cluster numbers, the preparation, {kept}, shape sphere  [" in told


def test_distances_in_the_old_scale_are_not_carried_into_a_new_one():
    fcm("fit", IRIS, "-k", 3, "--noise", 50, "--stop-below", 1e-3, "-m", 1.5, "-o", "earlier")
    fcm("fit", IRIS, "--init", "earlier", "--scale", "range", "-o", "run")
    assert model()["settings"] == {"scale": "range", "k": 3, "m": 1.5, "noise": True}
    assert model()["noise"] < 1
    assert np.sum(summary()["moved_rows"]) > 140
    assert max(summary()["moved"]) < 0.1


def test_scale_auto_prepares_anew_and_still_starts_from_the_centers():
    table = customers()
    fcm("fit", saved(table), "-k", 3, "-o", "run")
    later = saved(table.assign(channel=table.channel.replace("shop", "store")))
    assert "Add --scale auto" in fcm("fit", later, "--init", "run", "-q").stderr
    fcm("fit", later, "--init", "run", "--scale", "auto", "-o", "run")
    assert "channel=store" in pd.read_csv("run/centers.csv")
    assert "moved_rows" not in summary()


def test_an_excluded_column_need_not_be_in_the_new_table():
    fcm("fit", IRIS, "-k", 3, "--exclude", "sepal_width", "-o", "run")
    fcm("fit", saved(pd.read_csv(IRIS).drop(columns="sepal_width")), "--init", "run", "-o", "run")
    assert model()["settings"]["exclude"] == ["sepal_width"]
    fcm("fit", IRIS, "--init", "run", "--include", "sepal_width", "-o", "run")
    assert model()["settings"] == {"columns": model()["columns"], "k": 3}


def test_a_refit_excludes_a_column_whose_name_has_capitals():
    data = saved(pd.read_csv(IRIS).rename(columns=str.title))
    fcm("fit", data, "-k", 3, "-o", "run")
    fcm("fit", data, "--init", "run", "--exclude", "Sepal_Width", "-o", "run")
    assert model()["columns"] == ["Sepal_Length", "Petal_Length", "Petal_Width"]


def messy_table(seed):
    """Three groups, with a long tail, codes, holes, a category, weights and three far rows."""
    rng = np.random.default_rng(seed)
    rows, group = blobs(2.5 * rng.normal(size=(3, 4)), 50, seed=seed)
    table = pd.DataFrame(rows, columns=list("abcd")).assign(w=rng.integers(1, 4, 150))
    table = table.assign(a=np.exp(table.a / 2), b=table.b + 20, plan=np.array(list("xyz"))[group])
    table.loc[3:9, "b"], table.loc[12:15, "c"], table.loc[20:22, "d"] = -999, np.nan, 4000
    table.loc[30:36, "a"] = -1
    return table


OPTIONS = {
    "--scale": ["none", "standard", "range"],
    "--transform": ["none", "a=log"],
    "--row-scale": ["standard", "unit"],
    "--wild": ["keep", "drop"],
    "--na": ["none", "-1,-999"],
    "--missing": ["drop"],
    "-m": [1, 1.3, 2],
    "--shape": ["ellipsoid", "gaussian", "auto"],
    "--noise": ["auto", 4],
    "--weights": ["w"],
    "--include": ["plan"],
    "--exclude": ["c"],
    "--min-membership": [0.7],
    "--seed": [3],
}
STARTS = [["fit", "-k", 3, "--init", init] for init in ("auto", "kmeans++", "subtractive")]


@succeeds_at_least(0.6)
@settings(max_examples=60)
@given(
    st.integers(0, 9),
    st.sampled_from([*STARTS, ["auto-k"]]),
    st.fixed_dictionaries({}, optional={flag: st.sampled_from(v) for flag, v in OPTIONS.items()}),
)
def test_for_any_options_a_refit_on_the_same_table_gives_the_same_clusters(
    count, seed, start, options
):
    data, flags = (
        saved(messy_table(seed)),
        [f"{flag}={value}".replace("-m=", "-m") for flag, value in options.items()],
    )
    first = CliRunner().invoke(command, list(map(str, [*start, data, *flags, "-o", "earlier"])))
    count(first.exit_code == 0)
    if first.exit_code == 0:
        fcm("fit", data, "--init", "earlier", "-o", "run")
        fcm("fit", data, "--init", "run", "-o", "run")
        assert labels("run") == labels("earlier")


def test_transforms_by_column_add_up_and_go_with_their_column():
    fcm("fit", IRIS, "-k", 3, "--transform", "sepal_length=log", "-o", "run")
    fcm("fit", IRIS, "--init", "run", "--transform", "petal_*=log", "-o", "run")
    assert [step["column"] for step in model()["steps"]] == [
        "sepal_length",
        "petal_length",
        "petal_width",
    ]
    fcm("fit", IRIS, "--init", "run", "--exclude", "sepal_length", "-o", "run")
    assert model()["settings"]["transform"] == {"petal_*": "log"}
    fcm("fit", IRIS, "--init", "run", "--transform", "none", "-o", "run")
    assert model()["steps"] == []
    assert (
        json.loads(Path("run/log.jsonl").read_text("utf-8").splitlines()[0])["arguments"]["init"]
        == "run"
    )


def test_a_version_2_run_that_is_refitted_with_its_own_scale_keeps_its_m_and_preparation():
    fcm("fit", IRIS, "-k", 3, "-m", 1.3, "--scale", "standard", "-o", "earlier")
    later = saved(pd.read_csv(IRIS)[10:])
    fcm("fit", later, "--init", as_version(2, "earlier"), "--scale", "standard", "-o", "run")
    assert (model()["m"], model()["scaling"]) == (1.3, model("earlier")["scaling"])


def test_a_version_2_run_folder_has_in_its_log_what_its_model_cannot_show():
    shutil.copytree(FIXTURES / "v2/run", "old")
    start, rest = Path("old/log.jsonl").read_text("utf-8").split("\n", 1)
    entry = json.loads(start)
    entry["arguments"] |= {"m": 1.3, "scale": "standard", "transform": [["spend", "log"]]}
    written(f"{json.dumps(entry)}\n{rest}", "old/log.jsonl")
    fcm("fit", FIXTURES / "v2/table.csv", "--init", "old", "--exclude", "score", "-o", "run")
    assert model()["m"] == 1.3
    assert [step["step"] for step in model()["steps"] if step["step"] != "category"] == ["log"]


def test_a_refit_that_asks_for_shape_auto_again_keeps_the_shape_that_was_chosen():
    fcm("fit", IRIS, "-k", 3, "--shape", "auto", "-o", "earlier")
    fcm("fit", IRIS, "--init", "earlier", "--shape", "auto", "-o", "run")
    assert (model()["shape"], labels("run")) == ("gaussian", labels("earlier"))
    assert "moved_rows" not in summary()
    fcm("fit", IRIS, "--init", "earlier", "--restarts", 2, code=2)


@pytest.mark.parametrize("change", [("-k", 2), ("--columns", "v0,v1")])
def test_ellipsoids_that_dropped_rows_with_gaps_are_refitted_anew(change):
    rows = blobs([[0, 0, 0], [12, 0, 5], [6, 11, 9]], 40)[0]
    rows[5, 1] = np.nan
    fcm("fit", saved(rows), "-k", 3, "--shape", "ellipsoid", "--missing", "drop", "-o", "run")
    fcm("fit", "data.csv", "--init", "run", *change, "-o", "again")
    moved = np.array(summary("again")["moved_rows"])
    assert sorted(moved.sum(axis=1)) == [39, 40, 40]
