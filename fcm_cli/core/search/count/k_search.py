"""The search for k in one scale: its rows, its limits, and what it has seen."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from fcm_cli.core.arrays import Floats, Ints
from fcm_cli.core.cmeans.clusters import Clusters
from fcm_cli.core.cmeans.loop import Solution
from fcm_cli.core.cmeans.sample import CONVERGED, Partition, Sample
from fcm_cli.core.data.rows import Points
from fcm_cli.core.errors import FcmError, counted
from fcm_cli.core.events import Move, Snapshot
from fcm_cli.core.options import CountOptions, Stop
from fcm_cli.core.search.count.grouping import GaussianScore, Grouping
from fcm_cli.core.search.count.valley import Valley
from fcm_cli.core.search.swaps import Halves, halves, hard_search

USUAL_K, SWEEP_MAX_K, MAX_K = 8, 20, 200


@dataclass(frozen=True)
class TrialFit:
    """One c-means fit in the search for k, with the figures of its clusters."""

    sample: Sample
    jittered_rows: Points
    fit: Solution

    def __len__(self) -> int:
        return len(self.clusters)

    @property
    def clusters(self) -> Clusters:
        """The centers, m and δ at which the fit ended."""
        return self.fit.clusters

    @cached_property
    def partition(self) -> Partition:
        """Each row of the sample given to its nearest cluster."""
        return self.sample.partition(self.clusters)

    @cached_property
    def sizes(self) -> Floats:
        """The total weight of each cluster's rows, (k,)."""
        return self.partition.sizes(self.sample.weights)

    @cached_property
    def counts(self) -> list[int]:
        """The number of rows in each cluster, whatever their weights."""
        return list(map(len, self.partition.members))

    @cached_property
    def radii(self) -> Floats:
        """The distance from each center to its farthest row."""
        return np.sqrt(
            [self.partition.nearest[rows].max(initial=0) for rows in self.partition.members]
        )

    @cached_property
    def gaussians(self) -> GaussianScore:
        """A Gaussian fitted to each cluster's jittered rows, and the partition's score."""
        return GaussianScore.from_partition(self.jittered_rows, self.partition.members)

    @property
    def error(self) -> float:
        """E on the sample, at the end of the fit."""
        return self.fit.error

    def halves(self, index: int) -> Halves:
        """The best split of one cluster across its main axis."""
        return halves(self.sample, self.partition.members[index], self.clusters.centers[index])


@dataclass(frozen=True)
class Limits:
    """The bounds of a search: on the number of clusters, and on the rows in each."""

    min_k: int
    max_k: int
    max_supported_k: int  # the most clusters that the rows can bear, whatever the user allows
    min_size: int

    @classmethod
    def from_options(
        cls, options: CountOptions, n_rows: int, n_distinct: int, min_size: int
    ) -> "Limits":
        """The user's bounds with defaults filled in. Refuses more clusters than distinct rows."""
        is_sweep = options.method == "sweep"
        wanted = max(options.min_k or 1, options.start_k or 1)
        if wanted > n_distinct:
            raise FcmError(
                f"Cannot make {wanted} clusters from {counted(n_distinct, 'distinct row')}.",
                "Lower `start_k`." if options.start_k else "Lower `min_k`.",
            )
        max_k = options.max_k or max(SWEEP_MAX_K if is_sweep else MAX_K, 2 * wanted)
        min_k = options.min_k or min(2 if is_sweep else 1, max_k)
        # A cluster must average 8 rows, except in a tiny table or where the user asks for more.
        usual = max(n_rows // 8, min(n_rows // 2, 6))
        max_supported_k = max(usual, wanted, min_k, (options.max_k or 1) if is_sweep else 1)
        return cls(min_k, max_k, min(max_supported_k, n_distinct), min_size)

    @property
    def top(self) -> int:
        """The largest k that both the user and the number of rows allow."""
        return min(self.max_k, self.max_supported_k)

    def clip(self, k: int) -> int:
        """The nearest value to k from `min_k` to `top`."""
        return int(np.clip(k, self.min_k, self.top))


@dataclass(frozen=True)
class KSearch:
    """What every method of counting works with. `seen` gathers the figures of each k."""

    sample: Sample
    jittered_rows: Points  # the sample's rows as the score sees them
    scale: str
    options: CountOptions
    limits: Limits
    m: float = 1.0
    seed: int = 0
    seen: dict[int, dict[str, float | None]] = field(default_factory=dict)  # figures by k

    def only(self, rows: Ints) -> "KSearch":
        """A new search on just these rows of the sample, with no figures yet."""
        sample = replace(self.sample, points=self.sample.points[rows])
        return replace(self, sample=sample, jittered_rows=self.jittered_rows[rows], seen={})

    def refit(self, start: Clusters, stage: str, stop: Stop = CONVERGED) -> TrialFit:
        """Run c-means on the sample from `start`, and keep the result's figures."""
        found = TrialFit(self.sample, self.jittered_rows, self.sample.fit(start, stage, stop))
        self.note(found)
        return found

    def best_at(self, k: int) -> TrialFit:
        """The fit at this k and the search's m, started by k-means++ and swaps."""
        hard = hard_search(self.sample, k, self.seed, restarts=1).clusters
        return self.refit(replace(hard, m=self.m), "start")

    def note(self, found: TrialFit | Grouping) -> dict[str, float | None]:
        """Keep the figures of the best partition at each k."""
        score, best = found.gaussians.best_score, self.seen.get(len(found), {}).get("score")
        figures: dict[str, float | None] = {"score": score, "error": found.error}
        if best is None or score > best:
            self.seen[len(found)] = self.seen.get(len(found), {}) | figures
        return figures

    def note_valley(self, found: Grouping, weakest: Valley | None, is_real: bool) -> None:
        """Keep the weakest valley at each k, as last seen, and whether all are real."""
        self.note(found)
        depth, dip = weakest if weakest and np.isfinite(weakest.depth) else (None, None)
        self.seen[len(found)] |= {"valley": depth, "dip": dip, "real": is_real}

    def report(
        self, action: str, accepted: bool, result: TrialFit | Grouping, **figures: object
    ) -> None:
        """Keep the figures of a move's result, and send the move to the callback."""
        figures |= {**self.note(result), "scale": self.scale}
        self.sample.on_event(Move(action, bool(accepted), len(result), figures))

    def report_with_reason(self, move: Move, replaced: Floats, result: TrialFit) -> None:
        """As `report`, for a textbook move: it has a reason, and a trace can draw it."""
        figures = {**move.figures, **self.note(result), "scale": self.scale}
        self.sample.on_event(replace(move, figures=figures))
        centers = result.clusters.centers
        self.sample.on_event(Snapshot(self.sample.filled, centers, result.error, replaced))
