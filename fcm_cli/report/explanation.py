"""Each cluster in words: its size, what sets it apart, its outcomes, neighbours and examples."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fcm_cli.core.clustering.describe import EXAMPLES
from fcm_cli.core.clustering.model import Model
from fcm_cli.core.clustering.stability import DISSOLVES, SOLID
from fcm_cli.core.errors import counted, listed
from fcm_cli.io.store.json_file import to_json
from fcm_cli.io.store.run_view import RunView
from fcm_cli.io.store.summary import Summary
from fcm_cli.report.measures import DIFFERS, FeatureTable, Trait
from fcm_cli.report.outcomes import (
    Crosstab,
    Finding,
    Total,
    crosstab,
    findings,
    shown_outcomes,
    totals,
)
from fcm_cli.report.words import aligned, amount, percent, printable, shortened

OVERLAPS, LEVELS_SHOWN, EXAMPLE_CHARS = 3, 12, 100
APART_MEMBERSHIP, APART_BORDER = 0.8, 0.01  # at least this on average; at most this share of rows
GONE = "The memberships are gone, so the other columns and the rows' names cannot be shown."


@dataclass(frozen=True)
class Overlap:
    """Another cluster, and how far the described one's rows belong to it."""

    cluster: int
    share: float  # their mean membership in it


@dataclass(frozen=True)
class Description:
    """All that `explain` says of one cluster. The fields are the keys of its JSON."""

    cluster: int
    name: str | None
    size: int
    area: float | None  # in an image whose pixels have a size
    share: float
    stability: float | None
    center: dict[str, float]
    means: dict[str, float | None]
    traits: list[Trait]
    profile: str | None
    outcomes: list[Finding]
    totals: list[dict[str, Any]]  # each with its `column`, `sum` and `share`
    membership: float  # its rows' mean
    stands_apart: bool
    overlaps: list[Overlap]
    typical_rows: list[int]
    borderline_rows: list[int]
    typical: list[str]  # the same rows by their identifiers, where the table has any
    borderline: list[str]

    @property
    def firmness(self) -> str:
        """Its stability, as in "solid (0.93)"; empty if that was not measured."""
        if self.stability is None:
            return ""
        return f"{_firmness(self.stability)} ({self.stability:.2f})"

    def neighbours(self, model: Model) -> str:
        """Such as "overlaps 2 (18%)" or "stands apart"; empty if neither can be said."""
        others = [
            f"{model.name_of(e.cluster) or e.cluster} ({percent(e.share)})" for e in self.overlaps
        ]
        if others:
            return f"overlaps {', '.join(others)}"
        return "stands apart" if self.stands_apart else ""


def is_told_by_text(run: RunView) -> bool:
    """An embedding's columns tell a reader nothing, where its rows have a text to show."""
    return run.model.is_embedding and bool(run.identifiers.of_rows)


def descriptions(run: RunView) -> list[Description]:
    """A description of each cluster, in the order of their numbers."""
    model, summary, table = run.model, run.summary, FeatureTable.from_model(run.model, run.summary)
    assert summary.labelled is not None
    columns, is_apart = model.encoding.readable_names, _stand_apart(summary)
    summed = totals(run)
    outcomes = [findings(outcome, table) for outcome in shown_outcomes(run)]
    overlaps: list[list[Overlap]] = [[] for _ in summary.sizes]
    for cluster, other, share in sorted(summary.labelled.overlaps, key=lambda each: -each[2]):
        overlaps[cluster].append(Overlap(other, share))
    # The cuts of a long cloud recur too, and that does not make them solid.
    found, stability = [], None if summary.structure == "none" else summary.stability
    for index, rows in enumerate(run.ranked):
        size, typical = summary.sizes[index], run.rows[rows[:EXAMPLES]].tolist()
        borderline = run.rows[rows[EXAMPLES:][::-1][:EXAMPLES]].tolist()
        found.append(
            Description(
                cluster=index,
                name=model.name_of(index),
                size=size,
                area=summary.image.sizes[index] if summary.image and summary.image.unit else None,
                share=table.shares[index],
                stability=stability[index] if stability and size else None,
                center=dict(zip(columns, model.centers[index].tolist(), strict=True)),
                means=dict(zip(columns, summary.labelled.means[index], strict=True)),
                traits=[] if is_told_by_text(run) else table.traits(index),
                profile=table.profile(index),
                outcomes=[each[index] for each in outcomes],
                totals=[
                    {
                        "column": t.column,
                        "sum": None if np.isnan(t.sums[index]) else t.sums[index],
                        "share": t.shares[index] if t.share(index) else None,
                    }
                    for t in summed
                ],
                membership=summary.labelled.memberships[index],
                stands_apart=is_apart[index],
                overlaps=overlaps[index][:OVERLAPS],
                typical_rows=typical,
                borderline_rows=borderline,
                typical=list(map(run.identifiers.of, typical)),
                borderline=list(map(run.identifiers.of, borderline)),
            )
        )
    return found


def _stand_apart(summary: Summary) -> list[bool]:
    """The clusters whose rows are sure, with next to none on a border, on either side of it."""
    assert summary.labelled is not None
    on_border = np.zeros(summary.k)
    for cluster, other, count in summary.labelled.borders:
        on_border[[cluster, other]] += count
    for cluster, other, _ in summary.labelled.overlaps:
        on_border[[cluster, other]] = np.inf
    is_sure = np.array(summary.labelled.memberships) >= APART_MEMBERSHIP
    is_clear = on_border <= APART_BORDER * np.array(summary.sizes)
    return [bool(each and np.count_nonzero(summary.sizes) > 1) for each in is_sure & is_clear]


def crosstabs(run: RunView) -> list[Crosstab]:
    """A table of clusters against levels for each category in `by`; none without `by`."""
    outcomes, sizes = shown_outcomes(run) if run.by else [], run.summary.sizes
    return list(filter(None, (crosstab(each, sizes, bool(run.model.weights)) for each in outcomes)))


class Explanation(str):
    """The clusters in words. `figures` has the same for scripts, as `fcm explain --json` does."""

    figures: dict[str, Any]

    @classmethod
    def from_lines(cls, lines: Iterable[str], figures: object) -> Self:
        """Join the lines, made safe for a terminal, and attach the figures as plain JSON values."""
        explanation = cls("".join(f"{printable(line)}\n" for line in lines))
        explanation.figures = json.loads(to_json(figures))
        return explanation

    def __repr__(self) -> str:
        return self.rstrip()


def explain_run(run: RunView) -> Explanation:
    """Describe each cluster by its rows: their means, outcomes, overlaps and examples."""
    clusters, tables = descriptions(run), crosstabs(run)
    counts = {key: getattr(run.summary, key) for key in ("k", "rows", "outliers", "noise_rows")}
    shown = [trait.column for each in clusters for trait in each.traits]
    shown += [finding.column for each in clusters for finding in each.outcomes]
    questions = questions_of(run.model, shown)
    figures = counts | {"clusters": clusters, "crosstabs": tables, "questions": questions}
    figures |= {
        "unit": run.summary.image and run.summary.image.unit,
        "identifier": run.identifiers.column,
    }
    lines = [*_run_lines(run, clusters, tables), *_question_lines(questions)]
    return Explanation.from_lines(lines, figures)


def explain_model(model: Model) -> Explanation:
    """Describe each cluster by its center, which is all that a model knows without its run."""
    table, whole = FeatureTable.from_model(model), "weight" if model.weights else f"{model.noun}s"
    lines = [f"{counted(model.k, 'cluster')}; {method_line(model)}. Figures are the centers.", ""]
    clusters = []
    for index, share in enumerate(table.shares):
        traits = table.traits(index)
        size = f"{percent(share)} of the training {whole}"
        what = _set_apart(table, index)
        lines.append(f"Cluster {model.title(index)}: {size}; {what}")
        center = dict(zip(model.encoding.readable_names, model.centers[index], strict=True))
        name = model.name_of(index)
        clusters.append(
            {"cluster": index, "name": name, "share": share, "center": center, "traits": traits}
        )
    shown = (trait.column for index in range(model.k) for trait in table.traits(index))
    questions = questions_of(model, shown)
    figures = {"k": model.k, "clusters": clusters, "questions": questions}
    return Explanation.from_lines([*lines, *_question_lines(questions)], figures)


def questions_of(model: Model, names: Iterable[str]) -> dict[str, str]:
    """The labels of the columns behind these names, of which `plan=basic` is one of `plan`."""
    columns = {name if name in model.questions else name.partition("=")[0] for name in names}
    return {name: text for name, text in model.questions.items() if name in columns}


def _question_lines(questions: dict[str, str]) -> list[str]:
    return ["", *(f"{name}: {text}" for name, text in questions.items())] if questions else []


def _set_apart(table: FeatureTable, cluster: int) -> str:
    if (profile := table.profile(cluster)) and table.model.encoding.row_scale != "none":
        profile = f"scaled by row, its center {profile}"
    parts = profile, ", ".join(table.contrasts(cluster))
    return "; ".join(filter(None, parts)) or "near the average in every column"


def _run_lines(run: RunView, clusters: list[Description], tables: list[Crosstab]) -> Iterator[str]:
    yield f"{overview(run)}; {method_line(run.model)}; {outliers_line(run.summary)}"
    yield f"{means_line(run.model)} Examples are {examples_by(run)}."
    features = FeatureTable.from_model(run.model, run.summary)
    summed = totals(run)
    for each in clusters:
        yield ""
        yield from _cluster_lines(run, features, summed, each)
    for table in tables:
        yield ""
        yield f"{crosstab_line(table, run.model)} ({agreement_line(table)}):"
        common = table.commonest(LEVELS_SHOWN)
        lines = [["cluster", *(table.levels[at] for at in common)]]
        lines += [
            [run.model.title(i), *(table.cell(i, at) for at in common)] for i in range(run.model.k)
        ]
        yield from aligned(lines)
        if len(table.levels) > LEVELS_SHOWN:
            yield f"  (the commonest {LEVELS_SHOWN} of {len(table.levels):,} levels)"


def _cluster_lines(
    run: RunView, features: FeatureTable, summed: list[Total], each: Description
) -> Iterator[str]:
    share = percent(each.share) + (" of the weight" if run.model.weights else "")
    size = counted(each.size, run.summary.noun)
    if run.summary.image and each.area is not None:
        size += f" ({amount(each.area)} {run.summary.image.unit})"
    heading = f"Cluster {run.model.title(each.cluster)}: {size}, {share}"
    if not each.size:
        yield heading
        return
    outcomes = (f.text for f in each.outcomes if run.by or abs(f.deviations) >= DIFFERS)
    standing = each.firmness, f"mean membership {each.membership:.2f}", each.neighbours(run.model)
    of_rows = share if run.model.weights else f"{share} of the {run.summary.noun}s"
    sums = ", ".join([of_rows, *(total.text(each.cluster) for total in summed)])
    details = [sums if run.totals else "", "; ".join(outcomes), "; ".join(filter(None, standing))]
    if is_told_by_text(run):
        yield heading
        details = [*(f'"{shortened(text, EXAMPLE_CHARS)}"' for text in each.typical), *details]
    else:
        yield f"{heading}; {_set_apart(features, each.cluster)}"
        kinds = (("typical", each.typical), ("borderline", each.borderline))
        examples = (
            f"{kind} {run.summary.noun}s {', '.join(shortened(row, EXAMPLE_CHARS) for row in rows)}"
            for kind, rows in kinds
            if rows
        )
        details = [*details, "; ".join(examples)]
    yield from (f"  {line}" for line in details if line)


def means_line(model: Model) -> str:
    """What the figures of a run are, and why its centers are others."""
    weighted = f", weighted by {model.weights}" if model.weights else ""
    return f"Figures are means of each cluster's {model.noun}s{weighted}, and not its fuzzy center."


def crosstab_line(table: Crosstab, model: Model) -> str:
    """The heading of a crosstab."""
    known = " where it is known" if table.base.known[-1] < table.base.rows[-1] else ""
    if model.weights:
        return f"Shares of each cluster's weight by {table.column}{known}"
    return f"Rows by {table.column}, with shares of each cluster's rows{known}"


def agreement_line(table: Crosstab) -> str:
    """How far a column's levels are the clusters."""
    return f"ARI {table.ari:z.3f}; 1 is full agreement, 0 is chance"


def _firmness(stability: float) -> str:
    return "solid" if stability >= SOLID else "dissolves" if stability < DISSOLVES else "uncertain"


def stability_line(stability: list[float], model: Model, in_full: bool) -> str:
    """One line that says which clusters are solid, uncertain or dissolve under resampling."""
    if min(stability) >= SOLID:
        return f"Every cluster is solid under resampling (stability {min(stability):.2f} or more)."
    parts = []
    for word in ("solid", "uncertain", "dissolves"):
        own = [
            f"{model.title(cluster)} ({value:.2f})" if in_full else model.title(cluster)
            for cluster, value in enumerate(stability)
            if _firmness(value) == word
        ]
        if own:
            parts.append(
                f"{word}: cluster{'s' * (len(own) > 1)} {listed(own, 12 if in_full else 4)}"
            )
    return f"Under resampling, {'; '.join(parts)}."


def overview(run: RunView) -> str:
    """Such as "3 clusters in 150 rows"."""
    rows = counted(run.summary.rows_labelled, run.summary.noun)
    size = f"{counted(run.model.k, 'cluster')} in {rows}"
    if run.summary.image and run.summary.image.is_set:
        size += f" of {counted(len(run.summary.image.images), 'image')}"
    return size


def examples_by(run: RunView) -> str:
    """What the typical rows are called by."""
    column = run.identifiers.column if run.identifiers.of_rows else None
    return f"given by their {column}" if column else "row numbers, from 1"


def method_line(model: Model) -> str:
    """A phrase such as "m = 2, scale standard", with the shape unless it is round."""
    text = f"m = {model.m:g}, scale {model.scaling.name}"
    if model.smoothing.smooth:
        text += f", smooth {model.smoothing.smooth}"
    if model.options.bias_field:
        text += ", bias field"
    return text if model.clusters.is_round else f"{text}, {model.shape}s"


def why_left_out(model: Model) -> str:
    """What can keep a row that is not wild out of a fit, such as "missing cells or flat rows"."""
    causes = ["missing cells"]
    if model.encoding.row_scale != "none":
        causes.append("flat rows")
    if model.weights:
        causes.append("a weight of 0")
    return " or ".join(causes)


def relabelled_line(n_relabelled: int, n_rows: int) -> str:
    """What smoothing did to the labels."""
    share = percent(n_relabelled / n_rows) if n_relabelled else "none"
    return f"Smoothing changed {share} of the labels."


def outliers_line(summary: Summary) -> str:
    """A phrase such as "12 outliers", with how many of them are noise, or wild."""
    text = counted(summary.outliers, "outlier")
    if summary.noise is not None:
        text += f", {summary.noise_rows:,} of them noise"
    if summary.wild_rows:
        text += f" ({summary.wild_rows:,} too far out to count in a center or a mean)"
    return text
