"""One row of the table of figures, and which rows tell the clusters apart."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fcm_cli.core.arrays import Floats
from fcm_cli.core.prepare.steps.ranks import Rank
from fcm_cli.report.words import figure, percent

DIFFERS, NOTABLE = 0.2, 0.4  # in deviations from the mean of all rows


@dataclass(frozen=True)
class Measure:
    """A number's mean or a level's share, in each cluster and then in all rows."""

    name: str
    means: Floats  # (k + 1,); NaN where there is none
    scores: Floats  # (k,), in deviations from all rows; each has the sign of its mean's difference
    spread: float | None  # sets how many digits are shown; None for a share
    is_signed: bool = True  # a cycle is neither high nor low
    rank: Rank | None = None

    def value(self, cluster: int) -> float | None:
        """The mean in a cluster; for −1, in all rows."""
        return None if np.isnan(self.means[cluster]) else float(self.means[cluster])

    def note(self, cluster: int) -> str:
        """For a rank, the level that its mean is nearest to."""
        value = self.value(cluster)
        return f"near {self.rank.nearest_level(value)}" if self.rank and value is not None else ""

    def text(self, cluster: int) -> str:
        """The mean in a cluster, as it is shown everywhere."""
        if (value := self.value(cluster)) is None:
            return "-"
        if self.spread is None:
            return percent(value)
        apart = np.nanmax(self.means) - np.nanmin(self.means)
        # One wild value must not round the clusters together.
        return figure(value, np.clip(apart or self.spread, self.spread / 1000, self.spread))


def most_telling(scores: Floats, shares: Sequence[float]) -> list[int]:
    """The columns of `scores` that differ: each cluster's strongest, then the rest by η²."""
    strengths = np.abs(scores)
    is_strongest = np.isin(np.arange(scores.shape[1]), strengths.argmax(axis=1))
    order = np.lexsort([-np.asarray(shares) @ scores**2, ~is_strongest])
    return [int(column) for column in order[strengths.max(axis=0)[order] >= DIFFERS]]
