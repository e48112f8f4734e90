"""The pilot study on a sample, which settles scale, m, δ and the default start."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fcm_cli.core.cmeans.clusters import Clusters
from fcm_cli.core.cmeans.loop import Solution
from fcm_cli.core.data.dataset import SEARCH_ROWS, Dataset
from fcm_cli.core.data.rows import Points
from fcm_cli.core.events import Choice, Listener
from fcm_cli.core.prepare.choose import candidate_scales, partition_density, scale_reason
from fcm_cli.core.prepare.scaling import Scaling
from fcm_cli.core.search.fuzzifier import LADDER, largest_safe_fit, stays_apart
from fcm_cli.core.search.noise import resist_noise, settle_delta
from fcm_cli.core.search.sample import CONVERGED, Sample
from fcm_cli.core.search.seeding.blind import random_memberships
from fcm_cli.core.search.seeding.kmeanspp import kmeanspp
from fcm_cli.core.search.swaps import affordable_starts, hard_search, improve
from fcm_cli.core.settings import FitSettings, Stop

POLISH_STEPS = 300
POLISH_WORK = 1e8  # steps × rows × clusters × columns


@dataclass(frozen=True)
class Pilot:
    """Each part is worked out when it is first needed: what the user fixed costs nothing."""

    sample: Sample
    scaling: Scaling
    k: int
    settings: FitSettings
    found: Clusters | None = None  # what an earlier search settled on

    @classmethod
    def in_best_scale(
        cls, dataset: Dataset, points: Points, k: int, settings: FitSettings, listen: Listener
    ) -> "Pilot":
        names = candidate_scales(dataset.statistics, settings.scale)
        pilots = [
            cls(Sample(scaling.points(points), listen), scaling, k, settings)
            for scaling in map(dataset.scaling, names)
        ]
        best = pilots[0] if len(pilots) == 1 else max(pilots, key=lambda p: p._density(points))
        if settings.scale == "auto":
            listen(Choice("scale", scale_reason(best.scaling.name, names), "scale"))
        return best

    def _density(self, points: Points) -> float:
        return partition_density(points, self.sample.classes(self._plain_hard).members)

    @cached_property
    def _plain_hard(self) -> Clusters:
        if self.found is not None:
            return self.sample.fit(self.found, "start").clusters
        restarts = self.settings.restarts if self.settings.init == "auto" else None
        return hard_search(self.sample, self.k, self.settings.seed, restarts).clusters

    @cached_property
    def hard(self) -> Clusters:
        if self.settings.noise:
            return resist_noise(self.sample, self._plain_hard, self.settings.delta)
        return self._plain_hard

    @cached_property
    def safe(self) -> Solution:
        return largest_safe_fit(self.sample, self.hard)

    @cached_property
    def m(self) -> float:
        if self.settings.m is not None:
            return self.settings.m
        m = self.safe.clusters.m
        why = "the usual value" if m == LADDER[0] else "as centers run together at higher values"
        self.sample.listen(Choice("m", f"{m:g}, {why}", "m"))
        return m

    @property
    def delta(self) -> float | None:
        return self.settings.delta or (self.hard.noise if self.settings.noise else None)

    @cached_property
    def best(self) -> Clusters:
        """The lowest minimum that the default search finds."""
        clusters = self._searched()
        # The default tolerance leaves centers 1e-5 apart between seeds. Where it is cheap, do better.
        steps = min(POLISH_STEPS, int(POLISH_WORK / (self.sample.filled.size * self.k)))
        if self.settings.stop == Stop() and len(self.sample) < SEARCH_ROWS // 2:
            return self.sample.fit(clusters, "polish", Stop(tol=1e-15, max_iter=steps)).clusters
        return clusters

    def _searched(self) -> Clusters:
        if self.m == 1:
            spheres = self.hard
        else:
            start = self.safe.clusters if self.settings.m is None else replace(self.hard, m=self.m)
            spheres = start if self.found is not None else self._swapped(start)
        if self.settings.shape == "sphere":
            return spheres

        fits = (self.sample.fit(start, "ellipsoid") for start in self._ellipsoid_starts(spheres))
        best = improve(self.sample, min(fits, key=lambda fit: fit.error)).clusters
        if self.settings.noise and self.settings.delta is None:
            return settle_delta(self.sample, best)
        return best

    def _swapped(self, start: Clusters) -> Clusters:
        fit = self.sample.fit(start, "fuzzy")
        better = improve(self.sample, fit)
        if better is fit:
            return fit.clusters
        # Crowding centers into one big cluster can lower E as well, and that is no gain.
        settled = self.sample.fit(better.clusters, "fuzzy", CONVERGED).clusters
        return settled if stays_apart(settled, self.hard) else fit.clusters

    def _ellipsoid_starts(self, spheres: Clusters) -> Iterator[Clusters]:
        """The round solution, and others: it may cut long clusters across."""
        yield spheres.as_ellipsoids()
        if self.found is not None:
            yield replace(spheres, centers=self.found.centers).as_ellipsoids()
        rng = np.random.default_rng(self.settings.seed)
        n_columns = spheres.centers.shape[1]
        for _ in range(affordable_starts(self.sample, self.k * n_columns) // 2):
            for centers in (
                kmeanspp(self.sample, self.k, rng),
                random_memberships(self.sample, self.k, self.m, rng),
            ):
                yield replace(spheres, centers=centers).as_ellipsoids()
