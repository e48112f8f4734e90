"""Files as forms, logs and other programs write them."""

import json
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

from tests.helpers import (
    CASES,
    IRIS_ROWS,
    fcm,
    frame,
    posix_only,
    refusal,
    saved,
    summary,
    words_of,
    written,
)

TABLES = CASES / "tables"
IRIS = pd.DataFrame(IRIS_ROWS, columns=list("abcd"))


def json_lines(rows):
    return written("".join(f"{json.dumps(row)}\n" for row in rows), "data.jsonl")


def centers(*arguments):
    return frame(fcm("fit", *arguments, "-k", 2)).to_numpy().tolist()


def test_a_header_may_begin_with_a_hash_and_repeat_a_name():
    fcm("fit", TABLES / "hash-header.csv", "-k", 2, "-o", "run")
    assert summary()["rows"] == 60
    assert summary()["columns"] == ["Where do you work?", "Your level", "Tool"]
    assert "Other,Your level,Other.1" in Path("run/memberships.csv").read_text("utf-8")


def test_values_inside_objects_are_features():
    data = json_lines({"m": {"a": a, "n": {"b": b}}, "c": c, "d": d} for a, b, c, d in IRIS_ROWS)
    fcm("fit", data, "-k", 2, "-o", "run", "--scale", "none")
    assert summary()["columns"] == ["m.a", "m.n.b", "c", "d"]
    assert pd.read_csv("run/sample.csv").iloc[:, 1:].to_numpy().tolist() == IRIS_ROWS.tolist()


@pytest.mark.parametrize(
    "other",
    [
        lambda at: {"id": 2**53 + 1 + 2 * at if at else 1.5},
        lambda at: {f"user{at}": 1},
        lambda at: [{"id": 2**70 + at}, 0.5],
        lambda at: {"name": f"é{at}"} if at else "{not an object",
    ],
)
def test_objects_come_out_as_they_came(other):
    rows = [{"a": a, "b": b, "o": other(at)} for at, (a, b) in enumerate(IRIS_ROWS[:, 2:])]
    fcm("fit", json_lines(rows), "-k", 2, "-o", "run")
    assert summary()["columns"] == ["a", "b"]
    lines = fcm("assign", "run", "data.jsonl", "--format", "jsonl").stdout.splitlines()
    found = [json.loads(line) for line in lines]
    assert list(found[1])[:4] == ["a", "b", "o", "cluster"]
    if isinstance(rows[0]["o"], str):  # a column of mixed types is text
        found = [found[0], *({"o": json.loads(row["o"])} for row in found[1:])]
    assert [row["o"] for row in found] == [row["o"] for row in rows]


def test_empty_objects_late_in_a_file_do_not_drop_their_columns(monkeypatch):
    monkeypatch.setattr("fcm_cli.io.formats.text.chunks.CHUNK_CHARS", 200)
    rows = [{"m": {"a": a} if at < 130 else {}, "b": b} for at, (a, b, *_) in enumerate(IRIS_ROWS)]
    fcm("fit", json_lines(rows), "-k", 2, "-o", "run")
    assert summary()["columns"] == ["m.a", "b"]


def test_a_long_id_beside_a_fraction_is_not_rounded():
    ids = [1.5, *range(2**53 + 1, 2**53 + 150)]
    data = json_lines({"id": each, "a": a} for each, a in zip(ids, IRIS.a, strict=True))
    result = fcm("fit", data, "-k", 2, "--print", "memberships")
    assert list(frame(result, dtype=str).id) == list(map(str, ids))


def test_lines_of_lists_are_rows():
    assert centers(json_lines(IRIS_ROWS.tolist())) == centers(
        written(IRIS.to_csv(index=False, header=False))
    )
    assert "line 2" in refusal("fit", json_lines([[1.5, 2], {"a": 1}]), "-k", 2)


def test_formulas_without_values_are_refused():
    assert "cell C2 of sheet 'Sheet' has a formula but no value" in refusal(
        "fit", TABLES / "formulas.xlsx", "-k", 2
    )


def test_a_formula_is_found_in_a_row_that_spans_reads(monkeypatch):
    monkeypatch.setattr("fcm_cli.io.formats.sheet_xml.READ_BYTES", 16)
    assert "cell C2" in refusal("fit", TABLES / "formulas.xlsx", "-k", 2)


def test_only_the_chosen_sheet_must_have_its_values():
    book = openpyxl.Workbook()
    book.active.append(["=1+1"])
    sheet = book.create_sheet("rows")
    for row in [list("abcd"), *IRIS_ROWS.tolist()]:
        sheet.append(row)
    book.save("data.xlsx")
    assert centers("data.xlsx", "--sheet", "rows") == centers(saved(IRIS))


def test_a_far_cell_is_refused_by_its_name():
    assert "cell CB1000000" in refusal("fit", TABLES / "farcell.xlsx", "-k", 2)


@pytest.mark.parametrize(
    ("name", "note", "column"), [("units.csv", "mm", "b"), ("mostly-flagged.tsv", "b", "2020")]
)
def test_numbers_with_notes_are_pointed_to_strip(name, note, column):
    assert f"--strip '{note}'" in fcm("fit", TABLES / name, "-k", 2, "-q").stderr
    assert column in frame(fcm("fit", TABLES / name, "-k", 2, "--strip", note))


def test_parts_that_differ_in_a_type_name_the_column():
    for name, zone in (("utc", "UTC"), ("naive", None)):
        IRIS.assign(seen=pd.Timestamp("2024-01-01", tz=zone)).to_parquet(f"{name}.parquet")
    assert "column 'seen' is timestamp" in refusal("fit", "utc.parquet", "naive.parquet", "-k", 2)


def test_the_command_of_a_run_takes_odd_names():
    saved(IRIS.rename(columns={"a": "line\nbreak"}), "-d.csv")
    fcm("fit", "-k", 2, "-o", "run", "--", "-d.csv")
    command = fcm("explain", "run", "--methods").stdout.splitlines()[-1]
    assert fcm(*words_of(command)[1:]).stdout == Path("run/centers.csv").read_text("utf-8")


@pytest.mark.parametrize(
    "link", [pytest.param(Path.symlink_to, marks=posix_only), Path.hardlink_to]
)
def test_a_link_to_another_part_counts_once(link):
    Path("parts").mkdir()
    link(Path("parts/latest.csv"), saved(IRIS, "parts/may.csv").absolute())
    fcm("fit", "parts", "-k", 2, "-o", "run")
    assert summary()["rows"] == 150


def test_a_text_file_beside_the_tables_is_warned_of():
    Path("parts").mkdir()
    saved(IRIS, "parts/may.csv")
    written("", "parts/chart.png")
    assert fcm("fit", "parts", "-k", 2, "-q").stderr == ""
    saved(IRIS, "parts/june.txt")
    assert "june.txt" in fcm("fit", "parts", "-k", 2, "-q").stderr


def test_an_id_with_a_letter_has_no_unit():
    table = IRIS.assign(family=[*map(str, range(1, 150)), "136A"])
    assert fcm("fit", saved(table), "-k", 2, "-q").stderr == ""
