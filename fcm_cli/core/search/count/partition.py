"""A fit of the sample, seen as classes of rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fcm_cli.core.arrays import Floats
from fcm_cli.core.cmeans.clusters import Clusters
from fcm_cli.core.cmeans.loop import Solution
from fcm_cli.core.data.rows import Points
from fcm_cli.core.search.count.score import Gaussians
from fcm_cli.core.search.moves import Halves, halves
from fcm_cli.core.search.sample import Classes, Sample


@dataclass(frozen=True)
class Partition:
    sample: Sample
    smoothed_rows: Points
    fit: Solution

    def __len__(self) -> int:
        return len(self.clusters)

    @property
    def clusters(self) -> Clusters:
        return self.fit.clusters

    @cached_property
    def classes(self) -> Classes:
        return self.sample.classes(self.clusters)

    @cached_property
    def sizes(self) -> Floats:
        return self.classes.sizes(self.sample.weights)

    @cached_property
    def counts(self) -> list[int]:
        return list(map(len, self.classes.members))

    @cached_property
    def radii(self) -> Floats:
        """The distance from each center to its farthest row."""
        return np.sqrt([self.classes.nearest[rows].max(initial=0) for rows in self.classes.members])

    @cached_property
    def gaussians(self) -> Gaussians:
        return Gaussians.of(self.smoothed_rows, self.classes.members)

    @property
    def error(self) -> float:
        return self.fit.error

    def halves(self, index: int) -> Halves:
        return halves(self.sample, self.classes.members[index], self.clusters.centers[index])

    def signature(self) -> bytes:
        """The same for the same classes, however they are numbered."""
        firsts = np.array([rows[0] if len(rows) else -1 for rows in self.classes.members])
        return bytes(firsts[self.classes.labels].tobytes())
