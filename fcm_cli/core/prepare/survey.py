"""What the steps of a preparation are chosen from: the raw rows, and a sample of them."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from fcm_cli.core.arrays import Floats
from fcm_cli.core.data.dataset import Dataset
from fcm_cli.core.data.rows import Points
from fcm_cli.core.stats.columns import ColumnStatistics
from fcm_cli.core.stats.quantiles import beyond_bulk, bulk, present

T = TypeVar("T")

# Tuned on the 23 labelled tables, golub's genes and the 12 search sets.
ALIKE_DEVIATIONS = 3
MINOR_SHARE = 0.01  # of the variance: a column that holds less outweighs nothing
ALIKE_RANGES = 6


@dataclass(frozen=True)
class Survey:
    """A dataset, and whatever has been found out about it so far."""

    dataset: Dataset
    _findings: dict[object, Any] = field(default_factory=dict)

    @cached_property
    def sample(self) -> Floats:
        """Rows of equal weight, so that no step needs to handle weights."""
        return self.dataset.resample()

    @property
    def extremes(self) -> Floats:
        """The lowest and the highest value of each column among all rows, (2, d)."""
        return np.array([self.dataset.statistics.low, self.dataset.statistics.high])

    def values(self, column: int) -> Floats:
        """A column's values in the sample, without its missing cells."""
        return present(self.sample[:, column])

    def once(self, find: Callable[..., T], *arguments: Hashable) -> T:
        """`find(survey, *arguments)`, worked out only the first time that it is asked for."""
        if (find, arguments) not in self._findings:
            self._findings[find, arguments] = find(self, *arguments)
        found: T = self._findings[find, arguments]
        return found

    def are_alike(self, columns: Sequence[int]) -> bool:
        """Could these columns be in one unit? None may outweigh the rest, and few may vanish."""
        statistics = self.once(_tame_statistics)
        varying = np.array(columns, int)[statistics.varies[list(columns)]]
        if len(varying) < 2:
            return True
        deviations = np.sort(statistics.deviation[varying])
        ranges = np.sort((statistics.high - statistics.low)[varying])
        widest, tenth = deviations[-1], len(ranges) // 10
        is_near = widest < ALIKE_DEVIATIONS * deviations[(len(deviations) - 1) // 2]
        is_minor = widest**2 < MINOR_SHARE * (deviations @ deviations)
        return bool((is_near or is_minor) and ranges[-1 - tenth] < ALIKE_RANGES * ranges[tenth])


def _tame_statistics(survey: Survey) -> ColumnStatistics:
    """Without the far cells, which would make any column stand out."""
    sample, ends = survey.sample, bulk(survey.sample)
    low, high = beyond_bulk(ends, ends[1] - ends[0])
    is_far = (sample < low) | (sample > high)
    return ColumnStatistics.of(
        Points.of(np.where(is_far, np.nan, sample) if is_far.any() else sample)
    )
