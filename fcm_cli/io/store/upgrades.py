"""Files of older formats, brought up to date as they are loaded. Nothing else knows of them."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from fcm_cli.core.arrays import Floats
from fcm_cli.core.clustering.model import Model
from fcm_cli.core.clustering.totals import ClusterTotals
from fcm_cli.core.data.rows import total
from fcm_cli.core.errors import FcmError
from fcm_cli.core.fields import Fields
from fcm_cli.core.option_base import Given
from fcm_cli.core.options import ClusterOptions, PrepareOptions
from fcm_cli.core.prepare.steps.scaling import Scaling
from fcm_cli.core.rules.table.conditions import Condition
from fcm_cli.core.rules.table.predictor import Predictor
from fcm_cli.io.columns.reader import FeatureReader
from fcm_cli.io.store.log import parse_start
from fcm_cli.io.store.summary import ClusterFigures, Summary
from fcm_cli.io.tables.table import Table

ASSUMED_ROWS = 500.0  # version 1 stored only shares; this turns them into counts


def upgraded_model(fields: Fields, log: bytes) -> Fields:
    """A cluster model's fields, as the newest version has them."""
    version = fields.content["format_version"]
    if version == 1:
        fields = fields.updated(_version_1_model(fields))
    if version < 3:
        logged = _logged_options(log) if version == 2 else {}
        given = _inferred_options(fields, version) | logged
        fields = fields.updated({"settings": given, "labels_wild": not fields.has("fences")})
    if version == 3 and (fields.has("bands") or fields.has("smoothing")):
        fields = fields.updated({"smoothing": _version_3_smoothing(fields)})
    return fields


def _version_3_smoothing(fields: Fields) -> dict[str, object]:
    """Rounds that were asked for stay. Whatever `auto` had chosen gives way to the vote."""
    stored = fields.part("smoothing").content if fields.has("smoothing") else {}
    smooth = fields.part("settings").content.get("smooth", "auto")
    return {"coordinates": [], "radius": 0} | stored | {"smooth": smooth}


def _version_1_model(fields: Fields) -> dict[str, object]:
    """The fields that version 1 lacks. It had only scaling, and only weighted training figures."""
    d, training = len(fields.names("columns")), fields.part("training")
    centers = fields.array("centers", None, d)
    shares = training.array("shares", len(centers), low=0)
    by_rows = not fields.has("weights")
    sizes = np.append(shares, max(0, 1 - shares.sum()))
    return {
        "steps": [],
        "na": [],
        "shape": fields.content.get("shape") or "sphere",
        "prepared_centers": Scaling.parse(fields.part("scaling"), d).apply(centers).tolist(),
        "baseline": {
            **dict.fromkeys(("marks", "below", "missing")),
            **dict.fromkeys(("rows", "placed"), ASSUMED_ROWS),
            "outliers": 0,
            "unfamiliar": [0] * d,
            "seen": [ASSUMED_ROWS] * d,
            "sizes": (ASSUMED_ROWS * sizes).tolist() if by_rows else None,
            "sums": (ASSUMED_ROWS * training.array("mean", d)).tolist() if by_rows else None,
        },
    }


def _inferred_options(fields: Fields, version: int) -> dict[str, object]:
    """Infer an older model's options. Whatever the fit could have chosen itself is left unset."""
    steps, scale = fields.parts("steps", may_be_empty=True), fields.part("scaling").text("name")
    row_scales = [step.text("name") for step in steps if step.text("step") == "row_scale"]
    kept_wild = not fields.has("fences") and not row_scales
    is_as_typed = all(step.text("step") == "category" for step in steps)
    was_unscaled = version == 2 and scale == "none" and kept_wild and is_as_typed
    missing = fields.content.get("missing")
    return {
        "weights": fields.content.get("weights"),
        "na": fields.content.get("na"),
        "missing": None if missing == PrepareOptions.missing else missing,
        "scale": scale if scale == "range" or was_unscaled else None,
        "row_scale": next(iter(row_scales), None),
        "wild": "keep" if kept_wild and not was_unscaled else None,
        "noise": fields.has("noise") or None,
    }


def _logged_options(log: bytes) -> Given:
    """The options that cannot be inferred from a model, read from the log of its run."""
    with suppress(ValueError, LookupError, TypeError):  # no log, or one that was edited
        arguments = parse_start("the log", log)[1]
        given = {
            name: arguments.get(name) for name in ("scale", "m", "shape", "seed", "min_membership")
        }
        given["transform"] = dict(arguments.get("transform") or ())
        return ClusterOptions.parse({n: v for n, v in given.items() if v and v != "auto"}).given
    return {}


def upgraded_rules(fields: Fields) -> Fields:
    """Rules as the newest version has them. Before version 3, they did not describe their rows."""
    if (version := fields.content["format_version"]) >= 3:
        return fields
    unknown = dict.fromkeys(["conditions", "mean"] if version == 1 else ["conditions"])
    rules = [rule.content | unknown for rule in fields.parts("rules")]
    fields = fields.updated({"rules": rules, "baseline": None, "estimates_wild": True})
    if version == 2:
        return fields
    # Version 1 had no preparation and no imputer.
    training = fields.part("training").content | dict.fromkeys(("mean", "targets"))
    terms = list(fields.names("inputs"))
    return fields.updated({"steps": [], "target_steps": [], "terms": terms, "training": training})


def with_conditions(model: Predictor) -> Predictor:
    """Rules before version 3 store no conditions, so theirs are derived from the premises."""
    derived = (list(_of_premises(model, rule)) for rule in range(len(model.shares)))
    return replace(model, conditions=model.conditions or list(derived))


def _of_premises(model: Predictor, rule: int) -> Iterator[Condition]:
    rules, encoding, kept = model.rules, model.inputs.encoding, model.inputs.kept
    centers, widths = rules.premises.centers[rule], rules.premises.widths[rule]
    if len(rules.values) == 1:
        return  # a single rule always applies
    owners = encoding.groups[kept]
    for column in dict.fromkeys(owners.tolist()):
        terms = np.flatnonzero(owners == column)
        if category := encoding.categories.get(column):
            indicators = np.eye(len(category.names))[:, kept[encoding.level_columns(column)]]
            steps = np.abs(indicators - centers[terms]) / widths[terms]
            costs = (steps ** (2 * rules.premises.exponents[rule])).sum(axis=1)
            if not (fits := costs <= costs.min() + 1).all():
                yield Condition(column, category.levels_of(np.flatnonzero(fits)))
            continue
        [at] = terms
        ends = centers[at] + widths[at] * np.array([-1, 1])
        if (is_limit := (ends > rules.low[at]) & (ends < rules.high[at])).any():
            ends = np.clip(ends, rules.low[at], rules.high[at])
            ends = encoding.transforms[column].undo(ends) if column in encoding.transforms else ends
            low, high = (
                float(f"{x:.4g}") if is_shown else None
                for x, is_shown in zip(ends, is_limit, strict=True)
            )
            yield Condition(column, None, low, high)


def upgraded_summary(
    summary: Summary, model: Model, sample: Floats, memberships: Table | None
) -> Summary:
    """Recompute what a summary before version 3 lacks, from the memberships or else the sample."""
    if (stored := summary.labelled) and stored.shares:
        return summary

    def totals_of(values: Floats, weights: Floats | None) -> ClusterTotals:
        return ClusterTotals.from_labels(model, values, model.label(values), weights)

    with suppress(FcmError):  # the features were not kept, or are in another number format
        if memberships and model.weights in (None, *memberships.names):
            features = FeatureReader.from_model(memberships, model)
            numbers = replace(summary.numbers, na=features.numbers.na)
            features = replace(features, numbers=numbers)
            batches = memberships.batches()
            totals = total(totals_of(features.values(b), features.weights_of(b)) for b in batches)
            return replace(
                summary, labelled=ClusterFigures.from_totals(totals, model.encoding, numbers)
            )
    totals = totals_of(sample, None)
    rows_for_each = np.divide(summary.sizes, np.maximum(totals.weights[:-1], 1))
    borders = Counter(
        {pair: round(n * rows_for_each[pair[0]]) for pair, n in totals.borders.items()}
    )
    found = ClusterFigures.from_totals(
        replace(totals, borders=borders), model.encoding, summary.numbers
    )
    means = stored.means if stored else found.means
    return replace(summary, labelled=replace(found, means=means, shares=summary.shares(model)))


def is_repeatable(model: Model, summary: Summary) -> bool:
    """Does a command still give this run? Version 3 brought other defaults, and 4 the vote."""
    was_smoothed_otherwise = model.smoothing.smooth == "auto" and summary.relabelled_rows is None
    return summary.versions is not None and not was_smoothed_otherwise


def pinned_count(summary: Summary) -> Given:
    """The options that keep a k which was chosen by merit, as version 3 chose it."""
    is_by_merit = summary.auto_k and summary.auto_k.criterion == "merit"
    return dict.fromkeys(("min_k", "max_k"), summary.k) if is_by_merit else {}
