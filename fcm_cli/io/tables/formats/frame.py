"""A pandas DataFrame, or any frame that speaks Arrow, as a source of rows."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from fcm_cli.core.arrays import Floats
from fcm_cli.core.data.names import unnamed
from fcm_cli.core.events import Choice
from fcm_cli.io.tables.source import numbered, plain_type


class Frame:
    unit = "row"
    delimiter = ","
    index_columns: tuple[str, ...] = ()

    def __init__(self, name: str, names: list[str], columns: list[pa.Array]) -> None:
        self.name, self.names, self.columns = name, names, columns
        self.choices: list[Choice] = []
        self.types = [column.type for column in columns]
        self.n_rows = len(columns[0]) if columns else 0

    @classmethod
    def of(cls, name: str, frame: Any) -> "Frame":
        if isinstance(frame, pd.DataFrame):
            return cls(name, list(frame.columns), [_cells(cells) for _, cells in frame.items()])
        table = pa.table(frame)
        return cls(name, table.column_names, [c.cast(plain_type(c.type)) for c in table.columns])

    @classmethod
    def of_array(cls, name: str, values: Floats, names: list[str] | None = None) -> "Frame":
        return cls(name, names or unnamed(values.shape[1]), list(map(pa.array, values.T)))

    def frames(self) -> Iterator[pd.DataFrame]:
        yield numbered(self.columns, np.arange(self.n_rows) + 1)


def column_names(frame: Any) -> list[str] | None:
    """None for anything but a frame whose columns all have names."""
    if not hasattr(frame, "__arrow_c_stream__") or not hasattr(frame, "columns"):
        return None
    names = list(getattr(frame, "column_names", frame.columns))
    return names if all(isinstance(name, str) for name in names) else None


def _cells(column: "pd.Series[Any]") -> pa.Array:
    """Whatever Arrow cannot hold, such as intervals or objects of mixed types, becomes text."""
    if isinstance(column.dtype, pd.SparseDtype):
        column = pd.Series(np.asarray(column))
    with suppress(pa.ArrowException, OverflowError):
        cells = pa.array(column)
        if not isinstance(plain_type(cells.type), pa.BaseExtensionType):
            return cells.cast(plain_type(cells.type))
    return pa.array(
        column.map(str, na_action="ignore").astype(object), pa.string(), from_pandas=True
    )
