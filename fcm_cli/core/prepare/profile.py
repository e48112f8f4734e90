"""What the steps are chosen from: the raw rows, a sample, and which columns share a unit."""

import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from fcm_cli.core.arrays import Floats
from fcm_cli.core.data.dataset import Dataset
from fcm_cli.core.data.names import is_numbered_series, words_of
from fcm_cli.core.data.rows import Points
from fcm_cli.core.stats.columns import ColumnStatistics
from fcm_cli.core.stats.quantiles import beyond_bulk, bulk, present

T = TypeVar("T")

SEVERAL_COLUMNS = 3  # two can agree by chance

# Names are matched as lower-case words.
LENGTH = re.compile(r".*(length|width|height|depth|breadth|diameter|thickness).*")
AXIS = re.compile(r"(.* )?([xyz]|easting|northing)( .*)?")
COLOUR = re.compile(r"[rgb]|red|green|blue")
UNIT = re.compile(r"[nµumck]?m|in|ft|[mk]?g|lbs?|m?[lsv]|min|h|k?hz|db|kwh?|pp[mb]|pct|usd|eur|gbp")
COMPONENT = re.compile(r"(pca?|(principal )?comp(onent)?|dim|umap|t ?sne) ?\d+")

# Tuned on the 23 labelled tables and the 12 search sets.
ALIKE_SPREADS = 3  # times the median one, up or down

# Set by hand.
MANY_COLUMNS = 10  # the spreads of this many do not agree by chance
NEARLY_ZERO = 0.05


@dataclass(frozen=True)
class DataProfile:
    """A dataset, and whatever has been found out about it so far."""

    dataset: Dataset
    _findings: dict[object, Any] = field(default_factory=dict)

    @property
    def sample(self) -> Floats:
        """Rows of equal weight, so that no step needs to handle weights."""
        return self.dataset.even_sample

    @property
    def extremes(self) -> Floats:
        """The lowest and the highest value of each column among all rows, (2, d)."""
        return np.array([self.dataset.statistics.low, self.dataset.statistics.high])

    def values(self, column: int) -> Floats:
        """A column's values in the sample, without its missing cells."""
        return present(self.sample[:, column])

    def once(self, find: Callable[..., T], *arguments: Hashable) -> T:
        """`find(profile, *arguments)`, worked out only the first time that it is asked for."""
        if (find, arguments) not in self._findings:
            self._findings[find, arguments] = find(self, *arguments)
        found: T = self._findings[find, arguments]
        return found


def share_a_unit(profile: DataProfile, columns: Sequence[int]) -> bool:
    """Are their spreads alike, and do their names or number say so too? Spreads agree by chance."""
    varying = _varying(profile, columns)
    if len(varying) < 2 or are_components(profile, varying):
        return True
    has_other_evidence = len(varying) >= MANY_COLUMNS or are_named_alike(profile, varying)
    return has_other_evidence and _have_alike_spreads(profile, varying)


def are_named_alike(profile: DataProfile, columns: Sequence[int]) -> bool:
    """Are they a numbered series, all lengths, axes or colours, or do they end in one unit?"""
    names = [words_of(profile.dataset.columns[index]) for index in columns]
    if is_numbered_series(names):
        return True
    [ending, *others] = {name.rpartition(" ")[2] for name in names}
    if not others and UNIT.fullmatch(ending):
        return True
    return any(all(map(kind.fullmatch, names)) for kind in (LENGTH, AXIS, COLOUR))


def are_components(profile: DataProfile, columns: Sequence[int]) -> bool:
    """Are they principal components: named so, or uncorrelated and centred beyond chance?"""
    varying, statistics = _varying(profile, columns), profile.dataset.statistics
    if len(varying) < 2:
        return False
    if all(COMPONENT.fullmatch(words_of(profile.dataset.columns[index])) for index in varying):
        return True
    standard_errors = statistics.deviation[varying] / np.sqrt(statistics.n_rows)
    if (np.abs(statistics.mean[varying]) > NEARLY_ZERO * standard_errors).any():
        return False
    some = varying[:MANY_COLUMNS]
    scores = profile.sample[:, some] / statistics.deviation[some]
    correlations = np.triu(scores.T @ scores / len(scores), 1)
    return bool((np.abs(correlations) < NEARLY_ZERO).all())


def _varying(profile: DataProfile, columns: Sequence[int]) -> list[int]:
    varies = profile.dataset.statistics.varies
    return [index for index in columns if varies[index]]


def _have_alike_spreads(profile: DataProfile, columns: list[int]) -> bool:
    """No column's variance may dominate, and the ranges must agree but for a tenth at each end.

    Among hundreds of columns, one dominates only once it weighs as much as a tenth of them.
    """
    statistics = profile.once(_trimmed_statistics)
    variances = np.sort(statistics.deviation[columns]) ** 2
    ranges = np.sort((statistics.high - statistics.low)[columns])
    tenth, middle = len(columns) // 10, (len(columns) - 1) // 2
    outweighs = variances[-1] >= max(ALIKE_SPREADS**2, tenth) * variances[middle]
    return bool(not outweighs and ranges[-1 - tenth] < ALIKE_SPREADS**2 * ranges[tenth])


def _trimmed_statistics(profile: DataProfile) -> ColumnStatistics:
    """Without the far cells, which would make any column stand out."""
    sample, ends = profile.sample, bulk(profile.sample)
    low, high = beyond_bulk(ends, ends[1] - ends[0])
    is_far = (sample < low) | (sample > high)
    return ColumnStatistics.from_points(
        Points.from_values(np.where(is_far, np.nan, sample) if is_far.any() else sample)
    )
