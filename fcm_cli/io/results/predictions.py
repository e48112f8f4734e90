"""The table that `rules predict` writes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from fcm_cli.core.data.rows import Notes, added, total
from fcm_cli.core.drift.baseline import BatchStatistics
from fcm_cli.core.events import OnEvent
from fcm_cli.core.rules.table.predictor import Predictor
from fcm_cli.io.columns.reader import FeatureReader
from fcm_cli.io.results.inputs import InputCells, KeptColumns
from fcm_cli.io.results.write import Sink, write_tables
from fcm_cli.io.tables.batch import Batch
from fcm_cli.io.tables.table import Table


@dataclass(frozen=True)
class PredictionTally:
    """Counts of the rows that were given to the rules. They add up across batches."""

    n_rows: int
    lacking: int  # rows with too few inputs for a prediction
    outliers: int
    notes: Notes
    statistics: BatchStatistics

    def __add__(self, other: "PredictionTally") -> "PredictionTally":
        return added(self, other)


def write_predictions(
    out: Sink,
    form: str,
    predictor: Predictor,
    table: Table,
    reader: FeatureReader,
    kept: KeptColumns,
    on_event: OnEvent,
) -> PredictionTally:
    """Write the `kept` columns with each row's predictions, `outlier` and `rule`, from 1."""

    def predicted(batch: Batch) -> tuple[pa.Table, PredictionTally]:
        values, notes = reader.read(batch)
        found = predictor.predict(values, reader.missing)
        names, classes = predictor.targets.encoding.columns, predictor.targets.classes
        headers, cells = [f"{name}_predicted" for name in names], list(found.values.T)
        if classes:
            headers += [f"p_{names[0]}={level}" for level in classes]
            cells.insert(0, _typed(classes)[found.values.argmax(axis=1)])
        headers += ["outlier", "rule"]
        cells += [found.outliers, found.strongest + 1]
        arrays = [pa.array(each, mask=~found.made) for each in cells]
        columns = {
            pa.field(name, each.type): each for name, each in zip(headers, arrays, strict=True)
        }
        counts = len(batch), int((~found.made).sum()), int(found.outliers.sum())
        statistics = predictor.detector.count(predictor.observed(values, found))
        tally = PredictionTally(*counts, replace(notes, level_names={}), statistics)
        return kept.beside(batch, columns), tally

    batches = table.reported_batches("Predicting rows", on_event)
    inputs = InputCells(table, kept, reader.numeric_columns)
    return total(write_tables(out, form, predicted, batches, inputs))


def _typed(classes: Sequence[str]) -> np.ndarray:
    """Whole numbers and booleans as such, so that they compare with a Parquet file's own."""
    texts = np.array(classes)
    if set(classes) == {"true", "false"}:
        return np.asarray(texts == "true")
    are_whole = all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", level) for level in classes)
    return texts.astype(np.int64) if are_whole else texts
