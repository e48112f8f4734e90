"""What every kind of input supplies."""

from collections.abc import Iterator, Sequence
from typing import Protocol

import pyarrow as pa

from fcm_cli.core.arrays import Ints
from fcm_cli.core.events import Choice


class Source(Protocol):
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

    def tables(self) -> Iterator[pa.Table]:
        """The rows in order, as `numbered` or `packed` makes them."""


def numbered(columns: Sequence[pa.Array], numbers: Ints) -> pa.Table:
    """The columns, and after them each row's line or row number, from 1."""
    columns = [*columns, pa.array(numbers)]
    return pa.table(columns, [str(index) for index in range(len(columns))])


def packed(cells: pa.Array, numbers: Ints, width: int) -> pa.Table:
    """The same from text `cells` that run row by row, kept as one list for each row."""
    return pa.table(
        [pa.FixedSizeListArray.from_arrays(cells, width), pa.array(numbers)], ["rows", "numbers"]
    )


def is_packed(table: pa.Table) -> bool:
    return bool(table.field(0).name == "rows")


def plain_type(kind: pa.DataType) -> pa.DataType:
    """Without dictionaries, and with one type for text."""
    if pa.types.is_dictionary(kind):
        return plain_type(kind.value_type)
    return pa.string() if pa.types.is_large_string(kind) or pa.types.is_string_view(kind) else kind
