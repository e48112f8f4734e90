"""The rows of a log as pivot needs them: each one's thing, level, time and value."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fcm_cli.core.data.names import match_names
from fcm_cli.core.data.rows import Notes
from fcm_cli.core.errors import FcmError
from fcm_cli.core.events import OnEvent
from fcm_cli.core.options import TIME_PARTS, PivotOptions
from fcm_cli.core.parallel import ordered_map
from fcm_cli.core.prepare.steps.codes import negative_codes
from fcm_cli.io.columns.features import Feature
from fcm_cli.io.columns.reader import FeatureReader
from fcm_cli.io.columns.values import na_is_a_level
from fcm_cli.io.pivot.times import NUMERIC_DATE, is_day_first, part_of, times_of
from fcm_cli.io.tables.batch import Batch
from fcm_cli.io.tables.cells import BadCell, is_text, level_cells, matches
from fcm_cli.io.tables.source import Origin
from fcm_cli.io.tables.table import Table

ROWS_AT_ONCE = 500_000  # each grouping also goes through all the things that are known


@dataclass(frozen=True)
class Key:
    """A column that groups the rows, or a part of its times."""

    name: str  # in the result
    column: str
    part: str
    day_first: bool
    missing: tuple[str, ...]

    @classmethod
    def from_option(cls, table: Table, given: str, options: PivotOptions, is_time: bool) -> Self:
        """`given` is COL or COL:PART. Only a column that must be ordered `is_time`."""
        column, _, part = given.rpartition(":")
        if given in table.columns or part not in TIME_PARTS:
            column, part = given, ""
        [column] = match_names([column], table.names, table.name)
        head, written = table.head.column(column), table.numbers
        is_dated = is_text(head.type) and bool(part or is_time)
        dates = (batch.column(column) for batch in table.batches()) if is_dated else ()
        if (
            not (part or options.time == given)
            and is_dated
            and not matches(head, NUMERIC_DATE).any()
        ):
            dates = ()
        has_na = is_text(head.type) and na_is_a_level(
            level_cells(head, written.missing).drop_null()
        )
        missing = written.missing_but_na if has_na else written.missing
        return cls(part or column, column, part, is_day_first(dates, options, column), missing)

    def times(self, batch: Batch, origin: Origin) -> pd.DatetimeIndex:
        """The column's times, or a refusal that names the cell."""
        cells = batch.column(self.column)
        try:
            return times_of(cells, self.day_first, bool(self.part))
        except BadCell as bad:
            where = origin.where(batch.number(bad.row))
            raise FcmError(
                bad.described(where, self.column, cells[bad.row].as_py()), bad.advice
            ) from None

    def levels(self, batch: Batch, origin: Origin) -> pa.ChunkedArray:
        """Each row's level as text, with null for a missing one."""
        if self.part:
            return pa.chunked_array([part_of(self.times(batch, origin), self.part)])
        cells = level_cells(batch.column(self.column), self.missing)
        if pc.any(pc.ends_with(cells, ".0")).as_py():  # as pandas writes ids, if one is missing
            return pc.replace_substring_regex(cells, r"^(-?\d+)\.0$", r"\1")
        return cells


class Events:
    """A table's rows in large pieces. Each has the columns `thing`, `level`, `time` and `value`."""

    def __init__(self, table: Table, options: PivotOptions, on_event: OnEvent) -> None:
        self.table, self.options, self.on_event = table, options, on_event
        self.per = [Key.from_option(table, each, options, False) for each in options.per]
        self.across, self.time = (
            Key.from_option(table, each, options, True) if each else None
            for each in (options.across, options.time)
        )
        values = [Feature(options.value)] if options.value else []
        self.reader = FeatureReader.from_features(table, values)
        used = {
            each.column
            for each in (*self.per, self.across, self.time, *self.reader.features)
            if each
        }
        self.others = [name for name in table.names if name not in used]
        self.as_of = self._as_of()
        self.left_out: Counter[str] = Counter()  # rows, by the reason
        self.notes, self.codes = Notes(), set[float]()  # such as -999, which no value can be

    def _as_of(self) -> pd.Timestamp | None:
        """Only a window must know the last time before the rows are grouped."""
        if self.options.as_of:
            return pd.to_datetime(self.options.as_of, utc=True).tz_convert(None)
        if not (self.time and self.options.last):
            return None
        times = partial(self.time.times, origin=self.table.source.origin)
        return pd.Series([each.max() for each in ordered_map(times, self.table.batches())]).max()

    def __iter__(self) -> Iterator[tuple[pa.Table, pa.Table]]:
        """Those columns, and beside them the keys and the other columns, as they were typed."""
        batches = self.table.reported_batches("Reading rows", self.on_event)
        held: list[tuple[pa.Table, pa.Table]] = []
        for events, cells, left_out, notes in ordered_map(self._of_batch, batches):
            held.append((events, cells))
            self.left_out += left_out
            self.notes += notes
            if len(held) * len(self.table.head) >= ROWS_AT_ONCE:
                yield _joined(held)
                held = []
        if held:
            yield _joined(held)

    def _of_batch(self, batch: Batch) -> tuple[pa.Table, pa.Table, Counter[str], Notes]:
        origin, (values, notes) = self.table.source.origin, self.reader.read(batch)
        codes = negative_codes(values.T).get(0, ()) if self.options.na is None else ()
        values[np.isin(values, codes)] = np.nan
        self.codes.update(codes)
        keys = [key.levels(batch, origin) for key in self.per]
        events = {
            "thing": pc.binary_join_element_wise(*keys, "\x1f"),
            "level": self.across.levels(batch, origin)
            if self.across
            else pa.repeat("", len(batch)),
            "value": values[:, 0] if self.options.value else np.ones(len(batch)),
        }
        reasons = {f"without {' or '.join(self.options.per)}": events["thing"].is_null()}
        if self.time:
            times = events["time"] = self.time.times(batch, origin)
            reasons[f"without {self.time.column}"] = times.isna()
            if self.as_of is not None:
                ages = (self.as_of - times) / pd.Timedelta(days=1)
                reasons["outside the period"] = (ages < 0) | (ages >= (self.options.last or np.inf))
        kept, left_out = np.ones(len(batch), bool), Counter[str]()
        for reason, rows in reasons.items():
            left_out[reason] = int(np.sum(kept & np.asarray(rows)))
            kept &= ~np.asarray(rows)
        names = [*(key.name for key in self.per), *self.others]
        typed = [
            cells if key.part else batch.column(key.column)
            for key, cells in zip(self.per, keys, strict=True)
        ]
        both = pa.table(events), pa.table([*typed, *batch.columns(self.others)], names)
        events_kept, cells_kept = both if kept.all() else (each.filter(kept) for each in both)
        return events_kept, cells_kept, left_out, notes


def _joined(parts: list[tuple[pa.Table, pa.Table]]) -> tuple[pa.Table, pa.Table]:
    events, cells = map(pa.concat_tables, zip(*parts, strict=True))
    return events, cells
