"""What sets each cluster apart in the features: the means of its rows, against those of all."""

from dataclasses import dataclass

import numpy as np

from fcm_cli.core.arrays import Floats
from fcm_cli.core.clustering.model import Model, Training
from fcm_cli.core.prepare.encoding import Encoding
from fcm_cli.io.store.run_reader import RunView
from fcm_cli.report.words import figure, percent

NOTABLE = 0.4  # deviations from the mean of all rows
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
    """The clusters' means and how unusual they are, with a column for each number or level."""

    means: Floats  # (k + 1, d), the last row for all clusters; NaN where a cluster has no value
    scores: Floats  # (k, d), in deviations from all rows, after any logarithm; no sign for a cycle
    spreads: Floats  # (d,)

    @classmethod
    def of(cls, run: RunView) -> "FeatureTable":
        """The table of a run, from the means of each cluster's rows."""
        assert run.summary.labelled is not None
        return cls._of(run.model, run.training, np.array(run.summary.labelled.means, float))

    @classmethod
    def of_centers(cls, model: Model) -> "FeatureTable":
        """For a model without its run, the centers stand in for the means."""
        assert model.training is not None
        means = np.vstack([model.scaling.undo(model.clusters.centers), model.training.mean])
        return cls._of(model, model.training, model.encoding.typical(means))

    @classmethod
    def _of(cls, model: Model, training: Training, means: Floats) -> "FeatureTable":
        encoding, names = model.encoding, model.encoding.readable_names
        deviations = np.where(
            model.scaling.used & (training.deviation > 0), training.deviation, np.inf
        )
        offsets = model.scaling.undo(model.clusters.centers) - training.mean
        encoded = offsets / deviations
        spreads = encoding.readable_spreads(training.mean, training.deviation)
        # A plain column is judged by its rows' means. Any other by the center, in its own space.
        scores = np.nan_to_num((means[:-1] - means[-1]) / np.where(spreads > 0, spreads, np.inf))
        is_changed = {encoding.columns[index] for index in encoding.transforms}
        for column, name in enumerate(encoding.encoded_names):
            if name in is_changed or (
                encoding.row_scale != "none" and column < len(encoding.measures)
            ):
                scores[:, names.index(name, column)] = encoded[:, column]
        for column, (_, span) in encoding.cycles.items():
            deviation = np.linalg.norm(training.deviation[span] * model.scaling.used[span])
            scores[:, column] = np.linalg.norm(offsets[:, span], axis=1) / (deviation or np.inf)
        return cls(means, scores, spreads)

    def traits(self, encoding: Encoding, cluster: int) -> list[Trait]:
        """A cluster's few most unusual features. A level counts only if it is more common there."""
        scores, is_known = self.scores[cluster], ~np.isnan(self.means[cluster])
        is_known[list(encoding.cycles)] = True  # to have no typical value is a trait too
        is_level = np.arange(len(scores)) >= len(encoding.numbers)
        strengths = np.where(is_level, scores, np.abs(scores)) * is_known
        strongest = np.argsort(-strengths, kind="stable")[:TRAITS].tolist()
        return [self._trait(encoding, cluster, at) for at in strongest if strengths[at] >= NOTABLE]

    def _trait(self, encoding: Encoding, cluster: int, column: int) -> Trait:
        name, score = encoding.readable_names[column], float(self.scores[cluster, column])
        means = self.means[[cluster, -1], column].tolist()
        value, overall = (None if np.isnan(mean) else mean for mean in means)
        if value is None:
            return Trait(name, "spread", value, overall, score, f"no typical {name}")
        level, shown = "high" if score > 0 else "low", figure(value, self.spreads[column])
        if column in encoding.cycles:
            level, text = "around", f"{name} around {shown}"
        elif column >= len(encoding.numbers):
            text = f"{name} ({percent(value)})"
        elif rank := encoding.ranks.get(encoding.numbers[column]):
            # Centers that are scaled by row are no ranks any more.
            near = f", near {rank.nearest_level(value)}" if encoding.row_scale == "none" else ""
            text = f"{level} {name} ({shown}{near})"
        else:
            text = f"{level} {name} ({shown})"
        return Trait(name, level, value, overall, score, text)
