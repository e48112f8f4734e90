"""A workbook's sheet as a table. Its header is found as in text, and its cells keep their types."""

import datetime
import re
import warnings
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fcm_cli.core.arrays import EXACT_INTEGERS
from fcm_cli.core.errors import FcmError, listed
from fcm_cli.core.events import Choice
from fcm_cli.core.limits import MAX_SHEET_CELLS
from fcm_cli.core.options import ReadOptions
from fcm_cli.io.formats.sheet_xml import check_sheet
from fcm_cli.io.formats.text.layout import HEAD_LINES, Heading, find_heading
from fcm_cli.io.formats.text.records import Record
from fcm_cli.io.tables.batch import frame_of_columns
from fcm_cli.io.tables.cells import BadCell, NumberFormat, count_numbers, looks_numeric
from fcm_cli.io.tables.marks import detect_format, format_choices, respelled
from fcm_cli.io.tables.source import SKIP_LINES, Column, Source

Range = tuple[tuple[int, int], tuple[int, int]]  # its first and last cell, as (row, column) from 0

PERCENT_STYLE = re.compile(rb'numFmtId="(9|10)"|formatCode="[^"]*%')

MOST_NOTES = 20  # cells of a column that are counted, to tell notes from data


@dataclass(frozen=True)
class Sheet:
    """A sheet's rows from row 1 and column A, with None for an empty cell."""

    name: str
    rows: list[list[Any]]
    merged: list[Range]
    is_one_of_several: bool


def load_sheet(name: str, stream: IO[bytes], wanted: str | None) -> Sheet:
    """The `wanted` sheet, or the only visible one that holds anything."""
    import python_calamine as calamine

    try:
        # `read_excel` would drop error cells and merged ranges, so only its workbook is used.
        book = pd.ExcelFile(stream, engine="calamine").book
        names, shown = book.sheet_names, calamine.SheetVisibleEnum.Visible
        visible = [each.name for each in book.sheets_metadata if each.visible == shown]
        chosen = [_named(name, wanted, names)] if wanted else visible
        filled = [each for each in (_sheet(name, stream, book, n) for n in chosen) if each.height]
    except calamine.CalamineError as error:
        problem = f"{name} cannot be read as an Excel workbook ({error})."
        raise FcmError(f"{problem} Save it again without any password, or as CSV.") from error
    if len(filled) > 1:
        problem = f"{name} has several sheets with data: {listed([s.name for s in filled], 30)}."
        raise FcmError(problem, "Choose one with `sheet`.")
    if not filled:
        raise FcmError(f"{name} is empty.")
    [sheet] = filled
    rows = sheet.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)
    merged = []
    with suppress(calamine.MergedCellsNotSupported, calamine.MergedCellsNotLoaded):
        merged = sheet.merged_cell_ranges
    return Sheet(sheet.name, rows, merged, len(names) > 1)


def _named(name: str, wanted: str, names: list[str]) -> str:
    by_number = {str(number): each for number, each in enumerate(names, 1)}
    found = (by_number | {each.casefold(): each for each in names}).get(wanted.casefold())
    if found is None:
        raise FcmError(f"{name} has no sheet '{wanted}'. It has: {listed(names, 30)}.")
    return found


def _sheet(name: str, stream: IO[bytes], book: Any, title: str) -> Any:
    """A sheet is held as a full grid, which one cell in a far corner makes vast."""
    import python_calamine as calamine

    check_sheet(name, stream, title)
    try:
        sheet = book.get_sheet_by_name(title, load_merged_cells=True)
    except calamine.MergedCellsNotSupported:  # in .ods
        sheet = book.get_sheet_by_name(title, load_merged_cells=False)
    n_rows, n_columns = (index + 1 for index in sheet.end or (0, 0))
    if n_rows * n_columns > MAX_SHEET_CELLS:
        raise FcmError(
            f"{name}: sheet '{title}' has {n_rows:,} rows of {n_columns:,} cells, past the limit "
            f"of {MAX_SHEET_CELLS:,}. Delete any stray cell beyond the table, or save it as CSV."
        )
    return sheet


def percent_columns(stream: IO[bytes], title: str, cells: Mapping[int, int]) -> set[int]:
    """The columns of an .xlsx sheet that show percentages. `cells` has a row for each, from 0."""
    if not cells or not PERCENT_STYLE.search(_styles(stream)):
        return set()
    with _formatted(stream, title) as sheet:
        sheet.reset_dimensions()  # which some writers get wrong
        return {
            cell.column - 1
            for row in sheet.iter_rows(min(cells.values()) + 1, max(cells.values()) + 1)
            for cell in row
            if cell.value is not None
            and cells.get(cell.column - 1) == cell.row - 1
            and "%" in re.sub(r'"[^"]*"|\\.', "", cell.number_format)
        }


def _styles(stream: IO[bytes]) -> bytes:
    """Those of an .xlsx workbook, and nothing for any other."""
    with suppress(KeyError, zipfile.BadZipFile), zipfile.ZipFile(stream) as archive:
        return archive.read("xl/styles.xml")
    return b""


@contextmanager
def _formatted(stream: IO[bytes], title: str) -> Iterator[Any]:
    """The sheet in openpyxl, which is far slower than calamine but knows the cells' formats."""
    import openpyxl

    with (
        warnings.catch_warnings(action="ignore"),
        closing(openpyxl.load_workbook(stream, read_only=True, data_only=True)) as book,
    ):
        yield book[title]


class Workbook(Source):
    """A `Source` in memory. `cells` has each column as the sheet stores it."""

    skipping = SKIP_LINES
    is_loaded = True
    n_rows: int

    def __init__(self, name: str, stream: IO[bytes], options: ReadOptions) -> None:
        sheet = load_sheet(name, stream, options.sheet)
        self.name, rows = name, _unmerged(sheet)
        filled = [at for at, row in enumerate(rows) if not all(map(_is_blank, row))]
        filled = filled[: max(len(filled) - (options.skip_footer or 0), 0)]
        if not (filled := [at for at in filled if at >= (options.skip_rows or 0)]):
            raise FcmError(f"{name} is empty.", "Lower `skip_rows`." if options.skip_rows else "")
        span, has_notes = _table_columns([rows[at] for at in filled])
        filled = [at for at in filled if not has_notes or not all(map(_is_blank, rows[at][span]))]
        records = [Record(i + 1, i + 1, [*map(_text, rows[i][span])]) for i in filled[:HEAD_LINES]]
        if options.header is None and _is_text_over_numbers([rows[at][span] for at in filled[:2]]):
            options = replace(options, header=True)
        heading = find_heading(name, records, options, self.unit)

        self._first_row = _first_row(heading, filled)
        body = rows[self._first_row - 1 : filled[-1] + 1]
        self.n_rows = len(body)
        columns = list(zip(*body, strict=True))[span] or [()] * len(records[0].cells)
        last = max(i for i, n in enumerate(heading.names) if n or set(columns[i]) - {None} or not i)
        names, self.cells = heading.named(last + 1), columns[: last + 1]
        self.choices = [*heading.choices]
        if has_notes:
            self.choices.append(
                Choice("skipped", "notes beside the table, past an empty column", "")
            )
        if sheet.is_one_of_several and not options.sheet:
            self.choices.insert(0, Choice("sheet", sheet.name, "sheet"))
        firsts = {
            at: row
            for at, cells in enumerate(self.cells, span.start)
            for row in islice(_rows_of_numbers(cells, self._first_row - 1), 1)
        }
        shown = percent_columns(stream, sheet.name, firsts)
        self._arrays, mixed = self._as_arrays(names, options)
        self.columns = [
            Column(name, cells.type, is_untyped=at in mixed, is_percent=span.start + at in shown)
            for at, (name, cells) in enumerate(zip(names, self._arrays, strict=True))
        ]

    def _as_arrays(
        self, names: list[str], options: ReadOptions
    ) -> tuple[list[pa.ChunkedArray], set[int]]:
        """The columns, and which of them mix text with other cells. Only text has decimal marks."""
        typed = {at: cells for at, cells in enumerate(map(_typed, self.cells)) if cells is not None}
        texts = {
            at: pa.chunked_array([[c if isinstance(c, str) else None for c in cells]], pa.string())
            for at, cells in enumerate(self.cells)
            if at not in typed
        }
        numeric = [at for at, cells in texts.items() if _holds_numbers(cells, options)]
        stacked = pa.chunked_array([texts[at].chunk(0) for at in numeric], pa.string())
        written = detect_format(stacked, len(numeric), self.delimiter, options)
        self.choices = [*self.choices, *format_choices(written, options)]
        self.numbers = NumberFormat("." if written.decimal else "")
        mixed = set()
        for at, cells in texts.items():
            others = [None if c is None or isinstance(c, str) else _text(c) for c in self.cells[at]]
            try:
                cells = respelled(cells, written, ".") if at in numeric else cells
            except BadCell as bad:
                where, cell = self.origin.where(self._first_row + bad.row), cells[bad.row].as_py()
                raise FcmError(bad.described(where, names[at], cell), bad.advice) from None
            typed[at] = pc.coalesce(cells, pa.array(others, pa.string()))
            if any(others):
                mixed.add(at)
        return [typed[at] for at in sorted(typed)], mixed

    def frames(self) -> Iterator[pd.DataFrame]:
        """All rows at once, indexed as the sheet numbers them."""
        yield frame_of_columns(self._arrays, self._first_row + np.arange(self.n_rows))


def _unmerged(sheet: Sheet) -> list[list[Any]]:
    """The rows, with a merged cell's value in all of its range.

    A title stays one cell, and so does a cell that is only widened over an empty column.
    """
    rows = sheet.rows
    width = len(rows[0]) if sheet.merged else 0
    used = {at for at in range(width) if any(row[at] is not None for row in rows)}
    ranges = [each for each in sheet.merged if each[0][0] < len(rows) and each[0][1] < width]
    titles = {
        (top, left)
        for (top, left), (_, right) in ranges
        if right > left and rows[top].count(None) == width - 1 and isinstance(rows[top][left], str)
    }
    for (top, left), (bottom, right) in ranges:
        if (top, left) in titles:
            continue
        for row in rows[top : bottom + 1]:
            for column in used.intersection(range(left, right + 1)):
                row[column] = rows[top][left]
    return rows


def _table_columns(rows: list[list[Any]]) -> tuple[slice, bool]:
    """The table's columns, and whether a few cells past an empty column are left out as notes."""

    def count(column: int) -> int:
        filled = (row for row in rows if not _is_blank(row[column]))
        return len(list(islice(filled, MOST_NOTES)))

    counts = list(map(count, range(len(rows[0]))))
    used, full = np.flatnonzero(counts), np.flatnonzero(2 * np.array(counts) > max(counts))
    stop = next((at for at in range(full[-1], len(counts)) if not counts[at]), len(counts))
    return slice(used[0], stop), bool(used[-1] > stop)


def _is_text_over_numbers(rows: list[list[Any]]) -> bool:
    """As `fcm pivot` writes a header: names such as 2024 are text, unlike the cells below."""
    if len(rows) < 2 or not all(isinstance(cell, str) for cell in rows[0]):
        return False
    return looks_numeric(rows[0][-1]) and type(rows[1][-1]) in (int, float)


def _first_row(heading: Heading, filled: list[int]) -> int:
    """From 1. Under a header of several rows, pandas leaves one empty for the index's name."""
    first, header = heading.first_line, heading.header
    has_spacer = header and header.last_line > header.line and first - 1 not in filled[:HEAD_LINES]
    return first + 1 if has_spacer else first


def _rows_of_numbers(cells: Sequence[Any], first: int) -> Iterator[int]:
    return (row for row, cell in enumerate(cells, first) if type(cell) in (int, float))


def _is_blank(cell: object) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def _holds_numbers(cells: pa.ChunkedArray, options: ReadOptions) -> bool:
    [[numbers, filled]] = count_numbers(cells, 1, NumberFormat.from_options(options))
    return bool(2 * numbers >= filled > 0)


def _typed(cells: Sequence[Any]) -> pa.ChunkedArray | None:
    """A column whose cells are of one type, other than text. A duration becomes its seconds."""
    kinds = set(map(type, cells)) - {type(None)}
    # A format such as mm:ss gives times of day, but no clock stays within its first hour.
    is_short = kinds == {datetime.time} and not any(cell and cell.hour for cell in cells)
    if is_short or (datetime.timedelta in kinds and kinds <= {datetime.timedelta, datetime.time}):
        return _typed([None if cell is None else _seconds(cell) for cell in cells])
    if kinds and kinds <= {int, float}:
        numbers = pa.chunked_array([cells], pa.float64())
        is_whole = pc.and_(
            pc.equal(numbers, pc.floor(numbers)), pc.less(pc.abs(numbers), EXACT_INTEGERS)
        )
        return numbers.cast(pa.int64()) if pc.all(is_whole).as_py() else numbers
    if datetime.datetime in kinds and kinds <= {datetime.date, datetime.datetime}:
        times = pd.to_datetime(pd.Series(cells))
        return pa.chunked_array(
            [pa.array(times if times.dt.microsecond.any() else times.dt.as_unit("s"))]
        )
    if kinds in (set(), {bool}, {datetime.date}, {datetime.time}):
        return pa.chunked_array([pa.array(cells)])
    return None


def _seconds(cell: datetime.timedelta | datetime.time) -> float:
    if isinstance(cell, datetime.time):
        cell = datetime.datetime.combine(datetime.date.min, cell) - datetime.datetime.min
    return cell.total_seconds()


def _text(cell: Any) -> str:
    """A cell of any type, as a CSV file would have it."""
    if isinstance(cell, datetime.timedelta):
        cell = _seconds(cell)
    if isinstance(cell, float):
        return str(cell).removesuffix(".0")
    if isinstance(cell, datetime.datetime | datetime.time):
        return cell.isoformat()
    return "" if cell is None else str(getattr(cell, "value", cell))  # an error has a value
