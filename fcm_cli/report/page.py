"""The report: one HTML page that holds everything it shows."""

from base64 import b64encode

import jinja2

from fcm_cli.io.store.run_reader import Run
from fcm_cli.report import figures
from fcm_cli.report.count_text import count_lines
from fcm_cli.report.explanation import descriptions, overview
from fcm_cli.report.words import printable

MAIN_SIZE, HALF_SIZE = (9.0, 6.0), (4.5, 3.0)
MOVES_SHOWN = 200


def report(run: Run, form: str) -> bytes:
    """The page, or for "png" and "svg" its main figure."""
    if form != "html":
        return figures.render(figures.scatter, run, MAIN_SIZE, form)

    def image(draw: figures.Drawing, size: tuple[float, float] = HALF_SIZE) -> str:
        return "data:image/svg+xml;base64," + b64encode(figures.render(draw, run, size)).decode()

    count = run.summary.get("auto_k")
    clusters, columns = figures.profile_grid(run)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("fcm_cli.report", "."),
        autoescape=True,
        finalize=lambda value: printable(value) if isinstance(value, str) else value,
        trim_blocks=True,
    )
    page = environment.get_template("page.html").render(
        run=run,
        overview=overview(run),
        clusters=zip(descriptions(run), figures.styles(run), strict=True),
        scatter=image(figures.scatter, MAIN_SIZE),
        profiles=image(figures.profiles, (9.0, 1.0 + 0.35 * max(3, len(columns)))),
        profiles_are_cut=len(clusters) < run.model.k or len(columns) < len(run.model.columns),
        errors=image(figures.errors),
        spread=image(figures.spread),
        choices=[event for event in run.events if event["event"] == "choice"],
        verdict=count and count_lines(count),
        score_by_k=count and image(figures.score_by_k),
        moves_figure=count and image(figures.moves),
        moves=run.moves[-MOVES_SHOWN:],
    )
    return page.encode()
