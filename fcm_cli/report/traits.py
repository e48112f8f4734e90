"""What sets each cluster apart in the features: the means of its rows, against those of all."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fcm_cli.core.arrays import Floats
from fcm_cli.core.clustering.model import Model
from fcm_cli.core.limits import ROUNDING
from fcm_cli.io.store.summary import Summary
from fcm_cli.report.measures import NOTABLE, Base, Measure, most_telling

TRAITS = 3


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
    def of(cls, model: Model, summary: Summary | None = None) -> "FeatureTable":
        """From the means of each cluster's rows. If no row was labelled, from the centers."""
        assert model.training is not None
        shares = summary.shares(model) if summary else model.training.shares.tolist()
        if summary and (found := summary.labelled):
            means = np.array(found.means, float)
            bases = [Base.of(known, summary.sizes) for known in np.transpose(found.known or [])]
            for column, base in enumerate(bases):
                means[base.is_too_small, column] = np.nan
            return cls(
                model, shares, means, np.array(found.deviations), False, summary.sizes, bases
            )
        encoding, mean = model.encoding, model.training.mean
        means = encoding.typical(np.vstack([model.scaling.undo(model.clusters.centers), mean]))
        spreads = encoding.readable_spreads(mean, model.training.deviation)
        return cls(model, shares, means, spreads, are_centers=True)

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

    def traits(self, cluster: int) -> list[Trait]:
        """A cluster's few most unusual features. A level counts only if it is more common there."""
        scores, is_known = self.scores[cluster], ~np.isnan(self.means[cluster])
        for column in self.model.encoding.cycles:  # to have no typical value is a trait too
            is_known[column] = not (self.bases and self.bases[column].is_too_small[cluster])
        is_level = np.arange(len(scores)) >= len(self.model.encoding.numbers)
        strengths = np.where(is_level, scores, np.abs(scores)) * is_known
        strongest = np.argsort(-strengths, kind="stable")[:TRAITS].tolist()
        return [self._trait(cluster, at) for at in strongest if strengths[at] >= NOTABLE]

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
        """Where a center peaks, if the rows were scaled so that only their shape counts."""
        encoding = self.model.encoding
        if encoding.row_scale == "none" or self.model.is_embedding:
            return None
        center = self.model.scaling.undo(self.model.clusters.centers)[cluster]
        center, names = center[: len(encoding.measures)], encoding.encoded_names
        return f"peaks at {names[center.argmax()]}, lowest at {names[center.argmin()]}"
