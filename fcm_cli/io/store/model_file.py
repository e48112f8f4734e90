"""model.json. docs/files.md describes its fields."""

from collections.abc import Iterator
from dataclasses import asdict

from fcm_cli.core.clustering.model import Model, Naming, Training
from fcm_cli.core.clustering.smoothing import Smoothing
from fcm_cli.core.data.reading import Reading
from fcm_cli.core.drift.baseline import Baseline
from fcm_cli.core.errors import OptionError
from fcm_cli.core.fields import Fields
from fcm_cli.core.limits import MAX_CLUSTERS, MAX_SCALED
from fcm_cli.core.options import MISSING, ModelOptions
from fcm_cli.core.prepare.preparation import Preparation
from fcm_cli.core.shapes import SHAPE_TYPES
from fcm_cli.io.store.json_file import parse_versioned, versioned
from fcm_cli.io.store.upgrades import upgraded_model

KIND = "fcm-model"


def dump_model(model: Model) -> bytes:
    """The bytes of model.json, in the newest format version."""
    return versioned(
        KIND,
        {
            "columns": model.columns,
            "settings": model.options.given,
            "m": model.m,
            "missing": model.missing,
            "weights": model.weights,
            **({} if model.named else {"named": False}),
            **({} if model.labels_wild else {"labels_wild": False}),
            **model.reading.stored(),
            **({"questions": model.questions} if model.questions else {}),
            **({"bands": model.bands} if model.bands else {}),
            **({"smoothing": model.smoothing} if model.smoothing != Smoothing() else {}),
            **model.preparation.stored(),
            "centers": model.centers,
            "prepared_centers": model.clusters.centers,
            "shape": model.shape,
            **model.clusters.parameters(),
            "noise": model.noise,
            "names": model.names or None,
            **({"namings": model.namings} if model.namings else {}),
            "baseline": model.baseline and model.baseline.stored(),
            "training": model.training and asdict(model.training),
        },
    )


def parse_model(name: str, data: bytes, log: bytes = b"") -> Model:
    """The model in a file of any version. Whatever could mislabel a row is refused as damage."""
    fields = upgraded_model(parse_versioned(KIND, name, data), log)
    columns = fields.names("columns")
    preparation = Preparation.parse(fields, columns)
    used = preparation.scaling.used
    centers = fields.array("prepared_centers", None, int(used.sum()), high=MAX_SCALED)
    k, d = len(centers), len(used)
    if k > MAX_CLUSTERS:
        raise fields.damaged(f"it has more than {MAX_CLUSTERS:,} centers")
    noise = fields.number("noise", 1 / MAX_SCALED, MAX_SCALED) if fields.has("noise") else None
    shape = SHAPE_TYPES[fields.choice("shape", SHAPE_TYPES)]
    training = fields.part("training")
    names = fields.texts("names") if fields.has("names") else ()
    if len(names) not in (0, k):
        raise fields.damaged("'names' must have one text for each cluster")
    options, questions = _parse_options(fields.part("settings")), fields.optional_part("questions")
    return Model(
        preparation,
        shape.parse(fields, centers, fields.number("m", 1), noise),
        missing=fields.choice("missing", MISSING),
        min_membership=options.min_membership,
        training=Training(
            training.array("reach", k, low=0, high=MAX_SCALED),
            training.array("shares", k, low=0, high=1 + 1e-9),
            training.array("mean", d),
            training.array("deviation", d, low=0),
        ),
        weights=fields.text("weights") if fields.has("weights") else None,
        named=fields.flag("named", default=True),
        baseline=Baseline.parse(fields.part("baseline"), k + 1, preparation.encoding),
        names=names,
        namings=tuple(_parse_namings(fields, len(preparation.encoding.readable_names))),
        options=options,
        labels_wild=fields.flag("labels_wild", default=True),
        reading=Reading.parse(fields),
        questions={name: questions.text(name) for name in questions.content},
        smoothing=Smoothing.parse(fields),
        bands=fields.names("bands") if fields.has("bands") else (),
    )


def _parse_namings(fields: Fields, n_columns: int) -> Iterator[Naming]:
    for each in fields.parts("namings", may_be_empty=True) if fields.has("namings") else ():
        names = each.texts("names")
        yield Naming(names, each.array("centers", len(names), n_columns))


def _parse_options(fields: Fields) -> ModelOptions:
    try:
        return ModelOptions.parse(fields.content)
    except (OptionError, TypeError) as error:
        raise fields.damaged(f"'settings' must be options of a fit ({error})") from None
