"""Clusters that need not be round or alike: a row goes to the ellipsoid that is densest there.

Nearest-center clusters cut into a long or wide cluster, and so fill the valleys around it.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fcm_cli.core.arrays import Ints, members
from fcm_cli.core.cmeans.sample import BRIEFLY, Sample
from fcm_cli.core.cmeans.sphere import Spheres
from fcm_cli.core.search.count.score import GaussianScore
from fcm_cli.core.search.count.valley import Valley, valley

# Tuned on synthetic mixtures.
RIVALS = 3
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
        """From labels of which some may be unused."""
        return cls(sample, np.unique(labels, return_inverse=True)[1])

    @classmethod
    def settled(cls, sample: Sample, labels: Ints) -> "Grouping":
        """Let rows move to their rival cluster for as long as that raises the score."""
        current = cls.of(sample, labels)
        for _ in range(MAX_SHIFTS if len(current) > 1 else 0):
            shifted = current._shifted()
            if (
                np.array_equal(shifted, current.labels)
                or not np.bincount(shifted, minlength=len(current)).all()
            ):
                break
            following = cls(sample, shifted)
            gain = following.gaussians.score - current.gaussians.score
            current = following if gain > 0 else current
            if gain < 0.1:
                break
        return current

    def _shifted(self) -> Ints:
        values, densities = self.sample.points.values, np.empty((2, len(self.labels)))
        for out, partition in zip(
            densities, (self.members, members(self.rivals, len(self))), strict=True
        ):
            for index, rows in enumerate(partition):
                out[rows] = self.gaussians.log_density(index, values[rows])
        return np.where(densities[1] > densities[0], self.rivals, self.labels)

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
        """Between each cluster and its main rivals, the shallowest first."""
        pairs = set()
        for index, rows in enumerate(self.members if len(self) > 1 else ()):
            votes = np.bincount(self.rivals[rows])
            for rival in map(int, np.argsort(-votes, kind="stable")[:RIVALS]):
                if votes[rival] >= min(RIVAL_SHARE * len(rows), votes.max()):
                    pairs.add((min(index, rival), max(index, rival)))
        points, own = self.sample.points, self.members
        found = {(a, b): valley(points, own[a], own[b]) for a, b in sorted(pairs)}
        return dict(sorted(found.items(), key=lambda item: item[1].depth))

    def merged(self, pairs: list[Pair]) -> "Grouping":
        """The grouping after each pair has become one cluster."""
        numbers = np.arange(len(self))
        for first, second in pairs:
            numbers[second] = first
        return self._after_move(numbers[self.labels], "merge")

    def without(self, indices: Ints) -> "Grouping":
        """The grouping after these clusters' rows have gone to the nearest remaining mean."""
        kept = np.delete(np.arange(len(self)), indices)
        nearest = kept[self.sample.partition(Spheres(self.gaussians.means[kept])).labels]
        return self._after_move(
            np.where(np.isin(self.labels, indices), nearest, self.labels), "delete"
        )

    def _after_move(self, labels: Ints, stage: str) -> "Grouping":
        """The moved clusters or their refit by c-means, whichever scores higher.

        A refit mends a cluster that has swallowed a bridge between two clusters.
        """
        moved = self.settled(self.sample, labels)
        refit = self.sample.fit(Spheres(moved.gaussians.means), stage, BRIEFLY).clusters
        other = self.settled(self.sample, self.sample.partition(refit).labels)
        is_better = len(other) == len(moved) and other.gaussians.score > moved.gaussians.score
        return other if is_better else moved
