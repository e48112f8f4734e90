"""What the steps of a preparation are chosen from: the raw rows, and a sample of them."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from fcm_cli.core.arrays import Floats
from fcm_cli.core.data.dataset import Dataset
from fcm_cli.core.stats.quantiles import present

T = TypeVar("T")

SEVERAL_COLUMNS = 3  # two can agree by chance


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
