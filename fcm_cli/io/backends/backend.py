"""What a backend does for a fit, and reading a dataset through one."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Protocol

from fcm_cli.core.data.dataset import Dataset
from fcm_cli.core.data.rows import Notes, Points, Rows
from fcm_cli.core.errors import FcmError
from fcm_cli.core.events import Listener
from fcm_cli.io.results.memberships import Labeller, Tally
from fcm_cli.io.tables.features import Features
from fcm_cli.io.tables.notes import cautions_of
from fcm_cli.io.tables.table import Table
from fcm_cli.io.tables.totals import refuse_summed_total


class Backend(Protocol):
    """Where a table's rows are kept during a fit, and who labels them afterwards."""

    @property
    def table(self) -> Table:
        """The input, whose columns and first rows can be looked at before it is read."""

    def read(self, features: Features) -> Rows[Points]:
        """Parse the features, and keep them for many passes."""

    def check_output(self, folder: Path) -> None:
        """Make sure before the work that the memberships can be written here."""

    def write_memberships(self, path: Path, labeller: Labeller) -> Tally:
        """Label every row, write the table to `path`, and count what was written."""


def read_dataset(backend: Backend, features: Features, seed: int, listen: Listener) -> Dataset:
    """Read the features and their statistics. Refuses a row of totals, and mixed units."""
    read = partial(backend.read, features)
    dataset = Dataset.read(read, features.names, seed, features.categories)
    if backend.table.asked.skip_footer != 0:
        refuse_summed_total(dataset, backend.table.source, backend.table.batches())
    for caution in cautions_of(backend.table.name, dataset.rows.reduce(_notes_of)):
        listen(caution)
    files = [backend.table.columns[each.column].band_file for each in features.fields]
    band_files = tuple(-1 if each is None else each for each in files if backend.table.is_image)
    n_rows = backend.table.n_rows or 0
    return replace(dataset, n_table_rows=n_rows, ranks=features.ranks, band_files=band_files)


def _notes_of(points: Points) -> Notes:
    return replace(points.notes, level_names={})


def no_usable_rows(table: Table) -> FcmError:
    """The error for a table in which no row has both enough features and a weight."""
    return FcmError(
        f"{table.name} has no row to fit: each lacks its features or has a weight of zero.",
        "Check `columns`, `missing` and `weights`.",
    )
