"""Rules as IF/THEN sentences, in the data's units."""

from collections.abc import Iterator

import numpy as np

from fcm_cli.core.errors import counted
from fcm_cli.core.rules.model import Rules
from fcm_cli.report.words import figure, percent

LEVELS = ("very low", "low", "medium", "high", "very high")
INDIFFERENT = 0.05  # an input whose term changes by less over its whole range decides nothing


def rule_lines(rules: Rules) -> Iterator[str]:
    count = len(rules.premises)
    yield f"{counted(count, 'rule')} for {', '.join(rules.targets)}."
    if count > 1:
        yield "A prediction blends them by how well each IF fits. At c ± w, the fit is 37%."
    for index in range(count):
        yield ""
        yield f"Rule {index + 1} ({percent(rules.shares[index])} of the training rows)"
        conditions = list(_conditions(rules, index)) if count > 1 else []
        for place, condition in enumerate(conditions or ["always"]):
            yield f"  {'AND' if place else 'IF':<4} {condition}"
        for target in range(len(rules.targets)):
            first, *terms = _conclusion(rules, index, target)
            yield f"  {'AND' if target else 'THEN':<4} {first}"
            yield from (" " * (8 + len(rules.targets[target])) + term for term in terms)


def _conditions(rules: Rules, index: int) -> Iterator[str]:
    premises, ranges = rules.premises, rules.high - rules.low
    costs = premises.terms(np.array([rules.low, rules.high]))[2][index].max(axis=1)
    for column, name in enumerate(rules.inputs):
        if costs[column] >= INDIFFERENT:
            center, width = premises.centers[index, column], premises.widths[index, column]
            place = (center - rules.low[column]) / ranges[column]
            level = LEVELS[int(np.clip(place * len(LEVELS), 0, len(LEVELS) - 1))]
            about = f"{figure(center, ranges[column], 4)} ± {figure(width, width, 3)}"
            yield f"{name} is {level} ({about})"


def _conclusion(rules: Rules, index: int, target: int) -> Iterator[str]:
    ranges, slopes = rules.high - rules.low, rules.slopes[index, target]
    swing = np.ptp(rules.values[:, target]) + np.abs(slopes) @ ranges
    yield f"{rules.targets[target]} = {figure(rules.values[index, target], swing, 5)}"
    for name, slope, center, extent in zip(
        rules.inputs, slopes, rules.premises.centers[index], ranges, strict=True
    ):
        if slope:
            shift = f"{'+' if center < 0 else '-'} {figure(abs(center), extent, 4)}"
            yield f"{'-' if slope < 0 else '+'} {abs(slope):.4g} * ({name} {shift})"
