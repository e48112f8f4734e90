"""A category as one indicator for each level."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fcm_cli.core.arrays import Floats, Ints
from fcm_cli.core.data.levels import level_number

OTHER = "(other)"

# Set by hand: a rarer level says little about any cluster, and each costs a column.
RARE_SHARE = 0.01
MOST_LEVELS = 50


@dataclass(frozen=True)
class Category:
    levels: tuple[str, ...]
    rare: tuple[str, ...] = ()  # these share one more indicator

    @classmethod
    def of(cls, weights: Mapping[str, float]) -> "Category":
        ranked = sorted(weights, key=lambda level: (-weights[level], level))
        least = min(RARE_SHARE * sum(weights.values()), weights[ranked[0]] / 10)
        common = [level for level in ranked[:MOST_LEVELS] if weights[level] >= least]
        if len(ranked) == len(common) + 1:
            common = ranked  # one level alone keeps its name
        return cls(tuple(sorted(common)), tuple(sorted(ranked[len(common) :])))

    @property
    def names(self) -> tuple[str, ...]:
        """Of the indicators."""
        return (*self.levels, OTHER) if self.rare else self.levels

    def indicator_of(self, numbers: Floats) -> Ints:
        """For each cell; −1 for a missing one, and for a level that training never saw."""
        known, indicators = self._lookup
        places = np.minimum(np.searchsorted(known, numbers), len(known) - 1)
        return np.where(known[places] == numbers, indicators[places], -1)

    def write_indicators(self, numbers: Floats, out: Floats) -> None:
        indicator = self.indicator_of(numbers)
        np.equal(indicator[:, None], np.arange(out.shape[1]), out=out, casting="unsafe")
        out[indicator < 0] = np.nan

    @cached_property
    def _lookup(self) -> tuple[Floats, Ints]:
        numbers = np.array([level_number(level) for level in (*self.levels, *self.rare)])
        order = np.argsort(numbers)
        return numbers[order], np.minimum(order, len(self.levels))
