"""The report's figures. Each has a file with a `draw`, and a line in `figures_of`."""

from dataclasses import dataclass

from fcm_cli.io.store.run_reader import Run
from fcm_cli.report.figures import centers, count, error, memberships, moves, scatter
from fcm_cli.report.figures.style import Drawing

WIDE, HALF = (9.0, 6.0), (4.5, 3.0)  # in inches


@dataclass(frozen=True)
class Figure:
    title: str
    caption: str
    draw: Drawing
    size: tuple[float, float] = HALF

    @property
    def is_wide(self) -> bool:
        return self.size[0] > HALF[0]


def figures_of(run: Run) -> list[Figure]:
    """In the page's order. The first is the main figure."""
    clusters, columns = centers.profile_grid(run)
    legend = "Orange is above the mean of all rows, and purple is below it."
    if len(clusters) < run.model.k or len(columns) < run.model.centers.shape[1]:
        legend += " Only the largest clusters and the most telling columns are shown."
    found = [
        Figure("The rows", "Each number marks a center.", scatter.draw, WIDE),
        Figure("Center profiles", legend, centers.draw, (9.0, 1.0 + 0.35 * max(3, len(columns)))),
    ]
    if run.summary.auto_k:
        found.append(Figure("The number of clusters", "What decided it, at each k.", count.draw))
        found.append(Figure("The search for k", "Its splits, merges and deletions.", moves.draw))
    found.append(Figure("E by iteration", "The error that the fit lowers.", error.draw))
    found.append(Figure("Spread of memberships", "Each row's largest.", memberships.draw))
    return found
