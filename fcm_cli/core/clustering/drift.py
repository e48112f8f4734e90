"""Drift: how new rows differ from those that a model was fitted on."""

from dataclasses import dataclass

import numpy as np

from fcm_cli.core.arrays import Ints
from fcm_cli.core.clustering.model import Model
from fcm_cli.core.data.statistics import ColumnStatistics
from fcm_cli.core.errors import counted
from fcm_cli.core.prepare.encoding import Encoding

FAR_MEAN = 0.5  # training deviations: a medium effect, by Cohen's convention
SURE_MEAN = 4  # standard errors, so that chance alone moves under 1 column in 10,000


@dataclass(frozen=True)
class MovedMean:
    column: str
    before: float
    after: float


def moved_means(model: Model, now: ColumnStatistics) -> list[MovedMean]:
    """The columns whose mean has moved far, and by more than chance would. The worst is first."""
    then = model.training
    if then is None:
        return []
    allowed = then.deviation * np.maximum(FAR_MEAN, SURE_MEAN / np.sqrt(np.maximum(now.seen, 1)))
    moved = np.abs(now.mean - then.mean)
    drifted = np.flatnonzero((now.seen > 0) & (moved > allowed + 1e-12 * np.abs(then.mean)))
    encoding = model.encoding
    means = encoding.readable(np.array([then.mean, now.mean]))
    readable = {name: index for index, name in enumerate(encoding.readable_names)}
    found = []
    for index in drifted[np.argsort(allowed[drifted] / moved[drifted])]:
        name = encoding.encoded_names[index]
        name = name if name in readable else encoding.columns[encoding.groups[index]]
        found.append(MovedMean(name, *means[:, readable[name]]))
    return list(dict.fromkeys(found))


def unfamiliar_problems(encoding: Encoding, counts: Ints) -> list[str]:
    """`counts` has the number of unfamiliar cells in each raw column."""
    problems = []
    for index in np.flatnonzero(counts):
        what = "a value that its logarithm cannot take, read as the lowest in training"
        if index in encoding.categories:
            what = "a level that training never saw, read as a missing cell"
        problems.append(f"{encoding.columns[index]}: {counted(counts[index], 'row')} with {what}.")
    return problems
