"""A category as one indicator for each level."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np

from fcm_cli.core.arrays import Bools, Floats, Ints
from fcm_cli.core.data.levels import LevelWeights, level_number
from fcm_cli.core.errors import FcmError, listed
from fcm_cli.core.events import Choice
from fcm_cli.core.fields import Fields
from fcm_cli.core.limits import MAX_COLUMNS
from fcm_cli.core.options import PrepareOptions
from fcm_cli.core.prepare.profile import DataProfile
from fcm_cli.core.prepare.steps.step import Step, stored_column

OTHER = "(other)"

# Set by hand: a rarer level says little about any cluster, and each costs a column.
RARE_SHARE = 0.01
UNPOOLED_LEVELS = 50


@dataclass(frozen=True)
class Category(Step):
    """Its raw cells are the numbers of levels, and its centers are their shares."""

    name = "category"
    in_place = has_inverse = False
    unfamiliar_cell = "a level that training never saw, read as a missing cell"

    levels: tuple[str, ...]
    rare: tuple[str, ...] = ()  # these share one more indicator

    @classmethod
    def choose(cls, profile: DataProfile, options: PrepareOptions, free: list[int]) -> list[Self]:
        """One for each feature that was read as levels."""
        dataset = profile.dataset
        categories = [index for index in dataset.categories if index in free]
        if not categories:
            return []
        levels = profile.once(level_weights)
        steps = [
            cls.from_weights(index, levels.by_text(dataset.columns[index])) for index in categories
        ]
        if len(dataset.columns) + sum(len(step.names) - 1 for step in steps) > MAX_COLUMNS:
            problem = f"With one for each level, there are over {MAX_COLUMNS:,} columns, the limit."
            raise FcmError(problem, "Choose fewer `columns`.")
        return steps

    @classmethod
    def from_weights(cls, column: int, weights: Mapping[str, float]) -> Self:
        """From the weight of each level. The rare ones are pooled."""
        ranked = sorted(weights, key=lambda level: (-weights[level], level))
        least = min(RARE_SHARE * sum(weights.values()), weights[ranked[0]] / 10)
        common = [level for level in ranked[:UNPOOLED_LEVELS] if weights[level] >= least]
        if len(ranked) == len(common) + 1:
            common = ranked  # one level alone keeps its name
        return cls((column,), tuple(sorted(common)), tuple(sorted(ranked[len(common) :])))

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the indicators."""
        return (*self.levels, OTHER) if self.rare else self.levels

    def levels_of(self, indicators: Iterable[int]) -> tuple[str, ...]:
        """The levels that these indicators stand for."""
        groups = [*((level,) for level in self.levels), self.rare]
        return tuple(level for at in indicators for level in groups[at])

    def indicator_of(self, numbers: Floats) -> Ints:
        """Each cell's indicator; −1 for a missing cell, and for a level that training never saw."""
        indicators = np.isin(numbers, self._numbers[len(self.levels) :]) * len(self.names) - 1
        for count, number in enumerate(self._numbers[: len(self.levels)], 1):
            indicators += count * (numbers == number)  # far quicker than a binary search
        return indicators

    def apply(self, values: Floats) -> Floats:
        """A row without a known level lacks every indicator."""
        indicator = self.indicator_of(values[:, 0])
        indicators: Floats = (np.arange(len(self.names))[:, None] == indicator).T.astype(float)
        indicators[indicator < 0] = np.nan
        return indicators

    def unfamiliar(self, values: Floats) -> Bools:
        """Levels that training never saw."""
        return (self.indicator_of(values) < 0) & ~np.isnan(values)

    def new_columns(self, names: Sequence[str]) -> list[str]:
        """Such as `plan=basic`."""
        return [f"{names[self.columns[0]]}={level}" for level in self.names]

    def scale_variance(self, variance: float) -> float:
        """The variance if all levels were equally common, so that rare ones do not lie far out."""
        return 1 - 1 / max(len(self.names), 2)

    @classmethod
    def announcements(cls, steps: Sequence[Self], names: Sequence[str]) -> list[Choice]:
        """Each category's number of levels."""
        texts = [
            f"{names[step.columns[0]]} ({len(step.levels)}"
            + (f", and {len(step.rare):,} rare ones pooled)" if step.rare else ")")
            for step in steps
        ]
        return [Choice("levels", listed(texts), "columns", texts)]

    @classmethod
    def parse(cls, fields: Fields, indices: Mapping[str, int]) -> Self:
        """With its levels, and the rare ones."""
        return cls((stored_column(fields, indices),), fields.names("levels"), fields.texts("rare"))

    @cached_property
    def _numbers(self) -> Floats:
        return np.array([level_number(level) for level in (*self.levels, *self.rare)])


def level_weights(profile: DataProfile) -> LevelWeights:
    """The weight of every level of every category, among all rows."""
    dataset = profile.dataset
    by_name = {dataset.columns[index]: index for index in dataset.categories}
    return dataset.rows.reduce(partial(LevelWeights.from_points, by_name))
