"""Cells as numbers: how a file writes them, and which cells are something else."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fcm_cli.core.arrays import Bools, Floats
from fcm_cli.core.limits import MAX_MAGNITUDE
from fcm_cli.core.settings import ReadSettings

MISSING = ("", "na", "nan", "-nan", "n/a", "#n/a", "<na>", "null", "none")
PLACEHOLDERS = ("?", "-", "--", ".")  # neither numbers nor a sign that the column is text
BOOLEANS = ("false", "true")
MEND = "Mend or empty it, or leave the column out with `exclude`."
ALWAYS_THOUSANDS = "\u00a0\u202f'’"


def _pattern(decimals: str, thousands: str) -> str:
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{thousands}{ALWAYS_THOUSANDS}][0-9]{{3}})+)"
    body = rf"(?:{whole}(?:[{decimals}][0-9]*)?|[{decimals}][0-9]+)" if decimals else whole
    return rf"[-+−]?{body}(?:[eE][-+]?[0-9]+)?"


# A cell that someone meant as a number, whether or not it can be read as one.
_BEFORE, _AFTER = "(?:[-(]?[$€£¥] ?|[(])?", "[)]?(?:[ \u00a0]?[$€£¥%])?"
_MEANT = f"^(?:{_BEFORE}{_pattern('.,', '., ')}{_AFTER}|[-+]?(?i:inf|infinity))$"
_meant = re.compile(_MEANT)


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in MISSING and cell.strip() != "Na"  # in a header, sodium


def looks_numeric(cell: str) -> bool:
    return _meant.match(cell.strip()) is not None


def filled_cells(column: pa.ChunkedArray, missing: Sequence[str] = MISSING) -> pa.ChunkedArray:
    """The text cells, trimmed, with null for each way of writing a missing one."""
    trimmed = pc.utf8_trim_whitespace(column)
    return pc.if_else(pc.is_in(pc.ascii_lower(trimmed), pa.array(missing)), None, trimmed)


def count_numbers(column: pa.ChunkedArray, missing: Sequence[str] = MISSING) -> tuple[int, int]:
    """How many cells are numbers, of how many that are filled. Long text columns are sampled."""
    if is_number(column.type) or column.type == pa.null():
        filled = len(column) - int(column.is_null(nan_is_null=True).to_numpy().sum())
        return filled, filled
    if not is_text(column.type):
        return 0, len(column)
    cells = filled_cells(column, missing).drop_null()
    cells = cells.filter(pc.invert(pc.is_in(cells, pa.array(PLACEHOLDERS))))
    cells = cells.take(np.arange(0, len(cells), max(1, len(cells) // 1000)))
    return int(_matches(cells, _MEANT).sum()), len(cells)


def holds_booleans(column: pa.ChunkedArray) -> bool:
    if not is_text(column.type):
        return bool(pa.types.is_boolean(column.type))
    words = pc.ascii_lower(filled_cells(column.unique())).drop_null()
    return bool(pc.all(pc.is_in(words, pa.array(BOOLEANS))).as_py())


def holds_numbers(column: pa.ChunkedArray) -> bool:
    numbers, filled = count_numbers(column)
    return 2 * numbers >= filled > 0


def _matches(cells: pa.ChunkedArray, pattern: str) -> Bools:
    found: Bools = pc.match_substring_regex(cells, pattern).fill_null(False).to_numpy()
    return found


class BadCell(Exception):
    """A cell that cannot be used. `problem` reads on from the cell's text."""

    def __init__(self, row: int, problem: str, advice: str) -> None:
        self.row, self.problem, self.advice = row, problem, advice


class NotANumber(BadCell):
    def __init__(self, row: int) -> None:
        super().__init__(row, "is not a number", MEND)


@dataclass(frozen=True)
class NumberFormat:
    decimal: str = "."  # empty where the file leaves it open
    thousands: str = ""
    na: tuple[str, ...] = ()  # further ways of writing a missing cell

    @property
    def missing(self) -> tuple[str, ...]:
        return (*MISSING, *(code.lower() for code in self.na))

    @property
    def pattern(self) -> str:
        return f"^{_pattern(self.decimal, self.thousands)}$"

    def parse(self, column: pa.ChunkedArray) -> Floats:
        """Floats, with NaN for missing cells. Raises BadCell for anything else."""
        if pa.types.is_decimal(column.type):
            column = column.cast(pa.string()).cast(pa.float64())  # the direct cast misrounds
        elif is_text(column.type):
            column = self._from_text(column)
        values: Floats = column.cast(pa.float64(), safe=False).to_numpy()
        if codes := [float(code) for code in self.na if re.fullmatch(_pattern(".", ""), code)]:
            values = np.where(np.isin(values, codes), np.nan, values)
        too_large = np.abs(values) > MAX_MAGNITUDE
        if too_large.any():
            row = int(too_large.argmax())
            if np.isinf(values[row]):
                raise BadCell(row, "is infinite", MEND)
            advice = "Change the column's unit, or leave it out with `exclude`."
            raise BadCell(row, f"is past the limit of {MAX_MAGNITUDE:g}", advice)
        return values

    def _from_text(self, column: pa.ChunkedArray) -> pa.ChunkedArray:
        plain = self.decimal == "." or not (self.decimal or _matches(column, "[.]").any())
        if plain and (numbers := _plain_floats(column)) is not None:
            return numbers
        cells = filled_cells(column, self.missing)
        if plain and (numbers := _plain_floats(cells)) is not None:
            return numbers
        truths = pc.index_in(pc.ascii_lower(cells), pa.array(BOOLEANS))
        if truths.null_count == cells.null_count:
            return truths

        bad = ~_matches(cells, self.pattern) & cells.is_valid().to_numpy()
        if bad.any():
            row = int(bad.argmax())
            raise _bad_cell(row, cells[row].as_py())
        cells = pc.replace_substring(cells, "−", "-")
        cells = pc.replace_substring_regex(cells, f"[{self.thousands}{ALWAYS_THOUSANDS}]", "")
        return pc.replace_substring(cells, self.decimal or ".", ".").cast(pa.float64())


def _bad_cell(row: int, cell: str) -> BadCell:
    if "inf" in cell.lower() and looks_numeric(cell):
        return BadCell(row, "is infinite", MEND)
    if grouped := re.fullmatch(r"[-+]?[1-9]\d{0,2}([., ])\d{3}(\1\d{3})*([.,]\d+)?", cell):
        mark = grouped[1]
        other = f", or `decimal='{mark}'` if it marks decimals" if mark != " " else ""
        advice = f"Pass `thousands='{mark}'` if that marks thousands{other}."
        return BadCell(row, "is ambiguous", advice)
    if marked := re.fullmatch(r"[-+]?\d*([.,])\d+([eE][-+]?\d+)?", cell):
        advice = f"Mend it, or pass `decimal='{marked[1]}'`."
        return BadCell(row, "has an unexpected decimal mark", advice)
    return NotANumber(row)


def _plain_floats(cells: pa.ChunkedArray) -> pa.ChunkedArray | None:
    try:
        cells[:100].cast(pa.float64())  # a failing cast is slow, so fail on a few
        return cells.cast(pa.float64())
    except pa.ArrowInvalid:
        return None


def is_number(kind: pa.DataType) -> bool:
    return bool(
        pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    )


def is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


def detect_format(
    columns: list[pa.ChunkedArray], delimiter: str, asked: ReadSettings
) -> NumberFormat:
    """Tell the marks from the cells that can be read in only one way: 1,5 or 1.234,5."""
    if asked.decimal or asked.thousands:
        decimal = asked.decimal or ("," if asked.thousands == "." else None)
        if decimal or asked.thousands == ",":
            return NumberFormat(decimal or ".", asked.thousands or "")
    numeric = [filled_cells(column).drop_null() for column in columns if holds_numbers(column)]
    cells = pa.chunked_array([chunk for column in numeric for chunk in column.chunks], pa.string())
    extra = asked.thousands or ""
    if delimiter != ";" and not pc.any(pc.match_substring(cells, ",")).as_py():
        return NumberFormat(".", extra)

    by_point, by_comma = (
        _matches(cells, f"^{_pattern(decimal, thousands + extra)}$")
        for decimal, thousands in (".,", ",.")
    )
    points, commas = (by_point & ~by_comma).sum(), (by_comma & ~by_point).sum()
    if points or commas:
        decimal, other = ",." if commas > points else ".,"
        group = f"[{other}][0-9]{{3}}"
        beyond_doubt = f"^[-+]?[0-9]{{1,3}}({group})+({group}|[{decimal}][0-9]+)$"
        return NumberFormat(
            decimal, extra or (other if _matches(cells, beyond_doubt).any() else "")
        )
    return NumberFormat(_mark_of_three_decimals(numeric) if delimiter == ";" else ".", extra)


def _mark_of_three_decimals(columns: list[pa.ChunkedArray]) -> str:
    """Where every mark has three digits after it, it is decimal only if no cell lacks it."""
    shares = {
        mark: {_matches(cells, f"[{mark}]").mean() for cells in columns} - {0} for mark in ".,"
    }
    if not shares[","]:
        return "." if shares["."] == {1} else ""
    return "," if shares[","] == {1} and not shares["."] else ""
