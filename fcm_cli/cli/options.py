"""Options that several commands share. Their checks and defaults are those of the settings."""

from functools import partial
from pathlib import Path
from typing import Any

import click

from fcm_cli.cli.parsing import Decorator, checked_by, option, setting, together
from fcm_cli.core import option_types
from fcm_cli.core.settings import (
    BROKEN,
    MOVED,
    ColumnSettings,
    DriftSettings,
    FitSettings,
    LabelSettings,
    MachineSettings,
    PrepareSettings,
    ReadSettings,
    RunSettings,
    Settings,
    SmoothSettings,
    StreamSettings,
)

INPUT = click.Path(allow_dash=True, readable=False)
OUTPUT = click.Path(path_type=Path, readable=False)


def clusters(group: type[Settings], help: str, required: bool = False) -> Decorator:
    """The option -k, checked as this group of settings checks it."""
    return setting(group, "-k", "--clusters", "k", metavar="K", required=required, help=help)


def out(metavar: str, help: str, to_stdout: bool = True, required: bool = False) -> Decorator:
    """The option -o, whose value is None for stdout."""

    def no_dash(ctx: click.Context, param: click.Parameter, path: Path | None) -> Path | None:
        if path == Path("-") and not to_stdout:
            raise click.BadParameter("this result cannot go to stdout.")
        return None if path == Path("-") else path

    details = {"metavar": metavar, "required": required, "callback": no_dash}
    return option("-o", "--out", type=OUTPUT, help=help, **details)


def scale(group: type[Settings]) -> Decorator:
    """The option --scale, with this group's choices and default."""
    return setting(group, "--scale", help="How to put the columns on one footing.")


def fuzziness(group: type[Settings], more: str = "") -> Decorator:
    """The option -m, checked as this group of settings checks it."""
    help = f"1 is hard k-means; more is fuzzier.{more}  [default: auto]"
    return setting(group, "-m", "--fuzziness", "m", metavar="M|auto", help=help)


def trace(steps: str) -> Decorator:
    """The option --trace, for a command with these steps."""
    help = f"Write {steps}: as a table, or with .png or .svg as a picture."
    return option("--trace", type=OUTPUT, metavar="FILE", help=help)


def missing(group: type[Settings], default: str = "") -> Decorator:
    """The option --missing. `default` replaces the default that the help shows."""
    help = "For a row with missing cells: use the cells it has, leave it out, or stop."
    return setting(group, "--missing", help=f"{help}  [default: {default}]" if default else help)


data = click.argument("data", type=INPUT, nargs=-1, required=True)
table_out = out(
    "FILE",
    "Write here, and not to stdout: .csv, .tsv or .jsonl, each also as .gz; .parquet; .xlsx.",
)
# FCM_FORMAT is for the memberships of a run, and must not change what a pipe gets.
stream_format = click.option(
    "--format",
    type=checked_by(StreamSettings.checks()["format"]),
    help="Of the rows on stdout.  [default: csv]",
)
keep = setting(
    LabelSettings,
    "--keep",
    metavar="all|none|COLS",
    help="The input columns to pass through.  [default: all]",
)
min_membership = setting(
    FitSettings,
    "--min-membership",
    metavar="U",
    help="Leave `cluster` empty where the largest membership is below U.",
)
by = option(
    "--by",
    type=checked_by(option_types.names),
    metavar="COLS",
    help="Describe the clusters by these columns, with a crosstab for a category.  "
    "[default: the most telling of those that are not features]",
)

_column = partial(setting, ColumnSettings)
features = together(
    _column(
        "--columns",
        metavar="COLS",
        help="The features: names, ranges as a:c, or patterns as 't_*'.  [default: the numbers, "
        "less identifiers and labels; and the categories, if they are more]",
    ),
    _column("--include", metavar="COLS", help="Add these to the default features."),
    _column("--exclude", metavar="COLS", help="Columns that are not features."),
    _column("--weights", metavar="COL", help="A column of row weights. '' drops those of a refit."),
)


def _all_orders(ctx: click.Context, param: click.Parameter, given: tuple[Any, ...]) -> object:
    return tuple(order for orders in given for order in orders) if given else None


_prepare = partial(setting, PrepareSettings)
preparing = together(
    _prepare(
        "--transform",
        metavar="HOW",
        help="auto, none or log, or by column, as income=log,age=none. "
        "hour=cycle:24 is for a column that repeats after 24.  "
        "[default: auto; none with --scale or --row-scale]",
    ),
    _prepare(
        "--order",
        metavar="LEVELS|none",
        multiple=True,
        callback=_all_orders,
        help="Levels from the lowest, as never,rarely,often. A category that has no others "
        "becomes their ranks. Repeat it for each scale.  [default: rank ordered categoricals]",
    ),
    _prepare(
        "--row-scale",
        help="Give each row mean 0 and deviation 1, or length 1, so that its shape counts.",
    ),
    _prepare(
        "--wild",
        help="For a few rows far from all others: leave them out of the fit as outliers, "
        "or fit them.  [default: drop; keep with --scale none]",
    ),
)

_read = partial(setting, ReadSettings)
reading = together(
    _read("--delimiter", metavar="CHAR", help="A character, tab or space."),
    _read("--decimal", help="The decimal mark."),
    _read("--thousands", help="The thousands mark."),
    _read("--encoding", metavar="NAME", help="The text's encoding.  [default: UTF-8]"),
    _read("--header/--no-header", help="Whether the first line names the columns."),
    _read("--skip-rows", metavar="N", help="Lines to skip at the top."),
    _read(
        "--skip-under-header",
        metavar="N",
        help="Lines to skip under the header, such as units. The header still names the columns.",
    ),
    _read("--skip-footer", metavar="N", help="Lines to skip at the end."),
    _read("--sheet", metavar="NAME", help="A workbook's sheet, by name or by number from 1."),
    _read("--transpose", help="The table has a sample in each column."),
    _read(
        "--na",
        metavar="VALUES|none",
        help="Codes for a missing cell, as -999,unknown.  [default: 99, -999 and the like, "
        "where they cannot be values]",
    ),
    _read(
        "--strip", metavar="TEXTS", help="Notes or units to ignore after a number, as e,p or kg."
    ),
)


def _all_bands(ctx: click.Context, param: click.Parameter, given: tuple[Any, ...]) -> object:
    return tuple(path for paths in given for path in paths) or None


images = together(
    _read("--image", help="An array of two axes is an image, and not a table."),
    _read(
        "--mask",
        metavar="FILE|none",
        help="Cluster the pixels where this image is not 0.  "
        "[default: all that have data, less the background of a volume or a scene]",
    ),
    _read(
        "--band",
        metavar="FILE",
        multiple=True,
        callback=_all_bands,
        help="Add the bands of another image on the same grid. Repeat it for each.",
    ),
)

drift = together(
    setting(
        DriftSettings,
        "--fail-on-drift",
        help="Exit with 3 if the rows are broken, or have moved from training. "
        "Broken rows then replace no existing -o file.",
    ),
    setting(
        DriftSettings,
        "--drift-ignore",
        metavar="NAMES",
        help=f"Columns and kinds that may differ. The kinds are broken ({', '.join(BROKEN)}) "
        f"and moved ({', '.join(MOVED)}).",
    ),
    setting(
        DriftSettings,
        "--drift-threshold",
        metavar="SHARE",
        help="The least change in a share of the rows. Up to 0.2, relative changes count too.",
    ),
)

reporting = together(
    option("--log", type=OUTPUT, metavar="FILE", help="Append the log to FILE as it happens."),
    option("-q", "--quiet", is_flag=True, help="Show only warnings and errors."),
)
running = together(
    setting(FitSettings, "--seed", metavar="N", help="Seeds every random choice.  [default: 0]"),
    setting(
        MachineSettings,
        "--threads",
        metavar="N",
        help="Never changes a result.  [default: the usable cores]",
    ),
    reporting,
)

_fit, _run = partial(setting, FitSettings), partial(setting, RunSettings)
fitting = together(
    _fit(
        "--shape",
        help="Round, ellipsoids of equal volume, Gaussians with their own size and spread, "
        "or the choice between round and Gaussian.  [default: fit sphere, auto-k auto]",
    ),
    _fit(
        "--noise",
        is_flag=False,
        flag_value="auto",
        metavar="[DELTA]",
        help="Add a noise cluster at distance DELTA from every row. "
        "DELTA is auto by default; none leaves the cluster out of a refit.",
    ),
    _fit("--restarts", metavar="N", help="Keep the best of N starts."),
    _fit(
        "--tol",
        metavar="T",
        help="Stop when E falls by at most this share. 0 runs exactly --max-iter iterations.",
    ),
    _fit("--stop-below", metavar="E", help="Stop when the error is below E."),
    _fit("--max-iter", metavar="N", help="Stop after N iterations."),
    scale(FitSettings),
    preparing,
    missing(FitSettings),
    min_membership,
    out("RUN", "The folder for the model, centers, memberships, summary and log.", to_stdout=False),
    _run("--format", help="Of the memberships.  [default: csv; parquet with --scheduler]"),
    keep,
    option(
        "--print",
        "payload",
        type=click.Choice(["centers", "memberships", "model", "summary"]),
        help="What stdout gets.  [default: centers; nothing with -o]",
    ),
    features,
    setting(
        SmoothSettings,
        "--coordinates",
        metavar="COLS",
        help="The columns that place a table's points, as x,y. They give the neighbours.",
    ),
    setting(
        SmoothSettings,
        "--smooth",
        metavar="auto|N",
        help="For an image or points: auto lets neighbours outvote a label that noise leaves in "
        "doubt. N averages each membership N times over its neighbours, and 0 is plain c-means.",
    ),
    images,
    _run(
        "--memory",
        metavar="SIZE",
        help="Rows past this wait on disk, in TMPDIR.  "
        "[default: half of what is available; for an image, at most 384M]",
    ),
    _run("--scheduler", metavar="ADDRESS|local", help="Fit a Parquet table on a Dask cluster."),
    reading,
    running,
    option("-v", "--verbose", is_flag=True, help="Show all columns, the indices and the search."),
)
