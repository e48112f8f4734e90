"""What every kind of input supplies: pandas frames, backed by Arrow and indexed by line or row."""

from collections.abc import Iterable, Iterator
from typing import Protocol, runtime_checkable

import pandas as pd
import pyarrow as pa

from fcm_cli.core.arrays import Ints
from fcm_cli.core.data.levels import Order
from fcm_cli.core.events import Choice

WIDE_COLUMNS = 100  # past this, work that is done column by column takes most of the time
PACKED = "rows"


class Source(Protocol):
    """A file or a frame that holds a table."""

    name: str
    names: list[str]
    types: list[pa.DataType]
    delimiter: str
    index_columns: tuple[str, ...]  # stored beside the data, and no features by default

    choices: list[Choice]  # what was told from the file, where another reading is possible

    @property
    def unit(self) -> str:
        """What messages count: lines or rows."""

    @property
    def n_rows(self) -> int | None:
        """None where only reading through can tell."""

    def frames(self) -> Iterator[pd.DataFrame]:
        """The rows in order, as `numbered` or `packed` makes them."""


@runtime_checkable
class HasOrders(Protocol):
    """A source whose columns can be ordered categoricals."""

    def orders(self, column: int) -> set[Order]:
        """The levels of such a column, as each of its parts has them; none for any other."""


def is_ordered(kind: pa.DataType) -> bool:
    """Is this an ordered categorical?"""
    return bool(pa.types.is_dictionary(kind) and kind.ordered)


def order_of(cells: pa.DictionaryArray) -> Order:
    """The levels of an ordered categorical, with those that no cell has."""
    return tuple(map(str, cells.dictionary.drop_null().to_pylist()))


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
    """The type without dictionary encoding, and with every kind of string as `pa.string()`."""
    if pa.types.is_dictionary(kind):
        return plain_type(kind.value_type)
    return pa.string() if pa.types.is_large_string(kind) or pa.types.is_string_view(kind) else kind
