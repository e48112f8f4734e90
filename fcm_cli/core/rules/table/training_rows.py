"""The rows and columns that rules are learned from. Raw rows hold the inputs, then the targets."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fcm_cli.core.arrays import Bools, Floats, Ints
from fcm_cli.core.data.dataset import Dataset
from fcm_cli.core.data.rows import Points, placeable
from fcm_cli.core.errors import FcmError, Message, counted
from fcm_cli.core.events import Caution, Choice, Listener
from fcm_cli.core.prepare.choose_cleaning import find_codes, find_fences
from fcm_cli.core.prepare.choose_encoding import natural_encoding
from fcm_cli.core.prepare.columns import even_sample
from fcm_cli.core.prepare.preparation import Codes, without_codes
from fcm_cli.core.prepare.steps.wild import Fences

LEAST_ROWS = 6  # two for each fold


@dataclass(frozen=True)
class TrainingRows:
    raw: Dataset  # every row has its targets, and every column varies
    n_targets: int
    codes: Codes
    na: tuple[str, ...] | None


def training_rows(
    raw: Dataset,
    n_targets: int,
    missing: str,
    na: tuple[str, ...] | None,
    listen: Listener,
    weighted: bool = False,
) -> TrainingRows:
    codes = {} if na is not None else find_codes(raw, even_sample(raw), missing, listen)
    with_targets, usable = raw.rows.reduce(partial(_count, codes, n_targets, missing))
    n_rows = max(raw.n_table_rows, raw.statistics.n_rows)
    lacks = {
        "a target or a weight" if weighted else "a target": n_rows - with_targets,
        "an input" if missing == "drop" else "any input": with_targets - usable,
    }
    if any(lacks.values()):
        text = ", ".join(f"{counted(n, 'row')} without {what}" for what, n in lacks.items() if n)
        listen(Choice("left out", text, "missing"))
    if usable < LEAST_ROWS:
        found = counted(usable, "row")
        raise FcmError(
            f"Rules need at least {LEAST_ROWS} rows, to be validated; {found} can be used.",
            "Check `columns` and `target`.",
        )
    raw = raw.changed(partial(_usable, codes, n_targets, missing))
    raw = _without_wild_targets(raw, n_targets, listen)

    varying = np.flatnonzero(raw.statistics.varies).tolist()
    constant = [name for index, name in enumerate(raw.columns) if index not in varying]
    for name in raw.columns[-n_targets:]:
        if name in constant:
            raise FcmError(f"The target '{name}' is constant, so there is nothing to predict.")
    if len(varying) == n_targets:
        raise FcmError("Every input is constant.", "Choose others with `columns`.")
    if constant:
        listen(Choice("skipped", f"{', '.join(constant)} (constant)", "columns"))
        categories = tuple(at for at, index in enumerate(varying) if index in raw.categories)
        raw = raw.changed(partial(_columns, varying), [raw.columns[index] for index in varying])
        raw = replace(raw, categories=categories)
    codes = {at: codes[index] for at, index in enumerate(varying) if index in codes}
    return TrainingRows(raw, n_targets, codes, na)


def _without_wild_targets(raw: Dataset, n_targets: int, listen: Listener) -> Dataset:
    """One mistyped target would outweigh all other rows in least squares."""
    sample = even_sample(raw)
    fences = find_fences(raw, sample, *natural_encoding(raw, sample))
    fences.low[:-n_targets], fences.high[:-n_targets] = -np.inf, np.inf
    if not fences.outside(np.array([raw.statistics.low, raw.statistics.high])).any():
        return raw
    tame = raw.changed(partial(_inside, fences))
    wild = counted(raw.statistics.n_rows - tame.statistics.n_rows, "row")
    listen(Caution(Message(f"Left out {wild} with a target far from all others.")))
    return tame


def _inside(fences: Fences, points: Points) -> Points:
    return points[~fences.outside(points.values)]


def _presence(values: Floats, n_targets: int, missing: str) -> tuple[Bools, Bools]:
    with_targets = placeable(values[:, -n_targets:], "drop")
    return with_targets, with_targets & placeable(values[:, :-n_targets], missing)


def _count(codes: Codes, n_targets: int, missing: str, points: Points) -> Ints:
    counts: Ints = np.sum(_presence(without_codes(codes, points.values), n_targets, missing), 1)
    return counts


def _usable(codes: Codes, n_targets: int, missing: str, points: Points) -> Points:
    points = points.with_values(without_codes(codes, points.values))
    return points[_presence(points.values, n_targets, missing)[1]]


def _columns(indices: list[int], points: Points) -> Points:
    return points.with_values(points.values[:, indices])
