"""Which clusters of a refit are still the earlier ones, and so keep their numbers and names."""

from dataclasses import replace

import numpy as np

from fcm_cli.core.arrays import Bools, Floats, Ints, separations
from fcm_cli.core.clustering.model import Model, Naming
from fcm_cli.core.clustering.plan import Centers
from fcm_cli.core.cmeans.sample import Sample
from fcm_cli.core.cmeans.sphere import Spheres
from fcm_cli.core.errors import listed
from fcm_cli.core.events import OnEvent, WarningEvent

EMPTIED = 0.1  # a cluster counts as empty below this fraction of its share in training


def pair_counts(
    before: Ints, after: Ints, n_before: int, n_after: int, weights: Floats | None = None
) -> Ints:
    """Rows by two labellings. One that is in no cluster of either is left out."""
    both = (before >= 0) & (before < n_before) & (after >= 0) & (after < n_after)
    own = None if weights is None else weights[both]
    counts = np.bincount(before[both] * n_after + after[both], own, n_before * n_after)
    return counts.reshape(n_before, n_after)


def paired(likeness: Ints | Floats) -> tuple[Ints, Ints]:
    """The earlier clusters and their new ones, so that the pairs are most alike (Kuhn 1955)."""
    from scipy.optimize import linear_sum_assignment  # slow to import

    earlier, later = linear_sum_assignment(likeness, maximize=True)
    return earlier, later


def still_matching(
    earlier: Model, model: Model, before: Floats, sample: Sample, rows: Ints
) -> Bools:
    """Which clusters are still the same, after a refit that started at the centers `before`."""
    has_rows = ~_are_emptied(earlier, sample.partition(model.clusters).sizes(sample.weights))
    return np.asarray(
        has_rows & _are_alike(before, model.clusters.centers, rows, sample).diagonal()
    )


def _are_alike(before: Floats, after: Floats, rows: Ints, sample: Sample) -> Bools:
    """For each earlier cluster and each new one.

    One that went over half the way to a neighbour must have kept most of its rows, and have moved
    by under half the table's radius. In many columns, chance alone moves a center that far.
    """
    moved = np.array([np.linalg.norm(after - center, axis=1) for center in before])
    has_most = 2 * rows > rows.sum(axis=0)
    if len(before) == len(after):  # with a higher k, a part of a cluster may have its name
        has_most &= 2 * rows > rows.sum(axis=1, keepdims=True)
    is_near = moved <= np.sqrt(sample.filled.var(axis=0).sum()) / 2
    return np.asarray((moved <= separations(before)[:, None] / 2) | (has_most & is_near))


def without_crept_names(earlier: Model, model: Model, sample: Sample, on_event: OnEvent) -> Model:
    """Small steps add up, so a name is also judged by the clusters that it was given to."""
    crept = []
    for naming in earlier.namings:
        then = Centers(earlier.encoding.readable_names, naming.centers).prepared(model.preparation)
        labels = (sample.partition(each).labels for each in (Spheres(then, 1), model.clusters))
        rows = pair_counts(next(labels), next(labels), len(then), model.k, sample.weights)
        are_alike = _are_alike(then, model.clusters.centers, rows, sample)
        crept += [
            at
            for at, name in enumerate(model.names)
            if name and name in naming.names and not are_alike[naming.names.index(name), at]
        ]
    if crept:
        problem = "Moved far since it was named, and may now mean something else"
        titles = listed(list(map(model.title, sorted(crept))))
        on_event(WarningEvent(f"{problem}: cluster {titles}.", "It keeps no name."))
    model = model.renamed(dict.fromkeys(crept, ""))
    older = {name for naming in earlier.namings for name in naming.names}
    newest = Naming(["" if name in older else name for name in earlier.names], earlier.centers)
    return model.remembering([*earlier.namings, newest], model.names)


def _are_emptied(earlier: Model, sizes: Floats) -> Bools:
    assert earlier.training is not None
    return np.asarray(sizes[: earlier.k] < EMPTIED * earlier.training.shares * sizes.sum())


def named_where(
    matches: Bools, earlier: Model, model: Model, on_event: OnEvent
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
    on_event(WarningEvent(f"{problem}: cluster {others}.", advice))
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

    A pair matches if most of the new cluster's rows come from the old one.
    """
    order, names = np.full(model.k, -1), [""] * model.k
    for old, new in zip(*paired(moved_rows), strict=True):
        if old < model.k and moved_rows[old, new]:
            order[old] = new
        if earlier.names and 2 * moved_rows[old, new] > moved_rows[:, new].sum():
            names[new] = earlier.names[old]
    order[order < 0] = np.setdiff1d(np.arange(model.k), order)
    kept_names = tuple(names[index] for index in order) if any(names) else ()
    return replace(model, clusters=model.clusters[order], names=kept_names), moved_rows[:, order]
