"""Several files, a folder of them, or all in one pipe give what the same rows in one file do."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fcm_cli
from tests.helpers import CASES, PENGUINS, fcm, frame, native, program, refusal, saved, written

TABLE = pd.read_csv(PENGUINS)
WRITERS = {
    "csv": lambda table, path: table.to_csv(path, index=False),
    "de.csv": lambda table, path: table.to_csv(path, index=False, sep=";", decimal=","),
    "tsv.gz": lambda table, path: table.to_csv(path, index=False, sep="\t"),
    "parquet": lambda table, path: table.to_parquet(path, index=False),
    "feather": lambda table, path: table.reset_index(drop=True).to_feather(path),
    "jsonl": lambda table, path: table.to_json(path, orient="records", lines=True),
    "xlsx": lambda table, path: table.to_excel(path, index=False),
}


def parts(table=TABLE, endings=("csv",) * 3, folder="parts"):
    """The table cut into files. Every other one has its columns the other way round."""
    Path(folder).mkdir(exist_ok=True)
    paths = [f"{folder}/{9 + at}.{ending}" for at, ending in enumerate(endings)]
    for at, rows in enumerate(np.array_split(np.arange(len(table)), len(paths))):
        WRITERS[endings[at]](table.iloc[rows, :: -1 if at % 2 else 1], paths[at])
    return paths


def labels(*data):
    return fcm("fit", *data, "-k", 3, "--keep", "none", "--print", "memberships").stdout


@settings(max_examples=15)
@given(st.lists(st.sampled_from(list(WRITERS)), min_size=2, max_size=4))
def test_any_mix_of_formats_gives_the_result_of_one_file(endings):
    assert labels(*parts(endings=endings)) == labels(PENGUINS)


@pytest.mark.parametrize(
    "command",
    [
        ("init", "subtractive", "-k", 3),
        ("auto-k", "--max-k", 3, "--print", "memberships"),
        ("rules", "fit", "--target", "species", "-k", 3, "--tune", 0),
        ("assign", "run"),
        ("rules", "predict", "rules.json"),
    ],
    ids=lambda command: str(command[:2]),
)
def test_every_command_takes_files_or_a_folder(command):
    fcm_cli.fit(PENGUINS, 3, out="run", stability=False)
    fcm_cli.fit_rules(PENGUINS, "species", k=1, tune=0, out="rules.json")
    expected = fcm(*command, PENGUINS).stdout_bytes
    for data in parts(), ["parts"]:
        assert fcm(*command, *data).stdout_bytes.replace(b".0,", b",") == expected.replace(
            b"NA", b""
        ).replace(b".0,", b",")


def test_a_declared_category_of_whole_numbers_stays_one_across_files():
    table = pd.DataFrame({"shop": [1, 2, 90] * 8, "zone": [1, 1, 2, 90] * 6}).astype("category")
    table["a"] = np.arange(24) % 5 + 0.5
    found = fcm_cli.fit(parts(table, ("parquet", "feather")), 2).centers
    pd.testing.assert_frame_equal(found, fcm_cli.fit(table, 2).centers)


def test_python_takes_a_list_of_paths():
    run = fcm_cli.fit(list(map(Path, parts())), 3)
    pd.testing.assert_frame_equal(run.memberships, fcm_cli.fit(saved(TABLE), 3).memberships)
    with pytest.raises(fcm_cli.FcmError, match=r"would change the input .*10\.csv"):
        run.assign(PENGUINS, out="parts/10.csv")


def test_a_folders_other_files_are_named_and_not_read():
    parts()
    for name in ("notes.txt", "README", "_SUCCESS", "~$9.xlsx"):
        written("words", f"parts/{name}")
    done = fcm("fit", "parts", "-k", 3)
    unread = sorted(map(Path, ["parts/README", "parts/notes.txt"]))
    assert f"3, as one table; not read: {unread[0]}, {unread[1]}\n" in done.stderr


def test_a_folder_of_text_files_only():
    for path in parts():
        os.rename(path, path.replace(".csv", ".txt"))
    assert labels("parts") == labels(PENGUINS)


def test_wide_files_are_matched_by_name_too():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 120)).round(2)).add_prefix("v")
    for endings in ("csv", "csv", "parquet"), ("parquet", "csv"):
        assert labels(*parts(table, endings)) == labels(saved(table))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda t: t.drop(columns="sex"),
            "parts/11.csv does not fit parts/9.csv: it has no column 'sex'",
        ),
        (
            lambda t: t.assign(z=1),
            "parts/11.csv does not fit parts/9.csv: it also has the column 'z'",
        ),
        (
            lambda t: t.replace({39.5: "oops"}),
            "parts/11.csv, line 3, column 'bill_length_mm': 'oops'",
        ),
    ],
)
def test_a_file_that_does_not_fit_is_named(change, message):
    parts()
    saved(change(TABLE[:9]), "parts/11.csv")
    assert native(message) in refusal("fit", "parts", "-k", 3)


def test_names_match_in_another_case_and_a_file_may_have_no_rows():
    paths = parts()
    saved(pd.read_csv(paths[2]).rename(columns=str.upper), paths[2])
    assert labels(*paths, saved(TABLE[:0])) == labels(PENGUINS)
    assert "Cannot read gone.csv" in refusal("fit", *paths, "gone.csv", "-k", 3)


def test_each_files_total_is_found():
    paths = parts()
    for path in paths:
        written(Path(path).read_text("utf-8") + "Total,,,,,,,\n", path)
    message = refusal("fit", *paths, "-k", 3)
    assert "9.csv, line 117: 'Total'" in message
    assert "as --skip-footer" in message
    assert "every file" in message
    assert labels(*paths, "--skip-footer", 1) == labels(PENGUINS)


def test_percentages_in_two_forms_are_refused():
    text = CASES / "files/percent-export.csv"
    sheet = pd.read_excel(CASES / "files/percent-and-duration.xlsx")
    with pd.ExcelWriter("data.xlsx", engine="xlsxwriter") as writer:
        sheet[["share", "visits"]].to_excel(writer, index=False)
        writer.sheets["Sheet1"].set_column(0, 0, None, writer.book.add_format({"num_format": 9}))
    assert "percentages in 'share' another way" in refusal("fit", text, "data.xlsx", "-k", 2)


def test_a_file_that_changes_between_the_passes_is_refused():
    paths = parts()

    def rewrite(event):
        if getattr(event, "topic", "") == "scale":
            saved(TABLE[:5], paths[2])

    with pytest.raises(fcm_cli.FcmError, match=r"11\.csv changed while"):
        fcm_cli.fit(paths, 3, listen=rewrite)


def test_a_pipe_may_be_one_of_the_files():
    first, second, third = parts()
    options = ("-k", 3, "--keep", "none", "--print", "memberships")
    done = program("fit", first, "-", third, *options, input=Path(second).read_bytes())
    assert done.stdout.decode() == labels(PENGUINS)


@pytest.mark.parametrize(
    "options", [{}, {"encoding": "utf-8-sig", "quoting": 2}, {"index": True, "index_label": False}]
)
@pytest.mark.parametrize("n_columns", [2, 120])
def test_a_repeated_header_is_no_row(options, n_columns):
    table = pd.DataFrame(np.random.default_rng(0).random((30, n_columns))).add_prefix("v")
    joined = b""
    for rows in table[:12], table[12:13], table[13:]:
        rows.to_csv("part.csv", **{"index": False} | options)
        joined += Path("part.csv").read_bytes()
    assert labels(written(joined, "joined.csv")) == labels(saved(table))


def test_nor_is_it_in_a_single_column():
    assert labels(written("v\n1.5\n2.5\nv\n9.5\n", "a.csv")) == labels(
        written("v\n1.5\n2.5\n9.5\n")
    )


def test_a_second_header_in_another_order_is_refused():
    joined = written("".join(Path(path).read_text("utf-8") for path in parts()))
    assert "line 117: a second header" in refusal("fit", joined, "-k", 3)


def test_a_row_that_equals_a_header_of_numbers_stays():
    text = "0,1,2\n" + "1.5,2.5,9.5\n0,1,2\n7.5,0.5,3.5\n8.5,0.5,3.5\n"
    assert len(frame(fcm("fit", written(text), "-k", 2, "--print", "memberships"))) == 4


def test_an_empty_log_and_a_stored_index_stop_nothing():
    TABLE[100:].sample(frac=1).sort_index().to_parquet("b.parquet")
    files = [written("", "empty.jsonl"), saved(TABLE[:100]), "b.parquet"]
    assert labels(*files) == labels(PENGUINS)
    assert "not read: empty.jsonl (empty)" in fcm("fit", *files, "-k", 3).stderr


def test_each_file_has_its_own_decimal_mark():
    english, german = (
        written("x;y\n1.250;1.125\n2.500;2.250\n"),
        written("x;y\n1,5;1,1\n1.200,5;9,3\n", "de.csv"),
    )
    for files in (english, german), (german, english):
        assert sorted(fcm_cli.fit(files, 2).memberships.x) == [1.25, 1.5, 2.5, 1200.5]
