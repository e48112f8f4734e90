"""Counts that describe the training rows, so that new rows can be compared with them.

Every row counts once here, whatever its weight, as new rows do when they are labelled.
"""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np

from fcm_cli.core.arrays import Bools, Floats, Ints
from fcm_cli.core.data.rows import Points, added
from fcm_cli.core.fields import Fields
from fcm_cli.core.limits import MAX_SCALED
from fcm_cli.core.prepare.encoding import Encoding
from fcm_cli.core.prepare.preparation import EncodedRows
from fcm_cli.core.stats.columns import ColumnStatistics
from fcm_cli.core.stats.quantiles import ROWS_FOR_A_BULK, order_statistics, present

FEW_COLUMNS = 100  # up to this many columns are described by their deciles; more, by quartiles


@dataclass(frozen=True)
class Observed:
    """Some rows, and what a model made of them."""

    raw: Floats  # with NaN in place of each missing-value code
    rows: EncodedRows
    groups: Ints  # each row's cluster or rule
    n_groups: int
    outlier: Bools
    counted: Bools  # all but the rows with a weight of 0

    @cached_property
    def placed(self) -> Bools | slice:
        """The counted rows that could be measured. A slice spares the copies."""
        placed = self.rows.placed & self.counted
        return slice(None) if placed.all() else placed


@dataclass(frozen=True)
class DriftCounts:
    """Totals of some labelled rows. They add up across batches, and are compared for drift."""

    rows: float
    placed: float  # rows that could be measured; the other fields count only these
    outliers: float
    sizes: Floats  # rows in each cluster and then in the noise cluster, or under each rule
    missing: Floats  # missing cells, for each feature
    unfamiliar: Floats  # unseen levels and values without a logarithm, for each feature
    sums: Floats  # of the values in each encoded column
    seen: Floats  # the number of values in each encoded column
    below: Floats  # (2, marks, encoded columns): values < each of `Baseline.marks`, and <= it

    @classmethod
    def from_rows(cls, encoding: Encoding, marks: Floats, observed: Observed) -> "DriftCounts":
        """Count the observed rows. `marks` are the quantiles to count values below."""
        placed = observed.placed
        values, unfamiliar = observed.rows.values[placed], observed.rows.unfamiliar[placed].sum(0)
        missing = np.zeros(len(encoding.columns))
        missing[encoding.groups] = np.isnan(values).sum(axis=0)
        for place in map(list, encoding.places):
            missing[place] = np.isnan(observed.raw[placed][:, place]).sum(axis=0)
        worded = [*encoding.categories, *encoding.ranks]
        missing[worded] -= unfamiliar[worded]
        for index, category in encoding.categories.items():
            if not unfamiliar[index]:
                continue
            # An unseen level counts as a rare one: any "rare" indicator is 1, and the rest are 0.
            is_rare = np.arange(len(category.names)) == len(category.levels)
            values = values.copy()
            rows = np.flatnonzero(observed.rows.unfamiliar[placed][:, index])[:, None]
            values[rows, encoding.level_columns(index)] = is_rare
        below = [
            [compare(values, mark).sum(axis=0) for mark in marks]
            for compare in (np.less, np.less_equal)
        ]
        return cls(
            rows=float(observed.counted.sum()),
            placed=float(len(values)),
            outliers=float(observed.outlier[placed].sum()),
            sizes=np.bincount(observed.groups[placed], minlength=observed.n_groups).astype(float),
            missing=missing,
            unfamiliar=1.0 * unfamiliar,
            sums=np.nansum(values, axis=0),
            seen=1.0 * (~np.isnan(values)).sum(axis=0),
            below=np.array(below, float).reshape(2, *marks.shape),
        )

    def __add__(self, other: "DriftCounts") -> "DriftCounts":
        return added(self, other)

    @property
    def means(self) -> Floats:
        """The mean of each encoded column; 0 for one without values."""
        means: Floats = self.sums / np.maximum(self.seen, 1)
        return means


@dataclass(frozen=True)
class Ranges:
    """What each feature held in training, in the data's units."""

    low: Floats  # these three are of the rows that were not wild
    high: Floats
    mean: Floats
    seen: Floats  # the number of values
    commonest: Floats  # how often the commonest value occurred
    lone: Floats  # how many occurred once; so many new levels are to be expected (Good 1953)
    far: Floats  # how many lay far outside the range

    @classmethod
    def from_sample(cls, raw: Floats, inliers: ColumnStatistics) -> "Ranges":
        """From a sample of the rows, and the statistics of those that were fitted."""
        columns = [np.unique(present(column), return_counts=True)[1] for column in raw.T]
        counts = [(each.sum(), each.max(initial=0), np.sum(each == 1)) for each in columns]
        seen, commonest, lone = np.array(counts, float).T
        low, high = (np.where(inliers.seen > 0, end, 0) for end in (inliers.low, inliers.high))
        ranges = cls(low, high, inliers.mean, seen, commonest, lone, far=seen)
        return replace(ranges, far=ranges.count_far(raw))

    def count_far(self, raw: Floats) -> Floats:
        """Count each feature's values a whole range outside it, or under a tenth of its lowest."""
        has_range = (self.high > self.low) & (self.seen >= ROWS_FOR_A_BULK)
        width = np.where(has_range, self.high - self.low, np.inf)
        is_far = (raw < self.low - width) | (raw > self.high + width)
        is_far |= (raw > 0) & (raw < np.where(has_range, self.low / 10, 0))
        return np.asarray(is_far.sum(axis=0), float)


@dataclass(frozen=True)
class BatchStatistics:
    """All that is counted of new rows. It adds up across batches."""

    counts: DriftCounts
    cells: ColumnStatistics  # of the features, in the data's units
    far: Floats | None  # as in `Ranges`

    def __add__(self, other: "BatchStatistics") -> "BatchStatistics":
        return added(self, other)


@dataclass(frozen=True)
class Baseline:
    """The training rows' counts, NaN where unknown. An old model may lack `marks` or `ranges`."""

    marks: Floats  # (marks, encoded columns): quantiles of the training rows
    counts: DriftCounts
    ranges: Ranges | None = None

    @classmethod
    def from_sample(
        cls, encoding: Encoding, sample: Observed, usable_share: float, inliers: ColumnStatistics
    ) -> "Baseline":
        """From an even sample. `usable_share` of the table's rows could be used."""
        marks, raw = _quantile_marks(sample.rows.values), sample.raw[sample.placed]
        counts = DriftCounts.from_rows(encoding, marks, sample)
        if inliers.weight != inliers.n_rows:
            unweighted = Points.from_values(sample.raw[~sample.rows.wild])
            inliers = replace(inliers, mean=ColumnStatistics.from_points(unweighted).mean)
        return cls(
            marks,
            replace(counts, rows=counts.rows / usable_share),
            Ranges.from_sample(raw, inliers),
        )

    def with_sizes(self, sizes: Ints) -> "Baseline":
        """A copy whose groups have the shares that these sizes of all rows give."""
        scaled = sizes * self.counts.placed / max(sizes.sum(), 1)
        return replace(self, counts=replace(self.counts, sizes=scaled))

    def stored(self) -> dict[str, object]:
        """For a model file, with null for what is not known."""
        values = {"marks": self.marks, **vars(self.counts)}
        return {
            name: value if np.size(value) and not np.isnan(value).any() else None
            for name, value in values.items()
        } | {"ranges": self.ranges}

    @classmethod
    def parse(cls, stored: Fields, n_groups: int, encoding: Encoding) -> Self:
        """From a model file."""

        def array(key: str, *shape: int, low: float = 0) -> Floats:
            if stored.is_null(key):
                return np.full(shape, np.nan)
            return stored.array(key, *shape, low=low, high=MAX_SCALED)

        n_features, d = len(encoding.columns), len(encoding.groups)
        marks = np.zeros((0, d)) if stored.is_null("marks") else stored.array("marks", None, d)
        counts = DriftCounts(
            rows=stored.number("rows", 1),
            placed=stored.number("placed", 0),
            outliers=stored.number("outliers", 0),
            sizes=array("sizes", n_groups),
            missing=array("missing", n_features),
            unfamiliar=array("unfamiliar", n_features),
            sums=array("sums", d, low=-MAX_SCALED),
            seen=array("seen", d),
            below=array("below", 2, len(marks), d),
        )
        if not stored.has("ranges"):
            return cls(marks, counts)
        arrays = (stored.part("ranges").array(each.name, n_features) for each in fields(Ranges))
        return cls(marks, counts, Ranges(*arrays))


def _quantile_marks(encoded: Floats) -> Floats:
    """The ends of each column and its deciles, or in a wide table its quartiles."""
    levels = np.linspace(0, 1, 11 if encoded.shape[1] <= FEW_COLUMNS else 5)
    marks = order_statistics(encoded, lambda n: np.outer(levels, np.maximum(n - 1, 0)).astype(int))
    return np.nan_to_num(marks)
