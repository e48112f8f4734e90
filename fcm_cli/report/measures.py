"""The table of figures: each cluster's means against those of all rows, and what stands out."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

import numpy as np

from fcm_cli.core.arrays import Bools, Floats
from fcm_cli.core.clustering.model import Model
from fcm_cli.core.limits import ROUNDING
from fcm_cli.core.prepare.steps.ranks import Rank
from fcm_cli.io.store.summary import ClusterFigures, Summary
from fcm_cli.report.order import in_order, positions
from fcm_cli.report.words import figure, percent

DIFFERS, NOTABLE = 0.2, 0.4  # in deviations from the mean of all rows
MOSTLY_KNOWN = 0.8  # of a cluster's rows; a figure of fewer gives its base
FEWEST_KNOWN = 5  # cells; a figure that needs a base, and has fewer, is left out

TRAITS = 3


@dataclass(frozen=True)
class Base:
    """The cells that one column's figures rest on, in each cluster and then in all."""

    known: Floats  # (k + 1,)
    rows: Floats

    @classmethod
    def from_counts(cls, known: Floats, sizes: Sequence[int]) -> "Base":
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


@dataclass(frozen=True)
class Trait:
    """A feature in which a cluster's mean is notably far from that of all rows."""

    column: str
    level: str  # "high" or "low"; for a cycle "around", or "spread" if it has no typical value
    value: float | None
    overall: float | None
    deviations: float
    text: str


@dataclass(frozen=True)
class FeatureTable:
    """The figures that the summary, `explain` and `report` show, for each number and level."""

    model: Model
    shares: list[float]  # of the clusters
    means: Floats  # (k + 1, d), the last row for all clusters; NaN where a cluster has no value
    spreads: Floats  # (d,)
    are_centers: bool = False
    sizes: Sequence[int] = ()
    bases: Sequence[Base] = ()  # (d,), where they were counted

    @classmethod
    def from_model(cls, model: Model, summary: Summary | None = None) -> "FeatureTable":
        """From the means of each cluster's rows. If no row was labelled, from the centers."""
        assert model.training is not None
        shares = summary.shares(model) if summary else model.training.shares.tolist()
        if summary and (found := summary.labelled):
            return cls.from_figures(model, found, summary.sizes, shares)
        encoding, mean = model.encoding, model.training.mean
        means = encoding.typical(np.vstack([model.scaling.undo(model.clusters.centers), mean]))
        spreads = encoding.readable_spreads(mean, model.training.deviation)
        if summary and model.baseline and model.baseline.ranges and not model.weights:
            for index in encoding.transforms:  # the plain mean, as the labelled rows would give it
                means[-1, encoding.numbers.index(index)] = model.baseline.ranges.mean[index]
        return cls(model, shares, means, spreads, are_centers=True)

    @classmethod
    def from_figures(
        cls, model: Model, found: ClusterFigures, sizes: Sequence[int], shares: list[float]
    ) -> "FeatureTable":
        """From the means of labelled rows."""
        means = np.array(found.means, float)
        bases = [Base.from_counts(known, sizes) for known in np.transpose(found.known or [])]
        for column, base in enumerate(bases):
            means[base.is_too_small, column] = np.nan
        return cls(model, shares, means, np.array(found.deviations), False, sizes, bases)

    @cached_property
    def is_series(self) -> bool:
        """Are the numbers alike and in an order, such as that of time?"""
        return positions(self.model) is not None and not self.model.is_embedding

    @cached_property
    def scores(self) -> Floats:
        """(k, d): each mean's z-score against all rows, after any transform of the column."""
        model, encoding, training = self.model, self.model.encoding, self.model.training
        assert training is not None
        means, spreads = self.means.copy(), self.spreads.copy()
        if encoding.row_scale == "none":
            for index, transform in encoding.transforms.items():
                column = encoding.numbers.index(index)
                means[:, column] = transform.apply(means[:, column])
                spreads[column] = training.deviation[encoding.measures.index(index)]
        varies = spreads > ROUNDING * np.abs(np.nan_to_num(means[-1]))
        scores = np.nan_to_num((means[:-1] - means[-1]) / np.where(varies, spreads, np.inf))
        offsets = model.scaling.undo(model.clusters.centers) - training.mean
        for column, (_, span) in encoding.cycles.items():
            deviation = np.linalg.norm(training.deviation[span] * model.scaling.used[span])
            scores[:, column] = np.linalg.norm(offsets[:, span], axis=1) / (deviation or np.inf)
        return np.asarray(scores)

    @property
    def meaning(self) -> str:
        """What the figures are, as in "means, weighted by w"."""
        text = "centers" if self.are_centers else "means"
        return f"{text}, weighted by {self.model.weights}" if self.model.weights else text

    def measure(self, column: int) -> Measure:
        """One readable column."""
        encoding = self.model.encoding
        own = encoding.readable_names[column], self.means[:, column], self.scores[:, column]
        base = self.bases[column] if self.bases else None
        if column >= len(encoding.numbers):
            return Measure(*own, spread=None, base=base)
        is_scaled = self.are_centers and encoding.row_scale != "none"  # row scaling loses the ranks
        rank = None if is_scaled else encoding.ranks.get(encoding.numbers[column])
        spread = float(self.spreads[column])
        if encoding.numbers[column] in encoding.transforms:
            # A long tail inflates the spread, which would leave too few digits.
            spread = min(spread, float(np.nanmedian(np.abs(self.means[:, column]))) / 2 or spread)
        return Measure(*own, spread, column not in encoding.cycles, rank, base)

    def telling(self) -> list[int]:
        """The columns that differ, the most telling first. Of two levels, one says it all."""
        scores, end = self.scores.copy(), len(self.model.encoding.numbers)
        for category in self.model.encoding.categories.values():
            if len(category.names) == 2:
                scores[:, end] = 0
            end += len(category.names)
        return most_telling(scores, self.shares)

    def in_order(self, columns: Iterable[int]) -> list[int]:
        """Those of a series as they come. A category's levels stay together, in their order."""
        if self.is_series:
            return sorted(columns)
        encoding = self.model.encoding
        groups = [[at] for at in range(len(encoding.numbers))]
        for category in encoding.categories.values():
            first = sum(map(len, groups))
            groups.append([first + category.names.index(each) for each in in_order(category.names)])
        group_of, chosen = {at: group for group in groups for at in group}, list(columns)
        return list(dict.fromkeys(at for each in chosen for at in group_of[each] if at in chosen))

    def traits(self, cluster: int) -> list[Trait]:
        """A cluster's few most unusual features. A level counts only if it is more common there."""
        scores, is_known = self.scores[cluster], ~np.isnan(self.means[cluster])
        for column in self.model.encoding.cycles:  # to have no typical value is a trait too
            is_known[column] = not (self.bases and self.bases[column].is_too_small[cluster])
        is_level = np.arange(len(scores)) >= len(self.model.encoding.numbers)
        strengths = np.where(is_level, scores, np.abs(scores)) * is_known
        strongest = np.argsort(-strengths, kind="stable")[:TRAITS].tolist()
        return [self._trait(cluster, at) for at in strongest if strengths[at] >= NOTABLE]

    def contrasts(self, cluster: int) -> list[str]:
        """What sets it apart, in words. A series gives its longest stretches above or below all."""
        traits, encoding = self.traits(cluster), self.model.encoding
        if not self.is_series:
            return [trait.text for trait in traits]
        names = [encoding.columns[index] for index in encoding.measures]
        scores = self.scores[cluster, list(map(encoding.numbers.index, encoding.measures))]
        signs = np.sign(scores) * (np.abs(scores) >= DIFFERS)
        runs = [list(run) for sign, run in groupby(range(len(names)), signs.__getitem__) if sign]

        def told(run: list[int]) -> str:
            side = "above" if signs[run[0]] > 0 else "below"
            where = (
                f"from {names[run[0]]} to {names[run[-1]]}" if run[1:] else f"at {names[run[0]]}"
            )
            return f"{side} average {'throughout' if len(run) == len(names) else where}"

        strongest = sorted(runs, key=lambda run: -np.abs(scores[run]).sum())[:TRAITS]
        return [*map(told, sorted(strongest)), *(t.text for t in traits if t.column not in names)]

    def _trait(self, cluster: int, column: int) -> Trait:
        measure = self.measure(column)
        name, value = measure.name, measure.value(cluster)
        score = float(measure.scores[cluster])
        level = "high" if score > 0 else "low"
        if value is None:
            level, text = "spread", f"no typical {name}"
        elif not measure.is_signed:
            level, text = "around", f"{name} around {measure.noted(cluster)}"
        elif measure.spread is None:
            text = f"{name} ({measure.noted(cluster)})"
        else:
            text = f"{level} {name} ({measure.noted(cluster)})"
        return Trait(name, level, value, measure.value(-1), score, text)

    def profile(self, cluster: int) -> str | None:
        """Where a series peaks. Rows that were scaled for their shape are told by their center."""
        model, encoding = self.model, self.model.encoding
        if encoding.row_scale != "none" and not model.is_embedding:
            values = model.scaling.undo(model.clusters.centers)[cluster, : len(encoding.measures)]
        elif self.is_series:
            values = self.means[cluster, list(map(encoding.numbers.index, encoding.measures))]
        else:
            return None
        if np.isnan(values).all() or np.nanmax(values) == np.nanmin(values):
            return None
        names = encoding.encoded_names
        return f"peaks at {names[np.nanargmax(values)]}, lowest at {names[np.nanargmin(values)]}"
