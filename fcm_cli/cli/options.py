"""What several commands take beside their options: inputs, outputs, and how much they say."""

from pathlib import Path

import click

from fcm_cli.cli.parsing import Decorator, checked_by, flag_for, option, together
from fcm_cli.core import option_types
from fcm_cli.core.option_base import Section
from fcm_cli.core.options import ClusterOptions

INPUT = click.Path(allow_dash=True, readable=False)
OUTPUT = click.Path(path_type=Path, readable=False)


def out(metavar: str, help: str, to_stdout: bool = True, required: bool = False) -> Decorator:
    """The option -o, whose value is None for stdout."""

    def no_dash(ctx: click.Context, param: click.Parameter, path: Path | None) -> Path | None:
        if path == Path("-") and not to_stdout:
            raise click.BadParameter("this result cannot go to stdout.")
        return None if path == Path("-") else path

    details = {"metavar": metavar, "required": required, "callback": no_dash}
    return option("-o", "--out", type=OUTPUT, help=help, **details)


def trace(steps: str) -> Decorator:
    """The option --trace, for a command with these steps."""
    help = f"Write {steps}: as a table, or with .png or .svg as a picture."
    return option("--trace", type=OUTPUT, metavar="FILE", section=Section.FILES, help=help)


data = click.argument("data", type=INPUT, nargs=-1, required=True)
table_out = out(
    "FILE",
    "Write here, and not to stdout: .csv, .tsv or .jsonl, each also as .gz; .parquet; .xlsx.",
)
by = option(
    "--by",
    type=checked_by(option_types.names),
    metavar="COLS",
    help="Describe the clusters by these columns, with a crosstab for a category.  "
    "[default: the most telling of those that are not features]",
)

reporting = together(
    option(
        "--log",
        type=OUTPUT,
        metavar="FILE",
        section=Section.FILES,
        help="Append the log to FILE as it happens.",
    ),
    option("-q", "--quiet", is_flag=True, help="Show only warnings and errors."),
)
# Labelling draws nothing, but takes a seed so that one line of options can serve a whole script.
idle_seed = flag_for(ClusterOptions, "seed")
