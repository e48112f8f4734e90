"""CSV and its relatives, read as text cells with their line numbers.

pandas parses each chunk in which one line is plainly one row. Any other chunk goes through the
strict `csv` module, which is slower but reads it rightly or says what is wrong, and where.
"""

import csv
import io
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fcm_cli.core.arrays import Bools, Ints
from fcm_cli.core.data.names import indices_of
from fcm_cli.core.errors import FcmError, counted
from fcm_cli.core.limits import MAX_CELL_CHARS, MAX_COLUMNS
from fcm_cli.core.options import ReadOptions
from fcm_cli.io.formats.streams import scratch_file
from fcm_cli.io.formats.text.chunks import (
    encoded,
    first_lines,
    in_pairs,
    line_lengths,
    lines_of,
    read_chunks,
    without_byte_order_marks,
    without_footer,
    wrong_encoding,
)
from fcm_cli.io.formats.text.layout import HEAD_LINES, find_layout
from fcm_cli.io.formats.text.records import SPACES, squeeze
from fcm_cli.io.tables.batch import Batch, arrays_of, frame_of_columns, frame_of_rows
from fcm_cli.io.tables.cells import is_missing, looks_numeric, matches
from fcm_cli.io.tables.source import SKIP_LINES, WIDE_COLUMNS, Column, Source

FEWEST_HEAD_LINES = 12
HEAD_CHARS = 1 << 20
BAD_QUOTE = (
    "an unclosed quote, text after a closing one, or a cell past the limit of "
    f"{MAX_CELL_CHARS:,} characters. Close the quote, and write one inside a quoted cell twice."
)


class DelimitedText(Source):
    """A `Source` of text cells. Its delimiter and header are detected from the first lines."""

    unit = "line"
    skipping = SKIP_LINES

    def __init__(
        self,
        name: str,
        stream: IO[bytes],
        kind: str,
        options: ReadOptions,
        chunks: Iterator[str] | None = None,
    ) -> None:
        """`chunks` are those of `stream`, if reading it has begun."""
        self.name, self.stream, self.kind, self.options = name, stream, kind, options
        self._unread: tuple[list[str], Iterator[str]] | None = self._start(chunks)
        n_skipped = options.skip_rows or 0
        head = self._unread[0][: n_skipped + HEAD_LINES]
        longest = max(map(len, head), default=1)
        head = head[: n_skipped + max(FEWEST_HEAD_LINES, HEAD_CHARS // longest)]
        self._encoded("".join(head), 1)  # refuses a wrong encoding
        if head and head[0].count("\0") > len(head[0]) // 4:
            raise wrong_encoding(f"{name}, line 1", options.encoding)
        if max(map(_most_cells, head[:5]), default=0) > 4 * MAX_COLUMNS:
            raise FcmError(f"{name} has more than the limit of {MAX_COLUMNS:,} columns.")
        with _long_cells():
            self.layout = find_layout(name, head, options, self.unit)
        self.columns = [Column(name, pa.string(), is_untyped=True) for name in self.layout.names]
        self.delimiter, self.choices = self.layout.delimiter, self.layout.heading.choices
        self._indices = indices_of(self.layout.names)

    def frames(self) -> Iterator[pd.DataFrame]:
        """The rows, indexed by line number. A second call needs a stream that can seek."""
        if self._unread is None:
            self.stream.seek(0)
        head, rest = self._unread or self._start()
        self._unread = None
        start = "".join(head[self.layout.heading.first_line - 1 :]) + next(rest, "")
        # Files that were joined end to end each keep their byte order mark.
        chunks: Iterator[str] = map(without_byte_order_marks, chain([start], rest))
        if self.delimiter == SPACES:
            chunks = ("".join(map(squeeze, lines_of(chunk))) for chunk in chunks)
        if len(self.columns) <= WIDE_COLUMNS:  # pandas takes some milliseconds for each call
            chunks = in_pairs(chunks)
        frames = map(self._without_headers, self._parsed(filter(None, chunks)))
        # In one column, only a quoted empty cell gets this far, and that is a row.
        return frames if len(self.columns) == 1 else self._without_blank_tail(frames)

    def _without_blank_tail(self, frames: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        """Rows of bare separators count as rows between others, but not below the last."""
        held: list[pd.DataFrame] = []
        for frame in filter(len, frames):
            end = len(frame)
            if self._blank_rows(frame.iloc[-1:]).all():
                end = int(np.flatnonzero(~self._blank_rows(frame)).max(initial=-1)) + 1
            if end:
                yield from held
                yield frame.iloc[:end]
                held = []
            if end < len(frame):
                held.append(frame.iloc[end:])
        self.n_blank_tail = sum(map(len, held))

    def _blank_rows(self, frame: pd.DataFrame) -> Bools:
        cells = Batch(frame, self._indices, 0).stacked(self.names)
        return np.asarray(_is_blank(cells).reshape(len(self.columns), -1).all(axis=0))

    def _without_headers(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Drop the rows that repeat the header, as `cat *.csv` leaves them."""
        header, batch = self._header, Batch(frame, self._indices, 0)
        words = [at for at, cell in enumerate(header) if _is_word(cell)]
        if not words or not len(frame):
            return frame
        probed = pc.ascii_trim_whitespace(batch.column(self.columns[words[-1]].name))
        names = pa.array([header[at] for at in words], pa.string())
        suspects = np.flatnonzero(pc.is_in(probed, names).to_numpy())
        if not len(suspects):
            return frame
        columns = (cells.to_pylist() for cells in batch.take(suspects).columns(self.names))
        is_row, sorted_header = np.ones(len(frame), bool), sorted(header)
        for at, row in zip(suspects, zip(*columns, strict=True), strict=True):
            if (found := [cell.strip() for cell in row]) == header:
                is_row[at] = False
            elif sorted(found) == sorted_header:
                problem = "a second header, with the columns in another order."
                advice = "Give the files by name, and their columns will be matched."
                raise self._error(batch.number(int(at)), problem, advice)
        return frame[is_row]

    def _start(self, chunks: Iterator[str] | None = None) -> tuple[list[str], Iterator[str]]:
        """Enough lines to detect the layout, and the chunks after them."""
        chunks = chunks or read_chunks(self.name, self.stream, self.kind, self.options.encoding)
        if self.options.skip_footer:
            chunks = without_footer(chunks, self.options.skip_footer)
        head: list[str] = []
        n_skipped = (self.options.skip_rows or 0) + (self.options.skip_under_header or 0)
        while len(head) < FEWEST_HEAD_LINES + n_skipped and (chunk := next(chunks, "")):
            lines = first_lines(chunk, HEAD_LINES + n_skipped)
            head += lines
            if rest := chunk[sum(map(len, lines)) :]:
                return head, chain([rest], chunks)
        return head, chunks

    @cached_property
    def _header(self) -> list[str]:
        """The header's cells, if it is one line and cannot be mistaken for a row; else none."""
        header = self.layout.heading.header
        if not header or header.line != header.last_line:
            return []
        cells = [cell.strip() for cell in header.cells[: len(self.columns)]]
        return cells if any(map(_is_word, cells)) else []

    def _parsed(self, chunks: Iterator[str]) -> Iterator[pd.DataFrame]:
        first = self.layout.heading.first_line
        for chunk in chunks:
            frame = self._parse_plain(chunk, first)
            if frame is not None:
                n_lines = len(frame)
            else:
                with _long_cells():
                    frame, n_lines = self._parse_strictly(chunk, chunks, first)
            yield frame
            first += n_lines

    def _parse_plain(self, chunk: str, first: int) -> pd.DataFrame | None:
        """Parse a chunk quickly, or give None unless each line is plainly one whole row."""
        layout, data = self.layout, self._encoded(chunk, first)
        lengths = line_lengths(data)
        if len(self.columns) > WIDE_COLUMNS:
            return self._split_plain(data, lengths, first)
        if lengths.max() > MAX_CELL_CHARS or not self._quotes_are_plain(data):
            return None
        # Older pandas infers types first, and turns 001 into 1. A row of words keeps all as text.
        words = self.delimiter.join("x" * layout.n_fields).encode() + b"\n"
        try:
            frame = pd.read_csv(
                pa.BufferReader(words + data),
                sep=self.delimiter,
                header=None,
                dtype=pd.ArrowDtype(pa.string()),
                keep_default_na=False,
                engine="pyarrow",  # the others pad a short row in silence
                dtype_backend="pyarrow",
            )
        except ValueError:
            return None
        if frame.shape != (1 + len(lengths), layout.n_fields):
            return None
        columns = [column[1:] for column in arrays_of(frame)]
        if layout.padded and self.delimiter != SPACES:
            columns = [pc.utf8_ltrim(column, " ") for column in columns]
        has_blank_line = len(columns) == 1 and _is_blank(columns[0]).any()
        if has_blank_line or not all(
            _is_blank(extra).all() for extra in columns[len(self.columns) :]
        ):
            return None
        return frame_of_columns(columns[: len(self.columns)], first + np.arange(len(lengths)))

    def _split_plain(self, data: bytes, lengths: Ints, first: int) -> pd.DataFrame | None:
        """As `_parse_plain`, for a wide table: Arrow splits the lines into one packed column."""
        width, n_fields = len(self.columns), self.layout.n_fields
        offsets = np.append(0, np.cumsum(lengths)).astype(np.int32)
        lines = pa.StringArray.from_buffers(len(lengths), pa.py_buffer(offsets), pa.py_buffer(data))
        rows = pc.split_pattern(pc.ascii_rtrim(lines, "\r\n"), self.delimiter)
        cells = rows.flatten()
        is_even = (pc.list_value_length(rows).to_numpy() == n_fields).all()
        if not is_even or pc.max(pc.binary_length(cells)).as_py() > MAX_CELL_CHARS:
            return None
        if self.layout.padded:
            cells = pc.ascii_ltrim(cells, " ")
        if b'"' in data:
            quoted = pc.match_substring(cells, '"')
            if not matches(pa.chunked_array([cells.filter(quoted)]), '^"[^"]*"$').all():
                return None
            cells = pc.ascii_trim(cells, '"')
        if n_fields > width:
            is_extra = np.arange(len(cells)) % n_fields >= width
            if not _is_blank(cells.filter(is_extra)).all():
                return None
            cells = cells.filter(~is_extra)
        return frame_of_rows(cells, first + np.arange(len(lines)), width)

    def _quotes_are_plain(self, data: bytes) -> bool:
        """Does every quote open or close a cell on its own line, or stand doubled inside one?"""
        if b'"' not in data:
            return True
        ends = rf"\x{ord(self.delimiter):02x}\r\n"
        cell = rf'(?:"(?:[^"\r\n]|"")*"|[^"{ends}]*)'
        return bool(pc.match_substring_regex(data, rf"^(?:{cell}[{ends}])*{cell}$").as_py())

    def _parse_strictly(
        self, chunk: str, rest: Iterator[str], first: int
    ) -> tuple[pd.DataFrame, int]:
        """Parse `chunk`, and more of `rest` if it ends inside a quote. Also counts the lines."""
        pending = deque(lines_of(chunk))

        def lines() -> Iterator[str]:
            while True:
                if not pending:
                    more = next(rest, "")
                    self._encoded(more, first + reader.line_num)  # refuses a wrong encoding
                    pending.extend(lines_of(more))
                if not pending:
                    return
                yield pending.popleft()

        padded = self.layout.padded
        reader = csv.reader(lines(), delimiter=self.delimiter, skipinitialspace=padded, strict=True)
        rows, numbers = [], []
        while pending:
            line = first + reader.line_num
            try:
                cells = next(reader)
            except csv.Error as error:
                raise self._error(line, BAD_QUOTE) from error
            if cells == self._header:
                continue  # a repeated header over row names is a cell short, and would be refused
            if (
                len(cells) == self.layout.n_fields > 1
                or any(map(str.strip, cells))
                or self._is_quoted_empty(cells)
            ):
                rows.append(self._checked(cells, line))
                numbers.append(line)
        if (width := len(self.columns)) > WIDE_COLUMNS:
            flat = pa.array([cell for row in rows for cell in row[:width]], pa.string())
            return frame_of_rows(flat, np.array(numbers, int), width), reader.line_num
        columns = [
            pa.array([row[i] for row in rows], pa.string()) for i in range(len(self.columns))
        ]
        return frame_of_columns(columns, np.array(numbers, int)), reader.line_num

    def _is_quoted_empty(self, cells: list[str]) -> bool:
        return cells == [""] and self.layout.n_fields == 1 and not self.layout.padded

    def _checked(self, cells: list[str], line: int) -> list[str]:
        width, n_fields = len(self.columns), self.layout.n_fields
        if len(cells) == n_fields and not any(map(str.strip, cells[width:])):
            return cells
        if len(cells) == width and cells[-1].strip():
            return cells
        advice, n_cells = "Quote any cell that holds the delimiter, or set `delimiter`.", len(cells)
        if n_cells < n_fields:
            advice = f"Mend the row. {self.skipping}"
            n_cells -= n_fields - width  # a trailing separator makes no cell
        shown, found = self.delimiter.join(cells), counted(n_cells, "cell")
        raise self._error(line, f"{found} where the table has {width}: '{shown:.60}'.", advice)

    def _encoded(self, chunk: str, first: int) -> bytes:
        return encoded(self.name, chunk, first, self.options.encoding)

    def _error(self, line: int, problem: str, advice: str = "") -> FcmError:
        return FcmError(f"{self.name}, {self.unit} {line}: {problem}", advice)


def text_of(name: str, rows: Iterable[Sequence[object]], options: ReadOptions) -> DelimitedText:
    """Rows from elsewhere, written to a temporary CSV file so that they are read as one."""
    with scratch_file() as file:
        text = io.TextIOWrapper(file, "utf-8", "surrogateescape", newline="")
        csv.writer(text).writerows(rows)
        text.detach()
    return DelimitedText(name, file, "text", replace(options, delimiter=",", encoding="utf-8"))


@contextmanager
def _long_cells() -> Iterator[None]:
    """The `csv` module's limit holds for the whole process, so put it back afterwards."""
    before = csv.field_size_limit(MAX_CELL_CHARS)
    try:
        yield
    finally:
        csv.field_size_limit(before)


def _most_cells(line: str) -> int:
    return max(map(line.count, ",;\t|"))


def _is_blank(column: pa.ChunkedArray) -> Bools:
    blank: Bools = pc.equal(pc.utf8_trim_whitespace(column), "").to_numpy(zero_copy_only=False)
    return blank


def _is_word(cell: str) -> bool:
    return not (looks_numeric(cell) or is_missing(cell))
