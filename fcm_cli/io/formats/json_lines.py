"""JSON lines: an object on each line. Keys and types may change at any line.

So the file is parsed once, a chunk at a time, into a temporary file, and is read from there.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from fcm_cli.core.arrays import EXACT_INTEGERS, Ints
from fcm_cli.core.errors import FcmError
from fcm_cli.core.limits import MAX_COLUMNS
from fcm_cli.io.formats.streams import scratch_file
from fcm_cli.io.formats.text.chunks import encoded, line_lengths, lines_of
from fcm_cli.io.tables.batch import frame_of_columns
from fcm_cli.io.tables.source import Column, Source, as_type, common_type

BYTES_IN_MEMORY = 1 << 20
NESTED = re.compile(rb"[:,\[] *\{")
NOT_PLAIN = {b"fcm": b"an object, or a value inside one"}
VARIETY = 10  # at most this many names for each value of the fullest object
ONE_A_LINE = "JSON is read with one object on each line, as `jq -c '.[]'` writes it."


def is_json(start: str) -> bool:
    """Does the text begin with an object, or with a list of them?"""
    return bool(re.match(r'\s*(\[\s*)?\{\s*("[^"\n]*"\s*:|\})', start))


def is_json_arrays(start: str) -> bool:
    """Is the first line a list of plain values?"""
    return _array(start.lstrip().partition("\n")[0]) is not None


def _array(line: str) -> list[Any] | None:
    with suppress(ValueError, RecursionError):
        if isinstance(cells := json.loads(line), list):
            return None if any(isinstance(each, list | dict) for each in cells) else cells
    return None


def array_rows(name: str, chunks: Iterable[str]) -> Iterator[list[Any]]:
    """The cells of each line, where those are lists."""
    for number, line in enumerate(chain.from_iterable(map(lines_of, chunks)), 1):
        if (cells := _array(line.strip() or "[]")) is None:
            raise FcmError(
                f"{name}, line {number}: '{line.strip():.60}' is not a JSON list of values."
            )
        yield cells


class JsonLines(Source):
    """A `Source` with a column for each key. A row that lacks a key has a missing cell.

    A nested object stays one column of JSON text, and each of its values gets a column too.
    """

    unit = "line"
    is_loaded = True
    n_rows: int

    def __init__(self, name: str, chunks: Iterable[str], encoding: str, skip_footer: int) -> None:
        self.name, self._sizes = name, list[int]()
        self._nested, types = defaultdict[str, Nested](Nested), dict[str, pa.DataType]()
        first, n_rows, plain = 1, 0, set[str]()
        with scratch_file(BYTES_IN_MEMORY) as self._file:
            for chunk in chunks:
                data = encoded(name, chunk, first, encoding)
                n_lines = len(line_lengths(data))
                rows, lines = _parse_plain(data, n_lines) or self._parse_by_line(data, first)
                for each in rows.schema:
                    types[each.name] = common_type(types.get(each.name, pa.null()), each.type)
                    if each.type != pa.null() and not each.metadata:
                        plain.add(each.name)
                if len(types) > MAX_COLUMNS:
                    raise FcmError(f"{name} has more than the limit of {MAX_COLUMNS:,} columns.")
                self._store(pa.table([lines + first, *rows.columns], ["", *rows.column_names]))
                first, n_rows = first + n_lines, n_rows + len(lines)
        if not types:
            raise FcmError(f"{name} is empty.")
        inner = {leaf: own for own in self._nested.values() for leaf in own.leaves.keys() - plain}
        self.columns = [
            Column(
                name,
                kind,
                is_json=name in self._nested and name not in plain,
                is_inner=name in inner,
            )
            for name, kind in types.items()
            if not (name in inner and inner[name].is_a_map)
        ]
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
        fields, arrays = [], []
        for key in keys:
            values = [row.get(key) for row in rows.values()]
            has_objects = any(map(_holds_objects, values))
            leaves = self._nested[key].columns(key, values) if has_objects else {}
            is_json = has_objects and all(isinstance(v, dict | list | None) for v in values)
            arrays.append(_texts(values) if has_objects else _cells(values))
            fields.append(pa.field(key, arrays[-1].type, metadata=NOT_PLAIN if is_json else None))
            for name in (name for name in leaves if name not in keys):
                arrays.append(_cells(leaves[name]))
                fields.append(pa.field(name, arrays[-1].type, metadata=NOT_PLAIN))
        return pa.table(arrays, pa.schema(fields)), np.array(list(rows), int)


@dataclass
class Nested:
    """The values inside one key's objects, under names such as `metrics.a`."""

    leaves: dict[str, None] = field(default_factory=dict)
    widest: int = 0  # the most of them in one row

    @property
    def is_a_map(self) -> bool:
        """Are its keys data, such as ids, and not the names of columns?"""
        return len(self.leaves) > VARIETY * self.widest

    def columns(self, key: str, values: list[Any]) -> dict[str, list[Any]]:
        """Those that these rows have."""
        if self.is_a_map:
            return {}
        rows = [dict(_leaves(key, value)) if isinstance(value, dict) else {} for value in values]
        names = dict.fromkeys(chain.from_iterable(rows))
        self.leaves, self.widest = self.leaves | names, max(self.widest, *map(len, rows))
        return {} if self.is_a_map else {name: [row.get(name) for row in rows] for name in names}


def _leaves(path: str, values: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, dict):
            yield from _leaves(f"{path}.{key}", value)
        elif not _holds_objects(value):
            yield f"{path}.{key}", value


def _holds_objects(value: Any) -> bool:
    return isinstance(value, dict) or (isinstance(value, list) and any(map(_holds_objects, value)))


def _parse_plain(data: bytes, n_lines: int) -> tuple[pa.Table, Ints] | None:
    """Parse a chunk quickly, or give None unless each line is plainly one row."""

    def parse(schema: pa.Schema | None) -> pa.Table:
        options = pa.json.ParseOptions(explicit_schema=schema)
        return pa.json.read_json(pa.BufferReader(data), parse_options=options)

    if data.count(b"{") > n_lines and NESTED.search(data):  # Arrow gives each row all rows' keys
        return None
    try:
        rows = parse(None)
        schema = pa.schema(map(_without_times, rows.schema))
        rows = rows if schema == rows.schema else parse(schema)
    except pa.ArrowInvalid:
        return None
    # Arrow rounds a long id that is past 64 bits, or in one column with a fraction.
    floats = (cells for cells in rows.columns if pa.types.is_floating(cells.type))
    is_exact = all((pc.max(pc.abs(cells)).as_py() or 0) < EXACT_INTEGERS for cells in floats)
    return (rows, np.arange(n_lines)) if len(rows) == n_lines and is_exact else None


def _without_times(column: pa.Field) -> pa.Field:
    """Arrow takes text that looks like a date for a time, and would write it back another way."""
    kind = column.type
    if pa.types.is_list(kind):
        kind = pa.list_(_without_times(kind.value_field))
    return column.with_type(pa.string() if pa.types.is_timestamp(kind) else kind)


def _cells(values: list[Any]) -> pa.Array:
    """Values of mixed types become text."""
    with suppress(pa.ArrowException, OverflowError, UnicodeError):
        return pa.array(values)
    return _texts(values)


def _texts(values: list[Any]) -> pa.Array:
    texts = (
        v if v is None or isinstance(v, str) else json.dumps(v, ensure_ascii=False) for v in values
    )
    return pa.array([text and text.encode(errors="replace") for text in texts], pa.string())
