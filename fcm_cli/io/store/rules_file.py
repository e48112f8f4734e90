"""The rules model. docs/files.md describes its fields."""

from pathlib import Path

import numpy as np

from fcm_cli.core.limits import MAX_MAGNITUDE, MAX_RULES, MIN_MAGNITUDE
from fcm_cli.core.rules.model import Rules
from fcm_cli.core.rules.premises import Premises
from fcm_cli.core.settings import RULE_OUTPUTS
from fcm_cli.io.store.json_file import Fields, versioned
from fcm_cli.io.store.run_folder import MODEL
from fcm_cli.io.tables.formats.streams import STDIN, display_name, read_bytes

KIND = "fcm-rules"
LARGEST = MAX_MAGNITUDE**3


def dump_rules(rules: Rules, validation: object) -> bytes:
    premises = rules.premises
    columns = {
        "center": premises.centers,
        "width": premises.widths,
        "exponent": premises.exponents,
        "value": rules.values,
        "slopes": rules.slopes,
        "share": rules.shares,
    }
    return versioned(
        KIND,
        {
            "inputs": rules.inputs,
            "targets": rules.targets,
            "output": rules.output,
            "rules": [
                {key: part[i] for key, part in columns.items()} for i in range(len(premises))
            ],
            "training": {"low": rules.low, "high": rules.high, "reach": rules.reach},
            "validation": validation,
        },
    )


def read_rules(source: str) -> Rules:
    if source != STDIN and Path(source).is_dir():
        source = str(Path(source, MODEL))  # to say what a run folder holds
    fields = Fields.of_kind(KIND, display_name(source), read_bytes(source))
    inputs, targets, rules = fields.names("inputs"), fields.names("targets"), fields.parts("rules")
    if len(rules) > MAX_RULES:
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
        np.array([rule.number("share", 0, 1) for rule in rules]),
        low,
        high,
        training.number("reach", 0),
    )
