"""Untuned rules: the centers of the joined [inputs, targets] (Chiu 1994), or a tree's leaves."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fcm_cli.core.arrays import Bools, Floats
from fcm_cli.core.cmeans.sample import Sample
from fcm_cli.core.data.dataset import Dataset
from fcm_cli.core.data.rows import Points
from fcm_cli.core.errors import FcmError
from fcm_cli.core.limits import MAX_RULE_TERMS, MAX_RULES, READABLE_CONDITIONS, READABLE_RULES
from fcm_cli.core.options import PeakOptions, RuleOptions
from fcm_cli.core.rules.model import ANY_WIDTH, Premises
from fcm_cli.core.search.fuzzifier import largest_safe_fit
from fcm_cli.core.search.seeding import mountain, subtractive
from fcm_cli.core.search.seeding.peaks import default_radius, narrowing
from fcm_cli.core.search.swaps import hard_search

# Tuned on Mackey-Glass and Friedman 1.
LINEAR_OVERLAP = 2  # linear pieces join more smoothly, and tune sooner, when they overlap well

# Set by hand; tuning moves the widths from here.
LEAST_LEAF = 0.01  # of the weight
SPLIT_WIDTH = 1.5  # in a leaf's own deviations, for a column that it was split on
FREE_WIDTH = 6  # in the table's deviations, for any other
OWN_LEVEL_WIDTH, OTHER_LEVEL_WIDTH = 3.0, 0.6  # an indicator spans 1


Terms = tuple[int, ...]  # a column, or the indicators of all of a category's levels


@dataclass(frozen=True)
class Seeder:
    """Makes untuned rules from scaled rows. `stretch` takes each column to the radius's scale."""

    options: RuleOptions
    features: Sequence[Terms]
    stretch: Floats
    extents: Floats  # in the scale of the radius

    @property
    def n_inputs(self) -> int:
        """The number of columns that the features take."""
        return sum(map(len, self.features))

    @property
    def most_rules(self) -> int:
        """The most rules allowed: fewer if they must be readable, or if each has many terms."""
        terms = self.n_inputs + 1 if self.options.output == "linear" else 1
        return min(READABLE_RULES if self.options.readable else MAX_RULES, MAX_RULE_TERMS // terms)

    def radius(self, k: int | None) -> float:
        """The radius that was asked for, or else a default for k rules, wider for linear ones."""
        overlap = LINEAR_OVERLAP if self.options.output == "linear" else 1
        return self.options.radius or overlap * default_radius(self.extents, k)

    def __call__(self, points: Points, k: int | None) -> tuple[Premises, Floats]:
        """The premises, and each center's output part (r, t)."""
        if k and k > self.most_rules:
            raise FcmError(
                f"{k} rules are past the limit of {self.most_rules} for this table.", "Lower `k`."
            )
        if self.options.init == "tree":
            most_conditions = READABLE_CONDITIONS if self.options.readable else None
            return leaf_rules(points, self.features, k or 1, most_conditions)
        radius = self.radius(k)
        centers = self._centers(points.with_values(points.values * self.stretch), k, radius)
        inputs, outputs = np.hsplit(centers / self.stretch, [self.n_inputs])
        widths = np.broadcast_to(radius / 2 / self.stretch[: self.n_inputs], inputs.shape)
        return Premises(inputs, widths, np.ones(len(centers))), outputs

    def _centers(self, points: Points, k: int | None, radius: float) -> Floats:
        options, fixed = self.options, self.options.radius is not None
        if k is None:
            landscape = subtractive.landscape_of(points, radius, PeakOptions())
            if not subtractive.take_by_chiu(landscape, radius, PeakOptions(), self.most_rules):
                raise FcmError(
                    f"A radius of {radius:g} gives more than the limit of {self.most_rules} rules.",
                    "Raise `radius`, or give `k`.",
                )
            return points.values[list(landscape.taken)]

        dataset = Dataset.from_points(points, options.seed)
        dataset.search_sample(k)  # refuses a k above the distinct rows
        if options.init == "fcm":
            sample = Sample(points)
            hard = hard_search(sample, k, options.seed, restarts=1).clusters
            return largest_safe_fit(sample, hard).clusters.centers
        if options.init == "mountain":
            sigma = radius / math.sqrt(8) if fixed else None
            return mountain.centers(dataset, PeakOptions(k, "none", sigma=sigma))

        def attempt(width: float) -> Floats:
            return points.values[list(subtractive.find_peaks(points, width, PeakOptions(k)).taken)]

        return attempt(radius) if fixed else narrowing(attempt, radius)


@dataclass(frozen=True)
class _Leaf:
    points: Points
    features: frozenset[Terms]  # those that were split on the way here
    gain: float  # of its best split
    feature: Terms
    below: Bools


def leaf_rules(
    points: Points, features: Sequence[Terms], k: int, most_conditions: int | None
) -> tuple[Premises, Floats]:
    """At most k premises from a regression tree (Jang 1994), and each one's mean targets.

    The best split is always made first.
    """
    least = min(LEAST_LEAF, 1 / (4 * k)) * points.weights.sum()
    n_inputs = sum(map(len, features))

    def leaf(rows: Points, used: frozenset[Terms]) -> _Leaf:
        allowed = sorted(used) if len(used) == most_conditions else features
        splits = (_best_split(rows, feature, n_inputs, least) for feature in allowed)
        return _Leaf(rows, used, *max(splits, key=lambda split: split[0]))

    leaves = [leaf(points, frozenset())]
    while len(leaves) < k and max(each.gain for each in leaves) > 0:
        parent = leaves.pop(int(np.argmax([each.gain for each in leaves])))
        used = parent.features | {parent.feature}
        leaves += [leaf(parent.points[side], used) for side in (parent.below, ~parent.below)]

    def moments(rows: Points) -> tuple[Floats, Floats]:
        mean = np.average(rows.values, 0, rows.weights)
        return mean, np.sqrt(np.average((rows.values - mean) ** 2, 0, rows.weights))

    means, deviations = map(np.array, zip(*(moments(each.points) for each in leaves), strict=True))
    overall, absent = np.maximum(moments(points)[1][:n_inputs], 0.01), points.values.min(axis=0)
    widths = np.full(
        (len(leaves), n_inputs), ANY_WIDTH if most_conditions else FREE_WIDTH * overall
    )
    for index, each in enumerate(leaves):
        for split in map(list, each.features):
            widths[index, split] = SPLIT_WIDTH * deviations[index, split] + overall[split]
            if len(split) > 1:
                # A category: the levels that occur in the leaf get wide terms, the rest narrow.
                has_level = each.points.values[:, split].max(axis=0) > absent[split] + 0.5
                means[index, split] = absent[split]
                widths[index, split] = np.where(has_level, OWN_LEVEL_WIDTH, OTHER_LEVEL_WIDTH)
    return Premises(means[:, :n_inputs], widths, np.ones(len(leaves))), means[:, n_inputs:]


def _best_split(
    rows: Points, feature: Terms, n_inputs: int, least: float
) -> tuple[float, Terms, Bools]:
    """The fall in squared error, the feature, and the rows on the lower side."""
    targets = rows.values[:, n_inputs:] - np.average(rows.values[:, n_inputs:], 0, rows.weights)
    weighted, values = rows.weights[:, None] * targets, rows.values[:, feature[0]]
    if len(feature) > 1:
        # Order the levels by their mean in the target that separates them best.
        levels = rows.values[:, feature]
        levels = (levels - levels.min(axis=0)).argmax(axis=1)
        sums = np.array([np.bincount(levels, each) for each in weighted.T])
        by_level = sums / np.maximum(np.bincount(levels, rows.weights), np.finfo(float).tiny)
        values = by_level[(sums * by_level).sum(axis=1).argmax(), levels]
    order = np.argsort(values, kind="stable")
    sums, below = np.cumsum(weighted[order], axis=0), np.cumsum(rows.weights[order])
    above = below[-1] - below
    cuts = np.flatnonzero((np.diff(values[order]) > 0) & (np.minimum(below, above)[:-1] >= least))
    if not len(cuts):
        return 0.0, feature, np.zeros(0, bool)
    gains = (sums[cuts] ** 2).sum(axis=1) * (1 / below[cuts] + 1 / above[cuts])
    return float(gains.max()), feature, values <= values[order[cuts[gains.argmax()]]]
