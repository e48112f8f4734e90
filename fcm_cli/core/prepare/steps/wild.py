"""Wild rows: far from the rest, and with too few neighbours to be a cluster."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from fcm_cli.core.arrays import Bools, Floats
from fcm_cli.core.cmeans.sphere import squared_distances
from fcm_cli.core.data.dataset import Dataset
from fcm_cli.core.data.rows import Block, Points
from fcm_cli.core.data.sampling import lowest_tickets
from fcm_cli.core.errors import counted, listed
from fcm_cli.core.events import OnEvent, WarningEvent
from fcm_cli.core.fields import Fields
from fcm_cli.core.limits import MAX_STORED
from fcm_cli.core.options import PrepareOptions
from fcm_cli.core.prepare.encoding import Encoding
from fcm_cli.core.prepare.profile import DataProfile, share_a_unit
from fcm_cli.core.prepare.steps.transforms import Log
from fcm_cli.core.stats.quantiles import (
    FAR_WIDTHS,
    OUTER_ROWS,
    OUTER_SHARE,
    ROWS_FOR_A_BULK,
    beyond_bulk,
    bulk,
    order_statistics,
)

MOST_FAR_ROWS = 2_000  # at most this many are compared with each other


@dataclass(frozen=True)
class Fences:
    """A row with a cell outside them is wild. They are in the data's units."""

    low: Floats  # (d,); infinite where a column has none
    high: Floats

    @classmethod
    def choose(cls, profile: DataProfile, periods: Mapping[int, float] | None = None) -> "Fences":
        """Judged after the transforms that the columns call for: a long tail is not wild.

        Categories and ranks get none. Cycles, whose `periods` are given, have no wild value in
        training; but if all lie within one period, a new value far outside it is wild.
        """
        raw, natural = profile.dataset, Encoding.choose(profile, PrepareOptions())
        transforms_only = Encoding(raw.columns, tuple(natural.transforms.values()))
        one_unit = len(natural.measures) > 1 and share_a_unit(profile, natural.measures)
        ends = (bulk if one_unit else _bulk_of_sparse)(transforms_only.encode(profile.sample))
        widths = ends[1] - ends[0]
        if one_unit:
            widths[natural.measures] = widths[natural.measures].max()
        for place in map(list, natural.places):
            widths[place] = widths[place].max()
        widths[[*natural.categories, *natural.ranks, *(periods or ())]] = 0
        found = cls(*beyond_bulk(ends, widths))
        for _, longitude in natural.places:
            # A fence that reaches around the globe would cut off places that lie next to the bulk.
            seam = 0 if raw.statistics.high[longitude] > 180 else -180
            if found.low[longitude] < seam or found.high[longitude] > seam + 360:
                found.low[longitude], found.high[longitude] = -np.inf, np.inf
        if found.outside(transforms_only.encode(profile.extremes)).any():
            found = _leaving_few_outside(found, transforms_only, raw, widths)

        low, high = found.undone(transforms_only)
        for index, transform in natural.transforms.items():
            if isinstance(transform, Log) and raw.statistics.low[index] >= low[index]:
                low[index] = -np.inf  # a new 0 is a value without a logarithm, and not wild
        for index, period in (periods or {}).items():
            if np.ptp(ends := profile.extremes[:, index]) <= period:
                low[index], high[index] = ends[0] - period, ends[1] + period
        return cls(low, high)

    def undone(self, transforms: Encoding) -> Floats:
        """Fences that were set after these transforms, in the data's units: (2, d)."""
        with np.errstate(over="ignore"):
            return transforms.readable(np.array([self.low, self.high]))

    def __getitem__(self, columns: slice) -> "Fences":
        return Fences(self.low[columns], self.high[columns])

    def wild_rows(self, profile: DataProfile, on_event: OnEvent) -> Floats:
        """The raw rows that are outside. If there are any, the user is warned."""
        crossed = np.flatnonzero(self.crossed_by(profile.extremes).any(axis=0))
        if not len(crossed):
            return profile.sample[:0]
        wild = np.vstack(profile.dataset.rows.reduce(self._rows_outside))
        names = listed([profile.dataset.columns[index] for index in crossed], 5)
        rows = counted(len(wild), profile.dataset.noun)
        problem = f"Left {rows} out of the fit, as far from all others in {names}."
        advice = "Each is labelled, and marked as an outlier; `wild=keep` fits them."
        on_event(WarningEvent(problem, advice))
        return wild

    def _rows_outside(self, points: Points) -> list[Floats]:
        return [points.values[self.outside(points.values)]]

    def stored(self) -> Floats:
        """For a model file. JSON has no infinity, and no value is as large as the stand-in."""
        return np.clip([self.low, self.high], -MAX_STORED, MAX_STORED)

    @classmethod
    def parse(cls, model: Fields, n_columns: int) -> Self | None:
        """From a model file, if it has any."""
        return cls(*model.array("fences", 2, n_columns)) if model.has("fences") else None

    def crossed_by(self, values: Floats) -> Bools:
        """Which cells lie outside the fences."""
        return (values < self.low) | (values > self.high)

    def outside(self, values: Floats) -> Bools:
        """Which rows have a cell outside the fences."""
        return np.asarray(self.crossed_by(values).any(axis=1))


@dataclass(frozen=True)
class FarRows:
    """How many rows are outside some fences, and a seeded choice of them."""

    count: int
    points: Points

    def __add__(self, other: "FarRows") -> "FarRows":
        both = Points.joined([self.points, other.points])
        return FarRows(self.count + other.count, _thinned(both))


def _thinned(points: Points) -> Points:
    return points[lowest_tickets(points.positions, MOST_FAR_ROWS, 0)]


def _bulk_of_sparse(sample: Floats) -> Floats:
    """As `bulk`. Where most cells hold one value, only the others show how far values go."""
    ends = bulk(sample)
    [medians] = order_statistics(sample, lambda counts: counts[None] // 2)
    is_usual = sample == medians
    sparse = (2 * is_usual.sum(axis=0) > (~np.isnan(sample)).sum(axis=0)) & (ends[0] < ends[1])
    others = bulk(np.where(is_usual[:, sparse], np.nan, sample[:, sparse]))
    ends[:, sparse] = np.minimum(ends[0, sparse], others[0]), np.maximum(ends[1, sparse], others[1])
    return ends


def _leaving_few_outside(
    fences: Fences, transforms_only: Encoding, raw: Dataset, widths: Floats
) -> Fences:
    """The fences, moved out until only a few isolated rows are left outside."""
    far = raw.rows.reduce(partial(_far_rows, transforms_only, fences))
    values, n_rows = far.points.values, raw.statistics.n_rows
    # Rows that share a placeholder, such as the place (0, 0), do not count as neighbours.
    _, distinct = np.unique(
        np.where(fences.crossed_by(values), values, np.inf), return_index=True, axis=0
    )
    # Equal pixels do count: a small bright object may be saturated throughout.
    fences = _widened(fences, values if raw.is_image else values[distinct], widths)
    most = max(OUTER_SHARE * n_rows, min(OUTER_ROWS - 1, n_rows // ROWS_FOR_A_BULK))
    n_wild = int(most * len(values) / max(far.count, 1))  # among the far rows that were drawn
    if fences.outside(values).sum() <= n_wild:
        return fences
    units = np.where(np.isfinite(fences.low), widths, 1)
    beyond = np.maximum(fences.low - values, values - fences.high) / units
    farthest_kept = np.sort(np.nanmax(beyond, axis=1))[-1 - n_wild]
    margins = units * (farthest_kept + 1e-6 * (1 + farthest_kept))  # clear of rounding
    return Fences(fences.low - margins, fences.high + margins)


def _widened(fences: Fences, far: Floats, widths: Floats) -> Fences:
    """The fences, moved out around the `far` rows that lie as close together as the bulk does."""
    fenced = np.flatnonzero(np.isfinite(fences.low))
    middles = (fences.low[fenced] + fences.high[fenced]) / 2
    places = np.nan_to_num((far[:, fenced] - middles) / widths[fenced])
    if not len(places):
        return fences
    is_neighbour = squared_distances(places, Block.from_values(places)) <= len(fenced)
    clustered = far[is_neighbour.sum(axis=1) >= OUTER_ROWS]
    low = np.fmin.reduce(clustered - FAR_WIDTHS * widths, axis=0, initial=np.inf)
    high = np.fmax.reduce(clustered + FAR_WIDTHS * widths, axis=0, initial=-np.inf)
    return Fences(np.minimum(fences.low, low), np.maximum(fences.high, high))


def _far_rows(transforms_only: Encoding, fences: Fences, points: Points) -> FarRows:
    points = points[Fences(*fences.undone(transforms_only)).outside(points.values)]  # spares logs
    far = points.with_values(transforms_only.encode(points.values))
    far = far[fences.outside(far.values)]
    return FarRows(len(far), _thinned(far))
