"""A run's memberships, streamed for what the other columns say about the clusters."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from fcm_cli.core.arrays import Floats, Ints
from fcm_cli.core.clustering.model import Model
from fcm_cli.core.clustering.pivot import ClusterSums
from fcm_cli.core.data.names import expand_names, match_names
from fcm_cli.core.data.sampling import uniform_by_position
from fcm_cli.core.errors import FcmError
from fcm_cli.core.limits import MAX_LEVELS
from fcm_cli.core.settings import ReadSettings
from fcm_cli.io.store.summary import Summary
from fcm_cli.io.tables.batch import Batch
from fcm_cli.io.tables.cells import BadCell, NumberFormat, level_numbers
from fcm_cli.io.tables.census import FEW_VALUES, Census
from fcm_cli.io.tables.kinds import BOOLEAN, NUMBER, TEXT, kinds_of, why_not_a_measure
from fcm_cli.io.tables.table import Table

OWN_CSV = ReadSettings(delimiter=",", decimal=".", header=True, skip_rows=0, skip_footer=0)
MOST_JUDGED = 200  # columns that are no features
DRAWN_ROWS = 100_000


@dataclass
class Outcome:
    """One column, by cluster. A number with few values has its levels counted too."""

    column: str
    is_label: bool  # whether its name, such as `class`, marks it as a label
    numbers: ClusterSums | None  # of the values less `offset`, and of their squares
    levels: Counter[tuple[int, str]] | None  # rows, by cluster and level
    offset: float = 0.0
    spellings: dict[float, str] = field(default_factory=dict)

    def add(self, k: int, cluster: Ints, cells: pa.ChunkedArray, typed: NumberFormat) -> None:
        """Add a batch's cells to the sums. Levels are given up once there are too many."""
        if self.numbers is not None:
            values = typed.parse(cells)
            offsets = values - self.offset
            self.numbers += ClusterSums.of(k, cluster, np.column_stack([offsets, offsets**2]))
            cells = pa.chunked_array([pa.array(values, from_pandas=True)])
        if self.levels is not None:
            codes, names = level_numbers(cells, typed.missing)
            self.spellings = names | self.spellings
            rows = ~np.isnan(codes) & (cluster >= 0)
            levels, which = np.unique(codes[rows], return_inverse=True)
            pairs, counts = np.unique(which * k + cluster[rows], return_counts=True)
            for pair, count in zip(pairs.tolist(), counts.tolist(), strict=True):
                self.levels[pair % k, self.spellings[levels[pair // k]]] += count
            if len(self.spellings) > (MAX_LEVELS if self.numbers is None else FEW_VALUES):
                self.levels = None


@dataclass(frozen=True)
class Drawn:
    """Rows on the axes that the user chose."""

    names: list[str]
    places: Floats  # (n, 2)
    cluster: Ints
    membership: Floats


@dataclass(frozen=True)
class Streamed:
    """What a pass over the memberships gathers for `explain` and `report`."""

    outcomes: list[Outcome]
    identifiers: dict[int, str]  # of the example rows, by their numbers
    drawn: Drawn | None


def stream_memberships(
    table: Table,
    model: Model,
    summary: Summary,
    examples: Ints,
    by: Sequence[str],
    axes: Sequence[str],
) -> Streamed:
    """Sum other columns by cluster, name the `examples` rows, and sample the rows on `axes`.

    `examples` are row numbers from 1. Without `by`, the columns that are no features are summed.
    """
    typed = replace(summary.numbers, na=model.preparation.codes.declared or ())
    inputs = table.columns[: table.columns.index("cluster")]
    features = {name.casefold() for name in model.columns}
    others = [name for name in inputs if name.casefold() not in features][-MOST_JUDGED:]
    named, axes = expand_names(by, inputs, table.name), match_names(axes, inputs, table.name)
    census = Census(table)
    kinds = kinds_of(census, list(dict.fromkeys([*others, *named, *axes])))
    reasons = {name: why_not_a_measure(census, name, kind) for name, kind in kinds.items()}
    for name in axes:
        if kinds[name] != NUMBER:
            raise FcmError(f"Column '{name}' holds no numbers, so it cannot be an axis.")
    # The plain mean of a cycle says nothing, so its values are counted as levels.
    cyclic = {model.encoding.readable_names[at].casefold() for at in model.encoding.cycles}
    kinds |= {name: TEXT for name in named if name.casefold() in cyclic}
    telling = [name for name in others if reasons[name] in (None, "label")]
    outcomes = [
        _outcome(table, name, kinds[name], reasons[name], model.k, typed)
        for name in named or telling
    ]
    identifier = _identifier(others, kinds, reasons)

    identifiers: dict[int, str] = {}
    parts = []
    for batch in table.batches() if outcomes or identifier is not None or axes else ():
        cluster = np.nan_to_num(NumberFormat().parse(batch.column("cluster")), nan=-2).astype(int)
        for outcome in list(outcomes):
            try:
                outcome.add(model.k, cluster, batch.column(outcome.column), typed)
            except BadCell as bad:
                if named:
                    raise _no_number(table.name, batch, outcome.column, bad) from None
                outcomes.remove(outcome)
        if identifier is not None:
            rows = examples[(examples > batch.first) & (examples <= batch.first + len(batch))]
            texts = batch.column(identifier).take(rows - batch.first - 1).to_pylist()
            identifiers |= {
                int(n): str(t) for n, t in zip(rows, texts, strict=True) if t not in (None, "")
            }
        if axes:
            parts.append(
                _drawn_rows(table.name, batch, axes, cluster, typed, DRAWN_ROWS / summary.rows)
            )
    drawn = None
    if axes:
        rows_drawn = np.vstack(parts)
        drawn = Drawn(axes, rows_drawn[:, :2], rows_drawn[:, 2].astype(int), rows_drawn[:, 3])
    return Streamed(outcomes, identifiers, drawn)


def _outcome(
    table: Table, name: str, kind: str, reason: str | None, k: int, typed: NumberFormat
) -> Outcome:
    if kind not in (NUMBER, TEXT, BOOLEAN):
        raise FcmError(f"Column '{name}' is {kind}, so it cannot describe the clusters.")
    outcome = Outcome(name, reason == "label", None, Counter())
    if kind == NUMBER:
        outcome.numbers = ClusterSums(*np.zeros((2, k, 2)))
        with suppress(BadCell):
            values = typed.parse(table.head.column(name))
            outcome.offset = float(np.nan_to_num(values[np.isnan(values).argmin()]))
            outcome.levels = Counter() if len(np.unique(values)) <= FEW_VALUES else None
    return outcome


def _identifier(
    names: list[str], kinds: dict[str, str], reasons: dict[str, str | None]
) -> str | None:
    """A column that names the rows. An index counts only if it is text."""
    for name in names:
        if reasons[name] == "identifier" or (reasons[name] == "index" and kinds[name] == TEXT):
            return name
    return None


def _drawn_rows(
    where: str, batch: Batch, axes: list[str], cluster: Ints, typed: NumberFormat, chance: float
) -> Floats:
    columns = []
    for name in axes:
        try:
            columns.append(typed.parse(batch.column(name)))
        except BadCell as bad:
            raise _no_number(where, batch, name, bad) from None
    rows = np.column_stack([*columns, cluster, NumberFormat().parse(batch.column("membership"))])
    is_drawn = uniform_by_position(batch.first + np.arange(len(batch)), 0) < chance
    drawn: Floats = rows[is_drawn & ~np.isnan(rows).any(axis=1)]
    return drawn


def _no_number(where: str, batch: Batch, column: str, bad: BadCell) -> FcmError:
    return FcmError(
        f"{where}, row {batch.first + bad.row + 1}: the cell in '{column}' {bad.problem}."
    )
