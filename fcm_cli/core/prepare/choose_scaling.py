"""Choosing the scale. Columns in one unit keep theirs, and any others each weigh the same."""

import numpy as np

from fcm_cli.core.arrays import Floats
from fcm_cli.core.data.dataset import Dataset
from fcm_cli.core.errors import listed
from fcm_cli.core.events import Choice, Listener
from fcm_cli.core.prepare.columns import even_sample
from fcm_cli.core.prepare.encoding import Encoding
from fcm_cli.core.prepare.steps.scaling import Scaling
from fcm_cli.core.prepare.steps.wild import bulk
from fcm_cli.core.stats.quantiles import present
from fcm_cli.core.stats.valleys import runs_between_breaks

# Tuned on the 23 labelled tables, golub's genes and the 12 search sets.
ALIKE_DEVIATIONS = 3
MINOR_SHARE = 0.01  # of the variance: a column that holds less outweighs nothing
ALIKE_RANGES = 6
CLEAR_PARTING = 2.5  # gaps count if the deviation is this many times that of any run between them


def are_alike(deviations: Floats, ranges: Floats) -> bool:
    """Could these columns be in one unit? None may outweigh the rest, and few may vanish."""
    deviations, ranges = np.sort(deviations[ranges > 0]), np.sort(ranges[ranges > 0])
    if len(ranges) < 2:
        return True
    widest, tenth = deviations[-1], len(ranges) // 10
    is_near = widest < ALIKE_DEVIATIONS * deviations[(len(deviations) - 1) // 2]
    is_minor = widest**2 < MINOR_SHARE * (deviations @ deviations)
    return bool((is_near or is_minor) and ranges[-1 - tenth] < ALIKE_RANGES * ranges[tenth])


def choose_scaling(
    encoded: Dataset, encoding: Encoding, asked: str, one_unit: bool, listen: Listener
) -> Scaling:
    if asked == "auto" and one_unit:
        listen(Choice("scale", "none, as the columns are alike", "scale"))
        return Scaling.of(encoded, "none")
    if asked not in ("auto", "standard"):
        return Scaling.of(encoded, asked)

    spreads = _grouped_deviations(encoded, encoding)
    if asked == "auto":
        text = "standard, so that each column weighs the same"
        if parted := _fit_to_columns(spreads, encoded, encoding):
            text += f"; {listed(parted)} by the spread between gaps"
        listen(Choice("scale", text, "scale"))
    return Scaling.by(encoded, "standard", spreads)


def _grouped_deviations(encoded: Dataset, encoding: Encoding) -> Floats:
    """A place weighs like two numbers, and a category like one if its levels are equally common.

    By its own deviation, a rare level would put its few rows far from all the others.
    """
    spreads, first = encoded.statistics.deviation, len(encoding.measures)
    variances = np.bincount(encoding.groups, spreads**2)
    for latitude, _ in encoding.places:
        variances[latitude] /= 2
    for index, category in encoding.categories.items():
        variances[index] = 1 - 1 / max(len(category.names), 2)
    spreads[first:] = np.sqrt(variances[encoding.groups[first:]])
    return spreads


def _fit_to_columns(spreads: Floats, encoded: Dataset, encoding: Encoding) -> list[str]:
    """Mend `spreads` where a deviation misleads, and name the columns that gaps part."""
    statistics, sample, parted = encoded.statistics, even_sample(encoded), []
    ends = bulk(sample)
    for index in np.flatnonzero(statistics.varies[: len(encoding.measures)]):
        values = present(sample[:, index])
        low, high = ends[:, index]
        if low == high or len(np.unique(values)) <= 2:
            # A flag is scaled as a category is.
            spreads[index] = (statistics.high[index] - statistics.low[index]) / 2
            continue
        widest = runs_between_breaks(values)[1].max()
        if CLEAR_PARTING * widest < values.std():
            spreads[index] = widest
            parted.append(encoded.columns[index])
    return parted
