"""The rules model. docs/files.md describes its fields."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from fcm_cli.core.data.names import indices_of
from fcm_cli.core.data.reading import Reading
from fcm_cli.core.drift.baseline import Baseline
from fcm_cli.core.fields import Fields
from fcm_cli.core.limits import MAX_MAGNITUDE, MAX_RULES, MIN_MAGNITUDE
from fcm_cli.core.options import RULE_OUTPUTS
from fcm_cli.core.prepare.encoding import Encoding
from fcm_cli.core.prepare.preparation import parse_steps, stored_steps
from fcm_cli.core.prepare.steps.categories import Category
from fcm_cli.core.prepare.steps.transforms import Transform
from fcm_cli.core.rules.model import Premises, Rules
from fcm_cli.core.rules.table.conditions import Condition
from fcm_cli.core.rules.table.missing import Imputer
from fcm_cli.core.rules.table.predictor import LIMIT, Calibration, Inputs, Predictor, Targets
from fcm_cli.io.store.json_file import parse_versioned, versioned
from fcm_cli.io.store.upgrades import upgraded_rules, with_conditions

KIND = "fcm-rules"
LARGEST = MAX_MAGNITUDE**3


def dump_rules(predictor: Predictor, validation: object) -> bytes:
    """The bytes of a rules file in the newest format, with the `validation` scores as given."""
    rules, inputs, targets = predictor.rules, predictor.inputs, predictor.targets
    imputer, means = inputs.imputer, predictor.means
    assert imputer is not None
    assert means is not None
    columns: dict[str, Any] = {
        "center": rules.premises.centers,
        "width": rules.premises.widths,
        "exponent": rules.premises.exponents,
        "value": rules.values,
        "slopes": rules.slopes,
        "share": predictor.shares,
        "mean": means,
        "conditions": [
            [each.stored(inputs.encoding.columns) for each in own] for own in predictor.conditions
        ],
    }
    training = asdict(imputer) | {"low": rules.low, "high": rules.high, "reach": rules.reach}
    return versioned(
        KIND,
        {
            "inputs": inputs.encoding.columns,
            "targets": targets.encoding.columns,
            "output": rules.output,
            "readable": predictor.is_readable,
            **stored_steps(inputs.encoding, inputs.codes, inputs.fences),
            **predictor.reading.stored(),
            "target_steps": [
                step.stored(targets.encoding.columns) for step in targets.encoding.steps
            ],
            "terms": rules.inputs,
            "discrete": [inputs.encoding.columns[index] for index in inputs.discrete],
            "calibration": targets.calibration,
            "rules": [
                {key: part[index] for key, part in columns.items()}
                for index in range(len(rules.premises))
            ],
            "training": training | {"targets": targets.seen},
            "baseline": predictor.baseline and predictor.baseline.stored(),
            "validation": validation,
        },
    )


def parse_rules(name: str, data: bytes) -> Predictor:
    """The predictor in a rules file of any version. A damaged file is refused."""
    fields = upgraded_rules(parse_versioned(KIND, name, data))
    inputs, targets, parts = _inputs(fields), _targets(fields), fields.parts("rules")
    rules = _rules(fields, inputs.names, targets.encoding.encoded_names)
    d, training, means = len(rules.inputs), fields.part("training"), None
    if not training.is_null("mean"):
        imputer = Imputer(
            training.array("mean", d),
            training.array("deviation", d, low=MIN_MAGNITUDE**2),
            training.array("correlation", d, d, high=1),
            rules.low,
            rules.high,
        )
        inputs = replace(inputs, imputer=imputer)
    if not parts[0].is_null("mean"):
        means = np.array([rule.array("mean", len(rules.targets)) for rule in parts])
    shares = np.array([rule.number("share", 0, 1) for rule in parts])
    conditions = []
    if not parts[0].is_null("conditions"):
        conditions = [
            [Condition.parse(each, inputs.encoding) for each in rule.parts("conditions", True)]
            for rule in parts
        ]
    baseline = None
    if not fields.is_null("baseline"):
        baseline = Baseline.parse(fields.part("baseline"), len(shares), inputs.encoding)
        if not len(baseline.marks):
            raise fields.damaged("'baseline.marks' is missing")
    is_readable, reading = fields.flag("readable"), Reading.parse(fields)
    return with_conditions(
        Predictor(inputs, targets, rules, shares, means, reading, baseline, conditions, is_readable)
    )


def _encoding_is_plain(encoding: Encoding) -> bool:
    return not encoding.without(Transform).without(Category).steps


def _inputs(fields: Fields) -> Inputs:
    encoding, codes, fences = parse_steps(fields, fields.names("inputs"))
    terms = fields.names("terms")
    kept = np.array([name in terms for name in encoding.encoded_names])
    inputs = Inputs(encoding, kept, codes, fences, estimates_wild=fields.flag("estimates_wild"))
    if inputs.names != terms or not _encoding_is_plain(encoding):
        raise fields.damaged("'terms' must follow from 'inputs' and 'steps'")
    named = fields.texts("discrete") if fields.has("discrete") else ()
    discrete = tuple(index for index, name in enumerate(encoding.columns) if name in named)
    return replace(inputs, discrete=discrete)


def _targets(fields: Fields) -> Targets:
    encoding = Encoding.parse(
        fields.parts("target_steps", may_be_empty=True), indices_of(fields.names("targets"))
    )
    t, seen, calibration = len(encoding.groups), None, None
    if encoding.categories or fields.has("calibration"):
        part = fields.part("calibration")
        biases = part.array("biases", max(t, 2), high=LIMIT)
        sharpness = None if part.is_null("sharpness") else part.number("sharpness", 0, LIMIT)
        calibration = Calibration(sharpness, biases)
    elif not fields.part("training").is_null("targets"):
        seen = fields.part("training").array("targets", 2, t)
    is_pooled = any(category.rare for category in encoding.categories.values())
    if (calibration and len(encoding.columns) > 1) or is_pooled or not _encoding_is_plain(encoding):
        raise fields.damaged("'target_steps' do not suit 'targets'")
    return Targets(encoding, seen, calibration)


def _rules(fields: Fields, inputs: tuple[str, ...], targets: tuple[str, ...]) -> Rules:
    if len(rules := fields.parts("rules")) > MAX_RULES:
        raise fields.damaged(f"it has more than {MAX_RULES} rules")
    d, t, training = len(inputs), len(targets), fields.part("training")
    low, high = training.array("low", d), training.array("high", d)
    if np.any(high - low < MIN_MAGNITUDE):
        raise fields.damaged("'training.high' must be above 'training.low'")

    premises = Premises(
        np.array([rule.array("center", d) for rule in rules]),
        np.array([rule.array("width", d, low=MIN_MAGNITUDE**2, high=LARGEST) for rule in rules]),
        np.array([rule.number("exponent", 0.01, 100) for rule in rules]),
    )
    return Rules(
        inputs,
        targets,
        fields.choice("output", RULE_OUTPUTS),
        premises,
        np.array([rule.array("value", t, high=LARGEST) for rule in rules]),
        np.array([rule.array("slopes", t, d, high=LARGEST) for rule in rules]),
        low,
        high,
        training.number("reach", 0),
    )
