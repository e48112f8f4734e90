"""What every kind of input supplies: pandas frames, backed by Arrow and indexed by line or row."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd
import pyarrow as pa

from fcm_cli.core.arrays import Ints
from fcm_cli.core.data.levels import Order
from fcm_cli.core.events import Caution, Choice
from fcm_cli.io.tables.cells import NumberFormat

WIDE_COLUMNS = 100  # past this, work that is done column by column takes most of the time
PACKED = "rows"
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

    def of(self, number: int) -> str:
        """Such as "june.csv, line 7"."""
        file, place = divmod(number, FILE_STRIDE)
        return f"{self.files[file]}, {self.units[file]} {place}"

    def qualified(self, advice: str) -> str:
        """The advice, with a warning if it skips lines: that would apply to every file."""
        if len(self.files) > 1 and "`skip_" in advice:
            return f"{advice} That holds for every file, so if the others differ, mend this one."
        return advice


class Source(ABC):
    """A file or a frame that holds a table, and what it declares about its columns."""

    name: str
    names: list[str]
    types: list[pa.DataType]
    n_rows: int | None = None  # None where only reading through can tell
    n_blank_tail = 0  # lines of bare separators under the rows, once those have been read
    unit = "row"
    delimiter = ","
    skipping = SKIP_FOOTER  # advice on leaving rows out; empty if no option can
    is_loaded = False  # it no longer needs its file
    choices: Sequence[Choice | Caution] = ()  # what was detected, where another reading is possible

    index_columns: tuple[str, ...] = ()  # stored beside the data, and not features by default
    untyped_columns: Collection[str] = ()  # text columns that may hold numbers, as in CSV
    level_columns: Collection[str] = ()  # declared as categories, whatever their cells look like
    percent_columns: Collection[str] = ()  # fractions that are shown as percentages
    band_files: Mapping[str, int] = {}  # of an image's bands, which keep the scale of their file
    weights: str | None = None  # the column of the rows' declared weights
    numbers: NumberFormat | None = None  # None where the cells must show how they are written

    @abstractmethod
    def frames(self) -> Iterator[pd.DataFrame]:
        """The rows in order, as `numbered` or `packed` makes them."""

    def orders(self, column: int) -> set[Order]:
        """The levels of an ordered categorical, as each of its parts has them."""
        return set()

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


def numbered(columns: Iterable[pa.Array | pa.ChunkedArray], numbers: Ints) -> pd.DataFrame:
    """A frame whose columns go by position, and whose index is each row's line or row, from 1."""
    arrays = dict(enumerate(map(pd.arrays.ArrowExtensionArray, columns)))
    return pd.DataFrame(arrays, index=numbers, copy=False)


def packed(cells: pa.Array, numbers: Ints, width: int) -> pd.DataFrame:
    """As `numbered`, from text `cells` that run row by row: one column with a list for each row."""
    return numbered([pa.FixedSizeListArray.from_arrays(cells, width)], numbers).set_axis(
        [PACKED], axis=1
    )


def is_packed(frame: pd.DataFrame) -> bool:
    """Does the frame hold each row as one list, as `packed` makes it?"""
    return PACKED in frame.columns


def arrays_of(frame: pd.DataFrame) -> list[pa.ChunkedArray]:
    """The Arrow arrays behind a frame's columns. Nothing is copied."""
    return [column.array.__arrow_array__() for _, column in frame.items()]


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
