"""No-answer codes, such as 99 on a scale of 1 to 5, or −999 among lengths."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

import numpy as np

from fcm_cli.core.arrays import Floats
from fcm_cli.core.data.rows import Points
from fcm_cli.core.errors import FcmError, counted, listed
from fcm_cli.core.events import Choice, OnEvent, WarningEvent
from fcm_cli.core.fields import Fields
from fcm_cli.core.options import PrepareOptions
from fcm_cli.core.prepare.profile import SEVERAL_COLUMNS, DataProfile
from fcm_cli.core.prepare.steps.step import stored_column
from fcm_cli.core.prepare.steps.transforms import given_periods
from fcm_cli.core.stats.quantiles import FAR_WIDTHS, present

_NINES = [10.0**digits - 1 for digits in range(2, 11)]
_POSITIVE_CODES = [*_NINES, *(n - 1 for n in _NINES), *(n - 2 for n in _NINES)]
_POSITIVE_CODES += [77, 88, 777, 888, 8888, 99.9, 999.9, 9999.9, 99.99, 999.99]
CODES = np.array([*_POSITIVE_CODES, *np.negative(_POSITIVE_CODES), -9, -999.25, -32767, -32768])
REFUSAL = -1.0  # too near to real values to be taken for a code

LONGEST_SCALE = 20  # set by hand: school marks end there
# These two were set by hand, on a generated table of counts and two generated images.
SHARE_OF_COLUMNS = 0.01  # among thousands of columns, a few have a far code by chance
LONG_CODE = -9999  # from here down, a code is too unlikely a value to need the usual distance


Found = Mapping[int, Sequence[float]]  # by raw column


@dataclass(frozen=True)
class Codes:
    """The values that count as missing cells."""

    found: Found = field(default_factory=dict)
    declared: tuple[str, ...] | None = None  # by the user; the reader applies these

    @classmethod
    def choose(
        cls,
        profile: DataProfile,
        options: PrepareOptions,
        on_event: OnEvent,
        targets: Collection[int] = (),
    ) -> Self:
        """The declared codes, or else those that cannot be values. Any others get a hint.

        A high value of one of the `targets` may be just what is to be predicted, so it stays.
        """
        if options.na is not None or options.scale == "none":
            return cls({}, options.na)
        ends, names = profile.extremes, profile.dataset.columns  # a rare code may not be sampled
        suspects = np.flatnonzero(np.isin(ends, [*CODES, REFUSAL]).any(axis=0)).tolist()
        sure, doubtful = classified_codes(
            {index: np.unique([*profile.values(index), *ends[:, index]]) for index in suspects},
            given_periods(profile, options),
            n_features=len(names),
        )
        spared = suspects if profile.dataset.is_image else targets  # 99 is a shade like any other
        sure, doubtful = _spare_positive_codes(sure, doubtful, spared)
        if sure and options.missing == "error":
            problem = f"These look like codes for a missing cell: {listed_codes(sure, names)}."
            raise FcmError(problem, "Pass `missing=drop`, or keep them with `na=none`.")
        if sure:
            problem = read_as_missing(
                profile.dataset.rows.reduce(partial(_count, sure)), sure, names
            )
            on_event(WarningEvent(problem, "`na=none` keeps them."))
        if doubtful:
            text = f"{listed_codes(doubtful, names)}: kept as typed, but may stand for no answer"
            codes = sorted(
                {code for found in (*sure.values(), *doubtful.values()) for code in found}
            )
            on_event(Choice("hint", text, f"na={','.join(f'{code:.12g}' for code in codes)}"))
        return cls(sure)

    def apply(self, raw: Floats) -> Floats:
        """The rows with NaN for each code."""
        if not self.found:
            return raw
        raw = raw.copy(order="F")
        for index, codes in self.found.items():
            raw[np.isin(raw[:, index], codes), index] = np.nan
        return raw

    def of_columns(self, columns: Sequence[int]) -> Self:
        """For rows that have only these columns."""
        found = {at: self.found[index] for at, index in enumerate(columns) if index in self.found}
        return replace(self, found=found)

    def stored(self, names: Sequence[str]) -> list[dict[str, object]]:
        """An entry of a model file for each column that has codes."""
        return [
            {"step": "codes", "column": names[index], "values": codes}
            for index, codes in self.found.items()
        ]

    @classmethod
    def parse(cls, model: Fields, entries: list[Fields], indices: Mapping[str, int]) -> Self:
        """From those entries, and the model's `na`."""
        found = {stored_column(e, indices): e.array("values", None).tolist() for e in entries}
        return cls(found, model.texts("na") if model.has("na") else None)


def classified_codes(
    columns: Mapping[int, Floats],
    periods: Mapping[int, float],
    known: Sequence[float] = (),
    n_features: int = 0,
) -> tuple[Found, Found]:
    """The codes that cannot be values, and those that could, from each column's distinct values.

    `known` are the codes of the table's other columns, once for each. `n_features` counts
    all its columns.
    """
    judged = {index: _suspects(values, periods.get(index)) for index, values in columns.items()}
    far = {index: codes for index, (codes, _) in judged.items()}
    on_scales = {index for index, (_, is_bounded) in judged.items() if is_bounded}
    # That 99 is a code in the answers says nothing about the price beside them.
    n_columns = Counter(code for index in far.keys() - on_scales for code in far[index])
    n_columns.update(code for code in known if code < 0)
    several = max(SEVERAL_COLUMNS, SHARE_OF_COLUMNS * n_features)
    sure: dict[int, list[float]] = {}
    doubtful: dict[int, list[float]] = {}
    for index, values in columns.items():
        for code in far[index]:
            # -999 beside 999 may be a real amount, such as a refund.
            is_no_refund = code <= -999 and -code not in values
            is_sure = index in on_scales or n_columns[code] >= several or is_no_refund
            (sure if is_sure else doubtful).setdefault(index, []).append(code)
        rest = np.setdiff1d(values, far[index])
        if len(rest) > 2 and rest[0] == REFUSAL and rest[-1] > 1 and not (rest % 1).any():
            doubtful.setdefault(index, []).append(REFUSAL)
    return sure, doubtful


def negative_codes(columns: Iterable[Floats]) -> Found:
    """The sure codes below 0, for columns in which 99 is a value like any other."""
    distinct = {at: np.unique(present(each)) for at, each in enumerate(columns) if (each < 0).any()}
    sure = classified_codes(distinct, {})[0]
    return _spare_positive_codes(sure, {}, sure)[0]


def _spare_positive_codes(
    sure: Found, doubtful: Found, columns: Collection[int]
) -> tuple[Found, Found]:
    """Move the positive codes of these `columns` from the sure ones to the doubtful ones."""
    kept, hinted = {}, dict(doubtful)
    for index, codes in sure.items():
        spared = [code for code in codes if code > 0 and index in columns]
        if spared:
            hinted[index] = [*hinted.get(index, ()), *spared]
        if len(spared) < len(codes):
            kept[index] = [code for code in codes if code not in spared]
    return kept, hinted


def _suspects(values: Floats, period: float | None) -> tuple[list[float], bool]:
    """A column's far codes, and whether its other values have bounds that rule them out."""
    if period and np.isin(beyond := values[np.abs(values) > period], CODES).all():
        return beyond.tolist(), True
    far = _far_codes(values)
    return far, _is_a_scale(np.setdiff1d(values, far))


def _far_codes(values: Floats) -> list[float]:
    """The usual codes that lie far outside the rest of a column."""
    is_code = np.isin(values, CODES)
    codes, rest = values[is_code], values[~is_code]
    if not len(rest):
        return []
    low, high = rest[0], rest[-1]
    margin = FAR_WIDTHS * (high - low) or np.inf
    is_far = (codes < low - margin) | (codes > high + margin) | ((codes <= -99) & (low >= 0))
    if high > low:
        is_far |= (codes <= LONG_CODE) & (codes < low - (high - low) / 2)
    found: list[float] = codes[is_far].tolist()
    return found


def _is_a_scale(values: Floats) -> bool:
    """Is this a rating scale: small whole numbers from 1 or below, with at most one left out?"""
    if len(values) < 2 or (values % 1).any():
        return False
    is_small = values[0] <= 1 and np.abs(values).max() <= LONGEST_SCALE
    return bool(is_small and len(values) >= np.ptp(values))


def read_as_missing(n_cells: int, found: Found, names: Sequence[str]) -> str:
    """The warning that these codes were taken for missing cells."""
    cells = counted(n_cells, "cell")
    return f"Read {cells} as missing, for a code of no answer: {listed_codes(found, names)}."


def _count(found: Found, points: Points) -> int:
    return sum(int(np.isin(points.values[:, at], codes).sum()) for at, codes in found.items())


def listed_codes(found: Found, names: Sequence[str]) -> str:
    """Such as "98 and 99 in a, b; -999 in c"."""
    columns: dict[str, list[str]] = {}
    for index, codes in found.items():
        columns.setdefault(" and ".join(f"{code:.12g}" for code in codes), []).append(names[index])
    return "; ".join(f"{codes} in {listed(its, 5)}" for codes, its in columns.items())
