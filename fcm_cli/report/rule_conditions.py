"""The IF part of a rule, in words."""

from collections.abc import Sequence

from fcm_cli.core.errors import counted
from fcm_cli.core.rules.table.conditions import Condition
from fcm_cli.core.rules.table.predictor import Predictor

LEVELS_SHOWN = 8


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
