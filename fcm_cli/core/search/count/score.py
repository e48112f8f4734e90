"""The score of a partition: its likelihood as Gaussians, less BIC's charge (Schwarz 1978)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fcm_cli.core.arrays import Floats, Ints, squared_norms
from fcm_cli.core.data.rows import Points
from fcm_cli.core.stats.covariances import Full, scatter_matrix

RIDGE = 1e-9  # of the mean variance, for columns that depend on each other


@dataclass(frozen=True)
class GaussianScore:
    """The clusters' sizes (k,), means (k, d) and scatter matrices (k, d, d)."""

    sizes: Floats
    means: Floats
    scatters: Floats

    @classmethod
    def of(cls, points: Points, partition: list[Ints]) -> "GaussianScore":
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
