"""The first step of a clustering: choosing the scale, m, δ and the start, on a sample."""

from dataclasses import dataclass, replace

import numpy as np

from fcm_cli.core.arrays import Floats, Ints
from fcm_cli.core.clustering.model import Model
from fcm_cli.core.cmeans import shapes
from fcm_cli.core.cmeans.clusters import Clusters
from fcm_cli.core.cmeans.shapes.sphere import Spheres
from fcm_cli.core.data.dataset import Dataset
from fcm_cli.core.data.rows import Points
from fcm_cli.core.errors import FcmError, counted
from fcm_cli.core.events import Choice, Listener
from fcm_cli.core.limits import MAX_MATRIX_CELLS
from fcm_cli.core.prepare.choose import choose_scaling
from fcm_cli.core.prepare.scaling import Scaling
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

    scaling: Scaling
    sample: Sample
    start: Clusters
    keeps_numbers: bool = False  # the start's order gives the cluster numbers


def choose(
    dataset: Dataset, settings: FitSettings, given: Model | Floats | None, listen: Listener
) -> Plan:
    """`given` is centers in the data's units, or an earlier model whose scaling is kept."""
    check_shape(dataset, settings.shape, settings.k or 1)
    if given is None and settings.init in PEAK_METHODS:
        peaks = PeakSettings(k=settings.k, seed=settings.seed)
        given = PEAK_METHODS[settings.init](dataset, peaks, listen)
    if isinstance(given, np.ndarray) and len(np.unique(given, axis=0)) < len(given):
        raise FcmError("The start repeats a center, and equal centers can never part.")
    k = len(given) if isinstance(given, np.ndarray) else settings.k
    assert k is not None
    points = dataset.search_sample(k)
    announce_sample(dataset, points, listen)

    solved: dict[str, Clusters] = {}  # by scale, so that no search runs twice

    def hard(scaling: Scaling) -> Clusters:
        if scaling.name not in solved:
            solved[scaling.name] = hard_solution(
                Sample(scaling.points(points), listen), k, settings
            )
        return solved[scaling.name]

    def classes_in(scaling: Scaling) -> list[Ints]:
        return Sample(scaling.points(points)).classes(hard(scaling)).members

    if isinstance(given, Model):
        scaling = given.scaling
    else:
        scaling = choose_scaling(dataset, points, settings.scale, classes_in, listen)
    sample = Sample(scaling.points(points), listen)
    if given is None and settings.init == "auto":
        return Plan(scaling, sample, default_start(sample, hard(scaling), settings))

    m, delta = settings.m, settings.delta
    if m is None or (settings.noise and delta is None):
        searched = with_fuzzifier(sample, with_noise(sample, hard(scaling), settings), settings)
        m, delta = searched.m, searched.noise
    if given is None:
        box = scaling.box(dataset.statistics)
        return Plan(scaling, sample, random_start(sample, k, m, delta, box, settings))
    start = given.clusters if isinstance(given, Model) else Spheres(scaling.apply(given))
    start = shapes.BY_NAME[settings.shape].starting_from(replace(start, m=m, noise=delta))
    return Plan(scaling, sample, start, keeps_numbers=True)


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
