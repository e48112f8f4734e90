"""Round clusters (Bezdek 1981), with partial distances for missing cells (Dixon 1979)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from fcm_cli.core.arrays import CACHE_CELLS, Floats, spans, squared_norms
from fcm_cli.core.cmeans.clusters import Clusters
from fcm_cli.core.cmeans.sample import Sample
from fcm_cli.core.data.rows import Block
from fcm_cli.core.fields import Fields

# The product errs by about 1e-16 ‖x‖², so above this share of ‖x‖² it keeps nine digits.
TRUSTED_SHARE = 1e-7
ROUGH_FLOOR = 1e-11  # of the largest ‖x‖², so that it holds at any scale


@dataclass(frozen=True)
class Spheres(Clusters):
    """A row belongs most to the center that is nearest."""

    shape = "sphere"
    is_round = True
    search_stages = ("m", "fuzzy", "swap", "restart", "polish")

    @classmethod
    def start(cls, sample: Sample, known: Sequence[Clusters], seed: int, explore: bool) -> Clusters:
        """The first of the `known` solutions, as it is: they are spheres already."""
        return known[0]

    @classmethod
    def parse(cls, fields: Fields, centers: Floats, m: float, noise: float | None) -> Self:
        """Spheres store nothing more."""
        return cls(centers, m, noise)

    def _write_distances(self, block: Block, squared: Floats) -> None:
        augmented = np.empty((len(self), len(block.augmented)), squared.dtype)
        augmented[:, :-2], augmented[:, -1] = -2 * self.centers, 1
        if block.observed is None:
            augmented[:, -2] = squared_norms(self.centers)
            np.matmul(augmented, block.augmented, out=squared)
        else:
            augmented[:, -2] = squared_norms(np.delete(self.centers, block.incomplete, axis=1))
            np.matmul(augmented, block.augmented, out=squared)
            squares = self.centers[:, block.incomplete] ** 2
            squared += np.dot(squares.astype(squared.dtype), block.seen)
        if block.is_rough:
            if self.m > 1:  # rounding must leave no distance at 0 or below
                squared.clip(ROUGH_FLOOR * block.largest_norm, np.inf, out=squared)
        elif squared.min() <= TRUSTED_SHARE * block.largest_norm:
            self._subtract_where_inexact(block, squared)
        if block.observed is not None:
            squared *= block.stretch

    def _subtract_where_inexact(self, block: Block, squared: Floats) -> None:
        inexact = np.flatnonzero(squared <= TRUSTED_SHARE * block.augmented[-1])
        for span in spans(len(inexact), CACHE_CELLS // len(block.columns)):
            center, row = np.divmod(inexact[span], len(block))
            offsets = block.columns[:, row].T - self.centers[center]
            if block.observed is not None:
                offsets *= block.observed[:, row].T
            squared[center, row] = squared_norms(offsets)


def squared_distances(places: Floats, block: Block) -> Floats:
    """From each of `places`, (k, d), to each row: (k, n)."""
    return Spheres(places).distances(block)
