"""Feather, which is Arrow's own file format."""

from collections.abc import Iterator
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa

from fcm_cli.core.data.levels import Order
from fcm_cli.core.events import Choice
from fcm_cli.io.tables.formats.parquet import reading
from fcm_cli.io.tables.source import is_ordered, numbered, order_of, plain_type


class Feather:
    """A `Source` that reads a Feather file one record batch at a time."""

    unit = "row"
    delimiter = ","
    n_rows = None

    def __init__(self, name: str, stream: IO[bytes], skip_footer: int = 0) -> None:
        self.name, self.skip_footer = name, skip_footer
        self.choices: list[Choice] = []
        with reading(name, "Feather"):
            self.reader = pa.ipc.open_file(stream)
        schema = self.reader.schema
        self.names, self.types = schema.names, list(map(plain_type, schema.types))
        indices = (schema.pandas_metadata or {}).get("index_columns", [])
        self.index_columns = tuple(index for index in indices if isinstance(index, str))

    def orders(self, column: int) -> set[Order]:
        """The levels of an ordered categorical, as each record batch has them."""
        if not is_ordered(self.reader.schema.field(column).type):
            return set()
        with reading(self.name, "Feather"):
            batches = map(self.reader.get_batch, range(self.reader.num_record_batches))
            return {order_of(batch.column(column)) for batch in batches}

    def frames(self) -> Iterator[pd.DataFrame]:
        """A frame for each record batch, indexed by row from 1, without the skipped footer."""
        with reading(self.name, "Feather"):
            parts = range(self.reader.num_record_batches)
            end = None
            if self.skip_footer:
                end = sum(len(self.reader.get_batch(part)) for part in parts) - self.skip_footer
            first = 0
            for batch in map(self.reader.get_batch, parts):
                batch = batch if end is None else batch[: max(end - first, 0)]
                columns = [
                    _cast(c, kind) for c, kind in zip(batch.columns, self.types, strict=True)
                ]
                yield numbered(columns, first + 1 + np.arange(len(batch)))
                first += len(batch)


def _cast(cells: pa.Array, kind: pa.DataType) -> pa.Array:
    """Arrow cannot decode a dictionary of string views, which is how Polars writes categories."""
    if pa.types.is_dictionary(cells.type):
        return cells.dictionary.cast(kind).take(cells.indices)
    return cells.cast(kind)
