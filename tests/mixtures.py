"""Synthetic tables with known clusters, and a score. Benchmarks use them too."""

import numpy as np


def blobs(n_rows, n_columns, k, seed=0):
    """Gaussian blobs of deviation 1, with centers uniform in [−10, 10]."""
    rng = np.random.default_rng(seed)
    centers = rng.uniform(-10, 10, (k, n_columns))
    return centers[rng.integers(k, size=n_rows)] + rng.normal(size=(n_rows, n_columns))


def mixture(seed):
    """Rows and labels: 2 to 50 columns, 2 to 30 round or elongated clusters, sizes up to 10:1.

    Each cluster has at least max(30, 3d) rows. Two centers are at least 8 times the larger of
    their clusters' largest deviations apart, and each has a neighbour at close to that distance.
    """
    rng = np.random.default_rng(seed)
    d = round(np.exp(rng.uniform(np.log(2), np.log(50))))
    k = int(rng.integers(2, 31))
    sizes = (max(30, 3 * d) * rng.uniform(1, 10) ** rng.random(k)).astype(int)
    widths = rng.uniform(1, 4) ** rng.random(k)
    elongation = rng.choice([1, 3, 8])

    centers = [np.zeros(d)]
    while len(centers) < k:
        apart = 8 * np.maximum(widths[: len(centers)], widths[len(centers)])
        near, direction = rng.integers(len(centers)), rng.normal(size=d)
        step = apart[near] * rng.uniform(1, 1.5) / np.linalg.norm(direction)
        center = centers[near] + step * direction
        if np.all(np.linalg.norm(centers - center, axis=1) >= apart):
            centers.append(center)

    parts = []
    for center, size, width in zip(centers, sizes, widths, strict=True):
        shrink = rng.random(d) if rng.random() < 0.5 else np.ones(d)  # a lens, or a needle
        shrink[0] = 0
        deviations = width * rng.uniform(1, elongation) ** -shrink
        rotation = np.linalg.qr(rng.normal(size=(d, d)))[0]
        parts.append(center + (rng.normal(size=(size, d)) * deviations) @ rotation)
    order = rng.permutation(sizes.sum())
    return np.vstack(parts)[order], np.repeat(np.arange(k), sizes)[order]


def structureless(seed, n_rows=2000):
    """Tables that hold one cluster, by name."""
    rng = np.random.default_rng(seed)
    return {
        "Gaussian, 2 columns": rng.normal(size=(n_rows, 2)),
        "Gaussian, 10 columns": rng.normal(size=(n_rows, 10)),
        "elongated Gaussian": rng.normal(size=(n_rows, 2)) * [10, 1],
        "uniform square": rng.random((n_rows, 2)),
        "Gaussian and a 0/1 column": np.c_[
            rng.normal(size=(n_rows, 2)), rng.integers(2, size=n_rows)
        ],
        "log-normal cloud": rng.lognormal(size=(n_rows, 2)),
    }


def parallel_ellipses(seed, n_rows=600):
    """Three long ellipses side by side, which round clusters cut across."""
    labels = np.arange(n_rows) % 3
    rows = np.random.default_rng(seed).normal(size=(n_rows, 2)) * [10, 0.4]
    return rows + np.outer(labels, [0, 4]), labels


def centroid_index(centers, rows, labels):
    """How many true clusters have no center, or centers no cluster. 0 means all were found."""
    means = np.array([rows[labels == label].mean(axis=0) for label in np.unique(labels)])
    squared = ((centers[:, None] - means) ** 2).sum(axis=2)
    return max(
        len(means) - len(set(squared.argmin(axis=1))),
        len(centers) - len(set(squared.argmin(axis=0))),
    )
