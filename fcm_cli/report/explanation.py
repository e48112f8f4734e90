"""Each cluster in words: its size, what sets it apart, its outcomes, neighbours and examples."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fcm_cli.core.clustering.members import EXAMPLES
from fcm_cli.core.clustering.model import Model
from fcm_cli.core.clustering.pivot import Pivot
from fcm_cli.core.clustering.stability import DISSOLVES, SOLID
from fcm_cli.core.errors import counted, listed
from fcm_cli.io.store.run_reader import Run
from fcm_cli.io.store.summary import Summary
from fcm_cli.report.outcomes import Crosstab, Finding, crosstab, findings, shown_outcomes
from fcm_cli.report.traits import FeatureTable, Trait
from fcm_cli.report.words import percent

NOTABLE_OVERLAP, OVERLAPS = 0.05, 3
LEVELS_SHOWN = 12
GONE = "The memberships are gone, so the other columns and the rows' names cannot be shown."


@dataclass(frozen=True)
class Overlap:
    cluster: int
    share: float  # of this cluster's rows that are nearly as close to that one


@dataclass(frozen=True)
class Description:
    cluster: int
    name: str | None
    size: int
    share: float
    stability: float | None
    center: dict[str, float]
    means: dict[str, float | None]
    traits: list[Trait]
    outcomes: list[Finding]
    overlaps: list[Overlap]
    typical_rows: list[int]
    borderline_rows: list[int]
    typical: list[str]  # the same rows by their identifiers, where the table has any
    borderline: list[str]

    @property
    def trait_text(self) -> str:
        return ", ".join(trait.text for trait in self.traits) or "near the average in every column"

    @property
    def standing(self) -> str:
        overlaps = ", ".join(f"{each.cluster} ({percent(each.share)})" for each in self.overlaps)
        text = f"overlaps {overlaps}" if overlaps else "stands apart"
        if self.stability is None:
            return text
        return f"{_firmness(self.stability)} ({self.stability:.2f}); {text}"

    @property
    def examples(self) -> str:
        kinds = (("typical", self.typical), ("borderline", self.borderline))
        return "; ".join(f"{kind} rows {', '.join(rows)}" for kind, rows in kinds if rows)


def descriptions(run: Run) -> list[Description]:
    model, summary, table = run.model, run.summary, FeatureTable.of(run)
    columns, borders = model.encoding.readable_names, _border_shares(run)
    outcomes = [findings(outcome, model.k) for outcome in shown_outcomes(run)]
    identifiers = run.streamed.identifiers if run.streamed else {}
    found = []
    for index, rows in enumerate(run.ranked):
        typical = run.rows[rows[:EXAMPLES]].tolist()
        borderline = run.rows[rows[EXAMPLES:][::-1][:EXAMPLES]].tolist()
        means = [None if np.isnan(mean) else mean for mean in table.means[index].tolist()]
        nearest = sorted(borders[index].items(), key=lambda pair: -pair[1])[:OVERLAPS]
        found.append(
            Description(
                index,
                (model.names[index] or None) if model.names else None,
                summary.sizes[index],
                summary.sizes[index] / max(1, summary.rows_fitted),
                summary.stability[index] if summary.stability else None,
                dict(zip(columns, model.centers[index].tolist(), strict=True)),
                dict(zip(columns, means, strict=True)),
                table.traits(run, index),
                [each[index] for each in outcomes],
                [Overlap(other, share) for other, share in nearest if share >= NOTABLE_OVERLAP],
                typical,
                borderline,
                *(
                    [identifiers.get(row, str(row)) for row in each]
                    for each in (typical, borderline)
                ),
            )
        )
    return found


def _border_shares(run: Run) -> list[dict[int, float]]:
    """Version 1 stored none, so the sample stands in, less the rows put there on purpose."""
    if run.summary.labelled:
        borders, sizes = run.summary.labelled.borders, run.summary.sizes
    else:
        seeded = run.labels.assigned.copy()
        for rows in run.ranked if len(run.rows) < run.summary.rows_fitted else ():
            seeded[rows[:EXAMPLES]] = seeded[rows[-EXAMPLES:]] = False
        counts = Pivot.of(run.model, run.values, run.labels, seeded).borders
        borders = [[*pair, count] for pair, count in counts.items()]
        sizes = [int(seeded[rows].sum()) for rows in run.ranked]
    shares: list[dict[int, float]] = [{} for _ in sizes]
    for cluster, other, count in borders:
        shares[cluster][other] = count / max(sizes[cluster], count)
    return shares


def crosstabs(run: Run) -> list[Crosstab]:
    """For the categories that were asked for."""
    tables = (crosstab(outcome, run.model.k) for outcome in shown_outcomes(run))
    return [table for table in tables if table and run.by]


def explanation_lines(run: Run) -> Iterator[str]:
    yield overview(run)
    for each in descriptions(run):
        yield ""
        title = run.model.title(each.cluster)
        yield f"Cluster {title}: {counted(each.size, 'row')}; {each.trait_text}"
        details = (
            "; ".join(finding.text for finding in each.outcomes),
            each.standing,
            each.examples,
        )
        yield from (f"  {line}" for line in details if line)
    for table in crosstabs(run):
        yield ""
        yield f"Rows by {table.column} (ARI {table.ari:z.3f}; 1 is full agreement, 0 is chance):"
        common = np.sort(np.argsort(-np.sum(table.counts, axis=0), kind="stable")[:LEVELS_SHOWN])
        lines = [["cluster", *(table.levels[at] for at in common)]]
        lines += [
            [run.model.title(i), *(f"{row[at]:,}" for at in common)]
            for i, row in enumerate(table.counts)
        ]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        yield from ("  " + "  ".join(map(str.rjust, line, widths)) for line in lines)
        if len(table.levels) > LEVELS_SHOWN:
            yield f"  (the commonest {LEVELS_SHOWN} of {len(table.levels):,} levels)"


def _firmness(stability: float) -> str:
    return "solid" if stability >= SOLID else "dissolves" if stability < DISSOLVES else "uncertain"


def stability_line(stability: list[float]) -> str:
    if min(stability) >= SOLID:
        return f"Every cluster is solid under resampling (stability {min(stability):.2f} or more)."
    parts = []
    for word in ("solid", "uncertain", "dissolves"):
        own = [
            f"{i} ({value:.2f})" for i, value in enumerate(stability) if _firmness(value) == word
        ]
        if own:
            parts.append(f"{word}: {listed(own)}")
    return f"Stability under resampling. {'; '.join(parts).capitalize()}."


def overview(run: Run) -> str:
    size = f"{counted(run.model.k, 'cluster')} in {counted(run.summary.rows_fitted, 'row')}"
    return f"{size}; {settings_line(run.model)}; {outliers_line(run.summary)}"


def settings_line(model: Model) -> str:
    text = f"m = {model.m:g}, scale {model.scaling.name}"
    return text if model.clusters.is_round else f"{text}, {model.shape}s"


def outliers_line(summary: Summary) -> str:
    text = counted(summary.outliers, "outlier")
    return text if summary.noise is None else f"{text}, {summary.noise_rows:,} of them noise"
