"""The moves of the search for k."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from fcm_cli.io.store.run_reader import RunView
from fcm_cli.report.figures.style import COLOURS


def draw(run: RunView, axes: Axes) -> None:
    made = run.moves
    for action, marker, colour in zip(("split", "merge", "delete"), "^vs", COLOURS, strict=False):
        for accepted, face, name in (
            (True, colour, action),
            (False, "none", f"{action}, not kept"),
        ):
            steps = [i for i, e in enumerate(made) if (e.action, e.accepted) == (action, accepted)]
            if steps:
                ks = [made[step].k for step in steps]
                axes.plot(
                    np.add(steps, 1),
                    ks,
                    marker,
                    color=colour,
                    markerfacecolor=face,
                    markersize=5,
                    label=name,
                )
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="move", ylabel="k after the move")
    if made:
        axes.legend(frameon=False, fontsize=9)
