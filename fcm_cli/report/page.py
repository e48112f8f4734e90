"""The report: one HTML page that holds everything it shows."""

from base64 import b64encode

import jinja2
import numpy as np

from fcm_cli.core.arrays import spans
from fcm_cli.core.events import Choice
from fcm_cli.io.store.run_view import RunView
from fcm_cli.report.count_text import count_lines
from fcm_cli.report.explanation import (
    GONE,
    agreement_line,
    crosstab_line,
    crosstabs,
    descriptions,
    examples_by,
    is_told_by_text,
    means_line,
    method_line,
    outliers_line,
    overview,
    questions_of,
)
from fcm_cli.report.figures import Figure, figure_named, figures_of
from fcm_cli.report.figures.style import cluster_styles, render
from fcm_cli.report.measures import DIFFERS, FeatureTable, Measure, most_telling
from fcm_cli.report.outcomes import measures, shown_outcomes, totals
from fcm_cli.report.words import amount, percent, printable, shortened, shortened_name

MOVES_SHOWN, FEATURES_SHOWN, LEVELS_SHOWN = 200, 12, 4
SERIES_SHOWN = 24  # columns; a series of no more has no gaps
CLUSTERS_ABREAST = 8  # fit a page of A4
DARKEST = 1.5  # deviations


def report(run: RunView, form: str, figure: str | None = None, title: str | None = None) -> bytes:
    """The page, or for "png" and "svg" one figure: by default its first."""
    if form != "html":
        chosen = figure_named(run, figure)
        return render(chosen.draw, run, chosen.size, form, title)

    def image(figure: Figure) -> str:
        drawing = render(figure.draw, run, figure.size)
        return "data:image/svg+xml;base64," + b64encode(drawing).decode()

    count, (features, outcomes) = run.summary.auto_k, _telling(run)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("fcm_cli.report", "."),
        autoescape=True,
        finalize=lambda value: printable(value) if type(value) is str else value,  # not Markup
        trim_blocks=True,
    )
    environment.filters["amount"] = amount
    page = environment.get_template("page.html").render(
        run=run,
        title=title or run.name,
        overview=overview(run),
        means_line=means_line(run.model),
        clusters=descriptions(run),
        blocks=[range(run.model.k)[span] for span in spans(run.model.k, CLUSTERS_ABREAST)],
        totals=totals(run),
        method=f"{method_line(run.model)}; {outliers_line(run.summary)}",
        examples_by=examples_by(run),
        agreement_line=agreement_line,
        colours=[colour for colour, _ in cluster_styles(run)],
        features=features,
        outcomes=outcomes,
        is_told_by_text=is_told_by_text(run),
        figures=list(figures_of(run).values()),
        crosstabs=[(crosstab_line(table, run.model), table) for table in crosstabs(run)],
        gone=None if run.has_memberships else GONE,
        percent=percent,
        shortened=shortened,
        shortened_name=shortened_name,
        shade=_shade,
        question=lambda name: "".join(questions_of(run.model, [name]).values()),
        image=image,
        choices=[event for event in run.events if isinstance(event, Choice)],
        count_lines=count and count_lines(count),
        moves=run.moves[-MOVES_SHOWN:],
    )
    return page.encode()


def _telling(run: RunView) -> tuple[list[Measure], list[Measure]]:
    """The features and the outcomes that differ. What the user asked for shows in any case."""
    table, outcomes = FeatureTable.from_model(run.model, run.summary), []
    columns = [] if is_told_by_text(run) else table.telling()[:FEATURES_SHOWN]
    if table.is_series and table.means.shape[1] <= SERIES_SHOWN:
        columns = list(range(table.means.shape[1]))
    features = list(map(table.measure, table.in_order(columns)))
    for outcome in shown_outcomes(run):
        own = list(measures(outcome, table).values())
        telling = most_telling(np.transpose([each.scores for each in own]), table.shares)
        most = 1 if len(own) == 2 else FEATURES_SHOWN if outcome.is_label else LEVELS_SHOWN
        if run.by and not telling:
            telling = [0]
        outcomes += [own[at] for at in sorted(telling[:most])]
    named = {each.name for each in features}
    return features, [each for each in outcomes if each.name not in named]


def _shade(measure: Measure, cluster: int) -> str:
    """A cell's style: orange above all rows, blue below, and grey where it does not differ."""
    score = measure.scores[cluster]
    if abs(score) < DIFFERS:
        return "color: #6e6e6e"
    colour = "230, 130, 0" if score > 0 else "0, 114, 178"
    colour = colour if measure.is_signed else "120, 120, 120"
    return f"background: rgba({colour}, {0.55 * min(abs(score) / DARKEST, 1):.2f})"
