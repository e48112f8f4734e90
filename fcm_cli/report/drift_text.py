"""Drift in sentences, and the figures of `assign --summary`."""

from collections.abc import Iterator, Sequence

import numpy as np

from fcm_cli.core.clustering.model import Model
from fcm_cli.core.drift.detector import Change, DriftDetector, Tail
from fcm_cli.core.errors import listed
from fcm_cli.core.prepare.encoding import Encoding
from fcm_cli.io.results.memberships import Tally
from fcm_cli.report.words import figure, percent

TELLING_SHIFT = 0.05  # of a mean
NAMED_IN_FULL = 8  # changes of each kind that get a sentence; the rest are only listed


def drift_lines(detector: DriftDetector, changes: Sequence[Change]) -> Iterator[str]:
    """A sentence for each change, grouped by kind. Past `NAMED_IN_FULL`, the rest share one."""
    for kind in dict.fromkeys(change.kind for change in changes):
        own = [change for change in changes if change.kind == kind]
        for change in own[:NAMED_IN_FULL]:
            yield (
                f"Broken: {_broken(detector, change)}."
                if change.broken
                else _moved(detector, change)
            )
        if rest := [change.subject for change in own[NAMED_IN_FULL:]]:
            yield f"The same goes for {listed(rest, 30)}."


def _broken(detector: DriftDetector, change: Change) -> str:
    subject = change.subject
    if change.kind == "rows":
        return "the table has no rows"
    if change.kind == "constant":
        value = "the same" if change.after is None else f"{change.after:.12g}"
        return f"{subject} is {value} in every row, and varied in training"
    if change.kind == "range":
        assert detector.baseline is not None
        ranges = detector.baseline.ranges
        assert ranges is not None
        low, high = np.array([ranges.low, ranges.high])[:, detector.encoding.columns.index(subject)]
        ends = " to ".join(
            figure(end, min(high - low, 10 * abs(end) or np.inf), 3) for end in (low, high)
        )
        return f"values in {subject} far outside {ends}: {_shares(change)}"
    if change.kind == "unseen":
        return f"levels or values in {subject} that training never saw: {_shares(change)}"
    if change.after == 1:
        return f"{subject or 'a needed feature'} is empty in every row"
    what = f"missing cells in {subject}" if subject else "rows too empty to be measured"
    return f"{what}: {_shares(change)}"


def _moved(detector: DriftDetector, change: Change) -> str:
    subject, before, after = change.subject, change.before, change.after
    if change.kind == "outliers":
        return f"Outliers: {_shares(change)}."
    if change.kind == "shares":
        return f"The share of {detector.noun} {subject} has moved: {_shares(change)}."
    if before is None or after is None:
        return f"{subject} has moved: it is spread over its cycle differently than in training."
    if subject != change.column:
        return f"{subject} has moved: {_shares(change)}."
    step = max(abs(after - before), 1e-2 * abs(before))
    what = "its mean is" if detector.baseline and detector.baseline.ranges else "it is typically"
    now, then = (figure(mean, min(step, abs(mean) or step)) for mean in (after, before))
    means = f"{what} {now}, from {then} in training"
    if not (tail := change.tail):
        return f"{subject} has moved: {means}."
    shares = f"{percent(tail.after)} of its values are {_under(detector.encoding, subject, tail)}"
    shares += f", from {percent(tail.before)} in training"
    # A mean that has hardly moved would only seem to deny it.
    is_telling = abs(after - before) >= TELLING_SHIFT * abs(before)
    return f"{subject} has moved: {f'{means}; ' if is_telling else ''}{shares}."


def _under(encoding: Encoding, column: str, tail: Tail) -> str:
    limit = f"{tail.limit:,.7g}" if abs(tail.limit) < 1e6 else f"{tail.limit:,.0f}"
    if encoding.row_scale != "none":
        limit = f"{tail.limit:.2g}"
    elif rank := encoding.ranks.get(encoding.columns.index(column)):
        limit = f"'{rank.nearest_level(tail.limit)}'"
    text = f"{limit} or less" if tail.is_inclusive else f"under {limit}"
    return text if encoding.row_scale == "none" else f"{text} once rows are scaled"


def _shares(change: Change) -> str:
    return f"{percent(change.after or 0)}, from {percent(change.before or 0)} in training"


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
        "outliers": tally.counts.outliers,
        "wild_rows": tally.wild,
        "weak_rows": tally.counts.weak,
        "noise_rows": tally.counts.sizes[-1],
        "names": model.names or None,
        "sizes": tally.counts.sizes[:-1],
        "shares": tally.counts.sizes[:-1] / max(1, tally.counts.sizes.sum()),
        "training_shares": before and before[:-1],
        "unseen": {n: c for n, c in zip(model.columns, tally.unfamiliar, strict=True) if c},
        "drift": changes,
    }
