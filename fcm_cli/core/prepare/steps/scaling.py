"""Between the encoded columns and the space in which distances are measured."""

from dataclasses import dataclass

import numpy as np

from fcm_cli.core.arrays import Bools, Floats
from fcm_cli.core.data.dataset import Dataset
from fcm_cli.core.data.rows import Block, Points
from fcm_cli.core.errors import FcmError, counted
from fcm_cli.core.stats.columns import ColumnStatistics


@dataclass(frozen=True)
class Scaling:
    """x → (x − offset) / spread. Even `none` subtracts an offset, to keep the digits that count."""

    name: str
    offset: Floats  # (d,)
    spread: Floats  # (d,), 0 for a constant column, which the scaled space leaves out

    @classmethod
    def of(cls, dataset: Dataset, name: str) -> "Scaling":
        statistics = dataset.statistics
        ranges = statistics.high - statistics.low
        spreads = {"none": np.ones_like(ranges), "standard": statistics.deviation, "range": ranges}
        return cls.by(dataset, name, spreads[name])

    @classmethod
    def by(cls, dataset: Dataset, name: str, spreads: Floats) -> "Scaling":
        varies = dataset.statistics.varies
        if not varies.any():
            raise FcmError(
                "There is nothing to cluster: only 1 distinct row among "
                f"{counted(dataset.statistics.n_rows, 'row')}.",
                "Choose other features with `columns`.",
            )
        return cls(name, dataset.medians, np.where(varies, spreads, 0.0))

    def box(self, statistics: ColumnStatistics) -> Floats:
        """The lowest and the highest corner of the rows, scaled: (2, d)."""
        return self.apply(np.array([statistics.low, statistics.high]))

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
