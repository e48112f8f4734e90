"""`compare`: how rows moved between the clusters of two runs."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fcm_cli.api.job import Data, Job, job, source_of, takes_options
from fcm_cli.api.run import Run
from fcm_cli.api.smoothing import kept_smoothing
from fcm_cli.core.arrays import Ints
from fcm_cli.core.clustering.matching import pair_counts
from fcm_cli.core.clustering.model import NOISE, Model
from fcm_cli.core.errors import FcmError, counted
from fcm_cli.core.events import OnEvent, WarningEvent
from fcm_cli.core.options import JobOptions
from fcm_cli.io.formats.open import Input
from fcm_cli.io.formats.streams import STDIN
from fcm_cli.io.results.memberships import MembershipsWriter
from fcm_cli.io.store.other_columns import clusters_in, possible_keys
from fcm_cli.io.store.summary import ClusterFigures
from fcm_cli.io.tables.cells import level_cells
from fcm_cli.io.tables.table import Table
from fcm_cli.report.explanation import Explanation
from fcm_cli.report.measures import FeatureTable
from fcm_cli.report.moves import Moves, explain_moves

GIVE_DATA = "Give a table for both models to label, as the third argument."


@takes_options(JobOptions)
def compare(
    a: Run | str | PathLike[str],
    b: Run | str | PathLike[str],
    data: Data = None,
    *,
    listen: OnEvent | None = None,
    **options: Any,
) -> Explanation:
    """Count the rows by their cluster in `a` and in `b`, as `fcm compare` does.

    Args:
        a: A run, or the path of one or of a model.
        b: Another.
        data: Rows for both models to label. Without it, the runs' own match by their identifier.
        listen: As in `fit`.
        **options: Those for reading `data`, as in `sheet="June"`.
    """
    runs = [each if isinstance(each, Run) else Run.load(each) for each in (a, b)]
    names = [_name(each, letter) for each, letter in ((a, "A"), (b, "B"))]
    names = names if names[0] != names[1] else ["A", "B"]
    parsed = JobOptions.parse(options)
    with job(parsed, listen) as current:
        if data is None:
            return explain_moves(_by_identifier(runs, names))
        return explain_moves(
            _by_labelling(runs, names, source_of(data, as_image=parsed.image), current)
        )


def _name(run: Run | str | PathLike[str], otherwise: str) -> str:
    if isinstance(run, Run):
        return run.folder.name if run.folder else otherwise
    return os.path.normpath(run)


def _by_identifier(runs: Sequence[Run], names: Sequence[str]) -> Moves:
    with ExitStack() as stack:
        tables = []
        for run, name in zip(runs, names, strict=True):
            if (table := stack.enter_context(run._open_memberships())) is None:
                raise FcmError(f"{name} has no table of its rows to match.", GIVE_DATA)
            tables.append(table)
        keys = [possible_keys(table, run.model) for table, run in zip(tables, runs, strict=True)]
        problem = _why_no_key(names, keys)
        for key in (each for each in keys[0] if each in keys[1]):
            labels = [_clusters_by(key, table) for table in tables]
            if not (problem := _why_no_match(key, names, labels)):
                break
        if problem:
            raise FcmError(problem, GIVE_DATA)
    has_key = [each[each.index.notna()] for each in labels]
    before, after = (each.to_numpy() for each in has_key[0].align(has_key[1], join="inner"))
    counts = pair_counts(before, after, runs[0].k, runs[1].k)
    tables_of_figures = [FeatureTable.from_model(run.model, run.figures) for run in runs]
    alone = [len(each) - len(before) for each in labels]
    return Moves(names, tables_of_figures, counts, len(before), key, alone)


def _why_no_key(names: Sequence[str], keys: Sequence[list[str]]) -> str:
    if lacking := [name for name, own in zip(names, keys, strict=True) if not own]:
        return f"The rows cannot be matched, as there is no identifier in {' or '.join(lacking)}."
    first, second = (f"'{own[0]}' in {name}" for name, own in zip(names, keys, strict=True))
    return f"The rows cannot be matched, as the identifier is {first} and {second}."


def _why_no_match(key: str, names: Sequence[str], labels: Sequence["pd.Series[int]"]) -> str:
    known = [each.index.dropna() for each in labels]
    for name, own in zip(names, known, strict=True):
        if not own.is_unique:
            repeated = own[own.duplicated()][0]
            return f"The rows cannot be matched, as {key} '{repeated}' is in {name} twice."
    if known[0].isin(known[1]).any():
        return ""
    examples = " and ".join(f"'{each}'" for own in known for each in own[:1])
    return f"No {key} is in both {' and '.join(names)}, whose first are {examples}."


def _clusters_by(key: str, table: Table) -> "pd.Series[int]":
    """One run may have an identifier as text, and the other as a number."""
    parts = [
        (level_cells(batch.column(key), ("",)), clusters_in(batch)) for batch in table.batches()
    ]
    texts = pa.chunked_array([c for cells, _ in parts for c in cells.chunks], pa.string())
    texts = pc.replace_substring_regex(texts, r"^(\d+)\.0$", r"\1")  # as pandas writes some
    index = pd.Index(pd.arrays.ArrowExtensionArray(texts))
    return pd.Series(np.concatenate([clusters for _, clusters in parts]), index)


class _Clusters(list[Ints]):
    """Keeps only the labels of the tables that it is given."""

    def append(self, table: Any, /) -> None:
        super().append(table["cluster"].fill_null(NOISE).to_numpy().astype(np.int16))


def _way_of_reading(model: Model) -> tuple[object, ...]:
    return model.preparation.codes.declared, model.bands, model.options.bias_field


def _by_labelling(runs: Sequence[Run], names: Sequence[str], source: Input, current: Job) -> Moves:
    is_stdin = isinstance(source, str) and source == STDIN  # which can be opened only once
    if is_stdin and _way_of_reading(runs[0].model) != _way_of_reading(runs[1].model):
        problem = "The two models read their data in different ways, and stdin can be read once."
        raise FcmError(problem, "Give the data as a file.")
    labels, figures, table = [], [], None
    for run, name in zip(runs, names, strict=True):
        run._refuse_bare_centers()
        if not (table and is_stdin):
            table = current.open_table(source, True, run.model)
        smoothing = kept_smoothing(run.model.smoothing, table, current.on_event)
        model = replace(run.model, smoothing=smoothing)
        writer = replace(
            MembershipsWriter.from_model(model, table, ["none"]), picks=np.zeros(0, int)
        )
        tally = writer.write_table(clusters := _Clusters(), "", table, current.on_event)
        assert tally.totals is not None
        found = ClusterFigures.from_totals(tally.totals, model.encoding, table.numbers)
        sizes = tally.counts.sizes[:-1].tolist()
        if tally.wild:
            problem = f"Far from all that {name} was fitted to: {counted(tally.wild, model.noun)}."
            current.on_event(WarningEvent(problem, "Such rows count in no mean. Check the units."))
        model = replace(model, weights=writer.reader.weights)  # which this table may lack
        figures.append(FeatureTable.from_figures(model, found, sizes, found.shares))
        labels.append(np.concatenate(clusters).astype(int))
    if len(labels[0]) != len(labels[1]):
        raise FcmError(
            "The two models leave out other pixels of this image.", "Give one `na` for both."
        )
    return Moves(
        names, figures, pair_counts(labels[0], labels[1], runs[0].k, runs[1].k), len(labels[0])
    )
