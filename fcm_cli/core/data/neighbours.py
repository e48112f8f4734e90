"""The neighbours of a pixel or a point, and sums over them. docs/images.md gives the method.

Arrays are (columns, rows), and have only the rows that count.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from fcm_cli.core.arrays import Bools, Floats, Ints, as_slice

NEAREST = 8  # as many as a pixel has
RADIUS_STEPS = 2 * np.sqrt(2)  # the `neighbour_radius` of a square grid

Values = NDArray[Any]  # in single or double precision, which the sums keep


class Neighbours(Protocol):
    """Who lies next to each row."""

    def averaged(self, memberships: Floats, rounds: int) -> Floats:
        """Each row's plain mean over itself and its neighbours, so many times."""

    def votes(self, values: Values) -> Values:
        """The sum over each row's neighbours, weighted by nearness. A full set weighs 1."""


def nearness(steps: Floats) -> Floats:
    """The weight of a neighbour so many steps away: 0.61 at one, and 0.14 at two."""
    return np.exp(-(steps**2) / 2)


@dataclass(frozen=True)
class GridNeighbours:
    """The other pixels in a 3 × 3 (× 3) window."""

    has_data: Bools  # in the grid's shape
    steps: Floats  # a pixel's sides, over its shortest one

    def averaged(self, memberships: Floats, rounds: int) -> Floats:
        """See `Neighbours`."""
        for _ in range(rounds):
            memberships = _summing_to_one(self._window_sums(memberships, [1] * len(self.steps)))
        return memberships

    def votes(self, values: Values) -> Values:
        """See `Neighbours`."""
        weights = nearness(self.steps)
        sums = self._window_sums(values, weights.tolist())
        sums -= values
        sums /= float(np.prod(1 + 2 * weights) - 1) or 1
        return sums

    @cached_property
    def _places(self) -> Ints | slice:
        return as_slice(np.flatnonzero(self.has_data))

    def _window_sums(self, values: Values, weights: Sequence[float]) -> Values:
        """Axis by axis, where `weights` are those of the two pixels on either side."""
        sums = np.zeros((len(values), *self.has_data.shape), values.dtype)
        rows = sums.reshape(len(values), -1)
        rows[:, self._places] = values
        for axis, weight in enumerate(weights, 1):
            lines = np.moveaxis(sums, axis, 0)
            beside = weight * lines
            lines[1:] += beside[:-1]
            lines[:-1] += beside[1:]
        return rows[:, self._places]


class PointNeighbours:
    """The rows at each point's nearest other places, within a radius. A place counts once."""

    def __init__(self, coordinates: Floats, radius: float) -> None:
        from scipy.sparse import csr_array

        # Sorted, so that ties between neighbours do not follow the order of the rows.
        places, self._place_of = np.unique(coordinates, axis=0, return_inverse=True)
        distances, others = _nearest(places)
        is_near = (distances > 0) & (distances <= radius)
        weights = nearness(RADIUS_STEPS * distances[is_near] / radius)
        pairs = np.nonzero(is_near)[0], others[is_near]
        self._weights = csr_array((weights, pairs), shape=(len(places), len(places)))

    def averaged(self, memberships: Floats, rounds: int) -> Floats:
        """See `Neighbours`. Rows at one place become alike."""
        shares, is_near = self._by_place(memberships), self._weights > 0
        for _ in range(rounds):
            shares = _summing_to_one(shares + shares @ is_near.T)
        return shares[:, self._place_of]

    def votes(self, values: Values) -> Values:
        """See `Neighbours`. Where points are denser than usual, they still weigh 1 in all."""
        full_set = (1 + 2 * nearness(np.ones(1))) ** 2 - 1
        sums = self._by_place(values) @ self._weights.T
        sums /= np.maximum(self._weights.sum(axis=1), full_set)
        return np.asarray(sums[:, self._place_of], values.dtype)

    def _by_place(self, values: Values) -> Floats:
        sums = np.array([np.bincount(self._place_of, each) for each in values])
        return sums / np.bincount(self._place_of)


def neighbour_means(neighbours: Neighbours, values: Floats) -> Floats:
    """Weighted by nearness. Missing cells are skipped, and a mean of none is NaN."""
    sums, weights = map(neighbours.votes, (np.nan_to_num(values), 1.0 * ~np.isnan(values)))
    means: Floats = np.divide(sums, weights, out=np.full(sums.shape, np.nan), where=weights > 0)
    return means


def neighbour_radius(coordinates: Floats) -> float:
    """Twice the usual distance to the last of a point's nearest others."""
    places = np.unique(coordinates[~np.isnan(coordinates).any(axis=1)], axis=0)
    return 2 * float(np.median(_nearest(places)[0][:, -1])) if len(places) else 0.0


def _nearest(places: Floats) -> tuple[Floats, Ints]:
    """Distances and indices, with each place itself first."""
    from scipy.spatial import KDTree

    found = KDTree(places).query(places, range(1, min(NEAREST + 1, len(places)) + 1))
    return found[0], found[1]


def _summing_to_one(sums: Floats) -> Floats:
    shares: Floats = sums / sums.sum(axis=0)
    return shares
