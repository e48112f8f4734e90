"""Batches of cells. A wide text table keeps them in one array, since each column costs time."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from fcm_cli.core.arrays import Ints
from fcm_cli.core.data.names import indices_of
from fcm_cli.core.data.rows import BLOCK_ROWS
from fcm_cli.io.tables.cells import is_number, is_text

# More cells are a little quicker, but take a streamed `assign` over 500 MB.
BATCH_ROWS, BATCH_CELLS, BATCH_BYTES = 2 * BLOCK_ROWS, 1 << 19, 1 << 23
FEWEST_BATCH_ROWS = 30
PACKED = "rows"  # the one column of a frame that holds each row as a list


@dataclass(frozen=True)
class Batch:
    """A run of a table's rows."""

    frame: pd.DataFrame  # as a source yields it
    indices: Mapping[str, int]  # of the columns, by name
    first: int  # the first row's position in the table, from 0

    def __len__(self) -> int:
        return len(self.frame)

    def __getitem__(self, span: slice) -> "Batch":
        if span.start == 0 and span.stop >= len(self):
            return self
        return Batch(self.frame.iloc[span], self.indices, self.first + span.start)

    def take(self, rows: Ints) -> "Batch":
        """A copy of some rows. pandas' own `take` of all rows would share their memory."""
        copy = frame_of_columns(
            (array.take(rows) for array in self._arrays), self.frame.index.to_numpy()[rows]
        )
        return replace(self, frame=copy.set_axis(self.frame.columns, axis=1))

    def frame_alike(self, columns: Sequence[pa.ChunkedArray]) -> pd.DataFrame:
        """Other cells of the same columns, in a frame that can be joined to this one."""
        numbers = np.arange(len(columns[0]))
        if not self._is_packed:
            return frame_of_columns(columns, numbers)
        stacked = pa.concat_arrays([chunk for column in columns for chunk in column.chunks])
        by_row = np.arange(len(stacked)).reshape(len(columns), -1).T.ravel()
        return frame_of_rows(stacked.take(by_row), numbers, len(columns))

    @cached_property
    def _is_packed(self) -> bool:
        return PACKED in self.frame.columns

    @cached_property
    def _arrays(self) -> list[pa.ChunkedArray]:
        return arrays_of(self.frame)

    @cached_property
    def _packed_cells(self) -> pa.Array:
        [rows] = self._arrays
        return (rows.chunk(0) if rows.num_chunks == 1 else rows.combine_chunks()).flatten()

    def number(self, row: int) -> int:
        """A row's line in a text file, or its row in any other, from 1."""
        return int(self.frame.index[row])

    def type_of(self, name: str) -> pa.DataType:
        """In a text file, every column is text."""
        return pa.string() if self._is_packed else self._arrays[self.indices[name]].type

    def column(self, name: str) -> pa.ChunkedArray:
        """One column's cells."""
        return self.stacked([name]) if self._is_packed else self._arrays[self.indices[name]]

    def columns(self, names: Sequence[str]) -> list[pa.ChunkedArray]:
        """The cells of several columns. In a wide table this is quicker than one at a time."""
        if not self._is_packed or not names:
            return [self.column(name) for name in names]
        cells = self.stacked(names)
        return [cells.slice(index * len(self), len(self)) for index in range(len(names))]

    def row(self, index: int) -> list[Any]:
        """One row's numbers and texts, with None for any other cell."""
        if self._is_packed:
            return list(self._arrays[0][index].as_py())
        return [
            c[index].as_py() if is_number(c.type) or is_text(c.type) else None for c in self._arrays
        ]

    def stacked(self, names: Sequence[str]) -> pa.ChunkedArray:
        """Columns of one type, end to end."""
        indices = [self.indices[name] for name in names]
        if not self._is_packed:
            chunks = [chunk for index in indices for chunk in self._arrays[index].chunks]
            return pa.chunked_array(chunks, self.type_of(names[0]))
        order = np.add.outer(indices, len(self.indices) * np.arange(len(self))).ravel()
        return pa.chunked_array([self._packed_cells.take(order)])


def frame_of_columns(columns: Iterable[pa.Array | pa.ChunkedArray], numbers: Ints) -> pd.DataFrame:
    """A frame whose columns go by position, and whose index is each row's line or row, from 1."""
    arrays = dict(enumerate(map(pd.arrays.ArrowExtensionArray, columns)))
    return pd.DataFrame(arrays, index=numbers, copy=False)


def frame_of_rows(cells: pa.Array, numbers: Ints, width: int) -> pd.DataFrame:
    """The same of a wide table's text `cells`, which run row by row and stay in one array."""
    rows = pa.FixedSizeListArray.from_arrays(cells, width)
    return frame_of_columns([rows], numbers).set_axis([PACKED], axis=1)


def arrays_of(frame: pd.DataFrame) -> list[pa.ChunkedArray]:
    """The Arrow arrays behind a frame's columns. Nothing is copied."""
    return [column.array.__arrow_array__() for _, column in frame.items()]


def batches_of(
    frames: Iterator[pd.DataFrame], columns: list[str], first: int = 0
) -> Iterator[Batch]:
    """Regroup the frames into batches with a bounded number of cells and bytes."""
    indices, held = indices_of(columns), next(frames, None)
    if held is None:
        return
    size = _batch_rows(held, len(columns))
    for frame in chain(frames, [None]):
        while len(held) and (frame is None or len(held) >= size or _is_heavy(held)):
            batch, held = Batch(held.iloc[:size], indices, first), held.iloc[size:]
            yield batch
            first += len(batch)
        if frame is not None:
            held = pd.concat([held, frame]) if len(held) else frame


def _is_heavy(frame: pd.DataFrame) -> bool:
    return len(frame) >= FEWEST_BATCH_ROWS and sum(a.nbytes for a in arrays_of(frame)) > BATCH_BYTES


def _batch_rows(frame: pd.DataFrame, n_columns: int) -> int:
    """Rows in a batch: two blocks, or fewer in a wide table. A list counts as its length."""
    columns = [] if PACKED in frame.columns else arrays_of(frame)
    lists = [cells.drop_null()[:1] for cells in columns if is_list(cells.type)]
    width = n_columns + sum(len(cell) for cells in lists for cell in cells)
    size = BATCH_ROWS
    while size * width > BATCH_CELLS and size >= 2 * FEWEST_BATCH_ROWS:
        size //= 2
    return size


def is_list(kind: pa.DataType) -> bool:
    """Is this an Arrow list type, of fixed or variable length?"""
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)
