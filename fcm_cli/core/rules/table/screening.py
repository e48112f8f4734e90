"""Feature selection for wide tables: the cost of rules is quadratic in their terms."""

from dataclasses import replace

import numpy as np

from fcm_cli.core.arrays import Bools, Floats, Ints
from fcm_cli.core.data.rows import Points, total
from fcm_cli.core.errors import listed
from fcm_cli.core.events import Choice, OnEvent
from fcm_cli.core.options import PrepareOptions, RuleOptions
from fcm_cli.core.parallel import ordered_map
from fcm_cli.core.prepare.encoding import Encoding
from fcm_cli.core.prepare.steps.places import Place
from fcm_cli.core.rules.outputs import NormalEquations
from fcm_cli.core.rules.table.training_rows import TrainingRows
from fcm_cli.core.rules.validation import WORTHWHILE
from fcm_cli.core.stats.columns import ColumnStatistics
from fcm_cli.core.stats.components import principal_components
from fcm_cli.core.stats.quantiles import present

# Budgets, in terms: a number is one, and a category one for each level but its commonest.
NARROW_TERMS, ACTIVE_TERMS, MOST_TERMS = 32, 24, 499
ROWS, MOST_TARGETS = 6_000, 3
RIDGES = (1e-4, 1e-2, 1e-1, 1.0)

BINS, DEPTH, LEAST_LEAF, RATE = 32, 4, 5, 0.25  # the usual values
MOST_ROUNDS, PATIENCE = 100, 8


def screened(rows: TrainingRows, options: RuleOptions, on_event: OnEvent) -> TrainingRows:
    """Drop the inputs that do not help, and mark those that need no conditions in the rules."""
    encoding = Encoding.choose(rows.profile, PrepareOptions()).without(Place)
    n_inputs, names = len(encoding.columns) - rows.n_targets, encoding.columns
    is_category = np.isin(range(n_inputs), list(encoding.categories))
    costs = np.bincount(encoding.groups)[:n_inputs] - is_category
    if costs.sum() <= NARROW_TERMS:
        return rows
    raw = rows.profile.sample
    raw = raw[np.random.default_rng(options.seed).permutation(len(raw))[:ROWS]]
    encoded = _standardised(encoding.encode(raw))
    targets = encoded[:, encoding.groups >= n_inputs]
    if targets.shape[1] > MOST_TARGETS:
        targets = principal_components(targets, MOST_TARGETS, options.seed)[0]
    cells = raw[:, :n_inputs].copy()
    for column in np.flatnonzero(is_category).tolist():
        cells[:, column] = encoding.categories[column].indicator_of(raw[:, column])

    gains = _beyond_chance(cells, is_category, targets)
    kept = _best_within_budget(gains, costs, MOST_TERMS)
    leftover = _ridge_residuals(encoded[:, np.isin(encoding.groups, kept)], targets)
    if costs.sum() <= MOST_TERMS:  # many weak inputs can add up
        of_all = _ridge_residuals(encoded[:, encoding.groups < n_inputs], targets)
        if np.sum(of_all**2) < WORTHWHILE * np.sum(leftover**2):
            kept, leftover = list(range(n_inputs)), of_all
    curved, strong = kept, _best_within_budget(gains, costs, 2 * NARROW_TERMS)
    if costs[kept].sum() > ACTIVE_TERMS:
        order = _best_within_budget(
            _beyond_chance(cells[:, kept], is_category[kept], leftover), costs[kept], ACTIVE_TERMS
        )
        curved = [kept[at] for at in order]

    if dropped := [name for at, name in enumerate(names[:n_inputs]) if at not in kept]:
        text = f"{listed(dropped, 5)}, which validation found no use for"
        on_event(Choice("left out", text, "columns", dropped))
        rows = rows.only([*kept, *range(n_inputs, len(names))])
    straight, weak = ([names[at] for at in kept if at not in own] for own in (curved, strong))
    return replace(rows, straight=tuple(straight), weak=tuple(weak))


def _standardised(values: Floats) -> Floats:
    statistics = ColumnStatistics.from_points(Points.from_values(values))
    deviation = np.where(statistics.varies, statistics.deviation, np.inf)
    return np.nan_to_num((values - statistics.mean) / deviation)


def _best_within_budget(gains: Floats, costs: Ints, most: int) -> list[int]:
    """The best column, and then those with a positive gain whose terms fit within `most`."""
    best, *others = np.argsort(-gains, kind="stable").tolist()
    taken, room = [best], most - min(costs[best], most // 2)
    for column in others:
        if gains[column] > 0 and costs[column] <= room:
            taken.append(column)
            room -= costs[column]
    return sorted(taken)


def _beyond_chance(cells: Floats, is_category: Bools, targets: Floats) -> Floats:
    """Each column's importance, less what the best of as many useless ones might have."""
    gains = importances(cells, is_category, targets)
    return np.asarray(gains - np.log(len(gains) + 1) * (1 - gains.sum()) / len(cells))


def _ridge_residuals(inputs: Floats, targets: Floats) -> Floats:
    """The 5-fold residuals of ridge regression on centered columns, at the best of `RIDGES`."""
    parts = np.array_split(np.arange(len(inputs)), 5)
    own = [
        NormalEquations.from_rows(inputs[rows].T, targets[rows], np.ones(len(rows)))
        for rows in parts
    ]
    others = [total(own[:at] + own[at + 1 :]) for at in range(len(own))]

    def residuals(ridge: float) -> Floats:
        fits = (inputs[rows] @ each.solve(ridge) for rows, each in zip(parts, others, strict=True))
        return np.asarray(targets - np.vstack(list(fits)))

    return min(map(residuals, RIDGES), key=lambda each: np.sum(each**2))


def importances(cells: Floats, is_category: Bools, targets: Floats) -> Floats:
    """The share of held-out error that boosted trees (Friedman 2001) remove by each column.

    A category's cells are the numbers of its levels, from −1.
    """
    targets, half = targets - targets.mean(axis=0), np.arange(len(cells)) % 2 == 0

    def gains(is_fitted: Bools) -> Floats:
        columns = (
            _level_means(column, targets[:, 0], is_fitted) if has_levels else column
            for column, has_levels in zip(cells.T, is_category, strict=True)
        )
        return _boosted(np.column_stack(list(map(_binned, columns))), targets, is_fitted)

    return np.asarray(total(ordered_map(gains, (half, ~half))) / (np.sum(targets**2) or 1))


def _level_means(column: Floats, target: Floats, is_fitted: Bools) -> Floats:
    """Each level as its mean among the fitted rows, so that a tree can cut it as a number."""
    levels = column.astype(int) + 1
    sums, counts = np.bincount(levels, target * is_fitted), np.bincount(levels, is_fitted)
    return np.asarray((sums / np.maximum(counts, 1))[levels])


def _binned(column: Floats) -> Ints:
    """Quantile bins, with one for each extreme tail to catch rare signals. Missing is bin 0."""
    values = present(column)
    levels = np.r_[0.005, np.linspace(0, 1, BINS - 2)[1:-1], 0.995]
    edges = np.quantile(values, levels) if len(values) else values
    return np.where(np.isnan(column), 0, 1 + np.searchsorted(edges, column))


def _boosted(bins: Ints, targets: Floats, is_fitted: Bools) -> Floats:
    """Each column's gain on the held-out rows, at the round where the total gain is highest."""
    residuals, since_best = targets.copy(), 0
    gains, best = np.zeros((2, bins.shape[1]))
    cells = bins[is_fitted] + BINS * np.arange(bins.shape[1])
    for _ in range(MOST_ROUNDS):
        node, fitted = np.zeros(len(bins), int), residuals[is_fitted]
        for depth in range(DEPTH):
            columns, edges, steps = _best_splits(cells, fitted, node[is_fitted], 2**depth)
            children = 2 * node + (bins[np.arange(len(bins)), columns[node]] > edges[node])
            before, residuals = residuals, residuals - RATE * steps[children]
            falls = (before**2 - residuals**2).sum(axis=1)
            gains = gains + np.bincount(columns[node], falls * ~is_fitted, len(gains))
            node = children
        best, since_best = (gains, 0) if gains.sum() > best.sum() else (best, since_best + 1)
        if since_best == PATIENCE:
            break
    return np.asarray(best)


def _best_splits(
    cells: Ints, targets: Floats, node: Ints, n_nodes: int
) -> tuple[Ints, Ints, Floats]:
    """For each node: a column, its last bin on the left, and its children's means less its own."""
    n_columns = cells.shape[1]
    slots = (cells + node[:, None] * n_columns * BINS).ravel()

    def left_sums(weights: Floats | None) -> Floats:
        sums = np.bincount(slots, weights, n_nodes * n_columns * BINS)
        return sums.reshape(n_nodes, n_columns, BINS).cumsum(axis=2).reshape(n_nodes, -1)

    left = left_sums(None)
    sums = np.stack([left_sums(np.repeat(target, n_columns)) for target in targets.T], axis=2)
    right = left[:, -1:] - left
    excess = sums - (left / np.maximum(left[:, -1:], 1))[:, :, None] * sums[:, -1:]
    excess[np.minimum(left, right) < LEAST_LEAF] = 0
    left, right = np.maximum(left, 1), np.maximum(right, 1)
    best = np.arange(n_nodes), ((excess**2).sum(axis=2) * (1 / left + 1 / right)).argmax(axis=1)
    steps = np.stack([excess[best] / left[best][:, None], -excess[best] / right[best][:, None]], 1)
    return best[1] // BINS, best[1] % BINS, steps.reshape(2 * n_nodes, -1)
