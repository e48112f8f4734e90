"""Rare files and cells: what is read from them, or the words in which they are refused."""

import datetime
import io
import os
import struct
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from fcm_cli.core.errors import FcmError
from fcm_cli.core.options import ReadOptions
from fcm_cli.io.columns.features import Feature
from fcm_cli.io.columns.reader import FeatureReader
from fcm_cli.io.formats.open import open_table, table_from
from tests.helpers import centers_of, fcm, native, refusal, saved, written

PLAIN = "a,b\n1.5,2.5\n2.5,0.5\n4.5,1.5\n"
FRAME = pd.read_csv(io.StringIO(PLAIN))
NOT_READ = "which fcm does not read. Save the table as CSV or Parquet."
MEND = "Mend or empty it, or leave the column out with --exclude."
WIDE = [f"v{index}" for index in range(101)]


def cells(path, **settings):
    with open_table(str(path), ReadOptions(**settings)) as table:
        return pa.concat_tables(
            pa.table(batch.columns(table.names), table.names) for batch in table.batches()
        ).to_pydict()


def numbers(path, names, **settings):
    with open_table(str(path), ReadOptions(**settings)) as table:
        features = FeatureReader.from_features(table, list(map(Feature, names)))
        return np.vstack([features.values(batch) for batch in table.batches()]).tolist()


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def workbook(*rows):
    options = {"default_date_format": "yyyy-mm-dd hh:mm"}
    with xlsxwriter.Workbook(buffer := io.BytesIO(), options) as book:
        sheet = book.add_worksheet("Sales")
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)
    return buffer.getvalue()


def parquet(**columns):
    pq.write_table(pa.table(columns), buffer := io.BytesIO())
    return buffer.getvalue()


def claiming_3_gb(archive):
    at = archive.index(b"PK\x01\x02") + 24  # the unpacked size, in the archive's directory
    return archive[:at] + struct.pack("<I", 3 * 10**9) + archive[at + 4 :]


def with_a_password():
    """The least compound file that has the stream in which Excel keeps an encrypted workbook."""

    def entry(name, kind, child):
        name = f"{name}\0".encode("utf-16-le")
        return struct.pack("<64sHBB3i36xiQ", name, len(name), kind, 1, -1, -1, child, -2, 0)

    header = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + struct.pack(
        "<16x5H6x10i", 0x3E, 3, 0xFFFE, 9, 6, 0, 1, 1, 0, 4096, -2, 0, -2, 0, 0
    )
    directory = entry("Root Entry", 5, 1) + entry("EncryptedPackage", 2, -1)
    chains = struct.pack("<2i", -3, -2)
    return header.ljust(512, b"\xff") + chains.ljust(512, b"\xff") + directory.ljust(512, b"\0")


def wide(*last_cells, end=""):
    lines = [WIDE, *(["0.5"] * 100 + [cell] for cell in last_cells)]
    return written("".join(",".join(line) + end + "\n" for line in lines))


REFUSED = {
    "an infinite cell": (
        PLAIN + "-inf,1.5\n",
        (),
        f"data, line 5, column 'a': '-inf' is infinite. {MEND}",
    ),
    "an infinite cell among decimal commas": (
        "a;b\n1,5;2,5\nInf;0,5\n4,5;1,5\n",
        (),
        f"data, line 3, column 'a': 'Inf' is infinite. {MEND}",
    ),
    "another decimal mark": (
        PLAIN + '"1,25",1.5\n',
        ("--decimal", "."),
        "data, line 5, column 'a': '1,25' has an unexpected decimal mark. "
        "Mend it, or pass --decimal ','.",
    ),
    "a header that is too short": (
        "a,b\n" + "1.5,2.5,3.5,4.5\n" * 3,
        (),
        "data, line 2: 4 cells where the table has 2: '1.5,2.5,3.5,4.5'. "
        "Quote any cell that holds the delimiter, or set --delimiter.",
    ),
    "a cell past the limit": (
        f'a,b\n1.5,"{"x" * 2**20}y"\n1.5,2.5\n',
        (),
        "data, line 2: an unclosed quote, text after a closing one, or a cell past the limit of "
        "1,048,576 characters. Close the quote, and write one inside a quoted cell twice.",
    ),
    "UTF-16 that is cut short": (
        PLAIN.encode("utf-16")[:-1],
        ("--encoding", "utf-16"),
        "data: this is not UTF-16 text. "
        "Name the file's encoding, such as --encoding cp1252 or --encoding utf-16.",
    ),
    "only weights of zero": (
        "a,b,w\n1.5,2.5,0\n2.5,0.5,0\n",
        ("--weights", "w"),
        "data has no row to fit: each lacks its features or has a weight of zero. "
        "Check --columns, --missing and --weights.",
    ),
    "too many rows to transpose": (
        "a,b\n" + "1.5,2.5\n" * 20_001,
        ("--transpose",),
        "data is past the limit for transposing: 20,000 rows, and 50,000,000 cells.",
    ),
    "sparse ARFF": (
        "@relation r\n@attribute a numeric\n@attribute b numeric\n@data\n{0 1.5}\n",
        (),
        "data, line 5: sparse ARFF is not read. Save it dense, or as CSV.",
    ),
    "lines to skip in Parquet": (
        FRAME.to_parquet(),
        ("--skip-rows", 1),
        "data is Parquet. --skip-rows, --skip-under-header and --sheet are for text and workbooks.",
    ),
    "an infinite value in a list": (
        parquet(a=[[1.5, 2.5], None, [0.5, np.inf]], b=[1.5, 2.5, 3.5]),
        (),
        f"data, row 3, column 'a': '[0.5, inf]' is infinite. {MEND}",
    ),
    "lists past the limit": (
        parquet(a=[[0.5] * 20_001] * 2, b=[1.5, 2.5]),
        (),
        "data: 'a' passes the limit of 20,000 columns.",
    ),
    "a Word document": (
        zipped({"[Content_Types].xml": "", "word/document.xml": ""}),
        (),
        f"data is an Office document, {NOT_READ}",
    ),
    "two tables in an archive": (
        zipped({"one.csv": PLAIN, "two.csv": PLAIN, ".DS_Store": ""}),
        (),
        "data is a zip archive of 2 files (one.csv, two.csv). Unpack the table that you mean.",
    ),
    "nested archives": (
        zipped({"inner.zip": zipped({"one.csv": PLAIN})}),
        (),
        f"data is an archive inside an archive, {NOT_READ}",
    ),
    "a huge workbook": (
        claiming_3_gb(workbook()),
        (),
        "data unpacks to over the limit of 2 GB. Save it as CSV.",
    ),
    "an empty workbook": (workbook(), (), "data is empty."),
    "an absent sheet": (
        workbook(["a", "b"]),
        ("--sheet", "Costs"),
        "data has no sheet 'Costs'. It has: Sales.",
    ),
    "a password": (
        with_a_password(),
        (),
        "data cannot be read as an Excel workbook (Cannot detect file format). "
        "Save it again without any password, or as CSV.",
    ),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_file_is_refused_with_its_fault_and_the_remedy(case):
    content, options, message = REFUSED[case]
    data = written(content, "data")
    assert refusal("fit", data, "-k", 2, "--columns", "a,b", *options) == f"Error: {message}"


def test_a_damaged_workbook_is_refused():
    message = refusal("fit", written(zipped({"xl/workbook.xml": "<"}), "data.xlsx"), "-k", 2)
    assert message.startswith("Error: data.xlsx cannot be read as an Excel workbook (")
    assert message.endswith("). Save it again without any password, or as CSV.")


def test_dates_are_refused_where_a_model_has_numbers():
    fcm("fit", written(PLAIN), "-k", 2, "--columns", "a,b", "-o", "run")
    data = written(parquet(a=[datetime.date(2024, 5, 6)], b=[1.5]), "new.parquet")
    assert refusal("assign", "run", data) == (
        "Error: new.parquet: column 'a' holds date32[day], not numbers."
    )


def test_a_read_that_fails_half_way_gives_the_systems_reason():
    class Failing(io.BytesIO):
        def readinto(self, _):
            raise OSError(5, "Input/output error")

        read = read1 = readinto

    with pytest.raises(FcmError, match=r"^Cannot read data\.csv: Input/output error\.$"):
        table_from("data.csv", Failing(), "text", ReadOptions())


def test_a_folder_that_cannot_be_listed_is_not_silently_left_out(monkeypatch):
    def scandir(path, real=os.scandir):  # root may list any folder, whatever its mode
        if str(path).endswith("private"):
            raise PermissionError(13, "Permission denied", path)
        return real(path)

    Path("parts/private").mkdir(parents=True)
    FRAME.to_parquet("parts/0.parquet")
    monkeypatch.setattr(os, "scandir", scandir)
    assert refusal("fit", "parts", "-k", 2) == native("Error: parts/private: Permission denied.")


def test_a_workbooks_dates_times_and_huge_numbers_read_as_excel_shows_them():
    day, noon = datetime.datetime(2024, 5, 6), datetime.datetime(2024, 5, 6, 12, 30)
    data = written(workbook(["a", "when"], [1e20, day], [7, noon], [1.5, noon.time()]), "a.xlsx")
    assert cells(data) == {
        "a": [1e20, 7, 1.5],
        "when": ["2024-05-06", "2024-05-06T12:30:00", "12:30:00"],
    }


def test_a_footer_is_skipped_across_the_parts_of_a_feather_file():
    pd.DataFrame({"a": np.arange(5) + 0.5}).to_feather("data.feather", chunksize=2)
    assert cells("data.feather", skip_footer=2) == {"a": [0.5, 1.5, 2.5]}


def test_a_footer_as_long_as_the_file_leaves_nothing():
    assert (
        refusal("fit", written(PLAIN), "-k", 2, "--skip-footer", 4) == "Error: data.csv is empty."
    )


def test_a_row_of_sums_is_fitted_on_request():
    rows = np.random.default_rng(0).uniform(1, 2, (9, 2))
    data = saved(np.vstack([rows, rows.sum(axis=0)]))
    fit = ("fit", data, "-k", 1, "--columns", "v0,v1", "--scale", "none", "--wild", "keep")
    assert "looks like a row of totals" in refusal(*fit)
    assert centers_of(fcm(*fit, "--skip-footer", 0))[0] == pytest.approx(rows.sum(axis=0) / 5)


@pytest.mark.parametrize("index", [[7, 3, 5], range(10, 13)])
def test_an_unnamed_index_that_does_more_than_count_is_kept(index):
    FRAME.set_axis(index).to_parquet("data.parquet")
    assert [c for name, c in cells("data.parquet").items() if name not in FRAME] == [list(index)]


@pytest.mark.parametrize("decimal", ".,")
def test_the_decimal_mark_is_still_detected_when_spaces_mark_thousands(decimal):
    data = written("a;b\n1 200.5;2.5\n3.25;4 000\n".replace(".", decimal))
    assert numbers(data, ["a", "b"], thousands=" ") == [[1200.5, 2.5], [3.25, 4000]]


def test_a_row_may_lack_the_trailing_separator_of_the_others():
    data = written("a,b,\n1.5,2.5,\n2.5,0.5\n4.5,1.5,\n5.5,3.5,\n")
    assert numbers(data, ["a", "b"]) == [[1.5, 2.5], [2.5, 0.5], [4.5, 1.5], [5.5, 3.5]]


def test_megabytes_of_bare_separators_below_a_table_are_no_rows():
    data = written(PLAIN + f"{' ' * 1000},\n" * 9000)
    assert numbers(data, ["a", "b"]) == FRAME.to_numpy().tolist()


def test_a_wide_table_reads_doubled_quotes():
    assert cells(wide("pipe", '"5"" pipe"', "tap"))["v100"] == ["pipe", '5" pipe', "tap"]


def test_a_wide_table_reads_currencies():
    assert numbers(wide("$1.50", "$2.25"), WIDE) == [[0.5] * 100 + [last] for last in (1.5, 2.25)]


def test_a_wide_table_refuses_a_cell_after_the_trailing_separator():
    data = wide(*["1.5"] * 300, end=",")
    written(data.read_text("utf-8").removesuffix("\n") + "stray\n")
    assert refusal("fit", data, "-k", 2).startswith(
        "Error: data.csv, line 301: 102 cells where the table has 101: '0.5,0.5,"
    )
