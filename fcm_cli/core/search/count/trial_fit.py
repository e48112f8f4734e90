"""A fit of the sample, seen as clusters of rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fcm_cli.core.arrays import Floats
from fcm_cli.core.cmeans.clusters import Clusters
from fcm_cli.core.cmeans.loop import Solution
from fcm_cli.core.cmeans.sample import Partition, Sample
from fcm_cli.core.data.rows import Points
from fcm_cli.core.search.count.score import GaussianScore
from fcm_cli.core.search.moves import Halves, halves


@dataclass(frozen=True)
class TrialFit:
    sample: Sample
    smoothed_rows: Points
    fit: Solution

    def __len__(self) -> int:
        return len(self.clusters)

    @property
    def clusters(self) -> Clusters:
        return self.fit.clusters

    @cached_property
    def partition(self) -> Partition:
        return self.sample.partition(self.clusters)

    @cached_property
    def sizes(self) -> Floats:
        return self.partition.sizes(self.sample.weights)

    @cached_property
    def counts(self) -> list[int]:
        return list(map(len, self.partition.members))

    @cached_property
    def radii(self) -> Floats:
        """The distance from each center to its farthest row."""
        return np.sqrt(
            [self.partition.nearest[rows].max(initial=0) for rows in self.partition.members]
        )

    @cached_property
    def gaussians(self) -> GaussianScore:
        return GaussianScore.of(self.smoothed_rows, self.partition.members)

    @property
    def error(self) -> float:
        return self.fit.error

    def halves(self, index: int) -> Halves:
        return halves(self.sample, self.partition.members[index], self.clusters.centers[index])
