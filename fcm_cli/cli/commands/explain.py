"""`fcm explain`."""

from pathlib import Path

import click

from fcm_cli.cli import options as shared
from fcm_cli.cli.options import Running
from fcm_cli.cli.parsing import option


@click.command()
@click.argument("run", type=shared.INPUT)
@option("--json", is_flag=True, help="Write JSON, for scripts.")
@shared.by
@shared.reporting
def explain(run: str, json: bool, by: tuple[str, ...] | None, running: Running) -> None:
    """Describe each cluster of a run, in the data's units.

    Figures are means of a cluster's rows. An overlap is the share of them that are nearly as close
    to the other center. Rows without an identifier are counted from 1, without the header.

    \b
    Examples:
      fcm explain run/
      fcm explain run/ --by species --json
    """

    from fcm_cli.cli.session import session
    from fcm_cli.core.errors import Message
    from fcm_cli.core.events import Caution
    from fcm_cli.io.store.json_file import to_json
    from fcm_cli.io.store.run_folder import files_of
    from fcm_cli.io.store.run_reader import read_run
    from fcm_cli.report.explanation import GONE, crosstabs, descriptions, explanation_lines

    with session(running, files_of(run)) as job:
        stored = read_run(Path(run), by or ())
        if stored.streamed is None:
            job.listen(Caution(Message(GONE)))
        if not json:
            job.print_lines(explanation_lines(stored))
            return
        summary = stored.summary
        totals = {
            "k": summary.k,
            "rows": summary.rows,
            "outliers": summary.outliers,
            "noise_rows": summary.noise_rows,
        }
        job.print(
            to_json({**totals, "clusters": descriptions(stored), "crosstabs": crosstabs(stored)})
        )
