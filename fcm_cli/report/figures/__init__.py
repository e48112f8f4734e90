"""The report's figures. Each has a function that draws it, and a line in `figures_of`."""

from dataclasses import dataclass

from fcm_cli.core.errors import FcmError
from fcm_cli.io.store.run_view import RunView
from fcm_cli.report.count_text import ladder_of
from fcm_cli.report.figures import diagnostics, ladder, maps, profiles, scatter
from fcm_cli.report.figures.style import Drawing
from fcm_cli.report.order import positions

WIDE, HALF = (9.0, 6.0), (4.5, 3.0)  # in inches


@dataclass(frozen=True)
class Figure:
    """A figure of the report that is not yet drawn. `size` is in inches."""

    title: str
    caption: str
    draw: Drawing
    size: tuple[float, float] = HALF

    @property
    def is_wide(self) -> bool:
        """Is it wider than the small figures, which take half of the page?"""
        return self.size[0] > HALF[0]


def figures_of(run: RunView) -> dict[str, Figure]:
    """The page's figures by name, in order. The first is the main figure."""
    rows = Figure(
        f"The {run.summary.noun}s", "Each cluster has its own colour.", scatter.draw, WIDE
    )
    found = {"scatter": rows}
    if positions(run.model):
        lines = {"profiles": _profiles(run)}
        found = found | lines if run.drawn else lines | found
    if run.preview:
        caption = "The image, its labels, and the memberships: white is 0, and full colour is 1."
        if (image := run.summary.image) and image.is_set:
            caption += f" This is {image.images[0].name}, the first of {len(image.images):,}."
        found = {"maps": Figure("The maps", caption, maps.draw, maps.size(run.preview)), **found}
    if run.summary.auto_k and ladder_of(run.summary.auto_k):
        caption = "Hard k-means at each k, how the rows flow to the next, and what splits off."
        found["ladder"] = Figure("Fewer or more clusters", caption, ladder.draw, (9.0, 4.5))
    found["memberships"] = Figure(
        "Spread of memberships", "Each row's largest.", diagnostics.draw_memberships
    )
    if run.summary.auto_k:
        found["count"] = Figure(
            "The number of clusters", "What decided it, at each k.", diagnostics.draw_count
        )
        found["moves"] = Figure(
            "The search for k", "Its splits, merges and deletions.", diagnostics.draw_moves
        )
    found["error"] = Figure(
        "E by iteration", "The error that the fit lowers.", diagnostics.draw_error
    )
    return found


def figure_named(run: RunView, name: str | None) -> Figure:
    """The figure of this name, even if the page leaves it out; for None, the main figure."""
    found = figures_of(run)
    if run.model.encoding.measures:
        found["profiles"] = _profiles(run)
    height = 1.2 + 0.35 * max(3, len(profiles.heat_map_cells(run)[1]))
    found["centers"] = Figure("", "", profiles.draw_heat_map, (9.0, height))
    if name is not None and name not in found:
        raise FcmError(f"This run has no figure '{name}'. It has: {', '.join(found)}.")
    return found[name or next(iter(found))]


def _profiles(run: RunView) -> Figure:
    caption = "Each line is a row, and the red one is the center."
    return Figure(
        "Profiles", caption, profiles.draw_lines, (9.0, 1.0 + 1.9 * profiles.grid(run)[0])
    )
