"""Runs and models that were edited or tidied, and columns that cannot describe a run."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fcm_cli
from fcm_cli.io.store.staging import STAGE_PREFIX
from fcm_cli.io.tables.batch import BATCH_ROWS
from tests.helpers import (
    FIXTURES,
    IRIS,
    TRIANGLE,
    blobs,
    fcm,
    posix_only,
    refusal,
    saved,
    view,
    written,
)

ROWS, GROUPS = blobs(TRIANGLE, 20)
TABLE = pd.DataFrame(ROWS, columns=["a", "b"])
POOLED = {"levels": ["Adelie", "Chinstrap"], "rare": ["Gentoo"]}
FIT = ("-k", 3, "--columns", "a,b", "-o", "run")


def edited(fixture, change):
    content = json.loads((FIXTURES / fixture).read_text("utf-8"))
    return written(json.dumps(content | change(content)), "edited.json")


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda _: {"names": ["only one"]}, "'names' must have one text for each cluster"),
        (
            lambda model: {"prepared_centers": model["prepared_centers"][:1] * 2001},
            "it has more than 2,000 centers",
        ),
    ],
)
def test_a_damaged_model_is_refused_with_the_reason(change, reason):
    message = refusal("explain", edited("v3/run/model.json", change))
    assert message.startswith(f"Error: edited.json is damaged: {reason}.")


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda model: {"rules": model["rules"][:1] * 501}, "it has more than 500 rules"),
        (
            lambda model: {"training": model["training"] | {"high": model["training"]["low"]}},
            "'training.high' must be above 'training.low'",
        ),
        (
            lambda model: {"target_steps": [model["target_steps"][0] | POOLED]},
            "'target_steps' do not suit 'targets'",
        ),
    ],
)
def test_damaged_rules_are_refused_with_the_reason(change, reason):
    message = refusal("rules", "show", edited("v2/rules.json", change))
    assert message.startswith(f"Error: edited.json is damaged: {reason}.")


def test_a_run_with_a_wrong_or_missing_sample_is_refused():
    sample = shutil.copytree(FIXTURES / "v3/run", Path("run").absolute()) / "sample.csv"
    written("row,a\n1,0.5\n", sample)
    assert refusal("explain", "run") == (
        f"Error: {sample} is damaged: it does not match the model. Fit again."
    )
    sample.unlink()
    assert refusal("explain", "run") == (
        f"Error: {sample.parent} is incomplete: it has no sample.csv. Fit again."
    )


def test_a_run_of_version_1_takes_its_means_from_the_memberships_or_else_the_sample():
    def means():
        return view("run").summary.labelled.means[:3]

    shutil.copytree(FIXTURES / "v1/run", "run")
    iris, labels = pd.read_csv(IRIS).iloc[:, :4], pd.read_csv("run/memberships.csv")
    saved(pd.concat([iris, labels], axis=1), "run/memberships.csv")
    sample = pd.read_csv("run/sample.csv")[::2]
    saved(sample, "run/sample.csv")
    np.testing.assert_allclose(means(), iris.groupby(labels.cluster).mean())
    Path("run/memberships.csv").unlink()
    rows = sample.iloc[:, 0] - 1
    np.testing.assert_allclose(means(), iris.iloc[rows].groupby(labels.cluster).mean())


def test_a_refit_on_a_table_with_none_of_the_earlier_columns_is_refused():
    fcm("fit", saved(TABLE), *FIT)
    data = saved(TABLE.set_axis(["c", "d"], axis=1))
    assert refusal("fit", data, "--init", "run", "--columns", "c,d") == (
        "Error: data.csv has none of the earlier run's columns, so nothing can match."
    )


def test_noise_is_left_out_of_the_mean_that_clusters_are_compared_with():
    data = saved(pd.DataFrame([*ROWS, [60.5, 70.5], [-50.5, 90.5]], columns=["a", "b"]))
    fcm("fit", data, *FIT, "--noise", 8, "--scale", "none", "--wild", "keep")
    labelled = view("run").summary.labelled
    assert labelled.means[-1] == pytest.approx(ROWS.mean(axis=0))
    assert labelled.deviations == pytest.approx(ROWS.std(axis=0))


def test_text_is_no_axis_and_dates_describe_no_cluster():
    table = TABLE.assign(plan=np.array(["x", "y", "z"])[GROUPS], day=pd.Timestamp("2024-05-06"))
    table.to_parquet("data.parquet")
    fcm("fit", "data.parquet", *FIT, "--format", "parquet")
    assert refusal("report", "run", "-o", "a.png", "--x", "a", "--y", "plan") == (
        "Error: Column 'plan' holds no numbers, so it cannot be an axis."
    )
    assert refusal("explain", "run", "--by", "day") == (
        "Error: Column 'day' is not numbers, so it cannot describe the clusters."
    )


def test_a_bad_cell_in_another_column_matters_only_if_the_column_is_asked_for():
    spend = [*(GROUPS[:-1] + ROWS[:-1, 0] / 7), "lots"]
    fcm("fit", saved(TABLE.assign(spend=spend, age=ROWS[:, 1] + 30)), *FIT)
    assert [outcome.column for outcome in view("run").outcomes] == ["age"]
    stored = Path("run/memberships.csv").absolute()
    message = f"Error: {stored}, row 60: the cell in 'spend' is not a number."
    assert refusal("explain", "run", "--by", "spend") == message
    assert refusal("report", "run", "-o", "a.png", "--x", "a", "--y", "spend") == message


def test_text_with_too_many_levels_is_not_counted_by_level():
    table = pd.DataFrame(blobs(TRIANGLE, 3_400)[0], columns=["a", "b"])
    fcm("fit", saved(table.assign(who=[f"p{i}" for i in table.index], shop="one")), *FIT)
    who, shop = view("run", by=["who", "shop"]).outcomes
    assert (who.levels, set(shop.levels)) == (None, {"one"})


def test_the_sample_is_complete_when_a_batch_holds_none_of_its_rows():
    rows = blobs([[0, 0]], BATCH_ROWS + 1)[0]  # the last row is a batch by itself
    rows[-1] = np.nan  # and so it cannot be drawn
    pd.DataFrame(rows, columns=["a", "b"]).to_parquet("data.parquet")
    fcm("fit", "data.parquet", "-k", 1, *FIT[2:], "--keep", "none")
    sample = pd.read_csv("run/sample.csv", index_col="row")
    assert 4_500 < len(sample) < 5_500
    assert sample.index.max() <= BATCH_ROWS
    np.testing.assert_allclose(sample, rows[sample.index - 1])


def test_an_empty_stage_is_left_for_the_job_that_is_about_to_lock_it():
    stage = Path("run", f"{STAGE_PREFIX}file-new")
    stage.mkdir(parents=True)
    fcm("fit", saved(TABLE), *FIT)
    assert list(Path("run").glob(f"{STAGE_PREFIX}*")) == [stage]


@posix_only
def test_a_stage_that_has_just_gone_does_not_block_naming():
    fcm("fit", saved(TABLE), *FIT)
    Path("run", f"{STAGE_PREFIX}run-gone").symlink_to("nowhere")  # listed, but not there to open
    fcm("name", "run", "0=First")
    assert fcm_cli.load("run").model.names == ("First", "", "")


@posix_only
def test_a_pipe_named_as_the_output_is_written_into():
    fcm("fit", data := saved(TABLE), *FIT)
    os.mkfifo("pipe")
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        fcm("assign", "run", data, "--keep", "none", "-o", "pipe")
        assert pipe.read() == fcm("assign", "run", data, "--keep", "none").stdout_bytes
    assert Path("pipe").is_fifo()


def test_json_that_is_no_object_is_not_called_invalid():
    Path("m.json").write_bytes(b"[]")
    assert refusal("explain", "m.json").startswith("Error: m.json is damaged: the file must be")
