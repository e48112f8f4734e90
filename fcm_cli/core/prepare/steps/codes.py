"""No-answer codes, such as 99 on a scale of 1 to 5, or −999 among lengths."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from fcm_cli.core.arrays import Floats
from fcm_cli.core.errors import FcmError, listed
from fcm_cli.core.events import Choice, Listener
from fcm_cli.core.fields import Fields
from fcm_cli.core.prepare.steps.step import stored_column
from fcm_cli.core.prepare.survey import Survey
from fcm_cli.core.settings import PrepareSettings

_NINES = [10.0**digits - 1 for digits in range(2, 11)]
POSITIVE = [*_NINES, *(n - 1 for n in _NINES), *(n - 2 for n in _NINES), 77, 88, 777, 888, 8888]
POSITIVE += [99.9, 999.9, 9999.9, 99.99, 999.99]
CODES = np.array([*POSITIVE, *np.negative(POSITIVE), -9, -999.25, -32767, -32768])

# Set by hand, so that 99 is a code beside 1 to 20, but not among ages or a few prices.
FAR_RANGES = 3
LEAST_VALUES = 4
SHORT_SCALE = 4


@dataclass(frozen=True)
class Codes:
    """The values that count as missing cells."""

    found: Mapping[int, Sequence[float]] = field(default_factory=dict)  # by raw column
    declared: tuple[str, ...] | None = None  # by the user; the reader applies these

    @classmethod
    def choose(cls, survey: Survey, settings: PrepareSettings, listen: Listener) -> Self:
        """The declared codes, or else those that the columns show."""
        if settings.na is not None or settings.scale == "none":
            return cls({}, settings.na)
        ends, found = survey.extremes, {}  # a rare code may not be in the sample
        for index in np.flatnonzero(np.isin(ends, CODES).any(axis=0)).tolist():
            if codes := missing_codes(np.append(survey.values(index), ends[:, index])):
                found[index] = codes
        texts = [
            f"{' and '.join(f'{code:.12g}' for code in codes)} in {survey.dataset.columns[index]}"
            for index, codes in found.items()
        ]
        if texts and settings.missing == "error":
            problem = f"These look like codes for a missing cell: {listed(texts)}."
            raise FcmError(problem, "Pass `missing=drop`, or keep them with `na=none`.")
        if texts:
            listen(Choice("missing", f"{listed(texts)}, as codes for no answer", "na"))
        return cls(found)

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
    def parse(cls, model: Fields, entries: list[Fields], places: Mapping[str, int]) -> Self:
        """From those entries, and the model's `na`."""
        found = {stored_column(e, places): e.array("values", None).tolist() for e in entries}
        return cls(found, model.texts("na") if model.has("na") else None)


def missing_codes(values: Floats) -> list[float]:
    """The usual codes that lie far outside the rest of a column."""
    is_code = np.isin(values, CODES)
    rest = np.unique(values[~is_code])
    if not is_code.any() or not len(rest):
        return []
    candidates, low, high = np.unique(values[is_code]), rest[0], rest[-1]
    is_far = (candidates <= -99) & (low >= 0)
    if len(rest) >= LEAST_VALUES or 0 < high - low <= SHORT_SCALE:
        margin = FAR_RANGES * (high - low)
        is_far |= (candidates < low - margin) | (candidates > high + margin)
    found: list[float] = candidates[is_far].tolist()
    return found
