"""The first step of a clustering: choosing m, δ and the start, on a sample."""

from dataclasses import dataclass, replace

import numpy as np

from fcm_cli.core.clustering.centers import Centers
from fcm_cli.core.cmeans import shapes
from fcm_cli.core.cmeans.clusters import Clusters
from fcm_cli.core.cmeans.shapes.sphere import Spheres
from fcm_cli.core.data.dataset import Dataset
from fcm_cli.core.data.rows import Points
from fcm_cli.core.errors import FcmError, counted
from fcm_cli.core.events import Choice, Listener
from fcm_cli.core.limits import MAX_MATRIX_CELLS
from fcm_cli.core.prepare.choose import Prepared
from fcm_cli.core.search.sample import Sample
from fcm_cli.core.search.seeding import PEAK_METHODS
from fcm_cli.core.search.start import (
    default_start,
    hard_solution,
    random_start,
    with_fuzzifier,
    with_noise,
)
from fcm_cli.core.settings import FitSettings, PeakSettings


@dataclass(frozen=True)
class Plan:
    """All that the final fit needs."""

    sample: Sample
    start: Clusters
    keeps_numbers: bool = False  # the start's order gives the cluster numbers


def choose(
    prepared: Prepared, settings: FitSettings, given: Centers | Clusters | None, listen: Listener
) -> Plan:
    """`given` clusters are those of an earlier model, whose preparation is kept."""
    dataset, scaling = prepared.dataset, prepared.preparation.scaling
    check_shape(dataset, settings.shape, settings.k or 1)
    if given is None and settings.init in PEAK_METHODS:
        peaks = PeakSettings(k=settings.k, seed=settings.seed)
        given = peak_centers(prepared, settings.init, peaks, listen)
    if isinstance(given, Centers):
        if len(np.unique(given.values, axis=0)) < len(given.values):
            raise FcmError("The start repeats a center, and equal centers can never part.")
        encoded = prepared.preparation.encoding.encode_readable(given.columns, given.values)
        given = Spheres(scaling.apply(encoded))
    k = settings.k if given is None else len(given)
    assert k is not None
    points = dataset.search_sample(k)
    announce_sample(dataset, points, listen)
    sample = Sample(scaling.points(points), listen)
    if given is None and settings.init == "auto":
        return Plan(sample, default_start(sample, hard_solution(sample, k, settings), settings))

    m, delta = settings.m, settings.delta
    if m is None or (settings.noise and delta is None):
        hard = with_noise(sample, hard_solution(sample, k, settings), settings)
        m, delta = with_fuzzifier(sample, hard, settings).m, hard.noise
    if given is None:
        box = scaling.box(dataset.statistics)
        return Plan(sample, random_start(sample, k, m, delta, box, settings))
    start = shapes.BY_NAME[settings.shape].starting_from(replace(given, m=m, noise=delta))
    return Plan(sample, start, keeps_numbers=True)


def peak_centers(
    prepared: Prepared, method: str, settings: PeakSettings, listen: Listener
) -> Centers:
    encoding = prepared.preparation.encoding
    encoded = PEAK_METHODS[method](prepared.dataset, settings, listen)
    return Centers(encoding.readable_names, encoding.readable(encoded))


def announce_sample(dataset: Dataset, points: Points, listen: Listener) -> None:
    if len(points) < dataset.statistics.n_rows:
        text = f"searching on {counted(len(points), 'seeded row')}, then fitting all"
        listen(Choice("sample", text, "seed"))


def check_shape(dataset: Dataset, shape: str, k: int) -> None:
    if shapes.BY_NAME[shape].takes_missing_cells:
        return
    statistics = dataset.statistics
    if statistics.has_gaps.any():
        column = dataset.columns[statistics.has_gaps.argmax()]
        raise FcmError(
            f"Ellipsoids cannot be fitted with missing cells, and column '{column}' has some.",
            "Leave those rows out with `missing=drop`, or use `shape=sphere`.",
        )
    if k * statistics.varies.sum() ** 2 > MAX_MATRIX_CELLS:
        raise FcmError(
            f"{k} ellipsoids in {statistics.varies.sum()} columns are past the limit of "
            f"{MAX_MATRIX_CELLS:,} for k × columns².",
            "Use fewer `columns`, or `shape=sphere`.",
        )
