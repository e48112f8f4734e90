"""What `rules fit` stores: the rules, and all else that it takes to predict a table's rows."""

from dataclasses import dataclass

import numpy as np

from fcm_cli.core.arrays import Bools, Floats, Ints
from fcm_cli.core.data.rows import placeable
from fcm_cli.core.rules.model import Rules
from fcm_cli.core.rules.table.variables import Inputs, Targets


@dataclass(frozen=True)
class Predictions:
    values: Floats  # (n, t), or (n, classes) of probabilities
    strongest: Ints  # each row's rule, from 0
    outliers: Bools
    made: Bools  # the rows with enough inputs; the other fields mean nothing for the rest


@dataclass(frozen=True)
class Predictor:
    inputs: Inputs
    targets: Targets
    rules: Rules
    quintiles: Floats  # (4, d): they part the words from "very low" to "very high"
    shares: Floats  # (r,): of the training rows, by their strongest rule
    means: Floats | None = None  # (r, t): of those rows' targets, or shares of their classes

    def predict(self, raw: Floats, missing: str = "partial") -> Predictions:
        inputs, imputer = self.inputs.encode(raw), self.inputs.imputer
        made = placeable(self.inputs.codes.apply(raw), missing if imputer else "drop")
        inputs = (
            imputer.fill(inputs) if imputer else np.where(made[:, None], inputs, self.rules.low)
        )
        outputs, strongest = self.rules.fire(inputs)
        values, far = self.targets.decode(outputs)
        outliers = far | self.rules.outliers(inputs) | self.inputs.strange(raw)
        return Predictions(values, strongest, outliers & made, made)
