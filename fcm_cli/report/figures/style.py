"""What the figures share. Numbers and marker shapes carry what colour alone would."""

import io
import threading
import warnings
from collections.abc import Callable
from typing import Any, TypeVar

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

from fcm_cli.core.arrays import Floats
from fcm_cli.core.palette import cluster_colours
from fcm_cli.io.store.run_view import RunView
from fcm_cli.report.words import printable, shortened_name

MARKERS = "o^sDvP"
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

# Matplotlib's settings are global, and two threads would each restore those of the other.
_DRAWING = threading.Lock()

T = TypeVar("T")
Drawing = Callable[[RunView, Axes], None]


def render(
    draw: Callable[[T, Axes], None],
    subject: T,
    size: tuple[float, float],
    form: str = "svg",
    title: str | None = None,
) -> bytes:
    """One figure as SVG or PNG bytes, in the report's style and with no date. `size` is inches."""
    with _DRAWING, matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        canvas = Figure(figsize=size, layout="constrained")
        draw(subject, canvas.subplots())
        if title:
            canvas.suptitle(printable(title), weight="bold")
        metadata = {"Date": None, "Creator": None} if form == "svg" else {"Software": None}
        canvas.savefig(out := io.BytesIO(), format=form, dpi=130, metadata=metadata)
    return out.getvalue()


def label(name: str) -> str:
    """A user's text for a figure: made printable, and cut to `LABEL_CHARS` characters."""
    return shortened_name(printable(name), LABEL_CHARS)


def cluster_styles(run: RunView) -> list[tuple[str, str]]:
    """A colour and a marker for each cluster. No two clusters have the same colour."""
    colours = cluster_colours(run.model.k)
    return [(colour, MARKERS[index % len(MARKERS)]) for index, colour in enumerate(colours)]


def shades(colour: str, memberships: Floats, faintest: float = 0.1) -> Floats:
    """RGBA, paler for a lower membership."""
    rgba = np.tile([*to_rgb(colour), 0], (len(memberships), 1))
    rgba[:, 3] = faintest + (0.95 - faintest) * memberships**2
    return rgba
