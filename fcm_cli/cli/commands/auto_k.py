"""`fcm auto-k`."""

from typing import Any

import click

from fcm_cli.cli import options as shared
from fcm_cli.cli import types
from fcm_cli.cli.options import option
from fcm_cli.core.settings import INDICES, METHODS, SHAPES, CountSettings

# The options that only some methods use.
METHODS_OF = {
    "start_k": ("anneal", "density"),
    "index": ("sweep",),
    "uniformity": ("anneal",),
    "separability": ("anneal",),
}


@click.command("auto-k")
@shared.data
@option("--method", type=click.Choice(METHODS), default="auto", help="How to search.")
@option(
    "--min-k",
    type=shared.CLUSTERS,
    metavar="A",
    help="The fewest clusters.  [default: 1; sweep: 2]",
)
@option(
    "--max-k",
    type=shared.CLUSTERS,
    metavar="B",
    help="The most clusters.  [default: 200; sweep: 20]",
)
@option(
    "--start-k",
    type=shared.CLUSTERS,
    metavar="K",
    help="The classes to start from.  [default: anneal 20, density 2]",
)
@option(
    "--index",
    type=types.Spelled(INDICES),
    metavar="NAME",
    help=f"What sweep chooses by: {', '.join(INDICES)}.  [default: {CountSettings.index}]",
)
@option(
    "--min-size",
    type=types.COUNT,
    metavar="N",
    help="The fewest rows in a class.  [default: 5; less in tiny tables]",
)
@option(
    "--uniformity",
    type=types.FRACTION,
    metavar="F",
    help="anneal splits a class whose mean distance is under F radii.  [default: 1/3]",
)
@option(
    "--separability",
    type=click.Choice(SHAPES),
    help="anneal merges classes whose hulls of this shape overlap.  [default: sphere]",
)
@shared.fitting
def auto_k(**options: Any) -> None:
    """Find the number of clusters, then fit them.

    The result is that of `fit`, with the reasons for k in the summary and the log.

    \b
    Examples:
      fcm auto-k penguins.csv -o run/
      fcm auto-k iris.csv --method sweep --max-k 8 --index xie_beni
    """
    for name, methods in METHODS_OF.items():
        if shared.was_typed(name) and options["method"] not in methods:
            flag = name.replace("_", "-")
            raise click.UsageError(f"--{flag} needs --method {' or '.join(methods)}.")
    bounds = [options[name] for name in ("min_k", "start_k", "max_k") if options[name]]
    if bounds != sorted(bounds):
        raise click.UsageError("--min-k, --start-k and --max-k must not fall, in that order.")

    from dataclasses import asdict

    from fcm_cli.cli.loading import load
    from fcm_cli.cli.run import Outcome, run_clustering
    from fcm_cli.cli.session import Session
    from fcm_cli.core.clustering.count import count_and_fit

    def cluster(job: Session) -> Outcome:
        settings, counting = shared.fit_settings(options), shared.gather(CountSettings, options)
        loaded = load(job, settings)
        result, count = count_and_fit(loaded.dataset, counting, settings, job.listen)
        return loaded, result, {"auto_k": asdict(count)}

    run_clustering(options, cluster)
