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
    level: str  # "high" or "low"
    value: float
    overall: float
    deviations: float
    text: str


@dataclass(frozen=True)
class FeatureTable:
    """The clusters' means and how unusual they are, with a column for each number or level."""

    means: Floats  # (k + 1, d), the last row for all clusters; NaN where a cluster has no value
    scores: Floats  # (k, d), in deviations from all rows, after any logarithm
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
        overall = model.encoding.readable(model.training.mean[None])
        return cls._of(model, model.training, np.vstack([model.centers, overall]))

    @classmethod
    def _of(cls, model: Model, training: Training, means: Floats) -> "FeatureTable":
        encoding, names = model.encoding, model.encoding.readable_names
        deviations = np.where(
            model.scaling.used & (training.deviation > 0), training.deviation, np.inf
        )
        encoded = (model.scaling.undo(model.clusters.centers) - training.mean) / deviations
        spreads = encoding.readable_spreads(training.mean, training.deviation)
        # A plain column is judged by its rows' means. Any other by the center, in its own space.
        scores = np.nan_to_num((means[:-1] - means[-1]) / np.where(spreads > 0, spreads, np.inf))
        is_changed = {encoding.columns[index] for index in encoding.transforms}
        for column, name in enumerate(encoding.encoded_names):
            if name in is_changed or (
                encoding.row_scale != "none" and column < len(encoding.measures)
            ):
                scores[:, names.index(name, column)] = encoded[:, column]
        return cls(means, scores, spreads)

    def traits(self, encoding: Encoding, cluster: int) -> list[Trait]:
        """A cluster's few most unusual features. A level counts only if it is more common there."""
        scores, traits = self.scores[cluster], []
        is_level = np.arange(len(scores)) >= len(encoding.numbers)
        strengths = np.where(is_level, scores, np.abs(scores)) * ~np.isnan(self.means[cluster])
        for column in np.argsort(-strengths, kind="stable")[:TRAITS]:
            if strengths[column] >= NOTABLE:
                name, level = (
                    encoding.readable_names[column],
                    "high" if scores[column] > 0 else "low",
                )
                value, overall = self.means[[cluster, -1], column].tolist()
                text = f"{level} {name} ({figure(value, self.spreads[column])})"
                if is_level[column]:
                    text = f"{name} ({percent(value)})"
                traits.append(Trait(name, level, value, overall, float(scores[column]), text))
        return traits
