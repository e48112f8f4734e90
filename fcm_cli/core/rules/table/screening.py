"""Feature selection for wide tables: the cost of rules is quadratic in their terms."""

from dataclasses import replace

import numpy as np

from fcm_cli.core.arrays import Bools, Floats, Ints
from fcm_cli.core.data.rows import Points, total
from fcm_cli.core.errors import listed
from fcm_cli.core.events import Choice, Listener
from fcm_cli.core.options import PrepareOptions, RuleOptions
from fcm_cli.core.prepare.encoding import Encoding
from fcm_cli.core.prepare.steps.places import Place
from fcm_cli.core.rules.outputs import NormalEquations
from fcm_cli.core.rules.table.importance import importances
from fcm_cli.core.rules.table.training_rows import TrainingRows
from fcm_cli.core.rules.validation import WORTHWHILE
from fcm_cli.core.stats.columns import ColumnStatistics
from fcm_cli.core.stats.components import principal_components

# Budgets, in terms: a number is one, and a category one for each level but its commonest.
NARROW_TERMS, ACTIVE_TERMS, MOST_TERMS = 32, 24, 499
ROWS, MOST_TARGETS = 6_000, 3
RIDGES = (1e-4, 1e-2, 1e-1, 1.0)


def screened(rows: TrainingRows, options: RuleOptions, listen: Listener) -> TrainingRows:
    """Drop the inputs that do not help, and mark those that need no conditions in the rules."""
    encoding = Encoding.choose(rows.survey, PrepareOptions()).without(Place)
    n_inputs, names = len(encoding.columns) - rows.n_targets, encoding.columns
    is_category = np.isin(range(n_inputs), list(encoding.categories))
    costs = np.bincount(encoding.groups)[:n_inputs] - is_category
    if costs.sum() <= NARROW_TERMS:
        return rows
    raw = rows.survey.sample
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
        listen(Choice("left out", text, "columns", dropped))
        rows = rows.only([*kept, *range(n_inputs, len(names))])
    straight, weak = ([names[at] for at in kept if at not in own] for own in (curved, strong))
    return replace(rows, straight=tuple(straight), weak=tuple(weak))


def _standardised(values: Floats) -> Floats:
    statistics = ColumnStatistics.of(Points.of(values))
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
    own = [NormalEquations.of(inputs[rows].T, targets[rows], np.ones(len(rows))) for rows in parts]
    others = [total(own[:at] + own[at + 1 :]) for at in range(len(own))]

    def residuals(ridge: float) -> Floats:
        fits = (inputs[rows] @ each.solve(ridge) for rows, each in zip(parts, others, strict=True))
        return np.asarray(targets - np.vstack(list(fits)))

    return min(map(residuals, RIDGES), key=lambda each: np.sum(each**2))
