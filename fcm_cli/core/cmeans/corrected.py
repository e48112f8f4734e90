"""c-means on many rows in few passes: a sample takes the small steps, and each pass corrects it.

A pass shows how the sums of all rows differ from the sample's. With that difference added, the
sample stands in for all rows near those clusters, as in SVRG (Johnson and Zhang 2013).
"""

import math
from dataclasses import dataclass, replace

from fcm_cli.core.cmeans.clusters import Clusters, Sums
from fcm_cli.core.cmeans.loop import cmeans
from fcm_cli.core.data.rows import Block, Rows
from fcm_cli.core.options import Stop

# Tuned on five real tables, two Gaussian clouds and a plateau, of 100,000 to 1,000,000 rows.
STEPS = 25  # on the sample, between two passes
LEAST_DOUBT = 0.02
KEPT_PROMISE = 0.25  # of the fall in E that the sample foresaw; under it, the doubt doubles


@dataclass(frozen=True)
class _Correction:
    """What all rows add at `anchor` to the sample's sums, of which only a `share` counts.

    A lower share keeps the sample's steps nearer to the plain step of all rows.
    """

    anchor: Clusters
    share: float
    difference: Sums

    @classmethod
    def at(cls, anchor: Clusters, whole: Sums, sample: Rows[Block], share: float) -> "_Correction":
        """From the sums of all rows."""
        own = sample.reduce(anchor.sums) * -share
        return cls(anchor, share, whole + replace(own, error=own.error - anchor.penalty))

    def sums(self, sample: Rows[Block], clusters: Clusters) -> Sums:
        """The sums of all rows, as the sample foresees them. E is infinite where it cannot."""
        added = self.difference.recentered(self.anchor.centers, clusters.centers)
        rise = clusters.held_error(added) - self.anchor.held_error(self.difference)
        sums = sample.reduce(clusters.sums) * self.share + added
        error = sums.error + rise + clusters.penalty
        return replace(sums, error=error if sums.could_be_of_rows else math.inf)


class CorrectedSample:
    """A `Foresight` for the loop. It is doubted more each time that it has promised too much."""

    def __init__(self, sample: Rows[Block], tol: float) -> None:
        self._sample, self._tol = sample, tol
        self._doubt, self._expected = LEAST_DOUBT, math.inf

    def __call__(self, clusters: Clusters, sums: Sums) -> Clusters | None:
        """Where E should be lowest; None if that gains at most `tol`.

        The sample's first step is the plain step of all rows, so None speaks for that too.
        """
        if sums.error > self._expected:
            self._doubt = min(2 * self._doubt, 1)
        correction = _Correction.at(clusters, sums, self._sample, 1 - self._doubt)
        stop, leaps = Stop(self._tol / 4, STEPS), clusters.converges_slowly
        guess = cmeans(self._sample, clusters, stop, accelerate=leaps, sums_of=correction.sums)
        promise = sums.error - guess.error
        self._expected = sums.error - KEPT_PROMISE * abs(promise)
        return guess.clusters if abs(promise) > self._tol * clusters.error_scale(sums) else None
