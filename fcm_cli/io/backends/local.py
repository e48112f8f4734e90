"""Rows on this machine: in memory, and past a budget in a spool on disk."""

import math
from dataclasses import dataclass
from pathlib import Path

import pyarrow

from fcm_cli.core.data.rows import LocalRows, Points, Rows, blocks_of
from fcm_cli.core.events import Choice, Listener, ignore
from fcm_cli.core.parallel import ordered_map
from fcm_cli.io.backends.backend import no_usable_rows
from fcm_cli.io.backends.memory import default_budget
from fcm_cli.io.backends.spool import Spool
from fcm_cli.io.columns.reader import FeatureReader
from fcm_cli.io.results.memberships import Labeller, Tally
from fcm_cli.io.store.staging import durable
from fcm_cli.io.tables.table import Table

IMAGE_BUDGET = 384 << 20  # as a row, a pixel takes up to 30 times the bytes that it came in


@dataclass(frozen=True)
class LocalBackend:
    """A `Backend` in this process. Rows past `memory` wait in a temporary file."""

    table: Table
    memory: int | None = None  # in bytes
    listen: Listener = ignore

    def read(self, features: FeatureReader) -> Rows[Points]:
        """Parse the whole table into blocks. Raises FcmError if no row is usable."""
        most = IMAGE_BUDGET if self.table.is_image else math.inf
        spool = Spool(self.memory or int(min(default_budget(), most)))
        batches = self.table.reported_batches("Reading rows", self.listen)
        for block in blocks_of(ordered_map(features.points, batches), features.missing):
            spool.append(block)
        pyarrow.default_memory_pool().release_unused()
        if not len(spool):
            raise no_usable_rows(self.table)
        if spool.size:
            text = f"{spool.size / 2**20:,.0f} MiB of rows wait on disk"
            self.listen(Choice("memory", text, "memory"))
        return LocalRows(spool)

    def check_output(self, folder: Path) -> None:
        """Nothing to check: this process has made the folder, so it can write there."""

    def write_memberships(self, path: Path, labeller: Labeller) -> Tally:
        """Read the table again and write its labelled rows, in the format of `path`'s ending."""
        with durable(path) as file:
            return labeller.write_table(file, path.suffix[1:], self.table, self.listen)
