"""Several files, or a folder, as one table. Each is read as if alone; columns go by name."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from functools import reduce

import pandas as pd

from fcm_cli.core.data.levels import Order
from fcm_cli.core.data.names import match_names
from fcm_cli.core.errors import FcmError
from fcm_cli.io.formats.parquet import UNNAMED_INDEX
from fcm_cli.io.formats.streams import Stamp, display_name, stamp_of_path
from fcm_cli.io.formats.text.delimited import DelimitedText
from fcm_cli.io.tables.batch import Batch
from fcm_cli.io.tables.cells import BadCell, NumberFormat, is_number, is_text
from fcm_cli.io.tables.marks import respelled
from fcm_cli.io.tables.source import FILE_STRIDE, Column, Origin, Source, as_type, common_type
from fcm_cli.io.tables.table import Table

Opener = Callable[[str, Stamp], AbstractContextManager[Table]]


class Files(Source):
    """A `Source` with the first file's columns. Only pipes and that file stay open."""

    def __init__(self, name: str, paths: Sequence[str], opener: Opener, stack: ExitStack) -> None:
        self.name, self._paths, self._opener, self._stack = name, paths, opener, stack
        self._stamps = [stamp_of_path(path) for path in paths]
        self._first = first = stack.enter_context(opener(paths[0], self._stamps[0]))
        self._held, self._formats = {0: first}, dict[str, NumberFormat]()
        self.numbers = first.numbers if first.numbers.decimal else None
        self._units = [first.source.unit] * len(paths)
        self.columns = [
            replace(column, name=name)
            for name, column in first.columns.items()
            if name != UNNAMED_INDEX  # often absent
        ]
        self.delimiter, self.skipping = first.source.delimiter, first.source.skipping
        self.choices = first.source.choices
        if not isinstance(first.source, DelimitedText):  # whose cells are text, whatever follows
            self.columns = list(self._unified())

    def _unified(self) -> Iterator[Column]:
        """Each column in a type that holds the cells of every file."""
        kinds = []
        for index in range(len(self._paths)):
            with self._part(index) as (part, names):
                kinds.append(list(map(part.head.type_of, names)))
        for column, own in zip(self.columns, zip(*kinds, strict=True), strict=True):
            kind, has_numbers = reduce(common_type, own), any(map(is_number, own))
            is_untyped = is_text(kind) and (column.is_untyped or has_numbers)
            yield replace(column, dtype=kind, is_untyped=is_untyped)

    @property
    def origin(self) -> Origin:
        """For messages, which name the file that a row is in."""
        return Origin(list(map(display_name, self._paths)), self._units)

    def orders(self, column: int) -> set[Order]:
        """The levels of an ordered categorical, as each file has them."""
        found: set[Order] = set()
        if not self._first.source.orders(column):
            return found
        for index in range(len(self._paths)):
            with self._part(index) as (part, columns):
                found |= part.source.orders(part.head.indices[columns[column]])
        return found

    def frames(self) -> Iterator[pd.DataFrame]:
        """The rows of each file in turn."""
        n_blank = 0
        for index in range(len(self._paths)):
            with self._part(index) as (part, columns):
                for batch in filter(len, part.batches()):
                    frame = self._as_first(part, columns, batch)
                    yield frame.set_axis(batch.frame.index + index * FILE_STRIDE)
                n_blank += part.source.n_blank_tail
        self.n_blank_tail = n_blank

    @contextmanager
    def _part(self, index: int) -> Iterator[tuple[Table, list[str]]]:
        """An open file, and what it calls the first one's columns."""
        with ExitStack() as stack:
            try:
                if (part := self._held.get(index)) is None:
                    is_pipe = self._stamps[index] is None
                    opened = self._opener(self._paths[index], self._stamps[index])
                    part = (self._stack if is_pipe else stack).enter_context(opened)
                    self._units[index] = part.source.unit
                    if is_pipe or part.source.is_loaded:
                        self._held[index] = part
                yield part, self._matched(part)
            except FcmError as error:
                advice = self.origin.qualified(error.message.advice)
                raise FcmError(error.message.problem, advice) from error

    def _matched(self, part: Table) -> list[str]:
        first = self._first
        misfit = f"{part.name} does not fit {first.name}: it"
        columns = match_names(self.names, part.names, misfit)
        if extra := set(part.names) - {*columns, UNNAMED_INDEX}:
            raise FcmError(f"{misfit} also has the column '{min(extra)}'.")
        if self._is_alike(part):
            return columns
        for name, own in zip(self.names, columns, strict=True):
            if {first.percents.get(name), part.percents.get(own)} == {1, 100}:
                problem = f"{misfit} writes the percentages in '{name}' another way."
                raise FcmError(f"{problem} Save both as text, or both as workbooks.")
        return columns

    def _is_alike(self, part: Table) -> bool:
        """Are both text, and is there no sign that they write numbers in two ways?"""
        if not all(isinstance(each.source, DelimitedText) for each in (part, self._first)):
            return False
        if part.name not in self._formats:  # cached, so that later passes need not detect it
            self._formats[part.name] = part.numbers
        return not self.numbers or self._formats[part.name] == self.numbers

    def _as_first(self, part: Table, columns: list[str], batch: Batch) -> pd.DataFrame:
        """A batch in the first file's order of columns, and with its decimal mark."""
        is_alike = self._is_alike(part)
        if is_alike and columns == part.names:
            return batch.frame
        cells = list(map(as_type, batch.columns(columns), self.types))
        for at, name in enumerate(columns):
            if not is_alike and is_text(self.columns[at].dtype) and part.holds_numbers(name):
                own = part.numbers if is_text(batch.type_of(name)) else NumberFormat()
                try:
                    cells[at] = respelled(cells[at], own, self._first.numbers.decimal or ".")
                except BadCell as bad:
                    where = part.source.origin.where(batch.number(bad.row))
                    cell = cells[at][bad.row]
                    raise FcmError(bad.described(where, name, cell.as_py()), bad.advice) from None
        return self._first.head.frame_alike(cells)
