"""The way from raw rows to the space of distances: clean, encode, scale.

It is chosen from the table alone, and does not depend on the number of clusters.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Self

import numpy as np

from fcm_cli.core.arrays import Bools, Floats, Ints
from fcm_cli.core.data.dataset import SEARCH_ROWS, Dataset
from fcm_cli.core.data.names import indices_of
from fcm_cli.core.data.rows import Points, placeable
from fcm_cli.core.events import OnEvent
from fcm_cli.core.fields import Fields
from fcm_cli.core.options import PrepareOptions
from fcm_cli.core.prepare.encoding import Encoding
from fcm_cli.core.prepare.profile import DataProfile
from fcm_cli.core.prepare.steps.codes import Codes
from fcm_cli.core.prepare.steps.row_scale import RowScale, hint_at_row_scale, hint_at_zeros
from fcm_cli.core.prepare.steps.scaling import Scaling, keeps_its_scale
from fcm_cli.core.prepare.steps.transforms import given_periods
from fcm_cli.core.prepare.steps.wild import Fences
from fcm_cli.core.stats.columns import ColumnStatistics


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
        placed = placeable(values, missing)
        if not self.scaling.used.all():
            placed &= placeable(values[:, self.scaling.used], "partial")
        return EncodedRows(values, placed, wild & placed, self.encoding.unfamiliar(raw))

    def readable(self, scaled: Floats) -> Floats:
        """From the space of distances back to the data's units."""
        return self.encoding.readable(self.scaling.undo(scaled))

    def with_rows_scaled(self, made_up: Floats) -> Floats:
        """Made-up rows in the space of distances, scaled by row if the real ones are."""
        if self.encoding.row_scale == "none":
            return made_up
        values, measures = self.scaling.undo(made_up), slice(len(self.encoding.measures))
        values[:, measures] = RowScale((), self.encoding.row_scale).apply(values[:, measures])
        return np.nan_to_num(self.scaling.apply(values))

    def stored(self) -> dict[str, object]:
        """Its fields in a model file."""
        return stored_steps(self.encoding, self.codes, self.fences) | {"scaling": self.scaling}

    @classmethod
    def parse(cls, model: Fields, columns: tuple[str, ...]) -> Self:
        """Read the fields that `stored` writes."""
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
    """Read the fields that `stored_steps` writes."""
    indices, entries = indices_of(columns), model.parts("steps", may_be_empty=True)
    coding = [entry for entry in entries if entry.content.get("step") == "codes"]
    others = [entry for entry in entries if entry.content.get("step") != "codes"]
    codes = Codes.parse(model, coding, indices)
    return Encoding.parse(others, indices), codes, Fences.parse(model, len(columns))


@dataclass(frozen=True)
class Prepared:
    """A preparation, and the rows that it was chosen for."""

    preparation: Preparation
    dataset: Dataset  # encoded, and without the wild rows
    wild_rows: Floats  # raw
    usable_share: float  # of the table's rows
    raw_sample: Floats  # drawn evenly, whatever the weights
    raw_statistics: ColumnStatistics  # without the codes and the wild rows


def prepare(
    raw: Dataset, options: PrepareOptions, on_event: OnEvent, earlier: Preparation | None = None
) -> Prepared:
    """An `earlier` preparation keeps its encoding and scaling. Cleaning is always chosen anew."""
    usable_share = raw.statistics.n_rows / max(raw.statistics.n_rows, raw.n_table_rows)
    raw_sample = raw.draw_evenly(raw.affordable(SEARCH_ROWS) / 2)
    profile, codes = _without_codes(raw, options, on_event, earlier)
    profile, fences, wild_rows = _without_wild_rows(profile, options, on_event)
    raw_statistics = profile.dataset.statistics
    if earlier:
        encoding, scaling = earlier.encoding, earlier.scaling
        encoded = _encoded(profile.dataset, encoding, options.missing)
    else:
        encoding, scaling, encoded = _choose_steps(profile, options, on_event)
    preparation = Preparation(encoding, scaling, fences, codes)
    measurable = _measurable(encoded, scaling.used)
    return Prepared(preparation, measurable, wild_rows, usable_share, raw_sample, raw_statistics)


def _choose_steps(
    profile: DataProfile, options: PrepareOptions, on_event: OnEvent
) -> tuple[Encoding, Scaling, Dataset]:
    """The encoding and the scaling that the rows call for, and the rows encoded."""
    encoding = Encoding.choose(profile, options)
    encoding.announce(on_event)
    if profile.dataset.is_image and not encoding.steps and options.scale == "auto":
        return encoding, Scaling.by_band(profile.dataset, on_event), profile.dataset
    # The profile must be asked before the rows are encoded in place.
    if options.na is None:
        hint_at_zeros(profile, encoding.measures, on_event)
    one_unit = keeps_its_scale(profile, encoding)
    encoded = _encoded(profile.dataset, encoding, options.missing)
    scaling = Scaling.choose(encoded, encoding, options.scale, one_unit, on_event)
    if one_unit and encoding.row_scale == "none" and not encoding.expansions:
        hint_at_row_scale(encoding.encode(profile.sample), on_event)
    return encoding, scaling, encoded


def _encoded(raw: Dataset, encoding: Encoding, missing: str) -> Dataset:
    if not encoding.steps:
        return raw
    return raw.changed(partial(_mapped, encoding.encode, missing), encoding.encoded_names)


def _mapped(change: Callable[[Floats], Floats], missing: str, points: Points) -> Points:
    values = change(points.values)
    return points.with_values(values).where(placeable(values, missing))


def _measurable(encoded: Dataset, used: Bools) -> Dataset:
    """Without the rows that have cells only in constant columns, and so no distance."""
    if used.all() or not encoded.statistics.has_missing[used].all():
        return encoded
    return encoded.changed(partial(_with_a_cell_in, used))


def _with_a_cell_in(used: Bools, points: Points) -> Points:
    return points.where(placeable(points.values[:, used], "partial"))


def _without_codes(
    raw: Dataset, options: PrepareOptions, on_event: OnEvent, earlier: Preparation | None
) -> tuple[DataProfile, Codes]:
    """The `earlier` codes of a refit still count, unless the options name others."""
    profile = DataProfile(raw)
    codes = Codes.choose(profile, options, on_event)
    if earlier and options.na is None:
        codes = Codes({**earlier.codes.found, **codes.found})
    if codes.found:
        profile = DataProfile(raw.changed(partial(_mapped, codes.apply, options.missing)))
    return profile, codes


def _without_wild_rows(
    profile: DataProfile, options: PrepareOptions, on_event: OnEvent
) -> tuple[DataProfile, Fences | None, Floats]:
    """The rows that take part in a fit, the fences around them, and the raw rows outside."""
    if not options.drops_wild or options.row_scale != "none":
        return profile, None, profile.sample[:0]
    fences = Fences.choose(profile, given_periods(profile, options))
    if len(wild_rows := fences.wild_rows(profile, on_event)):
        profile = DataProfile(profile.dataset.changed(partial(_inside, fences)))
    return profile, fences, wild_rows


def _inside(fences: Fences, points: Points) -> Points:
    return points.where(~fences.outside(points.values))
