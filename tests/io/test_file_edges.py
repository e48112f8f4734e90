"""Cells keep their place and their meaning past the first batch, and away from column A."""

import openpyxl
import pytest
from numpy.testing import assert_allclose

from fcm_cli.core.options import ReadOptions
from fcm_cli.io.columns.profile import count_later_values, profiles_of
from fcm_cli.io.formats.open import open_table
from fcm_cli.io.results import memberships
from fcm_cli.io.tables.batch import BATCH_ROWS
from tests.helpers import fcm, saved, workbook

HEADER = ("name", "x", "town")
ROWS = [
    ("ann", 1.5, "Oslo"),
    ("bob", 8.5, "Bern"),
    ("cyd", 2.5, "Riga"),
    ("dee", 9.5, "Lima"),
    ("eve", 1.25, "Kyiv"),
]


def assigned(data, *options):
    """The rows of the workbook that `assign` writes, with the header."""
    fcm("fit", data, "-k", 2, "--columns", "x", "-o", "run")
    fcm("assign", "run", data, "-o", "out.xlsx", *options)
    return list(openpyxl.load_workbook("out.xlsx").active.values)


def test_a_sheet_written_in_pieces_has_each_row_beside_its_own_cluster(monkeypatch):
    monkeypatch.setattr(memberships, "MEMBERSHIPS_AT_ONCE", 4)  # two rows a piece
    _, *rows = assigned(workbook(only=[HEADER, *ROWS]))
    assert [row[:3] for row in rows] == ROWS
    assert [row[3] == rows[0][3] for row in rows] == [x < 5 for _, x, _ in ROWS]


def test_a_kept_column_of_a_sheet_has_its_own_cells():
    header, *rows = assigned(workbook(only=[HEADER, *ROWS]), "--keep", "town")
    assert header[:2] == ("town", "cluster")
    assert [row[0] for row in rows] == [town for _, _, town in ROWS]


def test_percentages_of_a_table_that_starts_in_column_b_match_those_of_text():
    shares, sizes = [10, 20, 80, 90], [1.5, 2.5, 8.5, 9.5]
    text = saved({"share": [f"{share}%" for share in shares], "size": sizes})
    book = openpyxl.Workbook()
    book.active.append([None, "share", "size"])
    for row, (share, size) in enumerate(zip(shares, sizes, strict=True), 2):
        book.active.append([None, share / 100, size])
        book.active.cell(row, 2).number_format = "0%"
    book.save("data.xlsx")
    fcm("fit", text, "-k", 2, "--columns", "share,size", "-o", "run")
    distances = []
    for data in (text, "data.xlsx"):
        fcm("assign", "run", data, "-o", "out.xlsx", "--keep", "none")
        header, *rows = openpyxl.load_workbook("out.xlsx").active.values
        distances.append([row[header.index("distance")] for row in rows])
    assert_allclose(distances[1], distances[0])


@pytest.mark.parametrize(("last", "is_measured"), [("2.5", True), ("2", False)])
def test_a_fraction_after_the_first_batch_makes_whole_numbers_a_measure(last, is_measured):
    data = saved({"dose": ["1", "2", "3"] * BATCH_ROWS + [last], "weight": 70.5})
    with open_table(str(data), ReadOptions(), reread=True) as table:
        assert len(table.head) == BATCH_ROWS
        [profile] = profiles_of(table, ["dose"]).values()
        count_later_values(table, [profile])
        assert profile.values.n_filled == 3 * BATCH_ROWS + 1
        assert profile.is_measured == is_measured
