"""The `fcm` command group."""

import click

from fcm_cli.cli.commands.assign import assign
from fcm_cli.cli.commands.describe import compare, explain, name, report
from fcm_cli.cli.commands.fit import auto_k, fit
from fcm_cli.cli.commands.init import init
from fcm_cli.cli.commands.pivot import pivot
from fcm_cli.cli.commands.rules import rules
from fcm_cli.cli.exits import GuardedGroup


@click.group(
    cls=GuardedGroup,
    commands=[pivot, init, fit, auto_k, assign, explain, name, report, compare, rules],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="fcm-cli", prog_name="fcm")
def fcm() -> None:
    """Fuzzy clustering for CSV and Parquet tables.

    Results go to stdout or to -o; progress and summaries go to stderr. Each option can also be
    set in the environment: --seed by FCM_SEED, or for one command by FCM_FIT_SEED.

    \b
    Examples:
      fcm fit penguins.csv -k 3 -o run/
      fcm auto-k penguins.csv -o run/
      fcm explain run/
      fcm assign run/ penguins.csv > labelled.csv
    """
