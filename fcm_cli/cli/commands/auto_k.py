"""`fcm auto-k`."""

from dataclasses import replace

import click

from fcm_cli.cli import options as shared
from fcm_cli.cli import types
from fcm_cli.cli.options import Placement, Running, RunOutput
from fcm_cli.cli.parsing import NoiseCommand, group, option, was_typed
from fcm_cli.core.settings import (
    HULLS,
    INDICES,
    METHODS,
    ColumnSettings,
    CountSettings,
    FitSettings,
    ReadSettings,
)

# The options that only some methods use.
METHODS_OF = {
    "start_k": ("anneal", "density"),
    "index": ("sweep",),
    "uniformity": ("anneal",),
    "separability": ("anneal",),
}


counting_options = group(
    "counting",
    CountSettings,
    option("--method", type=click.Choice(METHODS), default="auto", help="How to search."),
    option(
        "--min-k",
        type=shared.CLUSTERS,
        metavar="A",
        help="The fewest clusters.  [default: 1; sweep: 2]",
    ),
    option(
        "--max-k",
        type=shared.CLUSTERS,
        metavar="B",
        help="The most clusters.  [default: 200; sweep: 20]",
    ),
    option(
        "--start-k",
        type=shared.CLUSTERS,
        metavar="K",
        help="The clusters to start from.  [default: anneal 20, density 2]",
    ),
    option(
        "--index",
        type=types.Spelled(INDICES),
        metavar="NAME",
        help=f"What sweep chooses by: {', '.join(INDICES)}.  [default: {CountSettings.index}]",
    ),
    option(
        "--min-size",
        type=types.COUNT,
        metavar="N",
        help="The fewest rows in a cluster.  [default: 5; less in tiny tables]",
    ),
    option(
        "--uniformity",
        type=types.FRACTION,
        metavar="F",
        help="anneal splits a cluster whose mean distance is under F radii.  [default: 1/3]",
    ),
    option(
        "--separability",
        type=click.Choice(HULLS),
        help="anneal merges clusters whose hulls of this shape overlap.  [default: sphere]",
    ),
)


@click.command("auto-k", cls=NoiseCommand)
@shared.data
@counting_options
@shared.fitting
def auto_k(
    data: str,
    counting: CountSettings,
    settings: FitSettings,
    output: RunOutput,
    columns: ColumnSettings,
    placement: Placement,
    reading: ReadSettings,
    running: Running,
) -> None:
    """Find the number of clusters, then fit them.

    The result is that of `fit`, with the reasons for k in the summary and the log.

    \b
    Examples:
      fcm auto-k penguins.csv -o run/
      fcm auto-k iris.csv --method sweep --max-k 8 --index xie_beni
    """
    for name, methods in METHODS_OF.items():
        if was_typed(name) and counting.method not in methods:
            flag = name.replace("_", "-")
            raise click.UsageError(f"--{flag} needs --method {' or '.join(methods)}.")
    bounds = [k for k in (counting.min_k, counting.start_k, counting.max_k) if k]
    if bounds != sorted(bounds):
        raise click.UsageError("--min-k, --start-k and --max-k must not fall, in that order.")

    from fcm_cli import api
    from fcm_cli.cli.run import run_clustering

    settings = replace(settings, seed=running.seed)
    run_clustering(
        lambda backend, listen: api.auto_k(backend, columns, settings, counting, listen),
        data,
        reading,
        placement,
        output,
        running,
        settings.min_membership,
    )
