"""What every kind of input supplies."""

from collections.abc import Iterator, Sequence
from typing import Protocol

import pyarrow as pa

from fcm_cli.core.arrays import Ints


class Source(Protocol):
    name: str
    names: list[str]
    types: list[pa.DataType]
    delimiter: str
    index_columns: tuple[str, ...]  # stored beside the data, and no features by default

    @property
    def unit(self) -> str:
        """What messages count: lines or rows."""

    @property
    def n_rows(self) -> int | None:
        """None where only reading through can tell."""

    def tables(self) -> Iterator[pa.Table]:
        """The rows in order, as `numbered` makes them."""


def numbered(columns: Sequence[pa.Array], numbers: Ints) -> pa.Table:
    """The columns, and after them each row's line or row number, from 1."""
    columns = [*columns, pa.array(numbers)]
    return pa.table(columns, [str(index) for index in range(len(columns))])


def plain_type(kind: pa.DataType) -> pa.DataType:
    """Without dictionaries, and with one type for text."""
    if pa.types.is_dictionary(kind):
        return plain_type(kind.value_type)
    return pa.string() if pa.types.is_large_string(kind) or pa.types.is_string_view(kind) else kind
