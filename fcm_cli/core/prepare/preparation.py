"""The way from raw rows to the space of distances: clean, encode, scale.

It is chosen from the table alone, and does not depend on the number of clusters.
"""

from dataclasses import dataclass, field
from functools import partial
from typing import Self

import numpy as np

from fcm_cli.core.arrays import Bools, Floats, Ints
from fcm_cli.core.data.dataset import SEARCH_ROWS, Dataset
from fcm_cli.core.data.names import places_of
from fcm_cli.core.data.rows import Points, placeable
from fcm_cli.core.events import Listener
from fcm_cli.core.fields import Fields
from fcm_cli.core.prepare.encoding import Encoding
from fcm_cli.core.prepare.steps.codes import Codes
from fcm_cli.core.prepare.steps.row_scale import hint_at_row_scale, hint_at_zeros
from fcm_cli.core.prepare.steps.scaling import Scaling, keeps_its_scale
from fcm_cli.core.prepare.steps.wild import Fences
from fcm_cli.core.prepare.survey import Survey
from fcm_cli.core.settings import PrepareSettings


@dataclass(frozen=True)
class EncodedRows:
    """Encoded rows, and what was odd about each."""

    values: Floats
    placed: Bools  # (n,): the rows with enough cells to be measured
    wild: Bools  # (n,)
    unfamiliar: Bools  # (n, raw columns): unseen levels, and values without a logarithm


@dataclass(frozen=True)
class Preparation:
    """All the steps from raw rows to the space of distances, as a model stores them."""

    encoding: Encoding
    scaling: Scaling  # of the encoded columns
    fences: Fences | None = None  # in raw units
    codes: Codes = field(default_factory=Codes)

    @property
    def groups(self) -> Ints:
        """For each prepared column, the feature that it comes from."""
        return self.encoding.groups[self.scaling.used]

    def encode(self, raw: Floats, missing: str) -> EncodedRows:
        """Clean and encode raw rows, without scaling them. No row is dropped."""
        raw = self.codes.apply(raw)
        values = self.encoding.encode(raw)
        wild = self.fences.outside(raw) if self.fences else np.zeros(len(raw), bool)
        placed = placeable(values, missing) & placeable(values[:, self.scaling.used], "partial")
        return EncodedRows(values, placed, wild & placed, self.encoding.unfamiliar(raw))

    def readable(self, scaled: Floats) -> Floats:
        """From the space of distances back to the data's units."""
        return self.encoding.readable(self.scaling.undo(scaled))

    def stored(self) -> dict[str, object]:
        """Its fields in a model file."""
        return stored_steps(self.encoding, self.codes, self.fences) | {"scaling": self.scaling}

    @classmethod
    def parse(cls, model: Fields, columns: tuple[str, ...]) -> Self:
        """From those fields."""
        encoding, codes, fences = parse_steps(model, columns)
        return cls(
            encoding, Scaling.parse(model.part("scaling"), len(encoding.groups)), fences, codes
        )


def stored_steps(encoding: Encoding, codes: Codes, fences: Fences | None) -> dict[str, object]:
    """The fields that cluster models and rules have in common."""
    names = encoding.columns
    steps = [*codes.stored(names), *(step.stored(names) for step in encoding.steps)]
    return {"na": codes.declared, "fences": fences and fences.stored(), "steps": steps}


def parse_steps(model: Fields, columns: tuple[str, ...]) -> tuple[Encoding, Codes, Fences | None]:
    """From those fields."""
    places, entries = places_of(columns), model.parts("steps", may_be_empty=True)
    coding = [entry for entry in entries if entry.content.get("step") == "codes"]
    others = [entry for entry in entries if entry.content.get("step") != "codes"]
    codes = Codes.parse(model, coding, places)
    return Encoding.parse(others, places), codes, Fences.parse(model, len(columns))


@dataclass(frozen=True)
class Prepared:
    """A preparation, and the rows that it was chosen for."""

    preparation: Preparation
    dataset: Dataset  # encoded, and without the wild rows
    wild_rows: Floats  # raw
    usable_share: float  # of the table's rows
    raw_sample: Floats  # drawn evenly, whatever the weights


def prepare(
    raw: Dataset, settings: PrepareSettings, listen: Listener, earlier: Preparation | None = None
) -> Prepared:
    """An `earlier` preparation keeps its encoding and scaling. Cleaning is always chosen anew."""
    usable_share = raw.statistics.n_rows / max(raw.statistics.n_rows, raw.n_table_rows)
    raw_sample = raw.draw_evenly(raw.affordable(SEARCH_ROWS) / 2)

    codes = Codes.choose(survey := Survey(raw), settings, listen)
    if earlier and settings.na is None:
        codes = Codes({**earlier.codes.found, **codes.found})
    if codes.found:
        survey = Survey(raw.changed(partial(_without_codes, codes, settings.missing)))

    encoding = earlier.encoding if earlier else Encoding.choose(survey, settings)
    fences = None
    if settings.drops_wild and encoding.row_scale == "none":
        cycles = (step.columns[0] for step, _ in encoding.cycles.values())
        fences = Fences.choose(survey).without([*encoding.ranks, *cycles])
    wild = fences.wild_rows(survey, listen) if fences else raw_sample[:0]
    if fences and len(wild):  # they have no say in the steps either
        survey = Survey(survey.dataset.changed(partial(_inside, fences, settings.missing)))
        encoding = earlier.encoding if earlier else Encoding.choose(survey, settings)
    if not earlier:
        encoding.announce(listen)

    # The survey must be asked before the rows are encoded in place.
    if settings.na is None:
        hint_at_zeros(survey, encoding.measures, listen)
    one_unit = not earlier and keeps_its_scale(survey, encoding)
    encoded = survey.dataset
    if encoding.steps:
        change = partial(_encoded, encoding, settings.missing)
        encoded = encoded.changed(change, encoding.encoded_names)
    if earlier:
        scaling = earlier.scaling
    else:
        scaling = Scaling.choose(encoded, encoding, settings.scale, one_unit, listen)
    if one_unit and encoding.row_scale == "none" and not encoding.expansions:
        hint_at_row_scale(encoding.encode(survey.sample), listen)
    if not scaling.used.all() and encoded.rows.reduce(partial(_count_blank, scaling.used)):
        encoded = encoded.changed(partial(_measurable, scaling.used))
    preparation = Preparation(encoding, scaling, fences, codes)
    return Prepared(preparation, encoded, wild, usable_share, raw_sample)


def _without_codes(codes: Codes, missing: str, points: Points) -> Points:
    return _usable(points, codes.apply(points.values), missing)


def _inside(fences: Fences, missing: str, points: Points) -> Points:
    return _usable(points, points.values, missing, ~fences.outside(points.values))


def _encoded(encoding: Encoding, missing: str, points: Points) -> Points:
    return _usable(points, encoding.encode(points.values), missing)


def _count_blank(used: Bools, points: Points) -> int:
    return int(np.isnan(points.values)[:, used].all(axis=1).sum())


def _measurable(used: Bools, points: Points) -> Points:
    """A row with cells only in constant columns has no distance to anything."""
    return _usable(points, points.values, "partial", placeable(points.values[:, used], "partial"))


def _usable(points: Points, values: Floats, missing: str, kept: Bools | bool = True) -> Points:
    """The rows with new values, less those that can no longer be placed."""
    points, kept = points.with_values(values), kept & placeable(values, missing)
    if np.all(kept):
        return points
    points = points[np.asarray(kept)]
    return points.with_values(np.asfortranarray(points.values))
