"""How the clusters differ in the columns that were not used as features."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fcm_cli.core.arrays import Floats
from fcm_cli.core.clustering.totals import ClusterSums
from fcm_cli.core.data.names import indices_of
from fcm_cli.core.limits import ROUNDING
from fcm_cli.core.stats.agreement import adjusted_rand_of
from fcm_cli.io.store.other_columns import Outcome
from fcm_cli.io.store.run_view import RunView
from fcm_cli.report.measures import Base, FeatureTable, Measure
from fcm_cli.report.order import in_order
from fcm_cli.report.words import figure, percent

MOST_SHOWN = 3
LEAST_EXPLAINED = 0.03  # of a column's variation, beyond what chance explains


@dataclass(frozen=True)
class Finding:
    """One column in one cluster: its mean, or the share of one of its levels."""

    column: str
    level: str | None
    value: float | None
    overall: float | None
    deviations: float
    text: str


@dataclass(frozen=True)
class Crosstab:
    """Rows counted by cluster and by a column's level, with the ARI between the two."""

    column: str
    levels: list[str]
    counts: list[list[int]]  # a row for each cluster
    shares: list[list[float]]  # of each cluster's known cells, or of their weight
    ari: float
    sizes: list[int]  # of the clusters, with the rows that lack this cell
    is_weighted: bool

    @property
    def base(self) -> Base:
        """The rows that have this cell."""
        return Base.from_counts(np.sum(self.counts, axis=1), self.sizes)

    def cell(self, cluster: int, level: int) -> str:
        """Such as "120 (34%)", or "1 of 2 known" where a share would mislead.

        A weighted share is not that of the count, so it stands alone.
        """
        count, share, base = self.counts[cluster][level], self.shares[cluster][level], self.base
        if self.is_weighted and not base.is_too_small[cluster]:
            return " ".join(
                filter(None, [percent(share), base.text(cluster) and f"({base.text(cluster)})"])
            )
        if base.is_partial[cluster]:
            return f"{count:,} of {base.known[cluster]:,.0f} known"
        return f"{count:,} ({percent(share)})"

    def commonest(self, most: int) -> list[int]:
        """The indices of the `most` commonest levels, in ascending order."""
        return sorted(np.argsort(-np.sum(self.counts, axis=0), kind="stable")[:most].tolist())


@dataclass(frozen=True)
class Total:
    """A column's sum in each cluster and then in all, and their shares of its sum in every row."""

    column: str
    sums: Floats
    shares: Floats  # NaN if some are below 0, as no part then has a share of the whole
    base: Base

    @classmethod
    def from_outcome(cls, outcome: Outcome, sizes: Sequence[int]) -> "Total":
        """Weighted, if the fit was. Wild rows count."""
        assert outcome.numbers
        sums = np.append(sums := outcome.numbers.sums[:, 0], sums.sum())
        has_shares = (
            outcome.whole > 0 and sums.min() >= 0 and sums.max() <= outcome.whole * (1 + ROUNDING)
        )
        shares = (
            np.minimum(sums / outcome.whole, 1).round(12)
            if has_shares
            else np.full(len(sums), np.nan)
        )
        base = Base.from_counts(outcome.numbers.known[:, 0], sizes)
        is_unknown = (base.known == 0) & (base.rows > 0)
        sums, shares = np.where(is_unknown, np.nan, [sums, shares])
        return cls(outcome.column, sums, shares, base)

    def share(self, cluster: int) -> str:
        """Such as "51%"; empty if it has none."""
        return "" if np.isnan(self.shares[cluster]) else percent(self.shares[cluster])

    def amount(self, cluster: int) -> str:
        """The sum, with the same decimals in every cluster."""
        if np.isnan(self.sums[cluster]):
            return "-"
        return figure(self.sums[cluster], np.nanmax(np.abs(self.sums[:-1])), 3)

    def text(self, cluster: int) -> str:
        """Such as "51% of spend (34,068)"."""
        if np.isnan(self.sums[cluster]):
            return f"no known {self.column}"
        details = ", ".join(filter(None, [self.amount(cluster), self.base.text(cluster)]))
        share = self.share(cluster)
        return (
            f"{share} of {self.column} ({details})"
            if share
            else f"a total {self.column} of {details}"
        )


def totals(run: RunView) -> list[Total]:
    """Those that were asked for."""
    return [Total.from_outcome(each, run.summary.sizes) for each in run.totals]


def shown_outcomes(run: RunView) -> list[Outcome]:
    """The columns in `by`, or else a few: labels first, then those that differ most by cluster."""
    outcomes = [each for each in run.outcomes if each.numbers or each.levels]
    if run.by:
        return outcomes
    explained = {each.column: _explained(each) for each in outcomes}
    others = [
        each for each in outcomes if each.is_label or explained[each.column] >= LEAST_EXPLAINED
    ]
    others.sort(key=lambda each: (not each.is_label, -explained[each.column]))
    return others[:MOST_SHOWN]


def crosstab(outcome: Outcome, sizes: list[int], is_weighted: bool) -> Crosstab | None:
    """The column's levels against the clusters; None if its levels were not counted."""
    if not outcome.levels:
        return None
    levels, counts, weights = _levels(outcome)
    shares, ari = np.nan_to_num(_shares(weights)[:-1]).tolist(), adjusted_rand_of(counts)
    return Crosstab(
        outcome.column, levels, counts.astype(int).tolist(), shares, ari, sizes, is_weighted
    )


def measures(outcome: Outcome, features: FeatureTable) -> dict[str | None, Measure]:
    """The column's mean, under None, or else each level's share. Of yes and no, only yes."""
    name, encoding = outcome.column, features.model.encoding
    levels = set(outcome.levels or ())
    is_flag = bool(levels) and levels <= {"0", "1"}
    if outcome.numbers and (is_flag or not (outcome.is_label and levels)):
        own = indices_of(each.casefold() for each in encoding.readable_names)
        if name.casefold() in own:  # a feature: use its figures, which leave out the wild rows
            return {None: features.measure(own[name.casefold()])}
        offsets, squares = outcome.numbers.means.T
        deviation = float(np.sqrt(max(np.nan_to_num(squares[-1] - offsets[-1] ** 2), 0)))
        base = Base.from_counts(outcome.numbers.known[:, 0], features.sizes)
        return {None: _measure(name, offsets + outcome.offset, deviation, is_flag, base)}
    names, counts, weights = _levels(outcome)
    base = Base.from_counts(counts.sum(axis=1), features.sizes)
    found: dict[str | None, Measure] = {
        level: _measure(
            f"{name}={level}", shares, np.sqrt(shares[-1] * (1 - shares[-1])), True, base
        )
        for level, shares in zip(names, _shares(weights).T, strict=True)
    }
    if len(names) == 2 and names[0].casefold() in ("no", "false", "n", "(empty)"):
        del found[names[0]]
    return found


def findings(outcome: Outcome, features: FeatureTable) -> list[Finding]:
    """For each cluster, the column's mean or its commonest level's share, beside all rows'."""
    by_level, found = measures(outcome, features), []
    levels, means = list(by_level), np.nan_to_num([each.means for each in by_level.values()])
    for cluster, level in enumerate(levels[at] for at in means.argmax(axis=0)[:-1]):
        own, name = by_level[level], " ".join(filter(None, (outcome.column, level)))
        value, score = own.value(cluster), float(own.scores[cluster])
        text = f"{name} {own.noted(cluster)} (all: {own.noted(-1)})"
        if value is None:
            text = f"{outcome.column}: {own.note(cluster) or 'unknown'}"
        found.append(Finding(outcome.column, level, value, own.value(-1), score, text))
    return found


def _measure(name: str, means: Floats, deviation: float, is_share: bool, base: Base) -> Measure:
    means = np.where(base.is_too_small, np.nan, means)
    scores = np.nan_to_num((means[:-1] - means[-1]) / (deviation or np.inf))
    return Measure(name, means, scores, None if is_share else deviation, base=base)


def _levels(outcome: Outcome) -> tuple[list[str], Floats, Floats]:
    """The levels in order, with their rows and their weight in each cluster, both (k, levels)."""
    assert outcome.levels
    names = sorted(outcome.levels, key=float) if outcome.numbers else in_order(outcome.levels)
    counts, weights = np.stack([outcome.levels[name] for name in names], axis=2)
    return names, counts, weights


def _shares(weights: Floats) -> Floats:
    """(k + 1, levels), the last for all rows. NaN for a cluster without any of the levels."""
    known = np.broadcast_to(weights.sum(axis=1, keepdims=True), weights.shape)
    return ClusterSums(known, known, weights).means


def _explained(outcome: Outcome) -> float:
    """The share of its variation that lies between clusters: η², or Goodman and Kruskal's τ."""
    if outcome.numbers:
        sizes, means = outcome.numbers.seen[:, 0], np.nan_to_num(outcome.numbers.means[:, :1])
        whole = float(np.nan_to_num(outcome.numbers.means[-1, 1]) - means[-1, 0] ** 2)
    else:
        weights = _levels(outcome)[2]
        sizes, means = weights.sum(axis=1), np.nan_to_num(_shares(weights))
        whole = float(1 - means[-1] @ means[-1])
    if whole <= 0 or not sizes.sum():
        return 0.0
    between = sizes @ ((means[:-1] - means[-1]) ** 2).sum(axis=1) / sizes.sum()
    return float(between / whole - (len(sizes) - 1) / outcome.n_filled)
