"""JSON lines in and out; TSV and gzip out."""

import gzip
import json
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fcm_cli
from fcm_cli.io.tables.batch import BATCH_ROWS
from tests.helpers import PENGUINS, fcm, frame, refusal, saved, written

BARE = ("-m", 2, "--scale", "none")


@pytest.fixture
def centers():
    return written("a\n0.5\n9.5\n", "centers.csv")


def as_lines(rows, name="data.jsonl"):
    return written("".join(json.dumps(row) + "\n" for row in rows), name)


def assigned(data, *options):
    written("a\n0.5\n9.5\n", "centers.csv")
    lines = fcm("assign", "centers.csv", data, *BARE, "--format", "jsonl", *options).stdout_bytes
    return list(map(json.loads, lines.splitlines()))


VALUES = [
    st.text(),
    st.booleans(),
    st.integers(-(2**62), 2**62),
    st.floats(-1e30, 1e30),
    st.dates().map(str),
    st.lists(st.text(), min_size=1),
    st.fixed_dictionaries({"at": st.datetimes().map(lambda at: at.isoformat(timespec="seconds"))}),
]


@settings(max_examples=40)
@given(st.sampled_from(VALUES).flatmap(lambda kind: st.lists(kind | st.none(), min_size=1)))
def test_values_pass_through_json_lines_unchanged(values):
    found = assigned(as_lines({"a": 1.5, 'the "x"': value} for value in values))
    assert [row['the "x"'] for row in found] == values


@pytest.mark.parametrize("chunk", [30, 10_000])
def test_keys_and_types_may_change_at_any_line(monkeypatch, chunk):
    monkeypatch.setattr("fcm_cli.io.formats.text.chunks.CHUNK_CHARS", chunk)
    rows = (
        [{"a": 1, "x": None}] * 9 + [{"x": 7, "a": 9.5}] * 9 + [{"a": 2, "x": "no", "late": True}]
    )
    found = assigned(as_lines(rows))
    assert [row["cluster"] for row in found] == [0] * 9 + [1] * 9 + [0]
    assert [(row["x"], row["late"]) for row in found[8:10] + found[-1:]] == [
        (None, None),
        ("7", None),
        ("no", True),
    ]
    assert len(assigned("data.jsonl", "--skip-footer", 4)) == 15


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"a": 1}\n\n{"a": 2\n', "line 3: '{\"a\": 2' is not a JSON object"),
        ('{"a": 1}\n\n{"a": "oops"}\n{"a": 7}\n', "line 3, column 'a': 'oops' is not a number"),
        ('[{"a": 1}, {"a": 2}]', "one object on each line"),
        ('{\n  "a": [1, 2]\n}', "one object on each line"),
        ("{}\n{}\n", "is empty"),
    ],
)
def test_a_bad_line_is_named(content, message):
    assert message in refusal("fit", written(content), "-k", 2)


def test_text_becomes_numbers_where_it_is_numbers():
    data = written("a;code;size\n1,5;007;NA\n9,25;12;1.250,5\n;13;<4\n")
    assert [(row["a"], row["code"], row["size"]) for row in assigned(data)] == [
        (1.5, "007", None),
        (9.25, "12", 1250.5),
        (None, "13", "<4"),
    ]


@pytest.mark.parametrize("ending", ["tsv", "csv.gz", "tsv.gz", "jsonl", "ndjson", "jsonl.gz"])
def test_each_ending_holds_the_same_table_and_is_replaced(ending, monkeypatch):
    monkeypatch.setattr("fcm_cli.io.results.memberships.MEMBERSHIPS_AT_ONCE", 300)
    data = saved(pd.read_csv(PENGUINS).assign(note='a\tb, "c"'))
    fcm_cli.fit(data, 3, out="run", stability=False)
    name, contents = f"out.{ending}", set()
    for _ in range(2):
        fcm("assign", "run", data, "-o", name)
        contents.add(Path(name).read_bytes())
    if "json" in ending:
        found = pd.read_json(name, lines=True, precise_float=True)
    else:
        found = pd.read_csv(name, sep="\t" if "tsv" in ending else ",")
    expected = frame(fcm("assign", "run", data))
    pd.testing.assert_frame_equal(
        found.drop(columns="outlier"), expected.drop(columns="outlier"), check_dtype=False
    )
    assert len(contents) == 1


def test_files_of_other_kinds_are_not_replaced(centers):
    data = saved({"a": [1.5]})
    written(gzip.compress(b"SQLite format 3\0"), "out.csv.gz")
    assert "is an SQLite database in gzip" in refusal(
        "assign", centers, data, *BARE, "-o", "out.csv.gz"
    )
    fcm("assign", centers, data, *BARE, "--log", "log.jsonl")
    assert "is a log" in refusal("assign", centers, data, *BARE, "-o", "log.jsonl")
    assert "Cannot write .gz" in refusal("assign", centers, data, *BARE, "-o", "out.tar.gz")
    assert "Cannot write .csv" in refusal(
        "assign", centers, data, *BARE, "-o", "o.csv", "--format", "tsv"
    )


def test_a_run_in_json_lines_is_explained_as_one_in_csv():
    for form in "csv", "jsonl":
        fcm("fit", PENGUINS, "-k", 3, "-o", "run", "--format", form)
        assert [path.name for path in Path("run").glob("memberships.*")] == [f"memberships.{form}"]
        Path(f"{form}.txt").write_text(fcm("explain", "run").stdout, encoding="utf-8")
        assert fcm_cli.load("run").memberships.cluster.value_counts().sum() == 342
    assert Path("csv.txt").read_text("utf-8") == Path("jsonl.txt").read_text("utf-8")


def test_long_ids_and_late_codes_keep_their_digits():
    ids = [12345678901234567890, 12345678901234567891]
    assert [int(row["id"]) for row in assigned(as_lines({"a": 1, "id": n} for n in ids))] == ids
    data = written("a,version\n" + "1,1.5\n" * BATCH_ROWS + "1,1.10\n")
    assert [row["version"] for row in assigned(data)[-2:]] == [1.5, "1.10"]
