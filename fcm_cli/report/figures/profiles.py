"""The clusters' profiles: as lines over ordered columns, and as a heat map of their means."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from fcm_cli.io.store.run_view import RunView
from fcm_cli.report.figures.style import label
from fcm_cli.report.measures import FeatureTable
from fcm_cli.report.order import positions

MOST_PANELS, PANELS_ACROSS = 36, 4
MOST_SEGMENTS = 30_000  # in a panel
TICKS = 5

MOST_COLUMNS, MOST_CLUSTERS = 16, 60


def grid(run: RunView) -> tuple[int, int]:
    """The numbers of rows and columns of panels, for at most `MOST_PANELS` clusters."""
    n_panels = min(run.model.k, MOST_PANELS)
    across = min(n_panels, PANELS_ACROSS if n_panels != 4 else 2)
    return math.ceil(n_panels / across), across


def draw_lines(run: RunView, axes: Axes) -> None:
    """Replace `axes` by a panel for each of the largest clusters, with its rows and its center."""
    model, encoding, figure = run.model, run.model.encoding, axes.figure
    n_columns = len(encoding.measures)
    along = np.array(positions(model) or range(n_columns), float)
    values = run.labels.rows.values[:, :n_columns]
    centers = model.scaling.undo(model.clusters.centers)[:, :n_columns]
    strength = run.labels.memberships.max(axis=0)
    largest = sorted(np.argsort(-np.array(run.summary.sizes), kind="stable")[:MOST_PANELS].tolist())
    axes.remove()
    panels = figure.subplots(*grid(run), sharex=True, sharey=True, squeeze=False).ravel()
    for panel in panels[len(largest) :]:
        panel.remove()
    for panel, cluster in zip(panels, largest, strict=False):
        rows = run.ranked[cluster][::-1]  # the surest last, and so on top
        rows = rows[:: max(1, len(rows) * n_columns // MOST_SEGMENTS)]
        points = np.stack(np.broadcast_arrays(along, values[rows]), axis=2)
        lines = LineCollection(list(points), array=strength[rows], cmap="viridis_r", clim=(0, 1))
        lines.set(linewidth=0.6, alpha=0.6, rasterized=True)
        panel.add_collection(lines)
        panel.plot(along, centers[cluster], color="#d55e00", linewidth=2)
        panel.set_title(f"{label(model.title(cluster))} ({run.summary.sizes[cluster]:,})", size=10)
    ticks = np.unique(np.linspace(0, n_columns - 1, TICKS).round().astype(int))
    panels[0].set_xticks(along[ticks], [label(encoding.encoded_names[at]) for at in ticks])
    for panel in panels[max(0, len(largest) - grid(run)[1]) : len(largest)]:
        panel.tick_params("x", labelbottom=True, labelrotation=45, labelsize=8)
    figure.colorbar(
        lines, ax=panels[: len(largest)].tolist(), label="membership", aspect=40, shrink=0.6
    )
    if encoding.row_scale != "none" or encoding.transforms:
        figure.supylabel(
            "scaled by row" if encoding.row_scale != "none" else "transformed", size=10
        )


def heat_map_cells(run: RunView) -> tuple[list[int], list[int]]:
    """The largest clusters, and the columns in which the centers differ most."""
    clusters = np.argsort(-np.array(run.summary.sizes), kind="stable")[:MOST_CLUSTERS]
    scores, cycles = (
        FeatureTable.from_model(run.model, run.summary).scores,
        list(run.model.encoding.cycles),
    )
    apart = np.ptp(scores, axis=0)
    apart[cycles] = 2 * scores[:, cycles].max(axis=0)  # their scores are radii, without a sign
    columns = np.argsort(-apart, kind="stable")[:MOST_COLUMNS]
    return sorted(clusters.tolist()), sorted(columns.tolist())


def draw_heat_map(run: RunView, axes: Axes) -> None:
    """Draw each cluster's means, coloured by deviations from all rows. Few clusters get numbers."""
    clusters, columns = heat_map_cells(run)
    table = FeatureTable.from_model(run.model, run.summary)
    scores = table.scores[np.ix_(clusters, columns)].T
    scores[np.isin(columns, list(run.model.encoding.cycles))] = 0  # neither above nor below
    image = axes.imshow(
        scores, cmap="PuOr_r", vmin=-2.5, vmax=2.5, aspect="auto", interpolation="none"
    )
    titles = [label(run.model.title(cluster)) for cluster in clusters]
    axes.set_xticks(
        range(len(clusters)),
        titles,
        rotation=20 if run.model.names else 0,
        size=10 if len(clusters) < 25 else 6.5,
    )
    axes.set_yticks(
        range(len(columns)),
        [label(run.model.encoding.readable_names[column]) for column in columns],
    )
    axes.set_xlabel("cluster")
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    axes.figure.colorbar(image, label="deviations", aspect=12, pad=0.02)
    if len(clusters) > 10:
        return
    for (y, x), score in np.ndenumerate(scores):
        axes.text(
            x,
            y,
            table.measure(columns[y]).brief(clusters[x]),
            ha="center",
            va="center",
            size=9,
            color="white" if abs(score) > 1.5 else "black",
        )
