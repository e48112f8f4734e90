"""The default search: k-means++, then swaps that move a spare center to where it is needed.

The swaps are those of Fränti and Kivijärvi (2000), but chosen by their promise and not at random.
"""

from collections.abc import Iterator

import numpy as np

from fcm_cli.core.arrays import Floats
from fcm_cli.core.cmeans.clusters import Clusters
from fcm_cli.core.cmeans.loop import Solution, best_of
from fcm_cli.core.cmeans.sample import BRIEFLY, Sample
from fcm_cli.core.cmeans.sphere import Spheres
from fcm_cli.core.events import Move
from fcm_cli.core.search.moves import Halves, delete, halves, split
from fcm_cli.core.search.seeding.random_starts import kmeanspp

# Tuned on the 12 search sets.
SWAPS_TRIED = 6
LEAST_FALL = 1e-4  # a smaller fall in E is the old minimum, a little more converged
CHEAP_WORK = 3e6  # rows × clusters × columns that more starts may take together
MAX_STARTS = 8


def hard_search(sample: Sample, k: int, seed: int, restarts: int | None = None) -> Solution:
    """The best hard (m = 1) partition found."""
    rng = np.random.default_rng(seed)
    n_starts = restarts or affordable_starts(sample, k)
    starts = (Spheres(kmeanspp(sample, k, rng)) for _ in range(n_starts))
    fits = (improve(sample, sample.fit(start, "start")) for start in starts)
    return best_of(fits)


def affordable_starts(sample: Sample, work_per_cell: int) -> int:
    """Small tables get several starts, as they are cheap."""
    return int(np.clip(CHEAP_WORK / (sample.filled.size * work_per_cell), 1, MAX_STARTS))


def improve(sample: Sample, fit: Solution, most: float = np.inf) -> Solution:
    """Keep each swap that lowers E, until the most promising few all fail, or `most` are kept."""
    cuts: dict[bytes, Halves] = {}
    while len(fit.clusters) > 1 and fit.error > 0 and (most := most - 1) >= 0:
        for removed, divided, pair in _swaps(sample, fit.clusters, cuts):
            trial = sample.fit(delete(split(fit.clusters, divided, pair), removed), "swap", BRIEFLY)
            accepted = trial.error < fit.error * (1 - LEAST_FALL)
            figures = {"removed": removed, "split": divided, "before": fit.error}
            sample.listen(
                Move("swap", accepted, len(fit.clusters), figures | {"error": trial.error})
            )
            if accepted:
                fit = sample.fit(trial.clusters, "swap")
                break
        else:
            break
    return fit


def _swaps(
    sample: Sample, clusters: Clusters, known: dict[bytes, Halves]
) -> Iterator[tuple[int, int, Floats]]:
    """(center to remove, cluster to split, its halves), by the hard error's expected fall."""
    partition = sample.partition(clusters)
    losses = partition.losses(sample.weights)
    cuts = []
    for rows, center in zip(partition.members, clusters.centers, strict=True):
        key = rows.tobytes() if len(rows) > 1 else center.tobytes()
        if key not in known:  # a swap leaves most clusters as they were
            known[key] = halves(sample, rows, center)
        cuts.append(known[key])
    promise = np.array([cut.gain for cut in cuts]) - losses[:, None]
    np.fill_diagonal(promise, -np.inf)
    for _ in range(SWAPS_TRIED):
        removed, divided = map(int, np.unravel_index(promise.argmax(), promise.shape))
        if promise[removed, divided] == -np.inf:
            return
        yield removed, divided, cuts[divided].centers
        # A failure speaks against both of its parts, so the next tries prefer others.
        promise[removed] -= losses[removed] / 4
        promise[:, divided] -= cuts[divided].gain / 4
        promise[removed, divided] = -np.inf
