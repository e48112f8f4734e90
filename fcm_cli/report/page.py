"""The report: one HTML page that holds everything it shows."""

from base64 import b64encode

import jinja2

from fcm_cli.core.events import Choice
from fcm_cli.io.store.run_reader import RunView
from fcm_cli.report.count_text import count_lines
from fcm_cli.report.explanation import GONE, crosstabs, descriptions, overview
from fcm_cli.report.figures import Figure, figure_named, figures_of
from fcm_cli.report.figures.style import cluster_styles, render
from fcm_cli.report.words import percent, printable

MOVES_SHOWN = 200


def report(run: RunView, form: str, figure: str | None = None) -> bytes:
    """The page, or for "png" and "svg" one figure: by default its first."""
    if form != "html":
        chosen = figure_named(run, figure)
        return render(chosen.draw, run, chosen.size, form)

    def image(figure: Figure) -> str:
        drawing = render(figure.draw, run, figure.size)
        return "data:image/svg+xml;base64," + b64encode(drawing).decode()

    count = run.summary.auto_k
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("fcm_cli.report", "."),
        autoescape=True,
        finalize=lambda value: printable(value) if type(value) is str else value,  # not Markup
        trim_blocks=True,
    )
    page = environment.get_template("page.html").render(
        run=run,
        overview=overview(run),
        clusters=zip(descriptions(run), cluster_styles(run), strict=True),
        figures=list(figures_of(run).values()),
        crosstabs=crosstabs(run),
        gone=GONE if run.streamed is None else None,
        percent=percent,
        image=image,
        choices=[event for event in run.events if isinstance(event, Choice)],
        count_lines=count and count_lines(count),
        moves=run.moves[-MOVES_SHOWN:],
    )
    return page.encode()
