"""Seeded samples that depend on the rows' positions or contents, and not on their storage."""

from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from fcm_cli.core.arrays import Floats, Ints, squared_norms
from fcm_cli.core.data.rows import Points
from fcm_cli.core.stats.columns import ColumnStatistics

A = TypeVar("A", Floats, Ints, list[int])


def uniform_by_position(positions: Ints, seed: int) -> Floats:
    """A uniform number in [0, 1) that depends on position and seed alone.

    This is SplitMix64 (Steele, Lea and Flood 2014).
    """
    state = positions.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    state += np.random.SeedSequence(seed).generate_state(1, np.uint64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        state ^= state >> np.uint64(shift)
        state *= np.uint64(factor)
    tickets: Floats = (state >> np.uint64(11)).view(np.int64).astype(float)  # quicker if signed
    return tickets * 2.0**-53


def drawn_evenly(chance: float, seed: int, block: Points) -> list[Floats]:
    """The values of a block's rows, each drawn with `chance`, in a list so that blocks add up."""
    return [block.values[np.flatnonzero(uniform_by_position(block.positions, seed) < chance)]]


def content_keys(values: Floats) -> Ints:
    """A hash of each row's cells."""
    bits = (np.fmin(values, np.inf) + 0.0).view(np.uint64)  # NaN is one value, and −0 is 0
    bits ^= bits >> np.uint64(32)
    bits *= np.random.SeedSequence(0).generate_state(values.shape[1], np.uint64) | np.uint64(1)
    keys: Ints = bits.sum(axis=1).view(np.int64)
    return keys


def numbered_apart(keys: Ints, weights: Floats) -> Ints:
    """Make equal keys distinct by adding 0, 1, 2 and so on, in order of weight."""
    if np.diff(np.sort(keys)).all():
        return keys
    order, apart = np.lexsort((weights, keys)), np.empty_like(keys)
    ordered = keys[order]
    apart[order] = ordered + np.arange(len(keys)) - np.searchsorted(ordered, ordered)
    return apart


def drawn_from(
    statistics: ColumnStatistics, size: float, favour_far: bool, seed: int, block: Points
) -> list[Points]:
    """A block's part of a lightweight coreset (Bachem, Lucic and Krause 2018)."""
    if statistics.n_rows <= size:
        return [block]
    chance = (block.weights / statistics.weight + 1 / statistics.n_rows) / 2
    if favour_far and statistics.varies.any():
        roots = np.sqrt(np.where(statistics.varies, statistics.scatter, np.inf))
        offsets = block.values - statistics.mean
        offsets /= roots
        if statistics.has_missing.any():
            offsets[np.isnan(offsets)] = 0
        chance = (chance + block.weights * squared_norms(offsets) / statistics.varies.sum()) / 2
    chance *= size
    drawn = np.flatnonzero(uniform_by_position(block.positions, seed) < chance)
    weights = block.weights[drawn] / np.minimum(chance[drawn], 1)
    return [Points(block.values[drawn], weights, block.positions[drawn])]


@dataclass(frozen=True)
class DistinctRows:
    """The first `most` distinct rows. A missing cell counts as the value that would fill it."""

    filler: Floats
    most: int
    points: Points

    @classmethod
    def from_points(cls, filler: Floats, most: int, points: Points) -> "DistinctRows":
        """The first `most` distinct rows of one block. `filler` has a value for each column."""
        filled = np.where(np.isnan(points.values), filler, points.values) + 0.0  # −0 becomes 0
        firsts: dict[bytes, int] = {}
        for index, row in enumerate(filled):
            firsts.setdefault(row.tobytes(), index)
            if len(firsts) == most:
                break
        return cls(filler, most, points[np.fromiter(firsts.values(), int)])

    def __add__(self, other: "DistinctRows") -> "DistinctRows":
        return self.from_points(self.filler, self.most, Points.joined([self.points, other.points]))


def evenly_spaced(items: A, most: int) -> A:
    """At most `most` of the items, taken at a regular step."""
    return items[:: -(-len(items) // most)]


def lowest_tickets(positions: Ints, most: int, seed: int) -> Ints:
    """The indices of a random `most` rows or fewer, chosen by position and seed alone."""
    return np.argsort(uniform_by_position(positions, seed))[:most]


def by_weight(weights: Floats, count: int) -> Ints:
    """Systematic resampling: `count` rows at even steps of weight. A heavy row may repeat."""
    ends = np.cumsum(weights)
    rows: Ints = np.searchsorted(ends, (np.arange(count) + 0.5) / count * ends[-1])
    return rows
