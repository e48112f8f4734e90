"""Writing Arrow tables in any format. Every result table goes through here."""

import gzip
import io
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain
from typing import IO, Protocol, TypeVar, runtime_checkable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fcm_cli.core.arrays import Floats, spans
from fcm_cli.core.parallel import ordered_map
from fcm_cli.io.results.inputs import UNTYPED, InputCells
from fcm_cli.io.results.xlsx import write_workbook
from fcm_cli.io.tables.batch import BATCH_CELLS, FEWEST_BATCH_ROWS
from fcm_cli.io.tables.cells import filled_cells, is_number, looks_numeric, matches, only_where
from fcm_cli.io.tables.source import as_text

T = TypeVar("T")
N = TypeVar("N")

QUOTED_NAMES = {b"fcm": b"quoted names"}  # marks a table whose header could pass for a row
SIX_DECIMALS = {b"fcm": b"six decimals"}  # marks a field whose values lie in [0, 1]

# "0.123" and "456" as the two parts of eight bytes, so that formatting is two look-ups.
_LEADS = np.array([b"%.3f\0\0\0" % (n / 1000) for n in range(1001)]).view(np.uint64)
_TAILS = np.array([b"\0\0\0\0\0%03d" % n for n in range(1000)]).view(np.uint64)


@runtime_checkable
class Collector(Protocol):
    """Takes tables as they are, as a list does."""

    def append(self, table: pa.Table, /) -> None:
        """Take the next rows."""


Sink = IO[bytes] | Collector

GZIP_LEVEL = 3  # twice as fast as the usual 6, and a twentieth larger


def grid_csv(names: Sequence[str], values: Floats) -> bytes:
    """Numbers (n, d) as CSV, in one step however many columns there are."""
    cells = pa.array(values.ravel()).cast(pa.string())
    lines = pc.binary_join(
        pa.ListArray.from_arrays(np.arange(0, values.size + 1, len(names)), cells), ","
    )
    return header_line(names) + "".join(f"{line}\n" for line in lines.to_pylist()).encode()


def csv_bytes(table: pa.Table) -> bytes:
    """The table as UTF-8 CSV with a header, quoted only where needed."""
    write_table(out := io.BytesIO(), table)
    return out.getvalue()


def write_table(out: Sink, table: pa.Table, form: str = "csv") -> None:
    """Write a table that is in memory, a piece at a time."""
    pieces = spans(len(table) or 1, BATCH_CELLS // table.num_columns + FEWEST_BATCH_ROWS)
    write_pieces(out, (table[span] for span in pieces), form)


def write_pieces(out: Sink, pieces: Iterable[pa.Table], form: str) -> None:
    """Write tables of one schema end to end."""
    for _ in write_tables(out, form, lambda piece: (piece, None), pieces):
        pass


def write_tables(
    out: Sink,
    form: str,
    build: Callable[[T], tuple[pa.Table, N]],
    items: Iterable[T],
    inputs: InputCells | None = None,
) -> Iterator[N]:
    """Build a table from each item on the pool, write them in order, and yield their notes."""
    if isinstance(out, Collector):
        for table, note in ordered_map(build, items):
            out.append(table)
            yield note
    elif form == "xlsx":
        yield from write_workbook(out, ordered_map(build, items), inputs)
    elif form == "parquet":
        yield from _write_parquet(out, ordered_map(build, items))
    else:
        yield from _write_text(out, form, build, items, inputs)


def _write_parquet(out: IO[bytes], parts: Iterator[tuple[pa.Table, N]]) -> Iterator[N]:
    first = next(parts)
    schema = pa.schema([field.remove_metadata() for field in first[0].schema])
    repetitive = [field.name for field in schema if not pa.types.is_floating(field.type)]
    with closing(pq.ParquetWriter(out, schema, use_dictionary=repetitive)) as writer:
        for table, note in chain([first], parts):
            writer.write_table(table)
            yield note


def _write_text(
    out: IO[bytes],
    form: str,
    build: Callable[[T], tuple[pa.Table, N]],
    items: Iterable[T],
    inputs: InputCells | None,
) -> Iterator[N]:
    """`form` is csv, tsv or jsonl, perhaps with .gz. Pieces of gzip make one file, end to end."""
    kind, _, packing = form.partition(".")
    delimiter = "\t" if kind == "tsv" else ","

    def encode(numbered: tuple[int, T]) -> tuple[list[bytes], N]:
        table, note = build(numbered[1])
        if kind == "jsonl":
            pieces = [json_lines(table, inputs)]
        else:
            names, is_marked = table.column_names, table.schema.metadata == QUOTED_NAMES
            header = [] if numbered[0] else [header_line(names, delimiter, is_marked)]
            pieces = [*header, delimited_lines(table, delimiter)]
        return [gzip.compress(b"".join(pieces), GZIP_LEVEL, mtime=0)] if packing else pieces, note

    for pieces, note in ordered_map(encode, enumerate(items)):
        out.writelines(pieces)
        yield note


def header_line(
    names: Sequence[str], delimiter: str = ",", shows_numbers_as_names: bool = False
) -> bytes:
    """The names, quoted only where needed. Quotes around all tell a reader that they are names."""
    if shows_numbers_as_names and any(map(looks_numeric, names)):
        return (delimiter.join('"' + n.replace('"', '""') + '"' for n in names) + "\n").encode()
    return (delimiter.join(_quoted(pa.array(names), delimiter).to_pylist()) + "\n").encode()


def delimited_lines(table: pa.Table, delimiter: str) -> pa.Buffer:
    """The rows without a header, quoted only where needed."""
    columns = [
        _number_text(field, cells) if is_number(field.type) else _quoted(as_text(cells), delimiter)
        for field, cells in zip(table.schema, table.columns, strict=True)
    ]
    columns[-1] = pc.binary_join_element_wise(columns[-1], "\n", "", null_handling="replace")
    return _bytes_of(pc.binary_join_element_wise(*columns, delimiter, null_handling="replace"))


def json_lines(table: pa.Table, inputs: InputCells | None) -> pa.Buffer:
    """An object for each row, with null for a missing cell."""
    parts: list[pa.Array | str] = []
    for at, (field, cells) in enumerate(zip(table.schema, table.columns, strict=True)):
        if field.metadata == UNTYPED:
            cells = only_where(pc.not_equal(cells, ""), cells)
        declared = inputs and inputs.declared(at)
        values = as_text(cells) if declared and declared.is_json else _json_values(field, cells)
        if inputs and at in inputs.decimals:
            numbers = pa.array(inputs.numbers(at, cells), from_pandas=True).cast(pa.string())
            filled = filled_cells(cells, inputs.table.numbers.missing).combine_chunks()
            values = pc.coalesce(numbers, only_where(filled.is_valid(), values))
        key = json.dumps(field.name, ensure_ascii=False)
        parts += [f"{',' if at else '{'}{key}:", values.fill_null("null")]
    return _bytes_of(pc.binary_join_element_wise(*parts, "}\n", ""))


def _json_values(field: pa.Field, cells: pa.ChunkedArray) -> pa.Array:
    if pa.types.is_floating(field.type):
        cells = only_where(pc.is_finite(cells), cells)
    if is_number(field.type):
        return _number_text(field, cells)
    texts = as_text(cells)
    if pa.types.is_nested(field.type) or pa.types.is_boolean(field.type):
        return texts
    if matches(pa.chunked_array([texts]), r'["\\\x00-\x1f]').any():
        escaped = (t if t is None else json.dumps(t, ensure_ascii=False) for t in texts.to_pylist())
        return pa.array(escaped, pa.string())
    return pc.binary_join_element_wise('"', texts, '"', "")


def _number_text(field: pa.Field, cells: pa.ChunkedArray) -> pa.Array:
    is_share = field.metadata == SIX_DECIMALS
    return _six_decimals(cells.combine_chunks()) if is_share else as_text(cells)


def _six_decimals(cells: pa.Array) -> pa.Array:
    millionths = np.rint(cells.fill_null(0).to_numpy() * 1e6).astype(np.int32)
    leads = millionths // 1000
    text = _LEADS[leads] | _TAILS[millionths - 1000 * leads]
    offsets = np.arange(0, 8 * len(cells) + 1, 8, dtype=np.int32)
    strings = pa.StringArray.from_buffers(len(cells), pa.py_buffer(offsets), pa.py_buffer(text))
    return only_where(cells.is_valid(), strings) if cells.null_count else strings


def _quoted(cells: pa.Array, delimiter: str) -> pa.Array:
    """Quote only the cells that need it. Arrow's own writer quotes every string."""
    text = _bytes_of(cells).to_pybytes()
    if not any(mark in text for mark in f'"{delimiter}\r\n'.encode()):
        return cells
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(cells, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(cells, f'["{delimiter}\r\n]'), quoted, cells)


def _bytes_of(cells: pa.Array) -> pa.Buffer:
    """The cells' bytes, end to end."""
    _, offsets, text = cells.buffers()
    if not len(cells) or text is None:
        return pa.py_buffer(b"")
    start, end = np.frombuffer(offsets, np.int32)[[cells.offset, cells.offset + len(cells)]]
    return text[start:end]
