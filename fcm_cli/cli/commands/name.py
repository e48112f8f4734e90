"""`fcm name`."""

from pathlib import Path

import click

from fcm_cli.cli import options as shared
from fcm_cli.cli import types
from fcm_cli.cli.options import Running


@click.command()
@click.argument("run", type=shared.INPUT)
@click.argument("names", nargs=-1, type=types.cluster_name, metavar="[NUMBER=NAME]...")
@shared.reporting
def name(run: str, names: tuple[tuple[int, str], ...], running: Running) -> None:
    """Name a run's clusters.

    The names show in every later output, and survive a refit. NUMBER= takes a name away.

    \b
    Example:
      fcm name run/ 0='Large and long-winged' 1=Small
    """
    from fcm_cli.cli.session import session
    from fcm_cli.io.store.naming import name_clusters
    from fcm_cli.io.store.run_folder import files_of

    with session(running, files_of(run)) as job:
        model = name_clusters(Path(run), dict(names))
        for cluster in range(model.k):
            job.screen.say(f"Cluster {model.title(cluster)}")
