"""`fcm fit` and `fcm auto-k`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from fcm_cli.cli import options as shared
from fcm_cli.cli.options import Command, applicable, flags_for, option, together
from fcm_cli.core.option_base import Section
from fcm_cli.core.options import STARTS, AutoKOptions, CountOptions, FitOptions

NOT_FOR_A_FIT = (*CountOptions.declared(), "verbose", "quiet")
_results = together(
    shared.out(
        "RUN", "The folder for the model, centers, memberships, summary and log.", to_stdout=False
    ),
    option(
        "--print",
        "payload",
        type=click.Choice(["centers", "memberships", "model", "summary"]),
        help="What stdout gets.  [default: centers; nothing with -o]",
    ),
    option("-v", "--verbose", is_flag=True, help="Show all columns, the indices and the search."),
    shared.reporting,
)


@click.command(cls=Command)
@shared.data
@option(
    "--init",
    default="auto",
    metavar="HOW",
    section=Section.METHOD,
    help=f"The start: {', '.join(STARTS)}, a table of centers or of memberships (u_0, u_1, ...), "
    "- for stdin, or an earlier run.",
)
@flags_for(FitOptions)
@shared.trace("the centers and E of each iteration")
@_results
def fit(**options: Any) -> None:
    """Cluster a table by fuzzy c-means.

    DATA is a table (CSV, Parquet, Excel, JSON lines and more), several of them, a folder of them,
    or - for stdin. It can also be images (PNG, JPEG, TIFF, NIfTI and more). The columns, their
    scale and m are chosen from the data unless you set them.

    \b
    Examples:
      fcm fit penguins.csv -k 3 -o run/
      fcm fit iris.csv -k 3 --print memberships > labelled.csv
      fcm fit penguins.csv --init run/ -o run/
    """
    from fcm_cli.api import clustering

    _cluster(clustering.fit, **options)


@click.command("auto-k", cls=Command)
@shared.data
@flags_for(AutoKOptions, without=["k"])
@shared.trace("each move of anneal or density")
@_results
def auto_k(**options: Any) -> None:
    """Find the number of clusters, then fit them.

    The result is that of `fit`, with the reasons for k in the summary and the log.

    \b
    Examples:
      fcm auto-k penguins.csv -o run/
      fcm auto-k iris.csv --method sweep --max-k 8 --index xie_beni
    """
    from fcm_cli.api import clustering

    _cluster(clustering.auto_k, **applicable(CountOptions, options))


def _cluster(
    function: Callable[..., Any],
    data: tuple[str, ...],
    out: Path | None,
    payload: str | None,
    **options: Any,
) -> None:
    """Fit, show the summary, and then print."""
    from fcm_cli.cli.session import session
    from fcm_cli.cli.terminal.run_summary import show_count, show_run
    from fcm_cli.io.results.centers import centers_csv
    from fcm_cli.io.store.model_file import dump_model
    from fcm_cli.io.store.run_files import files_of
    from fcm_cli.io.store.summary import dump_summary
    from fcm_cli.report.repeat import command_line

    # For the fit of another k, which needs all options but those of the search.
    given = {n: v for n, v in options.items() if v is not None and n not in NOT_FOR_A_FIT}
    given |= {name: value for name, value in (("print", payload), ("out", out)) if value}

    def fit_command(k: int) -> str:
        return command_line("fcm fit", data, {"k": k} | given)

    init, payload = options.get("init", "auto"), payload or (None if out else "centers")
    with session(options, [*data, *(() if init in STARTS else files_of(init))], out) as job:
        memberships = payload == "memberships" and job.stdout()
        options["checksum"] = bool(out) or payload == "summary"  # nothing else shows it
        run = function(
            data, means=True, out=out, memberships=memberships, listen=job.on_event, **options
        )
        job.display.stop()
        summary = run.figures
        job.ending = summary.ending
        if summary.auto_k:
            show_count(job.screen, summary.auto_k, run.model, fit_command)
        else:
            job.screen.say()
        show_run(job.screen, run.model, summary, out)
        if payload == "summary":
            job.print(dump_summary(summary))
        elif payload in ("centers", "model"):
            job.print((centers_csv if payload == "centers" else dump_model)(run.model))
