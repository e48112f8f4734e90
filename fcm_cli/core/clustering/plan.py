"""The first step of a clustering: choosing m, δ and the start, on a sample."""

from dataclasses import dataclass

import numpy as np

from fcm_cli.core.arrays import Floats
from fcm_cli.core.clustering.start import default_start, given_start, hard_solution, random_start
from fcm_cli.core.cmeans.clusters import Clusters
from fcm_cli.core.cmeans.sample import Sample
from fcm_cli.core.cmeans.sphere import Spheres
from fcm_cli.core.data.dataset import Dataset
from fcm_cli.core.data.rows import Points
from fcm_cli.core.errors import FcmError, counted
from fcm_cli.core.events import Choice, Listener
from fcm_cli.core.prepare.preparation import Preparation, Prepared
from fcm_cli.core.search.seeding import PEAK_METHODS
from fcm_cli.core.settings import FitSettings, PeakSettings
from fcm_cli.core.shapes import shape_type


@dataclass(frozen=True)
class Centers:
    """Centers as users see and give them: in the data's units, with a share for each level."""

    columns: tuple[str, ...]  # none, if they go by position
    values: Floats  # (k, columns)

    def prepared(self, preparation: Preparation) -> Floats:
        """The centers encoded and scaled, in the space where distances are measured."""
        encoded = preparation.encoding.encode_readable(self.columns, self.values)
        return preparation.scaling.apply(encoded)


@dataclass(frozen=True)
class Plan:
    """All that the final fit needs."""

    sample: Sample
    start: Clusters
    keeps_numbers: bool = False  # the start's order gives the cluster numbers
    is_textbook: bool = False  # the user chose the start, and may be following each plain step


def plan_fit(
    prepared: Prepared, settings: FitSettings, given: Centers | Clusters | None, listen: Listener
) -> Plan:
    """Choose the start, m and δ. `given` is centers, or an earlier model's prepared clusters."""
    dataset, scaling = prepared.dataset, prepared.preparation.scaling
    check_shape(dataset, settings.shape, settings.k or 1)
    is_refit = isinstance(given, Clusters)
    if given is None and settings.init in PEAK_METHODS:
        peaks = PeakSettings(k=settings.k, seed=settings.seed)
        given = peak_centers(prepared, settings.init, peaks, listen)
    if isinstance(given, Centers):
        if len(np.unique(given.values, axis=0)) < len(given.values):
            raise FcmError("The start repeats a center, and equal centers can never part.")
        given = Spheres(given.prepared(prepared.preparation))
    k = settings.k if given is None else len(given)
    assert k is not None
    sample = Sample(scaling.points(dataset.search_sample(k)), listen).by_value()
    announce_sample(dataset, sample.points, listen)
    groups = prepared.preparation.groups
    if given is not None:
        start = given_start(sample, groups, given, settings)
        return Plan(sample, start, keeps_numbers=True, is_textbook=not is_refit)
    if settings.init == "auto":
        return Plan(
            sample, default_start(sample, groups, hard_solution(sample, k, settings), settings)
        )
    start = random_start(sample, groups, k, scaling.box(dataset.statistics), settings)
    return Plan(sample, start, is_textbook=True)


def peak_centers(
    prepared: Prepared, method: str, settings: PeakSettings, listen: Listener
) -> Centers:
    """Centers by "mountain" or "subtractive" grouping, in the data's units and the order found."""
    encoding = prepared.preparation.encoding
    encoded = PEAK_METHODS[method](prepared.dataset, settings, listen)
    return Centers(encoding.readable_names, encoding.readable(encoded))


def announce_sample(dataset: Dataset, points: Points, listen: Listener) -> None:
    """Tell the user that the search runs on a sample, unless `points` are all the rows."""
    if len(points) < dataset.statistics.n_rows:
        text = f"searching on {counted(len(points), 'seeded row')}, then fitting all"
        listen(Choice("sample", text, "seed"))


def check_shape(dataset: Dataset, shape: str | None, k: int) -> None:
    """Refuse a table that the shape cannot be fitted to."""
    shape_type(shape).check(dataset.statistics, dataset.columns, k)
