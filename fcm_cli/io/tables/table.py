"""Any source as batches of cells, with its column names and its way of writing numbers."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import chain

import numpy as np
import pyarrow as pa

from fcm_cli.core.data.names import places_of
from fcm_cli.core.errors import FcmError
from fcm_cli.core.events import Choice, Listener, Progress
from fcm_cli.core.limits import MAX_COLUMNS
from fcm_cli.core.settings import ReadSettings
from fcm_cli.io.tables.batch import Batch, batches_of
from fcm_cli.io.tables.cells import NumberFormat, count_numbers, is_text
from fcm_cli.io.tables.formats.frame import Frame
from fcm_cli.io.tables.marks import detect_format
from fcm_cli.io.tables.source import Source, numbered
from fcm_cli.io.tables.totals import refusing_labelled_total


class Table:
    """An open input. Its first batch, `head`, is read at once to tell the columns' kinds by."""

    def __init__(self, source: Source, asked: ReadSettings) -> None:
        self.source, self.asked = source, asked
        self.name = source.name
        self.columns = [name.strip() for name in source.names]
        _check_names(self.name, self.columns)
        self._unread: Iterator[Batch] | None = self._read()
        head = next(self._unread, None)
        # A copy, since a slice would keep all of the frame that it was cut from.
        self.head = head.take(np.arange(len(head))) if head else self._empty()
        self._n_rows: int | None = None
        self.numbers = self._number_format()
        self.choices = list(source.choices)
        if asked.decimal is None and self.numbers.decimal == ",":
            self.choices.append(Choice("numbers", "a comma marks the decimals", "decimal"))
        if asked.thousands is None and self.numbers.thousands:
            text = f"'{self.numbers.thousands}' marks thousands"
            self.choices.append(Choice("numbers", text, "thousands"))

    @property
    def is_array(self) -> bool:
        """Do its columns go by position, with no names of their own?"""
        return isinstance(self.source, Frame) and self.source.is_array

    @cached_property
    def _texts(self) -> list[str]:
        return [name for name in self.columns if is_text(self.head.type_of(name))]

    @cached_property
    def counts(self) -> dict[str, tuple[int, int]]:
        """For each column of the first batch: how many cells are numbers, and how many filled."""
        missing, texts = NumberFormat(na=self.asked.na or ()).missing, self._texts
        counts = {}
        if texts:
            found = count_numbers(self.head.stacked(texts), len(texts), missing)
            counts = dict(zip(texts, map(tuple, found.tolist()), strict=True))
        for name in self.columns:
            if name not in counts:
                counts[name] = tuple(count_numbers(self.head.column(name), 1, missing)[0].tolist())
        return counts

    @cached_property
    def first_row(self) -> dict[str, object]:
        """The first row's cells by column, with None for any that is neither number nor text."""
        return dict(zip(self.columns, self.head.row(0), strict=True))

    def holds_numbers(self, name: str) -> bool:
        """Are at least half of a column's filled cells numbers, in the first batch?"""
        numbers, filled = self.counts[name]
        return 2 * numbers >= filled > 0

    def _number_format(self) -> NumberFormat:
        names = list(filter(self.holds_numbers, self._texts))
        cells = self.head.stacked(names) if names else pa.chunked_array([], pa.string())
        found = detect_format(cells, len(names), self.source.delimiter, self.asked)
        return replace(found, na=self.asked.na or ())

    def _read(self) -> Iterator[Batch]:
        batches = batches_of(self.source.frames(), self.columns)
        if self.asked.skip_footer == 0:
            return batches
        return refusing_labelled_total(batches, self.source, self.asked.skip_footer or 0)

    def _empty(self) -> Batch:
        cells = numbered([pa.array([], kind) for kind in self.source.types], np.zeros(0, int))
        return Batch(cells, places_of(self.columns), 0)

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
        self._n_rows = n_rows

    def reported_batches(self, task: str, listen: Listener) -> Iterator[Batch]:
        """As `batches`, telling `listen` how many rows of the `task` have been reached."""
        for batch in self.batches():
            listen(Progress(task, batch.first + len(batch), self.n_rows))
            yield batch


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
