"""Mountain grouping (Yager and Filev 1994), on the nodes of a grid. O(n × nodes) time."""

import functools
import math

import numpy as np

from fcm_cli.core.arrays import CACHE_CELLS, Floats, Ints, spans
from fcm_cli.core.data.dataset import Dataset
from fcm_cli.core.data.rows import Block, Points, total
from fcm_cli.core.errors import FcmError
from fcm_cli.core.events import Choice, OnEvent, Peak, Potentials, Progress, ignore
from fcm_cli.core.limits import LEAST_EXPONENT, MAX_GRID_NODES
from fcm_cli.core.options import PeakOptions
from fcm_cli.core.prepare.steps.scaling import Scaling
from fcm_cli.core.search.seeding.peaks import Kernel, Landscape, default_radius, narrowing

# Nodes per σ, tuned on the 12 search sets. A grid is FINE where that is cheap, has ENOUGH
# wherever the limit allows, and is refused if even the COARSEST is past the limit.
FINE, ENOUGH, COARSEST = 6, 1, 0.5
CHEAP_NODES = 1 << 16
CHEAP_WORK = 4e9  # rows × nodes


def centers(dataset: Dataset, options: PeakOptions, on_event: OnEvent = ignore) -> Floats:
    """The chosen nodes in the order found, in the data's units."""
    k = options.k
    assert k is not None
    scaling = Scaling.from_name(dataset, options.scale)
    low, high = scaling.box(dataset.statistics)
    dataset.search_sample(k)  # refuses a k above the distinct rows

    def attempt(sigma: float) -> tuple[float, Floats, Landscape]:
        side = options.grid or _default_side(high - low, sigma, dataset.statistics.n_rows)
        _check_grid(side, len(low), k)
        axes = np.linspace(low, high, side).T
        kernel = Kernel(2 * sigma**2, options.exponent)
        potentials = dataset.rows.reduce(
            functools.partial(_block_potentials, axes, kernel, scaling),
            lambda done, blocks: on_event(Progress("Potentials", done, blocks)),
        )
        landscape = Landscape(potentials, kernel, functools.partial(_squared_from, axes))
        landscape.take_highest(k, "`sigma`, or a finer `grid`")
        return sigma, axes, landscape

    if options.sigma is not None:
        sigma, axes, landscape = attempt(options.sigma)
    else:
        sigma, axes, landscape = narrowing(attempt, default_radius(high - low, k) / math.sqrt(8))
        on_event(Choice("sigma", f"{sigma:.4g}", "sigma"))
    if options.grid is None:
        on_event(Choice("grid", f"{axes.shape[1]} nodes a column", "grid"))
    for cluster, potential in enumerate(landscape.taken.values()):
        on_event(Peak(cluster, potential, None))

    def candidates() -> Floats:
        return scaling.undo(_nodes(axes, np.arange(len(landscape.potentials))))

    on_event(Potentials(candidates, landscape.history, list(landscape.taken)))
    return scaling.undo(_nodes(axes, np.array(list(landscape.taken))))


def _default_side(extents: Floats, sigma: float, n_rows: int) -> int:
    def side(nodes_per_sigma: float) -> int:
        return math.ceil(nodes_per_sigma * float(extents.max()) / sigma) + 1

    def side_within(nodes: float) -> int:
        return int(nodes ** (1 / len(extents)) + 1e-9)

    cheap = side_within(min(CHEAP_NODES, CHEAP_WORK / n_rows))
    wanted = min(side(FINE), max(side(ENOUGH), cheap))
    return max(min(wanted, side_within(MAX_GRID_NODES)), side(COARSEST))


def _check_grid(side: int, n_columns: int, k: int) -> None:
    digits = n_columns * math.log10(side)
    count = f"{side**n_columns:,}" if digits < 18 else f"about 10^{digits:.0f}"
    grid = f"A grid of {side:,} nodes a column in {n_columns} columns has {count} nodes"
    if digits >= 18 or side**n_columns > MAX_GRID_NODES:
        raise FcmError(
            f"{grid}; the limit is {MAX_GRID_NODES:,}.",
            "Use `fcm init subtractive`, which needs no grid, or fewer `columns`, or a "
            "smaller `grid`.",
        )
    if side**n_columns < k:
        raise FcmError(f"{grid}, too few for {k} centers.", "Raise `grid`.")


def _nodes(axes: Floats, indices: Ints) -> Floats:
    """The places (n, d) of nodes, numbered with the last column changing fastest."""
    steps = np.unravel_index(indices, (axes.shape[1],) * len(axes))
    return np.column_stack([axis[step] for axis, step in zip(axes, steps, strict=True)])


def _squared_from(axes: Floats, node: int) -> Floats:
    by_column = (axes - _nodes(axes, np.array([node])).T) ** 2
    squared: Floats = functools.reduce(np.add.outer, by_column).ravel()
    return squared


def _block_potentials(axes: Floats, kernel: Kernel, scaling: Scaling, points: Points) -> Floats:
    block = scaling.block(points)
    n_columns, side = axes.shape
    if kernel.exponent != 1:
        every = np.arange(side**n_columns)
        pieces = spans(len(every), CACHE_CELLS // n_columns)
        return np.concatenate([kernel.potentials(_nodes(axes, every[s]), block) for s in pieces])
    tile_rows = CACHE_CELLS // side ** (n_columns - n_columns // 2)
    return total(_factored(axes, kernel, block[span]) for span in spans(len(block), tile_rows))


def _factored(axes: Floats, kernel: Kernel, tile: Block) -> Floats:
    """With b = 1 the kernel is a product over the columns, so the sum is one matrix product."""
    squared = (axes[:, :, None] - tile.columns[:, None, :]) ** 2  # (d, side, n)
    if tile.observed is not None:
        squared *= (tile.observed * tile.stretch)[:, None, :]
    factors = kernel(squared)
    factors[factors < math.exp(LEAST_EXPONENT / (len(axes) + 1))] = 0  # denormals are slow

    def outer(left: Floats, right: Floats) -> Floats:
        return (left[:, None, :] * right).reshape(-1, len(tile))

    half = len(axes) // 2
    left = functools.reduce(outer, factors[:half], tile.weights[None, :])
    potentials: Floats = np.dot(left, functools.reduce(outer, factors[half:]).T).ravel()
    return potentials
