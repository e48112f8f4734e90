"""Batches of cells. A wide text table keeps them in one array, since each column costs time."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from fcm_cli.core.arrays import Ints
from fcm_cli.core.data.rows import BLOCK_ROWS
from fcm_cli.io.tables.numbers import is_number, is_text
from fcm_cli.io.tables.source import is_packed

BATCH_CELLS, BATCH_BYTES = 1 << 19, 1 << 23
FEWEST_BATCH_ROWS = 30


@dataclass(frozen=True)
class Batch:
    cells: pa.Table  # as a source yields them
    places: Mapping[str, int]  # of the columns, by name
    first: int  # the first row's position in the table, from 0

    def __len__(self) -> int:
        return len(self.cells)

    def __getitem__(self, span: slice) -> "Batch":
        return Batch(self.cells[span], self.places, self.first + span.start)

    def take(self, rows: Ints) -> "Batch":
        return replace(self, cells=self.cells.take(rows))

    @property
    def is_packed(self) -> bool:
        return is_packed(self.cells)

    def number(self, row: int) -> int:
        """A row's line in a text file, or its row in any other, from 1."""
        return int(self.cells.column(self.cells.num_columns - 1)[row].as_py())

    def type_of(self, name: str) -> pa.DataType:
        return pa.string() if self.is_packed else self.cells.field(self.places[name]).type

    def column(self, name: str) -> pa.ChunkedArray:
        return self.stacked([name]) if self.is_packed else self.cells.column(self.places[name])

    def columns(self, names: Sequence[str]) -> list[pa.ChunkedArray]:
        if not self.is_packed or not names:
            return [self.column(name) for name in names]
        cells = self.stacked(names)
        return [cells.slice(index * len(self), len(self)) for index in range(len(names))]

    def row(self, index: int) -> list[Any]:
        """Its numbers and texts, with None for any other cell."""
        if self.is_packed:
            return list(self.cells.column(0)[index].as_py())
        return [
            c[index].as_py() if is_number(c.type) or is_text(c.type) else None
            for c in self.cells.columns[:-1]
        ]

    def stacked(self, names: Sequence[str]) -> pa.ChunkedArray:
        """Columns of one type, end to end."""
        places = [self.places[name] for name in names]
        if not self.is_packed:
            chunks = [chunk for place in places for chunk in self.cells.column(place).chunks]
            return pa.chunked_array(chunks, self.type_of(names[0]))
        order = np.add.outer(places, len(self.places) * np.arange(len(self))).ravel()
        return pa.chunked_array([self.cells.column(0).combine_chunks().flatten().take(order)])


def batches_of(tables: Iterator[pa.Table], columns: list[str], first: int = 0) -> Iterator[Batch]:
    """Of a bounded number of cells and bytes."""
    places = {name: index for index, name in enumerate(columns)}
    held = next(tables, None)
    if held is None:
        return
    size = _batch_rows(held, len(columns))
    for table in chain(tables, [None]):
        while len(held) and (table is None or len(held) >= size or _is_heavy(held)):
            cut, held = held[:size], held[size:]
            yield Batch(cut.combine_chunks() if is_packed(cut) else cut, places, first)
            first += len(cut)
        if table is not None:
            held = pa.concat_tables([held, table]) if len(held) else table


def _is_heavy(table: pa.Table) -> bool:
    return len(table) >= FEWEST_BATCH_ROWS and table.nbytes > BATCH_BYTES


def _batch_rows(table: pa.Table, n_columns: int) -> int:
    """Two blocks, halved for wide tables. A list counts for its length."""
    columns = [] if is_packed(table) else table.columns
    lists = [cells.drop_null()[:1] for cells in columns if is_list(cells.type)]
    width = n_columns + sum(len(cell) for cells in lists for cell in cells)
    size = 2 * BLOCK_ROWS
    while size * width > BATCH_CELLS and size >= 2 * FEWEST_BATCH_ROWS:
        size //= 2
    return size


def is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)
