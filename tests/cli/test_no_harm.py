"""No default loses a user's file, or shows rows to those who could not read them."""

from pathlib import Path

import openpyxl
import pandas as pd
import pytest

from tests.helpers import IRIS, fcm, refusal, saved, workbook, written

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
    assert len(pd.read_excel("book.xlsx", engine="calamine")) == 75


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("events.jsonl", '{"event": "end", "a": 1}\n{"event": "start", "a": 2}\n'),
        ("table.txt", "a\tb\n1\t2\n"),
        ("iris.data", "1 2\n3 4\n"),
        ("user.logins", "a,b\n1,2\n"),
    ],
)
def test_the_log_is_not_appended_to_data(name, content):
    assert "may hold data" in refusal("fit", IRIS, "-k", 2, "--log", written(content, name))
    assert Path(name).read_text() == content


def test_the_log_is_appended_to_other_logs():
    fcm("fit", IRIS, "-k", 2, "--log", "own.jsonl")
    own = Path("own.jsonl").read_text()
    for name, content in {"own.jsonl": own, "cron.log": "up\n", "cron.out": f"up\n{own}"}.items():
        fcm("fit", IRIS, "-k", 2, "--log", written(content, name))
        assert Path(name).read_text().startswith(content + '{"event": "start"')
