"""Tables as an Excel workbook, in which text stays text and never becomes a formula."""

import math
import re
import tempfile
from collections.abc import Iterable, Iterator
from typing import IO, Any, TypeVar

import pyarrow as pa

from fcm_cli.core.errors import FcmError
from fcm_cli.io.tables.table import Table

N = TypeVar("N")

SHEET_ROWS, SHEET_COLUMNS, CELL_CHARS = 1_048_576, 16_384, 32_767
UNTYPED = {b"fcm": b"untyped"}  # marks a field from a text file, in which numbers are text too
PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+)?")  # not 007, nor an id of 16 digits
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
    out: IO[bytes], parts: Iterable[tuple[pa.Table, list[pa.Array], N]]
) -> Iterator[N]:
    """Write the parts to one sheet. Each is a table, its columns as text, and a note to yield."""
    import xlsxwriter

    with tempfile.TemporaryDirectory() as scratch:
        book = xlsxwriter.Workbook(
            out, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True}
        )
        sheet, row = book.add_worksheet(), 0
        for table, texts, note in parts:
            if table.num_columns > SHEET_COLUMNS:
                raise FcmError(
                    f"A sheet holds {SHEET_COLUMNS:,} columns. {OTHER_FORMS}", "Or narrow `keep`."
                )
            rows = zip(*map(_values, table.schema, table.columns, texts), strict=True)
            for cells in [table.column_names, *rows] if row == 0 else rows:
                for column, cell in enumerate(cells):
                    _write(sheet, row, column, cell)
                row += 1
            yield note
        book.close()


def _values(field: pa.Field, column: pa.ChunkedArray, text: pa.Array) -> list[Any]:
    if pa.types.is_boolean(field.type):
        return list(column.to_pylist())
    is_numeric = pa.types.is_integer(field.type) or pa.types.is_decimal(field.type)
    if pa.types.is_floating(field.type):
        return [v if v is None or math.isfinite(v) else str(v) for v in column.to_pylist()]
    if is_numeric or field.metadata == UNTYPED:
        return [float(v) if v and PLAIN_NUMBER.fullmatch(v) else v for v in text.to_pylist()]
    return list(text.to_pylist())


def _write(sheet: Any, row: int, column: int, cell: object) -> None:
    if isinstance(cell, bool):
        sheet.write_boolean(row, column, cell)
    elif isinstance(cell, float):
        sheet.write_number(row, column, cell)
    elif isinstance(cell, str) and cell:
        if len(cell) > CELL_CHARS:
            raise FcmError(
                f"Row {row} has a cell of over {CELL_CHARS:,} characters, "
                f"more than a sheet holds. {OTHER_FORMS}"
            )
        if cell.startswith("<r>") and cell.endswith("</r>"):  # which the library takes for markup
            sheet.write_rich_string(row, column, cell[0], cell[1], cell[2:])
        else:
            sheet.write_string(row, column, cell)
