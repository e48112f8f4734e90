"""`fcm explain`."""

from pathlib import Path

import click

from fcm_cli.cli import options as shared
from fcm_cli.cli.options import Running
from fcm_cli.cli.parsing import option


@click.command()
@click.argument("run", type=shared.INPUT)
@option("--json", is_flag=True, help="Write JSON, for scripts.")
@shared.reporting
def explain(run: str, json: bool, running: Running) -> None:
    """Describe each cluster of a run, in the data's units.

    Rows are counted from 1, without the header. An overlap is the share of a cluster's rows that
    are nearly as close to the other center.

    \b
    Examples:
      fcm explain run/
      fcm explain run/ --json
    """

    from fcm_cli.cli.session import session
    from fcm_cli.io.store.json_file import to_json
    from fcm_cli.io.store.run_folder import files_of
    from fcm_cli.io.store.run_reader import read_run
    from fcm_cli.report.explanation import descriptions, overview

    with session(running, files_of(run)) as job:
        stored = read_run(Path(run))
        summary, found = stored.summary, descriptions(stored)
        if json:
            totals = {
                "k": summary.k,
                "rows": summary.rows,
                "outliers": summary.outliers,
                "noise_rows": summary.noise_rows,
            }
            job.print(to_json({**totals, "clusters": found}))
            return
        lines = [overview(stored), ""]
        for each in found:
            title = f"Cluster {each.cluster}: "
            lines += [title + each.headline, " " * len(title) + each.details]
        job.print_lines(lines)
