"""Features: named numbers and categories, found in a table and drawn from its batches."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain, compress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fcm_cli.core.arrays import Bools, Floats, Ints
from fcm_cli.core.clustering.model import Model
from fcm_cli.core.data.levels import Order, level_number, ranks_of
from fcm_cli.core.data.names import match_names
from fcm_cli.core.data.rows import Notes, Points
from fcm_cli.core.errors import FcmError, listed
from fcm_cli.core.limits import MAX_COLUMNS, MIN_MAGNITUDE
from fcm_cli.core.prepare.steps.categories import Category
from fcm_cli.io.tables.advice import is_a_note, stray_words, word_advice
from fcm_cli.io.tables.batch import Batch, is_list
from fcm_cli.io.tables.cells import (
    ERRORS,
    MEND,
    UNDER_LIMIT,
    BadCell,
    NotANumber,
    NumberFormat,
    is_number,
    is_text,
    level_cells,
    level_numbers,
)
from fcm_cli.io.tables.census import Census
from fcm_cli.io.tables.na_level import na_is_a_level
from fcm_cli.io.tables.source import WIDE_COLUMNS, Origin
from fcm_cli.io.tables.table import Table

ONE_UNIT = "Convert the column to one currency or unit, or leave it out with `exclude`."


@dataclass(frozen=True)
class Field:
    """A column, or one element of a column of lists."""

    column: str
    element: int = 0
    length: int = 0  # of the lists; 0 for a plain column


def fields_of(table: Table) -> dict[str, Field]:
    """What could be a feature, by name. A list column `v` gives `v_0`, `v_1` and so on."""
    fields: dict[str, Field] = {}
    for column in table.names:
        kind, length = table.head.type_of(column), 0
        if is_list(kind) and is_number(kind.value_type):
            lengths = pc.list_value_length(table.head.column(column)).drop_null()
            length = pc.mode(lengths)[0]["mode"].as_py() if len(lengths) else 0
        if len(fields) + length > MAX_COLUMNS:
            raise FcmError(f"{table.name}: '{column}' passes the limit of {MAX_COLUMNS:,} columns.")
        for element in range(length):
            name = f"{column}_{element}"
            if name in table.columns:
                name = f"{column}[{element}]"
            fields[name] = Field(column, element, length)
        if not length:
            fields[column] = Field(column)
    return fields


def is_earlier_result(table: Table) -> bool:
    """Does the table have the columns that fcm adds to a memberships table?"""
    return {"cluster", "membership", "u_0"} <= set(table.names)


@dataclass(frozen=True)
class Features:
    """How to read the features from a batch. It holds no open file, so it can go to a worker."""

    names: tuple[str, ...]
    fields: tuple[Field, ...]
    weights: str | None
    missing: str
    numbers: NumberFormat
    origin: Origin
    skipping: str  # as the source advises it
    categories: tuple[int, ...] = ()  # by their index in `names`
    na_levels: frozenset[int] = frozenset()  # the categories in which `NA` is a level
    ranks: Mapping[int, Order] = field(default_factory=dict)  # by their index in `names`
    percents: Mapping[str, float] = field(default_factory=dict)  # what 100% is read as, by name
    factors: Mapping[int, float] = field(default_factory=dict)  # to a model's percent scale

    @classmethod
    def named(
        cls,
        table: Table,
        names: Sequence[str],
        missing: str,
        weights: str | None = None,
        categories: Iterable[int] = (),
        na: Sequence[str] | None = None,
        census: Census | None = None,
    ) -> "Features":
        """Find these features in a table, or refuse it. `na` adds codes for a missing cell.

        Where `categories` are a model's own, with their steps, `NA` is read as it was in training.
        """
        known = fields_of(table)
        if is_earlier_result(table):  # in which a feature called `distance` has been renamed
            known |= {n: known[f"{n}_input"] for n in known if f"{n}_input" in known}
        fields = tuple(known[name] for name in match_names(names, list(known), table.name))
        if weights is not None:
            [weights] = match_names([weights], table.names, table.name)
        # An image has dropped them already, by its stored values. These may be scaled.
        codes = () if table.is_image else (*table.numbers.na, *(na or ()))
        numbers = replace(table.numbers, na=codes)
        if isinstance(categories, Mapping):
            levels = frozenset(index for index, step in categories.items() if _knows_na(step))
        else:
            categories, census = tuple(categories), census or Census(table)
            words = {index: census[fields[index].column].words for index in categories}
            levels = frozenset(index for index in words if na_is_a_level(words[index]))
        shown = zip(names, (table.percents.get(each.column) for each in fields), strict=True)
        return cls(
            names=tuple(names),
            fields=fields,
            weights=weights,
            missing=missing,
            numbers=numbers,
            origin=table.source.origin,
            skipping=table.source.skipping,
            categories=tuple(categories),
            na_levels=levels,
            percents={name: whole for name, whole in shown if whole},
        )

    @classmethod
    def of_model(cls, table: Table, model: Model) -> "Features":
        """A model's features, with its categories and codes, and its weights if they are there."""
        categories, na = model.encoding.categories, model.preparation.codes.declared
        weights = model.weights if model.weights in table.names else None
        features = cls.named(table, model.columns, model.missing, weights, categories, na)
        return features.ranked(model.encoding.orders).in_percents(model.percents)

    def in_percents(self, percents: Mapping[str, float]) -> "Features":
        """A copy that reads percentages as a model did: 20.6% is 20.6 in text, 0.206 in a sheet."""
        wanted = {name: percents[name] for name in self.names if name in percents}
        factors = {
            index: wanted[name] / self.percents[name]
            for index, name in enumerate(self.names)
            if name in wanted and wanted[name] != self.percents.get(name, wanted[name])
        }
        return replace(self, percents={**self.percents, **wanted}, factors=factors)

    def ranked(self, orders: Mapping[str, Order]) -> "Features":
        """A copy that reads the features with these names as the ranks of their levels."""
        ranks = {index: orders[name] for index, name in enumerate(self.names) if name in orders}
        return replace(self, ranks=ranks)

    def values(self, batch: Batch) -> Floats:
        """The features (n, d), with NaN for a missing cell and a hash for a category's level."""
        return self.read(batch)[0]

    def as_table(self, batch: Batch, values: Floats, rows: Ints) -> list[pa.Array]:
        """A column for each feature, at these `rows`: its `values`, or the text of its levels."""
        columns = [pa.array(column, from_pandas=True) for column in values[rows].T]
        for index in (*self.categories, *self.ranks):
            cells = batch.column(self.fields[index].column).take(rows)
            columns[index] = level_cells(cells, self._missing_in(index))
        return columns

    def _missing_in(self, category: int) -> tuple[str, ...]:
        return self.numbers.missing_but_na if category in self.na_levels else self.numbers.missing

    def read(self, batch: Batch) -> tuple[Floats, Notes]:
        """As `values`, with what else the cells showed."""
        values = np.empty((len(batch), len(self.fields)), order="F")
        lists: dict[str, Floats] = {}
        level_names: dict[tuple[str, float], str] = {}
        signs: set[tuple[str, str]] = set()
        halved: dict[tuple[str, int], int] = {}
        for index in self._read_at_once(batch, values):
            field = self.fields[index]
            if index in self.categories:
                values[:, index], names = level_numbers(
                    batch.column(field.column), self._missing_in(index)
                )
                level_names |= {(self.names[index], number): text for number, text in names.items()}
            elif index in self.ranks:
                levels = level_numbers(batch.column(field.column), self.numbers.missing)[0]
                values[:, index] = ranks_of(levels, self.ranks[index])
            elif field.length:
                if field.column not in lists:
                    lists[field.column] = self._lists(batch, field)
                values[:, index] = lists[field.column][:, field.element]
            else:
                values[:, index], found = self._numbers(batch, field.column)
                if UNDER_LIMIT in found:
                    halved[field.column, batch.first] = int(found.pop(UNDER_LIMIT).sum())
                signs |= {(field.column, sign) for sign in found}
        for index, factor in self.factors.items():
            values[:, index] *= factor
        is_lacking = np.asarray(np.isnan(values).any(axis=0))
        if self.missing == "error" and is_lacking.any():
            row, index = np.argwhere(np.isnan(values))[0]
            bad = BadCell(row, "is missing (NaN)", "Fill it in, or pass `missing=drop`.")
            raise self._error(batch, self.fields[index].column, bad)
        return values, Notes(level_names, frozenset(signs), halved, self._errors(batch, is_lacking))

    def _errors(self, batch: Batch, is_lacking: Bools) -> dict[tuple[str, int], int]:
        """How many of the missing cells are a spreadsheet's errors, by column."""
        lacking = (each.column for each in compress(self.fields, is_lacking))
        if not (texts := [name for name in lacking if is_text(batch.type_of(name))]):
            return {}
        is_error = pc.is_in(batch.stacked(texts), pa.array(ERRORS)).to_numpy()
        counts = is_error.reshape(len(texts), -1).sum(axis=1).tolist()
        return {(name, batch.first): n for name, n in zip(texts, counts, strict=True) if n}

    def _read_at_once(self, batch: Batch, values: Floats) -> Iterable[int]:
        """Fill in a wide table's plain numbers in one step. Gives the features that are left."""
        numeric = self._numeric
        names = [self.fields[index].column for index in numeric]
        kinds = set(map(batch.type_of, names))
        is_alike = len(kinds) == 1 and (is_text(*kinds) or is_number(*kinds))
        if is_alike and len(batch.indices) > WIDE_COLUMNS:
            with suppress(BadCell):  # reading column by column will name it
                numbers, signs = self.numbers.parse_with_signs(batch.stacked(names))
                if not signs:
                    values[:, numeric] = numbers.reshape(len(numeric), -1).T
                    return sorted({*self.categories, *self.ranks})
        return range(len(self.fields))

    def weights_of(self, batch: Batch) -> Floats | None:
        """The rows' weights, if there are any. Labelling needs none, so bad ones are no error."""
        with suppress(BadCell, pa.ArrowException):
            if self.weights is not None:
                return self.numbers.parse(batch.column(self.weights))
        return None

    def points(self, batch: Batch) -> Points:
        """A batch's features with their weights and positions. An invalid weight is refused."""
        weights = None
        if self.weights is not None:
            weights = self._numbers(batch, self.weights)[0]
            valid = (weights >= MIN_MAGNITUDE) | (weights == 0)
            if not valid.all():
                advice = f"Each must be 0, or at least {MIN_MAGNITUDE:g}."
                bad = BadCell(int(valid.argmin()), "is not a weight", advice)
                raise self._error(batch, self.weights, bad)
        values, notes = self.read(batch)
        return replace(Points.of(values, weights, batch.first), notes=notes)

    def _numbers(self, batch: Batch, column: str) -> tuple[Floats, dict[str, Bools]]:
        """The values, and the signs that they were written with."""
        cells = batch.column(column)
        kind = cells.type
        if not (is_text(kind) or is_number(kind) or kind in (pa.bool_(), pa.null())):
            raise FcmError(f"{self.origin.files[0]}: column '{column}' holds {kind}, not numbers.")
        try:
            values, signs = self.numbers.parse_with_signs(cells)
            _check_one_unit(values, signs)
            return values, signs
        except BadCell as bad:
            raise self._error(batch, column, bad) from None

    def _lists(self, batch: Batch, field: Field) -> Floats:
        cells = batch.column(field.column)
        present = cells.is_valid().to_numpy()
        values = np.full((len(batch), field.length), np.nan)
        lengths = pc.list_value_length(cells).fill_null(field.length).to_numpy()
        if (lengths != field.length).any():
            row = int(np.argmax(lengths != field.length))
            problem = f"has {lengths[row]} values where most lists have {field.length}"
            raise self._error(batch, field.column, BadCell(row, problem, MEND))
        try:
            values[present] = self.numbers.parse(pc.list_flatten(cells)).reshape(-1, field.length)
        except BadCell as bad:
            bad.row = np.flatnonzero(present)[bad.row // field.length]
            raise self._error(batch, field.column, bad) from None
        return values

    def _error(self, batch: Batch, column: str, bad: BadCell) -> FcmError:
        where, cell = self.origin.of(batch.number(bad.row)), batch.column(column)[bad.row].as_py()
        problem = bad.described(where, column, cell)
        if not isinstance(bad, NotANumber):
            return FcmError(problem, bad.advice)
        found = stray_words(batch, self.numeric_columns, self.numbers)
        if others := [f"'{name}' ('{found[name][0]:.20}')" for name in found if name != column]:
            problem += f" Text is also among the numbers of {listed(others, 30)}."
        advice = word_advice([str(cell), *chain(*found.values())], self.numbers)
        if self.skipping and is_a_note(batch, bad.row, [*self.numeric_columns] or [column]):
            advice = f"This row may hold units or notes. {self.skipping} {advice}"
        return FcmError(problem, self.origin.qualified(advice))

    @property
    def numeric_columns(self) -> set[str]:
        """The table's columns that are read as numbers."""
        return {self.fields[index].column for index in self._numeric}

    @property
    def _numeric(self) -> list[int]:
        worded = {*self.categories, *self.ranks}
        return [index for index in range(len(self.fields)) if index not in worded]


def _knows_na(step: object) -> bool:
    return isinstance(step, Category) and step.indicator_of(np.array([level_number("NA")]))[0] >= 0


def _check_one_unit(values: Floats, signs: dict[str, Bools]) -> None:
    firsts = sorted(
        (int(rows.argmax()), sign) for sign, rows in signs.items() if sign != UNDER_LIMIT
    )
    if len(firsts) > 1:
        (_, sign_above), (row, sign) = firsts[:2]
        raise BadCell(row, f"is in {sign}, and the cells above in {sign_above}", ONE_UNIT)
    if "%" in signs and (bare := ~signs["%"] & (np.abs(values) > 0)).any():
        raise BadCell(int(bare.argmax()), "has no % sign, unlike others in its column", ONE_UNIT)
