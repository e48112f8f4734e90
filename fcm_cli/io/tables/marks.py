"""Telling a table's decimal and thousands marks from its cells."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from fcm_cli.core.events import Choice
from fcm_cli.core.options import ReadOptions
from fcm_cli.io.tables.cells import (
    CURRENCIES,
    NumberFormat,
    filled_cells,
    matches,
    number_pattern,
    only_where,
    without_signs,
)

GLANCE_CELLS = 100  # these usually settle it, which saves a search of the rest


def detect_format(
    cells: pa.ChunkedArray, n_columns: int, delimiter: str, options: ReadOptions
) -> NumberFormat:
    """The format of stacked numeric columns: what the options say, and else what cells show."""
    decimal = options.decimal or {".": ",", ",": "."}.get(options.thousands or "")
    if decimal or not n_columns:
        return NumberFormat.from_options(options, decimal or ".", options.thousands or "")
    cells = NumberFormat.from_options(options).stripped(cells)
    marks = _marks(cells, n_columns, delimiter, options.thousands or "")
    return NumberFormat.from_options(options, *marks)


def format_choices(found: NumberFormat, options: ReadOptions) -> Iterator[Choice]:
    """What the user is told of marks that were detected."""
    if options.decimal is None and found.decimal == ",":
        yield Choice("numbers", "a comma marks the decimals", "decimal")
    if options.thousands is None and found.thousands:
        yield Choice("numbers", f"'{found.thousands}' marks thousands", "thousands")


def _marks(cells: pa.ChunkedArray, n_columns: int, delimiter: str, extra: str) -> tuple[str, str]:
    """The decimal and thousands marks, by cells that have one reading: 1,5 or 1.234,5."""
    if delimiter != ";" and not pc.any(pc.match_substring(cells, ",")).as_py():
        return "" if _points_may_be_thousands(cells, n_columns) else ".", extra

    is_money = matches(cells, f"[{CURRENCIES}]")
    cells = without_signs(filled_cells(cells))
    by_point = matches(cells, f"^{number_pattern('.', ',' + extra)}$")
    by_comma = matches(cells, f"^{number_pattern(',', '.' + extra)}$")
    # Money has two decimals, so three digits after a mark are thousands.
    grouped = {
        mark: is_money & matches(cells, f"^-?[1-9][0-9]{{0,2}}[{mark}][0-9]{{3}}$") for mark in ".,"
    }
    points, commas = (by_point & ~by_comma).sum(), (by_comma & ~by_point).sum()
    if not points and not commas:
        points, commas = grouped[","].sum(), grouped["."].sum()
    if points or commas:
        decimal, other = (",", ".") if commas > points else (".", ",")
        group = f"[{other}][0-9]{{3}}"
        beyond_doubt = matches(cells, f"^[-+]?[0-9]{{1,3}}({group})+({group}|[{decimal}][0-9]+)$")
        return decimal, extra or (other if (beyond_doubt | grouped[other]).any() else "")
    if delimiter == ";":
        return _mark_of_three_decimals(cells, n_columns), extra
    return "" if _points_may_be_thousands(cells, n_columns) else ".", extra


def _points_may_be_thousands(cells: pa.ChunkedArray, n_columns: int) -> bool:
    """As in 2.268 below 856, in a table where no point is surely a decimal one."""
    grouped = r"^[^\d.]*[1-9]\d{0,2}(\.\d{3})+\D*$"
    for some in cells[:GLANCE_CELLS], cells:
        dotted = matches(some, r"\.\d")
        if not matches(some.filter(dotted), grouped).all():
            return False
    hundreds = matches(cells, r"^[^\d.]*[1-9]\d\d\D*$") if dotted.any() else dotted
    has_points, has_hundreds = (
        each.reshape(n_columns, -1).any(axis=1) for each in (dotted, hundreds)
    )
    return bool((has_points & has_hundreds).any())


def _mark_of_three_decimals(cells: pa.ChunkedArray, n_columns: int) -> str:
    """Where every mark has three digits after it, it is decimal only if no cell lacks it."""
    filled = cells.is_valid().to_numpy().reshape(n_columns, -1).sum(axis=1)
    shares = {
        mark: set(matches(cells, f"[{mark}]").reshape(n_columns, -1).sum(axis=1) / filled) - {0}
        for mark in ".,"
    }
    if not shares[","]:
        return "." if shares["."] == {1} else ""
    return "," if shares[","] == {1} and not shares["."] else ""


def respelled(cells: pa.ChunkedArray, written: NumberFormat, decimal: str) -> pa.ChunkedArray:
    """Text with its numbers under another `decimal` mark, and without thousands marks.

    Raises BadCell for a cell like 1.250 among decimal commas, which would pass for a fraction.
    """
    if not written.decimal or (written.decimal, written.thousands) == (decimal, ""):
        return cells
    pattern = f"^{number_pattern(written.decimal, written.thousands)}$"
    unsigned = without_signs(pc.utf8_trim_whitespace(cells))
    numeric = matches(unsigned, pattern)
    if (unclear := ~numeric & matches(unsigned, r"^-?[1-9]\d{0,2}([.,]\d{3})+$")).any():
        written.parse(only_where(unclear, cells))
    bare = pc.replace_substring(cells, written.thousands, "") if written.thousands else cells
    return pc.if_else(numeric, pc.replace_substring(bare, written.decimal, decimal), cells)
