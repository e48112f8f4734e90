"""Drift: what is broken in new rows, and what has moved."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from fcm_cli.core.arrays import Bools, Floats
from fcm_cli.core.data.names import indices_of
from fcm_cli.core.data.rows import Points
from fcm_cli.core.drift.baseline import Baseline, BatchStatistics, DriftCounts, Observed, Ranges
from fcm_cli.core.options import BROKEN
from fcm_cli.core.prepare.encoding import Encoding
from fcm_cli.core.stats.columns import ColumnStatistics

# Set by hand, and checked on halves of 100 tables of R's packages.
CHANCE = 0.002  # of a false alarm of one kind, however many columns there are
FAR_CHANCE = 0.1  # chance alone puts new values outside a range, and seldom far outside it
# Without stored quantiles, a mean has moved if its shift exceeds both of these.
SHIFT_DEVIATIONS, SHIFT_STANDARD_ERRORS = 0.5, 4.5


@dataclass(frozen=True)
class Shares:
    """Counts and what they are out of, in training and now, to tell a real change from chance."""

    before: Floats
    n_before: Floats | float
    after: Floats
    n_after: Floats | float

    @property
    def old(self) -> Floats:
        """The shares in training."""
        return np.asarray(self.before / np.maximum(self.n_before, 1))

    @property
    def new(self) -> Floats:
        """The shares in the new rows."""
        return np.asarray(self.after / np.maximum(self.n_after, 1))

    def are_large(self, threshold: float) -> Bools:
        """At 0.1: changes of 10 points, or of 1 point where a share halves or doubles."""
        step = np.abs(self.new - self.old)
        larger = np.minimum(np.maximum(self.old, self.new), 1 - np.minimum(self.old, self.new))
        is_relative = (step >= threshold / 10) & (step >= 5 * threshold * larger)
        return np.asarray((step >= threshold) | is_relative)

    def surprise(self) -> Floats:
        """The log of the likelihood ratio. Chance gives such a change about once in exp(this)."""
        pooled = self.before + self.after, self.n_before + self.n_after
        apart = _log_likelihood(self.before, self.n_before)
        apart = apart + _log_likelihood(self.after, self.n_after)
        return np.asarray(apart - _log_likelihood(*pooled))


@dataclass(frozen=True)
class Tail:
    """The share of a column's values under a limit, in training and now."""

    limit: float  # in the data's units, unless rows are scaled
    is_inclusive: bool
    before: float
    after: float


@dataclass(frozen=True)
class Change:
    """One way in which new rows differ from the training rows."""

    kind: str  # one of BROKEN or MOVED
    subject: str  # a column, a level, a cluster or a rule; empty for the whole table
    before: float | None  # a share, or a column's mean; None if it has no typical value
    after: float | None
    column: str | None = None  # the feature that it concerns
    tail: Tail | None = None  # of a number that has moved: the share that shows it best
    broken: bool = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "broken", self.kind in BROKEN)


@dataclass(frozen=True)
class DriftDetector:
    """Compares new rows with the training rows of a cluster model or a set of rules."""

    encoding: Encoding
    baseline: Baseline | None
    noun: str  # "cluster" or "rule"
    titles: Sequence[str]  # of the clusters or rules
    deviation: Floats | None = None  # of the encoded columns, for a baseline without quantiles

    def count(self, observed: Observed) -> BatchStatistics:
        """The totals of a batch of new rows."""
        raw, ranges = observed.raw[observed.placed], self.baseline and self.baseline.ranges
        marks = self.baseline.marks if self.baseline else np.zeros((0, len(self.encoding.groups)))
        return BatchStatistics(
            DriftCounts.from_rows(self.encoding, marks, observed),
            ColumnStatistics.from_points(Points.from_values(raw)),
            ranges.count_far(raw) if ranges else None,
        )

    def changes(
        self,
        statistics: BatchStatistics,
        threshold: float,
        kinds: Collection[str],
        columns: Collection[str],
    ) -> list[Change]:
        """What is broken, and then what has moved. `kinds` and `columns` are those to ignore."""
        if not statistics.counts.rows:
            found = [Change("rows", "", 0, 0)]
        else:
            found = (
                list(_Comparison(self, self.baseline, statistics, threshold))
                if self.baseline
                else []
            )
        # A change in an ignored column would explain a change in the shares or the outliers.
        if any(each.column in columns for each in found):
            kinds = {*kinds, "shares", "outliers"}
        found = [each for each in found if each.kind not in kinds and each.column not in columns]
        explained = {each.column for each in found if each.kind in ("constant", "range")}
        return [each for each in found if each.kind != "column" or each.column not in explained]


@dataclass(frozen=True)
class _Comparison:
    detector: DriftDetector
    baseline: Baseline
    statistics: BatchStatistics
    threshold: float

    def __iter__(self) -> Iterator[Change]:
        then, now = self.baseline.counts, self.statistics.counts
        names = self.detector.encoding.columns
        empty = np.array([[then.rows - then.placed], [now.rows - now.placed]])
        unplaced = Shares(empty[0], then.rows, empty[1], now.rows)
        if not now.placed:
            yield Change("missing", "", unplaced.old[0], 1)
            return

        def of_rows(before: Floats | float, after: Floats | float) -> Shares:
            return Shares(np.atleast_1d(before), then.placed, np.atleast_1d(after), now.placed)

        yield from self._risen("missing", unplaced)
        # Report a wholly empty column even if an old model stored no count of missing cells.
        missing = np.where(now.missing == now.placed, np.nan_to_num(then.missing), then.missing)
        yield from self._risen("missing", of_rows(missing, now.missing), names)
        lone, categories = np.zeros(len(names)), list(self.detector.encoding.categories)
        if self.baseline.ranges:
            lone[categories] = self.baseline.ranges.lone[categories]
        yield from self._risen("unseen", of_rows(then.unfamiliar, now.unfamiliar), names, lone)
        if self.baseline.ranges:
            yield from self._constant(self.baseline.ranges)
            yield from self._far(self.baseline.ranges)
        yield from self._columns()
        sizes = of_rows(then.sizes, now.sizes)
        for at in np.flatnonzero(self._changed(sizes)).tolist():
            yield Change("shares", self.detector.titles[at], sizes.old[at], sizes.new[at])
        yield from self._risen("outliers", of_rows(then.outliers, now.outliers), [""], lone.sum())

    def _changed(self, shares: Shares) -> Bools:
        is_sure = shares.surprise() > math.log(shares.after.size / CHANCE)
        return shares.are_large(self.threshold) & is_sure

    def _risen(
        self, kind: str, shares: Shares, names: Sequence[str] = ("",), more: Floats | float = 0
    ) -> Iterator[Change]:
        """The shares that rose. `more` allows for expected cases, such as a few new levels."""
        fair = replace(shares, before=np.minimum(shares.before + more, shares.n_before))
        for at in np.flatnonzero(self._changed(fair) & (fair.new > fair.old)).tolist():
            yield Change(kind, names[at], shares.old[at], shares.new[at], names[at] or None)

    def _constant(self, ranges: Ranges) -> Iterator[Change]:
        """The features that are now constant, though no value was that common in training."""
        cells, encoding = self.statistics.cells, self.detector.encoding
        shares = Shares(ranges.commonest, ranges.seen, cells.seen, cells.seen)
        for at in np.flatnonzero((cells.low == cells.high) & self._changed(shares)).tolist():
            is_worded = at in encoding.categories or at in encoding.ranks
            before, after = (None, None) if is_worded else (ranges.mean[at], cells.low[at])
            yield Change("constant", encoding.columns[at], before, after, encoding.columns[at])

    def _far(self, ranges: Ranges) -> Iterator[Change]:
        """The features with values far outside the training range. One such cell is not enough."""
        far, encoding = self.statistics.far, self.detector.encoding
        assert far is not None
        shares = Shares(ranges.far, ranges.seen, far, self.statistics.cells.seen)
        is_sure = (shares.surprise() > -math.log(FAR_CHANCE)) & (far > 1)
        is_broken = is_sure & shares.are_large(self.threshold) & (shares.new > shares.old)
        is_broken[[*encoding.categories, *encoding.ranks]] = False
        for at in np.flatnonzero(is_broken).tolist():
            name = encoding.columns[at]
            yield Change("range", name, shares.old[at], shares.new[at], name)

    def _columns(self) -> Iterator[Change]:
        """The features that have moved, the surest first. A category is named by one level."""
        encoding, strengths = self.detector.encoding, self._strengths()
        then, now = self.baseline.counts, self.statistics.counts
        means = encoding.typical(np.array([then.means, now.means]))
        if ranges := self.baseline.ranges:  # plain means, as `explain` gives them
            columns = np.flatnonzero(np.isin(encoding.numbers, encoding.measures))
            means[:, columns] = np.array([ranges.mean, self.statistics.cells.mean])[
                :, encoding.measures
            ]
        readable, features = indices_of(encoding.readable_names), set[int]()
        places = {latitude: (latitude, longitude) for latitude, longitude in encoding.places}
        for index in np.argsort(-strengths, kind="stable")[: np.count_nonzero(strengths)].tolist():
            if (feature := int(encoding.groups[index])) in features:
                continue
            features.add(feature)
            names = [encoding.columns[each] for each in places.get(feature, [feature])]
            if len(names) == 2:
                names = _moved_coordinates(names, means[:, [readable[name] for name in names]])
            for name in names:
                subject = encoding.encoded_names[index] if feature in encoding.categories else name
                pair = means[:, readable[subject]].tolist()
                before, after = (None if np.isnan(mean) else mean for mean in pair)
                yield Change("column", subject, before, after, name, self._tail(index, feature))

    def _tail(self, index: int, feature: int) -> Tail | None:
        """For an encoded column that is one number."""
        encoding, marks = self.detector.encoding, self.baseline.marks
        if not len(marks) or feature not in encoding.measures:
            return None
        shares, surprises = self._tails
        at = np.unravel_index(surprises[::-1, :, index].argmax(), surprises.shape[:2])
        is_inclusive, limit = 1 - int(at[0]), marks[at[1], [index]]  # "or less" wins a tie
        if feature in encoding.transforms and encoding.row_scale == "none":
            limit = encoding.transforms[feature].undo(limit)
        before, after = (each[is_inclusive, at[1], index] for each in (shares.old, shares.new))
        return Tail(float(f"{limit[0].round(12):.10g}"), bool(is_inclusive), before, after)

    @cached_property
    def _tails(self) -> tuple[Shares, Floats]:
        """Those under each mark, and how sure it is that each has changed; 0 if it has not."""
        then, now = self.baseline.counts, self.statistics.counts
        shares = Shares(then.below, then.seen, now.below, now.seen)
        return shares, np.where(self._changed(shares), shares.surprise(), 0)

    def _strengths(self) -> Floats:
        """For each encoded column, how sure it is that it has moved; 0 if it has not."""
        then, now = self.baseline.counts, self.statistics.counts
        if len(self.baseline.marks):
            return np.asarray(self._tails[1].max((0, 1)))
        assert self.detector.deviation is not None
        by_chance = SHIFT_STANDARD_ERRORS / np.sqrt(np.maximum(now.seen, 1))
        allowed = np.maximum(SHIFT_DEVIATIONS, by_chance) * self.detector.deviation
        excess = np.abs(now.means - then.means) / (allowed + 1e-12 * np.abs(then.means) + 1e-300)
        return np.where((excess > 1) & (now.seen > 0), excess, 0)


def _moved_coordinates(names: list[str], means: Floats) -> list[str]:
    """Which of latitude and longitude moved: those with at least half the larger distance."""
    north, east = np.abs((means[1] - means[0] + 180) % 360 - 180)
    ways = north, east * math.cos(math.radians(means[0, 0]))
    return [name for name, way in zip(names, ways, strict=True) if way >= max(ways) / 2]


def _log_likelihood(count: Floats, n: Floats | float) -> Floats:
    parts = np.array(np.broadcast_arrays(count, n - count))
    return np.asarray((parts * np.log(np.maximum(parts, 1e-300) / np.maximum(n, 1))).sum(axis=0))
