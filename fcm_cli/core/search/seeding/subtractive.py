"""Subtractive grouping (Chiu 1994): every row is a candidate. O(n² d) time, O(n d) memory."""

import numpy as np

from fcm_cli.core.arrays import CACHE_CELLS, Floats, spans, squared_norms
from fcm_cli.core.cmeans.sphere import squared_distances
from fcm_cli.core.data.dataset import Dataset
from fcm_cli.core.data.rows import Block, Points
from fcm_cli.core.data.sampling import evenly_spaced
from fcm_cli.core.errors import FcmError, counted
from fcm_cli.core.events import Choice, OnEvent, Peak, Potentials, Progress, ignore
from fcm_cli.core.limits import MAX_CLUSTERS
from fcm_cli.core.options import PeakOptions
from fcm_cli.core.parallel import ordered_map
from fcm_cli.core.prepare.steps.scaling import Scaling
from fcm_cli.core.search.seeding.peaks import Kernel, Landscape, default_radius, narrowing

EXACT_ROWS = 20_000
STRIP_ROWS = 128
NEIGHBOUR_PROBES = 200
# Tuned on wide synthetic blobs.
NEIGHBOURS_IN_RADIUS = 1.5


def centers(dataset: Dataset, options: PeakOptions, on_event: OnEvent = ignore) -> Floats:
    """The chosen rows in the order found, in the data's units."""
    if options.k:
        dataset.search_sample(options.k)  # refuses a k above the distinct rows
    points = dataset.draw(options.sample or dataset.affordable(EXACT_ROWS))
    if not len(points):
        raise FcmError("The sample came out empty.", "Raise `sample`.")
    if len(points) < dataset.statistics.n_rows:
        text = f"{len(points):,} seeded rows of {dataset.statistics.n_rows:,}"
        on_event(Choice("sample", text, "sample=all"))
    scaling = Scaling.from_name(dataset, options.scale)
    scaled = scaling.points(points)

    def attempt(radius: float) -> tuple[float, Landscape]:
        return radius, find_peaks(scaled, radius, options, on_event)

    if options.radius is not None:
        _, landscape = attempt(options.radius)
    else:
        radius = default_radius(np.ptp(scaling.box(dataset.statistics), axis=0), options.k)
        if options.k:
            radius = max(radius, NEIGHBOURS_IN_RADIUS * _neighbour_distance(scaled))
        radius, landscape = narrowing(attempt, radius)
        on_event(Choice("radius", f"{radius:.4g}", "radius"))
    peaks = landscape.taken
    if options.k is None:
        on_event(Choice("k", f"{len(peaks)}, by Chiu's rule", "k"))
    for cluster, (row, potential) in enumerate(peaks.items()):
        on_event(Peak(cluster, potential, int(points.positions[row]) + 1))
    rows = np.where(np.isnan(points.values), scaling.offset, points.values)
    on_event(Potentials(rows.view, landscape.history, list(peaks)))
    return rows[list(peaks)]


def find_peaks(
    points: Points, radius: float, options: PeakOptions, on_event: OnEvent = ignore
) -> Landscape:
    """The landscape of the scaled `points`, with its peaks taken."""
    landscape = landscape_of(points, radius, options, on_event)
    if options.k:
        landscape.take_highest(options.k, "`radius`")
    elif not take_by_chiu(landscape, radius, options, MAX_CLUSTERS):
        raise FcmError(
            f"Chiu's rule finds over {counted(MAX_CLUSTERS, 'center')} at radius {radius:.4g}.",
            "Give `k`, or a larger `radius`.",
        )
    return landscape


def landscape_of(
    points: Points, radius: float, options: PeakOptions, on_event: OnEvent = ignore
) -> Landscape:
    """The potential at each scaled row, before any center is taken. O(n² d) time."""
    candidates = np.nan_to_num(points.values)  # the column's median fills a missing cell
    return Landscape(
        _potentials(
            candidates, Block.from_points(points), Kernel(radius**2 / 4, options.exponent), on_event
        ),
        Kernel((options.squash * radius) ** 2 / 4, options.exponent),
        lambda index: squared_norms(candidates - candidates[index]),
    )


def _potentials(candidates: Floats, block: Block, kernel: Kernel, on_event: OnEvent) -> Floats:
    """Without missing cells the kernel is symmetric, and each pair is computed once."""
    n_rows, symmetric = len(block), block.observed is None

    def strip_potentials(strip: slice) -> Floats:
        added = np.zeros(n_rows)
        first = min(strip.stop, n_rows) if symmetric else 0
        if symmetric:
            added[strip] = kernel.potentials(candidates[strip], block[strip])
        for start in range(first, n_rows, CACHE_CELLS // STRIP_ROWS):
            others = slice(start, start + CACHE_CELLS // STRIP_ROWS)
            near = kernel.between(candidates[strip], block[others])
            added[strip] += np.dot(near, block.weights[others])
            if symmetric:
                added[others] += np.dot(block.weights[strip], near)
        return added

    potentials, strips = np.zeros(n_rows), list(spans(n_rows, STRIP_ROWS))
    for done, added in enumerate(ordered_map(strip_potentials, strips), 1):
        potentials += added
        share = 1 - (1 - done / len(strips)) ** 2 if symmetric else done / len(strips)
        on_event(Progress("Potentials", round(share * n_rows), n_rows))
    return potentials


def take_by_chiu(landscape: Landscape, radius: float, options: PeakOptions, most: int) -> bool:
    """Take peaks until Chiu's rule stops. False if it would take more than `most`."""
    landscape.take(landscape.highest())
    while len(landscape.taken) <= most:
        # A candidate that fails now can only fail later, so all such are zeroed at once.
        heights = landscape.potentials / landscape.first
        too_near = heights + np.sqrt(landscape.nearest) / radius < 1
        landscape.potentials[(heights <= options.accept) & too_near] = 0
        best = landscape.highest()
        if landscape.potentials[best] <= options.reject * landscape.first:
            return True
        landscape.take(best)
    return False


def _neighbour_distance(points: Points) -> float:
    """How far a row typically is from the next. A smaller radius sees every row alone."""
    block = Block.from_points(points[:EXACT_ROWS])
    probes = evenly_spaced(block.columns.T, NEIGHBOUR_PROBES)
    squared = squared_distances(probes, block)
    second = min(1, len(block) - 1)
    return float(np.sqrt(np.median(np.partition(squared, second, axis=1)[:, second])))
