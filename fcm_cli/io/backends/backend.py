"""What a backend does for a fit, and reading a dataset through one."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Protocol

from fcm_cli.core.data.dataset import Dataset
from fcm_cli.core.data.rows import Notes, Points, Rows
from fcm_cli.core.errors import FcmError
from fcm_cli.core.events import Listener
from fcm_cli.io.columns.features import Selection
from fcm_cli.io.columns.reader import FeatureReader, cautions_of
from fcm_cli.io.results.memberships import Labeller, Tally
from fcm_cli.io.tables.table import Table
from fcm_cli.io.tables.totals import refuse_summed_total


class Backend(Protocol):
    """Where a table's rows are kept during a fit, and who labels them afterwards."""

    @property
    def table(self) -> Table:
        """The input, whose columns and first rows can be looked at before it is read."""

    def read(self, features: FeatureReader) -> Rows[Points]:
        """Parse the features, and keep them for many passes."""

    def check_output(self, folder: Path) -> None:
        """Make sure before the work that the memberships can be written here."""

    def write_memberships(self, path: Path, labeller: Labeller) -> Tally:
        """Label every row, write the table to `path`, and count what was written."""


def read_dataset(
    backend: Backend, selection: Selection, missing: str, seed: int, listen: Listener
) -> Dataset:
    """Read the features and their statistics. Refuses a row of totals, and mixed units."""
    table, features = backend.table, selection.features
    read = partial(backend.read, FeatureReader.from_selection(table, selection, missing))
    categories = [at for at, each in enumerate(features) if each.is_category]
    dataset = Dataset.read(read, selection.names, seed, categories)
    if table.options.skip_footer != 0:
        refuse_summed_total(dataset, table.source, table.batches())
    for caution in cautions_of(table.name, dataset.rows.reduce(_notes_of)):
        listen(caution)
    ranks = {at: each.order for at, each in enumerate(features) if each.order}
    files = [table.columns[each.column].band_file for each in features] if table.is_image else []
    band_files = tuple(-1 if each is None else each for each in files)
    return replace(dataset, n_table_rows=table.n_rows or 0, ranks=ranks, band_files=band_files)


def _notes_of(points: Points) -> Notes:
    return replace(points.notes, level_names={})


def no_usable_rows(table: Table) -> FcmError:
    """The error for a table in which no row has both enough features and a weight."""
    return FcmError(
        f"{table.name} has no row to fit: each lacks its features or has a weight of zero.",
        "Check `columns`, `missing` and `weights`.",
    )
