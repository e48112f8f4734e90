"""Choosing m: the largest on a ladder at which the clusters do not run together."""

from dataclasses import replace

import numpy as np

from fcm_cli.core.arrays import neighbour_gaps
from fcm_cli.core.cmeans.clusters import Clusters
from fcm_cli.core.cmeans.loop import Solution
from fcm_cli.core.cmeans.shapes.sphere import Spheres
from fcm_cli.core.search.sample import Sample
from fcm_cli.core.settings import Stop

# Tuned on digits, wine and wide synthetic blobs.
LADDER = (2.0, 1.7, 1.5, 1.35, 1.2, 1.1, 1.05, 1.02, 1.01, 1.0)
KEPT_GAP = 0.5
COINCIDENT_GAP = 0.1  # of the typical distance from a row to its center

# Collapse is slow, so the test runs to near convergence, in legs so that it can give up early.
LEG = Stop(tol=1e-7, max_iter=10)
MAX_LEGS = 30


def largest_safe_fit(sample: Sample, hard: Clusters) -> Solution:
    """The fit from the hard solution at the first m that keeps its centers apart."""
    for m in LADDER:
        fit = sample.fit(replace(hard, m=m), "m", LEG)
        for _ in range(MAX_LEGS):
            if fit.stopped_by == "tol" or not stays_apart(fit.clusters, hard):
                break
            fit = sample.fit(fit.clusters, "m", LEG)
        if stays_apart(fit.clusters, hard):
            break
    return fit


def stays_apart(fuzzy: Clusters, hard: Clusters) -> bool:
    """Does the closest pair, the next closest and so on each keep half of its hard distance?"""
    gaps, hard_gaps = (np.sort(neighbour_gaps(each.centers)) for each in (fuzzy, hard))
    return bool(np.all(gaps >= KEPT_GAP * hard_gaps))


def centers_coincide(sample: Sample, clusters: Clusters) -> bool:
    """Is some center much nearer to another than its own rows are to it?"""
    classes = sample.classes(Spheres(clusters.centers))
    radii = [
        np.sqrt(np.median(classes.nearest[rows])) if len(rows) else 0 for rows in classes.members
    ]
    return bool(np.any(neighbour_gaps(clusters.centers) <= COINCIDENT_GAP * np.array(radii)))
