"""Finding row counters that leak a target. Other counters may be real inputs, such as a dose."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from fcm_cli.core.arrays import Floats
from fcm_cli.core.data.names import words_of
from fcm_cli.core.stats.quantiles import present
from fcm_cli.io.tables.cells import BadCell, level_numbers
from fcm_cli.io.tables.census import FEW_VALUES
from fcm_cli.io.tables.table import Table

COUNTER = re.compile(r"obs|observation|case|record|entry|seq|sequence|counter|sample|run|order")


def gives_away(table: Table, counter: str, targets: Sequence[str]) -> bool:
    """Is it named as a counter, or were the rows numbered after they were sorted by a target?"""
    if COUNTER.fullmatch(words_of(counter)):
        return True
    with suppress(BadCell):
        order = np.argsort(table.numbers.parse(table.head.column(counter)), kind="stable")
        return any(_is_sorted(present(_values(table, name)[order])) for name in targets)
    return False


def _values(table: Table, name: str) -> Floats:
    cells = table.head.column(name)
    if table.holds_numbers(name):
        return table.numbers.parse(cells)
    return level_numbers(cells, table.numbers.missing)[0]


def _is_sorted(values: Floats) -> bool:
    """In order; or, for a few values, in runs that are far longer than chance would give."""
    steps, shares = np.diff(values), np.unique(values, return_counts=True)[1] / max(len(values), 1)
    if (steps >= 0).all() or (steps <= 0).all():
        return True
    changes_by_chance = len(steps) * (1 - shares @ shares)
    return len(shares) <= FEW_VALUES and bool(np.count_nonzero(steps) < changes_by_chance / 4)
