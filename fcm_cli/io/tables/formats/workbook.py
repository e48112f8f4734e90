"""A workbook's sheet as CSV, so that titles, headers and totals are handled as in any text."""

import datetime
import warnings
from collections.abc import Iterator
from typing import IO, Any

from fcm_cli.core.errors import FcmError, listed
from fcm_cli.core.events import Choice


def sheet_rows(
    name: str, stream: IO[bytes], wanted: str | None
) -> tuple[Iterator[list[str]], list[Choice]]:
    """From the sheet's first row, so that a line's number is its row's."""
    import python_calamine as calamine

    try:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            book = calamine.CalamineWorkbook.from_filelike(stream)
        sheets = [s for s in book.sheets_metadata if s.typ == calamine.SheetTypeEnum.WorkSheet]
        names = [each.name for each in sheets]
        if wanted is None:
            shown = [
                each.name for each in sheets if each.visible == calamine.SheetVisibleEnum.Visible
            ]
            filled = {n: sheet for n in shown if (sheet := book.get_sheet_by_name(n)).height}
            if len(filled) > 1:
                problem = f"{name} has several sheets with data: {listed(list(filled), 30)}."
                raise FcmError(problem, "Choose one with `sheet`.")
            if not filled:
                raise FcmError(f"{name} is empty.")
            [sheet] = filled.values()
        else:
            sheet = book.get_sheet_by_name(_named(name, wanted, names))
    except calamine.PasswordError as error:
        raise FcmError(f"{name} is a workbook with a password. Save it without one.") from error
    except calamine.CalamineError as error:
        problem = f"{name} cannot be read as an Excel workbook ({error})."
        raise FcmError(f"{problem} Save the table again, or as CSV.") from error
    choices = [Choice("sheet", sheet.name, "sheet")] if wanted is None and len(names) > 1 else []
    return _rows(sheet), choices


def _named(name: str, wanted: str, names: list[str]) -> str:
    by_number = {str(number): each for number, each in enumerate(names, 1)}
    found = (by_number | {each.casefold(): each for each in names}).get(wanted.casefold())
    if found is None:
        raise FcmError(f"{name} has no sheet '{wanted}'. It has: {listed(names, 30)}.")
    return found


def _rows(sheet: Any) -> Iterator[list[str]]:
    if sheet.height:
        yield from ([] for _ in range(sheet.start[0]))
        yield from (list(map(_text, row)) for row in sheet.to_python(skip_empty_area=True))


def _text(cell: object) -> str:
    """A workbook stores every number as a float."""
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() and abs(cell) < 1e16 else repr(cell)
    return cell.isoformat() if isinstance(cell, datetime.date | datetime.time) else str(cell)
