"""`fcm fit`."""

import os
from dataclasses import replace

import click

from fcm_cli.cli import options as shared
from fcm_cli.cli.options import Placement, Running, RunOutput
from fcm_cli.cli.parsing import NoiseCommand, option
from fcm_cli.core.settings import STARTS, ColumnSettings, FitSettings, ReadSettings


@click.command(cls=NoiseCommand)
@shared.data
@shared.clusters("The number of clusters. `fcm auto-k` finds it.")
@option(
    "--init",
    default="auto",
    metavar="HOW",
    help=f"The start: {', '.join(STARTS)}, a centers table, - for stdin, or an earlier run.",
)
@shared.fitting
def fit(
    data: str,
    k: int | None,
    init: str,
    settings: FitSettings,
    output: RunOutput,
    columns: ColumnSettings,
    placement: Placement,
    reading: ReadSettings,
    running: Running,
) -> None:
    """Cluster a table by fuzzy c-means.

    DATA is a CSV, Parquet or Excel file, a folder of Parquet parts, or - for stdin. The columns,
    their scale and m are chosen from the data unless you set them.

    \b
    Examples:
      fcm fit penguins.csv -k 3 -o run/
      fcm fit iris.csv -k 3 --print memberships > labelled.csv
      fcm fit penguins.csv --init run/ -o run/
    """
    if init not in (*STARTS, "-") and not os.path.exists(init):
        raise click.UsageError(f"--init {init} is no file, and none of {', '.join(STARTS)}.")
    if k is None and init in STARTS and init != "subtractive":
        raise click.UsageError("Give the number of clusters with -k, or let `fcm auto-k` find it.")
    if (settings.restarts or 1) > 1 and init not in ("auto", "kmeans++", "random", "uniform"):
        raise click.UsageError(
            f"--restarts needs a random start; --init {init} is always the same."
        )

    from fcm_cli import api
    from fcm_cli.cli.run import run_clustering
    from fcm_cli.core.clustering.describe import Clustering
    from fcm_cli.core.events import Listener
    from fcm_cli.io.backends.backend import Backend
    from fcm_cli.io.store.sources import read_clusters

    settings = replace(settings, k=k, init=init, seed=running.seed)
    start = None if init in STARTS else init

    def cluster(backend: Backend, listen: Listener) -> Clustering:
        return api.fit(backend, columns, settings, read_clusters(start) if start else None, listen)

    run_clustering(
        cluster, data, reading, placement, output, running, settings.min_membership, start
    )
