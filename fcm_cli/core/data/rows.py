"""Rows: a source of blocks that can be read again and again."""

import functools
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, Generic, Protocol, Self, TypeVar, cast

import numpy as np

from fcm_cli.core.arrays import CACHE_CELLS, Bools, Floats, Ints, even_spans, spans, squared_norms
from fcm_cli.core.errors import FcmError
from fcm_cli.core.events import OnProgress, ignore
from fcm_cli.core.parallel import ordered_map, ordered_sum

BLOCK_ROWS = 32_000  # tuned for speed on a photograph and three tables; it fixes the order of sums
BLOCK_CELLS, FEWEST_BLOCK_ROWS = 1 << 20, 50  # wide tables get shorter blocks


@dataclass(frozen=True)
class Notes:
    """What reading found in the cells, beyond their numbers."""

    level_names: Mapping[tuple[str, float], str] = field(default_factory=dict)
    signs: frozenset[tuple[str, str]] = frozenset()  # (column, sign), such as a currency
    # Cells such as `<4`, by column and by their batch's first row, so that none counts twice.
    halved: Mapping[tuple[str, int], int] = field(default_factory=dict)
    errors: Mapping[tuple[str, int], int] = field(default_factory=dict)  # as `#DIV/0!`, likewise

    def __add__(self, other: "Notes") -> "Notes":
        level_names = {**other.level_names, **self.level_names}
        halved, errors = {**self.halved, **other.halved}, {**self.errors, **other.errors}
        return Notes(level_names, self.signs | other.signs, halved, errors)


@dataclass(frozen=True)
class Points:
    """Rows as plain arrays."""

    values: Floats  # (n, d), NaN for a missing cell
    weights: Floats  # (n,)
    positions: Ints  # (n,), each row's place in the input, from 0
    notes: Notes = field(default_factory=Notes)

    @classmethod
    def from_values(cls, values: Floats, weights: Floats | None = None, first: int = 0) -> Self:
        """Rows at consecutive positions from `first`. Without `weights`, each weighs 1."""
        weights = np.ones(len(values)) if weights is None else weights
        return cls(values, weights, np.arange(first, first + len(values)))

    @classmethod
    def joined(cls, parts: Iterable["Points"]) -> Self:
        """The parts end to end. Their notes are dropped."""
        values, weights, positions = zip(
            *((part.values, part.weights, part.positions) for part in parts), strict=True
        )
        return cls(np.concatenate(values), np.concatenate(weights), np.concatenate(positions))

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, which: slice | Ints | Bools) -> "Points":
        return Points(self.values[which], self.weights[which], self.positions[which], self.notes)

    def with_values(self, values: Floats) -> "Points":
        """The same rows, weights and notes, with other values."""
        return Points(values, self.weights, self.positions, self.notes)

    def where(self, kept: Bools) -> "Points":
        """Only the `kept` rows, laid out by column as a block is."""
        points = self if kept.all() else self[kept]
        return points.with_values(np.asfortranarray(points.values))

    def blocks(self) -> list["Points"]:
        """The rows cut into blocks, less those with no weight or no cell."""
        return list(blocks_of([self], "partial"))


def blocks_of(parts: Iterable[Points], missing: str) -> Iterator[Points]:
    """Cut by position alone, so that how the rows arrive cannot change a result.

    Rows that add nothing to a fit are left out.
    """
    held: list[Points] = []
    for part in chain(parts, [None]):
        if part is not None:
            held.append(part)
        if not held:
            return
        size = BLOCK_ROWS
        while size * held[0].values.shape[1] > BLOCK_CELLS and size >= 2 * FEWEST_BLOCK_ROWS:
            size //= 2
        n_rows = sum(map(len, held))
        end = n_rows if part is None else n_rows - n_rows % size
        if not end:
            continue
        rows = held[0]
        if len(held) > 1:
            rows = replace(Points.joined(held), notes=total(each.notes for each in held))
        held = [rows[end:]] if end < n_rows else []
        for span in spans(end, size):
            block = rows[span]
            if len(block := block.where(placeable(block.values, missing) & (block.weights > 0))):
                yield block


def placeable(values: Floats, missing: str) -> Bools:
    """The rows that have enough cells to be given a cluster."""
    is_missing = np.isnan(values)
    if values.size and not is_missing.any():
        return np.ones(len(values), bool)
    enough: Bools = ~np.asarray(
        is_missing.any(axis=1) if missing == "drop" else is_missing.all(axis=1)
    )
    return enough


MissingPattern = tuple[Ints, Ints]  # rows that each lack c cells, and those cells: (rows, c)


def missing_patterns(is_missing: Bools) -> list[MissingPattern]:
    """Group the rows of a mask (n, d) by how many cells they lack, in cache-sized groups."""
    counts, patterns = is_missing.sum(axis=1), []
    for count in np.unique(counts[counts > 0]):
        alike = np.flatnonzero(counts == count)
        for span in spans(len(alike), CACHE_CELLS // count**2):
            patterns.append(
                (alike[span], np.nonzero(is_missing[alike[span]])[1].reshape(-1, count))
            )
    return patterns


@dataclass(frozen=True)
class Block:
    """Scaled rows, laid out so that one product gives distances and another gives sums."""

    augmented: Floats  # (d + 2, n): the columns with 0 for a missing cell, ones, squared norms
    observed: Bools | None  # (d, n); None where no cell is missing
    incomplete: Ints  # the columns that may lack a cell
    weights: Floats
    positions: Ints
    largest_norm: float  # no row's squared norm is above this

    @classmethod
    def from_points(cls, points: Points) -> Self:
        """Transpose scaled rows, which must not be empty, and add the ones and squared norms."""
        n_rows, n_columns = points.values.shape
        augmented = np.empty((n_columns + 2, n_rows))
        columns = augmented[:-2]
        columns[:] = points.values.T
        augmented[-2] = 1
        is_missing = np.isnan(columns)
        incomplete, observed = np.flatnonzero(is_missing.any(axis=1)), None
        if len(incomplete):
            columns[is_missing], observed = 0, ~is_missing
        augmented[-1] = squared_norms(columns.T)
        return cls(
            augmented, observed, incomplete, points.weights, points.positions, augmented[-1].max()
        )

    @classmethod
    def from_values(cls, values: Floats) -> Self:
        """Of scaled rows (n, d) that each weigh 1."""
        return cls.from_points(Points.from_values(values))

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, span: slice) -> "Block":
        observed = None if self.observed is None else self.observed[:, span]
        weights, positions = self.weights[span], self.positions[span]
        augmented = self.augmented[:, span]
        return Block(augmented, observed, self.incomplete, weights, positions, self.largest_norm)

    def take(self, rows: Ints) -> "Block":
        """A copy of these rows."""
        observed = None if self.observed is None else self.observed.take(rows, axis=1)
        weights, positions = self.weights[rows], self.positions[rows]
        augmented = self.augmented.take(rows, axis=1)
        return Block(augmented, observed, self.incomplete, weights, positions, self.largest_norm)

    def roughened(self, order: Ints) -> "Block":
        """A copy in single precision, with its columns in this order."""
        augmented = self.augmented[[*order, -2, -1]].astype(np.float32)
        observed = None if self.observed is None else self.observed[order]
        incomplete = np.flatnonzero(np.isin(order, self.incomplete))
        weights: Any = self.weights.astype(np.float32)
        return Block(
            cast(Floats, augmented),
            observed,
            incomplete,
            weights,
            self.positions,
            float(self.largest_norm),
        )

    @property
    def is_rough(self) -> bool:
        """Is it in single precision?"""
        return self.augmented.itemsize == 4

    @property
    def columns(self) -> Floats:
        """The values, (d, n), with 0 for a missing cell. This is a view, not a copy."""
        return self.augmented[:-2]

    @functools.cached_property
    def seen(self) -> Floats:
        """`observed` as numbers, only for the columns with missing cells, which are usually few."""
        assert self.observed is not None
        return self.observed[self.incomplete].astype(self.augmented.dtype)

    @functools.cached_property
    def stretch(self) -> Floats:
        """d / (cells observed): what makes a partial distance comparable to a whole one."""
        n_whole = len(self.columns) - len(self.incomplete)
        stretch: Floats = len(self.columns) / np.maximum(n_whole + self.seen.sum(axis=0), 1)
        return stretch

    @functools.cached_property
    def missing_patterns(self) -> list[MissingPattern]:
        """The rows that lack cells, grouped by how many."""
        if self.observed is None:
            return []
        patterns = missing_patterns(~self.observed[self.incomplete].T)
        return [(rows, self.incomplete[cells]) for rows, cells in patterns]


class Summable(Protocol):
    """Anything with `+`, so that the results of blocks can be added up."""

    def __add__(self, other: Any, /) -> Any: ...


B = TypeVar("B")
B_co = TypeVar("B_co", covariant=True)
C = TypeVar("C", bound=Sized)
S = TypeVar("S", bound=Summable)


def total(parts: Iterable[S]) -> S:
    """The parts added from left to right. There must be at least one."""
    return functools.reduce(operator.add, parts)


def added(first: B, second: B) -> B:
    """The sum of two dataclasses, field by field. A field that is None stays so."""
    pairs = ((name, value, vars(second)[name]) for name, value in vars(first).items())
    return type(first)(**{name: None if a is None else a + b for name, a, b in pairs})


class Rows(Protocol[B_co]):
    """Blocks that can be read many times. The source runs the loop, so work can go to the data."""

    def reduce(self, function: Callable[[B_co], S], progress: OnProgress = ignore) -> S:
        """The sum of `function` over the blocks, added in a fixed order."""

    def convert(self, function: Callable[[B_co], C]) -> "Rows[C]":
        """Replace each block by `function` of it, in place. Use only the result afterwards.

        Blocks that come out empty are dropped.
        """


class Store(Protocol):
    """Where local blocks lie: a list, or a spool on disk."""

    def __len__(self) -> int: ...
    def __getitem__(self, index: int, /) -> Any: ...
    def __setitem__(self, index: int, block: Any, /) -> None: ...


@dataclass(frozen=True)
class LocalRows(Generic[B]):
    """`Rows` on this machine, worked on by threads. `emptied` indexes blocks with no rows left."""

    store: Store
    emptied: frozenset[int] = frozenset()

    @functools.cached_property
    def _filled(self) -> list[int]:
        return [index for index in range(len(self.store)) if index not in self.emptied]

    def reduce(self, function: Callable[[B], S], progress: OnProgress = ignore) -> S:
        """The sum of `function` over the blocks, added in block order on any number of threads."""
        filled = self._filled
        result: S = ordered_sum(lambda at: function(self.store[filled[at]]), len(filled), progress)
        return result

    def convert(self, function: Callable[[B], C]) -> Rows[Any]:
        """Overwrite each block with `function` of it. Raises FcmError if no row is left."""
        emptied = set(self.emptied)
        converted = ordered_map(lambda index: function(self.store[index]), self._filled)
        for index, block in zip(self._filled, converted, strict=True):
            self.store[index] = block
            if not len(block):
                emptied.add(index)
        if len(emptied) == len(self.store):
            raise nothing_left()
        return LocalRows(self.store, frozenset(emptied))


def nothing_left() -> FcmError:
    """The error for a conversion that has dropped every row."""
    return FcmError(
        "No row is left that can be measured.", "Check `missing`, `na` and `row_scale`."
    )


def packed(points: Points) -> LocalRows[Block]:
    """Scaled points as rows in memory, every one kept."""
    pieces = -(-len(points) // BLOCK_ROWS)
    return LocalRows([Block.from_points(points[span]) for span in even_spans(len(points), pieces)])
