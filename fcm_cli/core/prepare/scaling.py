"""Between the data's units and the space in which distances are measured."""

from dataclasses import dataclass

import numpy as np

from fcm_cli.core.arrays import Bools, Floats
from fcm_cli.core.data.rows import Block, Points


@dataclass(frozen=True)
class Scaling:
    """x → (x − offset) / spread. Even `none` subtracts an offset, to keep the digits that count."""

    name: str
    offset: Floats  # (d,)
    spread: Floats  # (d,), 0 for a constant column, which the scaled space leaves out

    @property
    def used(self) -> Bools:
        return self.spread > 0

    def apply(self, values: Floats) -> Floats:
        used = slice(None) if self.used.all() else self.used
        scaled: Floats = values[..., used] - self.offset[used]
        scaled /= self.spread[used]
        return scaled

    def undo(self, scaled: Floats) -> Floats:
        values = np.tile(self.offset, (len(scaled), 1))
        values[:, self.used] += scaled * self.spread[self.used]
        return values

    def points(self, points: Points) -> Points:
        return points.with_values(self.apply(points.values))

    def block(self, points: Points) -> Block:
        return Block.of(self.points(points))
