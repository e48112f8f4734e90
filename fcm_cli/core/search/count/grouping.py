"""Clusters that need not be round or alike: a row goes to the ellipsoid that is densest there.

Nearest-center clusters cut into a long or wide cluster, and so fill the valleys around it.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fcm_cli.core.arrays import Floats, Ints, members, squared_norms
from fcm_cli.core.cmeans.sample import Sample
from fcm_cli.core.cmeans.sphere import Spheres
from fcm_cli.core.data.rows import Points
from fcm_cli.core.search.count.valley import Valley, valley
from fcm_cli.core.stats.covariances import Full, scatter_matrix

RIDGE = 1e-9  # of the mean variance, for columns that depend on each other

# Tuned on synthetic mixtures.
RIVAL_SHARE = 0.1
MAX_SHIFTS = 12

Pair = tuple[int, int]


@dataclass(frozen=True)
class GaussianScore:
    """A partition's likelihood as Gaussians, less BIC's charge (Schwarz 1978)."""

    sizes: Floats  # (k,)
    means: Floats  # (k, d)
    scatters: Floats  # (k, d, d)

    @classmethod
    def from_partition(cls, points: Points, partition: list[Ints]) -> "GaussianScore":
        """Fit a Gaussian to each cluster's rows, in O(n d²). Empty clusters are left out."""

        def moments(rows: Ints) -> tuple[float, Floats, Floats]:
            values, weights = points.values[rows], points.weights[rows]
            mean = weights @ values / weights.sum()
            return weights.sum(), mean, scatter_matrix((values - mean).T, weights)

        parts = [moments(rows) for rows in partition if len(rows)]
        return cls(*map(np.array, zip(*parts, strict=True)))

    def merged(self, first: int, second: int) -> "GaussianScore":
        """The Gaussians with two clusters pooled into one. No row is read."""
        sizes, means, scatters = self.sizes.copy(), self.means.copy(), self.scatters.copy()
        step, share = means[second] - means[first], sizes[second] / (sizes[first] + sizes[second])
        scatters[first] += scatters[second] + sizes[first] * share * np.outer(step, step)
        means[first] += share * step
        sizes[first] += sizes[second]
        return GaussianScore(
            *(np.delete(each, second, axis=0) for each in (sizes, means, scatters))
        )

    @cached_property
    def _pooled(self) -> Floats:
        pooled: Floats = self.scatters.sum(axis=0) / self.sizes.sum()
        floor = max(RIDGE * np.trace(pooled) / len(pooled), np.finfo(float).tiny ** 0.5)
        return pooled + floor * np.eye(len(pooled))

    @property
    def whitener(self) -> Floats:
        """The matrix by which rows are multiplied so that the pooled covariance is round."""
        return np.asarray(Full(self._pooled[None]).whiteners[0].T)

    @cached_property
    def _covariances(self) -> Full:
        """Each cluster's covariance, shrunk toward the pooled one as if by d + 2 more rows."""
        prior = len(self._pooled) + 2
        return Full((self.scatters + prior * self._pooled) / (self.sizes + prior)[:, None, None])

    def log_density(self, index: int, values: Floats) -> Floats:
        """Each row's log density in one cluster, weighted by its size, up to a constant."""
        squared = squared_norms((values - self.means[index]) @ self._covariances.whiteners[index].T)
        density: Floats = (
            np.log(self.sizes[index]) - (self._covariances.log_volumes[index] + squared) / 2
        )
        return density

    @cached_property
    def score(self) -> float:
        """The log-likelihood less BIC's penalty, with a full covariance for each cluster."""
        k, d = self.means.shape
        spread = ((self._covariances.whiteners @ self.scatters) * self._covariances.whiteners).sum()
        return self._charged(
            self.sizes @ self._covariances.log_volumes + spread, k * d * (d + 1) / 2
        )

    @cached_property
    def best_score(self) -> float:
        """The best of `score` and two forms that cost less: one shared covariance, and spheres."""
        k, d = self.means.shape
        shared = self.sizes.sum() * (np.linalg.slogdet(self._pooled)[1] + d)
        variances = np.trace(self._covariances.values, axis1=1, axis2=2) / d
        traces = np.trace(self.scatters, axis1=1, axis2=2)
        spheres = d * self.sizes @ np.log(variances) + (traces / variances).sum()
        return max(self.score, self._charged(shared, d * (d + 1) / 2), self._charged(spheres, k))

    def _charged(self, deviance: float, shape_parameters: float) -> float:
        """A log-likelihood with BIC's penalty."""
        n, parameters = self.sizes.sum(), self.means.size + len(self.sizes) + shape_parameters
        return float(self.sizes @ np.log(self.sizes / n) - (deviance + parameters * np.log(n)) / 2)


@dataclass(frozen=True)
class Grouping:
    """A hard partition of the sample, with a Gaussian for each cluster. Moves give a new one."""

    sample: Sample
    labels: Ints  # from 0, with none left out

    @classmethod
    def from_labels(cls, sample: Sample, labels: Ints) -> "Grouping":
        """A grouping from any labels, renumbered so that no number is unused."""
        return cls(sample, np.unique(labels, return_inverse=True)[1])

    @classmethod
    def settled(cls, sample: Sample, labels: Ints) -> "Grouping":
        """Let rows move to their rival cluster for as long as that raises the score."""
        current = cls.from_labels(sample, labels)
        for _ in range(MAX_SHIFTS if len(current) > 1 else 0):
            shifted = cls.from_labels(sample, current._shifted())
            if len(shifted) < len(current) or shifted.gaussians.score <= current.gaussians.score:
                break
            current = shifted
        return current

    def _shifted(self) -> Ints:
        rival = self.log_densities(members(self.rivals, len(self)))
        return np.where(rival > self.log_densities(self.members), self.rivals, self.labels)

    def log_densities(self, partition: list[Ints]) -> Floats:
        """Each row's log density in the cluster that `partition` gives it to."""
        densities = np.empty(len(self.labels))
        for index, rows in enumerate(partition):
            densities[rows] = self.gaussians.log_density(index, self.sample.points.values[rows])
        return densities

    def __len__(self) -> int:
        return len(self.members)

    @cached_property
    def members(self) -> list[Ints]:
        """For each cluster, the indices of its rows."""
        return members(self.labels, self.labels.max() + 1)

    @cached_property
    def gaussians(self) -> GaussianScore:
        """A Gaussian fitted to each cluster's rows, and the partition's score."""
        return GaussianScore.from_partition(self.sample.points, self.members)

    @property
    def error(self) -> float:
        """E at m = 1: the weighted squared distances from the rows to their clusters' means."""
        return float(np.trace(self.gaussians.scatters.sum(axis=0)))

    @cached_property
    def rivals(self) -> Ints:
        """For each row, the other cluster whose mean is nearest, by their pooled covariance."""
        points, whitener = self.sample.points, self.gaussians.whitener
        whitened = Sample(points.with_values(points.values @ whitener))
        partition = whitened.partition(Spheres(self.gaussians.means @ whitener))
        return np.where(partition.labels == self.labels, partition.rivals, partition.labels)

    @cached_property
    def valleys(self) -> dict[Pair, Valley]:
        """The valleys between each cluster and its main rivals, the shallowest first."""
        pairs = set()
        for index, rows in enumerate(self.members if len(self) > 1 else ()):
            votes = np.bincount(self.rivals[rows])
            main = np.flatnonzero(votes >= min(RIVAL_SHARE * len(rows), votes.max()))
            pairs |= {(min(index, rival), max(index, rival)) for rival in main.tolist()}
        points, own = self.sample.points, self.members
        found = {(a, b): valley(points, own[a], own[b]) for a, b in sorted(pairs)}
        return dict(sorted(found.items(), key=lambda item: item[1].depth))

    @property
    def dips(self) -> list[float]:
        """A lower confidence bound on each valley's dip. One cluster has a dip of 0."""
        return [each.least_dip for each in self.valleys.values()] or [0]

    def merged(self, pairs: list[Pair]) -> "Grouping":
        """The grouping after each pair has become one cluster."""
        numbers = np.arange(len(self))
        for first, second in pairs:
            numbers[second] = first
        return self.settled(self.sample, numbers[self.labels])
