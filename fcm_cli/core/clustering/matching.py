"""After a refit: which clusters are still the earlier ones, and so may keep their names."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fcm_cli.core.arrays import Bools, Floats, Ints, separations
from fcm_cli.core.clustering.model import Model
from fcm_cli.core.cmeans.sample import Sample
from fcm_cli.core.errors import Message, listed
from fcm_cli.core.events import Caution, Listener

EMPTIED = 0.1  # a cluster counts as empty below this fraction of its share in training


def still_matching(
    earlier: Model, model: Model, before: Floats, sample: Sample, count_moves: Callable[[], Ints]
) -> Bools:
    """Which clusters are still the same, after a refit that started at the centers `before`.

    One that went over half the way to a neighbour must have kept most of its rows, and have moved
    by under half the table's radius. In many columns, chance alone moves a center that far.
    """
    moved = np.linalg.norm(model.clusters.centers - before, axis=1)
    has_rows = ~_are_emptied(earlier, sample.partition(model.clusters).sizes(sample.weights))
    if (stayed := moved <= separations(before) / 2).all():
        return has_rows
    rows = count_moves()
    kept_rows = 2 * rows.diagonal() > np.maximum(rows.sum(axis=0), rows.sum(axis=1))
    is_near = moved <= np.sqrt(sample.filled.var(axis=0).sum()) / 2
    return np.asarray(has_rows & (stayed | (kept_rows & is_near)))


def _are_emptied(earlier: Model, sizes: Floats) -> Bools:
    assert earlier.training is not None
    return np.asarray(sizes[: earlier.k] < EMPTIED * earlier.training.shares * sizes.sum())


def named_where(
    matches: Bools, earlier: Model, model: Model, listen: Listener
) -> tuple[Model, str | None]:
    """The model with the names of the clusters that match, and the problem if few do."""
    model = model.renamed({at: name for at, name in enumerate(earlier.names) if matches[at]})
    if matches.all():
        return model, None
    others = listed([earlier.title(at) for at in np.flatnonzero(~matches).tolist()])
    if 2 * matches.sum() < len(matches) or matches.sum() == 1:
        return model, f"These clusters no longer match the earlier run's: {others}."
    problem = "Moved far or lost its rows, and may now mean something else"
    advice = "It keeps no name." if earlier.names else ""
    listen(Caution(Message(f"{problem}: cluster {others}.", advice)))
    return model, None


def emptied(earlier: Model, moved_rows: Ints) -> str | None:
    """The problem, if half of the earlier clusters or more get next to none of the new rows."""
    is_empty = _are_emptied(earlier, 1.0 * moved_rows.sum(axis=1))
    if 2 * is_empty.sum() < earlier.k:
        return None
    names = listed([earlier.title(at) for at in np.flatnonzero(is_empty).tolist()])
    return (
        f"The clusters no longer match the earlier run's, of which these lose their rows: {names}."
    )


def renumbered(earlier: Model, model: Model, moved_rows: Ints) -> tuple[Model, Ints]:
    """The model numbered and named after the earlier one, and `moved_rows` in its new order.

    Clusters are paired so that the most rows stay (Kuhn 1955). A pair matches if most of the new
    cluster's rows come from the old one.
    """
    from scipy.optimize import linear_sum_assignment  # slow to import

    order, names = np.full(model.k, -1), [""] * model.k
    for old, new in zip(*linear_sum_assignment(moved_rows, maximize=True), strict=True):
        if old < model.k and moved_rows[old, new]:
            order[old] = new
        if earlier.names and 2 * moved_rows[old, new] > moved_rows[:, new].sum():
            names[new] = earlier.names[old]
    order[order < 0] = np.setdiff1d(np.arange(model.k), order)
    kept_names = tuple(names[index] for index in order) if any(names) else ()
    return replace(model, clusters=model.clusters[order], names=kept_names), moved_rows[:, order]
