"""`pivot`: from a log or a long table to one row for each thing."""

from collections.abc import Sequence
from os import PathLike
from typing import Any

import pandas as pd

from fcm_cli.api.job import (
    Data,
    Destination,
    job,
    paths_among,
    source_of,
    table_output,
    takes_options,
)
from fcm_cli.api.rules import RuleModel
from fcm_cli.api.run import Run, load
from fcm_cli.core.events import OnEvent, WarningEvent
from fcm_cli.core.option_base import Given
from fcm_cli.core.options import PivotOptions, ReadOptions
from fcm_cli.io.columns.profile import NUMBER, profiles_of
from fcm_cli.io.columns.roles import role_of
from fcm_cli.io.formats.frame import as_frame
from fcm_cli.io.pivot.table import pivoted
from fcm_cli.io.results.inputs import HeldRows
from fcm_cli.io.results.write import write_table
from fcm_cli.io.store.run_files import files_of
from fcm_cli.io.tables.table import Table


@takes_options(PivotOptions)
def pivot(
    data: Data,
    per: str | Sequence[str],
    *,
    like: Run | RuleModel | str | PathLike[str] | None = None,
    out: Destination | None = None,
    listen: OnEvent | None = None,
    **options: Any,
) -> pd.DataFrame:
    """One row for each thing in a log or a long table, as `fcm pivot` makes it.

    Args:
        data: A path or a list of them, or a frame.
        per: The columns that name a thing.
        like: A run or rules, or a path to one. The result gets the levels that its model has.
        out: A file or a binary stream that gets the table too.
        listen: As in `fit`.
        **options: Those of the command, as in `time="date", value="amount"`.
    """
    return write_pivot(data, like, out, listen, options | {"per": per}).frame()


def write_pivot(
    data: Data,
    like: Run | RuleModel | str | PathLike[str] | None,
    out: Destination | None,
    on_event: OnEvent | None,
    given: Given,
) -> HeldRows:
    """As `pivot`, without making a frame."""
    options, source = PivotOptions.parse(given), source_of(data)
    model = load(like) if isinstance(like, str | PathLike) else like
    columns: Sequence[str] = ()
    if model:
        columns = (
            model.model if isinstance(model, Run) else model.predictor.inputs
        ).encoding.columns
    model_files = [file for path in paths_among(like) for file in paths_among(*files_of(path))]
    with (
        job(options, on_event) as current,
        table_output(out, paths_among(source), model_files, options.format) as (sink, form),
    ):
        table = current.open_table(source, reread=True)
        result = pivoted(table, options, columns, current.on_event)
        rows = HeldRows(result, result.column_names, table.numbers)
        _hint_at_numeric_keys(rows, len(options.per), current.on_event)
        write_table(sink, result, form)
    return rows


def _hint_at_numeric_keys(rows: HeldRows, n_keys: int, on_event: OnEvent) -> None:
    """A fit cannot know that a number such as a customer's only names the row."""
    keys = Table(as_frame("keys", rows.table.select(range(n_keys))), ReadOptions(skip_footer=0))
    for name, profile in profiles_of(keys, keys.names).items():
        if profile.kind == NUMBER and not role_of(profile):
            problem = f"A fit would take the numbers in {name} for a feature."
            on_event(WarningEvent(problem, "Leave that column out of it with `exclude`."))
