"""A heat map of the centers, against the mean of all rows."""

import numpy as np
from matplotlib.axes import Axes

from fcm_cli.io.store.run_reader import Run
from fcm_cli.report.explanation import spreads, standing
from fcm_cli.report.figures.style import label
from fcm_cli.report.words import figure

PROFILE_COLUMNS, PROFILE_CLUSTERS = 16, 60


def profile_grid(run: Run) -> tuple[list[int], list[int]]:
    """The largest clusters, and the columns in which the centers differ most."""
    clusters = np.argsort(-np.array(run.summary.sizes), kind="stable")[:PROFILE_CLUSTERS]
    columns = np.argsort(-np.ptp(standing(run), axis=0), kind="stable")[:PROFILE_COLUMNS]
    return sorted(clusters.tolist()), sorted(columns.tolist())


def draw(run: Run, axes: Axes) -> None:
    clusters, columns = profile_grid(run)
    scores = standing(run)[np.ix_(clusters, columns)].T
    image = axes.imshow(
        scores, cmap="PuOr_r", vmin=-2.5, vmax=2.5, aspect="auto", interpolation="none"
    )
    axes.set_xticks(
        range(len(clusters)), map(str, clusters), size=10 if len(clusters) < 25 else 6.5
    )
    axes.set_yticks(
        range(len(columns)),
        [label(run.model.encoding.readable_names[column]) for column in columns],
    )
    axes.set_xlabel("cluster")
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    axes.figure.colorbar(image, label="deviations", aspect=12, pad=0.02)
    for (y, x), score in np.ndenumerate(scores) if len(clusters) <= 10 else ():
        text = figure(run.model.centers[clusters[x], columns[y]], spreads(run)[columns[y]], 3)
        axes.text(
            x,
            y,
            text,
            ha="center",
            va="center",
            size=9,
            color="white" if abs(score) > 1.5 else "black",
        )
