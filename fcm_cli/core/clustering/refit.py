"""A refit: what a new fit takes over from an earlier model, and how far its centers went."""

from dataclasses import dataclass, replace

import numpy as np

from fcm_cli.core.arrays import Floats, neighbour_gaps
from fcm_cli.core.clustering.model import Model
from fcm_cli.core.data.dataset import Dataset
from fcm_cli.core.errors import Message, listed
from fcm_cli.core.events import Caution, Choice, Listener
from fcm_cli.core.settings import FitSettings


@dataclass(frozen=True)
class Inherited:
    settings: FitSettings
    weights: str | None
    start: Model | Floats  # the model if its scaling is kept, and otherwise its centers


def inherit(
    earlier: Model, settings: FitSettings, weights: str | None, listen: Listener
) -> Inherited:
    """The earlier model supplies whatever the user left open."""
    kept = ["the columns", "the cluster numbers"]
    keeps_scaling = "scale" not in settings.given or settings.scale == earlier.scaling.name
    if keeps_scaling:
        kept.append("the scaling")
    for name in ("m", "missing", "shape"):
        if name not in settings.given:
            settings = replace(settings, **{name: getattr(earlier, name)})
            kept.append(f"{name} {getattr(earlier, name)}")
    if "noise" not in settings.given and earlier.noise is not None:
        settings = replace(settings, noise=True, delta=earlier.noise if keeps_scaling else None)
        kept.append("the noise cluster")
    if weights is None and earlier.weights:
        weights = earlier.weights
        kept.append(f"the weights in {weights}")
    listen(Choice("kept", ", ".join(kept), "init"))
    return Inherited(settings, weights, earlier if keeps_scaling else earlier.centers)


def warn_of_ignored_columns(earlier: Model, dataset: Dataset, listen: Listener) -> None:
    ignored = np.flatnonzero(dataset.statistics.varies & ~earlier.scaling.used)
    if len(ignored):
        names = listed([earlier.columns[index] for index in ignored])
        problem = f"Constant in the earlier run, and so still left out: {names}."
        listen(Caution(Message(problem, "Add `scale=auto` to use it.")))


def distances_moved(earlier: Model, model: Model, listen: Listener) -> Floats:
    before = model.scaling.apply(earlier.centers)
    moved: Floats = np.linalg.norm(model.clusters.centers - before, axis=1)
    if strayed := [str(index) for index in np.flatnonzero(moved > neighbour_gaps(before) / 2)]:
        problem = "Moved over half the way to a neighbour, and may now mean something else"
        listen(Caution(Message(f"{problem}: cluster {listed(strayed)}.")))
    return moved
