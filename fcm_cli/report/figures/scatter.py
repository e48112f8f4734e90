"""The main figure: the rows in two dimensions."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from fcm_cli.core.arrays import Floats, Ints, squared_norms
from fcm_cli.core.clustering.totals import ClusterSums
from fcm_cli.core.data.names import words_of
from fcm_cli.core.data.sampling import lowest_tickets
from fcm_cli.core.palette import GREY
from fcm_cli.core.prepare.encoding import Encoding
from fcm_cli.core.prepare.steps.places import LATITUDE
from fcm_cli.core.stats.components import principal_axes
from fcm_cli.io.store.other_columns import Drawn
from fcm_cli.io.store.run_view import RunView
from fcm_cli.report.figures.style import cluster_styles, label, shades
from fcm_cli.report.words import percent

LEGEND_CLUSTERS = 24
LEAST_PIXELS, MOST_DOTS = 100, 100_000


def plane(run: RunView) -> tuple[Floats, Floats, list[str]]:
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
    names = [axis_name(encoding, index) for index in used.tolist()]
    if len(used) == 2:
        return values[:, used], centers[:, used], names
    if len(used) == 1:
        rows = np.column_stack([values[:, used], labels.memberships.max(axis=0)])
        return rows, np.column_stack([centers[:, used], np.ones(model.k)]), [*names, "membership"]

    scaled = model.scaling.apply(values)
    inliers = scaled[labels.cluster >= 0] if (labels.cluster >= 0).sum() > 2 else scaled
    mean, axes, titles = principal_plane(inliers, names)
    return (scaled - mean) @ axes, (model.clusters.centers - mean) @ axes, titles


def principal_plane(rows: Floats, names: list[str]) -> tuple[Floats, Floats, list[str]]:
    """The rows' mean, their first two principal axes (d, 2), and a title for each."""
    mean = rows.mean(axis=0)
    basis = principal_axes(rows, min(len(names), 16), np.random.default_rng(0))
    variances, turns = np.linalg.eigh((reduced := (rows - mean) @ basis).T @ reduced)
    axes = basis @ turns[:, :-3:-1]
    leading = np.abs(axes).argmax(axis=0)
    axes *= np.sign(axes[leading, [0, 1]])
    shares = np.maximum(variances[:-3:-1], 0) / (squared_norms(rows - mean).sum() or 1)
    titles = [
        f"principal component {number} ({percent(share)}; led by {names[column]})"
        for number, share, column in zip((1, 2), shares, leading, strict=True)
    ]
    return mean, axes, titles


def axis_name(encoding: Encoding, column: int) -> str:
    """An encoded column's name, with its transform."""
    transform = encoding.transforms.get(encoding.groups[column])
    name = label(encoding.encoded_names[column])
    return f"{transform.name} of {name}" if transform else name


def _means(run: RunView, drawn: Drawn) -> Floats:
    """Where each cluster lies on the chosen axes. Along a cycle, that is its mean on the circle."""
    k, encoding = run.model.k, run.model.encoding
    means = ClusterSums.from_rows(k, drawn.cluster, drawn.places).means[:-1]
    for column, (cycle, _) in encoding.cycles.items():
        for axis, name in enumerate(drawn.names):
            if name.casefold() == encoding.readable_names[column].casefold():
                points = cycle.apply(drawn.places[:, [axis]])
                means[:, [axis]] = cycle.undo(
                    ClusterSums.from_rows(k, drawn.cluster, points).means[:-1]
                )
    return means


def draw(run: RunView, axes: Axes) -> None:
    """Draw the rows by cluster, on the chosen axes or those of `plane`. Pixels become an image."""
    chosen = run.drawn
    if chosen:
        rows, cluster, strength = chosen.places, chosen.cluster, chosen.membership
        titles, outlier = list(map(label, chosen.names)), cluster < 0
        centers = _means(run, chosen)
    else:
        rows, centers, titles = plane(run)
        cluster, strength = run.labels.cluster, run.labels.memberships.max(axis=0)
        outlier = run.labels.outlier

    styles = cluster_styles(run)
    is_image = chosen is not None and _is_image(rows)
    is_map = chosen is not None and set(chosen.names) <= set(run.model.smoothing.coordinates)
    if is_image:
        _draw_image(axes, rows, cluster, strength, styles)
    else:
        dots = np.sort(lowest_tickets(np.arange(len(rows)), MOST_DOTS, 0))
        rows, cluster, strength, outlier = rows[dots], cluster[dots], strength[dots], outlier[dots]
        size = float(np.clip((90_000 if is_map else 12_000) / max(len(rows), 1), 4, 30))
        for index, (colour, marker) in enumerate(styles):
            own = cluster == index
            colours = shades(colour, strength[own])
            axes.scatter(
                rows[own, 0],
                rows[own, 1],
                size,
                colours,
                marker=marker,
                linewidths=0,
                rasterized=True,
            )
            mark_center(axes, centers[index], index, colour, 11 if len(styles) <= 12 else 7)
        if outlier.any():
            x, y = rows[outlier].T
            axes.scatter(x, y, size, GREY, marker="x", linewidths=0.8, rasterized=True)
    crosses = ("no cluster" if chosen else "outlier") if outlier.any() else ""
    if is_image or run.model.names or crosses:
        _legend(axes, run, styles if is_image or run.model.names else [], crosses)
    axes.set(xlabel=titles[0], ylabel=titles[1])
    if chosen and words_of(chosen.names[1]) == "row":
        axes.invert_yaxis()
    if is_image or is_map or LATITUDE.search(words_of(titles[1])):
        axes.set_aspect("equal")
    shown = f"{len(rows):,} of {run.summary.rows_labelled:,} rows"
    axes.set_title(
        f"{shown}; paler rows have a lower membership", loc="left", size=10, color="#444444"
    )


def mark_center(axes: Axes, place: Floats, cluster: int, colour: str, font: int) -> None:
    """The cluster's number in a ring."""
    if not np.isnan(place).any():
        box = {
            "boxstyle": "circle,pad=0.25",
            "facecolor": "white",
            "edgecolor": colour,
            "linewidth": 1.5,
        }
        axes.text(
            place[0],
            place[1],
            str(cluster),
            size=font,
            weight="bold",
            ha="center",
            va="center",
            bbox=box,
        )
        axes.update_datalim([place])


def _legend(axes: Axes, run: RunView, styles: list[tuple[str, str]], crosses: str) -> None:
    """`crosses` says what the grey crosses are, if there are any."""
    keys = [(c, m, label(run.model.title(i))) for i, (c, m) in enumerate(styles[:LEGEND_CLUSTERS])]
    if crosses:
        keys.append((GREY, "x", crosses))
    handles = [
        Line2D([], [], color=colour, marker=marker, linestyle="") for colour, marker, _ in keys
    ]
    axes.legend(
        handles, [key[2] for key in keys], loc="upper left", bbox_to_anchor=(1, 1), frameon=False
    )


def _is_image(places: Floats) -> bool:
    """Are these the pixels of a picture: whole, distinct, and filling much of their box?"""
    if len(places) < LEAST_PIXELS or (places % 1).any():
        return False
    box = np.prod(np.ptp(places, axis=0) + 1)
    return bool(len(places) > box / 5 and len(np.unique(places @ [1, 1j])) == len(places))


def _draw_image(
    axes: Axes, places: Floats, cluster: Ints, strength: Floats, styles: list[tuple[str, str]]
) -> None:
    low, high = places.min(axis=0), places.max(axis=0)
    x, y = (places - low).astype(int).T
    image = np.zeros((y.max() + 1, x.max() + 1, 4))
    for index, (colour, _) in enumerate(styles):
        own = cluster == index
        image[y[own], x[own]] = shades(colour, strength[own], faintest=0.35)
    extent = (low[0] - 0.5, high[0] + 0.5, low[1] - 0.5, high[1] + 0.5)
    axes.imshow(image, origin="lower", extent=extent, interpolation="nearest")
