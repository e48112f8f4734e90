"""The IF part of a rule, in words."""

import numpy as np

from fcm_cli.core.arrays import Floats, Ints
from fcm_cli.core.rules.premises import Premises
from fcm_cli.core.rules.table.predictor import Predictor
from fcm_cli.report.words import figure, percent

LEVELS = ("very low", "low", "medium", "high", "very high")
INDIFFERENT = 0.05  # a condition whose fit changes by less over its whole range decides nothing


def conditions(model: Predictor, rule: int) -> list[str]:
    """A rule's conditions in words, most selective first, less those that any value meets."""
    encoding, found = model.inputs.encoding, []
    owners = encoding.groups[model.inputs.kept]
    for column in np.unique(owners).tolist():
        describe = _of_category if column in encoding.categories else _of_number
        fits, text = describe(model, rule, column, np.flatnonzero(owners == column))
        if np.ptp(fits) >= INDIFFERENT * fits.max():
            found.append((-np.std(fits / fits.max()), f"{encoding.columns[column]} is {text}"))
    return [text for _, text in sorted(found)]


def _fits(model: Predictor, rule: int, terms: Ints, values: Floats) -> Floats:
    whole = model.rules.premises
    at = np.ix_(np.array([rule]), terms)
    part = Premises(whole.centers[at], whole.widths[at], whole.exponents[[rule]])
    fits: Floats = np.exp(-np.minimum(part.terms(values)[2][0].sum(axis=0), 500))
    return fits


def _of_number(model: Predictor, rule: int, column: int, terms: Ints) -> tuple[Floats, str]:
    rules, [at] = model.rules, terms
    center, width = rules.premises.centers[rule, at], rules.premises.widths[rule, at]
    low, high, edges = rules.low[at], rules.high[at], model.quintiles[:, at]
    fits = _fits(model, rule, terms, np.r_[low, edges, high][:, None])
    if not np.diff(edges).all():  # as in a 0/1 column, or one of mostly zeros
        edges = np.linspace(low, high, len(LEVELS) + 1)[1:-1]
    place = int(np.searchsorted(edges, center))

    marks = np.array([center, max(center - width, low), min(center + width, high)])
    transform = model.inputs.encoding.transforms.get(column)
    marks = transform.undo(marks) if transform else marks
    best, start, end = (figure(mark, abs(marks[2] - marks[1]), 3) for mark in marks)
    span = {
        (True, True): f", from {start} to {end}",
        (True, False): f", from {start} up",
        (False, True): f", up to {end}",
        (False, False): f", and {percent(fits.min())} at worst",
    }[bool(center - width > low), bool(center + width < high)]
    return np.append(fits, 1), f"{LEVELS[place]} (best at {best}{span})"


def _of_category(model: Predictor, rule: int, column: int, terms: Ints) -> tuple[Floats, str]:
    encoding = model.inputs.encoding
    names, kept = (
        encoding.categories[column].names,
        model.inputs.kept[encoding.level_columns(column)],
    )
    fits = _fits(model, rule, terms, np.eye(len(names))[:, kept])
    order, good = np.argsort(-fits, kind="stable"), fits >= fits.max() / 2
    if good.all():
        text = f"any, and best {names[order[0]]}"
    elif good.sum() > max(2, len(names) / 2):
        text = "not " + " or ".join(names[at] for at in order if not good[at])
    else:
        text = " or ".join(names[at] for at in order if good[at])
    partly = [f"{names[at]} {fits[at]:.0%}" for at in order if 0.005 < fits[at] < 0.95]
    return fits, f"{text} (fit: {', '.join(partly)})" if partly else text
