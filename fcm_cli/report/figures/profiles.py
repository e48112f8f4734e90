"""A panel for each cluster, with its rows' profiles over ordered columns, as Mfuzz draws them."""

import math
import re
from itertools import pairwise

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from fcm_cli.io.store.run_view import RunView
from fcm_cli.report.figures.style import label

FEWEST_COLUMNS = 4
MOST_PANELS, PANELS_ACROSS = 36, 4
MOST_SEGMENTS = 30_000  # in a panel
TICKS = 5


def positions(run: RunView) -> list[float] | None:
    """Where the columns lie along an axis, if they are alike and in order; otherwise None."""
    model, encoding = run.model, run.model.encoding
    names = [encoding.columns[index] for index in encoding.measures]
    is_scaled_by_row = encoding.row_scale != "none"
    if len(names) < FEWEST_COLUMNS or not (model.scaling.name == "none" or is_scaled_by_row):
        return None
    parts = [re.fullmatch(r"(.*?)(\d+(?:\.\d+)?)(\D*)", name) for name in names]
    if len({part and (part[1], part[3]) for part in parts}) == 1 and parts[0]:
        numbers = [float(part[2]) for part in parts if part]
        steps = [after - before for before, after in pairwise(numbers)]
        if min(steps) > 0 or max(steps) < 0:
            return numbers
    return list(map(float, range(len(names)))) if is_scaled_by_row else None


def grid(run: RunView) -> tuple[int, int]:
    """The numbers of rows and columns of panels, for at most `MOST_PANELS` clusters."""
    n_panels = min(run.model.k, MOST_PANELS)
    across = min(n_panels, PANELS_ACROSS if n_panels != 4 else 2)
    return math.ceil(n_panels / across), across


def draw(run: RunView, axes: Axes) -> None:
    """Replace `axes` by a panel for each of the largest clusters, with its rows and its center."""
    model, encoding, figure = run.model, run.model.encoding, axes.figure
    n_columns = len(encoding.measures)
    along = np.array(positions(run) or range(n_columns), float)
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
