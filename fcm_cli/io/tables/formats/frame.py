"""A pandas DataFrame, any frame that speaks Arrow, or an array, as a source of rows."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from fcm_cli.core.data.levels import Order
from fcm_cli.core.data.names import unnamed
from fcm_cli.core.errors import FcmError
from fcm_cli.io.tables.source import Source, as_plain, is_ordered, numbered, order_of, plain_type


@dataclass
class Frame(Source):
    """Columns in memory."""

    name: str
    names: list[str]
    columns: list[pa.Array]
    index_columns: tuple[str, ...] = ()
    is_array: bool = False  # its columns have no names of their own, and all are features
    original: pd.DataFrame | None = None  # as the user passed it
    level_columns: Collection[str] = ()
    ordered: dict[int, set[Order]] = field(default_factory=dict)  # the levels, by column
    skipping: str = ""
    is_loaded = True
    n_rows: int = field(init=False)

    def __post_init__(self) -> None:
        self.types = [column.type for column in self.columns]
        self.n_rows = len(self.columns[0]) if self.columns else 0

    @classmethod
    def of(cls, name: str, data: Any) -> "Frame":
        """Of a frame or an array. A pandas index passes through, unless it only numbers rows."""
        if isinstance(data, pd.Series):
            data = data.to_frame()
        if isinstance(data, pd.DataFrame):
            index = _index_columns(data)
            columns = [_cells(column) for part in (index, data) for _, column in part.items()]
            names = list(map(str, [*index.columns, *data.columns]))
            kinds = {
                at: kind
                for at, kind in enumerate(data.dtypes, len(index.columns))
                if isinstance(kind, pd.CategoricalDtype)
            }
            ordered = {at: {(*map(str, k.categories),)} for at, k in kinds.items() if k.ordered}
            # With this copy alive, pandas copies before it writes to the memory that Arrow shares.
            original = data.copy(deep=False)
            levels = [names[at] for at in kinds]
            return cls(name, names, columns, (*index.columns,), False, original, levels, ordered)
        if hasattr(data, "__arrow_c_stream__"):
            # Polars' own export has no view types, for which Arrow lacks most functions.
            table = pa.table(data.to_arrow() if hasattr(data, "to_arrow") else data)
            ordered = {
                at: set(map(order_of, cells.chunks))
                for at, cells in enumerate(table.columns)
                if is_ordered(cells.type)
            }
            columns = [as_plain(cells, plain_type(cells.type)) for cells in table.columns]
            levels = [each.name for each in table.schema if pa.types.is_dictionary(each.type)]
            return cls(name, table.column_names, columns, level_columns=levels, ordered=ordered)
        try:
            values = np.array(unmasked(data), float, order="F")
        except (TypeError, ValueError) as error:
            raise TypeError(f"{name} must be a path, a frame or an array of numbers.") from error
        if values.ndim != 2:
            raise FcmError(
                f"{name} has the shape {values.shape}, where rows and columns are needed."
            )
        names = unnamed(values.shape[1])
        return cls(name, names, list(map(pa.array, values.T)), is_array=True)

    def orders(self, column: int) -> set[Order]:
        """The levels of an ordered categorical, as each of its chunks has them."""
        return self.ordered.get(column, set())

    def frames(self) -> Iterator[pd.DataFrame]:
        """All rows at once."""
        yield numbered(self.columns, np.arange(self.n_rows) + 1)


def _index_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """The levels of the index, unless one only counts from 0 or has a column's name."""
    index, columns = frame.index, {}
    for level, name in enumerate(index.names):
        values = index.get_level_values(level)
        if name is not None or not values.equals(pd.RangeIndex(len(frame))):
            columns[str(name or (f"level_{level}" if level else "index"))] = values
    return pd.DataFrame({n: v for n, v in columns.items() if n not in frame.columns})


def column_names(frame: Any) -> list[str] | None:
    """None for anything but a frame whose columns all have names."""
    if not hasattr(frame, "__arrow_c_stream__") or not hasattr(frame, "columns"):
        return None
    names = list(getattr(frame, "column_names", frame.columns))
    return names if all(isinstance(name, str) for name in names) else None


def unmasked(data: Any) -> Any:
    """A masked array with NaN in its masked cells, which NumPy's conversions would expose."""
    return np.ma.filled(data.astype(float), np.nan) if np.ma.isMaskedArray(data) else data


def _cells(column: "pd.Series[Any]") -> pa.Array:
    """Whatever Arrow cannot hold, such as objects of mixed types, becomes text."""
    if isinstance(column.dtype, pd.SparseDtype):
        column = pd.Series(np.asarray(column))
    with suppress(pa.ArrowException, OverflowError):
        cells = pa.array(column)
        if not isinstance(plain_type(cells.type), pa.BaseExtensionType):
            return as_plain(cells, plain_type(cells.type))
    return pa.array(
        column.map(str, na_action="ignore").astype(object), pa.string(), from_pandas=True
    )
