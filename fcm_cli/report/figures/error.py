"""E by iteration."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from fcm_cli.core.events import Iteration, Search
from fcm_cli.io.store.run_reader import RunView
from fcm_cli.report.figures.style import COLOURS, GREY


def draw(run: RunView, axes: Axes) -> None:
    """The search's trials at the final k and m, and then the final fit."""
    # Trials of another shape, or on the rows as the count smoothed them, have another E.
    stages = run.model.clusters.search_stages
    trials = (event for event in run.events if isinstance(event, Search) and event.stage in stages)
    search = [trial.error for trial in trials if (trial.k, trial.m) == (run.model.k, run.model.m)]
    final = [event.error for event in run.events if isinstance(event, Iteration)]
    if search:
        axes.plot(
            range(1, len(search) + 1),
            search,
            color=GREY,
            linewidth=1,
            label="search, with its trials",
        )
    steps = np.arange(len(final)) + len(search) + 1
    axes.plot(
        steps,
        final,
        "o-",
        color=COLOURS[0],
        markersize=4 if len(final) < 60 else 0,
        label="final fit",
    )
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="iteration", ylabel="E")
    axes.legend(frameon=False)
