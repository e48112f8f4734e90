"""From a table's features to numbers whose differences mean something, and back.

Rows take three forms. *Raw* rows have a column for each feature. *Readable* rows, such as the
centers that users see, have the numbers and then a share for each level. *Encoded* rows have the
transformed numbers, then three columns for each place, then the shares.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from fcm_cli.core.arrays import Bools, Floats, Ints
from fcm_cli.core.prepare.steps.categories import Category
from fcm_cli.core.prepare.steps.places import in_degrees, on_sphere
from fcm_cli.core.prepare.steps.row_scale import scale_rows
from fcm_cli.core.prepare.steps.transforms import Transform


@dataclass(frozen=True)
class Encoding:
    columns: tuple[str, ...]  # of the raw rows; the other fields name them by their index
    transforms: Mapping[int, Transform] = field(default_factory=dict)
    categories: Mapping[int, Category] = field(default_factory=dict)
    places: Sequence[tuple[int, int]] = ()
    row_scale: str = "none"

    @property
    def changes_nothing(self) -> bool:
        return not (self.transforms or self.categories or self.places) and self.row_scale == "none"

    @cached_property
    def numbers(self) -> list[int]:
        """The raw columns that are no categories."""
        return [index for index in range(len(self.columns)) if index not in self.categories]

    @cached_property
    def measures(self) -> list[int]:
        """The numbers that are no part of a place. They are the first encoded columns."""
        in_places = {index for pair in self.places for index in pair}
        return [index for index in self.numbers if index not in in_places]

    @cached_property
    def level_names(self) -> list[str]:
        return [
            f"{self.columns[index]}={level}"
            for index, category in self.categories.items()
            for level in category.names
        ]

    @cached_property
    def readable_names(self) -> tuple[str, ...]:
        return (*(self.columns[index] for index in self.numbers), *self.level_names)

    @cached_property
    def encoded_names(self) -> tuple[str, ...]:
        pairs = [f"{self.columns[lat]}, {self.columns[lon]}" for lat, lon in self.places]
        axes = [f"{pair} ({axis})" for pair in pairs for axis in "xyz"]
        return (*(self.columns[index] for index in self.measures), *axes, *self.level_names)

    @cached_property
    def groups(self) -> Ints:
        """For each encoded column, the raw one that it comes from; a place's is its latitude."""
        axes = [latitude for latitude, _ in self.places for _ in range(3)]
        levels = [index for index, category in self.categories.items() for _ in category.names]
        return np.array([*self.measures, *axes, *levels], int)

    def level_columns(self, index: int) -> Ints:
        """The encoded columns of a category."""
        return np.flatnonzero(self.groups == index)

    def encode(self, raw: Floats) -> Floats:
        if self.changes_nothing:
            return raw
        encoded = np.empty((len(raw), len(self.groups)), order="F")
        for out, index in zip(encoded.T, self.measures, strict=False):
            transform = self.transforms.get(index)
            out[:] = transform.apply(raw[:, index]) if transform else raw[:, index]
        end = len(self.measures)
        if self.row_scale != "none":
            encoded[:, :end] = scale_rows(encoded[:, :end], self.row_scale)
        for pair in self.places:
            encoded[:, end : end + 3] = on_sphere(raw[:, pair])
            end += 3
        for index, category in self.categories.items():
            category.write_indicators(raw[:, index], encoded[:, end : end + len(category.names)])
            end += len(category.names)
        return encoded

    def readable(self, encoded: Floats) -> Floats:
        """Row scaling cannot be undone, so its columns stay as they are encoded."""
        if self.changes_nothing:
            return encoded
        raw, end = np.empty((len(encoded), len(self.columns))), len(self.measures)
        raw[:, self.measures] = encoded[:, :end]
        if self.row_scale == "none":
            for index, transform in self.transforms.items():
                raw[:, index] = transform.undo(raw[:, index])
        for pair in self.places:
            raw[:, pair] = in_degrees(encoded[:, end : end + 3])
            end += 3
        return np.hstack([raw[:, self.numbers], encoded[:, end:]])

    def readable_spreads(self, mean: Floats, deviation: Floats) -> Floats:
        """About what a deviation of the encoded columns comes to, in each readable one."""
        low, high = self.readable(np.array([mean - deviation / 2, mean + deviation / 2]))
        spreads: Floats = np.abs(high - low)
        return spreads

    def encode_readable(self, names: Sequence[str], readable: Floats) -> Floats:
        """`names` has every number. A level that it lacks has a share of 0."""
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
        for index, transform in self.transforms.items():
            cells[:, index] = transform.cannot_take(raw[:, index])
        for index, category in self.categories.items():
            cells[:, index] = (category.indicator_of(raw[:, index]) < 0) & ~np.isnan(raw[:, index])
        return cells
