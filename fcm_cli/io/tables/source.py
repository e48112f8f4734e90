"""What every kind of input supplies: pandas frames, backed by Arrow and indexed by line or row."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import pandas as pd
import pyarrow as pa

from fcm_cli.core.data.levels import Order
from fcm_cli.core.events import Choice, WarningEvent
from fcm_cli.io.tables.cells import NumberFormat, as_floats

WIDE_COLUMNS = 100  # past this, work that is done column by column takes most of the time
FILE_STRIDE = 1 << 44  # more than any file has lines
SKIP_FOOTER = "To skip rows at the end, give their number as `skip_footer`."
SKIP_LINES = (
    "To skip lines at the end or under the header, give their number as `skip_footer` or "
    "`skip_under_header`."
)


@dataclass(frozen=True)
class Origin:
    """Where rows come from. A row's number tells its file as well as its place there."""

    files: Sequence[str]
    units: Sequence[str]  # what messages count in each file: "line" or "row"
    stride: int = FILE_STRIDE

    def where(self, number: int) -> str:
        """Such as "june.csv, line 7"."""
        file, place = divmod(number, self.stride)
        return f"{self.files[file]}, {self.units[file]} {place}"

    def qualified(self, advice: str) -> str:
        """The advice, with a warning if it skips lines: that would apply to every file."""
        if len(self.files) > 1 and "`skip_" in advice:
            return f"{advice} That holds for every file, so if the others differ, mend this one."
        return advice


@dataclass(frozen=True)
class Column:
    """What a file declares of one column."""

    name: str
    dtype: pa.DataType
    role: Literal["index", "weight"] | None = None  # an index is no feature by default
    is_category: bool = False  # whatever its cells look like
    is_untyped: bool = False  # text that may hold numbers, as in CSV
    is_percent: bool = False  # fractions that are shown as percentages
    is_json: bool = False  # text that holds nested objects
    is_inner: bool = False  # a value out of such a column, which passes through in its place
    question: str = ""  # its label in a survey's file
    band_group: int | None = None  # of an image's band; those of one group share a scale


class Source(ABC):
    """A file or a frame that holds a table."""

    name: str
    columns: list[Column]
    n_rows: int | None = None  # None where only reading through can tell
    n_blank_tail = 0  # lines of bare separators under the rows, once those have been read
    unit = "row"
    delimiter = ","
    skipping = SKIP_FOOTER  # advice on leaving rows out; empty if no option can
    is_array = False  # its columns have no names of their own, and all are features
    is_loaded = False  # it no longer needs its file
    choices: Sequence[Choice | WarningEvent] = ()  # what was detected, and could be otherwise
    numbers: NumberFormat | None = None  # None where the cells must show how they are written

    @abstractmethod
    def frames(self) -> Iterator[pd.DataFrame]:
        """The rows in order, as `frame_of_columns` or `frame_of_rows` makes them."""

    def orders(self, column: int) -> set[Order]:
        """The levels of an ordered categorical, as each of its parts has them."""
        return set()

    @property
    def names(self) -> list[str]:
        """Of the columns."""
        return [column.name for column in self.columns]

    @property
    def types(self) -> list[pa.DataType]:
        """Of the columns."""
        return [column.dtype for column in self.columns]

    @property
    def origin(self) -> Origin:
        """For messages about its rows."""
        return Origin([self.name], [self.unit])


def is_ordered(kind: pa.DataType) -> bool:
    """Is this an ordered categorical?"""
    return bool(pa.types.is_dictionary(kind) and kind.ordered)


def order_of(cells: pa.DictionaryArray) -> Order:
    """The levels of an ordered categorical, with those that no cell has."""
    return tuple(
        map(str, as_plain(cells.dictionary, plain_type(cells.type)).drop_null().to_pylist())
    )


def plain_type(kind: pa.DataType) -> pa.DataType:
    """The type without dictionary encoding. Any string, period or interval is `pa.string()`."""
    if pa.types.is_dictionary(kind):
        return plain_type(kind.value_type)
    is_string = pa.types.is_large_string(kind) or pa.types.is_string_view(kind)
    return pa.string() if is_string or _is_of_pandas(kind) else kind


def as_plain(cells: pa.Array | pa.ChunkedArray, kind: pa.DataType) -> pa.Array | pa.ChunkedArray:
    """The cells in their `plain_type`, or in a wider one."""
    if cells.type == kind:
        return cells
    if isinstance(cells, pa.ChunkedArray):
        return pa.chunked_array([as_plain(chunk, kind) for chunk in cells.chunks], kind)
    if pa.types.is_dictionary(cells.type):  # Arrow cannot decode Polars' categories in one step
        return as_plain(cells.dictionary, kind).take(cells.indices)
    if _is_of_pandas(cells.type):
        texts = cells.to_pandas().map(str, na_action="ignore").astype(object)
        return pa.array(texts, kind, from_pandas=True)
    return cells.cast(kind)


def _is_of_pandas(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.BaseExtensionType) and kind.extension_name.startswith("pandas.")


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
