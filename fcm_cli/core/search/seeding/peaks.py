"""What mountain and subtractive grouping share: take the highest peak, then level it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from fcm_cli.core.arrays import CACHE_CELLS, Floats, spans
from fcm_cli.core.cmeans.sphere import squared_distances
from fcm_cli.core.data.rows import Block
from fcm_cli.core.errors import FcmError, counted
from fcm_cli.core.limits import LEAST_EXPONENT

USUAL_RADIUS = 0.5  # Chiu's
NO_PEAK = 1e-9  # of the first peak; what is lower is rounding, or empty space
NARROWINGS = 12

T = TypeVar("T")


class TooFewPeaks(FcmError):
    """The potential has fewer than k peaks at this width. `narrowing` then tries a smaller one."""

    def __init__(self, found: int, wanted: int, width: str) -> None:
        super().__init__(
            f"The potential has only {counted(found, 'peak')}, and {wanted} were asked for.",
            f"Choose a smaller `k`, or a smaller {width}.",
        )


@dataclass(frozen=True)
class Kernel:
    """How a row's pull falls with distance: exp(−distance^(2 · exponent) / width)."""

    width: float
    exponent: float

    def __call__(self, squared: Floats) -> Floats:
        """The kernel of squared distances, written over them."""
        with np.errstate(over="ignore"):
            if self.exponent != 1:
                squared **= self.exponent
            squared *= -1 / self.width
        return np.exp(np.maximum(squared, LEAST_EXPONENT, out=squared), out=squared)

    def between(self, places: Floats, block: Block) -> Floats:
        """The kernel from each place to each of a block's rows, (places, n)."""
        return self(squared_distances(places, block))

    def potentials(self, places: Floats, block: Block) -> Floats:
        """What a block's rows add to the potential at each place."""
        pieces = spans(len(places), CACHE_CELLS // len(block))
        return np.concatenate(
            [self.between(places[span], block) @ block.weights for span in pieces]
        )


class Landscape:
    """The potential that is left at each candidate."""

    def __init__(self, potentials: Floats, kernel: Kernel, squared_from: Callable[[int], Floats]):
        self.potentials, self._initial = potentials.copy(), potentials
        self.first = float(potentials.max())
        self.kernel = kernel
        self.squared_from = squared_from
        self.taken: dict[int, float] = {}  # candidate → its potential when it was taken
        self.nearest = np.full(len(potentials), np.inf)  # squared, to the nearest center

    def highest(self) -> int:
        """The index of the candidate with the most potential left."""
        return int(self.potentials.argmax())

    def take(self, candidate: int) -> None:
        """Make a candidate a center, and subtract its peak from the potential around it."""
        height = self.taken[candidate] = float(self.potentials[candidate])
        squared = self.squared_from(candidate)
        np.minimum(self.nearest, squared, out=self.nearest)
        self.potentials -= height * self.kernel(squared)
        self.potentials[(self.potentials < 0) | (self.nearest == 0)] = 0

    def take_highest(self, k: int, width_advice: str) -> None:
        """Take peaks until there are k. Raises TooFewPeaks if the potential runs out first."""
        while len(self.taken) < k:
            if self.potentials.max() <= NO_PEAK * self.first:
                raise TooFewPeaks(len(self.taken), k, width_advice)
            self.take(self.highest())

    def history(self) -> Iterator[Floats]:
        """The potentials before each center was taken. A higher one that was passed over is 0."""
        again = Landscape(self._initial, self.kernel, self.squared_from)
        for candidate in self.taken:
            again.potentials[again.potentials > again.potentials[candidate]] = 0
            yield again.potentials.copy()
            again.take(candidate)


def default_radius(extents: Floats, k: int | None) -> float:
    """Half the columns' extent, shrunk so that k neighbourhoods share the volume of one."""
    radius = USUAL_RADIUS * float(np.sqrt(np.mean(extents**2)))
    return radius * float(k ** (-1 / len(extents))) if k else radius


def narrowing(attempt: Callable[[float], T], width: float) -> T:
    """Try a default width, and narrower ones for as long as there are too few peaks."""
    for _ in range(NARROWINGS):
        try:
            return attempt(width)
        except TooFewPeaks:
            width /= 2
    return attempt(width)
