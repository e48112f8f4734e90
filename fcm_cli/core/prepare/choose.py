"""Choosing the scale: none where the columns are alike, else the one that clusters better."""

import numpy as np

from fcm_cli.core.arrays import Floats, Ints
from fcm_cli.core.data.rows import Points
from fcm_cli.core.data.statistics import ColumnStatistics

ALIKE_DEVIATIONS = 3
ALIKE_RANGES = 30


def candidate_scales(statistics: ColumnStatistics, asked: str) -> list[str]:
    if asked != "auto":
        return [asked]
    if not statistics.varies.any():
        return ["none"]
    deviations = np.sort(statistics.deviation[statistics.varies])
    ranges = (statistics.high - statistics.low)[statistics.varies]
    alike = (
        deviations[-1] < ALIKE_DEVIATIONS * deviations[(len(deviations) - 1) // 2]
        and ranges.max() < ALIKE_RANGES * ranges.min()
    )
    return ["none"] if alike else ["none", "standard"]


def scale_reason(chosen: str, candidates: list[str]) -> str:
    if len(candidates) == 1:
        return "none, as the columns spread alike"
    other = "unscaled" if chosen == "standard" else "standardised"
    return f"{chosen}, which gives denser clusters than the {other} columns"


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
