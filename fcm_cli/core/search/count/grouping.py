"""Clusters that need not be round or alike: a row goes to the ellipsoid that is densest there.

Nearest-center clusters cut into a long or wide cluster, and so fill the valleys around it.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fcm_cli.core.arrays import Floats, Ints, members
from fcm_cli.core.cmeans.sample import Sample
from fcm_cli.core.cmeans.sphere import Spheres
from fcm_cli.core.search.count.score import GaussianScore
from fcm_cli.core.search.count.valley import Valley, valley

# Tuned on synthetic mixtures.
RIVAL_SHARE = 0.1
MAX_SHIFTS = 12

Pair = tuple[int, int]


@dataclass(frozen=True)
class Grouping:
    """A hard partition of the sample, with a Gaussian for each cluster. Moves give a new one."""

    sample: Sample
    labels: Ints  # from 0, with none left out

    @classmethod
    def of(cls, sample: Sample, labels: Ints) -> "Grouping":
        """A grouping from any labels, renumbered so that no number is unused."""
        return cls(sample, np.unique(labels, return_inverse=True)[1])

    @classmethod
    def settled(cls, sample: Sample, labels: Ints) -> "Grouping":
        """Let rows move to their rival cluster for as long as that raises the score."""
        current = cls.of(sample, labels)
        for _ in range(MAX_SHIFTS if len(current) > 1 else 0):
            shifted = cls.of(sample, current._shifted())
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
        return GaussianScore.of(self.sample.points, self.members)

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
