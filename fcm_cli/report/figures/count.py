"""What decided the number of clusters."""

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from fcm_cli.io.store.run_reader import RunView
from fcm_cli.report.count_text import chart_rows
from fcm_cli.report.figures.style import COLOURS, GREY


def draw(run: RunView, axes: Axes) -> None:
    count = run.summary.auto_k
    assert count is not None
    rows = dict(chart_rows(count))
    axes.plot(list(rows), list(rows.values()), "o-", color=COLOURS[0], markersize=4)
    axes.axvline(count.k, color=COLOURS[5], linestyle="--", label=f"chosen: {count.k}")
    if count.criterion == "valley" and count.needed:
        axes.axhline(count.needed, color=GREY, linewidth=1, label="a sure gap")
    name = "shallowest gap" if count.criterion == "valley" else count.criterion.replace("_", " ")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="k", ylabel=name)
    axes.legend(frameon=False)
