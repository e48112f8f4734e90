"""The stored way from raw rows to the space of distances: clean, encode, scale."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from fcm_cli.core.arrays import Bools, Floats, Ints
from fcm_cli.core.data.rows import Points, placeable
from fcm_cli.core.prepare.encoding import Encoding
from fcm_cli.core.prepare.steps.scaling import Scaling
from fcm_cli.core.prepare.steps.wild import Fences

Codes = Mapping[int, Sequence[float]]  # by raw column


@dataclass(frozen=True)
class EncodedRows:
    values: Floats
    placed: Bools  # (n,): the rows with enough cells to be measured
    wild: Bools  # (n,)
    unfamiliar: Bools  # (n, raw columns): unseen levels, and values without a logarithm


@dataclass(frozen=True)
class Preparation:
    encoding: Encoding
    scaling: Scaling  # of the encoded columns
    fences: Fences | None = None  # in raw units
    codes: Codes = field(default_factory=dict)
    na: tuple[str, ...] | None = None  # the codes that the user declared, which the reader applies

    @property
    def groups(self) -> Ints:
        """For each prepared column, the feature that it comes from."""
        return self.encoding.groups[self.scaling.used]

    def encode(self, raw: Floats, missing: str) -> EncodedRows:
        raw = without_codes(self.codes, raw)
        values = self.encoding.encode(raw)
        wild = self.fences.outside(raw) if self.fences else np.zeros(len(raw), bool)
        placed = placeable(values, missing) & placeable(values[:, self.scaling.used], "partial")
        return EncodedRows(values, placed, wild & placed, self.encoding.unfamiliar(raw))

    def readable(self, scaled: Floats) -> Floats:
        return self.encoding.readable(self.scaling.undo(scaled))


def without_codes(codes: Codes, raw: Floats) -> Floats:
    if not codes:
        return raw
    raw = raw.copy(order="F")
    for index, found in codes.items():
        raw[np.isin(raw[:, index], found), index] = np.nan
    return raw


def usable(points: Points, values: Floats, missing: str, kept: Bools | bool = True) -> Points:
    """The rows with new values, less those that can no longer be placed."""
    points, kept = points.with_values(values), kept & placeable(values, missing)
    if np.all(kept):
        return points
    points = points[np.asarray(kept)]
    return points.with_values(np.asfortranarray(points.values))
