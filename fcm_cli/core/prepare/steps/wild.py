"""Wild rows: far from the rest, and without enough company there to be a cluster."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from fcm_cli.core.arrays import Bools, Floats
from fcm_cli.core.cmeans.sphere import squared_distances
from fcm_cli.core.data.rows import Block, Points
from fcm_cli.core.data.sampling import lowest_tickets
from fcm_cli.core.errors import counted, listed
from fcm_cli.core.events import Choice, Listener
from fcm_cli.core.fields import Fields
from fcm_cli.core.limits import MAX_STORED
from fcm_cli.core.prepare.encoding import Encoding
from fcm_cli.core.prepare.steps.transforms import Log
from fcm_cli.core.prepare.survey import Survey
from fcm_cli.core.settings import PrepareSettings
from fcm_cli.core.stats.quantiles import FAR_WIDTHS, OUTER_ROWS, beyond_bulk, bulk

MOST_FAR_ROWS = 2_000  # a budget


@dataclass(frozen=True)
class Fences:
    """A row with a cell outside them is wild. They are in the data's units."""

    low: Floats  # (d,); infinite where a column has none
    high: Floats

    @classmethod
    def choose(cls, survey: Survey) -> "Fences":
        """Judged after the transforms that the columns call for: a long tail is not wild."""
        raw, natural = survey.dataset, Encoding.choose(survey, PrepareSettings())
        limits, measures = np.outer([-np.inf, np.inf], np.ones(len(raw.columns))), natural.measures
        if not measures:
            return cls(*limits)
        tailless = Encoding(raw.columns, tuple(natural.transforms.values()))
        ends = bulk(tailless.encode(survey.sample))[:, measures]
        widths = ends[1] - ends[0]
        if survey.are_alike(measures):
            widths[:] = widths.max()
        found = cls(*beyond_bulk(ends, widths))
        if found.outside(tailless.encode(survey.extremes)[:, measures]).any():
            far = raw.rows.reduce(partial(_far_rows, tailless, measures, found)).points.values
            found = _widened(found, far, widths)
        limits[:, measures] = found.low, found.high
        with np.errstate(over="ignore"):
            low, high = tailless.readable(limits)
        for index, transform in natural.transforms.items():
            if isinstance(transform, Log) and raw.statistics.low[index] >= low[index]:
                low[index] = -np.inf  # a new 0 is a value without a logarithm, and not wild
        return cls(low, high)

    def __getitem__(self, columns: slice) -> "Fences":
        return Fences(self.low[columns], self.high[columns])

    def count_wild(self, survey: Survey, listen: Listener) -> int:
        """How many rows are outside. If there are any, the user is told."""
        crossed = np.flatnonzero(self.crossed_by(survey.extremes).any(axis=0))
        if not len(crossed):
            return 0
        n_wild = survey.dataset.rows.reduce(self._count_outside)
        names = listed([survey.dataset.columns[index] for index in crossed], 5)
        text = f"{counted(n_wild, 'row')} far from all others in {names}, left out as outliers"
        listen(Choice("wild", text, "wild=keep"))
        return n_wild

    def _count_outside(self, points: Points) -> int:
        return int(self.outside(points.values).sum())

    def stored(self) -> Floats:
        """For a model file. JSON has no infinity, and no value is as large as the stand-in."""
        return np.clip([self.low, self.high], -MAX_STORED, MAX_STORED)

    @classmethod
    def parse(cls, model: Fields, n_columns: int) -> Self | None:
        """From a model file, if it has any."""
        return cls(*model.array("fences", 2, n_columns)) if model.has("fences") else None

    def crossed_by(self, values: Floats) -> Bools:
        """Of each cell."""
        return (values < self.low) | (values > self.high)

    def outside(self, values: Floats) -> Bools:
        """Of each row."""
        return np.asarray(self.crossed_by(values).any(axis=1))


@dataclass(frozen=True)
class FarRows:
    """A seeded choice of the rows outside some fences."""

    points: Points

    @classmethod
    def of(cls, fences: Fences, points: Points) -> "FarRows":
        """Those of one block."""
        return cls(points[fences.outside(points.values)])._thinned()

    def __add__(self, other: "FarRows") -> "FarRows":
        return FarRows(Points.joined([self.points, other.points]))._thinned()

    def _thinned(self) -> "FarRows":
        return FarRows(self.points[lowest_tickets(self.points.positions, MOST_FAR_ROWS, 0)])


def _widened(fences: Fences, far: Floats, widths: Floats) -> Fences:
    """The fences, moved out around the `far` rows that lie as close together as the bulk does."""
    fenced = np.flatnonzero(np.isfinite(fences.low))
    middles = (fences.low[fenced] + fences.high[fenced]) / 2
    places = np.nan_to_num((far[:, fenced] - middles) / widths[fenced])
    if not len(places):
        return fences
    company = (squared_distances(places, Block.of(Points.of(places))) <= len(fenced)).sum(axis=1)
    clustered = far[company >= OUTER_ROWS]
    low = np.fmin.reduce(clustered - FAR_WIDTHS * widths, axis=0, initial=np.inf)
    high = np.fmax.reduce(clustered + FAR_WIDTHS * widths, axis=0, initial=-np.inf)
    return Fences(np.minimum(fences.low, low), np.maximum(fences.high, high))


def _far_rows(tailless: Encoding, measures: list[int], fences: Fences, points: Points) -> FarRows:
    return FarRows.of(fences, points.with_values(tailless.encode(points.values)[:, measures]))
