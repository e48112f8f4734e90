"""Which text columns are ranked: by an order that was given, or by that of their own type."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from fcm_cli.core.data.levels import Order, level_number
from fcm_cli.core.errors import FcmError, listed
from fcm_cli.core.events import OnEvent, WarningEvent
from fcm_cli.core.limits import MAX_LEVELS
from fcm_cli.io.tables.cells import is_text, level_numbers
from fcm_cli.io.tables.table import Table

Levels = dict[float, str]  # each level's text, by its number

ADD_LEVELS = "Add each to `order`, or make it a missing cell with `na`."


@dataclass(frozen=True)
class Ranking:
    """The orders that a table's columns may follow."""

    orders: Sequence[Order] | None = None  # as the option: with none at all, nothing is ranked
    earlier: Mapping[str, Order] = field(default_factory=dict)  # by column, in a refit
    must_match: bool = True  # not for orders that a refit takes over
    spared: Collection[str] = ()  # those of a start's features that must stay as they are

    def orders_of(self, table: Table, names: Sequence[str], on_event: OnEvent) -> dict[str, Order]:
        """The order of each of these columns that has one. Of several that fit, the first wins."""
        if self.orders == ():
            return {}
        words = [name for name in names if name not in self.spared and _holds_words(table, name)]
        orders = [_as_read(table, order) for order in self.orders or ()]
        found, ranks = _levels_if_near(table, words, orders), {}
        for name in words:
            fitting = [
                each for each in orders if found.get(name) and not _strays(found[name], each)
            ]
            if order := next(iter(fitting), self.earlier.get(name)) or _own_order(table, name):
                ranks[name] = order
        for order in orders:
            strays = {
                name: _strays(levels, order)
                for name, levels in found.items()
                if _is_near(levels, order)
            }
            texts = [f"{n} also has {listed(own)}" for n, own in strays.items() if n not in ranks]
            if self.must_match and all(strays.values()):
                problem = f"No feature has only the levels {listed(order)}"
                if texts:
                    raise FcmError(f"{problem}: {'; '.join(texts)}.", ADD_LEVELS)
                raise FcmError(f"{problem}.", "Check `order`.")
            if texts:
                problem = f"Not ranked, for levels outside the order: {'; '.join(texts)}."
                on_event(WarningEvent(problem, ADD_LEVELS))
        return ranks


def _holds_words(table: Table, name: str) -> bool:
    if name not in table.columns:
        return False
    (n_numbers, n_filled), column = table.counts[name], table.columns[name]
    return column.is_category or (is_text(column.dtype) and (n_numbers < n_filled or not n_filled))


def _as_read(table: Table, levels: Sequence[str]) -> Order:
    """The levels as they would be read from cells: each once, and none that means missing."""
    cells = pa.chunked_array([levels], pa.string())
    numbers, texts = level_numbers(cells, table.numbers.missing)
    return tuple(texts[number] for number in dict.fromkeys(numbers.tolist()) if number in texts)


def _strays(levels: Levels, order: Order) -> list[str]:
    known = set(map(level_number, order))
    return sorted(f"'{text}'" for number, text in levels.items() if number not in known)


def _is_near(levels: Levels, order: Order) -> bool:
    """Are most of the levels in the order?"""
    return 2 * len(_strays(levels, order)) < len(levels)


def _levels_if_near(table: Table, names: list[str], orders: list[Order]) -> dict[str, Levels]:
    """Each column's levels in all rows. A column with too many to match an order is left out."""
    found: dict[str, Levels] = {name: {} for name in names if orders}
    most = 2 * max(map(len, orders), default=0)
    for batch in table.batches() if found else ():
        for name, levels in found.items():
            found[name] = level_numbers(batch.column(name), table.numbers.missing)[1] | levels
        if not (found := {name: each for name, each in found.items() if len(each) < most}):
            break
    return found


def _own_order(table: Table, name: str) -> Order:
    """That of an ordered categorical. A file's parts may each lack levels, but must agree."""
    orders = table.source.orders(table.head.indices[name])
    longest = max(orders, key=len, default=())
    for order in orders:
        levels = set(order)
        if order != tuple(level for level in longest if level in levels):
            return ()
    return _as_read(table, longest) if 0 < len(longest) <= MAX_LEVELS else ()
