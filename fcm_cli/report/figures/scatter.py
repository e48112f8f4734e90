"""The main figure: the rows in two dimensions."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb

from fcm_cli.core.arrays import Floats, squared_norms
from fcm_cli.core.prepare.encoding import Encoding
from fcm_cli.core.search.components import principal_axes
from fcm_cli.io.store.run_reader import Run
from fcm_cli.report.figures.style import GREY, cluster_styles, label
from fcm_cli.report.words import percent


def plane(run: Run) -> tuple[Floats, Floats, list[str]]:
    """The sample and the centers in two dimensions, and the axes' names."""
    model, labels, encoding = run.model, run.labels, run.model.encoding
    centers = model.scaling.undo(model.clusters.centers)
    nearest = centers[labels.memberships[: model.k].argmax(axis=0)]
    values = np.where(np.isnan(labels.rows.values), nearest, labels.rows.values)
    if encoding.places and len(encoding.columns) == 2:
        east_north = list(encoding.places[0][::-1])
        names = [label(encoding.columns[index]) for index in east_north]
        return encoding.readable(values)[:, east_north], model.centers[:, east_north], names
    used = np.flatnonzero(model.scaling.used)
    names = [_axis_name(encoding, index) for index in used.tolist()]
    if len(used) == 2:
        return values[:, used], centers[:, used], names
    if len(used) == 1:
        rows = np.column_stack([values[:, used], labels.memberships.max(axis=0)])
        return rows, np.column_stack([centers[:, used], np.ones(model.k)]), [*names, "membership"]

    scaled = model.scaling.apply(values)
    inliers = scaled[labels.cluster >= 0] if (labels.cluster >= 0).sum() > 2 else scaled
    mean = inliers.mean(axis=0)
    basis = principal_axes(inliers, min(len(used), 16), np.random.default_rng(0))
    variances, turns = np.linalg.eigh((reduced := (inliers - mean) @ basis).T @ reduced)
    axes = basis @ turns[:, :-3:-1]
    leading = np.abs(axes).argmax(axis=0)
    axes *= np.sign(axes[leading, [0, 1]])
    shares = np.maximum(variances[:-3:-1], 0) / (squared_norms(inliers - mean).sum() or 1)
    titles = [
        f"principal component {number} ({percent(share)}; led by {names[column]})"
        for number, share, column in zip((1, 2), shares, leading, strict=True)
    ]
    return (scaled - mean) @ axes, (model.clusters.centers - mean) @ axes, titles


def _axis_name(encoding: Encoding, column: int) -> str:
    transform = encoding.transforms.get(encoding.groups[column])
    name = label(encoding.encoded_names[column])
    return f"{transform.name} of {name}" if transform else name


def draw(run: Run, axes: Axes) -> None:
    rows, centers, titles = plane(run)
    labels, k = run.labels, run.model.k
    strength = labels.memberships.max(axis=0)
    size = float(np.clip(12_000 / len(rows), 7, 30))
    for index, (colour, marker) in enumerate(cluster_styles(run)):
        own = labels.cluster == index
        shades = np.tile([*to_rgb(colour), 0], (own.sum(), 1))
        shades[:, 3] = 0.1 + 0.85 * strength[own] ** 2
        axes.scatter(
            rows[own, 0], rows[own, 1], size, shades, marker=marker, linewidths=0, rasterized=True
        )
        box = {
            "boxstyle": "circle,pad=0.25",
            "facecolor": "white",
            "edgecolor": colour,
            "linewidth": 1.5,
        }
        font = 11 if k <= 12 else 7
        x, y = centers[index]
        axes.text(x, y, str(index), size=font, weight="bold", ha="center", va="center", bbox=box)
    axes.update_datalim(centers)
    if labels.outlier.any():
        x, y = rows[labels.outlier].T
        axes.scatter(x, y, size, GREY, marker="x", linewidths=0.8, rasterized=True, label="outlier")
        axes.legend(loc="lower right", bbox_to_anchor=(1, 1), frameon=False, borderpad=0)
    axes.set(xlabel=titles[0], ylabel=titles[1])
    shown = f"{len(rows):,} of {run.summary.rows_fitted:,} rows"
    axes.set_title(
        f"{shown}; paler rows have a lower membership", loc="left", size=10, color="#444444"
    )
