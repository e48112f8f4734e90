"""`fcm explain`, `name`, `report` and `compare`: what is done with a finished run."""

from pathlib import Path
from typing import Any

import click

from fcm_cli.cli import options as shared
from fcm_cli.cli.options import Command, flags_for, option
from fcm_cli.core import option_types
from fcm_cli.core.options import JobOptions

FIGURES = (
    "maps",
    "scatter",
    "profiles",
    "centers",
    "ladder",
    "memberships",
    "count",
    "moves",
    "error",
)

Names = tuple[str, ...] | None

_run = click.argument("run", type=shared.INPUT)
_total = option(
    "--total",
    type=shared.checked_by(option_types.names),
    metavar="COLS",
    help="Give each cluster's sum of these columns, and its share of that.",
)


@click.command()
@_run
@option("--json", is_flag=True, help="Write JSON, for scripts.")
@option(
    "--methods",
    is_flag=True,
    help="Write a paragraph for a paper, its references, and a command that repeats the run.",
)
@shared.by
@_total
@shared.out("FILE", "Write the figures as a table, with their bases: .xlsx, .csv and others.")
@shared.reporting
def explain(
    run: str, json: bool, methods: bool, by: Names, total: Names, out: Path | None, **options: Any
) -> None:
    """Describe each cluster of a run, in the data's units.

    Figures are means of a cluster's rows, weighted if the fit was. An overlap is their mean
    membership in the other cluster. Rows without an identifier are counted from 1, without the
    header. A model file is described by its centers.

    \b
    Examples:
      fcm explain run/
      fcm explain run/ --by species --json
      fcm explain run/ --total body_mass_g -o profile.xlsx
      fcm explain run/ --methods
    """
    from fcm_cli.api.run import Run
    from fcm_cli.cli.session import session
    from fcm_cli.cli.terminal.console import wrapped
    from fcm_cli.io.store.json_file import to_json
    from fcm_cli.io.store.run_files import files_of

    if methods and (by or total):
        raise click.UsageError(
            "--methods tells how the run was made, and takes no --by or --total."
        )
    if out and (methods or json):
        raise click.UsageError(
            "-o is for the table of figures. Redirect --json and --methods with >."
        )
    with session(options, files_of(run), out) as job:
        loaded, columns = Run.load(run), (by or (), total or ())
        if out:
            loaded.profile(*columns, out=out, listen=job.on_event)
            job.screen.say("Wrote ", (str(out), "bold"))
            return
        told = loaded.methods() if methods else loaded.explain(*columns, listen=job.on_event)
        # A command that was broken into lines could not be pasted.
        command = f"{told.splitlines()[-1]}\n" if methods else ""
        job.print(to_json(told.figures) if json else wrapped(told.removesuffix(command)) + command)


def _cluster_name(value: str) -> tuple[int, str]:
    number, mark, name = option_types.text(value).partition("=")
    if not mark or not number.strip().isdecimal():
        raise ValueError(f"{value!r} is not a cluster's number and name, such as 0='Young savers'.")
    return int(number), name.strip()


@click.command()
@_run
@click.argument(
    "names", nargs=-1, type=shared.checked_by(_cluster_name), metavar="[NUMBER=NAME]..."
)
@shared.reporting
def name(run: str, names: tuple[tuple[int, str], ...], **options: Any) -> None:
    """Name a run's clusters.

    The names show in every later output, and survive a refit. NUMBER= takes a name away.

    \b
    Example:
      fcm name run/ 0='Large and long-winged' 1=Small
    """
    from fcm_cli.cli.session import session
    from fcm_cli.io.store.run_files import files_of
    from fcm_cli.io.store.run_folder import name_clusters

    with session(options, files_of(run)) as job:
        model = name_clusters(Path(run), dict(names))
        for cluster in range(model.k):
            job.screen.say(f"Cluster {model.title(cluster)}")


@click.command()
@_run
@shared.out(
    "FILE",
    "FILE.html is the whole report; FILE.png or FILE.svg its main figure.",
    to_stdout=False,
    required=True,
)
@shared.by
@_total
@option("--x", metavar="COL", help="The main figure's horizontal axis: any numeric column.")
@option("--y", metavar="COL", help="Its vertical axis.")
@option(
    "--figure",
    type=click.Choice(FIGURES),
    help="What a PNG or SVG holds.  [default: the page's first]",
)
@option(
    "--title", metavar="TEXT", help="The heading.  [default: the run's name; none on a picture]"
)
@shared.reporting
def report(run: str, out: Path, by: Names, total: Names, **options: Any) -> None:
    """Draw a run, as a self-contained page or as a picture.

    \b
    Examples:
      fcm report run/ -o run.html
      fcm report run/ -o run.png --x bill_length_mm --y body_mass_g
    """
    from fcm_cli.api.run import Run
    from fcm_cli.cli.session import ignore_matplotlib_settings, session
    from fcm_cli.io.store.run_files import files_of

    ignore_matplotlib_settings()
    with session(options, files_of(run), out) as job:
        Run.load(run).report(out, by or (), total=total or (), listen=job.on_event, **options)
        job.screen.say("Wrote ", (str(out), "bold"))


@click.command(cls=Command)
@click.argument("a", type=shared.INPUT)
@click.argument("b", type=shared.INPUT)
@click.argument("data", type=shared.INPUT, nargs=-1, callback=shared.expanded)
@option("--json", is_flag=True, help="Write JSON, for scripts.")
@flags_for(JobOptions)
@shared.reporting
def compare(a: str, b: str, data: tuple[str, ...], json: bool, **options: Any) -> None:
    """Show how rows moved between the clusters of two runs.

    The runs' own rows are matched by their identifier. With DATA, both models label that instead.

    \b
    Examples:
      fcm fit penguins.csv -k 4 -o four/
      fcm compare run/ four/ penguins.csv
    """
    from fcm_cli.api import comparison
    from fcm_cli.cli.session import session
    from fcm_cli.io.store.json_file import to_json
    from fcm_cli.io.store.run_files import files_of

    with session(options, [*data, *files_of(a), *files_of(b)]) as job:
        told = comparison.compare(a, b, data or None, listen=job.on_event, **options)
        job.print(to_json(told.figures) if json else told)
