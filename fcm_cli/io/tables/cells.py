"""Cells as numbers or as levels: how a file writes them, and which cells are neither."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fcm_cli.core.arrays import Bools, Floats, Ints
from fcm_cli.core.data.levels import level_number
from fcm_cli.core.limits import MAX_MAGNITUDE
from fcm_cli.core.options import ReadOptions

FORMULA_ERRORS = ("#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!")
ERRORS = (*FORMULA_ERRORS, "#SPILL!", "#CALC!")  # a formula cannot name these two
MISSING = (
    *("", "na", "nan", "-nan", "n/a", "<na>", "null", "none", "?", ".", "\\n"),
    *map(str.lower, ERRORS),
)
# These are neither numbers nor a sign that the column is text.
PLACEHOLDERS = ("-", "--", "–", "—", ":", "..", "...", "…")
BOOLEANS = ("false", "true")
MEND = "Mend or empty it, or leave the column out with `exclude`."
ALWAYS_THOUSANDS = "\u00a0\u202f'’"
CURRENCIES = "$€£¥₹₽₩₺₴₪"
UNDER_LIMIT = "<"


def number_pattern(decimals: str, thousands: str) -> str:
    """An unanchored regex for a number with these marks. Without `decimals`, it has no fraction."""
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{thousands}{ALWAYS_THOUSANDS}][0-9]{{3}})+)"
    body = rf"(?:{whole}(?:[{decimals}][0-9]*)?|[{decimals}][0-9]+)" if decimals else whole
    return rf"[-+−]?{body}(?:[eE][-+]?[0-9]+)?"


# A cell that someone meant as a number, whether or not it can be read as one.
_SPACE = "[ \u00a0\u202f]?"
_BEFORE = f"(?:[<>≤≥]=? ?)?(?:[-−(]?[{CURRENCIES}]{_SPACE})?[(]?"
_AFTER = f"[)]?(?:{_SPACE}[{CURRENCIES}%])?"
_NUMBER_LIKE = f"^(?:{_BEFORE}{number_pattern('.,', '., ')}{_AFTER}|[-+]?(?i:inf|infinity))$"
_number_like = re.compile(_NUMBER_LIKE)


def is_missing(cell: str) -> bool:
    """Is this text empty, or a usual way to write a missing cell? "Na" is not."""
    return cell.strip().lower() in MISSING and cell.strip() != "Na"  # in a header, sodium


def looks_numeric(cell: str) -> bool:
    """Was this text meant as a number, with any marks, currency, percent or limit sign?"""
    return _number_like.match(cell.strip()) is not None


def only_where(kept: Bools | pa.ChunkedArray, cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """With null for the others. Given a bare None, older Arrow garbles text that is a slice."""
    return pc.if_else(kept, cells, pa.nulls(len(cells), cells.type))


def filled_cells(column: pa.ChunkedArray, missing: Sequence[str] = MISSING) -> pa.ChunkedArray:
    """The text cells, trimmed, with null for each way of writing a missing one."""
    trimmed = pc.utf8_trim_whitespace(column)
    lower = pc.ascii_lower if all(map(str.isascii, missing)) else pc.utf8_lower  # which is slower
    return pc.if_else(pc.is_in(lower(trimmed), pa.array(missing)), None, trimmed)


def without_signs(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Without currency, percent and limit signs. An accountant's (5) is −5."""
    cells = pc.replace_substring_regex(cells, f"^[<≤]=? ?|{_SPACE}[{CURRENCIES}%]{_SPACE}", "")
    return pc.replace_substring_regex(cells, r"^\((.*)\)$", r"-\1")


def count_numbers(cells: pa.ChunkedArray, n_columns: int, written: "NumberFormat") -> Ints:
    """For columns that are stacked end to end: the numbers and the filled cells in each, (d, 2)."""
    if is_number(cells.type) or cells.type == pa.null():
        numbers = filled = ~cells.is_null(nan_is_null=True).to_numpy()
    elif not is_text(cells.type):
        numbers, filled = np.zeros(len(cells), bool), np.ones(len(cells), bool)
    elif (plain := _plain_floats(cells)) is not None:
        numbers = filled = ~np.isnan(plain.to_numpy())
    else:
        cells = filled_cells(written.stripped(cells), [*written.missing, *PLACEHOLDERS])
        numbers, filled = matches(cells, _NUMBER_LIKE), cells.is_valid().to_numpy()
    return np.column_stack([each.reshape(n_columns, -1).sum(axis=1) for each in (numbers, filled)])


def words_among(cells: pa.ChunkedArray, written: "NumberFormat") -> list[str]:
    """The distinct texts that are neither missing nor meant as numbers, in the order they come."""
    filled = filled_cells(written.stripped(cells), written.missing).drop_null()
    return list(filled.filter(~matches(filled, _NUMBER_LIKE)).unique().to_pylist())


def holds_booleans(column: pa.ChunkedArray) -> bool:
    """Is the column boolean, or text whose filled cells (at least one) are all true or false?"""
    if not is_text(column.type):
        return bool(pa.types.is_boolean(column.type))
    words = pc.ascii_lower(filled_cells(column.unique())).drop_null()
    return bool(pc.all(pc.is_in(words, pa.array(BOOLEANS))).as_py())


def matches(cells: pa.ChunkedArray, pattern: str) -> Bools:
    """The cells in which the regex is found, anywhere. A null cell does not match."""
    found: Bools = pc.match_substring_regex(cells, pattern).fill_null(False).to_numpy()
    return found


class BadCell(Exception):
    """A cell that cannot be used. `problem` ends a sentence about it, as "is infinite" does."""

    def __init__(self, row: int, problem: str, advice: str) -> None:
        self.row, self.problem, self.advice = row, problem, advice

    def described(self, where: str, column: str, cell: object) -> str:
        """The whole sentence. `where` names the file and the line."""
        return f"{where}, column '{column}': '{'' if cell is None else cell!s:.60}' {self.problem}."


class NotANumber(BadCell):
    """A cell of text where a number is needed, which no other decimal mark would explain."""

    def __init__(self, row: int) -> None:
        super().__init__(row, "is not a number", MEND)


@dataclass(frozen=True)
class NumberFormat:
    """How a table writes its numbers and its missing cells."""

    decimal: str = "."  # empty if the cells do not show which mark it is
    thousands: str = ""
    na: tuple[str, ...] = ()  # further ways of writing a missing cell
    strip: tuple[str, ...] = ()  # notes and units that may follow a number

    @classmethod
    def from_options(cls, options: ReadOptions, decimal: str = ".", thousands: str = "") -> Self:
        """With these marks, and the missing cells and notes that the options name."""
        return cls(decimal, thousands, options.na or (), options.strip)

    def stripped(self, cells: pa.ChunkedArray) -> pa.ChunkedArray:
        """Text without the notes that `strip` names, where they follow a digit or a blank."""
        if not self.strip:
            return cells
        notes = "|".join(rf"\Q{note}\E" for note in self.strip)
        return pc.replace_substring_regex(cells, rf"([0-9]|\s)\s*(?:{notes})\s*$", r"\1")

    @property
    def missing(self) -> tuple[str, ...]:
        """Every text that stands for a missing cell, in lower case."""
        return (*MISSING, *(code.lower() for code in self.na))

    @property
    def missing_but_na(self) -> tuple[str, ...]:
        """As `missing`, for a category in which `NA` is a level unless the user says otherwise."""
        codes = list(self.missing)
        codes.remove("na")  # only the first: a second is the user's
        return tuple(codes)

    @property
    def codes(self) -> list[float]:
        """The numbers among the further ways of writing a missing cell."""
        return [float(code) for code in self.na if re.fullmatch(number_pattern(".", ""), code)]

    def parse(self, column: pa.ChunkedArray) -> Floats:
        """Floats, with NaN for missing cells. Raises BadCell for anything else."""
        return self.parse_with_signs(column)[0]

    def parse_with_signs(self, column: pa.ChunkedArray) -> tuple[Floats, dict[str, Bools]]:
        """As `parse`, with a mask of the cells that have each sign. `<4` is read as half: 2."""
        signs: dict[str, Bools] = {}
        if is_text(column.type):
            column, signs = self._from_text(column)
        values: Floats = as_floats(column).to_numpy()
        if UNDER_LIMIT in signs:
            values = np.where(signs[UNDER_LIMIT], values / 2, values)
        if codes := self.codes:
            values = np.where(np.isin(values, codes), np.nan, values)
        too_large = np.abs(values) > MAX_MAGNITUDE
        if too_large.any():
            row = int(too_large.argmax())
            if np.isinf(values[row]):
                raise BadCell(row, "is infinite", MEND)
            advice = "Change the column's unit, or leave it out with `exclude`."
            raise BadCell(row, f"is past the limit of {MAX_MAGNITUDE:g}", advice)
        return values, signs

    def _from_text(self, column: pa.ChunkedArray) -> tuple[pa.ChunkedArray, dict[str, Bools]]:
        plain = self.decimal == "." or not (self.decimal or matches(column, "[.]").any())
        if plain and (numbers := _plain_floats(column)) is not None:
            return numbers, {}
        cells = filled_cells(self.stripped(column), self.missing)
        if plain and (numbers := _plain_floats(cells)) is not None:
            return numbers, {}
        truths = pc.index_in(pc.ascii_lower(cells), pa.array(BOOLEANS))
        if truths.null_count == cells.null_count:
            return truths, {}

        signs, bad = {}, np.zeros(len(cells), bool)
        if matches(cells, f"[<≤(%{CURRENCIES}]").any():
            found = {sign: matches(cells, f"[{sign}]") for sign in f"%{CURRENCIES}"}
            found[UNDER_LIMIT] = matches(cells, "^[<≤]")
            signs = {sign: rows for sign, rows in found.items() if rows.any()}
            bad, cells = ~matches(cells, _NUMBER_LIKE), without_signs(cells)
        bad |= ~matches(cells, f"^{number_pattern(self.decimal, self.thousands)}$")
        bad &= cells.is_valid().to_numpy()
        if bad.any():
            row = int(bad.argmax())
            raise _bad_cell(row, cells[row].as_py())
        cells = pc.replace_substring(cells, "−", "-")
        cells = pc.replace_substring_regex(cells, f"[{self.thousands}{ALWAYS_THOUSANDS}]", "")
        return pc.replace_substring(cells, self.decimal or ".", ".").cast(pa.float64()), signs


def _bad_cell(row: int, cell: str) -> BadCell:
    if "inf" in cell.lower() and looks_numeric(cell):
        return BadCell(row, "is infinite", MEND)
    if grouped := re.fullmatch(r"[-+]?[1-9]\d{0,2}([., ])\d{3}(\1\d{3})*([.,]\d+)?", cell):
        mark = grouped[1]
        may_be_decimal = mark != " " and not (grouped[2] or grouped[3])
        other = f", or `decimal='{mark}'` if it marks decimals" if may_be_decimal else ""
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
    """Is this Arrow type an integer, a float, a decimal or a duration? A boolean is not."""
    tests = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_duration
    return any(test(kind) for test in tests)


def as_floats(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Numbers of any type, or booleans. A duration becomes its seconds."""
    if pa.types.is_duration(cells.type):
        per_second = np.timedelta64(1, "s") / np.timedelta64(1, cells.type.unit)
        return pc.divide(as_floats(cells.cast(pa.int64())), per_second)
    if pa.types.is_decimal(cells.type):
        cells = cells.cast(pa.string())  # the direct cast misrounds
    return cells.cast(pa.float64(), safe=False)


def is_text(kind: pa.DataType) -> bool:
    """Is this Arrow type a string or a large string?"""
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


def level_cells(column: pa.ChunkedArray, missing: Sequence[str]) -> pa.ChunkedArray:
    """The cells as trimmed text, with null for a missing one. "None" counts as a level."""
    return filled_cells(column.cast(pa.string()), [code for code in missing if code != "none"])


def level_numbers(
    column: pa.ChunkedArray, missing: Sequence[str]
) -> tuple[Floats, dict[float, str]]:
    """Each cell's number, NaN for a missing one, and each number's text."""
    encoded = pc.dictionary_encode(column.combine_chunks(), null_encoding="encode")
    cells = level_cells(encoded.dictionary, missing)
    # pandas writes 1 as 1.0 once a column has a missing cell.
    texts = pc.replace_substring_regex(cells, r"^(-?\d+)\.0$", r"\1").to_pylist()
    numbers = [np.nan if text is None else level_number(text) for text in texts]
    first_spellings = zip(reversed(numbers), reversed(texts), strict=True)
    names = {number: text for number, text in first_spellings if text is not None}
    return np.array(numbers, float)[encoded.indices.to_numpy()], names
