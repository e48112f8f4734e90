"""Loading one sheet of a workbook: its cells, merged ranges and percentages."""

import re
import warnings
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from typing import IO, Any

import pandas as pd

from fcm_cli.core.errors import FcmError, listed
from fcm_cli.core.limits import MAX_SHEET_CELLS

Range = tuple[tuple[int, int], tuple[int, int]]  # its first and last cell, as (row, column) from 0

PERCENT_STYLE = re.compile(rb'numFmtId="(9|10)"|formatCode="[^"]*%')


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

    try:
        try:
            sheet = book.get_sheet_by_name(title, load_merged_cells=True)
        except calamine.MergedCellsNotSupported:  # in .ods
            sheet = book.get_sheet_by_name(title, load_merged_cells=False)
    except calamine.CalamineError as error:
        if "Cell limit" not in str(error) or not _styles(stream):
            raise
        with _formatted(stream, title) as formatted:
            raise _too_vast(name, title, formatted.max_row, formatted.max_column) from error
    n_rows, n_columns = (index + 1 for index in sheet.end or (0, 0))
    if n_rows * n_columns > MAX_SHEET_CELLS:
        raise _too_vast(name, title, n_rows, n_columns)
    return sheet


def _too_vast(name: str, title: str, n_rows: int | None, n_columns: int | None) -> FcmError:
    from openpyxl.utils import get_column_letter

    end = f"cell {get_column_letter(n_columns)}{n_rows}" if n_rows and n_columns else "a far cell"
    return FcmError(
        f"{name}: sheet '{title}' reaches to {end}, past the limit of {MAX_SHEET_CELLS:,} cells. "
        "If that is a stray cell, delete the rows and columns beyond the table."
    )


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
