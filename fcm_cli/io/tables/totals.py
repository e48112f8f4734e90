"""Rows of totals, which would take a cluster: known by their label, or by their sums."""

import re
from collections.abc import Iterator

import numpy as np

from fcm_cli.core.data.dataset import Dataset
from fcm_cli.core.errors import FcmError
from fcm_cli.io.tables.batch import Batch
from fcm_cli.io.tables.cells import is_text
from fcm_cli.io.tables.formats.frame import Frame
from fcm_cli.io.tables.source import Source

TOTAL = re.compile(
    r"(?i)\s*((grand |sub)?total[es]?|sum(me)?|gesamt(ergebnis|summe)?|итого|всего|разом|合计|合計)"
    r"\s*:?\s*"
)
FOOTER_ROWS = 5
CELLS_BEYOND_CHANCE = 10


def refusing_labelled_total(
    batches: Iterator[Batch], source: Source, skipped: int
) -> Iterator[Batch]:
    """Pass the batches on, but refuse the last if a row at its end is called a total."""
    held = None
    for batch in batches:
        if held is not None:
            yield held
        held = batch
    if held is None:
        return
    texts = [name for name in held.places if is_text(held.type_of(name))]
    for back in range(1, min(FOOTER_ROWS, len(held)) + 1) if texts else ():
        last = held[slice(len(held) - back, len(held) - back + 1)]
        for name, label in zip(texts, last.stacked(texts).to_pylist(), strict=True):
            if label and TOTAL.fullmatch(label) and held.column(name).to_pylist().count(label) == 1:
                where = f"{source.name}, {source.unit} {last.number(0)}"
                raise FcmError(
                    f"{where}: '{label}' in column '{name}' looks like a row of totals.",
                    _advice(source, back + skipped),
                )
    yield held


def refuse_summed_total(source: Source, dataset: Dataset) -> None:
    """Finds a row of totals that has no label, or none that is known."""
    statistics = dataset.statistics
    sums = statistics.mean * statistics.seen
    squares = statistics.scatter + statistics.seen * statistics.mean**2
    is_half = np.isclose(sums, 2 * statistics.high, rtol=1e-9, atol=0)
    is_alone = squares < 1.9 * statistics.high**2  # two ones among zeros are no total
    is_total = np.delete(is_half & is_alone, list(dataset.categories))
    if statistics.n_rows * len(is_total) >= CELLS_BEYOND_CHANCE and is_total.all():
        raise FcmError(
            f"{source.name}: in each feature one row is the sum of the others, "
            "so it looks like a row of totals.",
            _advice(source, 1),
        )


def _advice(source: Source, footer_rows: int) -> str:
    if isinstance(source, Frame):
        return "Delete it."
    return f"Leave it out with `skip_footer={footer_rows}`, or keep it with `skip_footer=0`."
