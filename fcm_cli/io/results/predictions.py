"""The table that `rules predict` writes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import IO

import numpy as np
import pyarrow as pa

from fcm_cli.core.data.rows import added, total
from fcm_cli.core.events import Listener
from fcm_cli.core.rules.model import Rules
from fcm_cli.io.results.passthrough import beside_input
from fcm_cli.io.results.write import write_tables
from fcm_cli.io.tables.batch import Batch
from fcm_cli.io.tables.features import Features
from fcm_cli.io.tables.table import Table


@dataclass(frozen=True)
class PredictionTally:
    n_rows: int
    lacking: int  # rows without an input, and so without a prediction
    outliers: int

    def __add__(self, other: "PredictionTally") -> "PredictionTally":
        return added(self, other)


def write_predictions(
    out: IO[bytes],
    form: str,
    rules: Rules,
    table: Table,
    features: Features,
    keep: Sequence[str],
    listen: Listener,
) -> PredictionTally:
    def predicted(batch: Batch) -> tuple[pa.Table, PredictionTally]:
        inputs = features.values(batch)
        lacking = np.isnan(inputs).any(axis=1)
        inputs[lacking] = rules.low
        outliers = rules.outliers(inputs) & ~lacking
        columns = {
            pa.field(f"{target}_predicted", pa.float64()): pa.array(column, mask=lacking)
            for target, column in zip(rules.targets, rules.predict(inputs).T, strict=True)
        }
        columns[pa.field("outlier", pa.bool_())] = pa.array(outliers, mask=lacking)
        tally = PredictionTally(len(batch), int(lacking.sum()), int(outliers.sum()))
        return beside_input(batch, keep, columns, features.untyped), tally

    return total(
        write_tables(out, form, predicted, table.reported_batches("Predicting rows", listen))
    )
