"""Telling a table's decimal and thousands marks from its cells."""

import pyarrow as pa
import pyarrow.compute as pc

from fcm_cli.core.settings import ReadSettings
from fcm_cli.io.tables.cells import (
    CURRENCIES,
    NumberFormat,
    filled_cells,
    matches,
    number_pattern,
    without_signs,
)


def detect_format(
    cells: pa.ChunkedArray, n_columns: int, delimiter: str, asked: ReadSettings
) -> NumberFormat:
    """Detect the marks in stacked numeric columns, by cells with one reading: 1,5 or 1.234,5."""
    if asked.decimal or asked.thousands:
        decimal = asked.decimal or ("," if asked.thousands == "." else None)
        if decimal or asked.thousands == ",":
            return NumberFormat(decimal or ".", asked.thousands or "")
    extra = asked.thousands or ""
    if not n_columns or (delimiter != ";" and not pc.any(pc.match_substring(cells, ",")).as_py()):
        return NumberFormat(".", extra)

    is_money = matches(cells, f"[{CURRENCIES}]")
    cells = without_signs(filled_cells(cells))
    by_point, by_comma = (
        matches(cells, f"^{number_pattern(decimal, thousands + extra)}$")
        for decimal, thousands in (".,", ",.")
    )
    # Money has two decimals, so three digits after a mark are thousands.
    grouped = {
        mark: is_money & matches(cells, f"^-?[1-9][0-9]{{0,2}}[{mark}][0-9]{{3}}$") for mark in ".,"
    }
    points, commas = (by_point & ~by_comma).sum(), (by_comma & ~by_point).sum()
    if not points and not commas:
        points, commas = grouped[","].sum(), grouped["."].sum()
    if points or commas:
        decimal, other = ",." if commas > points else ".,"
        group = f"[{other}][0-9]{{3}}"
        beyond_doubt = matches(cells, f"^[-+]?[0-9]{{1,3}}({group})+({group}|[{decimal}][0-9]+)$")
        return NumberFormat(
            decimal, extra or (other if (beyond_doubt | grouped[other]).any() else "")
        )
    return NumberFormat(
        _mark_of_three_decimals(cells, n_columns) if delimiter == ";" else ".", extra
    )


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
