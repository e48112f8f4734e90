"""Rules as IF/THEN sentences, in the data's units."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from fcm_cli.core.arrays import Floats
from fcm_cli.core.errors import counted
from fcm_cli.core.prepare.steps.transforms import Transform
from fcm_cli.core.rules.table.conditions import Condition
from fcm_cli.core.rules.table.predictor import Predictor
from fcm_cli.report.words import figure, percent

LEVELS_SHOWN = 8


def rule_figures(model: Predictor) -> list[dict[str, object]]:
    """What `rules show --json` writes, in the order of `rule_lines`."""
    names = model.targets.classes or model.targets.encoding.columns
    return [
        {
            "rule": index + 1,
            "share": model.shares[index],
            "then": dict(zip(names, _then(model, index), strict=True)),
            "conditions": [
                each.stored(model.inputs.encoding.columns) for each in model.conditions[index]
            ],
        }
        for index in _by_share(model)
    ]


def rule_lines(model: Predictor) -> Iterator[str]:
    """The lines of `rules show`: a heading, then each rule, from the one with the most rows."""
    count = len(model.shares)
    yield f"{counted(count, 'rule')} for {', '.join(model.targets.encoding.columns)}."
    if count > 1:
        yield from _legend(model)
    for index in _by_share(model):
        yield ""
        yield from _rule(model, index)


def _by_share(model: Predictor) -> list[int]:
    return [int(index) for index in np.argsort(-model.shares, kind="stable")]


def _legend(model: Predictor) -> Iterator[str]:
    if model.baseline is None:
        yield "A limit is where a rule's fit falls to 37%. Its own rows may lie outside it."
    else:
        yield "A rule's rows are those that it fits best. Over 80% of them meet its whole IF part."
    parts = "THEN parts" if model.is_readable or model.means is None else "OUT formulas"
    yield f"A prediction is the mean of the {parts}, weighted by how well each rule fits the row."


def _rule(model: Predictor, index: int) -> Iterator[str]:
    has_rows, is_alone = model.means is not None and model.shares[index] > 0, len(model.shares) == 1
    own = "" if model.means is None else _outcome(model, model.means[index])
    aside = f", where {own}" if has_rows and (model.is_readable or is_alone) else ""
    yield f"Rule {index + 1} ({percent(model.shares[index])} of the training rows{aside})"
    texts = [condition_text(model, each) for each in model.conditions[index]]
    texts = texts or ["always" if is_alone else "no other rule fits better"]
    yield from _part("IF", [[text] for text in texts])
    if model.is_readable:
        yield from _part("THEN", [[_outcome(model, _then(model, index))]])
    elif is_alone or model.means is None:
        yield from _part("THEN", _outputs(model, index))
    else:
        if has_rows:
            yield from _part("THEN", [[f"{own}, on average"]])
        yield from _part("OUT", _outputs(model, index))


def _part(word: str, clauses: Iterable[list[str]]) -> Iterator[str]:
    for index, (first, *terms) in enumerate(clauses):
        yield f"  {'AND' if index else word:<4} {first}"
        yield from (" " * 9 + term for term in terms)


def _then(model: Predictor, index: int) -> Floats:
    """A readable rule's output. Other outputs mean little alone, so give their rows' mean."""
    if model.is_readable or model.means is None or not model.shares[index]:
        return np.asarray(model.targets.decode(model.rules.values[[index]])[0][0])
    return np.asarray(model.means[index])


def _outcome(model: Predictor, values: Floats) -> str:
    names, classes = model.targets.encoding.columns, model.targets.classes
    if classes:
        order = [at for at in np.argsort(-values) if values[at] >= min(0.05, values.max())]
        return f"{names[0]} is {', '.join(f'{classes[at]} {percent(values[at])}' for at in order)}"
    if model.targets.calibration:
        return f"{names[0]} is 1 in {percent(values[0])}"
    assert model.means is not None
    spreads = np.maximum(np.ptp(model.means[model.shares > 0], axis=0), np.abs(values) / 100)
    outcomes = zip(names, values, spreads, strict=True)
    return ", ".join(f"{name} = {figure(x, spread, 3)}" for name, x, spread in outcomes)


def _outputs(model: Predictor, index: int) -> Iterator[list[str]]:
    rules, targets = model.rules, model.targets
    if not targets.calibration:
        for at, name in enumerate(rules.targets):
            yield _formula(model, index, at, _spelled(name, targets.encoding.transforms.get(at)))
        return
    # Of two classes, one score is the other's mirror.
    for at in range(len(rules.targets)) if len(rules.targets) > 2 else [len(rules.targets) - 1]:
        yield _formula(model, index, at, f"score of {rules.targets[at]}")


def _formula(model: Predictor, index: int, target: int, name: str) -> list[str]:
    """One output's formula as lines: its constant, then the terms that move the output most."""
    rules, encoding = model.rules, model.inputs.encoding
    ranges, slopes = rules.high - rules.low, rules.slopes[index, target]
    centers, value, terms = rules.premises.centers[index], rules.values[index, target], []
    for at in np.argsort(-np.abs(slopes) * ranges, kind="stable")[: np.count_nonzero(slopes)]:
        column = int(encoding.groups[model.inputs.kept][at])
        own = encoding.columns[column]
        factor = f"{'-' if slopes[at] < 0 else '+'} {figure(abs(slopes[at]), abs(slopes[at]), 4)}"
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


def condition_text(model: Predictor, condition: Condition) -> str:
    """Such as "age is low (up to 44)" or "plan is not basic"."""
    if condition.levels == ():
        return f"{model.inputs.encoding.columns[condition.column]} is missing"
    text = _values_text(model, condition)
    return f"{text}, or missing" if condition.missing else text


def _values_text(model: Predictor, condition: Condition) -> str:
    encoding = model.inputs.encoding
    name = encoding.columns[condition.column]
    if (levels := condition.levels) is not None:
        category = encoding.categories[condition.column]
        others = [level for level in (*category.levels, *category.rare) if level not in levels]
        if len(levels) > 2 and 0 < len(others) < len(levels):
            return f"{name} is not {_either(others)}"
        return f"{name} is {_either(levels)}"
    low, high = (None if x is None else f"{x:z,.12g}" for x in (condition.low, condition.high))
    if low is None:
        span = f"up to {high}"
    elif high is None:
        span = f"from {low} up"
    else:
        span = low if low == high else f"from {low} to {high}"
    return f"{name} is {condition.word} ({span})" if condition.word else f"{name} is {span}"


def _either(levels: Sequence[str]) -> str:
    shown = list(levels[:LEVELS_SHOWN])
    if len(levels) > LEVELS_SHOWN:
        shown.append(counted(len(levels) - LEVELS_SHOWN, "other"))
    return " or ".join(shown)
