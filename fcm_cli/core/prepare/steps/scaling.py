"""Between the encoded columns and the space in which distances are measured."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fcm_cli.core.arrays import Bools, Floats
from fcm_cli.core.data.dataset import Dataset
from fcm_cli.core.data.rows import Block, Points
from fcm_cli.core.errors import FcmError, counted, listed
from fcm_cli.core.events import Choice, OnEvent
from fcm_cli.core.fields import Fields
from fcm_cli.core.limits import MIN_MAGNITUDE
from fcm_cli.core.options import SCALES
from fcm_cli.core.prepare.encoding import Encoding
from fcm_cli.core.prepare.profile import DataProfile, share_a_unit
from fcm_cli.core.stats.columns import ColumnStatistics
from fcm_cli.core.stats.quantiles import bulk, present
from fcm_cli.core.stats.valleys import runs_between_breaks

# Tuned on the 23 labelled tables and the 12 search sets.
CLEAR_PARTING = 2.5  # breaks count if the deviation is this many times that of any run between them


@dataclass(frozen=True)
class Scaling:
    """x → (x − offset) / spread. Even `none` subtracts an offset, to keep the digits that count."""

    name: str
    offset: Floats  # (d,)
    spread: Floats  # (d,), 0 for a constant column, which the scaled space leaves out

    @classmethod
    def choose(
        cls, encoded: Dataset, encoding: Encoding, name: str, one_unit: bool, on_event: OnEvent
    ) -> "Scaling":
        """Columns in `one_unit` keep their scale, and any others each weigh the same."""
        if name == "auto" and one_unit:
            on_event(Choice("scale", "none, as the columns seem to share a unit", "scale"))
            return cls.from_name(encoded, "none")
        if name not in ("auto", "standard"):
            return cls.from_name(encoded, name)
        spreads = _deviations_by_feature(encoded, encoding)
        if name == "auto":
            text = "standard, so that each column weighs the same"
            if parted := _fit_to_columns(spreads, encoded, encoding):
                text += f"; {listed(parted)} by the spread within groups"
            on_event(Choice("scale", text, "scale"))
        return cls.by(encoded, "standard", spreads)

    @classmethod
    def by_band(cls, image: Dataset, on_event: OnEvent) -> "Scaling":
        """Each band weighs the same, except that a picture's colours keep their common scale."""
        _, group, sizes = np.unique(image.band_groups, return_inverse=True, return_counts=True)
        if len(sizes) == 1:
            if sizes[0] > 1:
                on_event(Choice("scale", "none, as a picture's colours share a scale", "scale"))
            return cls.from_name(image, "none")
        on_event(Choice("scale", "standard, so that each band weighs the same", "scale"))
        spreads = np.sqrt(np.bincount(group, image.statistics.deviation**2) / sizes)
        return cls.by(image, "standard", spreads[group])

    @classmethod
    def parse(cls, fields: Fields, n_columns: int) -> Self:
        """From a model file."""
        spread = fields.array("spread", n_columns, low=0)
        if not spread.any() or np.any((spread > 0) & (spread < MIN_MAGNITUDE)):
            raise fields.damaged(
                f"'scaling.spread' must be at least {MIN_MAGNITUDE:g} for some column"
            )
        return cls(fields.choice("name", SCALES[1:]), fields.array("offset", n_columns), spread)

    @classmethod
    def from_name(cls, dataset: Dataset, name: str) -> "Scaling":
        """The named scale: `none`, `standard` or `range`, for every column alike."""
        statistics = dataset.statistics
        ranges = statistics.high - statistics.low
        spreads = {"none": np.ones_like(ranges), "standard": statistics.deviation, "range": ranges}
        return cls.by(dataset, name, spreads[name])

    @classmethod
    def by(cls, dataset: Dataset, name: str, spreads: Floats) -> "Scaling":
        """About the medians, with these spreads. A table of constant columns is refused."""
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
        """Which columns are in the scaled space."""
        return self.spread > 0

    def apply(self, values: Floats) -> Floats:
        """Scale the last axis, and drop its constant columns."""
        used = slice(None) if self.used.all() else self.used
        scaled: Floats = values[..., used] - self.offset[used]
        scaled /= self.spread[used]
        return scaled

    def undo(self, scaled: Floats) -> Floats:
        """The inverse of `apply`, with the constant columns put back."""
        values = np.tile(self.offset, (len(scaled), 1))
        values[:, self.used] += scaled * self.spread[self.used]
        return values

    def points(self, points: Points) -> Points:
        """The rows scaled, with their weights and positions."""
        return points.with_values(self.apply(points.values))

    def block(self, points: Points) -> Block:
        """The rows scaled, and laid out for the loop."""
        return Block.from_points(self.points(points))


def keeps_its_scale(profile: DataProfile, encoding: Encoding) -> bool:
    """Are all the encoded columns in one unit?"""
    if encoding.expansions:
        return len(encoding.expansions) == 1 and not encoding.measures and not encoding.categories
    if encoding.row_scale != "none":
        return True
    some_are_transformed = 0 < len(encoding.transforms) < profile.dataset.statistics.varies.sum()
    return share_a_unit(profile, encoding.measures) and not some_are_transformed


def _deviations_by_feature(encoded: Dataset, encoding: Encoding) -> Floats:
    """The columns that one feature has become share a deviation."""
    spreads = encoded.statistics.deviation
    for step, outputs in encoding.expansions:
        spreads[outputs] = np.sqrt(step.scale_variance(float(np.sum(spreads[outputs] ** 2))))
    return spreads


def _fit_to_columns(spreads: Floats, encoded: Dataset, encoding: Encoding) -> list[str]:
    """Mend `spreads` where a deviation misleads, and name the columns that breaks part."""
    statistics, sample, parted = encoded.statistics, encoded.even_sample, []
    ends = bulk(sample)
    for index in np.flatnonzero(statistics.varies[: len(encoding.measures)]):
        values = present(sample[:, index])
        low, high = ends[:, index]
        if low == high or len(np.unique(values)) <= 2:
            # A flag is scaled as a category is.
            spreads[index] = (statistics.high[index] - statistics.low[index]) / 2
            continue
        widest = runs_between_breaks(values)[1].max()
        if CLEAR_PARTING * widest < values.std():
            spreads[index] = widest
            parted.append(encoded.columns[index])
    return parted
