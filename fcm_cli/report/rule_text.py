"""Rules as IF/THEN sentences, in the data's units."""

from collections.abc import Iterator

import numpy as np

from fcm_cli.core.arrays import Floats
from fcm_cli.core.errors import counted
from fcm_cli.core.prepare.steps.transforms import Transform
from fcm_cli.core.rules.table.predictor import Predictor
from fcm_cli.report.rule_conditions import conditions
from fcm_cli.report.words import figure, percent


def rule_lines(model: Predictor) -> Iterator[str]:
    """The lines of `rules show`: a heading, then each rule, from the one with the most rows."""
    count = len(model.shares)
    yield f"{counted(count, 'rule')} for {', '.join(model.targets.encoding.columns)}."
    if count > 1:
        yield "A prediction blends them by each IF's fit. The fit falls to 37% at a limit."
    for index in np.argsort(-model.shares, kind="stable").tolist():
        yield ""
        yield f"Rule {index + 1} ({_coverage(model, index)})"
        for place, condition in enumerate((count > 1 and conditions(model, index)) or ["always"]):
            yield f"  {'AND' if place else 'IF':<4} {condition}"
        for place, (first, *terms) in enumerate(_conclusions(model, index)):
            yield f"  {'AND' if place else 'THEN':<4} {first}"
            yield from (" " * 9 + term for term in terms)


def _coverage(model: Predictor, index: int) -> str:
    text = f"{percent(model.shares[index])} of the training rows"
    if model.means is None or not model.shares[index]:
        return text
    means, names = model.means[index], model.targets.encoding.columns
    if model.targets.classes:
        return f"{text}; {_likeliest(model, means)}"
    spreads = np.maximum(np.ptp(model.means, axis=0), np.abs(means) / 100)
    outcomes = zip(names, means, spreads, strict=True)
    return f"{text}; " + ", ".join(f"mean {name} {figure(x, s, 3)}" for name, x, s in outcomes)


def _likeliest(model: Predictor, shares: Floats) -> str:
    order = [at for at in np.argsort(-shares) if shares[at] >= min(0.05, shares.max())]
    return ", ".join(f"{model.targets.classes[at]} {percent(shares[at])}" for at in order)


def _conclusions(model: Predictor, index: int) -> Iterator[list[str]]:
    rules, targets = model.rules, model.targets
    if not targets.calibration:
        for at, name in enumerate(rules.targets):
            yield _formula(model, index, at, _spelled(name, targets.encoding.transforms.get(at)))
        return
    name, chances = targets.encoding.columns[0], targets.decode(rules.values[[index]])[0][0]
    outcome = _likeliest(model, chances) if targets.classes else f"1 {percent(chances[0])}"
    if not rules.slopes[index].any():
        yield [f"{name} is {outcome}"]
        return
    # Of two classes, one score is the other's mirror.
    for at in range(len(rules.targets)) if len(rules.targets) > 2 else [len(rules.targets) - 1]:
        yield _formula(model, index, at, f"score of {rules.targets[at]}")


def _formula(model: Predictor, index: int, target: int, name: str) -> list[str]:
    """One THEN formula as lines: its constant, then the terms that move the output most."""
    rules, encoding = model.rules, model.inputs.encoding
    ranges, slopes = rules.high - rules.low, rules.slopes[index, target]
    centers, value, terms = rules.premises.centers[index], rules.values[index, target], []
    for at in np.argsort(-np.abs(slopes) * ranges, kind="stable")[: np.count_nonzero(slopes)]:
        column = int(encoding.groups[model.inputs.kept][at])
        own, factor = (
            encoding.columns[column],
            f"{'-' if slopes[at] < 0 else '+'} {figure(abs(slopes[at]), abs(slopes[at]), 4)}",
        )
        if column in encoding.categories:
            value -= slopes[at] * centers[at]
            terms.append(f"{factor} if {own} is {rules.inputs[at][len(own) + 1 :]}")
        else:
            shift = f"{'+' if centers[at] < 0 else '-'} {figure(abs(centers[at]), ranges[at], 4)}"
            terms.append(f"{factor} * ({_spelled(own, encoding.transforms.get(column))} {shift})")
    swing = np.ptp(rules.values[:, target]) + np.abs(slopes) @ ranges
    return [f"{name} = {figure(value, swing, 5 if terms else 4)}", *terms]


def _spelled(name: str, transform: Transform | None) -> str:
    return transform.formula(name) if transform else name
