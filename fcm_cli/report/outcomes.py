"""What the columns that were no features say about the clusters."""

from dataclasses import dataclass

import numpy as np

from fcm_cli.core.arrays import Floats
from fcm_cli.core.stats.agreement import adjusted_rand_of
from fcm_cli.io.store.memberships_reader import Outcome
from fcm_cli.io.store.run_reader import RunView
from fcm_cli.report.words import figure, percent

MOST_SHOWN = 3
LEAST_EXPLAINED = 0.03  # of a column's variation, beyond what chance explains


@dataclass(frozen=True)
class Finding:
    """One column in one cluster: its mean, or the share of one of its levels."""

    column: str
    level: str | None
    value: float | None
    overall: float
    text: str


@dataclass(frozen=True)
class Crosstab:
    """Rows counted by cluster and by a column's level, with the ARI between the two."""

    column: str
    levels: list[str]
    counts: list[list[int]]  # a row for each cluster
    ari: float


def shown_outcomes(run: RunView) -> list[Outcome]:
    """The columns in `by`, or else a few: labels first, then those that differ most by cluster."""
    outcomes = (
        [each for each in run.streamed.outcomes if each.numbers or each.levels]
        if run.streamed
        else []
    )
    if run.by:
        return outcomes
    explained = {each.column: _explained(each, run.model.k) for each in outcomes}
    others = [
        each for each in outcomes if each.is_label or explained[each.column] >= LEAST_EXPLAINED
    ]
    return sorted(others, key=lambda each: (not each.is_label, -explained[each.column]))[
        :MOST_SHOWN
    ]


def crosstab(outcome: Outcome, k: int) -> Crosstab | None:
    """The column's levels against the clusters; None if its levels were not counted."""
    if not outcome.levels:
        return None
    levels, counts = _counts(outcome, k)
    return Crosstab(outcome.column, levels, counts.astype(int).tolist(), adjusted_rand_of(counts))


def findings(outcome: Outcome, k: int) -> list[Finding]:
    """For each cluster, the column's mean or a level's share, beside that of all rows."""
    levels, counts = _counts(outcome, k)
    name, found = outcome.column, []
    is_flag = set(levels) <= {"0", "1"} and bool(levels)
    if outcome.numbers and not (outcome.is_label and levels and not is_flag):
        offsets, squares = outcome.numbers.means.T
        *means, overall = (offsets + outcome.offset).tolist()
        deviation = float(np.sqrt(max(squares[-1] - offsets[-1] ** 2, 0)))
        for mean in means:
            own, whole = (
                percent(x) if is_flag else figure(x, deviation, 3) for x in (mean, overall)
            )
            text = f"{name} {'unknown' if np.isnan(mean) else own} (all: {whole})"
            found.append(Finding(name, None, None if np.isnan(mean) else mean, overall, text))
        return found
    overall_shares = counts.sum(axis=0) / counts.sum()
    for row in counts:
        # For a yes/no column, every cluster reports its share of yes.
        is_answer = len(levels) == 2 and levels[0].casefold() in ("no", "false", "n")
        at = 1 if is_answer else int(row.argmax())
        share = float(row[at] / row.sum()) if row.sum() else None
        text = f"{name} {levels[at]} {percent(share or 0)} (all: {percent(overall_shares[at])})"
        text = f"{name} unknown" if share is None else text
        found.append(Finding(name, levels[at], share, float(overall_shares[at]), text))
    return found


def _counts(outcome: Outcome, k: int) -> tuple[list[str], Floats]:
    by_pair: dict[tuple[int, str], int] = dict(outcome.levels or {})
    levels = sorted({level for _, level in by_pair}, key=float if outcome.numbers else str.casefold)
    places, counts = {level: at for at, level in enumerate(levels)}, np.zeros((k, len(levels)))
    for (cluster, level), count in by_pair.items():
        counts[cluster, places[level]] = count
    return levels, counts


def _explained(outcome: Outcome, k: int) -> float:
    """The share of its variation that lies between clusters: η², or Goodman and Kruskal's τ."""
    if outcome.numbers:
        sizes, means = outcome.numbers.seen[:, 0], np.nan_to_num(outcome.numbers.means[:, :1])
        whole = float(np.nan_to_num(outcome.numbers.means[-1, 1]) - means[-1, 0] ** 2)
    else:
        counts = _counts(outcome, k)[1]
        counts = np.vstack([counts, counts.sum(axis=0)])
        sizes, means = counts.sum(axis=1)[:-1], counts / np.maximum(counts.sum(axis=1), 1)[:, None]
        whole = float(1 - means[-1] @ means[-1])
    if whole <= 0 or not sizes.sum():
        return 0.0
    between = sizes @ ((means[:-1] - means[-1]) ** 2).sum(axis=1) / sizes.sum()
    return float(between / whole - (k - 1) / sizes.sum())
