"""A sheet's cells keep their types, on the way in and on the way out."""

import datetime
import json
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from numpy.testing import assert_allclose

import fcm_cli
from tests.helpers import CASES, fcm, frame, refusal, saved, summary, workbook, written

FILES = CASES / "files"
PERCENT_SHEET, PERCENT_TEXT = FILES / "percent-and-duration.xlsx", FILES / "percent-export.csv"


def labelled(data, *options):
    return frame(fcm("fit", data, "-k", 2, "--print", "memberships", *options))


def cells_of(path):
    """Each column's values by its name, as openpyxl reads them."""
    sheet = openpyxl.load_workbook(path, data_only=True).active
    return {name: list(cells) for name, *cells in sheet.iter_cols(values_only=True)}


def assigned(data, columns, *options):
    fcm("fit", data, "-k", 2, "--columns", columns, "-o", "run", *options)
    fcm("assign", "run", data, "-o", "out.xlsx", *options)
    return cells_of("out.xlsx")


def merged(rows, *ranges):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in ranges:
        book.active.merge_cells(cells)
    book.save("data.xlsx")
    return "data.xlsx"


def test_number_cells_are_not_read_by_the_marks_of_text_cells():
    data = FILES / "text-and-number-cells.xlsx"
    stored, rows = cells_of(data), labelled(data)
    assert rows.weight_kg.tolist() == stored["weight_kg"]
    assert rows.price.tolist() == [
        float(t.replace(".", "").replace(",", ".")) for t in stored["price"]
    ]
    assert assigned(data, "price,weight_kg")["price"] == stored["price"]


def test_numbers_and_text_in_one_column():
    data = workbook(only=[["a", "b"], [1.234, 1], ["1.234,5", 7], ["2,5", 2], ["NA", 8]])
    assert_allclose(labelled(data, "--columns", "a,b").a, [1.234, 1234.5, 2.5, np.nan])
    assert fcm_cli.fit(data, 2, columns="a,b").memberships.a.dtype == float


def test_an_ambiguous_text_cell_is_refused_in_a_sheet_too():
    data = workbook(only=[["a"], ["584"], ["2.541"], ["831"]])
    assert "row 4, column 'a': '2.541' is ambiguous" in refusal("fit", data, "-k", 2)
    assert labelled(data, "--thousands", ".").a.tolist() == [584, 2541, 831]


@pytest.mark.parametrize(
    ("name", "names"),
    [
        ("merged-years", [f"Visitors {year}" for year in range(2019, 2023)]),
        ("merged-repeats", ["Summer temp", "Summer rain", "Winter temp", "Winter rain"]),
    ],
)
def test_two_header_rows_are_joined_in_a_sheet_and_in_its_export(name, names):
    data = FILES / f"{name}.xlsx"
    pd.DataFrame(openpyxl.load_workbook(data).active.values, dtype=object).to_csv(
        "export.csv", header=False, index=False
    )
    for each in data, "export.csv":
        rows = labelled(each)
        assert (list(rows)[:5], rows.cluster.tolist()) == (["site", *names], [0, 1] * 8)


def test_pandas_own_two_row_header_is_joined():
    columns = pd.MultiIndex.from_product([["in", "out"], ["low", "high"]])
    pd.DataFrame(np.random.default_rng(0).random((9, 4)), columns=columns).to_csv(
        "t.csv", index=False
    )
    assert list(labelled("t.csv"))[:4] == ["in low", "in high", "out low", "out high"]


ROWS = [[f"s{at}", 1.5 + at % 2 * 8, at / 4, 2.5 + at % 3] for at in range(8)]


@pytest.mark.parametrize(
    ("top", "ranges", "names"),
    [
        ([["Report"], ["site", "a", "b", "c"]], ["A1:D1"], ["site", "a", "b", "c"]),
        ([[None, "Report"], ["site", "a", "b", "c"]], ["B1:D1"], ["site", "a", "b", "c"]),
        (
            [["site", 2024], [None, "a", "b", "c"]],
            ["B1:D1", "A1:A2"],
            ["site", "2024 a", "2024 b", "2024 c"],
        ),
        (
            [["Where", "Size", None, "Age"], ["site", "a", "b", "c"]],
            ["B1:C1"],
            ["Where site", "Size a", "Size b", "Age c"],
        ),
    ],
)
def test_merged_titles_and_groups(top, ranges, names):
    rows = labelled(merged([*top, *ROWS], *ranges))
    assert (list(rows)[:4], len(rows)) == (names, 8)


def test_a_row_is_never_taken_for_the_lower_half_of_a_header():
    data = merged([["site", "Size", None, "c"], *ROWS], "B1:C1")
    assert "duplicate name 'Size'" in refusal("fit", data, "-k", 2)
    text = ",a,a\n" + "".join(f"g{at},{at},{at * at % 7}\n" for at in range(9))
    assert "duplicate name 'a'" in refusal("fit", written(text), "-k", 2)


@pytest.mark.parametrize("numbers", [[1, 2, 1, 2], [1, 2, 3, 4]])
def test_groups_over_the_numbers_of_their_replicates_are_one_header(numbers):
    rows = [["before", None, "after", None], numbers, *([*row[1:], row[1] / 2] for row in ROWS)]
    found = labelled(merged(rows, "A1:B1", "C1:D1"))
    names = map("{} {}".format, ["before", "before", "after", "after"], numbers)
    assert (list(found)[:4], len(found)) == (list(names), 8)


@pytest.mark.parametrize("top", ["a,a,b,b\n1,2,2,1\n", "a,a,a,a\n1,2,3,4\n"])
def test_other_whole_numbers_under_repeated_names_are_a_row(top):
    text = top + "".join(f"{at},{at % 3},{at % 4},{at % 5}\n" for at in range(9))
    assert "duplicate name 'a'" in refusal("fit", written(text), "-k", 2)


def test_a_merged_cell_counts_for_its_whole_range():
    rows = labelled(FILES / "merged-down.xlsx")
    assert (
        rows.groupby("farm").altitude.agg(["count", "nunique"]).to_numpy().tolist() == [[4, 1]] * 4
    )
    across = merged([["site", "a", "b", "c"], *ROWS, ["last", 4.5, None, 3]], "B10:C10")
    assert labelled(across).b.iloc[-1] == 4.5


def test_a_cell_that_is_only_widened_makes_no_second_column():
    rows = [["a", None, "b"], *([a, None, b] for _, a, b, _ in ROWS)]
    fcm("fit", merged(rows, *(f"A{n}:B{n}" for n in range(1, 10))), "-k", 2, "-o", "run")
    assert summary()["columns"] == ["a", "b"]


def test_error_cells_are_missing_and_counted_in_sheets_and_text():
    data = FILES / "error-cells.xlsx"
    text, said = (
        saved(cells_of(data)),
        "Read 4 cells with an error such as #DIV/0! as missing, in ratio.",
    )
    for each in data, text:
        assert said in fcm("fit", each, "-k", 2, "-o", "run", "-q").stderr
        assert said in fcm("assign", "run", each, "-q").stderr
    fcm("rules", "fit", text, "--target", "a", "-k", 1, "-o", "rules.json")
    assert said in fcm("rules", "predict", "rules.json", data, "-q").stderr
    assert labelled(data).equals(labelled(text))


def test_durations_are_seconds():
    expected = [each.total_seconds() for each in cells_of(PERCENT_SHEET)["call_time"]]
    assert labelled(PERCENT_SHEET).call_time.tolist() == expected


@pytest.mark.parametrize("forms", [(PERCENT_SHEET, PERCENT_TEXT), (PERCENT_TEXT, PERCENT_SHEET)])
def test_a_model_reads_percentages_as_it_was_trained(forms):
    trained, other = forms
    fcm("fit", trained, "-k", 2, "--columns", "share,visits", "-o", "run")
    own, found = (frame(fcm("assign", "run", each, "--fail-on-drift")) for each in forms)
    assert_allclose(found.distance, own.distance, rtol=1e-9)
    refit = fcm("fit", other, "--init", "run", "--print", "centers", "-o", "again")
    assert_allclose(frame(refit), pd.read_csv("run/centers.csv"), rtol=1e-4)
    assert json.loads(Path("again/model.json").read_text("utf-8"))["percents"] == {
        "share": 1 if trained == PERCENT_SHEET else 100
    }

    fcm("rules", "fit", trained, "--target", "visits", "--columns", "share", "-o", "rules.json")
    own, found = (frame(fcm("rules", "predict", "rules.json", each)) for each in forms)
    assert_allclose(found.visits_predicted, own.visits_predicted, rtol=1e-9)


def test_a_refit_with_other_columns_reads_percentages_as_it_was_trained():
    fcm("fit", PERCENT_TEXT, "-k", 2, "--columns", "share", "-o", "run")
    own, found = (
        frame(fcm("fit", each, "--init", "run", "--include", "visits"))
        for each in (PERCENT_TEXT, PERCENT_SHEET)
    )
    assert_allclose(found, own, rtol=1e-4)


def test_plain_numbers_are_not_taken_for_percentages():
    fcm("fit", PERCENT_TEXT, "-k", 2, "-o", "run")
    plain = pd.read_csv(written(PERCENT_TEXT.read_text("utf-8").replace("%", "")))
    sheet = workbook(only=[list(plain), *plain.to_numpy().tolist()])
    own, found = (frame(fcm("assign", "run", each)) for each in (PERCENT_TEXT, sheet))
    assert_allclose(found.distance, own.distance)


def test_written_percentages_stay_percentages():
    fcm("fit", PERCENT_TEXT, "-k", 2, "-o", "run")
    fcm("assign", "run", PERCENT_SHEET, "-o", "out.xlsx")
    assert not frame(fcm("assign", "run", "out.xlsx", "--keep", "none")).outlier.any()


def test_a_stray_cell_in_a_far_corner_is_named():
    assert "reaches to cell XFD1048576" in refusal("fit", FILES / "stray-corner.xlsx", "-k", 2)
    with xlsxwriter.Workbook("data.xlsx") as book:
        book.add_worksheet().write_column("ZZ200000", [1.5, 2.5])
    assert "reaches to cell ZZ200001" in refusal("fit", "data.xlsx", "-k", 2)


@pytest.mark.parametrize("ending", ["xls", "ods"])
def test_other_kinds_of_workbook(ending):
    assert labelled(FILES / f"table.{ending}").a.tolist() == [0, 9.5, 1.5, 8.25] * 3


def typed(cells):
    """With each type, since True == 1."""
    return [(type(cell), cell) for cell in cells]


def test_a_sheet_is_written_back_cell_for_cell():
    found = assigned(FILES / "typed.xlsx", "a,b")
    for name, cells in cells_of(FILES / "typed.xlsx").items():
        assert typed(found[name]) == typed(cells), name


def test_a_column_of_mixed_types_is_written_back_cell_for_cell():
    mixed = [12.1, "12.10", True, datetime.datetime(2024, 5, 6, 7), "5", None, 5, datetime.time(9)]
    data = merged(
        [["a", "mixed"], *([row[2], cell] for row, cell in zip(ROWS, mixed, strict=True))]
    )
    assert typed(assigned(data, "a")["mixed"]) == typed(mixed)


def test_a_column_of_codes_stays_text():
    data = FILES / "xlsx-cells.csv"
    source, found = pd.read_csv(data, dtype=str, keep_default_na=False), assigned(data, "a,b")
    is_escaped = source.code.str.contains("_x0041_|\x01")  # which openpyxl does not undo
    assert np.array(found["code"])[~is_escaped].tolist() == source.code[~is_escaped].tolist()
    assert found["a"] == source.a.astype(float).tolist()


def test_text_that_is_no_feature_becomes_numbers_only_if_nothing_is_lost():
    columns = {
        "a": ["3e-05", "1.10", "0.30000000000000004"],
        "version": ["1.10", "1.1", "2"],
        "price": ["12.50", "3.99", "NA"],
        "size": ["1.5", "20", "-3"],
        "zip": ["01234", "12345", "99999"],
    }
    found = assigned(saved(columns), "a")
    assert found["a"] == [3e-05, 1.1, 0.1 + 0.2]
    assert (found["price"], found["size"]) == ([12.5, 3.99, "NA"], [1.5, 20, -3])
    assert (found["version"], found["zip"]) == (columns["version"], columns["zip"])
    assert openpyxl.load_workbook("out.xlsx").active["C2"].number_format == "0.00"


def test_european_numbers_are_written_as_they_were_read():
    assert assigned(FILES / "european.csv", "a,b")["a"] == [1234.5, 1250, 750]
    assert assigned(FILES / "decimal-comma.csv", "b")["a"][:3] == [1.09, -0.28, -1.28]


def test_parquets_types_are_written_as_a_sheets_or_else_as_text():
    noon = datetime.datetime(2024, 5, 6, 12, 30)
    columns = {
        "a": [0.5, 9.5],
        "day": [noon.date(), datetime.date(1850, 1, 1)],
        "stamp": [noon, None],
        "zoned": pa.array([noon, None], pa.timestamp("s", "UTC")),
        "took": [datetime.timedelta(hours=30), None],
        "big": [7, 2**60],
        "money": [Decimal("1.10"), Decimal("12345678901234567.89")],
        "odd": [float("inf"), 1e-300],
    }
    pq.write_table(pa.table(columns), "data.parquet")
    found = assigned("data.parquet", "a")
    assert found["day"] == [noon.replace(hour=0, minute=0), "1850-01-01"]
    assert (found["stamp"], found["took"]) == (columns["stamp"], columns["took"])
    assert found["zoned"][0].startswith("2024-05-06 12:30:00")
    assert (found["big"], found["odd"]) == ([7, str(2**60)], ["inf", 1e-300])
    assert found["money"] == [1.1, "12345678901234567.89"]


def test_thousands_points_beside_decimal_commas_are_not_read_as_fractions():
    rows = [["a", "b"], ["1,5", "947"], ["7,25", "1.657"], ["2,5", "820"]]
    clean = written("a,b\n1.25,900\n", "clean.csv")
    german = written("".join(";".join(row) + "\n" for row in rows))
    for data, where in ([workbook(only=rows)], "row 4"), ([clean, german], "data.csv, line 3"):
        message = refusal("fit", *data, "-k", 2)
        assert f"{where}, column 'b': '1.657' is ambiguous. Pass --thousands '.'" in message
    assert labelled("data.xlsx", "--thousands", ".").b.tolist() == [947, 1657, 820]


def test_notes_beside_the_table_are_no_column():
    rows = [["site", "a", "b", "c", None, "VAT", 0.19], *ROWS]
    rows[2] = [*rows[2], None, "Rate", 1.08]
    assert list(labelled(merged([*rows, [], [None] * 5 + ["see above"]])))[:5] == [
        "site",
        "a",
        "b",
        "c",
        "cluster",
    ]
    assert len(labelled("data.xlsx")) == 8
    spaced = [[*row[:3], None, row[3]] for row in rows]
    assert "c" in labelled(merged(spaced))


def test_minutes_and_seconds_are_a_duration_but_a_clock_is_not():
    times = [[at + 0.5, datetime.time(0, at * at, 5), datetime.time(at + 1)] for at in range(7)]
    run = fcm_cli.fit(merged([["a", "took", "at"], *times]), 2)
    assert (run.summary["columns"], run.memberships.took[2]) == (["a", "took"], 245)


@pytest.mark.parametrize("write", ["to_csv", "to_excel"])
def test_pandas_line_for_the_name_of_the_index_is_no_row(write):
    columns = pd.MultiIndex.from_product([["in", "out"], ["low", "high"]])
    index = pd.Index([f"s{at}" for at in range(9)], name="store")
    table = pd.DataFrame(np.random.default_rng(0).random((9, 4)), index, columns)
    getattr(table, write)(name := "t.csv" if write == "to_csv" else "t.xlsx")
    assert labelled(name).store.tolist() == index.tolist()


def test_percentages_that_start_late_are_known():
    fcm("fit", PERCENT_TEXT, "-k", 2, "-o", "run")
    with xlsxwriter.Workbook("data.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["visits", "share"])
        sheet.write_column(1, 0, [60.5] * 40)
        sheet.write_column(31, 1, [0.6] * 10, book.add_format({"num_format": "0%"}))
    assert not frame(fcm("assign", "run", "data.xlsx")).outlier.any()


def test_the_empty_row_that_pandas_leaves_under_a_header_of_two_rows_is_no_row():
    rng = np.random.default_rng(0)
    names = pd.MultiIndex.from_product([["leaf", "root"], ["length", "width"]])
    table = pd.DataFrame(rng.normal(size=(30, 4)), columns=names).rename(index="plant {}".format)
    table.to_excel("plants.xlsx")
    run = fcm_cli.fit("plants.xlsx", 2, listen=id)
    assert (run.summary["rows"], run.summary["rows_fitted"]) == (30, 30)


def test_an_empty_row_under_a_header_of_one_row_is_a_row():
    rows = [["a", "b"], [None, None], *([at + 0.5, at % 3 + 0.5] for at in range(9))]
    run = fcm_cli.fit(merged(rows), 2, listen=id)
    assert (run.summary["rows"], run.summary["rows_fitted"]) == (10, 9)
