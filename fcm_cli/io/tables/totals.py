"""Rows of totals and averages, which would get their own cluster. Found by label or by sum."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from fcm_cli.core.arrays import Floats, Ints
from fcm_cli.core.data.dataset import Dataset
from fcm_cli.core.data.rows import Points
from fcm_cli.core.errors import FcmError
from fcm_cli.core.stats.quantiles import present
from fcm_cli.io.tables.batch import Batch
from fcm_cli.io.tables.cells import BadCell, NumberFormat, is_number, is_text
from fcm_cli.io.tables.source import WIDE_COLUMNS, Source

TOTAL = "(grand |sub)?total[es]?|sum(me)?|gesamt(ergebnis|summe)?|итого|всего|разом|合计|合計"
STATISTICS: dict[str, Callable[[Floats], Any]] = {
    TOTAL: np.sum,
    "(overall )?(mean|average|avg)|mittelwert|durchschnitt|moyenne|media|среднее|平均": np.mean,
    "median": np.median,
    "sd|std?[. ]*dev(iation)?|std|standard deviation": partial(np.std, ddof=1),
    "min(imum)?": np.min,
    "max(imum)?": np.max,
    "count": len,
}
MAY_BE_A_NAME = "min|max"
LABEL = re.compile(rf"(?i)\s*({'|'.join(STATISTICS)})[\s.:]*")
SUBTOTAL = re.compile(r"(?i)(.* )?(sub-?)?(total|ergebnis|summe|итог)( .*)?")
EDGE_ROWS = 10
GROUP_ROWS = 1_000  # a subtotal is checked against at most this many rows above it
CELLS_BEYOND_CHANCE = 10


def refuse_summary_rows(
    source: Source, batch: Batch, is_last: bool, numbers: Callable[[], NumberFormat]
) -> None:
    """A total at the end needs only its label. Others may be names, so their values count."""
    n_rows = len(batch)
    bottom = range(max(n_rows - EDGE_ROWS, 0), n_rows) if is_last else range(0)
    top = range(min(EDGE_ROWS, n_rows)) if batch.first == 0 else range(0)
    for row in bottom:
        if (found := _label(batch, row, SUBTOTAL)) and _is_subtotal(batch, row, numbers()):
            where = source.origin.where(batch.number(row))
            problem = f"{where}: '{found[1]}' in column '{found[0]}' looks like a subtotal."
            raise FcmError(problem, "Delete all of them, or keep them with `skip_footer=0`.")
    labels = {row: found for row in sorted({*top, *bottom}) if (found := _label(batch, row))}
    for row, (column, label) in labels.items():
        if batch.column(column).to_pylist().count(label) > 1:
            continue
        is_total = _is_called(TOTAL, label)
        is_below_many = batch.first > 0 and not _is_called(MAY_BE_A_NAME, label)
        is_clear = row in bottom and (is_below_many or (is_total and 2 * row >= n_rows - 1))
        if is_clear or _matches_its_label(batch, row, label, list(labels), numbers()):
            what = "a row of totals" if is_total else "a summary of the other rows"
            problem = f"'{label}' in column '{column}' looks like {what}."
            raise _refusal(source, batch.number(row), problem)


def _label(batch: Batch, row: int, pattern: re.Pattern[str] = LABEL) -> tuple[str, str] | None:
    """The column and the text of a cell that calls its row a statistic."""
    cells = zip(batch.indices, batch.row(row), strict=True)
    texts = ((name, cell) for name, cell in cells if isinstance(cell, str))
    return next(((name, text) for name, text in texts if pattern.fullmatch(text)), None)


def _matches_its_label(
    batch: Batch, row: int, label: str, labelled: list[int], numbers: NumberFormat
) -> bool:
    """Are most of the row's numbers the statistic that it is called?"""
    statistic = next(each for name, each in STATISTICS.items() if _is_called(name, label))
    agreements = []
    for values in _columns_filled_at(batch, row, numbers):
        if len(others := present(np.delete(values, labelled))) < 2:
            continue
        if statistic is np.sum:  # the first batch may hold only some of its terms
            agreements.append(abs(values[row]) > np.abs(others).max())
        else:
            agreements.append(abs(values[row] - statistic(others)) <= others.std() / 10)
    return 2 * sum(agreements) > len(agreements)


def _is_subtotal(batch: Batch, row: int, numbers: NumberFormat) -> bool:
    """Does it sum the rows back to an earlier row with such a label?"""
    above = (at for at in range(row)[::-1][:GROUP_ROWS] if _label(batch, at, SUBTOTAL))
    start = next(above, row) + 1
    columns = _columns_filled_at(batch, row, numbers)
    sums = [np.isclose(np.nansum(each[start:row]), each[row], rtol=1e-3) for each in columns]
    return start < row and 2 * sum(sums) > len(sums)


def _columns_filled_at(batch: Batch, row: int, numbers: NumberFormat) -> Iterator[Floats]:
    for name in list(batch.indices)[:WIDE_COLUMNS]:
        if is_text(kind := batch.type_of(name)) or is_number(kind):
            with suppress(BadCell):
                if not np.isnan((values := numbers.parse(batch.column(name)))[row]):
                    yield values


def _is_called(pattern: str, label: str) -> bool:
    return bool(re.fullmatch(rf"(?i)\s*({pattern})[\s.:]*", label))


def refuse_summed_total(dataset: Dataset, source: Source, batches: Iterable[Batch]) -> None:
    """Finds a row of totals that has no label, or none that is known."""
    statistics = dataset.statistics
    sums = statistics.mean * statistics.seen
    squares = statistics.scatter + statistics.seen * statistics.mean**2
    is_half = np.isclose(sums, 2 * statistics.high, rtol=1e-9, atol=0)
    is_alone = squares < 1.9 * statistics.high**2  # two ones among zeros are not a total
    numeric = np.delete(np.arange(len(sums)), list(dataset.categories))
    if (
        statistics.n_rows * len(numeric) < CELLS_BEYOND_CHANCE
        or not (is_half & is_alone)[numeric].all()
    ):
        return
    for position in dataset.rows.reduce(partial(_rows_at, statistics.high[numeric], numeric))[:1]:
        batch = next(each for each in batches if position < each.first + len(each))
        problem = "each feature is the sum of the others here, so it looks like a row of totals."
        raise _refusal(source, batch.number(position - batch.first), problem)


def _rows_at(values: Floats, columns: Ints, points: Points) -> list[int]:
    return list(points.positions[(points.values[:, columns] == values).all(axis=1)].tolist())


def _refusal(source: Source, number: int, problem: str) -> FcmError:
    advice = f"Delete it, or keep it with `skip_footer=0`. {source.skipping}"
    problem = f"{source.origin.where(number)}: {problem}"
    return FcmError(problem, advice if source.skipping else "Delete it.")
