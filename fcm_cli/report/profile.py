"""The profile: every figure of the clusters as a table of numbers, with their bases."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa

from fcm_cli.core.arrays import Floats
from fcm_cli.core.clustering.model import FORMULA_STARTS, Model
from fcm_cli.io.results.write import write_table
from fcm_cli.io.results.xlsx import write_figures
from fcm_cli.io.store.run_view import RunView
from fcm_cli.report.measures import FeatureTable, Measure
from fcm_cli.report.outcomes import measures, shown_outcomes, totals
from fcm_cli.report.words import amount

PERCENT, WHOLE = "0%", "#,##0"  # as a spreadsheet spells them


@dataclass(frozen=True)
class Line:
    """One figure, in each cluster and then in all."""

    name: str
    figure: str
    values: Floats
    base: Floats | None  # the rows that it rests on, unweighted
    style: str  # how a spreadsheet shows the values

    @classmethod
    def from_measure(cls, measure: Measure, features: FeatureTable) -> "Line":
        """With as many decimals as it is shown with elsewhere."""
        figure = "center" if features.are_centers else "share" if measure.spread is None else "mean"
        shown = next(
            (text for at in range(len(measure.means)) if (text := measure.text(at)) != "-"), ""
        )
        style = PERCENT if measure.spread is None else _style_of(shown)
        return cls(
            measure.name, figure, measure.means, measure.base.known if measure.base else None, style
        )


def _style_of(shown: str) -> str:
    decimals = shown.partition(".")[2]
    return "General" if "e" in shown else f"{WHOLE}.{'0' * len(decimals)}".rstrip(".")


def profile_lines(model: Model, run: RunView | None) -> list[Line]:
    """The sizes, any totals, every feature, and the other columns that `explain` shows."""
    features = FeatureTable.from_model(model, run.summary if run else None)
    sizes = np.append(run.summary.sizes, sum(run.summary.sizes)) if run else None
    shares = np.append(features.shares, round(sum(features.shares), 12))
    lines = [Line(f"{model.noun}s", "count", sizes, None, WHOLE)] if sizes is not None else []
    lines.append(Line(f"{model.noun}s", "share", shares, None, PERCENT))
    if run and run.summary.image and (unit := run.summary.image.unit):
        areas = run.summary.image.sizes[: model.k]
        lines.append(
            Line(unit, "sum", np.append(areas, sum(areas)), None, _style_of(amount(max(areas))))
        )
    for total in totals(run) if run else ():
        lines.append(
            Line(total.column, "sum", total.sums, total.base.known, _style_of(total.amount(-1)))
        )
        lines.append(Line(total.column, "share of sum", total.shares, total.base.known, PERCENT))
    shown = [features.measure(at) for at in features.in_order(range(features.means.shape[1]))]
    for outcome in shown_outcomes(run) if run else ():
        shown += measures(outcome, features).values()
    lines += [Line.from_measure(each, features) for each in {m.name: m for m in shown}.values()]
    if model.weights:
        lines = [
            each if each.figure == "count" else replace(each, figure=f"weighted {each.figure}")
            for each in lines
        ]
    return lines


def profile_frame(model: Model, lines: Sequence[Line]) -> pd.DataFrame:
    """A column for each cluster and for all, and then the same for the bases."""
    titles = [
        *(model.title(at) if model.name_of(at) else f"cluster {at}" for at in range(model.k)),
        "all",
    ]
    names = pd.DataFrame({"column": [e.name for e in lines], "figure": [e.figure for e in lines]})
    values = pd.DataFrame([each.values for each in lines], columns=titles, dtype=float)
    bases = [[None] * len(titles) if each.base is None else each.base for each in lines]
    known = pd.DataFrame(bases, columns=[f"base: {title}" for title in titles], dtype=float)
    return pd.concat([names, values, known.astype("Int64")], axis=1)


def write_profile(file: IO[bytes], form: str, model: Model, lines: Sequence[Line]) -> None:
    """A workbook shows each figure as `explain` does, and holds all its digits."""
    frame = profile_frame(model, lines)
    if form == "xlsx":
        n_titles = model.k + 1
        styles = [["", "", *[each.style] * n_titles, *[WHOLE] * n_titles] for each in lines]
        write_figures(file, frame, styles)
        return
    if form.startswith(("csv", "tsv")):  # which a spreadsheet will open
        is_formula = frame.column.str.startswith(tuple(FORMULA_STARTS))
        frame["column"] = frame.column.mask(is_formula, "'" + frame.column)
    table = pa.Table.from_pandas(
        frame.astype({"column": object, "figure": object}), preserve_index=False
    )
    write_table(file, table.replace_schema_metadata(), form)
