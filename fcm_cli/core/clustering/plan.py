"""The first step of a clustering: choosing m, δ and the start, on a sample."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from fcm_cli.core.arrays import Floats
from fcm_cli.core.clustering.start import (
    default_start,
    given_start,
    hard_solution,
    random_start,
    with_chosen_m,
)
from fcm_cli.core.cmeans.clusters import Clusters
from fcm_cli.core.cmeans.sample import Sample
from fcm_cli.core.cmeans.sphere import Spheres
from fcm_cli.core.cmeans.sums import Sums, weighted_moments
from fcm_cli.core.data.dataset import Dataset
from fcm_cli.core.data.rows import Points
from fcm_cli.core.errors import FcmError, counted
from fcm_cli.core.events import Choice, Listener
from fcm_cli.core.options import ClusterOptions, PeakOptions
from fcm_cli.core.prepare.preparation import Preparation, Prepared
from fcm_cli.core.prepare.steps.scaling import Scaling
from fcm_cli.core.search.fuzzifier import LADDER
from fcm_cli.core.search.seeding import PEAK_METHODS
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
class Memberships:
    """A start as the textbook has it: for each row of the table, its share in each cluster."""

    values: Floats  # (k, n), with 0 for a row that has none

    def centers(self, prepared: Prepared, m: float) -> Floats:
        """The means with weights u^m, in the space where distances are measured."""
        sums = prepared.dataset.rows.reduce(partial(self._sums, prepared.preparation.scaling, m))
        if not (has_rows := sums.mass.any(axis=1)).all():
            raise FcmError(
                f"In the start, no fitted row has a membership in u_{has_rows.argmin()}."
            )
        return np.divide(
            sums.moments, sums.mass, out=np.zeros_like(sums.moments), where=sums.mass > 0
        )

    def _sums(self, scaling: Scaling, m: float, points: Points) -> Sums:
        weights = points.weights * self.values[:, points.positions] ** m
        return Sums(0, *weighted_moments(weights, scaling.block(points)), np.zeros(0))


@dataclass(frozen=True)
class Plan:
    """All that the final fit needs."""

    sample: Sample
    start: Clusters
    keeps_numbers: bool = False  # the start's order gives the cluster numbers
    is_textbook: bool = False  # the user chose the start, and may be following each plain step


def plan_fit(
    prepared: Prepared,
    options: ClusterOptions,
    given: Centers | Memberships | Clusters | None,
    listen: Listener,
) -> Plan:
    """Choose the start, m and δ. Only a refit is `given` clusters, which are prepared already."""
    dataset, scaling = prepared.dataset, prepared.preparation.scaling
    check_shape(dataset, options.shape, options.k or 1)
    is_refit = isinstance(given, Clusters)
    if given is None and options.init in PEAK_METHODS:
        peaks = PeakOptions(k=options.k, seed=options.seed)
        given = peak_centers(prepared, options.init, peaks, listen)
    if isinstance(given, Centers):
        given = _distinct(given.prepared(prepared.preparation))
    k = len(given) if isinstance(given, Clusters) else options.k
    assert k is not None
    sample = Sample(scaling.points(dataset.search_sample(k)), listen).by_value()
    announce_sample(dataset, sample.points, listen)
    groups = prepared.preparation.groups
    if isinstance(given, Memberships):
        options = with_chosen_m(sample, k, options)
        given = _distinct(given.centers(prepared, options.m or LADDER[0]))
    if given is not None:
        start = given_start(sample, groups, given, options)
        return Plan(sample, start, keeps_numbers=True, is_textbook=not is_refit)
    if options.init == "auto":
        return Plan(
            sample, default_start(sample, groups, hard_solution(sample, k, options), options)
        )
    start = random_start(sample, groups, k, scaling.box(dataset.statistics), options)
    return Plan(sample, start, is_textbook=True)


def _distinct(centers: Floats) -> Spheres:
    if len(np.unique(centers, axis=0)) < len(centers):
        raise FcmError("The start repeats a center, and equal centers can never part.")
    return Spheres(centers)


def peak_centers(
    prepared: Prepared, method: str, options: PeakOptions, listen: Listener
) -> Centers:
    """Centers by "mountain" or "subtractive" grouping, in the data's units and the order found."""
    encoding = prepared.preparation.encoding
    encoded = PEAK_METHODS[method](prepared.dataset, options, listen)
    return Centers(encoding.readable_names, encoding.readable(encoded))


def announce_sample(dataset: Dataset, points: Points, listen: Listener) -> None:
    """Tell the user that the search runs on a sample, unless `points` are all the rows."""
    if len(points) < dataset.statistics.n_rows:
        text = f"searching on {counted(len(points), 'seeded row')}, then fitting all"
        listen(Choice("sample", text, "seed"))


def check_shape(dataset: Dataset, shape: str | None, k: int) -> None:
    """Refuse a table that the shape cannot be fitted to."""
    shape_type(shape).check(dataset.statistics, dataset.columns, k)
