"""A category whose levels have an order, as the numbers 1 to L."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from fcm_cli.core.arrays import Bools, Floats
from fcm_cli.core.data.levels import UNRANKED, Order
from fcm_cli.core.errors import listed
from fcm_cli.core.events import Choice
from fcm_cli.core.fields import Fields
from fcm_cli.core.options import PrepareOptions
from fcm_cli.core.prepare.profile import DataProfile
from fcm_cli.core.prepare.steps.step import Step, stored_column


@dataclass(frozen=True)
class Rank(Step):
    """The reader gives its raw cells as ranks, so that scaling sees what numbers would show."""

    name = "rank"
    unfamiliar_cell = "a level that is not in its order, read as a missing cell"

    levels: Order

    @classmethod
    def choose(cls, profile: DataProfile, options: PrepareOptions, free: list[int]) -> list[Self]:
        """One for each feature that was read as ranks."""
        return [cls((index,), levels) for index, levels in profile.dataset.ranks.items()]

    def apply(self, values: Floats) -> Floats:
        """A level without a rank is a missing cell."""
        return np.where(self.unfamiliar(values), np.nan, values)

    def unfamiliar(self, values: Floats) -> Bools:
        """Levels that are not in the order."""
        return np.asarray(values == UNRANKED)

    def nearest_level(self, rank: float) -> str:
        """For a mean or a center."""
        return self.levels[int(np.clip(round(rank), 1, len(self.levels))) - 1]

    @classmethod
    def announcements(cls, steps: Sequence[Self], names: Sequence[str]) -> list[Choice]:
        """A line for each order."""
        columns: dict[Order, list[str]] = {}
        for step in steps:
            columns.setdefault(step.levels, []).append(names[step.columns[0]])
        return [
            Choice(
                "ranks",
                f"{listed(own)}, from 1 ({order[0]}) to {len(order)} ({order[-1]})",
                "order",
            )
            for order, own in columns.items()
        ]

    @classmethod
    def parse(cls, fields: Fields, indices: Mapping[str, int]) -> Self:
        """With its levels, from the lowest."""
        return cls((stored_column(fields, indices),), fields.names("levels"))
