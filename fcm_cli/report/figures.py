"""The report's figures. Numbers and marker shapes carry what colour alone would."""

import io
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from fcm_cli.core.arrays import Floats, squared_norms
from fcm_cli.core.search.count.smoothing import principal_axes
from fcm_cli.io.store.run_reader import Run
from fcm_cli.report.explanation import standing
from fcm_cli.report.words import figure, percent, printable

# Okabe and Ito's colours, which stay apart in each kind of colour blindness.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#a89f00")
MARKERS = "o^sDvP"
GREY = "#777777"
LABEL_CHARS = 28
PROFILE_COLUMNS, PROFILE_CLUSTERS = 16, 60
STYLE: Any = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 10,
    "svg.fonttype": "none",  # the browser has fonts for every script
    "svg.hashsalt": "fcm",
    "text.parse_math": False,
    "text.usetex": False,
}

Drawing = Callable[[Run, Axes], None]


def render(draw: Drawing, run: Run, size: tuple[float, float], form: str = "svg") -> bytes:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        canvas = Figure(figsize=size, layout="constrained")
        draw(run, canvas.subplots())
        metadata = {"Date": None, "Creator": None} if form == "svg" else {"Software": None}
        canvas.savefig(out := io.BytesIO(), format=form, dpi=130, metadata=metadata)
    return out.getvalue()


def _label(name: str) -> str:
    name = printable(name)
    return name if len(name) <= LABEL_CHARS else name[: LABEL_CHARS - 1] + "…"


def plane(run: Run) -> tuple[Floats, Floats, list[str]]:
    """The sample and the centers in two dimensions, and the axes' names."""
    model = run.model
    labels = model.label(run.values)
    nearest = model.centers[labels.memberships[: model.k].argmax(axis=0)]
    values = np.where(np.isnan(run.values), nearest, run.values)
    used = np.flatnonzero(model.scaling.used)
    names = [_label(model.columns[index]) for index in used]
    if len(used) == 2:
        return values[:, used], model.centers[:, used], names
    if len(used) == 1:
        rows = np.column_stack([values[:, used], labels.memberships.max(axis=0)])
        return (
            rows,
            np.column_stack([model.centers[:, used], np.ones(model.k)]),
            [*names, "membership"],
        )

    scaled = model.scaling.apply(values)
    inliers = scaled[labels.cluster >= 0] if (labels.cluster >= 0).sum() > 2 else scaled
    mean = inliers.mean(axis=0)
    basis = principal_axes(inliers, min(len(used), 16), np.random.default_rng(0))
    variances, turns = np.linalg.eigh((reduced := (inliers - mean) @ basis).T @ reduced)
    axes = basis @ turns[:, :-3:-1]
    leading = np.abs(axes).argmax(axis=0)
    axes *= np.sign(axes[leading, [0, 1]])
    shares = np.maximum(variances[:-3:-1], 0) / (squared_norms(inliers - mean).sum() or 1)
    titles = [
        f"principal component {number} ({percent(share)}; led by {names[column]})"
        for number, share, column in zip((1, 2), shares, leading, strict=True)
    ]
    return (scaled - mean) @ axes, (model.clusters.centers - mean) @ axes, titles


def styles(run: Run) -> list[tuple[str, str]]:
    """A colour and a marker for each cluster. A colour returns as far from itself as it can."""
    centers, chosen = run.model.clusters.centers, list[int]()
    for center in centers:
        gaps = np.full(len(COLOURS), np.inf)
        np.minimum.at(gaps, np.array(chosen, int), squared_norms(centers[: len(chosen)] - center))
        chosen.append(int(gaps.argmax()))
    return [(COLOURS[colour], MARKERS[index % len(MARKERS)]) for index, colour in enumerate(chosen)]


def scatter(run: Run, axes: Axes) -> None:
    rows, centers, titles = plane(run)
    labels, k = run.model.label(run.values), run.model.k
    strength = labels.memberships.max(axis=0)
    size = float(np.clip(12_000 / len(rows), 7, 30))
    for index, (colour, marker) in enumerate(styles(run)):
        own = labels.cluster == index
        shades = np.tile([*to_rgb(colour), 0], (own.sum(), 1))
        shades[:, 3] = 0.1 + 0.85 * strength[own] ** 2
        axes.scatter(
            rows[own, 0], rows[own, 1], size, shades, marker=marker, linewidths=0, rasterized=True
        )
        box = {
            "boxstyle": "circle,pad=0.25",
            "facecolor": "white",
            "edgecolor": colour,
            "linewidth": 1.5,
        }
        font = 11 if k <= 12 else 7
        x, y = centers[index]
        axes.text(x, y, str(index), size=font, weight="bold", ha="center", va="center", bbox=box)
    axes.update_datalim(centers)
    if labels.outlier.any():
        x, y = rows[labels.outlier].T
        axes.scatter(x, y, size, GREY, marker="x", linewidths=0.8, rasterized=True, label="outlier")
        axes.legend(loc="lower right", bbox_to_anchor=(1, 1), frameon=False, borderpad=0)
    axes.set(xlabel=titles[0], ylabel=titles[1])
    shown = f"{len(rows):,} of {run.summary['rows_fitted']:,} rows"
    axes.set_title(
        f"{shown}; paler rows have a lower membership", loc="left", size=10, color="#444444"
    )


def profile_grid(run: Run) -> tuple[list[int], list[int]]:
    """The largest clusters, and the columns in which the centers differ most."""
    clusters = np.argsort(-np.array(run.summary["sizes"]), kind="stable")[:PROFILE_CLUSTERS]
    columns = np.argsort(-np.ptp(standing(run), axis=0), kind="stable")[:PROFILE_COLUMNS]
    return sorted(clusters.tolist()), sorted(columns.tolist())


def profiles(run: Run, axes: Axes) -> None:
    clusters, columns = profile_grid(run)
    scores = standing(run)[np.ix_(clusters, columns)].T
    image = axes.imshow(
        scores, cmap="PuOr_r", vmin=-2.5, vmax=2.5, aspect="auto", interpolation="none"
    )
    axes.set_xticks(
        range(len(clusters)), map(str, clusters), size=10 if len(clusters) < 25 else 6.5
    )
    axes.set_yticks(range(len(columns)), [_label(run.model.columns[column]) for column in columns])
    axes.set_xlabel("cluster")
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    axes.figure.colorbar(image, label="deviations", aspect=12, pad=0.02)
    for (y, x), score in np.ndenumerate(scores) if len(clusters) <= 10 else ():
        text = figure(
            run.model.centers[clusters[x], columns[y]], run.training.deviation[columns[y]], 3
        )
        axes.text(
            x,
            y,
            text,
            ha="center",
            va="center",
            size=9,
            color="white" if abs(score) > 1.5 else "black",
        )


def errors(run: Run, axes: Axes) -> None:
    """The search's trials at the final k and m, and then the final fit."""
    wanted = ("search", run.model.k, run.model.m)
    search = [e["error"] for e in run.events if (e["event"], e.get("k"), e.get("m")) == wanted]
    final = [event["error"] for event in run.events if event["event"] == "iteration"]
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


def spread(run: Run, axes: Axes) -> None:
    largest = run.model.label(run.values).memberships.max(axis=0)
    axes.hist(largest, bins=25, range=(0, 1), color=COLOURS[0], rwidth=0.9)
    axes.set(xlabel="largest membership", ylabel="rows in the sample")


def score_by_k(run: Run, axes: Axes) -> None:
    count = run.summary["auto_k"]
    criterion, k = count["criterion"], count["k"]
    near = [row for row in count["by_k"] if count["method"] == "sweep" or row["k"] <= 2 * k + 8]
    axes.plot(
        [row["k"] for row in near],
        [row.get(criterion) for row in near],
        "o-",
        color=COLOURS[0],
        markersize=4,
    )
    axes.axvline(k, color=COLOURS[5], linestyle="--", label=f"chosen: {k}")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="k", ylabel=criterion.replace("_", " "))
    axes.legend(frameon=False)


def moves(run: Run, axes: Axes) -> None:
    made = run.moves
    for action, marker, colour in zip(("split", "merge", "delete"), "^vs", COLOURS, strict=False):
        for accepted, face, name in (
            (True, colour, action),
            (False, "none", f"{action}, not kept"),
        ):
            steps = [
                i for i, e in enumerate(made) if (e["action"], e["accepted"]) == (action, accepted)
            ]
            if steps:
                ks = [made[step]["k"] for step in steps]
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
