"""`fcm fit`."""

import os
from typing import Any

import click

from fcm_cli.cli import options as shared
from fcm_cli.core.settings import STARTS


@click.command()
@shared.data
@shared.clusters("The number of clusters. `fcm auto-k` finds it.")
@shared.option(
    "--init",
    default="auto",
    metavar="HOW",
    help=f"The start: {', '.join(STARTS)}, a centers table, - for stdin, or an earlier run.",
)
@shared.fitting
def fit(**options: Any) -> None:
    """Cluster a table by fuzzy c-means.

    DATA is a CSV or Parquet file, a folder of Parquet parts, or - for stdin. The columns, their
    scale and m are chosen from the data unless you set them.

    \b
    Examples:
      fcm fit penguins.csv -k 3 -o run/
      fcm fit iris.csv -k 3 --print memberships > labelled.csv
      fcm fit penguins.csv --init run/ -o run/
    """
    init = options["init"]
    if init not in (*STARTS, "-") and not os.path.exists(init):
        raise click.UsageError(f"--init {init} is no file, and none of {', '.join(STARTS)}.")
    if options["k"] is None and init in STARTS and init != "subtractive":
        raise click.UsageError("Give the number of clusters with -k, or let `fcm auto-k` find it.")
    if (options["restarts"] or 1) > 1 and init not in ("auto", "kmeans++", "random", "uniform"):
        raise click.UsageError(
            f"--restarts needs a random start; --init {init} is always the same."
        )

    from fcm_cli.cli.loading import load
    from fcm_cli.cli.refit import fit_from
    from fcm_cli.cli.run import Outcome, run_clustering
    from fcm_cli.cli.session import Session
    from fcm_cli.core.clustering import fit as fitting

    def cluster(job: Session) -> Outcome:
        settings = shared.fit_settings(options)
        if init not in STARTS:
            return fit_from(init, job, settings)
        loaded = load(job, settings)
        return loaded, fitting.fit(loaded.dataset, settings, job.listen), {}

    run_clustering(options, cluster)
