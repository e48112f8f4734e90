"""Options that several commands share. Each group reaches its command as one typed value."""

from dataclasses import dataclass
from pathlib import Path

import click

from fcm_cli.cli import types
from fcm_cli.cli.parsing import Decorator, group, option, together
from fcm_cli.core.limits import MAX_CLUSTERS
from fcm_cli.core.settings import (
    MISSING,
    ROW_SCALES,
    SCALES,
    SHAPES,
    WILD,
    ColumnSettings,
    FitSettings,
    ReadSettings,
    Stop,
)

INPUT = click.Path(allow_dash=True, readable=False)
OUTPUT = click.Path(path_type=Path, readable=False)
CLUSTERS = types.Number(1, MAX_CLUSTERS, whole=True)


@dataclass(frozen=True)
class Running:
    seed: int = 0
    threads: int | None = None
    log: Path | None = None
    quiet: bool = False


@dataclass(frozen=True)
class RunOutput:
    out: Path | None = None
    format: str | None = None
    keep: tuple[str, ...] = ("all",)
    print: str | None = None


@dataclass(frozen=True)
class Placement:
    """Where the rows are kept during a fit."""

    memory: int | None = None
    scheduler: str | None = None


def _fit_settings(
    m: float | str | None = None,
    shape: str | None = None,
    noise: float | str | None = None,
    restarts: int | None = None,
    tol: float = Stop.tol,
    below: float | None = None,
    max_iter: int = Stop.max_iter,
    scale: str | None = None,
    missing: str | None = None,
    transform: tuple[tuple[str, str], ...] | None = None,
    row_scale: str | None = None,
    wild: str | None = None,
    min_membership: float = 0.0,
) -> FitSettings:
    inheritable = {
        "m": m,
        "shape": shape,
        "noise": noise,
        "scale": scale,
        "missing": missing,
        "transform": transform,
        "row_scale": row_scale,
    }
    return FitSettings(
        m=m if isinstance(m, float) else None,
        scale=scale or FitSettings.scale,
        missing=missing or FitSettings.missing,
        transform=transform or (),
        row_scale=row_scale or FitSettings.row_scale,
        wild=wild,
        min_membership=min_membership,
        measure_stability=True,
        restarts=restarts,
        stop=Stop(tol, max_iter, below),
        shape=shape,
        noise=noise not in (None, "none"),
        delta=noise if isinstance(noise, float) else None,
        given=frozenset(name for name, value in inheritable.items() if value is not None),
    )


def clusters(help: str, required: bool = False) -> Decorator:
    return option("-k", "--clusters", "k", type=CLUSTERS, metavar="K", required=required, help=help)


def out(metavar: str, help: str, to_stdout: bool = True, required: bool = False) -> Decorator:
    def no_dash(ctx: click.Context, param: click.Parameter, path: Path | None) -> Path | None:
        if path == Path("-") and not to_stdout:
            raise click.BadParameter("this result cannot go to stdout.")
        return None if path == Path("-") else path

    details = {"metavar": metavar, "required": required, "callback": no_dash}
    return option("-o", "--out", type=OUTPUT, help=help, **details)


def scale(default: str) -> Decorator:
    return option(
        "--scale",
        type=click.Choice(SCALES if default == "auto" else SCALES[1:]),
        help=f"How to put the columns on one footing.  [default: {default}]",
    )


def missing(default: str) -> Decorator:
    return option(
        "--missing",
        type=click.Choice(MISSING),
        help="For a row with missing cells: use the cells it has, leave it out, or stop.  "
        f"[default: {default}]",
    )


data = click.argument("data", type=INPUT)
table_out = out("FILE", "Write here, as CSV, Parquet or .xlsx by the ending, and not to stdout.")

keep = option(
    "--keep",
    type=types.names,
    default="all",
    metavar="all|none|COLS",
    help="The input columns to pass through.",
)

min_membership = option(
    "--min-membership",
    type=types.FRACTION,
    metavar="U",
    help="Leave `cluster` empty where the largest membership is below U.",
)

by = option(
    "--by",
    type=types.names,
    metavar="COLS",
    help="Describe the clusters by these columns, with a crosstab for a category.  "
    "[default: the most telling of those that are no features]",
)

features = group(
    "columns",
    ColumnSettings,
    option(
        "--columns",
        type=types.names,
        metavar="COLS",
        help="The features: names, ranges as a:c, or patterns as 't_*'.  [default: the numbers, "
        "less identifiers and labels; and the categories, if they are more]",
    ),
    option(
        "--include", type=types.names, metavar="COLS", help="Add these to the default features."
    ),
    option("--exclude", type=types.names, metavar="COLS", help="Columns that are no features."),
    option("--weights", metavar="COL", help="A column of row weights. '' drops those of a refit."),
)

preparing = together(
    option(
        "--transform",
        type=types.transforms,
        metavar="HOW",
        help="auto, none or log, or by column, as income=log,age=none.  "
        "[default: auto; none with --scale or --row-scale]",
    ),
    option(
        "--row-scale",
        type=click.Choice(ROW_SCALES),
        help="Give each row mean 0 and deviation 1, or length 1, so that its shape counts.",
    ),
    option(
        "--wild",
        type=click.Choice(WILD),
        help="For a few rows far from all others: leave them out of the fit as outliers, "
        "or fit them.  [default: drop; keep with --scale none]",
    ),
)

reading = group(
    "reading",
    ReadSettings,
    option("--delimiter", type=types.delimiter, metavar="CHAR", help="A character, tab or space."),
    option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    option("--thousands", type=click.Choice([",", ".", " ", "'"]), help="The thousands mark."),
    option("--encoding", type=types.encoding, metavar="NAME", help="If the text is not UTF-8."),
    option("--header/--no-header", default=None, help="Whether the first line names the columns."),
    option("--skip-rows", type=types.NATURAL, metavar="N", help="Lines to skip at the top."),
    option("--skip-footer", type=types.NATURAL, metavar="N", help="Lines to skip at the end."),
    option("--sheet", metavar="NAME", help="A workbook's sheet, by name or by number from 1."),
    option("--transpose", is_flag=True, help="The table has a sample in each column."),
    option(
        "--na",
        type=types.codes,
        metavar="VALUES|none",
        help="Codes for a missing cell, as -999,unknown.  [default: 99, -999 and the like, "
        "where they lie far outside a column]",
    ),
)

_reporting = together(
    option("--log", type=OUTPUT, metavar="FILE", help="Append the log to FILE as it happens."),
    option("-q", "--quiet", is_flag=True, help="Show only warnings and errors."),
)

reporting = group("running", Running, _reporting)

running = group(
    "running",
    Running,
    option("--seed", type=types.NATURAL, default=0, metavar="N", help="Seeds every random choice."),
    option(
        "--threads",
        type=types.Number(1, 1024, whole=True),
        metavar="N",
        help="Never changes a result.  [default: the usable cores]",
    ),
    _reporting,
)

_fit = group(
    "settings",
    _fit_settings,
    option(
        "-m",
        "--fuzziness",
        "m",
        type=types.Number(1, words=["auto"]),
        metavar="M|auto",
        help="1 is hard k-means; more is fuzzier.  [default: auto]",
    ),
    option(
        "--shape",
        type=click.Choice(SHAPES),
        help="Round, ellipsoids of equal volume, Gaussians with their own size and spread, "
        "or the choice between round and Gaussian.  [default: fit sphere, auto-k auto]",
    ),
    option(
        "--noise",
        type=types.Number(types.TINY, 1 / types.TINY, words=["auto", "none"]),
        is_flag=False,
        flag_value="auto",
        metavar="[DELTA]",
        help="Add a noise cluster at distance DELTA from every row. "
        "DELTA is auto by default; none leaves the cluster out of a refit.",
    ),
    option("--restarts", type=types.COUNT, metavar="N", help="Keep the best of N starts."),
    option(
        "--tol",
        type=types.FRACTION,
        default=Stop.tol,
        metavar="T",
        help="Stop when E falls by at most this share. 0 runs exactly --max-iter iterations.",
    ),
    option(
        "--stop-below",
        "below",
        type=types.Number(0, 1e300),
        metavar="E",
        help="Stop when the error is below E.",
    ),
    option(
        "--max-iter",
        type=types.COUNT,
        default=Stop.max_iter,
        metavar="N",
        help="Stop after N iterations.",
    ),
    scale("auto"),
    preparing,
    missing("partial"),
    min_membership,
)

_run_output = group(
    "output",
    RunOutput,
    out("RUN", "The folder for the model, centers, memberships, summary and log.", to_stdout=False),
    option(
        "--format",
        type=click.Choice(["csv", "parquet"]),
        help="Of the memberships.  [default: csv; parquet with --scheduler]",
    ),
    keep,
    option(
        "--print",
        type=click.Choice(["centers", "memberships", "model", "summary"]),
        help="What stdout gets.  [default: centers; nothing with -o]",
    ),
)

_placement = group(
    "placement",
    Placement,
    option(
        "--memory",
        type=types.size,
        metavar="SIZE",
        help="Rows past this wait on disk, in TMPDIR.  [default: half of what is available]",
    ),
    option("--scheduler", metavar="ADDRESS|local", help="Fit a Parquet table on a Dask cluster."),
)

fitting = together(_fit, _run_output, features, _placement, reading, running)
