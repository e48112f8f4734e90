"""One row of the table of figures, and which rows tell the clusters apart."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fcm_cli.core.arrays import Bools, Floats
from fcm_cli.core.prepare.steps.ranks import Rank
from fcm_cli.report.words import figure, percent

DIFFERS, NOTABLE = 0.2, 0.4  # in deviations from the mean of all rows
MOSTLY_KNOWN = 0.8  # of a cluster's rows; a figure of fewer gives its base
FEWEST_KNOWN = 5  # cells; a figure that needs a base, and has fewer, is left out


@dataclass(frozen=True)
class Base:
    """The cells that one column's figures rest on, in each cluster and then in all."""

    known: Floats  # (k + 1,)
    rows: Floats

    @classmethod
    def of(cls, known: Floats, sizes: Sequence[int]) -> "Base":
        """From the counts in each cluster."""
        return cls(np.append(known, known.sum()), np.append(sizes, sum(sizes)))

    @property
    def is_partial(self) -> Bools:
        """Where a figure must give its base."""
        return self.known < MOSTLY_KNOWN * self.rows

    @property
    def is_too_small(self) -> Bools:
        """Where a figure is left out."""
        return self.is_partial & (self.known < FEWEST_KNOWN)

    def text(self, cluster: int) -> str:
        """Such as "12 of 300 known"; empty where nearly all are."""
        counts = f"{self.known[cluster]:,.0f} of {self.rows[cluster]:,.0f}"
        return f"{counts} known" if self.is_partial[cluster] else ""


@dataclass(frozen=True)
class Measure:
    """A number's mean or a level's share, in each cluster and then in all rows."""

    name: str
    means: Floats  # (k + 1,); NaN where there is none
    scores: Floats  # (k,), in deviations from all rows; each has the sign of its mean's difference
    spread: float | None  # sets how many digits are shown; None for a share
    is_signed: bool = True  # a cycle is neither high nor low
    rank: Rank | None = None
    base: Base | None = None  # centers have none

    def value(self, cluster: int) -> float | None:
        """The mean in a cluster; for −1, in all rows."""
        return None if np.isnan(self.means[cluster]) else float(self.means[cluster])

    def note(self, cluster: int) -> str:
        """For a rank, the level that its mean is nearest to; and the base, if many are missing."""
        value = self.value(cluster)
        level = f"near {self.rank.nearest_level(value)}" if self.rank and value is not None else ""
        return ", ".join(filter(None, [level, self.base.text(cluster) if self.base else ""]))

    def brief(self, cluster: int) -> str:
        """For a narrow cell: the mean with any base, as in "4.2 (of 12)"."""
        if self.value(cluster) is None or not (self.base and self.base.is_partial[cluster]):
            return self.text(cluster)
        return f"{self.text(cluster)} (of {self.base.known[cluster]:,.0f})"

    def noted(self, cluster: int) -> str:
        """The mean with any note, as in "4.2, 12 of 300 known"."""
        return ", ".join(filter(None, (self.text(cluster), self.note(cluster))))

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
