"""What a backend does for a fit, the one for this machine, and reading a dataset through one."""

import math
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Protocol

import pyarrow

from fcm_cli.core.data.dataset import Dataset
from fcm_cli.core.data.rows import LocalRows, Notes, Points, Rows, blocks_of
from fcm_cli.core.errors import FcmError
from fcm_cli.core.events import Choice, OnEvent, ignore
from fcm_cli.core.machine import default_budget
from fcm_cli.core.parallel import ordered_map
from fcm_cli.io.backends.spool import Spool
from fcm_cli.io.columns.features import Selection
from fcm_cli.io.columns.reader import FeatureReader, warnings_of
from fcm_cli.io.results.memberships import MembershipsWriter, Tally
from fcm_cli.io.store.staging import durable
from fcm_cli.io.tables.table import Table
from fcm_cli.io.tables.totals import refuse_summed_total

IMAGE_BUDGET = 384 << 20  # as a row, a pixel takes up to 30 times the bytes that it came in


class Backend(Protocol):
    """Where a table's rows are kept during a fit, and who labels them afterwards."""

    @property
    def table(self) -> Table:
        """The input, whose columns and first rows can be looked at before it is read."""

    def read(self, reader: FeatureReader) -> Rows[Points]:
        """Parse the features, and keep them for many passes."""

    def check_output(self, folder: Path) -> None:
        """Make sure before the work that the memberships can be written here."""

    def write_memberships(self, path: Path, writer: MembershipsWriter) -> Tally:
        """Label every row, write the table to `path`, and count what was written."""


def read_dataset(
    backend: Backend, selection: Selection, missing: str, seed: int, on_event: OnEvent
) -> Dataset:
    """Read the features and their statistics. Refuses a row of totals, and mixed units."""
    table, features = backend.table, selection.features
    read = partial(backend.read, FeatureReader.from_selection(table, selection, missing))
    categories = [at for at, each in enumerate(features) if each.is_category]
    dataset = Dataset.read(read, selection.names, seed, categories)
    if table.options.skip_footer != 0:
        refuse_summed_total(dataset, table.source, table.batches())
    for warning in warnings_of(table.name, dataset.rows.reduce(_notes_of)):
        on_event(warning)
    ranks = {at: each.order for at, each in enumerate(features) if each.order}
    groups = [table.columns[each.column].band_group for each in features] if table.is_image else []
    band_groups = tuple(-1 if each is None else each for each in groups)
    return replace(dataset, n_table_rows=table.n_rows or 0, ranks=ranks, band_groups=band_groups)


def _notes_of(points: Points) -> Notes:
    return replace(points.notes, level_names={})


def no_usable_rows(table: Table) -> FcmError:
    """The error for a table in which no row has both enough features and a weight."""
    return FcmError(
        f"{table.name} has no row to fit: each lacks its features or has a weight of zero.",
        "Check `columns`, `missing` and `weights`.",
    )


@dataclass(frozen=True)
class LocalBackend:
    """A `Backend` in this process. Rows past `memory` wait in a temporary file."""

    table: Table
    memory: int | None = None  # in bytes
    on_event: OnEvent = ignore

    def read(self, reader: FeatureReader) -> Rows[Points]:
        """Parse the whole table into blocks. Raises FcmError if no row is usable."""
        most = IMAGE_BUDGET if self.table.is_image else math.inf
        spool = Spool(self.memory or int(min(default_budget(), most)))
        batches = self.table.reported_batches("Reading rows", self.on_event)
        for block in blocks_of(ordered_map(reader.points, batches), reader.missing):
            spool.append(block)
        pyarrow.default_memory_pool().release_unused()
        if not len(spool):
            raise no_usable_rows(self.table)
        if spool.size:
            rows = "pixels" if self.table.is_image else "rows"
            text = f"{spool.size / 2**20:,.0f} MiB of {rows} wait on disk"
            self.on_event(Choice("memory", text, "memory"))
        return LocalRows(spool)

    def check_output(self, folder: Path) -> None:
        """Nothing to check: this process has made the folder, so it can write there."""

    def write_memberships(self, path: Path, writer: MembershipsWriter) -> Tally:
        """Read the table again and write its labelled rows, in the format of `path`'s ending."""
        with durable(path) as file:
            return writer.write_table(file, path.suffix[1:], self.table, self.on_event)
