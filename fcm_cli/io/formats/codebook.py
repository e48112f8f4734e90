"""What the labels in a survey's file make of a column of codes: a scale, a category or a number."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from fcm_cli.core.errors import listed
from fcm_cli.core.events import Choice

Labels = Mapping[Any, str]  # by code

NO_ANSWER = re.compile(
    r"(?i)(do(n.?t| not) know|refus(ed|al)( to answer)?|no answer|missing|inapplicable|n/a|dk/\w+|"
    r"not (answered|asked|applicable|stated)|prefer not to \w+)( ?[/,(].*| or .*)?"
)
OF_A_SCALE = re.compile(
    r"(?i)agree|satisf|likely|important|\b(never|always|often|very|not at all|poor|low|high)\b"
)
LONGEST_SCALE = 11  # from 0 to 10


@dataclass(frozen=True)
class Codebook:
    """By column: its question, the labels of its codes, and SPSS's level of measurement."""

    questions: Mapping[str, str | None]
    labels: Mapping[str, Labels] = field(default_factory=dict)
    measures: Mapping[str, str] = field(default_factory=dict)

    def decoded(self, frame: pd.DataFrame, keeps_codes: bool) -> tuple[pd.DataFrame, list[Choice]]:
        """The frame with its labels applied, and what the user is told of that."""
        answers = {
            name: _told_apart(own if keeps_codes else _answers_among(own, frame[name]))
            for name, own in self.labels.items()
        }
        uses = Counter(tuple(own.items()) for own in answers.values())
        columns, blanked = {}, set[str]()
        for name, own in answers.items():
            codes, labels = frame[name], self.labels[name]
            is_blank = codes.isin(labels.keys() - own.keys())
            blanked |= {f"'{labels[code]}' in {name}" for code in codes[is_blank].unique()}
            columns[name] = codes = codes.mask(is_blank) if is_blank.any() else codes
            if self.measures.get(name) != "scale" and codes.dropna().isin(own).all():
                is_scale = self._is_scale(name, own, uses[tuple(own.items())] > 1)
                levels = list(own.values())
                columns[name] = pd.Series(pd.Categorical(codes.map(own), levels, is_scale))
        choices = [Choice("missing", listed(sorted(blanked)), "na=none")]
        return frame.assign(**columns), choices if blanked else []

    def _is_scale(self, name: str, labels: Labels, is_shared: bool) -> bool:
        """Stata cannot declare one, and SPSS calls a column nominal until it is told otherwise."""
        if (measure := self.measures.get(name)) == "ordinal":
            return True
        ends = list(labels.values())[:: max(len(labels) - 1, 1)]
        has_its_words = all(map(OF_A_SCALE.search, ends))
        return len(labels) <= LONGEST_SCALE and (
            has_its_words or (is_shared and measure != "nominal")
        )


def _answers_among(labels: Labels, codes: "pd.Series[Any]") -> Labels:
    """Without the codes that stand for no answer: by their words, or their sign."""
    answers = {code: text for code, text in labels.items() if not NO_ANSWER.fullmatch(text.strip())}
    if not answers or not pd.api.types.is_numeric_dtype(codes):
        return answers
    low, high = min(answers), max(answers)
    is_around_zero = low == -high or (0 in answers and -low < high)  # as a scale from -1 to 2 is
    if is_around_zero or ((codes < 0) & ~codes.isin(labels)).any():
        return answers
    return {code: text for code, text in answers.items() if code >= 0}


def _told_apart(labels: Labels) -> Labels:
    """In order. Two codes with one label stay two, as in "Smith (7)"."""
    uses = Counter(labels.values())
    return {
        code: text if uses[text] == 1 else f"{text} ({str(code).removesuffix('.0')})"
        for code, text in sorted(labels.items())
    }
