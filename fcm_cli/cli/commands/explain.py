"""`fcm explain`."""

from pathlib import Path
from typing import Any

import click

from fcm_cli.cli import options as shared


@click.command()
@click.argument("run", type=shared.INPUT)
@shared.option("--json", is_flag=True, help="Write JSON, for scripts.")
@shared.reporting
def explain(**options: Any) -> None:
    """Describe each cluster of a run, in the data's units.

    Rows are counted from 1, without the header. An overlap is the share of a cluster's rows that
    are nearly as close to the other center.

    \b
    Examples:
      fcm explain run/
      fcm explain run/ --json
    """
    from dataclasses import asdict

    from fcm_cli.cli.session import session
    from fcm_cli.io.store.json_file import to_json
    from fcm_cli.io.store.run_folder import files_of
    from fcm_cli.io.store.run_reader import read_run
    from fcm_cli.report.explanation import descriptions, overview

    with session(options, files_of(options["run"])) as job:
        run = read_run(Path(options["run"]))
        found = descriptions(run)
        if options["json"]:
            totals = {key: run.summary[key] for key in ("rows", "outliers", "noise_rows")}
            job.print(to_json({"k": run.model.k, **totals, "clusters": list(map(asdict, found))}))
            return
        lines = [overview(run), ""]
        for each in found:
            title = f"Cluster {each.cluster}: "
            lines += [title + each.headline, " " * len(title) + each.details]
        job.print_lines(lines)
