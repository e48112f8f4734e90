"""Drift: how new rows differ from those that a model was fitted on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fcm_cli.core.arrays import Bools, Floats
from fcm_cli.core.clustering.baseline import Baseline, Counts, quantile_marks
from fcm_cli.core.clustering.model import NOISE, Labels, Model

# A change must be large enough to matter. These are set by hand, as shares of the rows.
LEAST_CHANGE = {"shares": 0.1, "column": 0.1, "missing": 0.1, "unseen": 0.01, "outliers": 0.05}
FAR_MEAN = 0.5  # in training deviations, for a baseline that has no quantiles
SURE = 4.5  # standard errors, so that chance alone raises next to no alarm
LEAST_VARIANCE = 0.01  # of a share that was 0 or 1 in training


@dataclass(frozen=True)
class Change:
    """One way in which new rows differ from the training rows."""

    kind: str  # a key of LEAST_CHANGE, or "rows"
    subject: str  # a column or a cluster; empty for the whole table
    before: float | None  # a share, or a column's mean; None for a cycle without a typical value
    after: float | None


def counts_of(model: Model, marks: Floats, labels: Labels, counted_rows: Bools) -> Counts:
    """The totals of the `counted_rows`, with each column counted at its quantiles, `marks`."""
    placed = labels.rows.placed & counted_rows
    values = labels.rows.values if placed.all() else labels.rows.values[placed]
    is_missing, encoding = np.isnan(values), model.encoding
    missing = np.zeros(len(encoding.columns))
    missing[encoding.groups] = is_missing.sum(axis=0)
    unfamiliar = labels.rows.unfamiliar[placed].sum(axis=0)
    worded = [*encoding.categories, *encoding.ranks]
    missing[worded] -= unfamiliar[worded]
    slots = np.where(labels.cluster == NOISE, model.k, labels.cluster)[placed]
    below = [
        [compare(values, mark).sum(axis=0) for mark in marks]
        for compare in (np.less, np.less_equal)
    ]
    return Counts(
        float(counted_rows.sum()),
        float(placed.sum()),
        float(labels.outlier[placed].sum()),
        np.bincount(slots, minlength=model.k + 1).astype(float),
        missing,
        1.0 * unfamiliar,
        np.nansum(values, axis=0),
        1.0 * (~is_missing).sum(axis=0),
        np.array(below, float).reshape(2, *marks.shape),
    )


def baseline_of(model: Model, sample: Floats, usable_share: float) -> Baseline:
    """The baseline from a uniform sample of raw rows. `usable_share` of the table was usable."""
    labels = model.label(sample)
    marks = quantile_marks(labels.rows.values)
    counts = counts_of(model, marks, labels, np.ones(len(sample), bool))
    return Baseline(marks, replace(counts, rows=counts.rows / usable_share))


def marks_of(model: Model) -> Floats:
    """The training rows' quantiles, (quantiles, encoded columns); empty if they are unknown."""
    return model.baseline.marks if model.baseline else np.zeros((0, len(model.encoding.groups)))


def changes(model: Model, now: Counts) -> list[Change]:
    """What has moved from training by enough to matter, and by more than chance would move it."""
    if not now.rows:
        return [Change("rows", "", 0, 0)]
    if model.baseline is None:
        return []
    then = model.baseline.counts
    found = _shares(
        "missing", [""], then.rows - then.placed, then.rows, now.rows - now.placed, now.rows
    )
    if not now.placed:
        return found or [Change("missing", "", 1 - then.placed / then.rows, 1)]
    sizes = then.placed, now.placed
    found += _columns(model, then, now)
    for kind, before, after in (
        ("missing", then.missing, now.missing),
        ("unseen", then.unfamiliar, now.unfamiliar),
    ):
        found += _shares(kind, model.columns, before, sizes[0], after, sizes[1])
    names = [*map(model.title, range(model.k)), "noise"]
    found += _shares("shares", names, then.sizes, sizes[0], now.sizes, sizes[1])
    return found + _shares("outliers", [""], then.outliers, sizes[0], now.outliers, sizes[1])


def _excess(
    kind: str, before: Floats, n_before: Floats | float, after: Floats, n_after: Floats | float
) -> Floats:
    """How far each share has moved, over what is allowed. Over 1 is a change."""
    n_before, n_after = np.maximum(n_before, 1), np.maximum(n_after, 1)
    old, new = before / n_before, after / n_after
    variance = np.maximum(old * (1 - old), 0 if kind == "unseen" else LEAST_VARIANCE)
    # Allow half a row more, since the shares of a small table move by whole rows.
    chance = SURE * np.sqrt(variance * (1 / n_before + 1 / n_after)) + 0.5 / n_after
    moved = np.abs(new - old) if kind in ("shares", "column") else new - old
    excess: Floats = moved / np.maximum(LEAST_CHANGE[kind], chance)
    return excess


def _shares(
    kind: str,
    names: Sequence[str],
    before: Floats | float,
    n_before: float,
    after: Floats | float,
    n_after: float,
) -> list[Change]:
    old, new = np.atleast_1d(before), np.atleast_1d(after)
    moved = np.flatnonzero(_excess(kind, old, n_before, new, n_after) > 1)
    return [Change(kind, names[i], old[i] / n_before, new[i] / n_after) for i in moved.tolist()]


def _columns(model: Model, then: Counts, now: Counts) -> list[Change]:
    """The columns that drifted, worst first, by Kolmogorov-Smirnov distance at the quantiles."""
    assert model.training is not None
    if len(marks_of(model)):
        excess = _excess("column", then.below, then.seen, now.below, now.seen).max(axis=(0, 1))
    else:
        allowed = (
            np.maximum(FAR_MEAN, SURE / np.sqrt(np.maximum(now.seen, 1))) * model.training.deviation
        )
        excess = np.abs(now.means - then.means) / (allowed + 1e-12 * np.abs(then.means) + 1e-300)
    encoding, found = model.encoding, dict[int, Change]()
    typical = encoding.typical(np.array([then.means, now.means]))
    means = np.where(np.isnan(typical), np.array(None), typical)
    readable = {name: index for index, name in enumerate(encoding.readable_names)}
    for index in np.argsort(-excess, kind="stable"):
        if excess[index] > 1 and now.seen[index]:
            name, feature = encoding.encoded_names[index], encoding.groups[index]
            name = name if name in readable else encoding.columns[feature]
            found.setdefault(feature, Change("column", name, *means[:, readable[name]]))
    return list(found.values())
