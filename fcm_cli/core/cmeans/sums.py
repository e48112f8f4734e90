"""Sums: what rows add to one iteration. Their size does not depend on the number of rows."""

from dataclasses import dataclass, replace

import numpy as np

from fcm_cli.core.arrays import Floats
from fcm_cli.core.data.rows import Block
from fcm_cli.core.limits import ROUNDING

STRIP_ROWS = 500  # tuned with OpenBLAS, on 1,000,000 × 10 blobs


@dataclass(frozen=True)
class Sums:
    """A block's part of E, and the weighted sums from which the next clusters follow."""

    error: float
    mass: Floats  # (k, 1), or (k, d) where cells are missing
    moments: Floats  # (k, d)
    scatter: Floats  # as the shape needs it; empty for spheres

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(
            self.error + other.error,
            self.mass + other.mass,
            self.moments + other.moments,
            self.scatter + other.scatter,
        )

    def __mul__(self, factor: float) -> "Sums":
        return Sums(*(factor * part for part in vars(self).values()))

    def recentered(self, old: Floats, new: Floats) -> "Sums":
        """With the scatter taken about the `new` centers, in place of the `old`."""
        if not self.scatter.size:
            return self
        steps, offsets = old - new, self.moments - self.mass * (old + new) / 2
        if self.scatter.ndim == 2:
            return replace(self, scatter=self.scatter + 2 * steps * offsets)
        half = steps[:, :, None] * offsets[:, None, :]
        return replace(self, scatter=self.scatter + half + half.transpose(0, 2, 1))

    @property
    def could_be_of_rows(self) -> bool:
        """A difference of sums can have a mass or a spread below zero, which no rows have."""
        spreads = np.linalg.eigvalsh(self.scatter) if self.scatter.ndim == 3 else self.scatter
        return all(
            each.min(initial=0) >= -ROUNDING * each.max(initial=0) for each in (self.mass, spreads)
        )


def weighted_moments(weights: Floats, tile: Block) -> tuple[Floats, Floats]:
    """Σ weights and Σ weights · x for each cluster. `weights` is (k, n)."""
    if tile.observed is not None:
        weights *= tile.stretch  # as the distances were, so that E still falls
    both = _products(weights, tile.augmented)
    mass = both[:, -2:-1]
    if tile.observed is not None:
        mass = np.repeat(mass, len(tile.columns), axis=1)
        mass[:, tile.incomplete] = np.dot(weights, tile.seen.T)
    return mass, both[:, :-2]


def _products(left: Floats, right: Floats) -> Floats:
    """left @ right.T, added up strip by strip: BLAS has faster kernels for small matrices."""
    n_strips = left.shape[1] // STRIP_ROWS
    end = n_strips * STRIP_ROWS
    products = left[:, end:] @ right[:, end:].T
    if n_strips:
        lefts, rights = (each[:, :end].reshape(-1, n_strips, STRIP_ROWS) for each in (left, right))
        products += (lefts.transpose(1, 0, 2) @ rights.transpose(1, 2, 0)).sum(axis=0)
    return products
