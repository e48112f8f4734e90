"""The rows that rules are learned from: those with every input and target."""

from functools import partial

import numpy as np

from fcm_cli.core.arrays import Ints
from fcm_cli.core.data.rows import Points, Rows, placeable
from fcm_cli.core.errors import FcmError, counted
from fcm_cli.core.events import Choice, Listener


def complete_rows(
    rows: Rows[Points], n_rows: int, n_targets: int, weighted: bool, listen: Listener
) -> Rows[Points]:
    """`rows` hold the inputs and then the targets, and are what is usable of `n_rows`."""
    with_targets, complete = rows.reduce(partial(_count_complete, n_targets))
    lacks = {
        "a target or a weight" if weighted else "a target": n_rows - with_targets,
        "an input": with_targets - complete,
    }
    if any(lacks.values()):
        text = ", ".join(f"{counted(n, 'row')} without {what}" for what, n in lacks.items() if n)
        listen(Choice("left out", text, "missing"))
    if not complete:
        raise FcmError("No row has every input and target.", "Check `columns`.")
    return rows.convert(_without_gaps)


def _count_complete(n_targets: int, points: Points) -> Ints:
    present = ~np.isnan(points.values)
    return np.array([present[:, -n_targets:].all(axis=1).sum(), present.all(axis=1).sum()])


def _without_gaps(points: Points) -> Points:
    return points[placeable(points.values, "drop")]
