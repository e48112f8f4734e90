"""A sample made fit for counting: rows that count once, with no missing cells or rounding."""

import numpy as np

from fcm_cli.core.arrays import CACHE_CELLS, Floats, spans
from fcm_cli.core.cmeans.shapes.sphere import Spheres
from fcm_cli.core.data.dataset import SEARCH_ROWS
from fcm_cli.core.data.rows import Block, Points
from fcm_cli.core.limits import ROUNDING

# Tuned on synthetic mixtures.
MOST_COLUMNS = 64
DONORS = 1_000
FULLEST_SHARE = 0.1
FEW_POINTS = 3
LEAST_DISTINCT = 30  # fewer distinct rows than this are the values of a scale, not repeats


def independent(points: Points) -> Points:
    """The rows with weights that sum to the effective number of rows.

    Neither large weights nor a table appended to itself makes a bump any more certain.
    """
    filled = np.nan_to_num(points.values, nan=np.inf)
    _, firsts, groups, copies = np.unique(
        filled, return_index=True, return_inverse=True, return_counts=True, axis=0
    )
    if len(firsts) < LEAST_DISTINCT and not (points.weights % 1).any():
        # A short table of values and their counts is the table that it tallies.
        counts = np.ceil(points.weights * min(1, SEARCH_ROWS / points.weights.sum())).astype(int)
        return Points.of(np.repeat(points.values, counts, axis=0))
    if len(firsts) >= LEAST_DISTINCT and copies.min() > 1:
        weights = np.bincount(groups, points.weights).astype(float)
        points = Points(points.values[firsts], weights, points.positions[firsts])
    weights = points.weights / points.weights.max()
    return Points(points.values, weights * weights.sum() / (weights @ weights), points.positions)


def smallest_steps(values: Floats) -> Floats:
    """Each column's least gap h between distinct values, or 0."""
    steps = np.diff(np.sort(values, axis=0), axis=0)
    noise = ROUNDING * np.fmax.reduce(np.abs(values), axis=0)
    smallest = np.min(steps, axis=0, where=steps > noise, initial=np.inf)
    return np.where(np.isfinite(smallest), smallest, 0)


def smoothed(scaled: Points, seed: int) -> Points:
    """Fill the gaps, spread each value over its rounding interval, and bound the columns."""
    rng = np.random.default_rng(seed)
    steps = smallest_steps(scaled.values)
    if len(np.unique(np.nan_to_num(scaled.values), axis=0)) <= FEW_POINTS:
        steps /= 100  # so few points are clusters, and no rounded cloud
    values = _filled(scaled.values) + steps * rng.uniform(-0.5, 0.5, scaled.values.shape)
    if values.shape[1] > MOST_COLUMNS:
        values = values @ principal_axes(values, MOST_COLUMNS, rng)
    return scaled.with_values(values)


def principal_axes(values: Floats, count: int, rng: np.random.Generator) -> Floats:
    """An orthonormal basis (d, ≤ count) of the leading components, without a d × d matrix.

    This is subspace iteration (Halko, Martinsson and Tropp 2011).
    """
    centered = values - values.mean(axis=0)
    axes = rng.normal(size=(values.shape[1], count))
    for _ in range(4):
        axes = np.linalg.qr(centered.T @ (centered @ axes))[0]
    return axes


def _filled(values: Floats) -> Floats:
    """A missing cell takes the value of a near row. A mean would pile rows up in one place."""
    gaps = np.isnan(values)
    n_gaps, filled = gaps.sum(axis=1), np.nan_to_num(values)
    for column in np.flatnonzero(gaps.any(axis=0) & ~gaps.all(axis=0)):
        having, lacking = np.flatnonzero(~gaps[:, column]), np.flatnonzero(gaps[:, column])
        fullest = having[n_gaps[having] <= np.quantile(n_gaps[having], FULLEST_SHARE)]
        donors = Spheres(filled[fullest[:: -(-len(fullest) // DONORS)]])
        for span in spans(len(lacking), CACHE_CELLS // len(donors)):
            rows = lacking[span]
            nearest = donors.distances(Block.of(Points.of(values[rows]))).argmin(axis=0)
            filled[rows, column] = donors.centers[nearest, column]
    return filled
