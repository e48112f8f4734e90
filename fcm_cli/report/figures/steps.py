"""Pictures of a trace: the centers' paths, the potential at each peak, and the textbook moves."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from fcm_cli.core.arrays import Floats, first_least
from fcm_cli.core.cmeans.sphere import squared_distances
from fcm_cli.core.data.rows import Block
from fcm_cli.core.data.sampling import lowest_tickets
from fcm_cli.core.palette import cluster_colours
from fcm_cli.core.prepare.preparation import Preparation
from fcm_cli.io.results.traces import Trace
from fcm_cli.report.figures.scatter import axis_name, mark_center, principal_plane
from fcm_cli.report.figures.style import render

MOST_ROWS, MOST_CANDIDATES, MOST_PANELS = 2_000, 20_000, 48
WIDTH, COLUMNS = 10.0, 4  # in inches, and in panels
PALE = "#bbbbbb"


@dataclass(frozen=True)
class Plane:
    """Takes scaled rows to two dimensions. A single column gets 0 as its second."""

    project: Callable[[Floats], Floats]
    titles: list[str]

    @classmethod
    def from_rows(cls, preparation: Preparation, rows: Floats) -> "Plane":
        """One or two columns as they are, and more by the principal components of the `rows`."""
        scaling, used = preparation.scaling, np.flatnonzero(preparation.scaling.used)
        names = [axis_name(preparation.encoding, index) for index in used.tolist()]
        if len(used) > 2:
            mean, axes, titles = principal_plane(rows, names)
            return cls(lambda scaled: (scaled - mean) @ axes, titles)
        padding = (0, 0), (0, 2 - len(used))
        return cls(lambda scaled: np.pad(scaling.undo(scaled)[:, used], padding), [*names, ""][:2])


def picture(trace: Trace, preparation: Preparation, form: str) -> bytes:
    """The bytes of a PNG or an SVG."""
    if trace.method == "fit":
        return render(_draw_paths, (trace, preparation), (9.0, 6.0), form)
    peaks = trace.potentials
    n_rows, n_columns = _grid(len(peaks.taken if peaks else trace.moves))
    size = WIDTH, 0.8 + 0.85 * WIDTH / max(n_columns, 2) * n_rows
    return render(_draw_potentials if peaks else _draw_moves, (trace, preparation), size, form)


def _grid(n_panels: int) -> tuple[int, int]:
    n_panels = int(np.clip(n_panels, 1, MOST_PANELS))
    n_rows = -(-n_panels // COLUMNS)
    return n_rows, -(-n_panels // n_rows)


def _panels(axes: Axes, n_panels: int, titles: list[str], heading: str) -> list[Any]:
    """Replace the axes by a grid. Past `MOST_PANELS`, the heading says how many are shown."""
    figure = axes.figure
    axes.remove()
    panels = list(figure.subplots(*_grid(n_panels), sharex=True, sharey=True, squeeze=False).flat)
    for spare in panels[n_panels:]:
        spare.set_axis_off()
    if n_panels > MOST_PANELS:
        heading += f" (the first {MOST_PANELS} of {n_panels:,})"
    figure.suptitle(heading, size=11)
    if n_panels:
        figure.supxlabel(titles[0], size=10)
        figure.supylabel(titles[1], size=10)
    return panels[:n_panels]


def _few(rows: Floats) -> Floats:
    return rows[lowest_tickets(np.arange(len(rows)), MOST_ROWS, 0)]


def _draw_paths(subject: tuple[Trace, Preparation], axes: Axes) -> None:
    trace, preparation = subject
    rows, last = _few(trace.iterations[0].rows), len(trace.iterations) - 1
    plane = Plane.from_rows(preparation, rows)
    paths = np.stack([plane.project(each.centers) for each in trace.iterations], axis=1)
    if not plane.titles[1]:
        paths[..., 1] = np.arange(last + 1)
    across, up = plane.project(rows).T
    axes.scatter(
        across, up, float(np.clip(3_000 / len(rows), 8, 50)), PALE, linewidths=0, rasterized=True
    )
    for cluster, (path, colour) in enumerate(zip(paths, cluster_colours(len(paths)), strict=True)):
        axes.plot(*path.T, ".-", color=colour, linewidth=1.2)
        axes.plot(*path[0], "s", color=colour, markerfacecolor="white")
        mark_center(axes, path[-1], cluster, colour, 10)
    first_error, last_error = trace.iterations[0].error, trace.iterations[-1].error
    title = f"The centers from the start (squares) to iteration {last:,}. "
    axes.set_title(f"{title}E went from {first_error:.6g} to {last_error:.6g}", size=10)
    axes.set(xlabel=plane.titles[0], ylabel=plane.titles[1] or "iteration")


def _draw_potentials(subject: tuple[Trace, Preparation], axes: Axes) -> None:
    trace, preparation = subject
    assert trace.potentials is not None
    scaled, taken = preparation.scaling.apply(trace.potentials.candidates()), trace.potentials.taken
    first = next(trace.potentials.steps())
    plane = Plane.from_rows(
        preparation, _few(scaled[first >= first.mean()] if len(first) > MOST_ROWS else scaled)
    )
    places, is_line = plane.project(scaled), not plane.titles[1]
    titles = [plane.titles[0], plane.titles[1] or "potential"]
    panels = _panels(axes, len(taken), titles, "The potential before each center (×) is taken")
    size = float(np.clip(30_000 / len(places), 4, 30))
    for step, potentials in enumerate(islice(trace.potentials.steps(), len(panels))):
        if is_line:
            places[:, 1] = potentials
        shown = np.argsort(potentials, kind="stable")[-MOST_CANDIDATES:]  # the highest on top
        dots = panels[step].scatter(
            *places[shown].T, size, potentials[shown], vmin=0, vmax=first.max(), rasterized=True
        )
        panels[step].plot(*places[taken[step]], "x", color="red", markersize=9, markeredgewidth=2)
        panels[step].set_title(f"step {step}: {potentials[taken[step]]:.4g}", size=10)
    panels[0].figure.colorbar(dots, ax=panels, label="potential", aspect=40)


def _draw_moves(subject: tuple[Trace, Preparation], axes: Axes) -> None:
    trace, preparation = subject
    rows = _few((trace.moves[0][1] if trace.moves else trace.iterations[0]).rows)
    plane, block = Plane.from_rows(preparation, rows), Block.from_values(rows)
    heading = "Each move: the centers that it replaces (×), and the clusters that it gives"
    panels = _panels(
        axes, len(trace.moves), plane.titles, heading if trace.moves else "No move was made"
    )
    for step, (panel, (move, after)) in enumerate(zip(panels, trace.moves, strict=False), 1):
        assert after.before is not None
        colours = np.array(cluster_colours(len(after.centers)))
        labels = first_least(squared_distances(after.centers, block))
        panel.scatter(*plane.project(rows).T, 7, colours[labels], linewidths=0, rasterized=True)
        panel.plot(*plane.project(after.centers).T, "o", color="black", markerfacecolor="white")
        panel.plot(
            *plane.project(after.before).T, "x", color="black", markersize=9, markeredgewidth=2
        )
        outcome = f"kept, k = {move.k}" if move.accepted else "undone"
        figures: Any = move.figures
        named = " and ".join(map(str, figures.get("clusters") or [figures["cluster"]]))
        panel.set_title(f"{step}. {move.action} {named}: {outcome}", size=10)
