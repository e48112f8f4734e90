"""What the figures share. Numbers and marker shapes carry what colour alone would."""

import io
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fcm_cli.core.arrays import squared_norms
from fcm_cli.io.store.run_reader import Run
from fcm_cli.report.words import printable

# Okabe and Ito's colours, which stay apart in each kind of colour blindness.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#a89f00")
MARKERS = "o^sDvP"
GREY = "#777777"
LABEL_CHARS = 28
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
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        canvas = Figure(figsize=size, layout="constrained")
        draw(run, canvas.subplots())
        metadata = {"Date": None, "Creator": None} if form == "svg" else {"Software": None}
        canvas.savefig(out := io.BytesIO(), format=form, dpi=130, metadata=metadata)
    return out.getvalue()


def label(name: str) -> str:
    name = printable(name)
    return name if len(name) <= LABEL_CHARS else name[: LABEL_CHARS - 1] + "…"


def cluster_styles(run: Run) -> list[tuple[str, str]]:
    """A colour and a marker for each cluster. A colour returns as far from itself as it can."""
    centers, chosen = run.model.clusters.centers, list[int]()
    for center in centers:
        gaps = np.full(len(COLOURS), np.inf)
        np.minimum.at(gaps, np.array(chosen, int), squared_norms(centers[: len(chosen)] - center))
        chosen.append(int(gaps.argmax()))
    return [(COLOURS[colour], MARKERS[index % len(MARKERS)]) for index, colour in enumerate(chosen)]
