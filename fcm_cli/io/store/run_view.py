"""A run as `explain` and `report` see it."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from fcm_cli.core.arrays import Floats, Ints, members
from fcm_cli.core.clustering.describe import EXAMPLES, distance_ratios
from fcm_cli.core.clustering.model import NOISE, Labels, Model
from fcm_cli.core.data.reading import Reading
from fcm_cli.core.errors import FcmError
from fcm_cli.core.events import Event, Move
from fcm_cli.io.columns.features import Feature, Selection, features_of
from fcm_cli.io.columns.reader import FeatureReader
from fcm_cli.io.formats.open import table_from
from fcm_cli.io.results.maps import Legend
from fcm_cli.io.results.preview import Preview
from fcm_cli.io.store.other_columns import OWN_CSV, Drawn, Identifiers, Outcome, stream_memberships
from fcm_cli.io.store.run_files import PREVIEW, SAMPLE
from fcm_cli.io.store.run_reader import RunFiles
from fcm_cli.io.store.summary import Summary
from fcm_cli.io.store.upgrades import upgraded_summary
from fcm_cli.io.tables.table import Table


@dataclass(frozen=True)
class RunView:
    """The model, the summary, a sample of the rows, and what the other columns tell."""

    name: str
    model: Model
    summary: Summary
    rows: Ints  # of the sample, counted from 1
    values: Floats  # of the sample, raw
    events: list[Event]
    by: Sequence[str] = ()  # the columns that were asked for
    smoothed: Floats | None = None  # the sample's memberships, if the run was smoothed
    preview: Preview | None = None  # of an image
    has_memberships: bool = True  # from which the rest is gathered
    outcomes: Sequence[Outcome] = ()
    totals: Sequence[Outcome] = ()
    identifiers: Identifiers = field(default_factory=Identifiers)
    drawn: Drawn | None = None

    @property
    def moves(self) -> list[Move]:
        """The moves of the search for k, in the scale that was chosen."""
        moves = (event for event in self.events if isinstance(event, Move))
        return [move for move in moves if move.figures.get("scale") == self.summary.scale]

    @cached_property
    def labels(self) -> Labels:
        """What the model says of each row in the run's sample."""
        labels = self.model.label(self.values)
        return labels if self.smoothed is None else self.model.relabelled(labels, self.smoothed)

    @cached_property
    def ranked(self) -> list[Ints]:
        """Each cluster's rows in the sample, from the most typical to the most borderline."""
        cluster = np.where(self.labels.confident, self.labels.cluster, NOISE)
        ratios = distance_ratios(self.model.clusters, self.labels.costs, self.labels.cluster)
        own = members(cluster, self.model.k)
        return [rows[np.argsort(ratios[rows], kind="stable")] for rows in own]

    @property
    def examples(self) -> Ints:
        """The numbers of each cluster's most typical and most borderline rows."""
        ends = [end for rows in self.ranked for end in (rows[:EXAMPLES], rows[-EXAMPLES:])]
        return np.unique(self.rows[np.concatenate(ends)])


def view_of(
    files: RunFiles,
    model: Model,
    by: Sequence[str] = (),
    axes: Sequence[str] | None = None,
    totals: Sequence[str] = (),
) -> RunView:
    """`by`, `axes` and `totals` name input columns.

    `axes` is None where no rows are drawn. If it is empty, a table of points gets its map.
    """
    summary, (numbers, values) = files.summary(model.k), _sample(files, model)
    name = files.folder.resolve().name if files.folder else "run"
    values, smoothed = np.hsplit(values, [len(model.columns)])
    run = RunView(name, model, summary, numbers, values, files.events(), by)
    run = replace(run, smoothed=smoothed.T if smoothed.size else None)
    if summary.image:
        if by or axes or totals:
            advice = "Leave out `by`, `total`, `x` and `y`."
            raise FcmError("The run of an image keeps no columns.", advice)
        places = {number: summary.image.place(number) for number in numbers.tolist()}
        stored = files.contents.get(PREVIEW)
        preview = Preview.parse(files.path(PREVIEW), stored) if stored else None
        return replace(run, identifiers=Identifiers("place", places), preview=preview)
    with files.memberships(summary) as table:
        run = replace(run, summary=upgraded_summary(summary, model, values, table))
        if table is not None:
            return _with_other_columns(run, files, table, axes, totals)
    if by or axes or totals:
        problem = f"{files.folder} no longer has its {summary.memberships}"
        raise FcmError(f"{problem}, which holds those columns.")
    return replace(run, has_memberships=False)


def _with_other_columns(
    run: RunView, files: RunFiles, table: Table, axes: Sequence[str] | None, totals: Sequence[str]
) -> RunView:
    coordinates, examples = run.model.smoothing.coordinates[:2], run.examples
    has_map = len(coordinates) == 2 and set(coordinates) <= table.columns.keys()
    if axes is not None and has_map:
        axes = axes or coordinates
    outcomes, identifiers, drawn = stream_memberships(
        table, run.model, run.summary, examples, run.by, totals, axes or ()
    )
    if not identifiers.of_rows and files.rows and files.rows.original is not None:
        labels = map(str, files.rows.original.index[examples - 1])  # what `.loc` takes
        identifiers = Identifiers("index label", dict(zip(examples.tolist(), labels, strict=True)))
    others, sums = ([each for each in outcomes if each.is_total == kind] for kind in (False, True))
    return replace(run, outcomes=others, totals=sums, identifiers=identifiers, drawn=drawn)


def _sample(files: RunFiles, model: Model) -> tuple[Ints, Floats]:
    table = table_from(files.path(SAMPLE), io.BytesIO(files.read(SAMPLE)), "text", OWN_CSV)
    n_smoothed = len(table.names) - 1 - len(model.columns)
    if n_smoothed not in (0, len(Legend.from_model(model).clusters)) or not len(table.head):
        raise FcmError(f"{table.name} is damaged: it does not match the model. Fit again.")
    features = [Feature(name, name) for name in table.names]
    for at, own in enumerate(features_of(model.encoding, Reading()), 1):  # some have been renamed
        features[at] = replace(own, column=table.names[at])
    reader = FeatureReader.from_selection(table, Selection(features), "partial")
    sample = np.vstack(list(map(reader.values, table.batches())))
    return sample[:, 0].astype(int), sample[:, 1:]
