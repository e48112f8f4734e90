"""Each cluster in words: its size, what sets it apart, its outcomes, neighbours and examples."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fcm_cli.core.clustering.members import EXAMPLES
from fcm_cli.core.clustering.model import Model
from fcm_cli.core.clustering.stability import DISSOLVES, SOLID
from fcm_cli.core.errors import counted, listed
from fcm_cli.io.store.json_file import to_json
from fcm_cli.io.store.run_reader import RunView
from fcm_cli.io.store.summary import Summary
from fcm_cli.report.outcomes import Crosstab, Finding, crosstab, findings, shown_outcomes
from fcm_cli.report.traits import FeatureTable, Trait
from fcm_cli.report.words import percent, printable

NOTABLE_OVERLAP, OVERLAPS = 0.05, 3
LEVELS_SHOWN = 12
GONE = "The memberships are gone, so the other columns and the rows' names cannot be shown."


@dataclass(frozen=True)
class Overlap:
    """A neighbouring cluster, and how much of the described one lies on their border."""

    cluster: int
    share: float  # of this cluster's rows that are nearly as close to that one


@dataclass(frozen=True)
class Description:
    """All that `explain` says of one cluster. The fields are the keys of its JSON."""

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
        """The traits as one phrase, or "near the average in every column" if there are none."""
        return _listed_traits(self.traits)

    @property
    def standing(self) -> str:
        """Its stability, if measured, and its overlaps, as in "solid (0.93); stands apart"."""
        overlaps = ", ".join(f"{each.cluster} ({percent(each.share)})" for each in self.overlaps)
        text = f"overlaps {overlaps}" if overlaps else "stands apart"
        if self.stability is None:
            return text
        return f"{_firmness(self.stability)} ({self.stability:.2f}); {text}"

    @property
    def examples(self) -> str:
        """Its typical and borderline rows as one phrase; empty if the sample has none of them."""
        kinds = (("typical", self.typical), ("borderline", self.borderline))
        return "; ".join(f"{kind} rows {', '.join(rows)}" for kind, rows in kinds if rows)


def descriptions(run: RunView) -> list[Description]:
    """A description of each cluster, in the order of their numbers."""
    model, summary, table = run.model, run.summary, FeatureTable.of(run)
    columns, borders = model.encoding.readable_names, _border_shares(summary)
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
                summary.sizes[index] / max(1, summary.rows_labelled),
                summary.stability[index] if summary.stability else None,
                dict(zip(columns, model.centers[index].tolist(), strict=True)),
                dict(zip(columns, means, strict=True)),
                table.traits(model.encoding, index),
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


def _border_shares(summary: Summary) -> list[dict[int, float]]:
    assert summary.labelled is not None
    shares: list[dict[int, float]] = [{} for _ in summary.sizes]
    for cluster, other, count in summary.labelled.borders:
        shares[cluster][other] = count / max(summary.sizes[cluster], count)
    return shares


def crosstabs(run: RunView) -> list[Crosstab]:
    """A table of clusters against levels for each category in `by`; none without `by`."""
    tables = (crosstab(outcome, run.model.k) for outcome in shown_outcomes(run))
    return [table for table in tables if table and run.by]


class Explanation(str):
    """The clusters in words. `figures` has the same for scripts, as `fcm explain --json` does."""

    figures: dict[str, Any]

    @classmethod
    def of(cls, lines: Iterable[str], figures: object) -> Self:
        """Join the lines, made safe for a terminal, and attach the figures as plain JSON values."""
        explanation = cls("".join(f"{printable(line)}\n" for line in lines))
        explanation.figures = json.loads(to_json(figures))
        return explanation

    def __repr__(self) -> str:
        return self.rstrip()


def explain_run(run: RunView) -> Explanation:
    """Describe each cluster by its rows: their means, outcomes, overlaps and examples."""
    clusters, tables = descriptions(run), crosstabs(run)
    totals = {key: getattr(run.summary, key) for key in ("k", "rows", "outliers", "noise_rows")}
    figures = totals | {"clusters": clusters, "crosstabs": tables}
    return Explanation.of(_run_lines(run, clusters, tables), figures)


def explain_model(model: Model) -> Explanation:
    """Describe each cluster by its center, which is all that a model knows without its run."""
    assert model.training is not None
    table, whole = FeatureTable.of_centers(model), "weight" if model.weights else "rows"
    lines = [f"{counted(model.k, 'cluster')}; {settings_line(model)}. Figures are the centers.", ""]
    clusters = []
    for index, share in enumerate(model.training.shares.tolist()):
        traits = table.traits(model.encoding, index)
        size = f"{percent(share)} of the training {whole}"
        lines.append(f"Cluster {model.title(index)}: {size}; {_listed_traits(traits)}")
        center = dict(zip(model.encoding.readable_names, model.centers[index], strict=True))
        name = (model.names[index] or None) if model.names else None
        clusters.append(
            {"cluster": index, "name": name, "share": share, "center": center, "traits": traits}
        )
    return Explanation.of(lines, {"k": model.k, "clusters": clusters})


def _listed_traits(traits: list[Trait]) -> str:
    return ", ".join(trait.text for trait in traits) or "near the average in every column"


def _run_lines(run: RunView, clusters: list[Description], tables: list[Crosstab]) -> Iterator[str]:
    yield overview(run)
    for each in clusters:
        yield ""
        title = run.model.title(each.cluster)
        yield f"Cluster {title}: {counted(each.size, 'row')}; {each.trait_text}"
        details = (
            "; ".join(finding.text for finding in each.outcomes),
            each.standing,
            each.examples,
        )
        yield from (f"  {line}" for line in details if line)
    for table in tables:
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
    """One line that says which clusters are solid, uncertain or dissolve under resampling."""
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


def overview(run: RunView) -> str:
    """The first line of an explanation: clusters, rows, settings and outliers."""
    size = f"{counted(run.model.k, 'cluster')} in {counted(run.summary.rows_labelled, 'row')}"
    return f"{size}; {settings_line(run.model)}; {outliers_line(run.summary)}"


def settings_line(model: Model) -> str:
    """A phrase such as "m = 2, scale standard", with the shape unless it is round."""
    text = f"m = {model.m:g}, scale {model.scaling.name}"
    return text if model.clusters.is_round else f"{text}, {model.shape}s"


def outliers_line(summary: Summary) -> str:
    """A phrase such as "12 outliers", with how many of them are noise, or wild."""
    text = counted(summary.outliers, "outlier")
    if summary.noise is not None:
        text += f", {summary.noise_rows:,} of them noise"
    if summary.wild_rows:
        text += f" ({summary.wild_rows:,} too far out to count in a center or a mean)"
    return text
