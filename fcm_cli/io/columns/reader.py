"""Reading the features from the cells of a batch, and saying what is wrong with a cell."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, compress
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fcm_cli.core.arrays import Bools, Floats, Ints
from fcm_cli.core.clustering.model import Model
from fcm_cli.core.data.levels import ranks_of
from fcm_cli.core.data.reading import Answer
from fcm_cli.core.data.rows import Notes, Points
from fcm_cli.core.errors import FcmError, counted, listed
from fcm_cli.core.events import WarningEvent
from fcm_cli.core.limits import MIN_MAGNITUDE
from fcm_cli.io.columns.answers import answer_values
from fcm_cli.io.columns.features import Feature, Selection, features_of, find_features
from fcm_cli.io.tables.batch import Batch
from fcm_cli.io.tables.cells import (
    ERRORS,
    MEND,
    UNDER_LIMIT,
    BadCell,
    NotANumber,
    NumberFormat,
    holds_booleans,
    is_number,
    is_text,
    level_cells,
    level_numbers,
    looks_numeric,
    words_among,
)
from fcm_cli.io.tables.source import WIDE_COLUMNS, Origin
from fcm_cli.io.tables.table import Table

ONE_UNIT = "Convert the column to one currency or unit, or leave it out with `exclude`."

MOST_WORDS = 12
NOTED = re.compile(r"(.*\d|\W+ ) ?([^\W\d_]{1,5}|\*+)")  # as in `120 e`, `: c` or `5*`
CODE = re.compile(r"""[^\d`,"'\n]{1,30}""")  # advice must stay a plain option


@dataclass(frozen=True)
class FeatureReader:
    """How to read the features from a batch. It holds no open file, so it can go to a worker."""

    features: Sequence[Feature]
    weights: str | None
    missing: str
    numbers: NumberFormat
    percents: Mapping[str, float]  # what the table's own 100% is read as, by column
    origin: Origin
    skipping: str  # as the source advises it

    @classmethod
    def from_selection(
        cls, table: Table, selection: Selection, missing: str, na: Sequence[str] | None = None
    ) -> Self:
        """For features that have been found in this table. `na` adds codes for a missing cell."""
        # An image has dropped them already, by its stored values. These may be scaled.
        numbers = replace(
            table.numbers, na=() if table.is_image else (*table.numbers.na, *(na or ()))
        )
        features, weights, source = selection.features, selection.weights, table.source
        return cls(
            features, weights, missing, numbers, table.percents, source.origin, source.skipping
        )

    @classmethod
    def from_features(
        cls,
        table: Table,
        wanted: Sequence[Feature],
        missing: str = "partial",
        weights: str | None = None,
        na: Sequence[str] | None = None,
    ) -> Self:
        """Find these features in a table, or refuse it. The weights count if they are there."""
        weights = weights if weights in table.columns else None
        return cls.from_selection(
            table, Selection(find_features(table, wanted), weights), missing, na
        )

    @classmethod
    def from_model(cls, table: Table, model: Model) -> Self:
        """With a model's features, codes and weights."""
        features, na = features_of(model.encoding, model.reading), model.preparation.codes.declared
        return cls.from_features(table, features, model.missing, model.weights, na)

    def values(self, batch: Batch) -> Floats:
        """The features (n, d), with NaN for a missing cell and a hash for a category's level."""
        return self.read(batch)[0]

    def as_table(self, batch: Batch, values: Floats, rows: Ints) -> list[pa.Array]:
        """A column for each feature, at these `rows`: its `values`, or the text of its levels."""
        return [
            level_cells(batch.column(feature.column).take(rows), self._missing_in(feature))
            if feature.has_levels
            else pa.array(numbers, from_pandas=True)
            for feature, numbers in zip(self.features, values[rows].T, strict=True)
        ]

    def _missing_in(self, feature: Feature) -> tuple[str, ...]:
        return self.numbers.missing_but_na if feature.na_is_level else self.numbers.missing

    def read(self, batch: Batch) -> tuple[Floats, Notes]:
        """As `values`, with what else the cells showed."""
        values = np.empty((len(batch), len(self.features)), order="F")
        lists: dict[str, Floats] = {}
        level_names: dict[tuple[str, float], str] = {}
        signs: set[tuple[str, str]] = set()
        halved: dict[tuple[str, int], int] = {}
        for index in self._read_at_once(batch, values):
            feature, column = self.features[index], self.features[index].column
            if feature.answer:
                continue
            if feature.has_levels:
                levels, texts = level_numbers(batch.column(column), self._missing_in(feature))
                values[:, index] = ranks_of(levels, feature.order) if feature.order else levels
                if feature.is_category:
                    level_names |= {(feature.name, level): text for level, text in texts.items()}
            elif feature.length:
                if column not in lists:
                    lists[column] = self._lists(batch, feature)
                values[:, index] = lists[column][:, feature.element]
            else:
                values[:, index], found = self._numbers(batch, column)
                if UNDER_LIMIT in found:
                    halved[column, batch.first] = int(found.pop(UNDER_LIMIT).sum())
                signs |= {(column, sign) for sign in found}
        self._read_answers(batch, values)
        for index, feature in enumerate(self.features):
            if feature.percent and not feature.has_levels:  # as a model read them
                values[:, index] *= feature.percent / self.percents.get(
                    feature.column, feature.percent
                )
        is_lacking = np.asarray(np.isnan(values).any(axis=0))
        if self.missing == "error" and is_lacking.any():
            row, index = np.argwhere(np.isnan(values))[0]
            bad = BadCell(row, "is missing (NaN)", "Fill it in, or pass `missing=drop`.")
            raise self._error(batch, self.features[index].column, bad)
        return values, Notes(level_names, frozenset(signs), halved, self._errors(batch, is_lacking))

    def _read_answers(self, batch: Batch, values: Floats) -> None:
        by_column: dict[str, dict[int, Answer]] = {}
        for index, feature in enumerate(self.features):
            if feature.answer:
                by_column.setdefault(feature.column, {})[index] = feature.answer
        for column, answers in by_column.items():
            own = list(answers.values())
            if own[0].text:
                found = answer_values(batch.column(column), own, self.numbers.missing)
            else:
                found = np.nan_to_num(self._numbers(batch, column)[0])[:, None]
            values[:, list(answers)] = found

    def _errors(self, batch: Batch, is_lacking: Bools) -> dict[tuple[str, int], int]:
        """How many of the missing cells are a spreadsheet's errors, by column."""
        lacking = (each.column for each in compress(self.features, is_lacking))
        if not (texts := [name for name in lacking if is_text(batch.type_of(name))]):
            return {}
        is_error = pc.is_in(batch.stacked(texts), pa.array(ERRORS)).to_numpy()
        counts = is_error.reshape(len(texts), -1).sum(axis=1).tolist()
        return {(name, batch.first): n for name, n in zip(texts, counts, strict=True) if n}

    def _read_at_once(self, batch: Batch, values: Floats) -> Iterable[int]:
        """Fill in a wide table's plain numbers in one step. Gives the features that are left."""
        numeric = [at for at, each in enumerate(self.features) if each.is_numeric]
        names = [self.features[index].column for index in numeric]
        kinds = set(map(batch.type_of, names))
        is_alike = len(kinds) == 1 and (is_text(*kinds) or is_number(*kinds))
        if is_alike and len(batch.indices) > WIDE_COLUMNS:
            with suppress(BadCell):  # reading column by column will name it
                numbers, signs = self.numbers.parse_with_signs(batch.stacked(names))
                if not signs:
                    values[:, numeric] = numbers.reshape(len(numeric), -1).T
                    return [at for at, each in enumerate(self.features) if each.has_levels]
        return range(len(self.features))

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
        return replace(Points.from_values(values, weights, batch.first), notes=notes)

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

    def _lists(self, batch: Batch, feature: Feature) -> Floats:
        cells = batch.column(feature.column)
        present = cells.is_valid().to_numpy()
        values = np.full((len(batch), feature.length), np.nan)
        lengths = pc.list_value_length(cells).fill_null(feature.length).to_numpy()
        if (lengths != feature.length).any():
            row = int(np.argmax(lengths != feature.length))
            problem = f"has {lengths[row]} values where most lists have {feature.length}"
            raise self._error(batch, feature.column, BadCell(row, problem, MEND))
        try:
            values[present] = self.numbers.parse(pc.list_flatten(cells)).reshape(-1, feature.length)
        except BadCell as bad:
            bad.row = np.flatnonzero(present)[bad.row // feature.length]
            raise self._error(batch, feature.column, bad) from None
        return values

    def _error(self, batch: Batch, column: str, bad: BadCell) -> FcmError:
        cell = batch.column(column)[bad.row].as_py()
        problem = bad.described(self.origin.where(batch.number(bad.row)), column, cell)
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
        return {each.column for each in self.features if each.is_numeric}


def _check_one_unit(values: Floats, signs: dict[str, Bools]) -> None:
    firsts = sorted(
        (int(rows.argmax()), sign) for sign, rows in signs.items() if sign != UNDER_LIMIT
    )
    if len(firsts) > 1:
        (_, sign_above), (row, sign) = firsts[:2]
        raise BadCell(row, f"is in {sign}, and the cells above in {sign_above}", ONE_UNIT)
    if "%" in signs and (bare := ~signs["%"] & (np.abs(values) > 0)).any():
        raise BadCell(int(bare.argmax()), "has no % sign, unlike others in its column", ONE_UNIT)


def warnings_of(name: str, notes: Notes) -> list[WarningEvent]:
    """Warnings of the cells that were not read as typed. Refuses a column of two currencies."""
    units: dict[str, str] = {}
    for column, sign in sorted(notes.signs):
        if units.setdefault(column, sign) != sign:
            problem = f"{name}: column '{column}' has both {units[column]} and {sign}."
            raise FcmError(problem, ONE_UNIT)
    messages = []
    if notes.halved:
        cells, columns = _counted(notes.halved)
        problem = f"Read {cells} under a limit as half of it (<4 as 2), in {columns}."
        messages.append(WarningEvent(problem, "Type other values, or `exclude` the column."))
    if notes.errors:
        cells, columns = _counted(notes.errors)
        messages.append(
            WarningEvent(f"Read {cells} with an error such as #DIV/0! as missing, in {columns}.")
        )
    return messages


def _counted(counts: Mapping[tuple[str, int], int]) -> tuple[str, str]:
    return counted(sum(counts.values()), "cell"), listed(sorted({column for column, _ in counts}))


def word_advice(words: Sequence[str], numbers: NumberFormat) -> str:
    """The options that would read these cells, if they are few codes or notes and no prose."""
    codes, notes = dict.fromkeys(numbers.na), dict.fromkeys(numbers.strip)
    for word in map(str.strip, words):
        if noted := NOTED.fullmatch(word):
            word = noted[1].strip()
            notes[noted[2]] = None
        if not looks_numeric(word):
            if not CODE.fullmatch(word):
                return MEND
            codes[word] = None
    ways = {}
    if len(codes) > len(numbers.na):
        ways[f"`na='{','.join(codes)}'`"] = "missing cells"
    if len(notes) > len(numbers.strip):
        ways[f"`strip='{','.join(notes)}'`"] = "notes after numbers"
    if not ways or len(codes) + len(notes) > MOST_WORDS:
        return MEND
    return (
        f"Pass {' '.join(ways)} if such text only marks {' and '.join(ways.values())}. "
        f"Otherwise {MEND[0].lower()}{MEND[1:]}"
    )


def is_a_note(batch: Batch, row: int, numeric: Sequence[str]) -> bool:
    """Has the row words, and no number, in these columns? Dashes alone are missing cells."""
    cells = batch.row(row)
    texts = [str(cell) for name in numeric if (cell := cells[batch.indices[name]]) is not None]
    has_number = any(looks_numeric(text) or NOTED.fullmatch(text.strip()) for text in texts)
    return not has_number and any(re.search(r"[^\W\d]|%", text) for text in texts)


def stray_words(
    batch: Batch, numeric: Collection[str], written: NumberFormat
) -> dict[str, list[str]]:
    """The words in each of these columns that has any, in the table's order."""
    names = [name for name in batch.indices if name in numeric and is_text(batch.type_of(name))]
    columns = zip(names, batch.columns(names), strict=True)
    worded = ((name, cells) for name, cells in columns if not holds_booleans(cells))
    return {name: words for name, cells in worded if (words := words_among(cells, written))}
