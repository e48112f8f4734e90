"""Writing Arrow tables as CSV, Parquet or a workbook. Every result table goes through here."""

import io
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import chain
from typing import IO, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fcm_cli.core.arrays import Floats, spans
from fcm_cli.core.data.names import expand_names
from fcm_cli.core.parallel import ordered_map
from fcm_cli.io.results.xlsx import UNTYPED, write_workbook
from fcm_cli.io.tables.batch import BATCH_CELLS, FEWEST_BATCH_ROWS, Batch
from fcm_cli.io.tables.table import Table

T = TypeVar("T")
N = TypeVar("N")
Sink = IO[bytes] | list[pa.Table]  # a file, or a list that keeps the tables in memory

SIX_DECIMALS = {b"fcm": b"six decimals"}  # marks a field whose values lie in [0, 1]

# "0.123" and "456" as the two parts of eight bytes, so that formatting is two look-ups.
_LEADS = np.array([b"%.3f\0\0\0" % (n / 1000) for n in range(1001)]).view(np.uint64)
_TAILS = np.array([b"\0\0\0\0\0%03d" % n for n in range(1000)]).view(np.uint64)


def grid_csv(names: Sequence[str], values: Floats) -> bytes:
    """Numbers (n, d) as CSV, in one step however many columns there are."""
    cells = pa.array(values.ravel()).cast(pa.string())
    lines = pc.binary_join(
        pa.ListArray.from_arrays(np.arange(0, values.size + 1, len(names)), cells), ","
    )
    header = ",".join(_quoted(pa.array(names)).to_pylist())
    return "".join(f"{line}\n" for line in [header, *lines.to_pylist()]).encode()


def csv_bytes(table: pa.Table) -> bytes:
    """The table as UTF-8 CSV with a header, quoted only where needed."""
    write_table(out := io.BytesIO(), table)
    return out.getvalue()


def write_table(out: Sink, table: pa.Table, form: str = "csv") -> None:
    """Write a table that is in memory, a piece at a time."""
    pieces = spans(len(table) or 1, BATCH_CELLS // table.num_columns + FEWEST_BATCH_ROWS)
    for _ in write_tables(out, form, lambda span: (table[span], None), pieces):
        pass


def write_tables(
    out: Sink, form: str, build: Callable[[T], tuple[pa.Table, N]], items: Iterable[T]
) -> Iterator[N]:
    """Build a table from each item on the pool, write them in order, and yield their notes."""
    if isinstance(out, list):
        for table, note in ordered_map(build, items):
            out.append(table)
            yield note
        return
    if form == "xlsx":
        parts = ordered_map(build, items)
        yield from write_workbook(
            out, ((t, list(map(_text, t.columns)), note) for t, note in parts)
        )
        return
    if form == "parquet":
        built = ordered_map(build, items)
        first = next(built)
        schema = pa.schema([field.remove_metadata() for field in first[0].schema])
        repetitive = [field.name for field in schema if not pa.types.is_floating(field.type)]
        with closing(pq.ParquetWriter(out, schema, use_dictionary=repetitive)) as writer:
            for table, note in chain([first], built):
                writer.write_table(table)
                yield note
        return

    def encode(item: T) -> tuple[list[str], pa.Buffer, N]:
        table, note = build(item)
        return table.column_names, _lines(list(map(_cells, table.schema, table.columns))), note

    for index, (names, lines, note) in enumerate(ordered_map(encode, items)):
        if index == 0:
            out.write((",".join(_quoted(pa.array(names)).to_pylist()) + "\n").encode())
        out.write(lines)
        yield note


def unclashed(names: Iterable[str], taken: Iterable[str]) -> Mapping[str, str]:
    """Each input name, and what it is called beside the `taken` ones: `distance_input`."""
    names, taken = list(names), set(taken)
    used, renamed = {*names, *taken}, {}
    for name in names:
        new = name
        while name in taken and new in used:
            new += "_input"
        used.add(new)
        renamed[name] = new
    return renamed


def _cells(field: pa.Field, column: pa.ChunkedArray) -> pa.Array:
    if field.metadata == SIX_DECIMALS:
        return _six_decimals(column.combine_chunks())
    is_number = pa.types.is_floating(field.type) or pa.types.is_integer(field.type)
    return _text(column) if is_number else _quoted(_text(column))


def _text(column: pa.ChunkedArray) -> pa.Array:
    cells = column.combine_chunks()
    if pa.types.is_nested(cells.type):
        values = (
            None if v is None else json.dumps(v, default=str, ensure_ascii=False)
            for v in cells.to_pylist()
        )
        return pa.array(values, pa.string())
    try:
        return cells if cells.type == pa.string() else cells.cast(pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):  # bytes, UUIDs and the like
        values = (v.hex() if isinstance(v, bytes) else v and str(v) for v in cells.to_pylist())
        return pa.array(values, pa.string())


def _six_decimals(cells: pa.Array) -> pa.Array:
    millionths = np.rint(cells.fill_null(0).to_numpy() * 1e6).astype(np.int32)
    leads = millionths // 1000
    text = _LEADS[leads] | _TAILS[millionths - 1000 * leads]
    offsets = np.arange(0, 8 * len(cells) + 1, 8, dtype=np.int32)
    strings = pa.StringArray.from_buffers(len(cells), pa.py_buffer(offsets), pa.py_buffer(text))
    return pc.if_else(cells.is_valid(), strings, None) if cells.null_count else strings


def _quoted(cells: pa.Array) -> pa.Array:
    """Quote only the cells that need it. Arrow's own writer quotes every string."""
    text = _text_of(cells).to_pybytes()
    if not any(mark in text for mark in b'",\r\n'):
        return cells
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(cells, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(cells, '[",\r\n]'), quoted, cells)


def _lines(columns: list[pa.Array]) -> pa.Buffer:
    columns[-1] = pc.binary_join_element_wise(columns[-1], "\n", "", null_handling="replace")
    return _text_of(pc.binary_join_element_wise(*columns, ",", null_handling="replace"))


def _text_of(cells: pa.Array) -> pa.Buffer:
    """The cells' bytes, end to end."""
    _, offsets, text = cells.buffers()
    if not len(cells) or text is None:
        return pa.py_buffer(b"")
    start, end = np.frombuffer(offsets, np.int32)[[cells.offset, cells.offset + len(cells)]]
    return text[start:end]


def kept_columns(table: Table, keep: Sequence[str]) -> list[str]:
    """The input columns that `keep` asks for: "all", "none", or names, ranges and patterns."""
    if list(keep) == ["all"]:
        return table.columns
    return [] if list(keep) == ["none"] else expand_names(keep, table.columns, table.name)


def beside_input(
    batch: Batch, keep: Sequence[str], added: Mapping[pa.Field, pa.Array], untyped: bool
) -> pa.Table:
    """The kept input columns, exactly as they came, and then the added ones."""
    names = unclashed(keep, (field.name for field in added))
    kept = batch.columns(keep)
    metadata = UNTYPED if untyped else None
    fields = [pa.field(names[name], batch.type_of(name), metadata=metadata) for name in keep]
    return pa.table([*kept, *added.values()], schema=pa.schema([*fields, *added]))
