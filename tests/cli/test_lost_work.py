"""No command replaces what it should not, or reports success for work that is lost."""

import os
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

from tests.cli.test_unattended import FOR_EVER, is_iterating, running, wait_for
from tests.helpers import IRIS, TRAIN, fcm, posix_only, refusal, summary, written

WRITERS = {
    "csv": ("assign", "run", IRIS, "-o"),
    "centers": ("init", "subtractive", IRIS, "-o"),
    "rules": ("rules", "fit", TRAIN, "--target", "y", "-k", 2, "--tune", 0, "-o"),
    "summary": ("assign", "run", IRIS, "--summary"),
    "log": ("explain", "run", "--log"),
}


@pytest.fixture(autouse=True)
def _a_run(_isolated):
    fcm("fit", IRIS, "-k", 3, "-o", "run")


def database(name):
    with closing(sqlite3.connect(name)) as connection:
        connection.execute("create table sales (amount)")
    return Path(name)


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("ending", [".sqlite", ".DB", ".feather", ".png", ".py"])
def test_an_ending_that_names_another_format_is_refused(writer, ending):
    assert f"Cannot write {ending.lower()} files" in refusal(*WRITERS[writer], f"new{ending}")
    assert not Path(f"new{ending}").exists()


@pytest.mark.parametrize("writer", WRITERS)
def test_a_file_of_another_kind_is_never_written_over(writer):
    pd.read_csv(IRIS).to_parquet("table")
    fcm("assign", "run", IRIS, "-o", "book.xlsx")
    files = {
        database("warehouse"): "an SQLite database",
        Path("table"): "a Parquet file",
        Path("book.xlsx").rename("book"): "a workbook",
        written(Path("run/model.json").read_bytes(), "model"): "a cluster model",
        written('{\n  "name": "mine"\n}\n', "settings"): "a JSON file",
        written("#!/bin/sh\necho\n", "nightly"): "a script",
        written(bytes(range(256)), "blob"): "a binary file",
    }
    for path, kind in files.items():
        before = path.read_bytes()
        assert f"{path} is {kind}" in refusal(*WRITERS[writer], path)
        assert path.read_bytes() == before


def test_the_ending_does_not_vouch_for_the_content():
    for name in ("w.csv", "w.parquet", "w.xlsx"):
        assert "an SQLite database" in refusal("assign", "run", IRIS, "-o", database(name))
    for name in ("w.html", "w.png", "w.svg"):
        assert "an SQLite database" in refusal("report", "run", "-o", database(name))
    assert "plain text" in refusal(*WRITERS["rules"], written("my notes", "notes"))


@pytest.mark.parametrize(
    "command",
    [
        *((*WRITERS["csv"], name) for name in ("o.csv", "o.parquet", "o.xlsx", "o.2027-01-01")),
        *(("report", "run", "-o", f"o.{ending}") for ending in ("html", "png", "svg")),
        *((*WRITERS[writer], "o.json") for writer in ("rules", "summary", "log")),
    ],
    ids=lambda command: f"{command[-2]} {command[-1]}",
)
def test_a_command_replaces_its_own_output_and_an_empty_file(command):
    output = written("", command[-1])
    fcm(*command)
    fcm(*command)
    assert output.stat().st_size


def test_naming_is_refused_during_a_refit_and_works_once_that_is_dead():
    refit = ("fit", IRIS, *FOR_EVER, "--init", "run", "-o", "run", "--log", "job.jsonl")
    with running(*refit):
        wait_for(is_iterating)
        assert "would be lost" in refusal("name", "run", "0=setosa")
        assert "Cluster 0" in fcm("name", "run").stderr
    fcm("name", "run", "0=setosa")
    assert summary()["names"] == ["setosa", "", ""]


def rewrite_in_place(path):
    with path.open("r+b") as file:
        file.seek(path.stat().st_size // 2)
        file.write(file.read(1))


@pytest.mark.parametrize("change", [rewrite_in_place, lambda path: os.truncate(path, 50)])
@pytest.mark.parametrize("form", ["csv", "parquet", "feather"])
def test_assign_fails_when_its_input_is_rewritten_in_mid_run(form, change):
    table = pd.read_csv(IRIS).sample(600_000, replace=True, random_state=0, ignore_index=True)
    getattr(table, f"to_{form}")(
        data := Path(f"feed.{form}"), **({"row_group_size": 20_000} if form == "parquet" else {})
    )
    with running("assign", "run", data, "-q", "--threads", 1, stdout=subprocess.PIPE) as job:
        job.stdout.read(1000)  # the full pipe now holds the job back
        change(data)
        _, message = job.communicate()
    assert job.returncode == 1
    assert b"changed while it was being read" in message or b"is truncated" in message


@posix_only
def test_an_input_that_is_replaced_by_a_rename_is_read_whole_as_it_was():
    header, *rows = IRIS.read_text("utf-8").splitlines(keepends=True)
    data = written(header + "".join(rows) * 3000)
    with running("assign", "run", data, "-q", "--threads", 1, stdout=subprocess.PIPE) as job:
        first = job.stdout.read(1000)
        written(header, "next.csv").replace(data)
        assert ((first + job.stdout.read()).count(b"\n"), job.wait()) == (1 + 450_000, 0)
