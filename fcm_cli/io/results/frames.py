"""A table of results in memory, and as a pandas frame."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fcm_cli.core.arrays import EXACT_INTEGERS
from fcm_cli.core.data.names import indices_of
from fcm_cli.io.columns.values import na_is_a_level
from fcm_cli.io.formats.frame import Frame
from fcm_cli.io.results.inputs import CODE, UNTYPED
from fcm_cli.io.tables.cells import (
    UNDER_LIMIT,
    BadCell,
    NumberFormat,
    holds_booleans,
    level_cells,
    matches,
)
from fcm_cli.io.tables.table import Table

# Added columns that are empty for a row which could not be placed.
NULLABLE = {"cluster": "Int64", "rule": "Int64", "outlier": "boolean"}


@dataclass(frozen=True)
class HeldRows:
    """Some of an input's columns, and after them those that were added."""

    table: pa.Table
    kept: Sequence[str]  # the input's columns, by their names there
    numbers: NumberFormat  # as the input wrote them
    original: pd.DataFrame | None = None  # the input, if it was a pandas frame

    @classmethod
    def of(cls, parts: list[pa.Table], source: Table, kept: Sequence[str]) -> Self:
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
    return pc.if_else(level_cells(cells, missing).is_null(), None, cells)
