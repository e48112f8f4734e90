"""Any source as batches of cells, with its column names and its way of writing numbers."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain, compress
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fcm_cli.core.data.names import indices_of
from fcm_cli.core.errors import FcmError
from fcm_cli.core.events import Choice, OnEvent, Progress, WarningEvent
from fcm_cli.core.options import ReadOptions
from fcm_cli.io.tables.batch import Batch, batches_of, frame_of_columns
from fcm_cli.io.tables.cells import NumberFormat, count_numbers, is_text
from fcm_cli.io.tables.marks import detect_format, format_choices
from fcm_cli.io.tables.source import Source
from fcm_cli.io.tables.totals import refuse_summary_rows


class Table:
    """An open input. Its first batch, `head`, is read at once to tell the columns' kinds by."""

    def __init__(self, source: Source, options: ReadOptions) -> None:
        self.source, self.options = source, options
        self.name = source.name
        self.names = [name.strip() for name in source.names]
        _check_names(self.name, self.names, options.max_columns)
        self.columns = dict(zip(self.names, source.columns, strict=True))
        self._unread: Iterator[Batch] | None = batches_of(source.frames(), self.names)
        head = next(self._unread, None)
        # A copy, since a slice would keep all of the frame that it was cut from.
        self.head = head.take(np.arange(len(head))) if head else self._empty()
        self._n_rows: int | None = None
        self.files: Sequence[IO[bytes] | str] = ()  # that it was read from, open or by path

    @cached_property
    def numbers(self) -> NumberFormat:
        """How the text cells write numbers."""
        if declared := self.source.numbers:
            return NumberFormat.from_options(self.options, declared.decimal, declared.thousands)
        names = list(filter(self.holds_numbers, self._texts))
        cells = self.head.stacked(names) if names else pa.chunked_array([], pa.string())
        return detect_format(cells, len(names), self.source.delimiter, self.options)

    @property
    def choices(self) -> list[Choice | WarningEvent]:
        """What was told from the file, where another reading is possible."""
        return [*self.source.choices, *format_choices(self.numbers, self.options)]

    @cached_property
    def percents(self) -> dict[str, float]:
        """What 100% is read as, in each column of percentages: 1 in a sheet, and 100 in text."""
        found = {name: 1.0 for name, column in self.columns.items() if column.is_percent}
        if texts := self._texts:
            signed = pc.ends_with(self.head.stacked(texts), "%").fill_null(False).to_numpy()
            found |= dict.fromkeys(compress(texts, signed.reshape(len(texts), -1).any(1)), 100.0)
        return found

    @cached_property
    def bands(self) -> list[str]:
        """The columns that are an image's bands."""
        return [name for name, column in self.columns.items() if column.band_group is not None]

    @property
    def is_image(self) -> bool:
        """Are its rows pixels?"""
        return bool(self.bands)

    @cached_property
    def _texts(self) -> list[str]:
        return [name for name in self.names if is_text(self.head.type_of(name))]

    @cached_property
    def counts(self) -> dict[str, tuple[int, int]]:
        """For each column of the first batch: how many cells are numbers, and how many filled."""
        written, texts = NumberFormat.from_options(self.options), self._texts
        counts = {}
        if texts:
            found = count_numbers(self.head.stacked(texts), len(texts), written)
            counts = dict(zip(texts, map(tuple, found.tolist()), strict=True))
        for name in self.columns:
            if name not in counts:
                counts[name] = tuple(count_numbers(self.head.column(name), 1, written)[0].tolist())
        return counts

    def holds_numbers(self, name: str) -> bool:
        """Are at least half of a column's filled cells numbers, in the first batch?"""
        numbers, filled = self.counts[name]
        return 2 * numbers >= filled > 0

    def _empty(self) -> Batch:
        cells = frame_of_columns(
            [pa.array([], kind) for kind in self.source.types], np.zeros(0, int)
        )
        return Batch(cells, indices_of(self.names), 0)

    @property
    def n_rows(self) -> int | None:
        """Known for Parquet, and for text once it has been read through."""
        return self._n_rows if self.source.n_rows is None else self.source.n_rows

    def batches(self) -> Iterator[Batch]:
        """All rows in order; one empty batch if there are none. Again only if opened to reread."""
        rest, self._unread = self._unread, None
        if rest is None:
            rest = batches_of(self.source.frames(), self.names)
            next(rest, None)
        batch = self.head
        for following in chain(rest, [None]):
            if following is None:
                self._n_rows = batch.first + len(batch)
            if self.options.skip_footer != 0 and len(self.source.origin.files) == 1:
                refuse_summary_rows(self.source, batch, following is None, lambda: self.numbers)
            yield batch
            batch = following or batch

    def reported_batches(self, task: str, on_event: OnEvent) -> Iterator[Batch]:
        """As `batches`, telling `on_event` how many rows of the `task` have been reached."""
        for batch in self.batches():
            on_event(Progress(task, batch.first + len(batch), self.n_rows))
            yield batch


def _check_names(name: str, columns: list[str], most: int) -> None:
    if len(columns) > most:
        raise FcmError(f"{name} has {len(columns):,} columns; the limit is {most:,}.")
    for column, count in Counter(columns).items():
        if count > 1:
            numbers = [str(index + 1) for index, other in enumerate(columns) if other == column]
            raise FcmError(
                f"{name}: the header has the duplicate name '{column}', in columns "
                f"{' and '.join(numbers[:2])}.",
                "Rename one, or do without names by `header=False` `skip_rows=1`.",
            )
