"""Choosing the encoding: what the columns call for, and what the user asks for."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from fcm_cli.core.arrays import Floats
from fcm_cli.core.data.dataset import Dataset
from fcm_cli.core.data.levels import LevelWeights
from fcm_cli.core.data.names import expand_names
from fcm_cli.core.data.rows import Points
from fcm_cli.core.errors import FcmError, SettingsError, listed
from fcm_cli.core.events import Choice, Listener
from fcm_cli.core.limits import MAX_COLUMNS
from fcm_cli.core.prepare.choose_scaling import are_alike
from fcm_cli.core.prepare.encoding import Encoding
from fcm_cli.core.prepare.steps.categories import Category
from fcm_cli.core.prepare.steps.places import find_places
from fcm_cli.core.prepare.steps.transforms import (
    LEAST_GAIN,
    Transform,
    likelihood_gain,
    transform_for,
)
from fcm_cli.core.prepare.steps.wild import bulk, far_fences
from fcm_cli.core.settings import PrepareSettings
from fcm_cli.core.stats.columns import ColumnStatistics
from fcm_cli.core.stats.quantiles import present

MOST_JUDGED = 100  # of many alike columns, so many decide whether all are transformed


def natural_encoding(raw: Dataset, sample: Floats) -> tuple[Encoding, bool]:
    """The encoding that the columns call for, and whether their measures are alike."""
    places = find_places(raw.columns, raw.statistics.low, raw.statistics.high)
    encoding = Encoding(raw.columns, {}, _find_categories(raw), places)
    alike = _are_alike(sample, encoding)
    return replace(encoding, transforms=_find_transforms(raw, sample, encoding, alike)), alike


def _find_categories(raw: Dataset) -> dict[int, Category]:
    if not raw.categories:
        return {}
    by_name = {raw.columns[index]: index for index in raw.categories}
    levels = raw.rows.reduce(partial(LevelWeights.of, by_name))
    found = {index: Category.of(levels.by_text(name)) for name, index in by_name.items()}
    if len(raw.columns) + sum(len(each.names) - 1 for each in found.values()) > MAX_COLUMNS:
        problem = f"With one for each level, there are over {MAX_COLUMNS:,} columns, the limit."
        raise FcmError(problem, "Choose fewer `columns`.")
    return found


def _are_alike(sample: Floats, encoding: Encoding) -> bool:
    """Judged without the wild cells, which would make any column stand out."""
    ends = bulk(sample)
    wild = far_fences(ends, ends[1] - ends[0]).crossed_by(sample)
    statistics = ColumnStatistics.of(
        Points.of(np.where(wild, np.nan, sample) if wild.any() else sample)
    )
    ranges = np.where(statistics.varies, statistics.high - statistics.low, 0)
    return are_alike(statistics.deviation[encoding.measures], ranges[encoding.measures])


def _find_transforms(
    raw: Dataset, sample: Floats, encoding: Encoding, alike: bool
) -> dict[int, Transform]:
    """Alike columns all get the same transform, or none."""
    lowest = raw.statistics.low
    varies = raw.statistics.varies
    varying = [index for index in encoding.measures if varies[index]]
    if alike and varying:
        judged = varying[:: -(-len(varying) // MOST_JUDGED)]
        shared = transform_for(present(sample[:, judged].ravel()), lowest[varying].min())
        gains = [likelihood_gain(present(sample[:, index]), shared) for index in judged]
        return dict.fromkeys(varying, shared) if np.median(gains) > LEAST_GAIN else {}
    found = {}
    for index in varying:
        values = present(sample[:, index])
        transform = transform_for(values, lowest[index])
        if likelihood_gain(values, transform) > LEAST_GAIN:
            found[index] = transform
    return found


def as_asked(
    natural: Encoding, raw: Dataset, sample: Floats, settings: PrepareSettings
) -> Encoding:
    encoding = replace(natural, row_scale=settings.row_scale)
    if settings.row_scale != "none" and len(natural.numbers) < 2:
        raise SettingsError("", "`row_scale` needs at least two numeric columns.")
    asked: Mapping[str, str] = dict(settings.transform)
    is_automatic = settings.scale == "auto" and settings.row_scale == "none"
    general = asked.get("", "auto" if is_automatic else "none")
    kinds = dict.fromkeys(natural.numbers, general)
    for names, kind in asked.items():
        for name in expand_names([names], raw.columns, "The list of features") if names else ():
            if kind == "log" and raw.columns.index(name) in natural.categories:
                raise FcmError(f"Column '{name}' is a category, and has no logarithm.")
            kinds[raw.columns.index(name)] = kind

    transforms = {}
    for index, kind in kinds.items():
        if kind == "log":
            transforms[index] = transform_for(present(sample[:, index]), raw.statistics.low[index])
        elif kind == "auto" and index in natural.transforms:
            transforms[index] = natural.transforms[index]
    places = [pair for pair in natural.places if kinds[pair[0]] == kinds[pair[1]] == "auto"]
    return replace(encoding, transforms=transforms, places=places)


def announce(encoding: Encoding, listen: Listener) -> None:
    for name, why in (("log", "long tails"), ("asinh", "long tails and negative values")):
        indices = [index for index, each in encoding.transforms.items() if each.name == name]
        if indices:
            names = listed([encoding.columns[index] for index in indices])
            listen(Choice(name, f"{names}, for their {why}", "transform"))
    if encoding.categories:
        texts = [
            f"{encoding.columns[index]} ({len(category.levels)}"
            + (f", and {len(category.rare):,} rare ones pooled)" if category.rare else ")")
            for index, category in encoding.categories.items()
        ]
        listen(Choice("levels", listed(texts), "columns"))
    for pair in encoding.places:
        names = " and ".join(encoding.columns[index] for index in pair)
        listen(Choice("place", f"{names}, as a point on the globe", "transform=none"))
