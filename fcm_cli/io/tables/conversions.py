"""Bringing the parts of a table to one type, and to one way of writing numbers."""

import json

import pyarrow as pa
import pyarrow.compute as pc

from fcm_cli.io.tables.cells import NumberFormat, as_floats, matches, number_pattern, without_signs


def common_type(first: pa.DataType, second: pa.DataType) -> pa.DataType:
    """The type that holds the cells of both, which is text if no other does."""
    if first == second:
        return first
    try:
        schemas = [pa.schema({"": kind}) for kind in (first, second)]
        return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except pa.ArrowException:
        return pa.string()


def as_type(cells: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray:
    """The cells in a type that `common_type` has found for them."""
    if cells.type == kind:
        return cells
    return (
        pa.chunked_array([as_text(cells)]) if kind == pa.string() else cells.cast(kind, safe=False)
    )


def respelled(cells: pa.ChunkedArray, written: NumberFormat, decimal: str) -> pa.ChunkedArray:
    """Text with its numbers under another `decimal` mark, and without thousands marks.

    Raises BadCell for a cell like 1.250 among decimal commas, which would pass for a fraction.
    """
    if not written.decimal or (written.decimal, written.thousands) == (decimal, ""):
        return cells
    pattern = f"^{number_pattern(written.decimal, written.thousands)}$"
    unsigned = without_signs(pc.utf8_trim_whitespace(cells))
    numeric = matches(unsigned, pattern)
    if (unclear := ~numeric & matches(unsigned, r"^-?[1-9]\d{0,2}([.,]\d{3})+$")).any():
        written.parse(pc.if_else(unclear, cells, None))
    bare = pc.replace_substring(cells, written.thousands, "") if written.thousands else cells
    return pc.if_else(numeric, pc.replace_substring(bare, written.decimal, decimal), cells)


def as_text(column: pa.ChunkedArray) -> pa.Array:
    """Cells of any type as text; lists and objects as JSON, and durations as seconds."""
    cells = (as_floats(column) if pa.types.is_duration(column.type) else column).combine_chunks()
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
