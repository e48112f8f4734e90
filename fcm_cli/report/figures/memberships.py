"""A histogram of each row's largest membership."""

from matplotlib.axes import Axes

from fcm_cli.io.store.run_reader import RunView
from fcm_cli.report.figures.style import COLOURS


def draw(run: RunView, axes: Axes) -> None:
    largest = run.labels.memberships.max(axis=0)
    axes.hist(largest, bins=25, range=(0, 1), color=COLOURS[0], rwidth=0.9)
    axes.set(xlabel="largest membership", ylabel="rows in the sample")
