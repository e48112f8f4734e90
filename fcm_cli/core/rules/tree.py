"""Untuned rules from the leaves of a regression tree (Jang 1994). Each has few conditions."""

from dataclasses import dataclass

import numpy as np

from fcm_cli.core.arrays import Floats
from fcm_cli.core.data.rows import Points
from fcm_cli.core.rules.premises import ANY_WIDTH, Premises

# Set by hand; tuning moves the widths from here.
LEAST_LEAF = 0.01  # of the weight
SPLIT_WIDTH = 1.5  # in a leaf's own deviations, for a column that it was split on
FREE_WIDTH = 6  # in the table's deviations, for any other


@dataclass(frozen=True)
class _Leaf:
    points: Points
    columns: frozenset[int]  # those that were split on the way here
    gain: float  # of its best split
    column: int
    threshold: float


def leaf_rules(
    points: Points, n_inputs: int, k: int, most_conditions: int | None
) -> tuple[Premises, Floats]:
    """At most k premises, and each one's mean targets. The best split is always made first."""
    least = min(LEAST_LEAF, 1 / (4 * k)) * points.weights.sum()

    def leaf(rows: Points, columns: frozenset[int]) -> _Leaf:
        allowed = sorted(columns) if len(columns) == most_conditions else range(n_inputs)
        splits = (_best_split(rows, column, n_inputs, least) for column in allowed)
        return _Leaf(rows, columns, *max(splits, key=lambda split: split[0]))

    leaves = [leaf(points, frozenset())]
    while len(leaves) < k and max(each.gain for each in leaves) > 0:
        parent = leaves.pop(int(np.argmax([each.gain for each in leaves])))
        below = parent.points.values[:, parent.column] <= parent.threshold
        columns = parent.columns | {parent.column}
        leaves += [leaf(parent.points[side], columns) for side in (below, ~below)]

    def moments(rows: Points) -> tuple[Floats, Floats]:
        mean = np.average(rows.values, 0, rows.weights)
        return mean, np.sqrt(np.average((rows.values - mean) ** 2, 0, rows.weights))

    means, deviations = map(np.array, zip(*(moments(each.points) for each in leaves), strict=True))
    overall = np.maximum(moments(points)[1][:n_inputs], 0.01)
    widths = np.full(
        (len(leaves), n_inputs), ANY_WIDTH if most_conditions else FREE_WIDTH * overall
    )
    for index, each in enumerate(leaves):
        split = sorted(each.columns)
        widths[index, split] = SPLIT_WIDTH * deviations[index, split] + overall[split]
    return Premises(means[:, :n_inputs], widths, np.ones(len(leaves))), means[:, n_inputs:]


def _best_split(rows: Points, column: int, n_inputs: int, least: float) -> tuple[float, int, float]:
    """The fall in squared error, the column and the threshold."""
    order = np.argsort(rows.values[:, column], kind="stable")
    values, weights = rows.values[order, column], rows.weights[order]
    targets = rows.values[order, n_inputs:]
    sums = np.cumsum(weights[:, None] * (targets - np.average(targets, 0, weights)), axis=0)
    below = np.cumsum(weights)
    above = below[-1] - below
    cuts = np.flatnonzero((np.diff(values) > 0) & (np.minimum(below, above)[:-1] >= least))
    if not len(cuts):
        return 0.0, column, 0.0
    gains = (sums[cuts] ** 2).sum(axis=1) * (1 / below[cuts] + 1 / above[cuts])
    return float(gains.max()), column, float(values[cuts[gains.argmax()]])
