"""Two runs side by side: how the rows moved between their clusters, and both profiles."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from fcm_cli.core.arrays import Ints, squared_norms
from fcm_cli.core.clustering.matching import paired
from fcm_cli.core.clustering.plan import Centers
from fcm_cli.core.errors import FcmError
from fcm_cli.report.explanation import Explanation
from fcm_cli.report.measures import FeatureTable
from fcm_cli.report.words import aligned, percent

MOST_FEATURES = 12


@dataclass(frozen=True)
class Moves:
    """What `compare` has counted."""

    names: Sequence[str]  # of the two runs
    tables: Sequence[FeatureTable]
    counts: Ints  # by the cluster in the first, and in the second
    n_rows: int  # that both have, with those in no cluster
    key: str | None = None  # the identifier; None if both models labelled one table
    alone: Sequence[int] = (0, 0)  # rows that only the first has, and only the second

    @property
    def pairs_by_centers(self) -> bool:
        """Matched rows may have changed, so most may have gone to another kind of cluster."""
        spaces = {
            (t.model.encoding.readable_names, t.model.encoding.row_scale) for t in self.tables
        }
        return self.key is not None and len(spaces) == 1

    @cached_property
    def pairs(self) -> list[tuple[int | None, int | None]]:
        """Each cluster with its counterpart, if it has one. Those of one name always are."""
        first, second = (table.model for table in self.tables)
        likeness = self.counts.astype(float)
        if self.pairs_by_centers:
            later = Centers(second.encoding.readable_names, second.centers).prepared(
                first.preparation
            )
            likeness = -np.array([squared_norms(later - each) for each in first.clusters.centers])
        surely = 2 * len(likeness) * np.abs(likeness).max() + 1
        for a, name in enumerate(first.names):
            if name and name in second.names:
                likeness[a, second.names.index(name)] = surely
        found = dict(np.transpose(paired(likeness)).tolist())
        new = [(None, b) for b in range(self.counts.shape[1]) if b not in found.values()]
        return [*((a, found.get(a)) for a in range(len(self.counts))), *new]

    @property
    def n_changed(self) -> int:
        """The rows that are not in their cluster's counterpart."""
        stayed = sum(self.counts[a, b] for a, b in self.pairs if a is not None and b is not None)
        return int(self.counts.sum() - stayed)


def explain_moves(moves: Moves) -> Explanation:
    """In words and tables, and the same for scripts."""
    if not (n_counted := int(moves.counts.sum())):
        raise FcmError("No row has a cluster in both runs.")
    figures = {
        "matched_by": moves.key,
        "rows": n_counted,
        "only_a": moves.alone[0],
        "only_b": moves.alone[1],
        "without_cluster": moves.n_rows - n_counted,
        "changed": moves.n_changed / n_counted,
        "counts": moves.counts,
        "pairs": [list(pair) for pair in moves.pairs if None not in pair],
        "a": list(_clusters(moves.tables[0])),
        "b": list(_clusters(moves.tables[1])),
    }
    lines = [*_opening(moves), "", *_counts(moves), "", *_profiles(moves)]
    return Explanation.from_lines(lines, figures)


def _clusters(table: FeatureTable) -> Iterator[dict[str, Any]]:
    measures = list(map(table.measure, range(table.means.shape[1])))
    for at, share in enumerate(table.shares):
        means = {each.name: each.value(at) for each in measures}
        yield {"cluster": at, "name": table.model.name_of(at), "share": share, "means": means}


def _opening(moves: Moves) -> Iterator[str]:
    noun, n_counted = moves.tables[0].model.noun, int(moves.counts.sum())
    share = percent(moves.n_changed / n_counted)
    yield f"{share} of the {noun}s changed cluster: {moves.n_changed:,} of {n_counted:,}."
    notes = [f"Matched by {moves.key}" if moves.key else f"Both models labelled the same {noun}s"]
    notes += [
        f"{n:,} only in {name}" for n, name in zip(moves.alone, moves.names, strict=True) if n
    ]
    if n_without := moves.n_rows - n_counted:
        notes.append(f"{n_without:,} without a cluster in one or both")
    yield f"{'; '.join(notes)}."


def _counts(moves: Moves) -> Iterator[str]:
    first, second = (table.model for table in moves.tables)
    how = "are nearest" if moves.pairs_by_centers else "share the most rows"
    if set(first.names) & set(second.names) - {""}:
        how = f"have one name, or else {how}"
    way = f"From {moves.names[0]} (down) to {moves.names[1]} (across)"
    yield f"{way}. * pairs the clusters that {how}:"
    lines = [["", *(f"{second.title(b)} " for b in range(second.k)), "changed"]]
    for a, own in moves.pairs[: first.k]:
        row = moves.counts[a]
        cells = [f"{n:,}{'*' if b == own else ' '}" for b, n in enumerate(row)]
        changed = percent(1 - (0 if own is None else row[own]) / row.sum()) if row.any() else "-"
        lines.append([first.title(a or 0), *cells, changed])
    yield from aligned(lines)


def _profiles(moves: Moves) -> Iterator[str]:
    whose = ", of each run's own rows" if moves.key else ""
    sides = (
        f"{name}, weighted by {table.model.weights}" if table.model.weights else name
        for name, table in zip(moves.names, moves.tables, strict=True)
    )
    yield f"Shares and means{whose} ({' → '.join(sides)}):"
    own = [
        {(each := t.measure(at)).name: each for at in range(t.means.shape[1])} for t in moves.tables
    ]
    telling = (
        t.model.encoding.readable_names[at]
        for t in moves.tables
        for at in t.in_order(t.telling()[:MOST_FEATURES])
    )
    pairs, shown = [*moves.pairs, (-1, -1)], list(dict.fromkeys(telling))
    if moves.tables[0].is_series:
        shown.sort(key=[*own[0], *own[1]].index)

    def line(name: str, text: Callable[[int, int], str]) -> list[str]:
        cells = (
            [text(run, at) if at is not None else "-" for run, at in enumerate(pair)]
            for pair in pairs
        )
        return [name, *map(" → ".join, cells)]

    def mean(name: str, run: int, at: int) -> str:
        return own[run][name].brief(at) if name in own[run] else "-"

    lines = [
        [*line("", lambda run, at: moves.tables[run].model.title(at))[:-1], "all"],
        [*line("share", lambda run, at: percent(moves.tables[run].shares[at]))[:-1], ""],
        *(line(name, partial(mean, name)) for name in shown),
    ]
    yield from aligned(lines)
