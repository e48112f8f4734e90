"""A refit: what a new fit takes over from an earlier model, and how far its centers went."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fcm_cli.core.arrays import Floats, Ints, separations
from fcm_cli.core.clustering.model import Model
from fcm_cli.core.data.dataset import Dataset
from fcm_cli.core.data.rows import Points
from fcm_cli.core.errors import Message, listed
from fcm_cli.core.events import Caution, Choice, Listener
from fcm_cli.core.prepare.preparation import Preparation
from fcm_cli.core.settings import FitSettings


@dataclass(frozen=True)
class Inherited:
    settings: FitSettings
    weights: str | None
    keeps_preparation: bool


def inherit(
    earlier: Model, settings: FitSettings, weights: str | None, same_columns: bool, listen: Listener
) -> Inherited:
    """The earlier model supplies whatever the user left open."""
    kept = ["the columns", "the cluster numbers"] if same_columns else ["the cluster numbers"]
    is_same_fit = same_columns and settings.k == earlier.k
    if "row_scale" not in settings.given:
        settings = replace(settings, row_scale=earlier.encoding.row_scale)
    keeps_preparation = same_columns and (
        ("scale" not in settings.given or settings.scale == earlier.scaling.name)
        and "transform" not in settings.given
        and settings.row_scale == earlier.encoding.row_scale
    )
    if keeps_preparation:
        kept.append("the preparation")
    if settings.na is None:
        settings = replace(settings, na=earlier.preparation.codes.declared)
    for name in ("m", "missing", "shape"):
        # An m suits one set of clusters, and means another thing to another shape.
        suits = name != "m" or (is_same_fit and settings.shape in (None, earlier.shape))
        if name not in settings.given and suits:
            settings = replace(settings, **{name: getattr(earlier, name)})
            kept.append(f"{name} {getattr(earlier, name)}")
    if "noise" not in settings.given and earlier.noise is not None:
        settings = replace(settings, noise=True, delta=earlier.noise if keeps_preparation else None)
        kept.append("the noise cluster")
    if weights is None and earlier.weights:
        weights = earlier.weights
        kept.append(f"the weights in {weights}")
    listen(Choice("kept", ", ".join(kept), "init"))
    return Inherited(settings, weights, keeps_preparation)


def warn_of_unfamiliar_cells(earlier: Model, raw: Dataset, listen: Listener) -> None:
    if earlier.encoding.transforms or earlier.encoding.categories:
        counts = raw.rows.reduce(partial(_count_unfamiliar, earlier.preparation))
        for problem in earlier.encoding.unfamiliar_problems(counts):
            listen(Caution(Message(problem, "Add `scale=auto` to prepare the table anew.")))


def _count_unfamiliar(preparation: Preparation, points: Points) -> Ints:
    counts: Ints = preparation.encode(points.values, "partial").unfamiliar.sum(axis=0)
    return counts


def warn_of_ignored_columns(earlier: Model, encoded: Dataset, listen: Listener) -> None:
    ignored = np.flatnonzero(encoded.statistics.varies & ~earlier.scaling.used)
    if len(ignored):
        names = listed([encoded.columns[index] for index in ignored])
        problem = f"Constant in the earlier run, and so still left out: {names}."
        listen(Caution(Message(problem, "Add `scale=auto` to use it.")))


def distances_moved(before: Floats, model: Model, listen: Listener) -> Floats:
    """From the centers `before`, which are in the model's prepared space."""
    moved: Floats = np.linalg.norm(model.clusters.centers - before, axis=1)
    if strayed := [str(index) for index in np.flatnonzero(moved > separations(before) / 2)]:
        problem = "Moved over half the way to a neighbour, and may now mean something else"
        listen(Caution(Message(f"{problem}: cluster {listed(strayed)}.")))
    return moved


def matched(earlier: Model, model: Model, moved_rows: Ints) -> tuple[Model, Ints]:
    """The model renumbered and named after the earlier one, and `moved_rows` in its new order.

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
