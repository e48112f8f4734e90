"""Options that several commands share, and their way into settings."""

import dataclasses
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from fcm_cli.cli import types
from fcm_cli.core.limits import MAX_CLUSTERS
from fcm_cli.core.settings import MISSING, SCALES, SHAPES, FitSettings, Stop

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Options = Mapping[str, Any]
Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
D = TypeVar("D", bound="DataclassInstance")

INPUT = click.Path(allow_dash=True, readable=False)
OUTPUT = click.Path(path_type=Path, readable=False)
CLUSTERS = types.Number(1, MAX_CLUSTERS, whole=True)


class EnvironmentOption(click.Option):
    """`--max-iter` of `fit` falls back on FCM_FIT_MAX_ITER, then on FCM_MAX_ITER."""

    def _variable(self, ctx: click.Context) -> str | None:
        words = [general := self.opts[-1].lstrip("-")]
        while ctx.parent is not None:
            words.insert(0, ctx.info_name or "")
            ctx = ctx.parent
        variables = (f"FCM_{name}".upper().replace("-", "_") for name in ("_".join(words), general))
        return next(filter(os.environ.get, variables), None)

    def resolve_envvar_value(self, ctx: click.Context) -> str | None:
        return os.environ.get(self._variable(ctx) or "")

    def get_error_hint(self, ctx: click.Context | None) -> str:
        hint = super().get_error_hint(ctx)
        variable = ctx and self._variable(ctx)
        return f"{hint} ({variable} is set)" if variable else hint


def option(*declarations: str, **details: Any) -> Decorator:
    details.setdefault("show_default", details.get("default") is not None)
    return click.option(*declarations, cls=EnvironmentOption, **details)


def together(*decorators: Decorator) -> Decorator:
    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def gather(settings: type[D], options: Options, **fixed: Any) -> D:
    """The settings whose fields are named like options."""
    names = {field.name for field in dataclasses.fields(settings)}
    return settings(**{n: v for n, v in options.items() if n in names and v is not None} | fixed)


def was_typed(name: str) -> bool:
    """Was the option on the command line? A variable may be meant for another command."""
    source = click.get_current_context().get_parameter_source(name)
    return source == click.core.ParameterSource.COMMANDLINE


def fit_settings(options: Options) -> FitSettings:
    m, noise = (
        options[name] if isinstance(options[name], float) else None for name in ("m", "noise")
    )
    has_noise = options["noise"] not in (None, "none")
    return gather(
        FitSettings, options, stop=gather(Stop, options), m=m, noise=has_noise, delta=noise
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
table_out = out("FILE", "Write here, as CSV or Parquet by the ending, and not to stdout.")

keep = option(
    "--keep",
    type=types.names,
    default="all",
    metavar="all|none|COLS",
    help="The input columns to pass through.",
)

features = together(
    option(
        "--columns",
        type=types.names,
        metavar="COLS",
        help="The features.  [default: the numeric columns, less identifiers]",
    ),
    option("--exclude", type=types.names, metavar="COLS", help="Columns that are no features."),
    option("--weights", metavar="COL", help="A column of row weights. '' drops those of a refit."),
)

reading = together(
    option("--delimiter", type=types.delimiter, metavar="CHAR", help="A character, tab or space."),
    option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    option("--thousands", type=click.Choice([",", ".", " ", "'"]), help="The thousands mark."),
    option("--encoding", type=types.encoding, metavar="NAME", help="If the text is not UTF-8."),
    option("--header/--no-header", default=None, help="Whether the first line names the columns."),
    option("--skip-rows", type=types.NATURAL, metavar="N", help="Lines to skip at the top."),
    option("--skip-footer", type=types.NATURAL, metavar="N", help="Lines to skip at the end."),
)

reporting = together(
    option("--log", type=OUTPUT, metavar="FILE", help="Append the log to FILE as it happens."),
    option("-q", "--quiet", is_flag=True, help="Show only warnings and errors."),
)

running = together(
    option("--seed", type=types.NATURAL, default=0, metavar="N", help="Seeds every random choice."),
    option(
        "--threads",
        type=types.Number(1, 1024, whole=True),
        metavar="N",
        help="Never changes a result.  [default: the usable cores]",
    ),
    reporting,
)

fitting = together(
    option(
        "-m",
        "--fuzziness",
        "m",
        type=types.Number(1, words=["auto"]),
        metavar="M|auto",
        help="1 is hard k-means; more is fuzzier.  [default: auto]",
    ),
    option("--shape", type=click.Choice(SHAPES), help="The clusters' shape.  [default: sphere]"),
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
    features,
    scale("auto"),
    missing("partial"),
    option(
        "--memory",
        type=types.size,
        metavar="SIZE",
        help="Rows past this wait on disk, in TMPDIR.  [default: half of what is available]",
    ),
    option("--scheduler", metavar="ADDRESS|local", help="Fit a Parquet table on a Dask cluster."),
    reading,
    running,
)
