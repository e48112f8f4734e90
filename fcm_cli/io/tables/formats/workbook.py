"""A workbook's sheet as CSV, so that titles, headers and totals are handled as in any text."""

import datetime
import warnings
from collections.abc import Iterator
from typing import IO

import pandas as pd

from fcm_cli.core.errors import FcmError, listed
from fcm_cli.core.events import Choice


def sheet_rows(
    name: str, stream: IO[bytes], wanted: str | None
) -> tuple[Iterator[list[str]], list[Choice]]:
    """A sheet's rows as text, from row 1 so that numbers match; and any choice of sheet."""
    import python_calamine as calamine

    try:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            book = pd.ExcelFile(stream, engine="calamine")
            names = list(map(str, book.sheet_names))
            shown = calamine.SheetVisibleEnum.Visible
            hidden = [each.name for each in book.book.sheets_metadata if each.visible != shown]
            chosen = (
                [_named(name, wanted, names)] if wanted else [n for n in names if n not in hidden]
            )
            sheets = pd.read_excel(book, chosen, header=None, dtype=object, na_filter=False)
    except calamine.CalamineError as error:
        stream.seek(0)  # calamine tells of a password only when it is given a path
        if "EncryptedPackage".encode("utf-16-le") in stream.read():
            raise FcmError(f"{name} is a workbook with a password. Save it without one.") from error
        problem = f"{name} cannot be read as an Excel workbook ({error})."
        raise FcmError(f"{problem} Save the table again, or as CSV.") from error
    filled = [each for each in chosen if not sheets[each].empty]
    if len(filled) > 1:
        problem = f"{name} has several sheets with data: {listed(filled, 30)}."
        raise FcmError(problem, "Choose one with `sheet`.")
    if not filled:
        raise FcmError(f"{name} is empty.")
    choices = [Choice("sheet", filled[0], "sheet")] if not wanted and len(names) > 1 else []
    return _rows(sheets[filled[0]]), choices


def _named(name: str, wanted: str, names: list[str]) -> str:
    by_number = {str(number): each for number, each in enumerate(names, 1)}
    found = (by_number | {each.casefold(): each for each in names}).get(wanted.casefold())
    if found is None:
        raise FcmError(f"{name} has no sheet '{wanted}'. It has: {listed(names, 30)}.")
    return found


def _rows(sheet: pd.DataFrame) -> Iterator[list[str]]:
    """A sheet's rows as text, without the empty columns to the left of the table."""
    margin = next((at for at, (_, column) in enumerate(sheet.items()) if column.ne("").any()), 0)
    return (list(map(_text, row)) for row in sheet.to_numpy()[:, margin:])


def _text(cell: object) -> str:
    """pandas gives a whole number as an int, however large, and a date as its midnight."""
    if isinstance(cell, float | str):
        return str(cell)
    if isinstance(cell, int) and abs(cell) >= 1e16:
        return repr(float(cell))
    if isinstance(cell, datetime.datetime | datetime.time):
        return cell.isoformat().removesuffix("T00:00:00")
    return str(cell)
