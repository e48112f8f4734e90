"""The rows and columns that rules are learned from. Raw rows hold the inputs, then the targets."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fcm_cli.core.arrays import Bools, Floats, Ints
from fcm_cli.core.data.dataset import Dataset
from fcm_cli.core.data.rows import Points, placeable
from fcm_cli.core.errors import FcmError, counted
from fcm_cli.core.events import Choice, OnEvent, WarningEvent
from fcm_cli.core.options import PrepareOptions
from fcm_cli.core.prepare.profile import DataProfile
from fcm_cli.core.prepare.steps.codes import Codes
from fcm_cli.core.prepare.steps.wild import Fences

LEAST_ROWS = 6  # two for each fold


@dataclass(frozen=True)
class TrainingRows:
    """Every row has its targets, and every column varies."""

    profile: DataProfile
    n_targets: int
    codes: Codes
    usable_share: float  # of the rows that have a target
    straight: tuple[str, ...] = ()  # inputs for which linear rules need one slope, and no condition
    weak: tuple[str, ...] = ()  # inputs that rules with constant outputs do without

    @property
    def raw(self) -> Dataset:
        """The rows themselves."""
        return self.profile.dataset

    def only(self, columns: list[int]) -> "TrainingRows":
        """With just these raw columns, of which the targets are the last."""
        raw = self.raw
        categories = tuple(at for at, index in enumerate(columns) if index in raw.categories)
        raw = raw.changed(partial(_columns, columns), [raw.columns[index] for index in columns])
        profile = DataProfile(replace(raw, categories=categories))
        return replace(self, profile=profile, codes=self.codes.of_columns(columns))


def training_rows(
    raw: Dataset,
    n_targets: int,
    missing: str,
    na: tuple[str, ...] | None,
    on_event: OnEvent,
    weighted: bool = False,
) -> TrainingRows:
    """Leave out the rows and columns that rules cannot learn from, and say so."""
    targets = range(len(raw.columns) - n_targets, len(raw.columns))
    codes = Codes.choose(
        DataProfile(raw), PrepareOptions(missing=missing, na=na), on_event, targets
    )
    with_targets, usable = raw.rows.reduce(partial(_count, codes, n_targets, missing))
    n_rows = max(raw.n_table_rows, raw.statistics.n_rows)
    lacks = {
        "a target or a weight" if weighted else "a target": n_rows - with_targets,
        "an input" if missing == "drop" else "any input": with_targets - usable,
    }
    if any(lacks.values()):
        text = ", ".join(f"{counted(n, 'row')} without {what}" for what, n in lacks.items() if n)
        on_event(Choice("left out", text, "missing"))
    if usable < LEAST_ROWS:
        found = counted(usable, "row")
        raise FcmError(
            f"Rules need at least {LEAST_ROWS} rows, to be validated; {found} can be used.",
            "Check `columns` and `target`.",
        )
    profile = DataProfile(raw.changed(partial(_usable, codes, n_targets, missing)))
    _warn_of_wild_targets(profile, n_targets, on_event)
    raw = profile.dataset

    varying = np.flatnonzero(raw.statistics.varies).tolist()
    constant = [name for index, name in enumerate(raw.columns) if index not in varying]
    for name in raw.columns[-n_targets:]:
        if name in constant:
            raise FcmError(f"The target '{name}' is constant, so there is nothing to predict.")
    if len(varying) == n_targets:
        raise FcmError("Every input is constant.", "Choose others with `columns`.")
    if constant:
        on_event(Choice("skipped", f"{', '.join(constant)} (constant)", "columns"))
    rows = TrainingRows(profile, n_targets, codes, usable / with_targets)
    return rows.only(varying) if constant else rows


def _warn_of_wild_targets(profile: DataProfile, n_targets: int, on_event: OnEvent) -> None:
    """Extreme targets are kept, as they may be real. A typo would dominate the fit, so warn."""
    targets = slice(-n_targets, None)
    fences = profile.once(Fences.choose)[targets]
    if fences.outside(profile.extremes[:, targets]).any():
        wild = counted(profile.dataset.rows.reduce(partial(_count_outside, fences, targets)), "row")
        problem = f"Kept {wild} with a target far from all others, which weighs much in the fit."
        on_event(WarningEvent(problem, "Mend any that is a mistake."))


def _count_outside(fences: Fences, targets: slice, points: Points) -> int:
    return int(fences.outside(points.values[:, targets]).sum())


def _presence(values: Floats, n_targets: int, missing: str) -> tuple[Bools, Bools]:
    with_targets = placeable(values[:, -n_targets:], "drop")
    return with_targets, with_targets & placeable(values[:, :-n_targets], missing)


def _count(codes: Codes, n_targets: int, missing: str, points: Points) -> Ints:
    counts: Ints = np.sum(_presence(codes.apply(points.values), n_targets, missing), 1)
    return counts


def _usable(codes: Codes, n_targets: int, missing: str, points: Points) -> Points:
    points = points.with_values(codes.apply(points.values))
    return points[_presence(points.values, n_targets, missing)[1]]


def _columns(indices: list[int], points: Points) -> Points:
    return points.with_values(points.values[:, indices])
