"""Tables as lines of text: CSV, TSV and JSON lines."""

import json
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fcm_cli.io.results.inputs import UNTYPED, InputCells
from fcm_cli.io.tables.cells import filled_cells, is_number, matches
from fcm_cli.io.tables.conversions import as_text

SIX_DECIMALS = {b"fcm": b"six decimals"}  # marks a field whose values lie in [0, 1]

# "0.123" and "456" as the two parts of eight bytes, so that formatting is two look-ups.
_LEADS = np.array([b"%.3f\0\0\0" % (n / 1000) for n in range(1001)]).view(np.uint64)
_TAILS = np.array([b"\0\0\0\0\0%03d" % n for n in range(1000)]).view(np.uint64)


def header_line(names: Sequence[str], delimiter: str = ",") -> bytes:
    """The names, quoted only where needed."""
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
            cells = pc.if_else(pc.equal(cells, ""), None, cells)
        values = _json_values(field, cells)
        if inputs and at in inputs.decimals:
            numbers = pa.array(inputs.numbers(at, cells), from_pandas=True).cast(pa.string())
            filled = filled_cells(cells, inputs.table.numbers.missing).combine_chunks()
            values = pc.coalesce(numbers, pc.if_else(filled.is_valid(), values, None))
        key = json.dumps(field.name, ensure_ascii=False)
        parts += [f"{',' if at else '{'}{key}:", values.fill_null("null")]
    return _bytes_of(pc.binary_join_element_wise(*parts, "}\n", ""))


def _json_values(field: pa.Field, cells: pa.ChunkedArray) -> pa.Array:
    if pa.types.is_floating(field.type):
        cells = pc.if_else(pc.is_finite(cells), cells, None)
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
    return pc.if_else(cells.is_valid(), strings, None) if cells.null_count else strings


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
