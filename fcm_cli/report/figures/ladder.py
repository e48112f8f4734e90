"""The ladder as a tree: a bar for each k, and bands for the rows that flow to the next."""

from itertools import product

import numpy as np
from matplotlib.axes import Axes

from fcm_cli.core.arrays import Floats, Ints
from fcm_cli.core.clustering.ladder import Rung
from fcm_cli.io.store.run_view import RunView
from fcm_cli.report.count_text import ladder_of, split_text
from fcm_cli.report.figures.style import LABEL_CHARS
from fcm_cli.report.words import percent, printable, shortened

BAR, GAP = 0.3, 0.08  # a bar's height in rungs; the share of its width that is gaps
THINNEST = 0.003  # of the rows; a smaller flow is not drawn
OLD, NEW = "#9aa3ad", "#6a51a3"  # neither is the colour of a cluster of the run
EASE = np.linspace(0, 1, 20)


def draw(run: RunView, axes: Axes) -> None:
    """The cluster that splits off at each k is marked, and described beside its bar."""
    assert run.summary.auto_k is not None
    ladder = ladder_of(run.summary.auto_k)
    shares = _flows(ladder[0]).sum(axis=1)
    lefts = _lefts(shares, np.arange(len(shares)))
    axes.barh(ladder[0].k - 1, (1 - GAP) * shares, BAR, lefts, color=OLD)
    for rung in ladder:
        flows, middles = _flows(rung), lefts + (1 - GAP) * shares / 2
        shares = flows.sum(axis=0)
        # Each cluster lies under those that its rows come from, so that few bands cross.
        order = np.argsort(middles @ flows / np.maximum(shares, 1e-12), kind="stable")
        colours = [NEW if at == rung.new_cluster else OLD for at in range(rung.k)]
        starts, lefts = lefts.copy(), _lefts(shares, order)
        ends = lefts.copy()
        for old, new in product(np.argsort(middles), order):
            width = (1 - GAP) * flows[old, new]
            if width >= THINNEST:
                _band(axes, rung.k, (starts[old], ends[new]), width, colours[new])
            starts[old], ends[new] = starts[old] + width, ends[new] + width
        axes.barh(rung.k, (1 - GAP) * shares, BAR, lefts, color=colours)
        text = shortened(printable(split_text(rung, run.model)), 2 * LABEL_CHARS)
        axes.text(1.02, rung.k, text, va="center", fontsize=9, color=NEW)

    names = [f"k = {rung.k}, {percent(rung.explained)}" for rung in ladder]
    axes.set_yticks(range(ladder[0].k - 1, ladder[-1].k + 1), [f"k = {ladder[0].k - 1}", *names])
    for tick in axes.get_yticklabels():
        tick.set_fontweight("bold" if tick.get_position()[1] == run.model.k else "normal")
    axes.set(xticks=[], xlim=(0, 1), ylim=(ladder[-1].k + 0.4, ladder[0].k - 1.4))
    axes.set_ylabel("variance explained")
    axes.spines[:].set_visible(False)


def _flows(rung: Rung) -> Floats:
    flows = np.zeros((rung.k - 1, rung.k))
    for old, new, share in rung.flows:
        flows[old, new] = share
    return flows


def _lefts(shares: Floats, order: Ints) -> Floats:
    """Where each cluster's part of a bar begins."""
    widths = (1 - GAP) * shares[order] + GAP / len(shares)
    lefts = np.empty(len(shares))
    lefts[order] = np.cumsum(widths) - widths + GAP / len(shares) / 2
    return lefts


def _band(axes: Axes, k: int, lefts: tuple[float, float], width: float, colour: str) -> None:
    heights = k - 1 + BAR / 2 + (1 - BAR) * EASE
    edge = lefts[0] + (lefts[1] - lefts[0]) * EASE**2 * (3 - 2 * EASE)
    axes.fill_betweenx(heights, edge, edge + width, color=colour, alpha=0.3, linewidth=0)
