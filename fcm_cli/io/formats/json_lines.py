"""JSON lines: an object on each line. Keys and types may change at any line.

So the file is parsed once, a chunk at a time, into a temporary file, and is read from there.
"""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import starmap
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from fcm_cli.core.arrays import Ints
from fcm_cli.core.errors import FcmError
from fcm_cli.core.limits import MAX_COLUMNS
from fcm_cli.io.formats.streams import scratch_file
from fcm_cli.io.formats.text.chunks import encoded, line_lengths
from fcm_cli.io.tables.batch import frame_of_columns
from fcm_cli.io.tables.source import Column, Source, as_type, common_type

BYTES_IN_MEMORY = 1 << 20
ONE_A_LINE = "JSON is read with one object on each line, as `jq -c '.[]'` writes it."


def is_json(start: str) -> bool:
    """Does the text begin with an object, or with a list of them?"""
    return bool(re.match(r'\s*(\[\s*)?\{\s*("[^"\n]*"\s*:|\})', start))


class JsonLines(Source):
    """A `Source` with a column for each key. A row that lacks a key has a missing cell."""

    unit = "line"
    is_loaded = True
    n_rows: int

    def __init__(self, name: str, chunks: Iterable[str], encoding: str, skip_footer: int) -> None:
        self.name, self._sizes = name, list[int]()
        types: dict[str, pa.DataType] = {}
        first, n_rows = 1, 0
        with scratch_file(BYTES_IN_MEMORY) as self._file:
            for chunk in chunks:
                data = encoded(name, chunk, first, encoding)
                n_lines = len(line_lengths(data))
                rows, lines = _parse_plain(data, n_lines) or self._parse_by_line(data, first)
                for field in rows.schema:
                    types[field.name] = common_type(types.get(field.name, pa.null()), field.type)
                if len(types) > MAX_COLUMNS:
                    raise FcmError(f"{name} has more than the limit of {MAX_COLUMNS:,} columns.")
                self._store(pa.table([lines + first, *rows.columns], ["", *rows.column_names]))
                first, n_rows = first + n_lines, n_rows + len(lines)
        if not types:
            raise FcmError(f"{name} is empty.")
        self.columns = list(starmap(Column, types.items()))
        self.n_rows = max(n_rows - skip_footer, 0)

    def _store(self, rows: pa.Table) -> None:
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, rows.schema) as writer:
            writer.write_table(rows)
        self._sizes.append(self._file.write(sink.getvalue()))

    def frames(self) -> Iterator[pd.DataFrame]:
        """A frame for each chunk, indexed by line."""
        offset, left = 0, self.n_rows
        for size in self._sizes:
            self._file.seek(offset)
            rows = pa.ipc.open_stream(self._file.read(size)).read_all()[:left]
            offset, left = offset + size, left - len(rows)
            found = dict(zip(rows.column_names[1:], rows.columns[1:], strict=True))
            absent = pa.chunked_array([pa.nulls(len(rows))])
            columns = map(as_type, (found.get(name, absent) for name in self.names), self.types)
            yield frame_of_columns(columns, rows[0].to_numpy())

    def _parse_by_line(self, data: bytes, first: int) -> tuple[pa.Table, Ints]:
        """Slower, but it takes blank lines and mixed types, or says which line is wrong."""
        rows = {}
        for index, line in enumerate(data.splitlines()):
            if line := line.removeprefix("\ufeff".encode()).strip():
                with suppress(ValueError, RecursionError):
                    rows[index] = json.loads(line)
                if not isinstance(rows.get(index), dict):
                    where, shown = f"{self.name}, line {first + index}", line.decode()
                    raise FcmError(f"{where}: '{shown:.60}' is not a JSON object. {ONE_A_LINE}")
        keys = dict.fromkeys(key for row in rows.values() for key in row)
        columns = {key: _cells([row.get(key) for row in rows.values()]) for key in keys}
        return pa.table(columns), np.array(list(rows), int)


def _parse_plain(data: bytes, n_lines: int) -> tuple[pa.Table, Ints] | None:
    """Parse a chunk quickly, or give None unless each line is plainly one row."""

    def parse(schema: pa.Schema | None) -> pa.Table:
        options = pa.json.ParseOptions(explicit_schema=schema)
        return pa.json.read_json(pa.BufferReader(data), parse_options=options)

    try:
        rows = parse(None)
        schema = pa.schema(map(_without_times, rows.schema))
        rows = rows if schema == rows.schema else parse(schema)
    except pa.ArrowInvalid:
        return None
    # Arrow rounds an id that is too long for 64 bits.
    floats = (cells for cells in rows.columns if pa.types.is_floating(cells.type))
    is_exact = all((pc.max(pc.abs(cells)).as_py() or 0) < 2**63 for cells in floats)
    return (rows, np.arange(n_lines)) if len(rows) == n_lines and is_exact else None


def _without_times(field: pa.Field) -> pa.Field:
    """Arrow takes text that looks like a date for a time, and would write it back another way."""
    kind = field.type
    if pa.types.is_struct(kind):
        kind = pa.struct(map(_without_times, kind))
    elif pa.types.is_list(kind):
        kind = pa.list_(_without_times(kind.value_field))
    return field.with_type(pa.string() if pa.types.is_timestamp(kind) else kind)


def _cells(values: list[Any]) -> pa.Array:
    """Values of mixed types become text."""
    with suppress(pa.ArrowException, OverflowError, UnicodeError):
        return pa.array(values)
    texts = (v if v is None or isinstance(v, str) else json.dumps(v) for v in values)
    return pa.array([text and text.encode(errors="replace") for text in texts], pa.string())
