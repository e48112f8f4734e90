"""The pivoted table: its rows and columns in order, and what the user is told of it."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from fcm_cli.core.errors import FcmError, counted, listed
from fcm_cli.core.events import Choice, OnEvent, WarningEvent
from fcm_cli.core.options import PivotOptions
from fcm_cli.io.columns.reader import warnings_of
from fcm_cli.io.pivot.events import Events
from fcm_cli.io.pivot.times import sort_keys
from fcm_cli.io.pivot.totals import Totals
from fcm_cli.io.results.inputs import UNTYPED, unclashed
from fcm_cli.io.results.write import QUOTED_NAMES
from fcm_cli.io.tables.table import Table

OWN_COLUMNS = ("recency", "tenure", "frequency", "total", "mean")


def pivoted(
    table: Table, options: PivotOptions, like: Sequence[str], on_event: OnEvent
) -> pa.Table:
    """One row for each thing. `like` has the columns of a model, which the levels must match."""
    events = Events(table, options, on_event)
    totals = Totals(len(events.per))
    for piece in events:
        totals.add(*piece)
    if left_out := [f"{counted(n, 'row')} {why}" for why, n in events.left_out.items()]:
        on_event(Choice("left out", ", ".join(left_out), ""))
    if totals.cells is None or not len(totals.things):
        raise FcmError(f"{table.name} has no row to pivot.")
    for warning in (*warnings_of(table.name, events.notes), *_gaps(totals, events)):
        on_event(warning)

    figures: dict[str, Any] = totals.by_time(events.as_of) if events.time else {}
    figures |= totals.by_value() if events.time and options.value else {}
    names = list(unclashed(totals.cells.column_names, figures).values())
    lacking = [name for name in like if name not in (*names, *figures)]
    for name in lacking:
        if name in table.columns or name in OWN_COLUMNS or not events.across:
            problem = f"The model needs '{name}', which this pivot does not give."
            raise FcmError(problem, "Pivot as for its fit; a column must not vary within a thing.")
    if events.across:
        levels = _across(totals, events, lacking if like else None)
        figures |= zip(unclashed(levels, [*names, *figures]).values(), levels.values(), strict=True)
    if passed := names[len(events.per) :]:
        on_event(Choice("kept", f"{listed(passed)}, the same in all rows of a thing", "", passed))

    untyped = {name for name, column in table.columns.items() if column.is_untyped}
    fields = [
        pa.field(name, each.type, metadata=UNTYPED if each.name in untyped else None)
        for name, each in zip(names, totals.cells.schema, strict=True)
    ]
    arrays = [pa.array(values, from_pandas=True) for values in figures.values()]
    fields += [pa.field(name, each.type) for name, each in zip(figures, arrays, strict=True)]
    result = pa.table([*totals.cells.columns, *arrays], pa.schema(fields, QUOTED_NAMES))
    keys = [
        sort_keys(cells.cast(pa.string()), table.numbers, key.day_first)
        for key, cells in zip(events.per, totals.cells.columns, strict=False)
    ]
    return result.take(np.lexsort(keys[::-1]))


def _gaps(totals: Totals, events: Events) -> Iterator[WarningEvent]:
    options = events.options
    if codes := [f"{code:g}" for code in sorted(events.codes)]:
        problem = f"Read {listed(codes)} in {options.value} as a missing cell."
        yield WarningEvent(problem, "`na=none` keeps it.")
    has_sums = options.time or options.how != "mean"
    if has_sums and (n_rows := int(totals.n_rows.sum() - totals.n_values.sum())):
        problem = f"A sum takes 0 for {counted(n_rows, 'row')} without {options.value}."
        yield WarningEvent(problem, "A mean leaves such rows out.")
    if n_rows := int(totals.n_rows[:, 0].sum()):
        yield WarningEvent(f"No level has the {counted(n_rows, 'row')} without {options.across}.")


def _across(totals: Totals, events: Events, wanted: list[str] | None) -> dict[str, Any]:
    """The columns of the levels in their order, or those that are `wanted`."""
    assert events.across is not None
    options, texts = events.options, totals.levels.texts
    how = options.how or ("sum" if options.value else "count")
    order = np.argsort(
        sort_keys(texts, events.table.numbers, events.across.day_first), kind="stable"
    )
    known = dict(zip(texts.take(order).to_pylist(), order.tolist(), strict=True))
    names = list(known) if wanted is None else wanted
    if new := [name for name in known if wanted is not None and name not in wanted]:
        events.on_event(WarningEvent(f"Left out, as the model has no such level: {listed(new)}."))
    n_pairs = len(totals.things) * len(names)
    n_present = sum(np.count_nonzero(totals.n_rows[:, 1 + known[n]]) for n in names if n in known)
    text = f"the {how} for each of {counted(len(names), 'level')}"
    if n_absent := n_pairs - n_present:
        text += f"; no rows for {n_absent:,} of {counted(n_pairs, 'pair')}, "
        text += "left empty" if how == "mean" else "given as 0"
    events.on_event(Choice("across", text, "how"))
    cells = totals.by_level(how)
    absent = np.full(len(cells), np.nan if how == "mean" else 0, cells.dtype)
    return {name: cells[:, known[name]] if name in known else absent for name in names}
