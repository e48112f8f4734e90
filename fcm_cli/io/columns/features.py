"""Features: the numbers and categories that rows are compared by, and where a table has them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow.compute as pc

from fcm_cli.core.data.levels import Order, level_number
from fcm_cli.core.data.names import match_names
from fcm_cli.core.data.reading import Answer, Reading
from fcm_cli.core.errors import FcmError
from fcm_cli.core.limits import MAX_COLUMNS
from fcm_cli.core.prepare.encoding import Encoding
from fcm_cli.io.tables.batch import is_list
from fcm_cli.io.tables.cells import is_number
from fcm_cli.io.tables.table import Table


@dataclass(frozen=True)
class Feature:
    """A column, or one element of a column of lists, and how its cells become numbers."""

    name: str
    column: str = ""  # as the table spells it, once the feature has been found there
    element: int = 0
    length: int = 0  # of the lists; 0 for a plain column
    is_category: bool = False
    na_is_level: bool = False  # and not a missing cell
    order: Order = ()  # its levels from the lowest, if it is read as their ranks
    percent: float | None = None  # what 100% is read as: 100 in text, and 1 in a sheet
    answer: Answer | None = None

    @property
    def source(self) -> str:
        """The name under which a table has it."""
        return self.answer.column if self.answer else self.name

    @property
    def has_levels(self) -> bool:
        """Are its cells read as text?"""
        return self.is_category or bool(self.order)

    @property
    def is_numeric(self) -> bool:
        """Are its cells read as plain numbers?"""
        return not (self.has_levels or self.answer)


@dataclass(frozen=True)
class Selection:
    """The features of a table, its weights, and the columns that were passed over."""

    features: Sequence[Feature]
    weights: str | None = None
    skipped: dict[str, str] = field(default_factory=dict)  # each column's reason
    named: Sequence[str] = ()  # the features that the user asked for

    @property
    def names(self) -> tuple[str, ...]:
        """Of the features."""
        return tuple(each.name for each in self.features)

    @property
    def reading(self) -> Reading:
        """What a model keeps of the features, beside their encoding."""
        return Reading(
            {each.name: each.percent for each in self.features if each.percent},
            {each.name: each.answer for each in self.features if each.answer},
        )


def features_in(table: Table) -> dict[str, Feature]:
    """What could be a feature, by name. A list column `v` gives `v_0`, `v_1` and so on."""
    features: dict[str, Feature] = {}
    for column in table.names:
        kind, length = table.columns[column].dtype, 0
        if is_list(kind) and is_number(kind.value_type):
            lengths = pc.list_value_length(table.head.column(column)).drop_null()
            length = pc.mode(lengths)[0]["mode"].as_py() if len(lengths) else 0
        if len(features) + length > MAX_COLUMNS:
            raise FcmError(f"{table.name}: '{column}' passes the limit of {MAX_COLUMNS:,} columns.")
        for element in range(length):
            name = f"{column}_{element}"
            if name in table.columns:
                name = f"{column}[{element}]"
            features[name] = Feature(name, column, element, length)
        if not length:
            features[column] = Feature(column, column, percent=table.percents.get(column))
    return features


def features_of(encoding: Encoding, reading: Reading) -> list[Feature]:
    """Those of a model, to be read as they were in training."""
    orders, percents, answers = encoding.orders, reading.percents, reading.answers
    features = [
        Feature(n, order=orders.get(n, ()), percent=percents.get(n), answer=answers.get(n))
        for n in encoding.columns
    ]
    for index, category in encoding.categories.items():
        knows_na = category.indicator_of(np.array([level_number("NA")]))[0] >= 0
        features[index] = replace(features[index], is_category=True, na_is_level=knows_na)
    return features


def find_features(table: Table, wanted: Sequence[Feature]) -> list[Feature]:
    """The same features with their places in this table, which is refused if it lacks one."""
    known = features_in(table)
    if is_earlier_result(table):  # in which a feature called `distance` has been renamed
        known |= {n: known[f"{n}_input"] for n in known if f"{n}_input" in known}
    sources = list(dict.fromkeys(each.source for each in wanted))
    names = dict(zip(sources, match_names(sources, list(known), table.name), strict=True))
    found = [known[names[each.source]] for each in wanted]
    return [
        replace(
            feature,
            column=own.column,
            element=own.element,
            length=own.length,
            percent=feature.percent or own.percent,
        )
        for feature, own in zip(wanted, found, strict=True)
    ]


def is_earlier_result(table: Table) -> bool:
    """Does the table have the columns that fcm adds to a memberships table?"""
    return {"cluster", "membership", "u_0"} <= table.columns.keys()
