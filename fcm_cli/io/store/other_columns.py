"""A run's memberships, streamed for what the other columns say about the clusters."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from fcm_cli.core.arrays import CACHE_CELLS, Bools, Floats, Ints, spans
from fcm_cli.core.clustering.model import Model
from fcm_cli.core.clustering.totals import ClusterSums
from fcm_cli.core.data.names import expand_names, indices_of, match_names
from fcm_cli.core.data.sampling import uniform_by_position
from fcm_cli.core.errors import FcmError
from fcm_cli.core.limits import MAX_COLUMNS, MAX_LEVELS
from fcm_cli.core.options import ReadOptions
from fcm_cli.core.prepare.steps.codes import Codes, Found, classified_codes, negative_codes
from fcm_cli.core.stats.quantiles import present
from fcm_cli.io.columns.profile import (
    BOOLEAN,
    NUMBER,
    TEXT,
    ColumnProfile,
    count_sparse_cells,
    profiles_of,
)
from fcm_cli.io.columns.roles import IDENTIFIER, role_of
from fcm_cli.io.columns.values import FEW_VALUES
from fcm_cli.io.store.summary import Summary
from fcm_cli.io.tables.batch import Batch
from fcm_cli.io.tables.cells import BadCell, NumberFormat, level_cells, level_numbers
from fcm_cli.io.tables.table import Table

OWN_CSV = ReadOptions(
    delimiter=",", decimal=".", header=True, skip_rows=0, skip_footer=0, max_columns=2 * MAX_COLUMNS
)
MOST_JUDGED = 200  # at most this many non-feature columns are considered
DRAWN_ROWS = 2_000_000  # a table of pixels would have holes with fewer


@dataclass
class Outcome:
    """One column, by cluster. A number with few values has its levels counted too."""

    column: str
    is_label: bool  # whether its name, such as `class`, marks it as a label
    numbers: ClusterSums | None  # of the values less `offset`, and of their squares
    levels: dict[str, Floats] | None  # (2, k): each cluster's rows, and their weight
    codes: Sequence[float] = ()  # that count as missing
    is_tick_box: bool = False  # whose empty cells are an answer, and not unknown
    is_total: bool = False  # it was asked for as a sum
    whole: float = 0.0  # its weighted sum over all rows, also those without a cluster
    offset: float = 0.0
    n_coded: int = 0
    n_filled: int = 0  # cells in rows that have a cluster
    spellings: dict[float, str] = field(default_factory=dict)

    def add(
        self, k: int, cluster: Ints, weights: Floats, cells: pa.ChunkedArray, written: NumberFormat
    ) -> None:
        """Add a batch's cells to the sums. Levels are given up once there are too many."""
        if self.is_tick_box:
            cells = level_cells(cells, written.missing).fill_null("(empty)")
        if self.numbers is not None:
            values = written.parse(cells)
            is_code = np.isin(values, self.codes)
            values = np.where(is_code, np.nan, values)
            self.n_coded += int(is_code.sum())
            self.whole += float(np.nansum(values * weights))
            offsets = values - self.offset
            powers = np.column_stack([offsets, offsets**2])
            for span in spans(len(powers), CACHE_CELLS // k):
                self.numbers += ClusterSums.from_rows(k, cluster[span], powers[span], weights[span])
            cells = pa.chunked_array([pa.array(values, from_pandas=True)])
            self.n_filled += int(np.sum(~np.isnan(values) & (cluster >= 0)))
        if self.levels is not None:
            codes, names = level_numbers(cells, written.missing)
            self.spellings = names | self.spellings
            rows = ~np.isnan(codes) & (cluster >= 0) & (weights > 0)
            if self.numbers is None:
                self.n_filled += int(rows.sum())
            levels, which = np.unique(codes[rows], return_inverse=True)
            cell, size = which * k + cluster[rows], len(levels) * k
            sums = np.array([np.bincount(cell, each, size) for each in (None, weights[rows])])
            for at, level in enumerate(map(self.spellings.__getitem__, levels.tolist())):
                self.levels[level] = self.levels.get(level, 0) + sums[:, at * k : at * k + k]
            if len(self.spellings) > (MAX_LEVELS if self.numbers is None else FEW_VALUES):
                self.levels = None


@dataclass(frozen=True)
class Identifiers:
    """What the example rows are called."""

    column: str | None = None
    of_rows: dict[int, str] = field(default_factory=dict)  # by number

    def of(self, row: int) -> str:
        """A row without one has its number."""
        return self.of_rows.get(row, f"row {row}" if self.of_rows else str(row))


@dataclass(frozen=True)
class Drawn:
    """Rows on the axes that the user chose."""

    names: list[str]
    places: Floats  # (n, 2)
    cluster: Ints
    membership: Floats


def stream_memberships(
    table: Table,
    model: Model,
    summary: Summary,
    examples: Ints,
    by: Sequence[str],
    totals: Sequence[str],
    axes: Sequence[str],
) -> tuple[list[Outcome], Identifiers, Drawn | None]:
    """Sum other columns by cluster, name the `examples` rows, and sample the rows on `axes`.

    `examples` are row numbers from 1. Without `by`, the non-feature columns are summed.
    """
    written = replace(summary.numbers, na=model.preparation.codes.declared or ())
    outcomes, identifier, axes = _columns_to_read(table, model, by, totals, axes, written)
    identifiers = Identifiers(identifier, {})
    parts, chance = [], DRAWN_ROWS / summary.rows
    for batch in table.batches() if outcomes or identifier is not None or axes else ():
        cluster = clusters_in(batch)
        weights = np.ones(len(batch))
        if model.weights and outcomes:
            weights = written.parse(batch.column(model.weights))
        for outcome in list(outcomes):
            try:
                outcome.add(model.k, cluster, weights, batch.column(outcome.column), written)
            except BadCell as bad:
                if by or outcome.is_total:
                    raise _no_number(table.name, batch, outcome.column, bad) from None
                outcomes.remove(outcome)
        if identifier is not None:
            identifiers.of_rows.update(_identifiers_in(batch, identifier, examples))
        if axes:
            parts.append(_drawn_rows(table.name, batch, axes, cluster, written, chance))
    if not axes:
        return outcomes, identifiers, None
    rows = np.vstack(parts)
    rows = rows[~_have_a_code(rows[:, :2], axes, model)]
    return outcomes, identifiers, Drawn(axes, rows[:, :2], rows[:, 2].astype(int), rows[:, 3])


def _columns_to_read(
    table: Table,
    model: Model,
    by: Sequence[str],
    totals: Sequence[str],
    axes: Sequence[str],
    written: NumberFormat,
) -> tuple[list[Outcome], str | None, list[str]]:
    """The outcomes with nothing summed yet, any column that names the rows, and the axes."""
    inputs, others = table.names[: table.names.index("cluster")], _others(table, model)
    summed = expand_names(totals, inputs, table.name)
    named, axes = expand_names(by, inputs, table.name), match_names(axes, inputs, table.name)
    profiles = profiles_of(table, [*others, *named, *summed, *axes])
    count_sparse_cells(table, profiles.values())
    for name in (*axes, *summed):
        if profiles[name].kind != NUMBER:
            use = "be an axis" if name in axes else "be added up"
            raise FcmError(f"Column '{name}' holds no numbers, so it cannot {use}.")
    informative = [name for name in others if role_of(profiles[name]) in (None, "label")]
    if model.weights and model.weights not in inputs:
        if named or summed:
            problem = f"The memberships lack the weights, '{model.weights}'."
            raise FcmError(problem, "Fit again, with that column in `keep`.")
        informative = []
    outcomes = [_outcome(profiles[name], model, written) for name in named or informative]
    for name in summed:
        outcomes.append(
            Outcome(name, False, ClusterSums(*np.zeros((3, model.k, 2))), None, is_total=True)
        )
    _find_codes(outcomes, profiles, model)
    return outcomes, _identifier(model, [profiles[name] for name in others]), axes


def _others(table: Table, model: Model) -> list[str]:
    """The input's columns that are neither features nor weights."""
    features = {name.casefold() for name in (*model.table_columns, model.weights or "")}
    inputs = table.names[: table.names.index("cluster")]
    return [name for name in inputs if name.casefold() not in features][-MOST_JUDGED:]


def possible_keys(table: Table, model: Model) -> list[str]:
    """The columns of a run's memberships that may tell its rows apart, the likeliest first."""
    profiles = profiles_of(table, _others(table, model)).values()
    ids = [each for each in profiles if _names_rows(each)]
    named = [each for each in ids if IDENTIFIER.fullmatch(each.words)]
    others = [each for each in ids if not _counts_rows(each)]
    dates = [each for each in profiles if role_of(each) == "dates"]
    return list(dict.fromkeys(each.name for each in (*named, *others, *dates)))


def _counts_rows(profile: ColumnProfile) -> bool:
    numbers = profile.values.numbers
    return profile.kind == NUMBER and numbers.min() <= 1 and np.ptp(numbers) == len(numbers) - 1


def _names_rows(profile: ColumnProfile) -> bool:
    """An index must be text: numbers only count the rows."""
    return (role := role_of(profile)) == "identifier" or (role, profile.kind) == ("index", TEXT)


def clusters_in(batch: Batch) -> Ints:
    """The `cluster` of each row of a memberships table, or −2 if it has none."""
    return np.nan_to_num(NumberFormat().parse(batch.column("cluster")), nan=-2).astype(int)


def _identifiers_in(batch: Batch, column: str, examples: Ints) -> dict[int, str]:
    rows = examples[(examples > batch.first) & (examples <= batch.first + len(batch))]
    texts = batch.column(column).take(rows - batch.first - 1).to_pylist()
    return {
        int(n): str(text) for n, text in zip(rows, texts, strict=True) if text not in (None, "")
    }


def _outcome(profile: ColumnProfile, model: Model, written: NumberFormat) -> Outcome:
    name, encoding = profile.name, model.encoding
    if profile.kind not in (NUMBER, TEXT, BOOLEAN):
        raise FcmError(f"Column '{name}' is {profile.kind}, so it cannot describe the clusters.")
    outcome = Outcome(name, role_of(profile) == "label", None, {}, is_tick_box=profile.is_tick_box)
    # The plain mean of a cycle says nothing, so its values are counted as levels.
    cyclic = {encoding.readable_names[at].casefold() for at in encoding.cycles}
    if profile.kind == NUMBER and not (profile.is_tick_box or name.casefold() in cyclic):
        outcome.numbers = ClusterSums(*np.zeros((3, model.k, 2)))
        with suppress(BadCell):
            values = written.parse(profile.cells)
            outcome.offset = float(np.median(present(values))) if len(present(values)) else 0.0
            outcome.levels = {} if len(np.unique(values)) <= FEW_VALUES else None
    return outcome


def _find_codes(outcomes: list[Outcome], profiles: dict[str, ColumnProfile], model: Model) -> None:
    """A feature has the model's codes. Other columns are judged as features would have been."""
    codes, judged = model.preparation.codes, {}
    of_features = _codes_of_features([outcome.column for outcome in outcomes], model)
    for index, outcome in enumerate(outcomes):
        if index in of_features:
            outcome.codes = of_features[index]
        elif outcome.numbers and codes.declared is None and model.options.scale != "none":
            values = profiles[outcome.column].values
            highest = [values.high] if len(values.numbers) else []
            judged[index] = np.union1d(values.numbers, highest)
    known = [code for found in codes.found.values() for code in found]
    for index, found in classified_codes(judged, {}, known)[0].items():
        outcomes[index].codes = found


def _have_a_code(places: Floats, axes: list[str], model: Model) -> Bools:
    """On a feature's axis the codes are the model's, and on any other those like -999."""
    guessed = negative_codes(places.T) if model.preparation.codes.declared is None else {}
    codes = Codes({**guessed, **_codes_of_features(axes, model)})
    return np.asarray(np.isnan(codes.apply(places)).any(axis=1))


def _codes_of_features(names: Sequence[str], model: Model) -> Found:
    """The model's codes, or none, for each of these columns that is a feature."""
    features, found = indices_of(map(str.casefold, model.columns)), model.preparation.codes.found
    return {
        at: found.get(features[name], ())
        for at, name in enumerate(map(str.casefold, names))
        if name in features
    }


def _identifier(model: Model, profiles: list[ColumnProfile]) -> str | None:
    """A column that names the rows: for an embedding, the longest text."""
    if model.is_embedding:
        texts = [p for p in profiles if p.kind == TEXT and role_of(p) not in (None, "label")]
        # In CSV the vectors themselves are text.
        if texts := [p for p in texts if not model.columns[0].startswith(f"{p.name}_")]:
            return max(texts, key=lambda profile: profile.cells.nbytes).name
    return next((each.name for each in profiles if _names_rows(each)), None)


def _drawn_rows(
    where: str, batch: Batch, axes: list[str], cluster: Ints, written: NumberFormat, chance: float
) -> Floats:
    columns = []
    for name in axes:
        try:
            columns.append(written.parse(batch.column(name)))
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
