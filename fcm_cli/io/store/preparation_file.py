"""A preparation as the `steps` of a model file. docs/files.md describes them."""

from dataclasses import asdict

import numpy as np

from fcm_cli.core.fields import Fields
from fcm_cli.core.limits import MAX_MAGNITUDE, MIN_MAGNITUDE
from fcm_cli.core.prepare.encoding import Encoding
from fcm_cli.core.prepare.preparation import Codes, Preparation
from fcm_cli.core.prepare.steps.categories import Category
from fcm_cli.core.prepare.steps.scaling import Scaling
from fcm_cli.core.prepare.steps.transforms import Asinh, Log, Transform
from fcm_cli.core.prepare.steps.wild import Fences
from fcm_cli.core.settings import ROW_SCALES, SCALES

STEPS = ("codes", "log", "asinh", "row_scale", "place", "category")
NO_FENCE = 10 * MAX_MAGNITUDE  # JSON has no infinity, and no value is this large
TINY = np.finfo(float).tiny


def preparation_fields(preparation: Preparation) -> dict[str, object]:
    return {
        "na": preparation.na,
        "fences": fence_rows(preparation.fences),
        "steps": steps_of(preparation.encoding, preparation.codes),
        "scaling": asdict(preparation.scaling),
    }


def fence_rows(fences: Fences | None) -> object:
    return fences and np.clip([fences.low, fences.high], -NO_FENCE, NO_FENCE)


def steps_of(encoding: Encoding, codes: Codes) -> list[dict[str, object]]:
    names = encoding.columns
    steps: list[dict[str, object]] = []
    for index, values in codes.items():
        steps.append({"step": "codes", "column": names[index], "values": values})
    for index, transform in encoding.transforms.items():
        steps.append({"step": transform.name, "column": names[index], **asdict(transform)})
    if encoding.row_scale != "none":
        steps.append({"step": "row_scale", "name": encoding.row_scale})
    for latitude, longitude in encoding.places:
        steps.append({"step": "place", "column": names[latitude], "longitude": names[longitude]})
    for index, category in encoding.categories.items():
        steps.append({"step": "category", "column": names[index], **asdict(category)})
    return steps


def parse_preparation(fields: Fields, columns: tuple[str, ...]) -> Preparation:
    """Version 1 has the scaling alone."""
    encoding, codes = parse_steps(fields, columns)
    scaling = _parse_scaling(fields.part("scaling"), len(encoding.groups))
    na = fields.texts("na") if fields.has("na") else None
    return Preparation(encoding, scaling, parse_fences(fields, len(columns)), codes, na)


def parse_fences(fields: Fields, n_columns: int) -> Fences | None:
    if not fields.has("fences"):
        return None
    return Fences(*fields.array("fences", 2, n_columns, high=NO_FENCE))


def parse_steps(
    fields: Fields, columns: tuple[str, ...], key: str = "steps"
) -> tuple[Encoding, Codes]:
    places_of = {name: index for index, name in enumerate(columns)}
    codes, categories, places, row_scale = {}, {}, [], "none"
    transforms: dict[int, Transform] = {}
    for step in (
        fields.parts(key, may_be_empty=True) if fields.content["format_version"] > 1 else ()
    ):
        kind = step.choice("step", STEPS)
        if kind == "row_scale":
            row_scale = step.choice("name", ROW_SCALES)
            continue
        index = places_of[step.choice("column", places_of)]
        if kind == "codes":
            codes[index] = step.array("values", None).tolist()
        elif kind == "log":
            shift = step.number("shift", 0, NO_FENCE)
            transforms[index] = Log(shift, step.number("lowest", 0 if shift else TINY, NO_FENCE))
        elif kind == "asinh":
            transforms[index] = Asinh(step.number("width", MIN_MAGNITUDE**2, NO_FENCE))
        elif kind == "place":
            places.append((index, places_of[step.choice("longitude", places_of)]))
        else:
            categories[index] = Category(step.names("levels"), step.texts("rare"))
    taken = [*transforms, *categories, *(index for pair in places for index in pair)]
    if len(set(taken)) < len(taken):
        raise fields.damaged("a column has two steps that exclude each other")
    return Encoding(columns, transforms, categories, places, row_scale), codes


def _parse_scaling(fields: Fields, n_columns: int) -> Scaling:
    spread = fields.array("spread", n_columns, low=0)
    if not spread.any() or np.any((spread > 0) & (spread < MIN_MAGNITUDE)):
        raise fields.damaged(f"'scaling.spread' must be at least {MIN_MAGNITUDE:g} for some column")
    return Scaling(fields.choice("name", SCALES[1:]), fields.array("offset", n_columns), spread)
