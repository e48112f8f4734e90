"""The input's columns in a table of results: which are kept, and what their cells really are."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fcm_cli.core.arrays import EXACT_INTEGERS, Bools, Floats
from fcm_cli.core.data.names import expand_names, indices_of
from fcm_cli.io.columns.values import na_is_a_level
from fcm_cli.io.formats.frame import Frame
from fcm_cli.io.formats.workbook import Workbook
from fcm_cli.io.tables.batch import Batch
from fcm_cli.io.tables.cells import (
    UNDER_LIMIT,
    BadCell,
    NumberFormat,
    holds_booleans,
    level_cells,
    matches,
    number_pattern,
    only_where,
)
from fcm_cli.io.tables.source import Column
from fcm_cli.io.tables.table import Table

UNTYPED = {b"fcm": b"untyped"}  # marks a text field that may hold numbers, as in CSV
CODE = r"^\s*([-+]?(0\d|\d{16})|\+\d{7})"  # 007, a long id or a phone, which a number would change

# Added columns that are empty for a row which could not be placed.
NULLABLE = {"cluster": "Int64", "rule": "Int64", "outlier": "boolean"}


@dataclass(frozen=True)
class KeptColumns:
    """The input columns that pass through. It holds no open file, so it can go to workers."""

    names: Sequence[str]
    untyped: Collection[str]

    @classmethod
    def from_table(cls, table: Table, keep: Sequence[str]) -> Self:
        """Those that `keep` asks for: "all", "none", or names, ranges and patterns."""
        names = [name for name, column in table.columns.items() if not column.is_inner]
        if list(keep) != ["all"]:
            names = [] if list(keep) == ["none"] else expand_names(keep, table.names, table.name)
        return cls(names, {name for name in names if table.columns[name].is_untyped})

    def beside(self, batch: Batch, added: Mapping[pa.Field, pa.Array]) -> pa.Table:
        """These columns, exactly as they came, and then the added ones."""
        renamed = unclashed(self.names, (field.name for field in added))
        fields = [
            pa.field(new, batch.type_of(name), metadata=UNTYPED if name in self.untyped else None)
            for name, new in renamed.items()
        ]
        columns = [*batch.columns(self.names), *added.values()]
        return pa.table(columns, schema=pa.schema([*fields, *added]))


@dataclass(frozen=True)
class InputCells:
    """For formats whose cells have types: what the kept text holds. Columns go by index."""

    table: Table
    kept: KeptColumns
    measured: Collection[str]  # the columns that were read as numbers

    @cached_property
    def decimals(self) -> dict[int, int | None]:
        """The text columns that hold numbers, with their fixed count of decimals if they have one.

        A column that was not read as numbers may hold codes, and 1.10 is not the code 1.1.
        """
        table, found = self.table, dict[int, int | None]()
        mark = re.escape(table.numbers.decimal or ".")
        for at, name in enumerate(self.kept.names):
            if name in self.kept.untyped and name in self.measured:
                found[at] = None
            elif name in self.kept.untyped and table.holds_numbers(name):
                cells = table.head.column(name)
                if matches(cells, CODE).any():
                    continue
                fractions = pc.replace_substring_regex(cells, rf"^[^{mark}]*{mark}?|\s", "")
                lengths = pc.binary_length(fractions.filter(self._are_numbers(cells))).unique()
                if not self._end_in_zero(cells).any():
                    found[at] = None
                elif len(lengths) == 1:
                    found[at] = lengths[0].as_py()
        return found

    def numbers(self, at: int, cells: pa.ChunkedArray) -> Floats:
        """In such a column: each plain number as it was read, and NaN for any other cell."""
        are_numbers = self._are_numbers(cells)
        if self.kept.names[at] not in self.measured and self.decimals[at] is None:
            are_numbers &= ~self._end_in_zero(cells)
        return replace(self.table.numbers, na=()).parse(only_where(are_numbers, cells))

    def _end_in_zero(self, cells: pa.ChunkedArray) -> Bools:
        return matches(cells, rf"{re.escape(self.table.numbers.decimal or '.')}\d+0\s*$")

    def _are_numbers(self, cells: pa.ChunkedArray) -> Bools:
        written = self.table.numbers
        pattern = rf"^\s*{number_pattern(written.decimal, written.thousands)}\s*$"
        is_vast = matches(cells, r"[eE]\+?0*([3-9]\d|\d{3})")  # as an id such as 12E345 is
        return matches(cells, pattern) & ~matches(cells, CODE) & ~is_vast

    def as_stored(self, at: int, rows: slice) -> Sequence[Any] | None:
        """A workbook's own cells, whose type may change from row to row."""
        source = self.table.source
        if not isinstance(source, Workbook) or at >= len(self.kept.names):
            return None
        return source.cells[self.table.head.indices[self.kept.names[at]]][rows]

    def declared(self, at: int) -> Column | None:
        """What the input declares of a column; None for one that was added."""
        return self.table.columns[self.kept.names[at]] if at < len(self.kept.names) else None


def unclashed(names: Iterable[str], taken: Iterable[str]) -> Mapping[str, str]:
    """Each input name, and what it is called beside the `taken` ones: `distance_input`."""
    names, taken = list(names), set(taken)
    used, renamed = {*names, *taken}, {}
    for name in names:
        new = name
        while name in taken and new in used:
            new += "_input"
        used.add(new)
        renamed[name] = new
    return renamed


@dataclass(frozen=True)
class HeldRows:
    """Some of an input's columns, and after them those that were added."""

    table: pa.Table
    kept: Sequence[str]  # the input's columns, by their names there
    numbers: NumberFormat  # as the input wrote them
    original: pd.DataFrame | None = None  # the input, if it was a pandas frame

    @classmethod
    def from_parts(cls, parts: list[pa.Table], source: Table, kept: Sequence[str]) -> Self:
        """From the tables that were written for the rows of `source`."""
        original = source.source.original if isinstance(source.source, Frame) else None
        return cls(pa.concat_tables(parts), kept, source.numbers, original)

    def frame(self) -> pd.DataFrame:
        """The rows in pandas. An input frame keeps its index and dtypes; text becomes numbers."""
        names = self.table.column_names
        added = self._converted(names[len(self.kept) :], NumberFormat())
        added = added.astype({name: kind for name, kind in NULLABLE.items() if name in added})
        if self.original is None:
            inputs = self._converted(names[: len(self.kept)], replace(self.numbers, na=()))
        else:
            indices = indices_of(str(name).strip() for name in self.original.columns)
            kept = {
                new: indices[old]
                for old, new in zip(self.kept, names, strict=False)
                if old in indices
            }
            inputs = self.original.iloc[:, list(kept.values())].set_axis(list(kept), axis=1)
        return pd.concat([inputs, added.set_axis(inputs.index)], axis=1)

    def _converted(self, names: list[str], numbers: NumberFormat) -> pd.DataFrame:
        columns = {}
        for name in names:
            cells = self.table[name]
            is_untyped = self.table.field(name).metadata == UNTYPED
            columns[name] = (_typed(cells, numbers) if is_untyped else cells).to_pandas()
        return pd.DataFrame(columns, index=pd.RangeIndex(len(self.table)), copy=False)


def _typed(cells: pa.ChunkedArray, numbers: NumberFormat) -> pa.ChunkedArray:
    """Text as booleans or numbers, where every cell is one and nothing is lost."""
    with suppress(BadCell):
        values, signs = numbers.parse_with_signs(cells)
        is_whole = not matches(cells, f"[{numbers.decimal}eE]").any()
        is_rounded = is_whole and (abs(values) >= EXACT_INTEGERS).any()
        if UNDER_LIMIT not in signs and not (is_rounded or matches(cells, CODE).any()):
            typed = pa.chunked_array([pa.array(values, from_pandas=True)])
            if holds_booleans(cells):
                return typed.cast(pa.bool_())
            return typed.cast(pa.int64()) if is_whole else typed
    has_level = na_is_a_level(level_cells(cells, numbers.missing).drop_null())
    missing = numbers.missing_but_na if has_level else numbers.missing
    return only_where(level_cells(cells, missing).is_valid(), cells)
