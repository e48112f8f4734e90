"""From a table's features to numbers whose differences mean something, and back.

Rows take three forms. *Raw* rows have a column for each feature. *Readable* rows, such as the
centers that users see, have the numbers and then a share for each level. *Encoded* rows have the
measures, then the columns that steps add, such as three for a place, and last the shares.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from fcm_cli.core.arrays import Bools, Floats, Ints
from fcm_cli.core.data.levels import Order
from fcm_cli.core.errors import counted
from fcm_cli.core.events import OnEvent
from fcm_cli.core.fields import Fields
from fcm_cli.core.options import PrepareOptions
from fcm_cli.core.prepare.profile import DataProfile
from fcm_cli.core.prepare.steps import ENCODING_STEPS
from fcm_cli.core.prepare.steps.categories import Category
from fcm_cli.core.prepare.steps.cycles import Cycle
from fcm_cli.core.prepare.steps.places import Place
from fcm_cli.core.prepare.steps.ranks import Rank
from fcm_cli.core.prepare.steps.row_scale import RowScale
from fcm_cli.core.prepare.steps.step import Step
from fcm_cli.core.prepare.steps.transforms import Transform

K = TypeVar("K", bound=Step)


@dataclass(frozen=True)
class Encoding:
    """The steps of a table's features, and the names and order of the columns that they give."""

    columns: tuple[str, ...]  # of the raw rows; steps name them by their index
    steps: tuple[Step, ...] = ()

    @classmethod
    def choose(cls, profile: DataProfile, options: PrepareOptions) -> "Encoding":
        """Let each kind of step choose in turn."""
        encoding = cls(profile.dataset.columns)
        for kind in ENCODING_STEPS:
            steps = kind.choose(profile, options, encoding.measures)
            encoding = cls(encoding.columns, (*encoding.steps, *steps))
        return encoding

    def announce(self, on_event: OnEvent) -> None:
        """Tell the user of each kind of step."""
        for kind in dict.fromkeys(type(step) for step in self.steps):
            for choice in kind.announcements(self._steps_of(kind), self.columns):
                on_event(choice)

    @classmethod
    def parse(cls, entries: list[Fields], indices: Mapping[str, int]) -> "Encoding":
        """From the `steps` of a model file. `indices` has the index of each raw column."""
        kinds = {
            each.name: each for kind in ENCODING_STEPS for each in kind.__subclasses__() or [kind]
        }
        steps = tuple(kinds[entry.choice("step", kinds)].parse(entry, indices) for entry in entries)
        taken = [index for step in steps for index in step.columns]
        if len(set(taken)) < len(taken):
            raise entries[0].damaged("a column has two steps that exclude each other")
        return cls(tuple(indices), steps)

    def without(self, kind: type[Step]) -> "Encoding":
        """The same encoding, less the steps of one kind."""
        return Encoding(self.columns, tuple(s for s in self.steps if not isinstance(s, kind)))

    def __getitem__(self, span: slice) -> "Encoding":
        """The encoding of a slice of the raw columns, with the steps that lie within it."""
        kept = range(len(self.columns))[span]
        steps = (
            replace(step, columns=tuple(map(kept.index, step.columns)))
            for step in self.steps
            if all(index in kept for index in step.columns)
        )
        return Encoding(self.columns[span], tuple(steps))

    def _steps_of(self, kind: type[K]) -> list[K]:
        return [step for step in self.steps if isinstance(step, kind)]

    @cached_property
    def transforms(self) -> dict[int, Transform]:
        """By raw column."""
        return {step.columns[0]: step for step in self._steps_of(Transform)}

    @cached_property
    def categories(self) -> dict[int, Category]:
        """By raw column."""
        return {step.columns[0]: step for step in self._steps_of(Category)}

    @cached_property
    def ranks(self) -> dict[int, Rank]:
        """By raw column."""
        return {step.columns[0]: step for step in self._steps_of(Rank)}

    @cached_property
    def orders(self) -> dict[str, Order]:
        """The levels of each ranked column, by its name."""
        return {self.columns[index]: step.levels for index, step in self.ranks.items()}

    @cached_property
    def places(self) -> list[tuple[int, ...]]:
        """The raw columns of each place."""
        return [step.columns for step in self._steps_of(Place)]

    @cached_property
    def cycles(self) -> dict[int, tuple[Cycle, slice]]:
        """By readable column, each with its encoded columns."""
        return {
            self.numbers.index(step.columns[0]): (step, span)
            for step, span in self.expansions
            if isinstance(step, Cycle)
        }

    @cached_property
    def row_scale(self) -> str:
        """How each row is scaled: "standard", "unit" or "none"."""
        return next((step.how for step in self._steps_of(RowScale)), "none")

    @cached_property
    def numbers(self) -> list[int]:
        """The raw columns that are not categories."""
        return [index for index in range(len(self.columns)) if index not in self.categories]

    @cached_property
    def measures(self) -> list[int]:
        """The raw columns that stay one column each. They are the first encoded ones."""
        replaced = {index for step in self.steps if not step.in_place for index in step.columns}
        return [index for index in range(len(self.columns)) if index not in replaced]

    @cached_property
    def expansions(self) -> list[tuple[Step, slice]]:
        """The steps that add columns, with their slices of the encoded ones. Shares come last."""
        steps = (step for step in self.steps if not step.in_place)
        end, found = len(self.measures), []
        for step in sorted(steps, key=lambda step: isinstance(step, Category)):
            start, end = end, end + len(step.new_columns(self.columns))
            found.append((step, slice(start, end)))
        return found

    @cached_property
    def _in_place(self) -> list[tuple[Step, slice]]:
        """The other steps, with their encoded columns. One that names none gets every measure."""
        spans: dict[tuple[int, ...], slice] = {
            (index,): slice(at, at + 1) for at, index in enumerate(self.measures)
        }
        every = slice(len(self.measures))
        return [(step, spans.get(step.columns, every)) for step in self.steps if step.in_place]

    @cached_property
    def level_names(self) -> list[str]:
        """The names of the share columns, such as `plan=basic`."""
        return [
            name for step in self.categories.values() for name in step.new_columns(self.columns)
        ]

    @cached_property
    def readable_names(self) -> tuple[str, ...]:
        """Of the columns of readable rows."""
        return (*(self.columns[index] for index in self.numbers), *self.level_names)

    @cached_property
    def encoded_names(self) -> tuple[str, ...]:
        """Of the columns of encoded rows."""
        added = (name for step, _ in self.expansions for name in step.new_columns(self.columns))
        return (*(self.columns[index] for index in self.measures), *added)

    @cached_property
    def groups(self) -> Ints:
        """For each encoded column, the raw one that it comes from; the first, if there are two."""
        added = (
            step.columns[0] for step, span in self.expansions for _ in range(span.start, span.stop)
        )
        return np.array([*self.measures, *added], int)

    def encode(self, raw: Floats) -> Floats:
        """From raw rows to encoded ones."""
        if not self.steps:
            return raw
        encoded = np.empty((len(raw), len(self.groups)), order="F")
        encoded[:, : len(self.measures)] = raw[:, self.measures] if self.expansions else raw
        for step, span in self._in_place:
            encoded[:, span] = step.apply(encoded[:, span])
        for step, span in self.expansions:
            encoded[:, span] = step.apply(raw[:, step.columns])
        return encoded

    def readable(self, encoded: Floats) -> Floats:
        """From encoded rows. Row scaling cannot be undone, so its columns stay as they are."""
        if not self.steps:
            return encoded
        raw, measures = np.empty((len(encoded), len(self.columns))), encoded.copy()
        if all(step.has_inverse for step, _ in self._in_place):
            for step, span in self._in_place:
                measures[:, span] = step.undo(measures[:, span])
        raw[:, self.measures] = measures[:, : len(self.measures)]
        for step, span in self.expansions:
            if step.has_inverse:
                raw[:, step.columns] = step.undo(encoded[:, span])
        return np.hstack([raw[:, self.numbers], self.shares(encoded)])

    def typical(self, means: Floats) -> Floats:
        """As `readable`, for means of encoded rows. NaN where a cycle has no typical value."""
        readable = self.readable(means)
        for column, (cycle, span) in self.cycles.items():
            readable[:, [column]] = cycle.typical(means[:, span])
        return readable

    def shares(self, encoded: Floats) -> Floats:
        """The columns that stand for levels."""
        return encoded[:, len(self.groups) - len(self.level_names) :]

    def level_columns(self, index: int) -> Ints:
        """The encoded columns of a category."""
        return np.flatnonzero(self.groups == index)

    def readable_spreads(self, mean: Floats, deviation: Floats) -> Floats:
        """The encoded columns' deviations, converted roughly to the readable columns' units."""
        low, high = self.readable(np.array([mean - deviation / 2, mean + deviation / 2]))
        spreads: Floats = np.abs(high - low)
        for column, (cycle, span) in self.cycles.items():
            spreads[column] = cycle.spread(deviation[span])
        return spreads

    def encode_readable(self, names: Sequence[str], readable: Floats) -> Floats:
        """Encode readable rows. `names` must have every numeric column; an absent share is 0."""
        by_name = dict(zip(names, readable.T, strict=True))
        raw = np.full((len(readable), len(self.columns)), np.nan)
        for index in self.numbers:
            raw[:, index] = by_name[self.columns[index]]
        encoded = self.encode(raw)
        for column, name in enumerate(self.level_names, len(self.groups) - len(self.level_names)):
            encoded[:, column] = by_name.get(name, 0)
        return np.nan_to_num(encoded)

    def unfamiliar(self, raw: Floats) -> Bools:
        """The cells that hold an unseen level, or a value that has no logarithm."""
        cells = np.zeros(raw.shape, bool, order="F")
        for step in self.steps:
            cells[:, step.columns] = step.unfamiliar(raw[:, step.columns])
        return cells

    def unfamiliar_problems(self, counts: Ints) -> list[str]:
        """A sentence for each raw column that `counts` has such cells in."""
        return [
            f"{self.columns[index]}: {counted(counts[index], 'row')} with {step.unfamiliar_cell}."
            for step in self.steps
            for index in step.columns
            if counts[index]
        ]
