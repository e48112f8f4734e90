"""Tables without valleys: are they more than one smooth cloud, and which k is steadiest?"""

from dataclasses import dataclass

import numpy as np

from fcm_cli.core.arrays import Floats, Ints
from fcm_cli.core.cmeans.loop import Solution, best_of
from fcm_cli.core.cmeans.sample import Sample
from fcm_cli.core.cmeans.sphere import Spheres
from fcm_cli.core.search.seeding.random_starts import kmeanspp
from fcm_cli.core.search.swaps import hard_search
from fcm_cli.core.settings import Stop
from fcm_cli.core.stats.agreement import adjusted_rand
from fcm_cli.core.stats.components import principal_components

# Tuned on the 23 labelled tables, five customer tables and clouds of 150 to 2,000 rows.
CUT_ROWS, CUT_COLUMNS = 2_000, 64
MOST_SEGMENTS = 8
LEAST_SHARE = 0.02
STEADY, NEARLY_AS_STEADY = 0.8, 0.05
LEAST_GAIN, CHANCE_GAIN = 0.03, 3  # the second is divided by √(number of cells)
HALVINGS = 5
QUICKLY = Stop(tol=1e-3, max_iter=20)


@dataclass(frozen=True)
class Cut:
    """How good the k-means partition at one k is, in a table without valleys."""

    steadiness: float  # how well the cuts of half of the rows agree with it, as an ARI
    gain: float  # ln(the error of a smooth cloud's cut / this one's)
    smallest: float  # the smallest cluster's share of the weight


@dataclass(frozen=True)
class Cuts:
    """The cut at each k, and the gain over a smooth cloud that would be more than chance."""

    by_k: dict[int, Cut]
    needed_gain: float

    @classmethod
    def of(cls, sample: Sample, groups: Ints, ks: range, seed: int) -> "Cuts":
        """Cut the rows at each k, and also a smooth cloud with their values and correlations."""
        points = sample.thinned(max(CUT_ROWS, 20 * ks.stop)).points
        values = np.nan_to_num(points.values)
        parts = [values, smooth_cloud(values, groups, seed)]
        if values.shape[1] > CUT_COLUMNS:
            # Each keeps its own leading components, so that neither is favoured.
            parts = [principal_components(each, CUT_COLUMNS, seed)[0] for each in parts]
        rows, cloud = (Sample(points.with_values(each)) for each in parts)
        needed = LEAST_GAIN + CHANCE_GAIN / np.sqrt(rows.filled.size)
        return cls({k: _cut(rows, cloud, k, seed) for k in ks}, float(needed))

    @property
    def beat_a_cloud(self) -> bool:
        """Does any cut fit clearly better than the same cut of one smooth cloud?"""
        return any(cut.gain > self.needed_gain for cut in self.by_k.values())

    def ranked(self, has_segments: bool) -> list[int]:
        """The values of k, steadiest first. With segments, the largest steady k leads."""
        usable = {
            k: cut for k, cut in self.by_k.items() if cut.smallest >= LEAST_SHARE
        } or self.by_k
        steadiest = sorted(usable, key=lambda k: -usable[k].steadiness)
        if not has_segments:
            return steadiest
        enough = min(STEADY, usable[steadiest[0]].steadiness - NEARLY_AS_STEADY)
        most = max(k for k, cut in usable.items() if cut.steadiness >= enough)
        return [most, *(k for k in steadiest if k != most)]


def _cut(sample: Sample, cloud: Sample, k: int, seed: int) -> Cut:
    rng = np.random.default_rng(seed)
    fit = hard_search(sample, k, seed, restarts=2)
    partition = sample.partition(fit.clusters)
    agreements = []
    for _ in range(HALVINGS):
        half = Sample(sample.points[rng.permutation(len(sample))[: max(len(sample) // 2, k)]])
        again = _quick_fit(half, k, rng).clusters
        agreements.append(adjusted_rand(partition.labels, sample.partition(again).labels))
    tiny = np.finfo(float).tiny
    gain = np.log(max(_quick_fit(cloud, k, rng).error, tiny) / max(fit.error, tiny))
    shares = partition.sizes(sample.weights) / sample.weights.sum()
    return Cut(float(np.mean(agreements)), float(gain), float(shares.min()))


def _quick_fit(sample: Sample, k: int, rng: np.random.Generator) -> Solution:
    fits = (sample.fit(Spheres(kmeanspp(sample, k, rng)), "cut", QUICKLY) for _ in range(3))
    return best_of(fits)


def smooth_cloud(values: Floats, groups: Ints, seed: int) -> Floats:
    """Rows with the same values in each column and the same rank correlations: a Gaussian copula.

    The columns of a group, such as a category's, stay together, and are shuffled by themselves.
    """
    from scipy.special import ndtri  # slow to import

    rng, n_rows = np.random.default_rng(seed), len(values)
    cloud, alone = values.copy(), np.bincount(groups)[groups] == 1
    for group in np.unique(groups[~alone]):
        cloud[:, groups == group] = rng.permutation(values[:, groups == group])
    ordered = np.sort(values[:, alone], axis=0)
    scores = np.empty_like(ordered)
    for out, column, order in zip(scores.T, values[:, alone].T, ordered.T, strict=True):
        ranks = np.searchsorted(order, column) + np.searchsorted(order, column, "right")
        out[:] = ndtri(ranks / 2 / n_rows)
    scores -= scores.mean(axis=0)
    _, sizes, axes = np.linalg.svd(scores, full_matrices=False)
    sizes, axes = sizes[: n_rows - 1], axes[: n_rows - 1]
    noise = rng.normal(size=(n_rows, len(sizes)))
    # Exactly uncorrelated, so that chance adds no correlation to those that are copied.
    drawn = np.linalg.qr(noise - noise.mean(axis=0))[0] * sizes @ axes
    cloud[:, alone] = np.take_along_axis(ordered, drawn.argsort(axis=0).argsort(axis=0), axis=0)
    return cloud
