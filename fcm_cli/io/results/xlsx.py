"""Tables as an Excel workbook, in which each cell keeps its type, and text is never a formula."""

import datetime
import math
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from decimal import Decimal
from functools import cache
from typing import IO, Any, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

from fcm_cli.core.errors import FcmError
from fcm_cli.io.results.inputs import InputCells
from fcm_cli.io.tables.cells import FORMULA_ERRORS, is_number
from fcm_cli.io.tables.source import as_text
from fcm_cli.io.tables.table import Table

N = TypeVar("N")

SHEET_ROWS, SHEET_COLUMNS, CELL_CHARS = 1_048_576, 16_384, 32_767
LARGEST_WHOLE = 10**15  # a sheet shows no more digits
FIRST_DAY = datetime.date(1900, 3, 1)  # spreadsheets disagree on how to count earlier days
TIME_FORMATS = {
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.date: "yyyy-mm-dd",
    datetime.time: "hh:mm:ss",
    datetime.timedelta: "[h]:mm:ss",
}
WIDTHS = 12, 60  # of a column, in characters
OTHER_FORMS = "Write CSV or Parquet."


def check_fits_a_sheet(table: Table) -> None:
    """Refuse a table with more rows than a sheet. Text is read through, so open it to reread."""
    n_rows = table.n_rows or 0
    for batch in table.batches() if table.n_rows is None else ():
        if (n_rows := batch.first + len(batch)) >= SHEET_ROWS:
            break
    if n_rows >= SHEET_ROWS:
        raise FcmError(
            f"{table.name} has over {SHEET_ROWS - 1:,} rows, more than a sheet holds. {OTHER_FORMS}"
        )


def write_workbook(
    out: IO[bytes], parts: Iterable[tuple[pa.Table, N]], inputs: InputCells | None
) -> Iterator[N]:
    """Write the parts to one sheet. Each is a table, and a note to yield."""
    import xlsxwriter

    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        options = {"constant_memory": True, "tmpdir": scratch, "use_zip64": True}
        book = xlsxwriter.Workbook(out, options)
        sheet, n_rows = _Sheet(book), 0
        stack.callback(book.worksheets()[0].fh.close)  # Windows deletes no file that is open
        for table, note in parts:
            if table.num_columns > SHEET_COLUMNS:
                raise FcmError(
                    f"A sheet holds {SHEET_COLUMNS:,} columns. {OTHER_FORMS}", "Or narrow `keep`."
                )
            if n_rows + len(table) >= SHEET_ROWS:
                raise FcmError(f"A sheet holds {SHEET_ROWS - 1:,} rows. {OTHER_FORMS}")
            formats = [_number_format(inputs, at) for at in range(table.num_columns)]
            if not n_rows:
                sheet.write_row(0, table.column_names, formats)
            span = slice(n_rows, n_rows + len(table))
            columns = [_values(cells, at, span, inputs) for at, cells in enumerate(table.columns)]
            for row, cells in enumerate(zip(*columns, strict=True), n_rows + 1):
                sheet.write_row(row, cells, formats)
            n_rows += len(table)
            yield note
        book.close()


def write_figures(out: IO[bytes], frame: pd.DataFrame, styles: Sequence[list[str]]) -> None:
    """A small table for people to read, with a number format for each cell."""
    import xlsxwriter

    with xlsxwriter.Workbook(out, {"constant_memory": True}) as book:
        sheet = _Sheet(book)
        for at, (name, cells) in enumerate(frame.items()):
            texts = [name, *(cell for cell in cells if isinstance(cell, str))]
            sheet.sheet.set_column(
                at, at, np.clip(max(len(str(each)) for each in texts) + 3, *WIDTHS)
            )
        sheet.sheet.set_row(0, None, book.add_format({"bold": True, "bottom": 1}))
        sheet.sheet.freeze_panes(1, 2)
        sheet.write_row(0, frame.columns, [])
        rows = frame.astype(object).where(frame.notna(), None).itertuples(index=False)
        for row, (values, own) in enumerate(zip(rows, styles, strict=True), 1):
            sheet.write_row(row, values, own)


def _number_format(inputs: InputCells | None, at: int) -> str:
    if inputs and (declared := inputs.declared(at)) and declared.is_percent:
        return "0.0%"
    decimals = inputs and inputs.decimals.get(at)
    return f"0.{'0' * decimals}" if decimals else ""


def _values(cells: pa.ChunkedArray, at: int, span: slice, inputs: InputCells | None) -> list[Any]:
    """A column's cells. Those that a sheet cannot hold as they are become text."""
    if inputs and (stored := inputs.as_stored(at, span)) is not None:
        return list(stored)
    texts = as_text(cells).to_pylist()
    if inputs and at in inputs.decimals:
        values = inputs.numbers(at, cells).tolist()
    elif pa.types.is_temporal(cells.type):
        values = [None] * len(cells)
        with suppress(ValueError, OverflowError):  # finer or later than Python's times
            values = cells.to_pylist()
    elif is_number(cells.type) or pa.types.is_boolean(cells.type):
        values = cells.to_pylist()
    else:
        return list(texts)
    return [value if _fits(value) else text for value, text in zip(values, texts, strict=True)]


def _fits(value: Any) -> bool:
    if isinstance(value, float):
        return math.isfinite(value)
    if isinstance(value, int):
        return abs(value) < LARGEST_WHOLE
    if isinstance(value, Decimal):
        return Decimal(repr(float(value))) == value and abs(value) < LARGEST_WHOLE
    if isinstance(value, datetime.datetime):
        return value.tzinfo is None and value.date() >= FIRST_DAY
    if isinstance(value, datetime.date):
        return value >= FIRST_DAY
    return isinstance(value, datetime.time | datetime.timedelta)


class _EveryDigit(float):
    """The library writes 16 digits, and some floats need 17."""

    def __format__(self, _: str) -> str:
        return repr(self).removesuffix(".0")


class _Sheet:
    def __init__(self, book: Any) -> None:
        self.sheet = book.add_worksheet()
        self.style = cache(lambda code: book.add_format({"num_format": code}) if code else None)

    def write_row(self, row: int, cells: Iterable[Any], formats: list[str]) -> None:
        for column, cell in enumerate(cells):
            if isinstance(cell, bool):
                self.sheet.write_boolean(row, column, cell)
            elif isinstance(cell, float | int | Decimal):
                self.sheet.write_number(row, column, _EveryDigit(cell), self.style(formats[column]))
            elif isinstance(cell, str):
                self._write_text(row, column, cell)
            elif isinstance(cell, tuple(TIME_FORMATS)):
                code = next(code for kind, code in TIME_FORMATS.items() if isinstance(cell, kind))
                self.sheet.write_datetime(row, column, cell, self.style(code))
            elif cell is not None:  # a workbook's error cell, which only a formula can give
                error = cell.value if cell.value in FORMULA_ERRORS else "#VALUE!"
                self.sheet.write_formula(row, column, f"={error}", None, error)

    def _write_text(self, row: int, column: int, text: str) -> None:
        if len(text) > CELL_CHARS:
            raise FcmError(
                f"Row {row} has a cell of over {CELL_CHARS:,} characters, "
                f"more than a sheet holds. {OTHER_FORMS}"
            )
        if text.startswith("<r>") and text.endswith("</r>"):  # which the library takes for markup
            self.sheet.write_rich_string(row, column, text[0], text[1], text[2:])
        elif text:
            self.sheet.write_string(row, column, text)
