"""The model: all that it takes to label a row."""

from dataclasses import dataclass

import numpy as np

from fcm_cli.core.arrays import Bools, Floats, Ints, spans
from fcm_cli.core.cmeans.clusters import Clusters
from fcm_cli.core.cmeans.shapes.sphere import Spheres
from fcm_cli.core.data.rows import BLOCK_ROWS, Block, Points, placeable
from fcm_cli.core.prepare.scaling import Scaling

NOISE = -1


@dataclass(frozen=True)
class Training:
    """What the fitted rows were like, for new rows to be held against."""

    reach: Floats  # (k,), the distance past which a row is an outlier
    shares: Floats  # (k,)
    mean: Floats  # (d,)
    deviation: Floats  # (d,)


@dataclass(frozen=True)
class Labels:
    placed: Bools  # (n,); where False, the other fields mean nothing
    memberships: Floats  # (k, n), with the noise cluster's in one more row
    cluster: Ints
    distance: Floats  # to the nearest center
    outlier: Bools


@dataclass(frozen=True)
class Model:
    columns: tuple[str, ...]
    scaling: Scaling
    centers: Floats  # (k, d), in the data's units
    clusters: Clusters
    missing: str = "partial"
    training: Training | None = None  # bare centers have none
    weights: str | None = None  # the column that a refit takes its weights from
    named: bool = True  # False if it was fitted on an array, whose columns have no names

    @classmethod
    def unscaled(cls, columns: tuple[str, ...], centers: Floats, m: float) -> "Model":
        scaling = Scaling("none", np.median(centers, axis=0), np.ones(len(columns)))
        return cls(columns, scaling, centers, Spheres(scaling.apply(centers), m))

    @property
    def k(self) -> int:
        return len(self.clusters)

    @property
    def m(self) -> float:
        return self.clusters.m

    @property
    def shape(self) -> str:
        return self.clusters.shape

    @property
    def noise(self) -> float | None:
        return self.clusters.noise

    def distances(self, values: Floats) -> tuple[Floats, Bools]:
        """The squared distances of rows (n, d) in the data's units, and which rows have any."""
        scaled = self.scaling.apply(values)
        placed = placeable(values, self.missing) & placeable(scaled, "partial")
        scaled[~placed] = 0
        squared = np.empty((self.k + (self.noise is not None), len(values)))
        for span in spans(len(values), BLOCK_ROWS):
            squared[:, span] = self.clusters.distances(Block.of(Points.of(scaled[span])))
        return squared, placed

    def label(self, values: Floats) -> Labels:
        """O(n k d) time, O(n k) memory."""
        squared, placed = self.distances(values)
        cluster, distance, outlier = self.classify(squared)
        return Labels(
            placed, self.clusters.memberships(squared), cluster, distance, outlier & placed
        )

    def classify(self, squared: Floats) -> tuple[Ints, Floats, Bools]:
        """Each row's cluster, its distance to the nearest center, and whether it is an outlier."""
        cluster = (squared == squared.min(axis=0)).argmax(axis=0)
        cluster[cluster == self.k] = NOISE
        distance = np.sqrt(squared[: self.k].min(axis=0))
        outlier = cluster == NOISE
        if self.training is not None:
            outlier |= distance > self.training.reach[cluster]
        return cluster, distance, outlier
