"""A bias field: the smooth factor by which uneven light, or a scanner's coil, has changed an image.

Two pixels of one kind differ only by the field. So its logarithm, a polynomial, is fitted to the
ratios of many pairs, and a pair counts only as far as the field makes its two values equal. That
needs no clusters.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.polynomial.polynomial import polyval, polyvander

from fcm_cli.core.arrays import Floats, Ints
from fcm_cli.io.images.raster import Cells

# Set on two brains, a page of text, and generated stripes and rings.
DEGREE, PIXELS_PER_DEGREE = 3, 8  # a short axis gets a lower degree
N_PAIRS, FEWEST_PAIRS, ROUNDS = 100_000, 100, 50
NEAREST, NEAR_SHARE = 0.01, 0.25  # of the image's side; of the pairs, which show the noise
WIDTH, LEAST_WIDTH = 0.45, 0.005  # of the near pairs' median difference; of the median brightness
MOMENTUM = 0.8  # so narrow a weight makes short steps
SAMPLE_PIXELS = 12_000_000  # a budget, which holds a whole scan of a head


@dataclass(frozen=True)
class BiasField:
    """Its mean over the pixels that count is 1, so an image keeps its overall brightness."""

    coordinates: Sequence[Floats]  # of each index along each axis; −1 to 1 spans what counts
    coefficients: Floats  # with an axis of powers for each of those
    limits: tuple[float, float] = (0, 0)  # of the logarithm, as it was seen

    @classmethod
    def estimate(cls, brightness: Cells, stride: int, shape: Sequence[int]) -> "BiasField":
        """From every so-manyth pixel of a grid. Those that are not above 0 tell nothing."""
        flat = cls([np.zeros(length) for length in shape], np.zeros((1,) * len(shape)))
        if not len(lit := np.flatnonzero(brightness > 0)):
            return flat
        random = np.random.default_rng(0)
        first = np.transpose(np.unravel_index(random.choice(lit, N_PAIRS), brightness.shape))
        low, lengths = first.min(axis=0), np.ptp(first, axis=0) + 1
        second = first + _offsets(random, lengths)
        inside = ((second >= 0) & (second < brightness.shape)).all(axis=1)
        pairs = np.array([first[inside], second[inside]])
        values = np.array([_medians(brightness, pixels) for pixels in pairs])
        if (is_lit := (values > 0).all(axis=0)).sum() < FEWEST_PAIRS:
            return flat
        pairs, values = pairs[:, is_lit], values[:, is_lit]

        def coordinates(indices: Ints | Floats, axis: int) -> Floats:
            return np.asarray((2 * (indices - low[axis]) + 1) / lengths[axis] - 1)

        degrees = np.minimum((lengths - 1) // PIXELS_PER_DEGREE, DEGREE)
        powers = np.array([each for each in np.ndindex(*degrees + 1) if sum(each) <= DEGREE])

        def terms(pixels: Ints) -> Floats:
            each = (polyvander(coordinates(at, axis), DEGREE) for axis, at in enumerate(pixels.T))
            return np.asarray(np.prod([v[:, p] for v, p in zip(each, powers.T, strict=True)], 0))

        distances = np.linalg.norm(pairs[0] - pairs[1], axis=1)
        fitted = _fit(terms(pairs[0]) - terms(pairs[1]), values, distances)
        seen = terms(first) @ fitted
        fitted[0] = -np.log(np.exp(seen).mean())
        coefficients, seen = np.zeros(degrees + 1), seen + fitted[0]
        coefficients[*powers.T] = fitted
        on_grid = [coordinates(np.arange(n) / stride, axis) for axis, n in enumerate(shape)]
        return cls(on_grid, coefficients, (seen.min(), seen.max()))

    def on(self, lines: slice) -> Cells:
        """The factor of each pixel in these lines."""
        logarithm = self.coefficients
        for coordinates in [self.coordinates[0][lines], *self.coordinates[1:]]:
            logarithm = polyval(coordinates, logarithm)
        return np.asarray(np.exp(np.clip(logarithm, *self.limits)), np.float32)


def _offsets(random: np.random.Generator, lengths: Ints) -> Ints:
    """From the first pixel of each pair to the second, as many short as long."""
    ways = random.normal(size=(N_PAIRS, len(lengths))) * lengths
    ways /= np.linalg.norm(ways, axis=1, keepdims=True)
    distances = 1 + lengths.max() * NEAREST ** random.random((N_PAIRS, 1))
    return np.asarray(np.rint(ways * distances), int)


def _medians(brightness: Cells, pixels: Ints) -> Floats:
    """Over the window of each, which calms noise and keeps edges. NaN beside what is left out."""
    offsets = np.array(list(product((-1, 0, 1), repeat=brightness.ndim)))
    window = np.clip(pixels[:, None] + offsets, 0, np.subtract(brightness.shape, 1))
    return np.asarray(np.median(brightness[*window.T], axis=0), float)


def _fit(differences: Floats, values: Floats, distances: Floats) -> Floats:
    """Least squares, reweighted so that pairs of two kinds drop out. Dark pairs are less sure."""
    ratios, level = np.log(values[0] / values[1]), np.sqrt(values.prod(axis=0))
    is_near = distances <= np.quantile(distances, NEAR_SHARE)
    fitted, least = np.zeros(differences.shape[1]), LEAST_WIDTH * np.median(level)
    earlier = fitted
    for _ in range(ROUNDS):
        fitted, earlier = fitted + MOMENTUM * (fitted - earlier), fitted
        misses = (ratios - differences @ fitted) * level
        width = max(WIDTH * np.median(np.abs(misses[is_near])), least)
        weighted = differences.T * (np.exp(-((misses / width) ** 2) / 2) * level**2)
        fitted = np.linalg.lstsq(weighted @ differences, weighted @ ratios, rcond=1e-8)[0]
    return fitted
