"""model.json. docs/files.md describes its fields."""

from dataclasses import asdict

import numpy as np

from fcm_cli.core.clustering.model import Model, Training
from fcm_cli.core.limits import MAX_CLUSTERS, MAX_MAGNITUDE, MIN_MAGNITUDE
from fcm_cli.core.prepare.scaling import Scaling
from fcm_cli.core.settings import MISSING, SCALES, SHAPES
from fcm_cli.io.store.json_file import Fields, versioned

KIND = "fcm-model"
MAX_SCALED = 1e3 * MAX_MAGNITUDE / MIN_MAGNITUDE


def dump_model(model: Model) -> bytes:
    return versioned(
        KIND,
        {
            "columns": model.columns,
            "m": model.m,
            "missing": model.missing,
            "weights": model.weights,
            "scaling": asdict(model.scaling),
            "centers": model.centers,
            "shape": model.shape,
            "shapes": model.shapes,
            "noise": model.noise,
            "training": model.training and asdict(model.training),
        },
    )


def parse_model(name: str, data: bytes) -> Model:
    fields = Fields.of_kind(KIND, name, data)
    columns = fields.names("columns")
    centers = fields.array("centers", None, len(columns))
    k, d = centers.shape
    if k > MAX_CLUSTERS:
        raise fields.damaged(f"it has more than {MAX_CLUSTERS:,} centers")
    scaling = parse_scaling(fields.part("scaling"), d)

    shapes = None
    if fields.has("shape") and fields.choice("shape", SHAPES) == "ellipsoid":
        used = int(scaling.used.sum())
        shapes = fields.array("shapes", k, used, used, high=1e6)
        if not np.allclose(np.linalg.slogdet(shapes)[1], 0, atol=1e-3):
            raise fields.damaged("each of 'shapes' must have a determinant of 1 or -1")
    noise = fields.number("noise", 1 / MAX_SCALED, MAX_SCALED) if fields.has("noise") else None

    part = fields.part("training")
    training = Training(
        part.array("reach", k, low=0, high=MAX_SCALED),
        part.array("shares", k, low=0, high=1 + 1e-9),
        part.array("mean", d),
        part.array("deviation", d, low=0),
    )
    m, missing = fields.number("m", 1), fields.choice("missing", MISSING)
    weights = fields.text("weights") if fields.has("weights") else None
    return Model(columns, scaling, centers, m, missing, shapes, noise, training, weights)


def parse_scaling(fields: Fields, n_columns: int) -> Scaling:
    spread = fields.array("spread", n_columns, low=0)
    if not spread.any() or np.any((spread > 0) & (spread < MIN_MAGNITUDE)):
        raise fields.damaged(f"'scaling.spread' must be at least {MIN_MAGNITUDE:g} for some column")
    return Scaling(fields.choice("name", SCALES[1:]), fields.array("offset", n_columns), spread)
