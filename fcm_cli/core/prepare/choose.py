"""Choosing the scale: none where the columns are alike, else the one that clusters better."""

from collections.abc import Callable

import numpy as np

from fcm_cli.core.arrays import Floats, Ints
from fcm_cli.core.data.dataset import Dataset
from fcm_cli.core.data.rows import Points
from fcm_cli.core.data.statistics import ColumnStatistics
from fcm_cli.core.events import Choice, Listener
from fcm_cli.core.prepare.scaling import Scaling

# Tuned on Iris, wine, digits, the penguins and the 12 search sets.
ALIKE_DEVIATIONS = 3
ALIKE_RANGES = 30


def choose_scaling(
    dataset: Dataset,
    points: Points,
    asked: str,
    classes_in: Callable[[Scaling], list[Ints]],
    listen: Listener,
) -> Scaling:
    """`classes_in` clusters the sample `points` in a scaling. It is called only if that matters."""
    if asked != "auto":
        return Scaling.of(dataset, asked)
    unscaled = Scaling.of(dataset, "none")
    if _are_alike(dataset.statistics):
        listen(Choice("scale", "none, as the columns spread alike", "scale"))
        return unscaled
    best = max(
        (unscaled, Scaling.of(dataset, "standard")),
        key=lambda scaling: partition_density(points, classes_in(scaling)),
    )
    other = "standardised" if best is unscaled else "unscaled"
    text = f"{best.name}, which gives denser clusters than the {other} columns"
    listen(Choice("scale", text, "scale"))
    return best


def _are_alike(statistics: ColumnStatistics) -> bool:
    deviations = np.sort(statistics.deviation[statistics.varies])
    ranges = (statistics.high - statistics.low)[statistics.varies]
    return bool(
        deviations[-1] < ALIKE_DEVIATIONS * deviations[(len(deviations) - 1) // 2]
        and ranges.max() < ALIKE_RANGES * ranges.min()
    )


def smallest_steps(values: Floats) -> Floats:
    """Each column's least gap h between distinct values, or 0."""
    steps = np.diff(np.sort(values, axis=0), axis=0)
    smallest = np.min(steps, axis=0, where=steps > 0, initial=np.inf)
    return np.where(np.isfinite(smallest), smallest, 0)


def partition_density(points: Points, classes: list[Ints]) -> float:
    """Σ p ln p − ½ Σ ln(pooled variance). Compare it only between partitions of the same points."""
    profiles = [ColumnStatistics.of(points[rows]) for rows in classes if len(rows)]
    shares = np.array([statistics.weight for statistics in profiles])
    shares /= shares.sum()
    seen = np.sum([statistics.seen for statistics in profiles], axis=0)
    scatter = np.sum([statistics.scatter for statistics in profiles], axis=0)
    rounding = smallest_steps(points.values) ** 2 / 12  # or a 0/1 column is infinitely dense
    variances = scatter[seen > 0] / seen[seen > 0] + rounding[seen > 0]
    return float(shares @ np.log(shares) - np.log(variances[variances > 0]).sum() / 2)
