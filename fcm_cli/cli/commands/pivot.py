"""`fcm pivot`."""

from pathlib import Path
from typing import Any

import click

from fcm_cli.cli import options as shared
from fcm_cli.cli.options import Command, flags_for, option
from fcm_cli.core.options import PivotOptions


@click.command(cls=Command)
@shared.data
@flags_for(PivotOptions, without=shared.OF_IMAGES)
@option("--like", type=shared.INPUT, metavar="RUN", help="Give the levels that this model has.")
@shared.table_out
@shared.reporting
def pivot(data: tuple[str, ...], like: str | None, out: Path | None, **options: Any) -> None:
    """Make one row for each thing in a log or a long table.

    A column that never varies within a thing passes through. The result is for `fit` or `assign`.

    \b
    Examples:
      fcm pivot orders.csv --per customer_id --time date --value amount -o shoppers.csv
      fcm pivot orders.csv --per customer_id --across aisle --how share | fcm fit - -k 3
    """
    from fcm_cli.api.pivot import write_pivot
    from fcm_cli.cli.session import session
    from fcm_cli.core.errors import counted
    from fcm_cli.io.store.run_files import files_of

    with session(options, [*data, *(files_of(like) if like else ())], out) as job:
        table = write_pivot(data, like, out or job.stdout(), job.on_event, options).table
        job.display.stop()
        job.ending = {"rows": table.num_rows, "columns": table.num_columns}
        job.screen.say(
            (counted(table.num_rows, "row"), "bold"), f" of {table.num_columns:,} columns"
        )
