"""Preparing a sample for choosing k: merge duplicates, impute, and jitter rounded values."""

from dataclasses import dataclass

import numpy as np

from fcm_cli.core.arrays import CACHE_CELLS, Floats, Ints, spans
from fcm_cli.core.cmeans.sphere import Spheres
from fcm_cli.core.data.dataset import SEARCH_ROWS
from fcm_cli.core.data.rows import Block, Points
from fcm_cli.core.data.sampling import evenly_spaced, uniform_by_position
from fcm_cli.core.stats.components import principal_axes

# Tuned on synthetic mixtures and the 23 labelled tables.
MOST_COLUMNS = 64
DONORS = 1_000
FULLEST_SHARE = 0.1
FEW_POINTS = 3
ROWS_PER_COLUMN = 5
LEVEL_BLUR = 0.65  # of an indicator's step: two levels then merge into one mode
LEAST_DISTINCT = 30  # fewer distinct rows than this are the values of a scale, not repeats


@dataclass
class _Blur:
    """Columns of random numbers that depend only on the rows' positions and the call's number."""

    positions: Ints
    turn: int = 0

    def uniform(self) -> Floats:
        self.turn += 1
        return uniform_by_position(self.positions, self.turn)

    def normal(self) -> Floats:
        radii: Floats = np.sqrt(-2 * np.log1p(-self.uniform()))  # Box and Muller (1958)
        return radii * np.cos(2 * np.pi * self.uniform())


def independent(points: Points, order: Ints) -> Points:
    """The rows with weights that sum to the effective number of rows.

    Neither large weights nor a table appended to itself should make a mode more significant.
    `order` lists the columns by which the rows are sorted.
    """
    filled = np.nan_to_num(points.values[:, order], nan=np.inf)
    _, firsts, groups, copies = np.unique(
        filled, return_index=True, return_inverse=True, return_counts=True, axis=0
    )
    if len(firsts) < LEAST_DISTINCT and not (points.weights % 1).any():
        # A short table of values with counts as weights is expanded into those rows.
        counts = np.ceil(points.weights * min(1, SEARCH_ROWS / points.weights.sum())).astype(int)
        return Points.from_values(np.repeat(points.values, counts, axis=0))
    if len(firsts) >= LEAST_DISTINCT and copies.min() > 1:
        weights = np.bincount(groups, points.weights).astype(float)
        points = Points(points.values[firsts], weights, points.positions[firsts])
    weights = points.weights / points.weights.max()
    return Points(points.values, weights * weights.sum() / (weights @ weights), points.positions)


def jittered(scaled: Points, groups: Ints, seed: int) -> Points:
    """Fill the missing cells, jitter discrete values, and project a wide table onto fewer columns.

    `groups` tells which columns are one category's, by giving them the same number. A row's blur
    follows from its position, so that it stays when other rows come or go.
    """
    blur = _Blur(scaled.positions)
    values = _filled(scaled.values, blur)
    # With 3 or fewer distinct rows, barely jitter: each is a cluster.
    reach = 0.01 if len(np.unique(values, axis=0)) <= FEW_POINTS else 1
    for column, n_in_group in zip(values.T, np.bincount(groups)[groups], strict=True):
        if n_in_group > 1 and len(np.unique(column)) <= 2:
            column += reach * LEVEL_BLUR * np.ptp(column) * blur.normal()
        else:
            column += reach * _rounding_errors(column, blur)
    most = min(MOST_COLUMNS, max(2, len(values) // ROWS_PER_COLUMN))
    if values.shape[1] > most:
        values = values @ principal_axes(values, most, np.random.default_rng(seed))
    return scaled.with_values(values)


def _rounding_errors(column: Floats, blur: _Blur) -> Floats:
    """Jitter that undoes rounding: a value moves up to half way to its nearest neighbour.

    A column in which many rows share one value gets more, like the variance floor of Gaussians.
    """
    distinct, which, counts = np.unique(column, return_inverse=True, return_counts=True)
    if len(distinct) < 2:
        return np.zeros(len(column))
    steps = np.diff(distinct)
    widths = np.minimum(np.append(steps, np.inf), np.insert(steps, 0, np.inf))
    widths[counts == 1] = steps.min()
    pile = (counts.max() - 1) / len(column) * column.std() if len(distinct) > FEW_POINTS else 0
    errors: Floats = widths[which] * (blur.uniform() - 0.5)
    return errors + pile * blur.normal()


def _filled(values: Floats, blur: _Blur) -> Floats:
    """Impute from the nearest donor row, with noise, as exact copies would form false modes."""
    is_missing = np.isnan(values)
    n_missing, filled = is_missing.sum(axis=1), np.nan_to_num(values)
    for column in np.flatnonzero(is_missing.any(axis=0) & ~is_missing.all(axis=0)):
        lacking, having = map(np.flatnonzero, (is_missing[:, column], ~is_missing[:, column]))
        fullest = having[n_missing[having] <= np.quantile(n_missing[having], FULLEST_SHARE)]
        donors, noise = Spheres(filled[evenly_spaced(fullest, DONORS)]), blur.normal()
        for span in spans(len(lacking), CACHE_CELLS // len(donors)):
            rows = lacking[span]
            squared = donors.distances(Block.from_values(values[rows]))
            nearest = squared.argmin(axis=0)
            filled[rows, column] = donors.centers[nearest, column]
            squared[nearest, np.arange(len(rows))] = np.inf
            second = donors.centers[squared.argmin(axis=0), column]
            scatter = np.median(np.abs(second - filled[rows, column]))
            filled[rows, column] += scatter * noise[rows]
    return filled
