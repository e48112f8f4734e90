"""A trace: the steps of a fit, of the search for peaks or of a textbook count, and their table."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from fcm_cli.core.arrays import Floats
from fcm_cli.core.events import Event, Move, Potentials, Snapshot
from fcm_cli.core.prepare.preparation import Preparation
from fcm_cli.io.results.inputs import unclashed

MOVE_COLUMNS = {
    "step": pa.int64(),
    "action": pa.string(),
    "cluster": pa.int64(),
    "other": pa.int64(),
    "kept": pa.bool_(),
    "k": pa.int64(),
    "error": pa.float64(),
    "rows": pa.int64(),
}
FIGURES = {
    "density": ("density", "first_density", "second_density"),
    "anneal": ("uniformity", "radii", "distance"),
}


@dataclass
class Trace:
    """A callback that keeps the steps. `method` is "fit", or one of `init` or of `auto-k`."""

    method: str
    iterations: list[Snapshot] = field(default_factory=list)
    moves: list[tuple[Move, Snapshot]] = field(default_factory=list)
    potentials: Potentials | None = None
    _move: Move | None = None  # whose snapshot comes next

    def __call__(self, event: Event) -> None:
        """Keep the event, if it is a step."""
        match event:
            case Move():
                self._move = event
            case Snapshot(before=None):
                self.iterations.append(event)
            case Snapshot() if self._move:
                self.moves.append((self._move, event))
            case Potentials():
                self.potentials = event

    def renumber(self, centers: Floats) -> None:
        """Give the iterations the cluster numbers of the finished fit, which has these centers."""
        from scipy.optimize import linear_sum_assignment
        from scipy.spatial.distance import cdist

        order = linear_sum_assignment(cdist(centers, self.iterations[-1].centers))[1]
        self.iterations = [replace(each, centers=each.centers[order]) for each in self.iterations]

    def tables(self, preparation: Preparation) -> Iterator[pa.Table]:
        """The table, a step at a time. Places are in the data's units."""
        names = preparation.encoding.readable_names
        if self.method in FIGURES:
            figures = dict.fromkeys(FIGURES[self.method], pa.float64())
            schema = pa.schema(MOVE_COLUMNS | figures | {"reason": pa.string()})
            rows = [_move_row(step, move) for step, (move, _) in enumerate(self.moves, 1)]
            yield pa.Table.from_pylist(rows, schema)
        elif self.method == "fit":
            for iteration, each in enumerate(self.iterations):
                k = len(each.centers)
                own = {"iteration": [iteration] * k, "cluster": range(k), "error": [each.error] * k}
                yield pa.table(own | _columns(names, preparation.readable(each.centers), own))
        elif self.potentials:
            places = preparation.encoding.readable(self.potentials.candidates())
            columns = _columns(names, places, ["step", "potential"])
            for step, potentials in enumerate(self.potentials.steps()):
                steps = np.full(len(places), step)
                yield pa.table({"step": steps, **columns, "potential": potentials})


def _columns(names: tuple[str, ...], places: Floats, taken: Any) -> dict[str, Any]:
    return dict(zip(unclashed(names, taken).values(), places.T, strict=True))


def _move_row(step: int, move: Move) -> dict[str, Any]:
    row: dict[str, Any] = {**move.figures, "step": step, "action": move.action, "k": move.k}
    if "clusters" in row:
        row["cluster"], row["other"] = row["clusters"]
    if "parent" in row:  # these are logarithms, and None where a half has no rows or no radius
        with np.errstate(over="ignore"):
            densities = np.exp(np.array([row["parent"], *row["children"]], float))
        finite = [each if np.isfinite(each) else None for each in densities]
        row |= zip(FIGURES["density"], finite, strict=True)
    return row | {"kept": move.accepted, "reason": move.reason}
