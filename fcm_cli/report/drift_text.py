"""What `assign` found, in words and as figures."""

from collections.abc import Iterator, Sequence

import numpy as np

from fcm_cli.core.clustering.drift import Change
from fcm_cli.core.clustering.model import Model
from fcm_cli.core.errors import listed
from fcm_cli.io.results.memberships import Tally
from fcm_cli.report.words import figure, percent

NAMED_IN_FULL = 8  # changes of each kind that get a sentence; the rest are only listed


def drift_lines(changes: Sequence[Change]) -> Iterator[str]:
    """A sentence for each change, grouped by kind. Past `NAMED_IN_FULL`, the rest share one."""
    for kind in dict.fromkeys(change.kind for change in changes):
        own = [change for change in changes if change.kind == kind]
        yield from map(_sentence, own[:NAMED_IN_FULL])
        if rest := [change.subject for change in own[NAMED_IN_FULL:]]:
            yield f"The same goes for {listed(rest, 30)}."


def _sentence(change: Change) -> str:
    if change.before is None or change.after is None:
        return f"{change.subject} is spread over its cycle differently than in training."
    subject, shares = change.subject, f"{percent(change.after)}, from {percent(change.before)}"
    if change.kind == "column":
        step = max(abs(change.after - change.before), 1e-3 * abs(change.before))
        before, after = figure(change.before, step, 3), figure(change.after, step, 3)
        return f"{subject} has moved far: it is typically {after}, from {before} in training."
    if change.kind == "missing" and change.after == 1:
        return f"Empty in every row: {subject or 'a needed feature'}."
    return {
        "rows": "The table has no rows.",
        "missing": f"Missing cells in {subject}: " if subject else "Rows too empty to assign: ",
        "unseen": f"Levels or values in {subject} that training never saw: ",
        "shares": f"The share of cluster {subject} has moved: ",
        "outliers": "Outliers: ",
    }[change.kind] + ("" if change.kind == "rows" else f"{shares} in training.")


def training_shares(model: Model) -> list[float] | None:
    """Each cluster's share of the training rows, and then the noise's. None if not stored."""
    if model.baseline is None or np.isnan(model.baseline.counts.sizes).any():
        return None
    counts = model.baseline.counts
    return [float(size) / max(counts.placed, 1) for size in counts.sizes]


def assignment_figures(model: Model, tally: Tally, changes: Sequence[Change]) -> dict[str, object]:
    """What `assign --summary` writes, less the warnings. docs/commands.md lists the fields."""
    before = training_shares(model)
    return {
        "format": "fcm-assignment",
        "rows": tally.n_rows,
        "unassigned": tally.n_rows - tally.placed,
        "outliers": tally.outliers,
        "wild_rows": tally.wild,
        "weak_rows": tally.weak,
        "noise_rows": tally.sizes[-1],
        "names": model.names or None,
        "sizes": tally.sizes[:-1],
        "shares": tally.sizes[:-1] / max(1, tally.sizes.sum()),
        "training_shares": before and before[:-1],
        "unseen": {n: c for n, c in zip(model.columns, tally.unfamiliar, strict=True) if c},
        "drift": changes,
    }
