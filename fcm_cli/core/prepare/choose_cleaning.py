"""Finding the cells and rows that must have no say: no-answer codes, and wild rows."""

from functools import partial

import numpy as np

from fcm_cli.core.arrays import Floats
from fcm_cli.core.data.dataset import Dataset
from fcm_cli.core.data.rows import Points
from fcm_cli.core.errors import FcmError, counted, listed
from fcm_cli.core.events import Choice, Listener
from fcm_cli.core.prepare.encoding import Encoding
from fcm_cli.core.prepare.preparation import Codes
from fcm_cli.core.prepare.steps.codes import CODES, missing_codes
from fcm_cli.core.prepare.steps.wild import FarRows, Fences, bulk, far_fences, widened
from fcm_cli.core.stats.quantiles import present


def find_codes(raw: Dataset, sample: Floats, missing: str, listen: Listener) -> Codes:
    ends = np.array([raw.statistics.low, raw.statistics.high])  # a rare code may not be sampled
    codes = {}
    for index in np.flatnonzero(np.isin(ends, CODES).any(axis=0)).tolist():
        if found := missing_codes(np.append(present(sample[:, index]), ends[:, index])):
            codes[index] = found
    if codes:
        texts = [
            f"{' and '.join(f'{code:.12g}' for code in found)} in {raw.columns[index]}"
            for index, found in codes.items()
        ]
        if missing == "error":
            problem = f"These look like codes for a missing cell: {listed(texts)}."
            raise FcmError(problem, "Pass `missing=drop`, or keep them with `na=none`.")
        listen(Choice("missing", f"{listed(texts)}, as codes for no answer", "na"))
    return codes


def find_fences(raw: Dataset, sample: Floats, natural: Encoding, alike: bool) -> Fences:
    """Judged after the transforms that the columns call for, so that a long tail is not wild."""
    fences, measures = Fences.none(len(raw.columns)), natural.measures
    if not measures:
        return fences
    tailless = Encoding(raw.columns, natural.transforms)
    ends = bulk(tailless.encode(sample))[:, measures]
    widths = ends[1] - ends[0]
    if alike:
        widths[:] = widths.max()
    found = far_fences(ends, widths)
    extremes = tailless.encode(np.array([raw.statistics.low, raw.statistics.high]))[:, measures]
    if found.outside(extremes).any():
        far = raw.rows.reduce(partial(_far_rows, tailless, measures, found)).points.values
        found = widened(found, far, widths)

    fences.low[measures], fences.high[measures] = found.low, found.high
    with np.errstate(over="ignore"):
        low, high = tailless.readable(np.array([fences.low, fences.high]))
    for index, transform in natural.transforms.items():
        if transform.name == "log" and raw.statistics.low[index] >= low[index]:
            low[index] = -np.inf  # a new 0 is a value without a logarithm, and not wild
    return Fences(low, high)


def _far_rows(tailless: Encoding, measures: list[int], fences: Fences, points: Points) -> FarRows:
    return FarRows.of(fences, points.with_values(tailless.encode(points.values)[:, measures]))


def count_wild(raw: Dataset, fences: Fences, listen: Listener) -> int:
    crossed = fences.crossed_by(np.array([raw.statistics.low, raw.statistics.high])).any(axis=0)
    if not crossed.any():
        return 0
    n_wild = int(raw.rows.reduce(partial(_rows_outside, fences)))
    names = listed([raw.columns[index] for index in np.flatnonzero(crossed)], 5)
    text = f"{counted(n_wild, 'row')} far from all others in {names}, left out as outliers"
    listen(Choice("wild", text, "wild=keep"))
    return n_wild


def _rows_outside(fences: Fences, points: Points) -> int:
    return int(fences.outside(points.values).sum())
