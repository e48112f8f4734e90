"""Scaling each row by itself, so that its shape counts and not its level."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from fcm_cli.core.arrays import Floats, squared_norms
from fcm_cli.core.errors import OptionError
from fcm_cli.core.events import Choice, OnEvent
from fcm_cli.core.fields import Fields
from fcm_cli.core.limits import ROUNDING
from fcm_cli.core.options import ROW_SCALES, PrepareOptions
from fcm_cli.core.prepare.profile import SEVERAL_COLUMNS, DataProfile, are_named_alike
from fcm_cli.core.prepare.steps.step import Step
from fcm_cli.core.stats.quantiles import OUTER_SHARE

# Set by hand, so that Iris and the satellite image get no hint, and expression levels do.
LEVEL_SHARE = 0.6


@dataclass(frozen=True)
class RowScale(Step):
    """It has no columns of its own, and works on all that are changed in place."""

    name = "row_scale"
    has_inverse = False

    how: str  # "standard" or "unit"

    @classmethod
    def choose(cls, profile: DataProfile, options: PrepareOptions, free: list[int]) -> list[Self]:
        """Only where it is asked for."""
        if options.row_scale == "none":
            return []
        if len(free) < 2:
            raise OptionError("", "`row_scale` needs at least two numeric columns.")
        return [cls((), options.row_scale)]

    def apply(self, values: Floats) -> Floats:
        """`standard` is that of Mfuzz (Futschik and Carlisle 2005). A flat row becomes missing."""
        counts = (~np.isnan(values)).sum(axis=1, keepdims=True)
        ordered = np.sort(values, axis=1)  # so that column order cannot change a sum's rounding
        sizes = np.fmax.reduce(np.abs(ordered), axis=1, keepdims=True)
        if self.how == "standard":
            means = np.nansum(ordered, axis=1, keepdims=True) / np.maximum(counts, 1)
            values, ordered = values - means, ordered - means
            weights = 1 / np.maximum(counts - 1, 1)
        else:  # a row with missing cells gets the length that it would have had with them
            weights = values.shape[1] / np.maximum(counts, 1)
        lengths = np.sqrt(squared_norms(np.nan_to_num(ordered))[:, None] * weights)
        is_usable = lengths > ROUNDING * sizes
        scaled: Floats = np.divide(
            values, lengths, out=np.full_like(values, np.nan), where=is_usable
        )
        return scaled

    def stored(self, names: Sequence[str]) -> dict[str, object]:
        """Without a column."""
        return {"step": self.name, "name": self.how}

    @classmethod
    def parse(cls, fields: Fields, indices: Mapping[str, int]) -> Self:
        """With its kind."""
        return cls((), fields.choice("name", ROW_SCALES[1:]))


def hint_at_row_scale(alike: Floats, on_event: OnEvent) -> None:
    """Point to this step where the rows' own means hold most of the variance of `alike` columns."""
    whole = alike[~np.isnan(alike).any(axis=1)]
    if whole.shape[1] <= SEVERAL_COLUMNS or len(whole) < 2:
        return
    if whole.mean(axis=1).var() > LEVEL_SHARE * whole.var(axis=0).mean():
        text = "rows differ mostly in their overall level; scale each to cluster their shapes"
        on_event(Choice("hint", text, "row_scale=standard"))


def hint_at_zeros(profile: DataProfile, columns: list[int], on_event: OnEvent) -> None:
    """Point to `na` where a series of measurements has piles of zeros, with no values near them."""
    lowest = profile.dataset.statistics.low[columns]
    if len(columns) <= SEVERAL_COLUMNS or (lowest < 0).any() or np.median(lowest) > 0:
        return
    cells = profile.sample[:, columns]
    next_lowest = np.where(cells > 0, cells, np.inf).min(axis=0)
    # Among counts, the value next to 0 is common too.
    is_apart = ((cells == 0).mean(axis=0) > OUTER_SHARE) & ((cells == next_lowest).sum(axis=0) == 1)
    if 2 * is_apart.sum() > len(columns) and are_named_alike(profile, columns):
        text = "most columns have a pile of zeros, which may mean that nothing was detected"
        on_event(Choice("hint", text, "na=0 row_scale=standard"))
