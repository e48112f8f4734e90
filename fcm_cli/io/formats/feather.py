"""Feather, which is Arrow's own file format."""

from collections.abc import Iterator
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa

from fcm_cli.core.data.levels import Order
from fcm_cli.io.formats.parquet import (
    UNNAMED_INDEX,
    declared_columns,
    learn_periods,
    range_indices,
    reading,
)
from fcm_cli.io.tables.batch import frame_of_columns
from fcm_cli.io.tables.source import Column, Source, as_plain, is_ordered, order_of


class Feather(Source):
    """A `Source` that reads a Feather file one record batch at a time."""

    n_rows: int

    def __init__(self, name: str, stream: IO[bytes], skip_footer: int = 0) -> None:
        self.name = name
        with reading(name, "Feather"):
            self.reader = pa.ipc.open_file(stream)
            if learn_periods(self.reader.schema.metadata):
                self.reader = pa.ipc.open_file(stream)
            stream.seek(0)  # the first column alone counts the rows
            only_first = pa.ipc.IpcReadOptions(included_fields=[0])
            n_rows = sum(map(len, _batches(pa.ipc.open_file(stream, options=only_first))))
        schema, self.n_rows = self.reader.schema, max(n_rows - skip_footer, 0)
        self.counters = range_indices(schema, n_rows)
        if self.counters.get(UNNAMED_INDEX) == range(n_rows):
            self.counters = {}
        self.columns = [Column(name, pa.int64(), "index") for name in self.counters]
        self.columns += declared_columns(schema)

    def orders(self, column: int) -> set[Order]:
        """The levels of an ordered categorical, as each record batch has them."""
        column -= len(self.counters)
        if column < 0 or not is_ordered(self.reader.schema.field(column).type):
            return set()
        with reading(self.name, "Feather"):
            return {order_of(batch.column(column)) for batch in _batches(self.reader)}

    def frames(self) -> Iterator[pd.DataFrame]:
        """A frame for each record batch, indexed by row from 1, without the skipped footer."""
        with reading(self.name, "Feather"):
            first = 0
            for batch in _batches(self.reader):
                batch = batch[: self.n_rows - first]
                rows = first + np.arange(len(batch))
                counters = (pa.array(c.start + c.step * rows) for c in self.counters.values())
                yield frame_of_columns(
                    map(as_plain, [*counters, *batch.columns], self.types), rows + 1
                )
                first += len(batch)


def _batches(reader: pa.ipc.RecordBatchFileReader) -> Iterator[pa.RecordBatch]:
    return map(reader.get_batch, range(reader.num_record_batches))
