"""A pandas DataFrame, any frame that speaks Arrow, or an array, as a source of rows."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from fcm_cli.core.data.levels import Order
from fcm_cli.core.data.names import unnamed
from fcm_cli.core.errors import FcmError
from fcm_cli.io.tables.batch import frame_of_columns
from fcm_cli.io.tables.source import Column, Source, as_plain, is_ordered, order_of, plain_type


@dataclass
class Frame(Source):
    """Columns in memory."""

    name: str
    columns: list[Column]
    cells: list[pa.Array]
    ordered: dict[int, set[Order]] = field(default_factory=dict)  # the levels, by column
    original: pd.DataFrame | None = None  # as the user passed it
    is_array: bool = False
    skipping: str = ""
    is_loaded = True
    n_rows: int = field(init=False)

    def __post_init__(self) -> None:
        self.n_rows = len(self.cells[0]) if self.cells else 0

    def renamed(self, names: Sequence[str]) -> "Frame":
        """With other names for the columns after the index."""
        index = [each for each in self.columns if each.role == "index"]
        pairs = zip(self.columns[len(index) :], names, strict=True)
        columns = [*index, *(replace(column, name=name) for column, name in pairs)]
        original = None if self.original is None else self.original.set_axis([*names], axis=1)
        return replace(self, columns=columns, original=original)

    def orders(self, column: int) -> set[Order]:
        """The levels of an ordered categorical, as each of its chunks has them."""
        return self.ordered.get(column, set())

    def frames(self) -> Iterator[pd.DataFrame]:
        """All rows at once."""
        yield frame_of_columns(self.cells, np.arange(self.n_rows) + 1)


def as_frame(name: str, data: Any) -> Frame:
    """Of a pandas frame, any frame that speaks Arrow, or an array."""
    if isinstance(data, pd.Series | pd.DataFrame):
        return _of_pandas(name, data.to_frame() if isinstance(data, pd.Series) else data)
    if hasattr(data, "__arrow_c_stream__"):
        # Polars' own export has no view types, for which Arrow lacks most functions.
        return _of_arrow(name, pa.table(data.to_arrow() if hasattr(data, "to_arrow") else data))
    try:
        values = np.array(unmasked(data), float, order="F")
    except (TypeError, ValueError) as error:
        raise TypeError(f"{name} must be a path, a frame or an array of numbers.") from error
    if values.ndim != 2:
        raise FcmError(f"{name} has the shape {values.shape}, where rows and columns are needed.")
    columns = [Column(each, pa.float64()) for each in unnamed(values.shape[1])]
    return Frame(name, columns, list(map(pa.array, values.T)), is_array=True)


def _of_pandas(name: str, data: pd.DataFrame) -> Frame:
    """The index passes through, unless it only numbers the rows."""
    data = data.copy()  # Arrow shares its memory, and pandas 2 lets the caller's changes through
    index = {str(label): _cells(column) for label, column in _index_columns(data).items()}
    columns = [Column(label, cells.type, "index") for label, cells in index.items()]
    cells = list(index.values())
    ordered = {}
    for label, column in data.items():
        is_category = isinstance(column.dtype, pd.CategoricalDtype)
        if is_category and column.cat.ordered:
            ordered[len(cells)] = {tuple(map(str, column.cat.categories))}
        cells.append(_cells(column))
        columns.append(Column(str(label), cells[-1].type, is_category=is_category))
    return Frame(name, columns, cells, ordered, data)


def _of_arrow(name: str, table: pa.Table) -> Frame:
    columns = [
        Column(each.name, plain_type(each.type), is_category=pa.types.is_dictionary(each.type))
        for each in table.schema
    ]
    ordered = {
        at: set(map(order_of, cells.chunks))
        for at, cells in enumerate(table.columns)
        if is_ordered(cells.type)
    }
    cells = [as_plain(own, plain_type(own.type)) for own in table.columns]
    return Frame(name, columns, cells, ordered)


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
