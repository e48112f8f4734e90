"""Each cluster in words: its size, what sets it apart, its neighbours and its examples."""

from dataclasses import dataclass

import numpy as np

from fcm_cli.core.arrays import Floats
from fcm_cli.core.clustering.members import EXAMPLES, by_distance_ratio, distance_ratios
from fcm_cli.core.clustering.model import Model
from fcm_cli.core.errors import counted
from fcm_cli.io.store.run_reader import Run
from fcm_cli.io.store.summary import Summary
from fcm_cli.report.words import figure, percent

NOTABLE = 0.4  # deviations from the mean of all rows
TRAITS = 3
BORDER_RATIO = 0.5  # a row's second center is at most √2 times as far as its own
NOTABLE_OVERLAP = 0.05


@dataclass(frozen=True)
class Trait:
    column: str
    level: str  # "high" or "low"
    value: float
    deviations: float
    text: str


@dataclass(frozen=True)
class Overlap:
    cluster: int
    share: float  # of this cluster's rows that are nearly as close to that one


@dataclass(frozen=True)
class Description:
    cluster: int
    size: int
    share: float
    center: dict[str, float]
    traits: list[Trait]
    overlaps: list[Overlap]
    typical_rows: list[int]
    borderline_rows: list[int]

    @property
    def headline(self) -> str:
        traits = (
            ", ".join(trait.text for trait in self.traits) or "near the average in every column"
        )
        return f"{counted(self.size, 'row')}; {traits}"

    @property
    def details(self) -> str:
        overlaps = ", ".join(f"{each.cluster} ({percent(each.share)})" for each in self.overlaps)
        parts = [f"overlaps {overlaps}" if overlaps else "stands apart"]
        for name, rows in (("typical", self.typical_rows), ("borderline", self.borderline_rows)):
            if rows:
                parts.append(f"{name} rows {', '.join(map(str, rows))}")
        return "; ".join(parts)


def standing(run: Run) -> Floats:
    """Each center's distance from the mean, in deviations of each readable column."""
    model, training = run.model, run.training
    offsets = model.scaling.undo(model.clusters.centers) - training.mean
    scores = offsets / np.where(
        model.scaling.used & (training.deviation > 0), training.deviation, np.inf
    )
    by_name = dict(zip(model.encoding.encoded_names, scores.T, strict=True))
    # A latitude or longitude has no encoded column of its own.
    apart = (model.centers - model.centers.mean(axis=0)) / np.maximum(
        model.centers.std(axis=0), 1e-9
    )
    names = model.encoding.readable_names
    return np.column_stack([by_name.get(name, apart[:, i]) for i, name in enumerate(names)])


def spreads(run: Run) -> Floats:
    return run.model.encoding.readable_spreads(run.training.mean, run.training.deviation)


def descriptions(run: Run) -> list[Description]:
    model = run.model
    costs, cluster = run.labels.costs.copy(), run.labels.cluster
    ratios = distance_ratios(model.clusters, costs, cluster)
    costs[cluster, np.arange(len(cluster))] = np.inf
    rivals = costs.argmin(axis=0)

    found = []
    for index, (rows, scores) in enumerate(
        zip(by_distance_ratio(cluster, ratios, model.k), standing(run), strict=True)
    ):
        border = rows[ratios[rows] >= BORDER_RATIO] if model.k > 1 else rows[:0]
        shares = np.bincount(rivals[border], minlength=model.k)[: model.k] / max(1, len(rows))
        others = [int(i) for i in np.argsort(-shares)[:TRAITS] if shares[i] >= NOTABLE_OVERLAP]
        size = run.summary.sizes[index]
        found.append(
            Description(
                index,
                size,
                size / max(1, run.summary.rows_fitted),
                dict(
                    zip(model.encoding.readable_names, model.centers[index].tolist(), strict=True)
                ),
                _traits(run, index, scores),
                [Overlap(other, float(shares[other])) for other in others],
                run.rows[rows[:EXAMPLES]].tolist(),
                run.rows[rows[EXAMPLES:][::-1][:EXAMPLES]].tolist(),
            )
        )
    return found


def _traits(run: Run, cluster: int, scores: Floats) -> list[Trait]:
    """Of a category, only the levels that are common in the cluster are named."""
    encoding, traits = run.model.encoding, []
    is_level = np.arange(len(scores)) >= len(encoding.numbers)
    strengths = np.where(is_level, scores, np.abs(scores))
    for column in np.argsort(-strengths, kind="stable")[:TRAITS]:
        if strengths[column] >= NOTABLE:
            name, value = encoding.readable_names[column], float(run.model.centers[cluster, column])
            level = "high" if scores[column] > 0 else "low"
            text = f"{level} {name} ({figure(value, spreads(run)[column])})"
            if is_level[column]:
                text = f"{name} ({percent(value)})"
            traits.append(Trait(name, level, value, float(scores[column]), text))
    return traits


def overview(run: Run) -> str:
    size = f"{counted(run.model.k, 'cluster')} in {counted(run.summary.rows_fitted, 'row')}"
    return f"{size}; {settings_line(run.model)}; {outliers_line(run.summary)}"


def settings_line(model: Model) -> str:
    text = f"m = {model.m:g}, scale {model.scaling.name}"
    return text if model.shape == "sphere" else f"{text}, {model.shape}s"


def outliers_line(summary: Summary) -> str:
    text = counted(summary.outliers, "outlier")
    return text if summary.noise is None else f"{text}, {summary.noise_rows:,} of them noise"
