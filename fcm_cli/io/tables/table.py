"""The one way in: any input as Arrow-backed frames of a fixed size."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import IO

import pandas as pd
import pyarrow as pa

from fcm_cli.core.arrays import Ints
from fcm_cli.core.data.rows import BLOCK_ROWS
from fcm_cli.core.errors import FcmError, counted
from fcm_cli.core.events import Choice, Listener, Progress
from fcm_cli.core.limits import MAX_COLUMNS
from fcm_cli.core.settings import ReadSettings
from fcm_cli.io.tables.formats.parquet import ParquetParts
from fcm_cli.io.tables.formats.streams import STDIN, display_name, open_data
from fcm_cli.io.tables.numbers import detect_format, is_text
from fcm_cli.io.tables.source import Source
from fcm_cli.io.tables.text.delimited import DelimitedText
from fcm_cli.io.tables.totals import refusing_labelled_total

BATCH_CELLS = 1 << 21
FEWEST_BATCH_ROWS = 250


@dataclass(frozen=True)
class Batch:
    frame: pd.DataFrame  # indexed by line in a text file, and by row in Parquet, from 1
    first: int  # the first row's position in the table, from 0

    def __len__(self) -> int:
        return len(self.frame)

    def __getitem__(self, span: slice) -> "Batch":
        return Batch(self.frame.iloc[span], self.first + span.start)

    def take(self, rows: Ints) -> "Batch":
        return Batch(self.frame.iloc[rows], self.first)

    def column(self, name: str) -> pa.ChunkedArray:
        cells = pa.array(self.frame[name])
        return cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells])


class Table:
    def __init__(self, source: Source, asked: ReadSettings) -> None:
        if isinstance(source, ParquetParts) and (asked.skip_rows or asked.skip_footer):
            raise FcmError(
                f"{source.name} is Parquet.", "`skip_rows` and `skip_footer` are for text."
            )
        self.source, self.asked = source, asked
        self.name = source.name
        self.columns = [name.strip() for name in source.names]
        _check_names(self.name, self.columns)
        self._unread: Iterator[Batch] | None = self._read()
        self.head = next(self._unread, None) or self._empty()
        self._n_rows: int | None = None
        texts = [cells for cells in map(self.head.column, self.columns) if is_text(cells.type)]
        self.numbers = replace(detect_format(texts, source.delimiter, asked), na=asked.na or ())
        self.choices = list(self._guesses(asked))

    def _read(self) -> Iterator[Batch]:
        # Workers read a Parquet table in parts, and none of them knows that it has the end.
        if self.asked.skip_footer == 0 or isinstance(self.source, ParquetParts):
            return batches_of(self.source.tables(), self.columns)
        tables = refusing_labelled_total(self.source, self.asked.skip_footer or 0)
        return batches_of(tables, self.columns)

    def _guesses(self, asked: ReadSettings) -> Iterator[Choice]:
        """What was told from the file, where another reading would give other rows or numbers."""
        if isinstance(self.source, DelimitedText):
            layout = self.source.layout
            if asked.skip_rows is None and layout.lines_above:
                text = f"{counted(layout.lines_above, 'line')} above the table"
                yield Choice("skipped", text, "skip_rows")
            if asked.header is None and not layout.has_header:
                yield Choice("header", "none found; the columns are x1, x2 and so on", "header")
        if asked.decimal is None and self.numbers.decimal == ",":
            yield Choice("numbers", "a comma marks the decimals", "decimal")
        if asked.thousands is None and self.numbers.thousands:
            yield Choice("numbers", f"'{self.numbers.thousands}' marks thousands", "thousands")

    def _empty(self) -> Batch:
        empty = pa.table([pa.array([], kind) for kind in self.source.types], self.columns)
        return Batch(empty.to_pandas(types_mapper=pd.ArrowDtype), 0)

    @property
    def n_rows(self) -> int | None:
        """Known for Parquet, and for text once it has been read through."""
        return self._n_rows if self.source.n_rows is None else self.source.n_rows

    def batches(self) -> Iterator[Batch]:
        """All rows in order; one empty batch if there are none. Again only if opened to reread."""
        rest, self._unread = self._unread, None
        if rest is None:
            rest = self._read()
            batches: Iterable[Batch] = rest if len(self.head) else [self.head]
        else:
            batches = chain([self.head], rest)
        n_rows = 0
        for batch in batches:
            n_rows += len(batch)
            yield batch
        if self._n_rows not in (None, n_rows):
            raise FcmError(f"{self.name} changed while it was being read. Run this again.")
        self._n_rows = n_rows

    def reported_batches(self, task: str, listen: Listener) -> Iterator[Batch]:
        for batch in self.batches():
            listen(Progress(task, batch.first + len(batch), self.n_rows))
            yield batch


@contextmanager
def open_table(path: str, asked: ReadSettings, reread: bool = False) -> Iterator[Table]:
    name = display_name(path)
    if path != STDIN and Path(path).is_dir():
        yield Table(ParquetParts(name, Path(path).absolute()), asked)
        return
    with open_data(path, reread) as (stream, kind):
        yield table_from(name, stream, kind, asked)


def table_from(name: str, stream: IO[bytes], kind: str, asked: ReadSettings) -> Table:
    if kind == "parquet":
        return Table(ParquetParts(name, stream), asked)
    return Table(DelimitedText(name, stream, kind, asked), asked)


def batches_of(tables: Iterator[pa.Table], columns: list[str], first: int = 0) -> Iterator[Batch]:
    """Cut by position alone, so that neither chunks nor row groups can change a result."""
    held = next(tables, None)
    if held is None:
        return
    size = _batch_rows(held)
    for table in chain(tables, [None]):
        if table is not None:
            held = pa.concat_tables([held, table])
        while len(held) >= (1 if table is None else size):
            cut, held = held[:size], held[size:]
            frame = cut.select(range(len(columns))).to_pandas(types_mapper=pd.ArrowDtype)
            frame.columns, frame.index = pd.Index(columns), pd.Index(cut.columns[-1].to_numpy())
            yield Batch(frame, first)
            first += len(frame)


def _batch_rows(table: pa.Table) -> int:
    """Two blocks, halved for wide tables. A list counts for its length."""
    lists = [cells.drop_null()[:1] for cells in table.columns if is_list(cells.type)]
    width = table.num_columns + sum(len(cell) for cells in lists for cell in cells)
    size = 2 * BLOCK_ROWS
    while size * width > BATCH_CELLS and size > FEWEST_BATCH_ROWS:
        size //= 2
    return size


def is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def _check_names(name: str, columns: list[str]) -> None:
    if len(columns) > MAX_COLUMNS:
        raise FcmError(f"{name} has {len(columns):,} columns; the limit is {MAX_COLUMNS:,}.")
    for column, count in Counter(columns).items():
        if count > 1:
            places = [str(index + 1) for index, other in enumerate(columns) if other == column]
            raise FcmError(
                f"{name}: the header has the duplicate name '{column}', in columns "
                f"{' and '.join(places[:2])}.",
                "Rename one, or pass `skip_rows=1`, with `header=False` if no header follows.",
            )
