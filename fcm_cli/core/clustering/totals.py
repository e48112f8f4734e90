"""Each cluster's rows in sum, as a pivot table of the labelled file gives them."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from fcm_cli.core.arrays import Bools, Floats, Ints, divided, first_least, picked
from fcm_cli.core.clustering.model import Labels, Model
from fcm_cli.core.data.rows import Points, added
from fcm_cli.core.prepare.encoding import Encoding
from fcm_cli.core.prepare.steps.cycles import Cycle
from fcm_cli.core.prepare.steps.places import Place
from fcm_cli.core.prepare.steps.step import Step
from fcm_cli.core.stats.columns import ColumnStatistics

# A row is on a border by either mark. At a low m, memberships alone would show no border at all.
BORDER_ODDS = 0.25  # its second membership, over its first
BORDER_RATIO = 0.5  # for spheres: its second center is at most √2 times as far as its own


@dataclass(frozen=True)
class ClusterSums:
    """Each cluster's known cells, their weight and their weighted sum, all (k, columns)."""

    known: Floats
    seen: Floats
    sums: Floats

    @classmethod
    def from_rows(
        cls, k: int, cluster: Ints, values: Floats, weights: Floats | None = None
    ) -> "ClusterSums":
        """Sum `values` (n, columns) by cluster. Negative labels and missing cells are skipped."""
        if not values.size:
            return cls(*np.zeros((3, k, values.shape[1])))
        weights = np.ones(len(cluster)) if weights is None else weights
        weighted = (cluster == np.arange(k)[:, None]) * weights
        sizes = _by_cluster(k, cluster, [weights > 0, weights])
        known, seen = np.repeat(sizes[:, :, None], values.shape[1], axis=2)
        is_missing = np.isnan(values)
        if (incomplete := is_missing.any(axis=0)).any():
            is_known = 1.0 - is_missing[:, incomplete]
            known[:, incomplete], seen[:, incomplete] = (
                (weighted > 0) @ is_known,
                weighted @ is_known,
            )
            values = np.where(is_missing, 0, values)
        return cls(known, seen, weighted @ values)

    def __add__(self, other: "ClusterSums") -> "ClusterSums":
        return added(self, other)

    @property
    def means(self) -> Floats:
        """(k + 1, columns), the last for all clusters together. NaN where nothing was seen."""
        seen, sums = (np.vstack([each, each.sum(axis=0)]) for each in (self.seen, self.sums))
        return divided(sums, seen, np.nan)


@dataclass(frozen=True)
class ClusterTotals:
    """Weighted sums of the features and the memberships in each cluster, and its border rows."""

    weights: Floats  # (k + 1,): of each cluster's rows, and then of all rows that were labelled
    features: ClusterSums  # under the encoding's readable names
    overall: ColumnStatistics  # of the same cells
    circles: ClusterSums  # each cycle's and each place's encoded columns
    memberships: Floats  # (k, k): a cluster's rows' memberships in each cluster
    borders: Counter[tuple[int, int]]  # rows of one cluster that nearly belong to another

    @classmethod
    def from_labels(
        cls, model: Model, raw: Floats, labels: Labels, weights: Floats | None
    ) -> "ClusterTotals":
        """Of the rows that have a cluster, in the data's units. Wild rows count in no mean."""
        k, encoding = model.k, model.encoding
        cluster = np.where(labels.confident, labels.cluster, -1)
        inliers = np.where(labels.rows.wild, -1, cluster)
        values = model.preparation.codes.apply(raw)
        if encoding.ranks:
            is_ranked = np.isin(range(raw.shape[1]), list(encoding.ranks))
            values = np.where(labels.rows.unfamiliar & is_ranked, np.nan, values)
        if encoding.categories:
            values = np.hstack([values[:, encoding.numbers], encoding.shares(labels.rows.values)])
        circles = [labels.rows.values[:, span] for _, span in _round_steps(encoding)]
        points = Points.from_values(values, weights)
        [sizes] = _by_cluster(k, cluster, [points.weights])
        weighted = labels.memberships[:k] if weights is None else labels.memberships[:k] * weights
        wild = ClusterSums.from_rows(k, cluster[labels.rows.wild], values[labels.rows.wild])
        features = ClusterSums.from_rows(k, inliers, values, weights)
        return cls(
            weights=np.append(sizes, points.weights @ labels.assigned),
            features=replace(features, known=features.known + wild.known),
            overall=ColumnStatistics.from_points(points.where(inliers >= 0)),
            circles=ClusterSums.from_rows(
                k, inliers, np.hstack([values[:, :0], *circles]), weights
            ),
            memberships=_by_cluster(k, cluster, weighted).T,
            borders=_borders(model, labels, cluster),
        )

    def means(self, encoding: Encoding) -> Floats:
        """As `ClusterSums.means`, but on the circle for a cycle, and for worldwide longitudes."""
        means, circles = self.features.means, self.circles.means
        for step, span in _round_steps(encoding):
            own, circles = np.hsplit(circles, [span.stop - span.start])
            column = encoding.numbers.index(step.columns[-1])
            if isinstance(step, Cycle):
                means[:, [column]] = step.typical(own)
            elif self.overall.high[column] - self.overall.low[column] > 180:
                means[:, column] = step.undo(own)[:, 1]
        return means

    def __add__(self, other: "ClusterTotals") -> "ClusterTotals":
        return added(self, other)


def _by_cluster(k: int, cluster: Ints, columns: Iterable[Floats | Bools]) -> Floats:
    """Each column's sum over each cluster's rows, (columns, k)."""
    bins = np.maximum(cluster + 1, 0)  # the first takes the rows without a cluster
    return np.array([np.bincount(bins, column, k + 1)[1:] for column in columns], float)


def _round_steps(encoding: Encoding) -> list[tuple[Step, slice]]:
    return [(step, span) for step, span in encoding.expansions if isinstance(step, Cycle | Place)]


def _borders(model: Model, labels: Labels, cluster: Ints) -> Counter[tuple[int, int]]:
    if model.k == 1 or not len(cluster):
        return Counter()
    own, others, u = np.maximum(cluster, 0), labels.costs[: model.k].copy(), labels.memberships
    own_costs = picked(others, own)
    others[own, np.arange(len(own))] = np.inf
    second = first_least(others)
    is_near = picked(u, second) >= BORDER_ODDS * picked(u, own)
    is_near |= model.clusters.closeness(own_costs, others.min(axis=0)) >= BORDER_RATIO
    pairs, counts = np.unique(
        (own * model.k + second)[is_near & (cluster >= 0)], return_counts=True
    )
    return Counter(
        {divmod(int(pair), model.k): int(n) for pair, n in zip(pairs, counts, strict=True)}
    )
