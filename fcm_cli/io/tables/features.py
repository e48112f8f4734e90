"""Features: named numbers, found in a table and drawn from its batches."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fcm_cli.core.arrays import Floats
from fcm_cli.core.data.rows import Points
from fcm_cli.core.errors import FcmError, listed
from fcm_cli.core.limits import MAX_COLUMNS, MIN_MAGNITUDE
from fcm_cli.io.tables.numbers import (
    MEND,
    BadCell,
    NotANumber,
    NumberFormat,
    is_number,
    is_text,
    looks_numeric,
)
from fcm_cli.io.tables.table import Batch, Table, is_list


@dataclass(frozen=True)
class Field:
    """A column, or one place in a column of lists."""

    column: str
    place: int = 0
    length: int = 0  # of the lists; 0 for a plain column


def fields_of(table: Table) -> dict[str, Field]:
    """What could be a feature, by name. A list column `v` gives `v_0`, `v_1` and so on."""
    fields: dict[str, Field] = {}
    for column in table.columns:
        cells = table.head.column(column)
        length = 0
        if is_list(cells.type) and is_number(cells.type.value_type):
            lengths = pc.list_value_length(cells).drop_null()
            length = pc.mode(lengths)[0]["mode"].as_py() if len(lengths) else 0
        if len(fields) + length > MAX_COLUMNS:
            raise FcmError(f"{table.name}: '{column}' passes the limit of {MAX_COLUMNS:,} columns.")
        for place in range(length):
            name = f"{column}_{place}"
            fields[f"{column}[{place}]" if name in table.columns else name] = Field(
                column, place, length
            )
        if not length:
            fields[column] = Field(column)
    return fields


def is_earlier_result(table: Table) -> bool:
    return {"cluster", "membership", "u_0"} <= set(table.columns)


def match_names(wanted: Iterable[str], present: Sequence[str], where: str) -> list[str]:
    """Each wanted name as `present` spells it. Case and spacing may differ if that is clear."""
    exact = set(present)
    folded: dict[str, list[str]] = {}
    for name in present:
        folded.setdefault(_fold(name), []).append(name)

    matches: dict[str, str] = {}
    for name in dict.fromkeys(wanted):
        options = [name] if name in exact else folded.get(_fold(name), [])
        if not options:
            near = difflib.get_close_matches(name, present, 1)
            hint = f"Did you mean '{near[0]}'?" if near else f"It has: {listed(present)}."
            raise FcmError(f"{where} has no column '{name}'. {hint}")
        if len(options) > 1:
            raise FcmError(
                f"{where}: '{name}' could be '{options[0]}' or '{options[1]}'. Rename one."
            )
        if options[0] in matches:
            other = matches[options[0]]
            raise FcmError(f"{where}: '{options[0]}' cannot be both '{other}' and '{name}'.")
        matches[options[0]] = name
    return list(matches)


def _fold(name: str) -> str:
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", name).casefold()).strip()


@dataclass(frozen=True)
class Features:
    """Holds no open file, so it can travel to a worker."""

    names: tuple[str, ...]
    fields: tuple[Field, ...]
    weights: str | None
    missing: str
    numbers: NumberFormat
    table: str
    unit: str

    @classmethod
    def named(
        cls, table: Table, names: Sequence[str], missing: str, weights: str | None = None
    ) -> "Features":
        known = fields_of(table)
        if is_earlier_result(table):  # in which a feature called `distance` has been renamed
            known |= {n: known[f"{n}_input"] for n in known if f"{n}_input" in known}
        fields = tuple(known[name] for name in match_names(names, list(known), table.name))
        if weights is not None:
            [weights] = match_names([weights], table.columns, table.name)
        unit = table.source.unit
        return cls(tuple(names), fields, weights, missing, table.numbers, table.name, unit)

    def values(self, batch: Batch) -> Floats:
        """(n, d), with NaN for missing cells."""
        values = np.empty((len(batch), len(self.fields)), order="F")
        lists: dict[str, Floats] = {}
        for field, out in zip(self.fields, values.T, strict=True):
            if field.length and field.column not in lists:
                lists[field.column] = self._lists(batch, field)
            out[:] = (
                lists[field.column][:, field.place]
                if field.length
                else self._numbers(batch, field.column)
            )
        if self.missing == "error" and np.isnan(values).any():
            row, index = np.argwhere(np.isnan(values))[0]
            bad = BadCell(row, "is missing (NaN)", "Fill it in, or pass `missing=drop`.")
            raise self._error(batch, self.fields[index].column, bad)
        return values

    def points(self, batch: Batch) -> Points:
        weights = None
        if self.weights is not None:
            weights = self._numbers(batch, self.weights)
            valid = (weights >= MIN_MAGNITUDE) | (weights == 0)
            if not valid.all():
                advice = f"Each must be 0, or at least {MIN_MAGNITUDE:g}."
                bad = BadCell(int(valid.argmin()), "is no weight", advice)
                raise self._error(batch, self.weights, bad)
        return Points.of(self.values(batch), weights, batch.first)

    def blocks(self, batch: Batch) -> list[Points]:
        return self.points(batch).blocks(self.missing)

    def _numbers(self, batch: Batch, column: str) -> Floats:
        cells = batch.column(column)
        kind = cells.type
        if not (is_text(kind) or is_number(kind) or kind in (pa.bool_(), pa.null())):
            raise FcmError(f"{self.table}: column '{column}' holds {kind}, not numbers.")
        try:
            return self.numbers.parse(cells)
        except BadCell as bad:
            raise self._error(batch, column, bad) from None

    def _lists(self, batch: Batch, field: Field) -> Floats:
        cells = batch.column(field.column)
        present = cells.is_valid().to_numpy()
        values = np.full((len(batch), field.length), np.nan)
        lengths = pc.list_value_length(cells).fill_null(field.length).to_numpy()
        if (lengths != field.length).any():
            row = int(np.argmax(lengths != field.length))
            problem = f"has {lengths[row]} values where most lists have {field.length}"
            raise self._error(batch, field.column, BadCell(row, problem, MEND))
        try:
            values[present] = self.numbers.parse(pc.list_flatten(cells)).reshape(-1, field.length)
        except BadCell as bad:
            bad.row = np.flatnonzero(present)[bad.row // field.length]
            raise self._error(batch, field.column, bad) from None
        return values

    def _error(self, batch: Batch, column: str, bad: BadCell) -> FcmError:
        line, cell = batch.frame.index[bad.row], batch.column(column)[bad.row].as_py()
        shown = "" if cell is None else f"{cell!s:.60}"
        problem = f"{self.table}, {self.unit} {line}, column '{column}': '{shown}' {bad.problem}."
        advice = bad.advice
        if self.unit == "line" and isinstance(bad, NotANumber):
            if batch.first + bad.row == 0 and not looks_numeric(shown):
                advice += (
                    f" If this is a row of units, delete it or pass `skip_rows={line}` "
                    f"`header=False`; if it is the header, pass `skip_rows={line - 1}`."
                )
            elif bad.row == len(batch) - 1:
                advice += " If this is a footer, pass `skip_footer=1`."
        return FcmError(problem, advice)
