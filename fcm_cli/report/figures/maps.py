"""An image, its labels and each cluster's memberships, with a row for each slice of a volume."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from numpy.typing import NDArray

from fcm_cli.core.palette import GREY, cluster_colours
from fcm_cli.io.results.maps import FULL, Legend
from fcm_cli.io.results.preview import Preview
from fcm_cli.io.store.run_view import RunView
from fcm_cli.report.figures.style import label

WIDTH, TITLE = 9.0, 0.35  # in inches
MOST_COLUMNS = 5


def _layout(preview: Preview) -> list[list[tuple[int, int]]]:
    """The rows of panels, each as (plane, panel). The image and the labels are panels 0 and 1."""
    planes, n_panels = range(len(preview.labels)), 2 + len(preview.memberships)
    groups = [range(n_panels)]
    if len(planes) == 1 or n_panels > MOST_COLUMNS:
        n_rows = -(-(n_panels - 2) // MOST_COLUMNS)
        width = -(-(n_panels - 2) // n_rows)
        groups = [range(2), *(range(at, at + width) for at in range(2, n_panels, width))]
    return [[(plane, panel) for panel in group] for group in groups for plane in planes]


def _heights(preview: Preview) -> list[float]:
    aspect = np.clip(np.divide(*preview.labels.shape[1:]), 0.2, 1.5)
    return [WIDTH / max(len(row), 2) * float(aspect) + TITLE for row in _layout(preview)]


def size(preview: Preview) -> tuple[float, float]:
    """In inches."""
    return WIDTH, sum(_heights(preview))


def draw(run: RunView, axes: Axes) -> None:
    """Replace the axes by the panels."""
    assert run.preview is not None
    figure, rows, heights = axes.figure, _layout(run.preview), _heights(run.preview)
    axes.remove()
    strips = figure.subfigures(len(rows), 1, squeeze=False, height_ratios=heights)
    panels = [list(_panels(run, run.preview, plane)) for plane in range(len(run.preview.labels))]
    for strip, row in zip(strips[:, 0], rows, strict=True):
        for own, (plane, panel) in zip(np.ravel(strip.subplots(1, len(row))), row, strict=True):
            own.set_axis_off()
            if panel < len(panels[plane]):
                title, colours = panels[plane][panel]
                own.imshow(colours, interpolation="antialiased")
                own.set_title(title, size=9)


def _panels(run: RunView, preview: Preview, plane: int) -> Iterator[tuple[str, NDArray[Any]]]:
    """Each one's title and RGBA. A pixel that was left out is clear."""
    legend, labels = Legend.from_model(run.model), preview.labels[plane]
    colours = to_rgba_array([*cluster_colours(legend.k), GREY, "none"])
    has_data = (labels != legend.no_data) | preview.memberships[:, plane].any(axis=0)

    def opaque(rgb: NDArray[Any]) -> NDArray[Any]:
        return np.dstack([np.broadcast_to(rgb, (*labels.shape, 3)), FULL * has_data]).astype(
            np.uint8
        )

    where = f"{preview.planes[plane]}: " if len(preview.planes) else ""
    bands = ", ".join(map(label, preview.bands))
    yield where + bands, opaque(np.moveaxis(preview.picture[:, plane], 0, -1))
    slots = np.where(labels < legend.k, labels, legend.k + (labels == legend.no_data))
    yield "labels", (FULL * colours).astype(np.uint8)[slots]
    for index, u in enumerate(preview.memberships[:, plane]):
        name = label(run.model.title(index)) if index < legend.k else "noise"
        yield f"membership in {name}", opaque(FULL - u[..., None] * (1 - colours[index, :3]))
