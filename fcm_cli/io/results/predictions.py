"""The table that `rules predict` writes."""

from collections.abc import Sequence
from typing import IO

import numpy as np
import pyarrow as pa

from fcm_cli.core.arrays import Ints
from fcm_cli.core.data.rows import total
from fcm_cli.core.events import Listener
from fcm_cli.core.rules.model import Rules
from fcm_cli.io.results.passthrough import beside_input
from fcm_cli.io.tables.features import Features
from fcm_cli.io.tables.table import Batch, Table
from fcm_cli.io.tables.write import write_tables


def write_predictions(
    out: IO[bytes],
    form: str,
    rules: Rules,
    table: Table,
    features: Features,
    keep: Sequence[str],
    listen: Listener,
) -> Ints:
    """Returns the counts of rows, of rows that lack an input, and of outliers."""

    def predicted(batch: Batch) -> tuple[pa.Table, Ints]:
        inputs = features.values(batch)
        lacking = np.isnan(inputs).any(axis=1)
        inputs[lacking] = rules.low
        outliers = rules.outliers(inputs) & ~lacking
        added = {
            pa.field(f"{target}_predicted", pa.float64()): pa.array(column, mask=lacking)
            for target, column in zip(rules.targets, rules.predict(inputs).T, strict=True)
        }
        added[pa.field("outlier", pa.bool_())] = pa.array(outliers, mask=lacking)
        return beside_input(batch, keep, added), np.array(
            [len(batch), np.sum(lacking), outliers.sum()]
        )

    return total(
        write_tables(out, form, predicted, table.reported_batches("Predicting rows", listen))
    )
