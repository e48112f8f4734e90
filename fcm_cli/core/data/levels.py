"""The levels of categories. In rows, a level is a number that depends on its text alone.

So separate workers give a level the same number, and the table is read only once.
"""

import hashlib
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from fcm_cli.core.arrays import Floats
from fcm_cli.core.data.rows import Points
from fcm_cli.core.errors import FcmError
from fcm_cli.core.limits import MAX_LEVELS

Order = tuple[str, ...]  # levels from the lowest, whose rank is 1
UNRANKED = 0.0  # stands for a level that is not in its column's order


def level_number(text: str) -> float:
    """48 bits of a hash. Letter case does not count, nor how Unicode composes a letter."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    digest = hashlib.blake2b(folded.encode(errors="replace"), digest_size=6).digest()
    return float(int.from_bytes(digest))


def ranks_of(numbers: Floats, order: Order) -> Floats:
    """From the numbers of levels to their ranks. A missing cell stays missing."""
    known = np.array([level_number(level) for level in order])
    sorter = np.argsort(known)
    places = sorter[np.minimum(np.searchsorted(known, numbers, sorter=sorter), len(order) - 1)]
    ranks = np.where(known[places] == numbers, places + 1, UNRANKED)
    return np.where(np.isnan(numbers), np.nan, ranks)


@dataclass(frozen=True)
class LevelWeights:
    """For each category, by its name: the weight of each level."""

    weights: dict[str, dict[float, float]]
    names: Mapping[tuple[str, float], str]

    def __post_init__(self) -> None:
        for name, levels in self.weights.items():
            if len(levels) > MAX_LEVELS:
                raise too_many_levels(name)

    @classmethod
    def from_points(cls, categories: Mapping[str, int], points: Points) -> "LevelWeights":
        """The weights in one block. `categories` gives each category's column index."""
        weights, is_weighted = {}, (points.weights != 1).any()
        for name, column in categories.items():
            seen = ~np.isnan(cells := points.values[:, column])
            levels, sums = np.unique(cells[seen], return_counts=True)
            if is_weighted:  # this takes three times as long
                sums = np.bincount(np.searchsorted(levels, cells[seen]), points.weights[seen])
            weights[name] = dict(zip(levels.tolist(), sums.tolist(), strict=True))
        return cls(weights, points.notes.level_names)

    def __add__(self, other: "LevelWeights") -> "LevelWeights":
        weights = {}
        for name, own in self.weights.items():
            theirs = other.weights[name]
            weights[name] = own | {level: own.get(level, 0) + w for level, w in theirs.items()}
        return LevelWeights(weights, {**other.names, **self.names})

    def by_text(self, category: str) -> dict[str, float]:
        """The weight of each level of a category, under the level's text."""
        return {
            self.names[category, level]: weight for level, weight in self.weights[category].items()
        }


def too_many_levels(column: str) -> FcmError:
    """The error for a category with more than `MAX_LEVELS` levels."""
    return FcmError(
        f"Column '{column}' has more than the limit of {MAX_LEVELS:,} levels, "
        "so it names rows and is not a category.",
        "Leave it out with `exclude`.",
    )
