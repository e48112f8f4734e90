"""What the rows of each thing add up to, gathered a piece at a time."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from fcm_cli.core.arrays import Floats, Ints, members
from fcm_cli.core.errors import FcmError
from fcm_cli.core.limits import MAX_COLUMNS, MAX_PIVOT_CELLS

BUCKETS = 32  # of things, whose times are sorted one bucket at a time to save memory
DAY = 86_400e6  # microseconds


class Numbering:
    """Numbers the distinct texts in the order that they come. A missing one is −1."""

    def __init__(self) -> None:
        self.texts = pa.chunked_array([], pa.string())

    def __len__(self) -> int:
        return len(self.texts)

    def numbers(self, cells: pa.ChunkedArray) -> Ints:
        """Of these cells, any new ones among which are added."""
        both = pa.chunked_array([*self.texts.chunks, *cells.chunks], pa.string())
        numbers, distinct = pd.arrays.ArrowExtensionArray(both).factorize()
        numbers, self.texts = numbers[len(self) :], pa.chunked_array(pa.array(distinct))
        return np.asarray(numbers)


class Totals:
    """Arrays with a row for each thing. Their first column is for the rows without a level."""

    def __init__(self, n_keys: int) -> None:
        self.n_keys = n_keys
        self.things, self.levels = Numbering(), Numbering()
        self.sums: Floats = np.zeros((0, 1))
        self.n_values: NDArray[Any] = np.zeros((0, 1), np.int32)
        self.n_rows: NDArray[Any] = np.zeros((0, 1), np.int32)
        self.cells: pa.Table | None = None  # the keys, and the columns that have not yet varied
        self._times: list[list[tuple[Ints, Ints]]] = [[] for _ in range(BUCKETS)]

    def add(self, events: pa.Table, cells: pa.Table) -> None:
        """A piece of the rows, as `Events` gives it."""
        n_known = len(self.things)
        things, levels = self.things.numbers(events["thing"]), self.levels.numbers(events["level"])
        self._make_room()
        places = things * self.sums.shape[1] + levels + 1
        found = (
            pd.Series(events["value"].to_numpy())
            .groupby(places, sort=False)
            .agg(["sum", "count", "size"])
        )
        for total, name in zip((self.sums, self.n_values, self.n_rows), found, strict=True):
            total.reshape(-1)[found.index] += found[name].to_numpy(total.dtype)
        self._keep_unvaried(cells, things, n_known)
        if "time" in events.column_names:
            times = events["time"].to_numpy().view(np.int64)
            for bucket, rows in zip(self._times, members(things % BUCKETS, BUCKETS), strict=True):
                bucket.append((things[rows].astype(np.int32), times[rows]))

    def _make_room(self) -> None:
        shape = len(self.things), len(self.levels) + 1
        if len(self.levels) > MAX_COLUMNS or shape[0] * shape[1] > MAX_PIVOT_CELLS:
            raise FcmError(
                f"{shape[0]:,} things by {len(self.levels):,} levels or more is past the limit of "
                f"{MAX_COLUMNS:,} columns or {MAX_PIVOT_CELLS:,} cells.",
                "Give `across` a column with fewer levels, or a part of a time, as in COL:month.",
            )
        if shape != self.sums.shape:
            more = [(0, new - old) for new, old in zip(shape, self.sums.shape, strict=True)]
            self.sums, self.n_values, self.n_rows = (
                np.pad(each, more) for each in (self.sums, self.n_values, self.n_rows)
            )

    def _keep_unvaried(self, cells: pa.Table, things: Ints, n_known: int) -> None:
        known = cells[:0] if self.cells is None else self.cells
        cells = cells.select(known.column_names)
        is_first = (
            np.diff(np.maximum.accumulate(np.maximum(things, n_known - 1)), prepend=n_known - 1) > 0
        )
        known = pa.concat_tables([known, cells.filter(is_first)]).combine_chunks()
        others = known.column_names[self.n_keys :]
        self.cells = known.drop_columns(
            [n for n in others if not _are_equal(known[n].take(things), cells[n])]
        )

    def by_time(self, as_of: pd.Timestamp | None) -> dict[str, Floats | Ints]:
        """Each thing's days since its last and its first time, and its number of distinct times."""
        parts = []
        for bucket in self._times:
            things, times = map(np.concatenate, zip(*bucket, strict=True))
            parts.append(pd.Series(times).groupby(things).agg(["max", "min", "nunique"]))
        found = pd.concat(parts).sort_index()
        last, first = found["max"].to_numpy(), found["min"].to_numpy()
        end = last.max() if as_of is None else as_of.as_unit("us").to_datetime64().astype(np.int64)
        ages = {"recency": (end - last) / DAY, "tenure": (end - first) / DAY}
        return ages | {"frequency": found["nunique"].to_numpy()}

    def by_value(self) -> dict[str, Floats]:
        """The total and the mean of each thing's values."""
        total = self.sums.sum(axis=1)
        return {"total": total, "mean": _ratios(total, self.n_values.sum(axis=1))}

    def by_level(self, how: str) -> Floats | Ints:
        """(things, levels). A pair without rows is 0, and has no mean."""
        if how == "count":
            return self.n_rows[:, 1:]
        sums = self.sums[:, 1:]
        if how == "share":
            return _ratios(sums, sums.sum(axis=1, keepdims=True))
        return _ratios(sums, self.n_values[:, 1:]) if how == "mean" else sums


def _are_equal(first: pa.ChunkedArray, second: pa.ChunkedArray) -> bool:
    if pa.types.is_floating(first.type):  # to Arrow, NaN differs from itself
        return np.array_equal(first.to_numpy(), second.to_numpy(), equal_nan=True)
    return bool(first.equals(second))


def _ratios(parts: Floats, wholes: Floats) -> Floats:
    ratios: Floats = np.divide(parts, wholes, out=np.full(parts.shape, np.nan), where=wholes != 0)
    return ratios
