"""The small figures that show how a run was fitted."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from fcm_cli.core.events import Iteration, Search
from fcm_cli.core.palette import COLOURS, GREY
from fcm_cli.io.store.run_view import RunView
from fcm_cli.report.count_text import chart_rows


def draw_count(run: RunView, axes: Axes) -> None:
    """What decided the number of clusters, at each k."""
    count = run.summary.auto_k
    assert count is not None
    rows = dict(chart_rows(count))
    ks = range(min(rows, default=count.k), max(rows, default=count.k) + 1)
    axes.plot(ks, [rows.get(k, np.nan) for k in ks], "o-", color=COLOURS[0], markersize=4)
    axes.set_xlim(min(ks[0], count.k) - 1, max(ks[-1], count.k) + 1)
    axes.axvline(count.k, color=COLOURS[5], linestyle="--", label=f"chosen: {count.k}")
    if count.criterion in ("valley", "smallest", "gain") and count.needed:
        axes.axhline(count.needed, color=GREY, linewidth=1, label="the least that counts")
    name = "shallowest valley" if count.criterion == "valley" else count.criterion.replace("_", " ")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="k", ylabel=name)
    axes.legend(frameon=False)


def draw_moves(run: RunView, axes: Axes) -> None:
    """The moves of the search for k."""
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


def draw_memberships(run: RunView, axes: Axes) -> None:
    """A histogram of each row's largest membership."""
    largest = run.labels.memberships.max(axis=0)
    axes.hist(largest, bins=25, range=(0, 1), color=COLOURS[0], rwidth=0.9)
    axes.set(xlabel="largest membership", ylabel="rows in the sample")


def draw_error(run: RunView, axes: Axes) -> None:
    """The search's trials at the final k and m, and then the final fit."""
    # Trials of another shape, or on the rows as the count jittered them, have another E.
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
