"""Text tables as people save them: the clean file's numbers, or a message that names the cause."""

import bz2
import csv
import gzip
import io
import lzma
import os
import re
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from fcm_cli.core.errors import FcmError
from fcm_cli.core.events import ignore
from fcm_cli.core.options import ColumnOptions, ReadOptions
from fcm_cli.io.columns.ranks import Ranking
from fcm_cli.io.columns.reader import FeatureReader
from fcm_cli.io.columns.select import select
from fcm_cli.io.formats.open import open_table
from fcm_cli.io.formats.text import chunks, delimited
from fcm_cli.io.tables.batch import BATCH_ROWS
from tests.helpers import IRIS, PENGUINS, fcm, frame, refusal, saved, written


def read(content, **settings):
    with open_table(str(written(content)), ReadOptions(**settings), reread=True) as table:
        selection = select(table, ColumnOptions(), Ranking(()), ignore)
        reader = FeatureReader.from_selection(table, selection, "partial")
        return list(selection.names), np.vstack(list(map(reader.values, table.batches())))


def each_line(change):
    return lambda text: "".join(f"{change(line)}\n" for line in text.splitlines())


def after_line(number, extra):
    def change(text):
        lines = text.splitlines(keepends=True)
        return "".join([*lines[:number], extra, *lines[number:]])

    return change


def quoted(line):
    return '"' + line.replace(",", '","') + '"'


def r_table(text):
    header, *rows = (quoted(line).replace(",", " ") for line in text.splitlines())
    return "\n".join([header, *(f'"{number}" {row}' for number, row in enumerate(rows, 1))])


def zipped(text):
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        archive.writestr("export/table.csv", text)
        archive.writestr("__MACOSX/._table.csv", "")
    return out.getvalue()


SAME = {
    "semicolons": lambda t: t.replace(",", ";"),
    "tabs": lambda t: t.replace(",", "\t"),
    "pipes": lambda t: t.replace(",", "|"),
    "aligned": each_line(lambda line: "".join(f"{cell:>22}" for cell in line.split(","))),
    "decimal commas": lambda t: t.replace(",", ";").replace(".", ","),
    "quoted decimal commas": lambda t: each_line(quoted)(t).replace(".", ","),
    "BOM": lambda t: "\ufeff" + t,
    "CRLF": lambda t: t.replace("\n", "\r\n"),
    "CR": lambda t: t.replace("\n", "\r"),
    "CRCRLF": lambda t: t.replace("\n", "\r\r\n"),
    "no last newline": str.rstrip,
    "blank rows": after_line(5, "\n  \n"),
    "blank under the header": after_line(1, "\n"),
    "separator rows below": lambda t: t + ("," * t.split("\n")[0].count(",") + "\n") * 3,
    "title": lambda t: "Field survey, spring 2024\n\n" + t,
    "padded title": lambda t: "DataProfile" + ("," * t.split("\n")[0].count(",") + "\n") * 2 + t,
    "metadata": lambda t: "# Exported: 2024-05-01\nRows,150\n" + t,
    "sep line": lambda t: "sep=;\n" + t.replace(",", ";"),
    "trailing separator": each_line(lambda line: line + ","),
    "trailing separator in rows": lambda t: t.replace("\n", ",\n").replace(",\n", "\n", 1),
    "trailing separator in header": lambda t: t.replace("\n", ",\n", 1),
    "quoted": each_line(quoted),
    "quoted and spaced": lambda t: each_line(quoted)(t).replace('","', '", "'),
    "padded": lambda t: t.replace(",", " , "),
    "empty for NA": lambda t: t.replace("NA", ""),
    "NaN for NA": lambda t: t.replace("NA", "NaN"),
    "pandas index": lambda t: pd.read_csv(io.StringIO(t)).to_csv(),
    "R row names": r_table,
    "question marks for NA": lambda t: t.replace("NA", "?"),
    "database nulls": lambda t: t.replace("NA", "\\N"),
    "comma and space": lambda t: t.replace(",", ", "),
    "bz2": lambda t: bz2.compress(t.encode()),
    "xz": lambda t: lzma.compress(t.encode()),
    "zip": zipped,
    "gzip": lambda t: gzip.compress(t.encode()),
    "zstd": lambda t: pa.compress(t.encode(), "zstd", asbytes=True),
}


@pytest.mark.parametrize("way", ["plain", "small chunks", "as if wide"])
@pytest.mark.parametrize("sample", [IRIS, PENGUINS], ids=lambda path: path.stem)
@pytest.mark.parametrize("name", SAME)
def test_the_same_numbers_as_the_clean_file(name, sample, way, monkeypatch):
    if way == "as if wide":
        monkeypatch.setattr(delimited, "WIDE_COLUMNS", 1)
    if way == "small chunks":
        monkeypatch.setattr(chunks, "CHUNK_CHARS", 333)
    expected = pd.read_csv(sample).select_dtypes("number").drop(columns="year", errors="ignore")
    names, values = read(SAME[name](sample.read_text("utf-8")))
    assert names == list(expected)
    assert_array_equal(values, expected)


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ("1.5,2\n3,4\n9,1\n", "x1 x2", [[1.5, 2], [3, 4], [9, 1]]),
        ("a,1.5\nb,7\n", "x2", [[1.5], [7]]),
        ("NA,NA\n1,5\n7,2\n", "x1 x2", [[np.nan, np.nan], [1, 5], [7, 2]]),
        ("1.5,NA\n3,4\n9,1\n", "x1 x2", [[1.5, np.nan], [3, 4], [9, 1]]),
        ("1\n2\n9\n10\n", "x1", [[1], [2], [9], [10]]),
        ("value\n1\n\n9\n", "value", [[1], [9]]),
        ("body mass\n1,5\n9,25\n", "body mass", [[1.5], [9.25]]),
        ("Title\n\nv\n1\n9\n", "v", [[1], [9]]),
        ("a,b\n1,5\n,\n7,2\n", "a b", [[1, 5], [np.nan, np.nan], [7, 2]]),
        ("name,Na\nx,1\ny,9\n", "Na", [[1], [9]]),
        ("x,,\ny,1,5\nz,7,2\n", "x2 x3", [[np.nan, np.nan], [1, 5], [7, 2]]),
        (
            "Sales,,\nYear,2024,\n,,\nname,a,b\nx,1,5\ny,7,2\nz,3,3\n",
            "a b",
            [[1, 5], [7, 2], [3, 3]],
        ),
        ('a,b\n"$1,200",5%\n($0),0\n', "a b", [[1200, 5], [0, 0]]),
        ("a;b\n1.200 €;(3,5)\n950 €;2\n", "a b", [[1200, -3.5], [950, 2]]),
        ("a,b\n<0.5,.\n<0.5,#NULL!\n3,4\n", "a b", [[0.25, np.nan], [0.25, np.nan], [3, 4]]),
        ('v\n1\n""\n9\n""\n', "v", [[1], [np.nan], [9], [np.nan]]),
        ("#size,b\n1,5\n7,2\n", "#size b", [[1, 5], [7, 2]]),
        ("PAR1,b\n1,5\n7,2\n", "PAR1 b", [[1, 5], [7, 2]]),
        ("a,b\n1,5\n", "a b", [[1, 5]]),
        ("0,1\n1.5,2.5\n7.5,0.5\n", "0 1", [[1.5, 2.5], [7.5, 0.5]]),
        ("# a,b\n1.5,2\n7,0\n", "a b", [[1.5, 2], [7, 0]]),
        ("# a b\n1.5 2\n7 0\n", "a b", [[1.5, 2], [7, 0]]),
        ("name,2019,size\nx,1.5,3\ny,2.5,9\n", "2019 size", [[1.5, 3], [2.5, 9]]),
        ("a;b\n1.234,5;2\n7,25;−3\n", "a b", [[1234.5, 2], [7.25, -3]]),
        ('a,b\n"1,234.5",2\n7,"3,000"\n', "a b", [[1234.5, 2], [7, 3000]]),
        ("a;b\n1\u00a0234,5;2\n7;3\n", "a b", [[1234.5, 2], [7, 3]]),
        ('size,note\n1,5" pipe\n7,6" pipe\n', "size", [[1], [7]]),
        ("kind,a\ntotal,1\npart,7\ntotal,3\n", "a", [[1], [7], [3]]),
        ("a;b\n1,250;2,125\n7,375;3,000\n", "a b", [[1.25, 2.125], [7.375, 3]]),
    ],
)
def test_small_layouts(text, names, rows):
    found, values = read(text)
    assert " ".join(found) == names
    assert_array_equal(values, rows)


ROWS = "".join(f"r{n},{n * 7 % 11}.5,{n * 5 % 13}\n" for n in range(12))
CLEAN = "name,a,b\n" + ROWS

REFUSED = {
    "encoding": (
        (CLEAN + "café,1,2\n").encode("cp1252"),
        r"line 14: .*--encoding",
        "--encoding cp1252",
    ),
    "UTF-16": (CLEAN.encode("utf-16"), r"line 1: .*--encoding utf-16", "--encoding utf-16"),
    "thousands": (
        CLEAN + 'x,"1,234",2\n',
        r"line 14, column 'a': '1,234' .*--thousands ','",
        "--thousands ,",
    ),
    "thousands points": (
        "a;b\n950;3\n1.234;9\n12;4\n",
        r"line 3, column 'a': '1.234' .*--thousands",
        "--thousands .",
    ),
    "stray text": (
        after_line(3, "x,oops,2\n")(CLEAN),
        r"line 4, column 'a': 'oops' is not a number.*--exclude",
        "--exclude a",
    ),
    "placeholder": ("a,b\n-,1\n-,7\n-,3\n2,9\n", r"line 2, column 'a': '-'", "--exclude a"),
    "two currencies": (
        "a,b\n$1.50,1\n€7.25,7\n$3.00,3\n",
        r"line 3, column 'a': '€7.25' is in €, and the cells above in \$",
        "--exclude a",
    ),
    "percent and share": ("a,b\n5%,1\n0.5,7\n9%,3\n", r"line 3, column 'a': '0.5' has no %", None),
    "stray in a first row": ("1.5x\n2.5\n9.5\n7.5\n", r"line 1: .*--header or --no-header", None),
    "stray beside a whole number": (
        "5,3.5o\n" + "4.9,3.1\n6.2,2.5\n" * 4,
        r"line 1: .*--header",
        None,
    ),
    "hours over counts": (
        "0,2,6,12,24\n" + "".join(f"{n},30,{n * 7 % 5},20,{n * 5}\n" for n in range(9)),
        r"line 1: .*--header or --no-header",
        "--header",
    ),
    "image": (b"GIF89a\x01\0\x01\0", r"is a GIF, .* image", None),
    "NumPy": (b"\x93NUMPY\x01\0v\0", r"cannot be read as an array", None),
    "SPSS": (b"$FL2@(#) SPSS DATA FILE" + b" " * 41 + b"\2\0\0\0", r"SPSS", None),
    "encrypted Parquet": (b"PARE\x15\0\0", r"encrypted Parquet", None),
    "truncated xz": (lzma.compress(CLEAN.encode())[:-12], r"xz archive is truncated", None),
    "infinity": (CLEAN + "x,1,-Inf\n", r"line 14, column 'b': '-Inf' is infinite", "--exclude b"),
    "too large": (CLEAN + "x,1,1e200\n", r"line 14, column 'b': '1e200' is past the limit", None),
    "short row": (after_line(3, "x,1\n")(CLEAN), r"line 4: 2 cells where the table has 3", None),
    "short first row": (
        after_line(1, "x,1\n")(CLEAN),
        r"line 2: 2 cells where the table has 3",
        None,
    ),
    "long row": (after_line(3, "x,1,5,2\n")(CLEAN), r"line 4: 4 cells where the table has 3", None),
    "all rows long": (
        "a,b\n1.5,2,3\n4.5,5,6\n2.5,1,1\n",
        r"line 2: 3 cells where the table has 2",
        None,
    ),
    "unclosed quote": (after_line(3, '"x,1,2\n')(CLEAN), r"line 4: an unclosed quote", None),
    "two unclosed quotes": (
        after_line(3, '"x,1,2\n')(CLEAN) + '"y,1,2\n',
        r"line 4: an unclosed quote",
        None,
    ),
    "after a long cell": (CLEAN + '"two\nlines",1,2\n\nx,bad,2\n', r"line 17, column 'a'", None),
    "truncated gzip": (gzip.compress(CLEAN.encode())[:-12], r"gzip archive is truncated", None),
    "truncated zstd": (
        pa.compress(CLEAN.encode(), "zstd", asbytes=True)[:-9],
        r"zstd archive is truncated",
        None,
    ),
    "duplicate names": (
        "name,a,a \n" + ROWS,
        r"duplicate name 'a', in columns 2 and 3",
        "--skip-rows 1 --no-header",
    ),
    "units": (
        after_line(1, ",mm,kg\n")(CLEAN),
        r"line 2, column 'a': 'mm' .*units.*--skip-under-header",
        "--skip-under-header 1",
    ),
    "total": (CLEAN + "Total,66,70\n", r"line 14: .*'Total'.*--skip-footer", "--skip-footer 1"),
    "total above a note": (
        CLEAN + "Total,66,70\nSource: us,,\n",
        r"line 14: .*'Total'.*--skip-footer",
        "--skip-footer 2",
    ),
    "unlabelled total": (
        "a,b\n1,2\n8,9\n1,3\n9,9\n19,23\n",
        r"sum of the others",
        "--skip-footer 1",
    ),
    "footer": (CLEAN + "\nSource: us\n\n", r"line 15: 1 cell .*--skip-footer", "--skip-footer 1"),
    "years as names": ("name,2019,2020\n" + ROWS, r"line 1: .*--header or --no-header", "--header"),
    "text in a first row": (
        "1.5,oops,3.5\n" + ROWS.replace("r", ""),
        r"line 1: .*--header or --no-header",
        None,
    ),
    "empty": ("", r"is empty", None),
    "blank": ("\n \n", r"is empty", None),
    "header only": ("a,b\n", r"header but no rows", None),
    "text only": ("a,b\nx,y\n", r"no numeric column", None),
    "workbook": (b"PK\x03\x04rest", r"Excel workbook.*CSV", None),
    "huge cell": (CLEAN + "x" * (1 << 21) + ",1,2\n", r"line 14: .*limit", None),
    "huge line": ("x" * (1 << 25), r"line past the limit", None),
    "too wide": ("1," * 30_000 + "1\n", r"20,000", None),
}


@pytest.mark.parametrize("name", REFUSED)
def test_the_message_names_the_cause_and_its_option_works(name):
    content, pattern, remedy = REFUSED[name]
    assert re.search(rf"data\.csv.*{pattern}", refusal("fit", written(content), "-k", 2))
    if remedy:
        assert len(frame(fcm("fit", "data.csv", "-k", 2, *remedy.split()))) == 2


def test_a_stray_cell_late_in_a_long_file_is_found():
    data = saved(np.random.default_rng(0).random((150_000, 2)))
    with data.open("a") as file:
        file.write("0.5,oops\n0.5,0.5\n")
    assert "line 150002, column 'v1': 'oops'" in refusal("fit", data, "-k", 2)


def test_a_column_that_starts_empty_is_still_a_feature():
    names, values = read("a,b,c\n" + "1.5,,\n" * BATCH_ROWS + "2,7,\n")
    assert (names, values[-1].tolist()) == (["a", "b"], [2, 7])


def test_cells_pass_through_as_typed():
    notes = ["007", "NA", "", 'say "hi"', "two\r\nlines", " padded ", "Київ 東京", "a,b", "=1+1"]
    rows = [[note, str(1234567890123456789 + 7 * n), f"{n * n}.50"] for n, note in enumerate(notes)]
    with open("data.csv", "w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([["note", "order_id", "distance"], *rows])
    output = fcm("fit", "data.csv", "-k", 2, "--print", "memberships").stdout_bytes.decode()
    header, *found = csv.reader(io.StringIO(output, newline=""))
    assert header[:5] == ["note", "order_id", "distance_input", "cluster", "membership"]
    assert [row[:3] for row in found] == rows


@pytest.mark.parametrize(
    ("column", "values", "is_feature"),
    [
        *(
            (name, [5, 90, 2, 31], False)
            for name in (
                "id",
                "CustomerID",
                "user_id",
                "Sample Number",
                "Unnamed: 0",
                "index",
                "year",
            )
        ),
        *(
            (name, [5, 90, 2, 31], True)
            for name in (
                "paid",
                "heat_index",
                "Mach number",
                "income_per_year",
                "distance",
                "cluster",
                "years",
            )
        ),
        ("birth_year", [1990, 1975, 2001, 1990], False),
        ("n", [11, 12, 13, 14], False),
        ("n", [10, 12, 14, 16], True),
    ],
)
def test_default_columns(column, values, is_feature):
    names, _ = read(pd.DataFrame({column: values, "size": [1.5, 7, 2, 9]}).to_csv(index=False))
    assert names == [column] * is_feature + ["size"]


def test_the_last_numeric_column_is_never_skipped():
    assert read("id,name\n1,a\n2,b\n3,c\n")[0] == ["id"]


def test_an_earlier_result_is_no_feature():
    names, _ = read(fcm("fit", IRIS, "-k", 3, "--print", "memberships").stdout)
    assert names == list(pd.read_csv(IRIS))[:4]


def test_what_the_first_batch_leaves_open_is_not_guessed_later():
    late_mark = written("a;b\n" + "950;4\n12;7\n" * BATCH_ROWS + "3.500;4\n")
    where = f"line {2 * BATCH_ROWS + 2}, column 'a'"
    assert f"{where}: '3.500' is ambiguous" in refusal("fit", late_mark, "-k", 2)
    late_numbers = written("a,c\n5,pending\n" + "7,\n" * BATCH_ROWS + "9,3\n" * 100)
    assert "line 2, column 'c': 'pending'" in refusal("fit", late_numbers, "-k", 2)


def test_guesses_about_the_layout_are_said():
    said = fcm("fit", written("# Title\n\n1,5;2\n7,5;9\n3;3\n"), "-k", 2).stderr
    assert all(option in said for option in ("--skip-rows", "--header", "--decimal"))
    fcm("fit", "data.csv", "-k", 2, "--decimal", ",", "--thousands", ",", code=2)


def test_a_decimal_comma_that_is_asked_for_is_no_delimiter():
    assert read("1,1\n8,3\n", decimal=",")[1].tolist() == [[1.1], [8.3]]


@pytest.mark.parametrize(
    "names", ["400.5,402.5,404.5,406.5", "1950,1960,1970,1980", "0,2,6,12", "7157,672,1956,348"]
)
def test_a_header_of_numbers_is_a_header(names):
    rows = np.random.default_rng(0).random((9, 4)).round(3)
    found, values = read(names + "\n" + pd.DataFrame(rows).to_csv(index=False, header=False))
    assert ",".join(found) == names
    assert_array_equal(values, rows)


@pytest.mark.parametrize("seed", range(40))
def test_a_file_without_a_header_keeps_its_first_row(seed):
    rng = np.random.default_rng(seed)
    rows = rng.normal(5, 2, (30, 2 + seed % 5)).round(seed % 3 + 1)
    assert_array_equal(read(pd.DataFrame(rows).to_csv(index=False, header=False))[1], rows)


def test_a_file_without_a_header_or_early_numbers_keeps_its_first_row():
    assert len(read("a,,\nb,,\n" * 150 + "c,1,5\nd,7,2\n")[1]) == 302


def test_limits_and_a_change_of_currency_are_found_late_in_a_long_file():
    rows = "a,b\n" + "1.5,$2\n7,$9\n" * (BATCH_ROWS // 2)
    assert "half of it (<4 as 2), in a" in fcm("fit", written(rows + "<0.5,$2\n"), "-k", 2).stderr
    assert "both $ and €" in refusal("fit", written(rows + "1,€2\n"), "-k", 2)


def test_a_file_that_is_rewritten_between_two_reads_is_refused():
    for data in (saved({"a": [1, 2, 9]}), Path("data.parquet")):
        write = pd.DataFrame.to_parquet if data.suffix == ".parquet" else pd.DataFrame.to_csv
        write(pd.DataFrame({"a": [1, 2, 9]}), data, index=False)
        os.utime(data, (0, 0))
        with open_table(str(data), ReadOptions(), reread=True) as table:
            list(table.batches())
            write(pd.DataFrame({"a": [1, 8, 9]}), data, index=False)
            with pytest.raises(FcmError, match="changed while"):
                list(table.batches())
