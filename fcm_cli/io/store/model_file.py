"""model.json. docs/files.md describes its fields."""

from dataclasses import asdict

from fcm_cli.core.arrays import Floats
from fcm_cli.core.clustering.baseline import Baseline, Counts
from fcm_cli.core.clustering.model import Model, Training
from fcm_cli.core.cmeans.clusters import Clusters
from fcm_cli.core.fields import Fields
from fcm_cli.core.limits import MAX_CLUSTERS, MAX_SCALED
from fcm_cli.core.prepare.preparation import Preparation
from fcm_cli.core.settings import MISSING
from fcm_cli.core.shapes import SHAPE_TYPES
from fcm_cli.io.store.json_file import parse_versioned, versioned

KIND = "fcm-model"


def dump_model(model: Model) -> bytes:
    return versioned(
        KIND,
        {
            "columns": model.columns,
            "m": model.m,
            "missing": model.missing,
            "weights": model.weights,
            **({} if model.named else {"named": False}),
            **model.preparation.stored(),
            "centers": model.centers,
            "prepared_centers": model.clusters.centers,
            "shape": model.shape,
            **model.clusters.parameters(),
            "noise": model.noise,
            "names": model.names or None,
            "baseline": model.baseline
            and {"marks": model.baseline.marks, **vars(model.baseline.counts)},
            "training": model.training and asdict(model.training),
        },
    )


def parse_model(name: str, data: bytes) -> Model:
    fields = parse_versioned(KIND, name, data)
    fields.content.setdefault("steps", [])
    columns = fields.names("columns")
    preparation = Preparation.parse(fields, columns)
    scaling = preparation.scaling
    if fields.content["format_version"] == 1:
        centers = scaling.apply(fields.array("centers", None, len(columns)))
    else:
        centers = fields.array("prepared_centers", None, int(scaling.used.sum()), high=MAX_SCALED)
    k, d = len(centers), len(scaling.spread)
    if k > MAX_CLUSTERS:
        raise fields.damaged(f"it has more than {MAX_CLUSTERS:,} centers")
    clusters = _parse_clusters(fields, centers)

    part = fields.part("training")
    training = Training(
        part.array("reach", k, low=0, high=MAX_SCALED),
        part.array("shares", k, low=0, high=1 + 1e-9),
        part.array("mean", d),
        part.array("deviation", d, low=0),
    )
    missing = fields.choice("missing", MISSING)
    weights = fields.text("weights") if fields.has("weights") else None
    named = fields.content.get("named") is not False
    names = fields.texts("names") if fields.has("names") else ()
    if len(names) not in (0, k):
        raise fields.damaged("'names' must have one text for each cluster")
    baseline = (
        _parse_baseline(fields.part("baseline"), k, len(columns), d)
        if fields.has("baseline")
        else None
    )
    return Model(preparation, clusters, missing, training, weights, named, baseline, names)


def _parse_baseline(fields: Fields, k: int, n_features: int, d: int) -> Baseline:
    marks = fields.array("marks", None, d)
    counts = Counts(
        rows=fields.number("rows", 1),
        placed=fields.number("placed", 0),
        outliers=fields.number("outliers", 0),
        sizes=fields.array("sizes", k + 1, low=0),
        missing=fields.array("missing", n_features, low=0),
        unfamiliar=fields.array("unfamiliar", n_features, low=0),
        sums=fields.array("sums", d, high=MAX_SCALED),
        seen=fields.array("seen", d, low=0),
        below=fields.array("below", 2, len(marks), d, low=0),
    )
    return Baseline(marks, counts)


def _parse_clusters(fields: Fields, centers: Floats) -> Clusters:
    noise = fields.number("noise", 1 / MAX_SCALED, MAX_SCALED) if fields.has("noise") else None
    shape = SHAPE_TYPES[fields.choice("shape", SHAPE_TYPES) if fields.has("shape") else "sphere"]
    return shape.parse(fields, centers, fields.number("m", 1), noise)
