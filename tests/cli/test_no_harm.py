"""No default loses a user's file, or shows rows to those who could not read them."""

import json
import os
import stat
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

import fcm_cli
from fcm_cli.core.machine import IS_WINDOWS
from tests.helpers import IRIS, IS_ROOT, contents, fcm, program, refusal, saved, workbook, written
from tests.images.scenes import coloured, png

ROWS = pd.read_csv(IRIS)


@pytest.fixture
def run():
    fcm("fit", IRIS, "-k", 3, "-o", "run")
    return "run"


def of_two_sheets(run):
    workbook("book.xlsx", prices=[[1, 2]], costs=[[3, 4]])


def of_one_sheet(run):
    ROWS.to_excel("book.xlsx", engine="openpyxl")


def of_results_with_a_note(run):
    fcm("assign", run, IRIS, "-o", "book.xlsx")
    book = openpyxl.load_workbook("book.xlsx")
    book.active["Z1"] = "ask about this one"
    book.save("book.xlsx")


@pytest.mark.parametrize("make", [of_two_sheets, of_one_sheet, of_results_with_a_note])
def test_a_user_s_workbook_is_not_replaced(make, run):
    make(run)
    before = Path("book.xlsx").read_bytes()
    for command in (("assign", run, IRIS), ("init", "subtractive", IRIS)):
        assert "another program has saved" in refusal(*command, "-o", "book.xlsx")
    assert Path("book.xlsx").read_bytes() == before


def test_a_workbook_of_earlier_results_is_replaced(run):
    for data in (IRIS, saved(ROWS[::2])):
        fcm("assign", run, data, "-o", "book.xlsx")
    assert openpyxl.load_workbook("book.xlsx").active.max_row == 1 + 75


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("events.jsonl", '{"event": "end", "a": 1}\n{"event": "start", "a": 2}\n'),
        ("table.txt", "a\tb\n1\t2\n"),
        ("iris.data", "1 2\n3 4\n"),
        ("user.log.jsonl", '{"a": 1}\n'),
    ],
)
def test_the_log_is_not_appended_to_data(name, content):
    assert "may hold data" in refusal("fit", IRIS, "-k", 2, "--log", written(content, name))
    assert Path(name).read_text("utf-8") == content


def test_the_log_is_appended_to_other_logs():
    fcm("fit", IRIS, "-k", 2, "--log", "own.jsonl")
    own = Path("own.jsonl").read_text("utf-8")
    for name, content in {"own.jsonl": own, "cron.log": "up\n", "cron.out": f"up\n{own}"}.items():
        fcm("fit", IRIS, "-k", 2, "--log", written(content, name))
        assert Path(name).read_text("utf-8").startswith(content + '{"event": "start"')


@pytest.fixture
def _usual_umask():
    if IS_WINDOWS:
        pytest.skip("files have no modes")
    earlier = os.umask(0o022)
    yield
    os.umask(earlier)


def modes(*paths):
    return {stat.S_IMODE(Path(path).stat().st_mode) for path in paths}


@pytest.mark.usefixtures("_usual_umask")
@pytest.mark.parametrize(("given", "made"), [(0o600, 0o600), (0o640, 0o640), (0o444, 0o644)])
def test_a_new_file_of_rows_is_no_more_readable_than_its_input(given, made):
    (data := saved(ROWS)).chmod(given)
    fcm("fit", data, "-k", 3, "-o", "run", "--trace", "steps.png")
    fcm("assign", "run", data, "-o", "labelled.csv", "--summary", "figures.json")
    fcm("report", "run", "-o", "report.html")
    fcm("init", "subtractive", data, "-o", "peaks.csv")
    fcm("rules", "fit", data, "--target", "petal_width", "-k", 2, "-o", "rules.json")
    fcm("rules", "predict", "rules.json", data, "-o", "predicted.csv")
    fcm_cli.load("run").save("copy")
    rows = ["run/memberships.csv", "run/sample.csv", "copy/memberships.csv", "copy/sample.csv"]
    assert modes(*rows, "labelled.csv", "predicted.csv", "peaks.csv") == {made}
    assert modes("steps.png", "report.html") == {made}
    assert modes("run/model.json", "run/summary.json", "rules.json", "figures.json") == {0o644}
    fcm("assign", "run", IRIS, "-o", "public.csv")
    assert modes("public.csv") == {0o644}


@pytest.mark.usefixtures("_usual_umask")
def test_a_private_part_image_or_redirection_counts_and_a_pipe_does_not(run):
    Path("parts").mkdir()
    saved(ROWS, "parts/a.csv")
    (private := saved(ROWS, "parts/b.csv")).chmod(0o600)
    fcm("assign", run, "parts", "-o", "parts.csv")
    with private.open() as stdin:
        program("assign", run, "-", "-o", "redirected.csv", stdin=stdin)
    program("assign", run, "-", "-o", "piped.csv", input=private.read_bytes())
    (image := png(coloured())).chmod(0o600)
    fcm("fit", image, "-k", 3, "-o", "maps")
    assert modes("parts.csv", "redirected.csv", "maps/labels.png", "maps/preview.npz") == {0o600}
    assert modes("piped.csv") == {0o644}


@pytest.mark.usefixtures("_usual_umask")
@pytest.mark.skipif(not IS_ROOT, reason="only root can give a file to any group")
def test_what_another_group_may_read_is_not_shown_to_ours(run):
    (data := saved(ROWS)).chmod(0o640)
    os.chown(data, -1, os.getegid() + 1)
    fcm("assign", run, data, "-o", "labelled.csv")
    assert modes("labelled.csv") == {0o600}


FEEDS = {
    "a bare header": ROWS[:0],
    "an empty column": ROWS.assign(petal_length=None),
    "another unit": ROWS.assign(petal_length=100 * ROWS.petal_length),
}


@pytest.mark.parametrize("feed", FEEDS)
@pytest.mark.parametrize("command", [("assign", "run"), ("rules", "predict", "rules.json")])
def test_under_the_gate_broken_rows_replace_no_earlier_output(feed, command, run):
    fcm("rules", "fit", IRIS, "--target", "petal_width", "-k", 2, "-o", "rules.json")
    data, gate = saved(FEEDS[feed]), ("--fail-on-drift", "-o", "scores.csv")
    fcm(*command, data, *gate, code=3)
    assert len(pd.read_csv("scores.csv")) == len(FEEDS[feed])
    fcm(*command, IRIS, *gate)
    good = contents(".")
    assert len(pd.read_csv("scores.csv")) == len(ROWS)
    assert "scores.csv is left as it was" in fcm(*command, data, *gate, "-q", code=3).stderr
    assert contents(".") == good
    fcm(*command, data, "-o", "scores.csv")
    assert len(pd.read_csv("scores.csv")) == len(FEEDS[feed])


def test_rows_that_have_only_moved_are_written(run):
    fcm(
        "assign", run, saved(ROWS[100:]), "--fail-on-drift", "-o", written("a\n", "out.csv"), code=3
    )
    assert len(pd.read_csv("out.csv")) == 50


def test_the_summary_tells_why_the_earlier_output_stays(run):
    options = "--fail-on-drift", "--summary", "why.json", "-o", written("a\n1\n", "scores.csv")
    fcm("assign", run, saved(ROWS[:0]), *options, code=3)
    assert json.loads(Path("why.json").read_text("utf-8"))["drift"][0]["kind"] == "rows"
