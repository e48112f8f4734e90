"""A heat map of the clusters' means, against the mean of all rows."""

import numpy as np
from matplotlib.axes import Axes

from fcm_cli.io.store.run_view import RunView
from fcm_cli.report.figures.style import label
from fcm_cli.report.traits import FeatureTable

MOST_COLUMNS, MOST_CLUSTERS = 16, 60


def profile_grid(run: RunView) -> tuple[list[int], list[int]]:
    """The largest clusters, and the columns in which the centers differ most."""
    clusters = np.argsort(-np.array(run.summary.sizes), kind="stable")[:MOST_CLUSTERS]
    scores, cycles = FeatureTable.of(run.model, run.summary).scores, list(run.model.encoding.cycles)
    apart = np.ptp(scores, axis=0)
    apart[cycles] = 2 * scores[:, cycles].max(axis=0)  # their scores are radii, without a sign
    columns = np.argsort(-apart, kind="stable")[:MOST_COLUMNS]
    return sorted(clusters.tolist()), sorted(columns.tolist())


def draw(run: RunView, axes: Axes) -> None:
    """Draw each cluster's means, coloured by deviations from all rows. Few clusters get numbers."""
    clusters, columns = profile_grid(run)
    table = FeatureTable.of(run.model, run.summary)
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
