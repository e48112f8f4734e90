"""CSV and its relatives, read as text cells with their line numbers.

Arrow parses each chunk in which one line is plainly one row. Any other chunk goes through the
strict `csv` module, which is slower but reads it rightly or says what is wrong, and where.
"""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain, islice
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fcm_cli.core.arrays import Bools
from fcm_cli.core.errors import FcmError, counted
from fcm_cli.core.limits import MAX_CELL_CHARS, MAX_COLUMNS, MAX_LINE_CHARS
from fcm_cli.core.settings import ReadSettings
from fcm_cli.io.layout import SPACES, find_layout, squeeze
from fcm_cli.io.streams import as_text

HEAD_LINES = 200
CHUNK_CHARS = 1 << 22
TOTAL = (
    r"(?i)^\s*((grand |sub)?totals?|sum|summe|gesamt|totale?|итого|всего|разом|合计|合計)\s*:?\s*$"
)

csv.field_size_limit(MAX_CELL_CHARS)


class DelimitedText:
    """Yields Arrow tables: a string column for each name, then the line numbers."""

    unit = "line"
    index_columns: tuple[str, ...] = ()

    def __init__(self, name: str, stream: IO[bytes], kind: str, asked: ReadSettings) -> None:
        self.name, self.stream, self.kind, self.asked = name, stream, kind, asked
        lines = self._lines()
        head = self._take(lines, 1, HEAD_LINES + (asked.skip_rows or 0), 4 * CHUNK_CHARS)
        self._encoded(head, 1)
        if head and head[0].count("\0") > len(head[0]) // 4:
            raise self._encoding_error(1)
        if max(map(_most_cells, head[:5]), default=0) > 4 * MAX_COLUMNS:
            raise FcmError(f"{name} has more than the limit of {MAX_COLUMNS:,} columns.")
        self.layout = find_layout(name, head, asked)
        self.names, self.delimiter = self.layout.names, self.layout.delimiter
        self._unread: Iterator[str] | None = chain(head, lines)

    def tables(self) -> Iterator[pa.Table]:
        lines, self._unread = self._unread, None
        if lines is None:
            self.stream.seek(0)
            lines = self._lines()
        lines = islice(lines, self.layout.first_line - 1, None)
        tables = _without_blank_tail(self._parsed(lines))
        return tables if self.asked.skip_footer is not None else self._refusing_total(tables)

    def _lines(self) -> Iterator[str]:
        text = as_text(self.stream, self.kind, self.asked.encoding)
        lines = iter(partial(text.readline, MAX_LINE_CHARS + 1), "")
        return _without_footer(lines, self.asked.skip_footer) if self.asked.skip_footer else lines

    def _take(self, lines: Iterator[str], first: int, most: int, chars: int) -> list[str]:
        """The next lines: up to `most` of them, and about `chars` characters."""
        taken: list[str] = []
        with self._reading(first):
            while chars > 0 and (more := list(islice(lines, min(16, most - len(taken))))):
                size = sum(map(len, more))
                if size > MAX_LINE_CHARS and max(map(len, more)) > MAX_LINE_CHARS:
                    line = first + len(taken) + int(np.argmax(list(map(len, more))))
                    raise self._error(
                        line, f"longer than the limit of {MAX_LINE_CHARS:,} characters."
                    )
                taken += more
                chars -= size
        return taken

    @contextmanager
    def _reading(self, line: int) -> Iterator[None]:
        try:
            yield
        except UnicodeError as error:
            raise self._encoding_error(line) from error
        except OSError as error:
            if self.kind == "text":
                raise
            raise FcmError(
                f"{self.name}: the {self.kind} archive is truncated or damaged ({error}). "
                "Fetch or export it again."
            ) from error

    def _parsed(self, lines: Iterator[str]) -> Iterator[pa.Table]:
        first = self.layout.first_line
        if self.delimiter == SPACES:
            lines = map(squeeze, lines)
        while chunk := self._take(lines, first, CHUNK_CHARS, CHUNK_CHARS):
            table, n_lines = self._parse_plain(chunk, first), len(chunk)
            if table is None:
                table, n_lines = self._parse_strictly(chunk, lines, first)
            yield table
            first += n_lines

    def _parse_plain(self, lines: list[str], first: int) -> pa.Table | None:
        layout, data = self.layout, self._encoded(lines, first)
        if max(map(len, lines)) > MAX_CELL_CHARS or not self._quotes_are_plain(data):
            return None
        if layout.n_fields == 1 and any(map(str.isspace, lines)):
            return None
        keys = [str(index) for index in range(layout.n_fields)]
        with suppress(pa.ArrowInvalid):
            table = pyarrow.csv.read_csv(
                pa.BufferReader(data),
                pyarrow.csv.ReadOptions(column_names=keys, block_size=len(data) // 2 + (1 << 16)),
                pyarrow.csv.ParseOptions(delimiter=self.delimiter),
                pyarrow.csv.ConvertOptions(
                    check_utf8=False, column_types=dict.fromkeys(keys, pa.string())
                ),
            )
            columns = table.columns
            if layout.padded and self.delimiter != SPACES:
                columns = [pc.utf8_ltrim(column, " ") for column in columns]
            extras = columns[len(self.names) :]
            if len(table) == len(lines) and all(_is_blank(extra).all() for extra in extras):
                return _numbered(columns[: len(self.names)], range(first, first + len(lines)))
        return None

    def _quotes_are_plain(self, data: bytes) -> bool:
        """Does every quote open or close a cell on its own line, or stand doubled inside one?"""
        if b'"' not in data:
            return True
        ends = rf"\x{ord(self.delimiter):02x}\r\n"
        cell = rf'(?:"(?:[^"\r\n]|"")*"|[^"{ends}]*)'
        return bool(pc.match_substring_regex(data, rf"^(?:{cell}[{ends}])*{cell}$").as_py())

    def _parse_strictly(
        self, lines: list[str], rest: Iterator[str], first: int
    ) -> tuple[pa.Table, int]:
        """Parse `lines`, and as many of `rest` as it takes to close a quote. Counts the lines."""
        reader = csv.reader(
            chain(lines, rest),
            delimiter=self.delimiter,
            skipinitialspace=self.layout.padded,
            strict=True,
        )
        rows, numbers = [], []
        with self._reading(first):
            while reader.line_num < len(lines):
                line = first + reader.line_num
                try:
                    cells = next(reader)
                except csv.Error as error:
                    raise self._error(line, _quote_problem(error)) from error
                if len(cells) == self.layout.n_fields > 1 or any(map(str.strip, cells)):
                    rows.append(self._checked(cells, line))
                    numbers.append(line)
            columns = [
                pa.array([row[i] for row in rows], pa.string()) for i in range(len(self.names))
            ]
        return _numbered(columns, numbers), reader.line_num

    def _checked(self, cells: list[str], line: int) -> list[str]:
        width, n_fields = len(self.names), self.layout.n_fields
        if len(cells) == n_fields and not any(map(str.strip, cells[width:])):
            return cells
        if len(cells) == width and cells[-1].strip():
            return cells
        way_out = "Quote any cell that holds the delimiter, or set --delimiter."
        if len(cells) < n_fields:
            way_out = (
                "Mend the row; --skip-rows and --skip-footer leave out lines around the table."
            )
        shown = self.delimiter.join(cells)
        found = counted(len(cells) - (len(cells) < n_fields) * (n_fields - width), "cell")
        raise self._error(line, f"{found} where the table has {width}: '{shown:.60}'. {way_out}")

    def _refusing_total(self, tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
        """Pass the tables on, but stop before the last if its last row is labelled as a total."""
        held = None
        for table in tables:
            if held is not None:
                yield held
            held = table
        if held is None:
            return
        for name, column in zip(self.names, held.columns, strict=False):
            label = column[-1].as_py()
            if re.match(TOTAL, label) and column.to_pylist().count(label) == 1:
                raise self._error(
                    held.columns[-1][-1].as_py(),
                    f"the last row has '{label}' in column '{name}', so it looks like a total. "
                    "Leave it out with --skip-footer 1, or keep it with --skip-footer 0.",
                )
        yield held

    def _encoded(self, lines: list[str], first: int) -> bytes:
        try:
            return "".join(lines).encode()
        except UnicodeEncodeError as error:
            ends = np.cumsum(list(map(len, lines)))
            raise self._encoding_error(first + int((ends <= error.start).sum())) from error

    def _encoding_error(self, line: int) -> FcmError:
        return self._error(
            line,
            f"this is not {self.asked.encoding.removesuffix('-sig').upper()} text. Name the "
            "file's encoding, such as --encoding cp1252 or --encoding utf-16.",
        )

    def _error(self, line: int, problem: str) -> FcmError:
        return FcmError(f"{self.name}, line {line}: {problem}")


def _most_cells(line: str) -> int:
    return max(map(line.count, ",;\t|"))


def _quote_problem(error: csv.Error) -> str:
    if "limit" in str(error):
        return f"an unclosed quote, or a cell past the limit of {MAX_CELL_CHARS:,} characters."
    return (
        "an unclosed quote, or text after a closing one. "
        'Close it, and write a quote inside a quoted cell twice ("").'
    )


def _numbered(columns: list[pa.Array], lines: range | list[int]) -> pa.Table:
    numbers = np.arange(lines.start, lines.stop) if isinstance(lines, range) else lines
    columns = [*columns, pa.array(numbers, pa.int64())]
    return pa.table(columns, [str(index) for index in range(len(columns))])


def _is_blank(column: pa.ChunkedArray) -> Bools:
    blank: Bools = pc.equal(pc.utf8_trim_whitespace(column), "").to_numpy()
    return blank


def _without_footer(lines: Iterable[str], count: int) -> Iterator[str]:
    """Drop the last `count` lines that hold anything, and the blank ones among them."""
    held: deque[list[str]] = deque([[]])
    for line in lines:
        if line.strip(",;|\t \r\n"):
            held.append([])
        held[-1].append(line)
        if len(held) > count:
            yield from held.popleft()


def _without_blank_tail(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Rows of bare separators count as rows between others, but not below the last."""
    held: list[pa.Table] = []
    for table in filter(len, tables):
        cells = table.columns[:-1]
        end = len(table)
        if not any(column[-1].as_py().strip() for column in cells):
            filled = np.flatnonzero(~np.all([_is_blank(column) for column in cells], axis=0))
            end = int(filled.max(initial=-1)) + 1
        if end:
            yield from held
            yield table[:end]
            held = []
        if end < len(table):
            held.append(table[end:])
