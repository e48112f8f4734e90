"""What decided the number of clusters."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from fcm_cli.io.store.run_reader import Run
from fcm_cli.report.figures.style import COLOURS


def draw(run: Run, axes: Axes) -> None:
    count = run.summary.auto_k
    assert count is not None
    criterion, k = count.criterion, count.k
    near = [row for row in count.by_k if count.method == "sweep" or row["k"] <= 2 * k + 8]
    axes.plot(
        [row["k"] for row in near],
        [row.get(criterion, np.nan) for row in near],
        "o-",
        color=COLOURS[0],
        markersize=4,
    )
    axes.axvline(k, color=COLOURS[5], linestyle="--", label=f"chosen: {k}")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="k", ylabel=criterion.replace("_", " "))
    axes.legend(frameon=False)
