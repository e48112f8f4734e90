"""Where a table's rows are kept during a fit, and who writes their memberships."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from fcm_cli.core.data.rows import LocalRows, Points, Rows
from fcm_cli.core.errors import FcmError
from fcm_cli.core.events import Choice, Listener
from fcm_cli.core.parallel import ordered_map
from fcm_cli.io.backends.memory import default_budget
from fcm_cli.io.backends.spool import Spool
from fcm_cli.io.results.memberships import Labeller
from fcm_cli.io.store.staging import durable
from fcm_cli.io.tables.features import Features
from fcm_cli.io.tables.table import Table


class Backend(Protocol):
    @property
    def rows(self) -> Rows[Points]: ...

    def write_memberships(self, path: Path, labeller: Labeller) -> None: ...


@dataclass(frozen=True)
class LocalBackend:
    rows: Rows[Points]
    table: Table
    listen: Listener

    def write_memberships(self, path: Path, labeller: Labeller) -> None:
        with durable(path) as file:
            labeller.write_table(file, path.suffix[1:], self.table, self.listen)


@contextmanager
def local_backend(
    table: Table, features: Features, memory: int | None, listen: Listener
) -> Iterator[LocalBackend]:
    """Parse the features once, into memory and past `memory` into a spool on disk."""
    with closing(Spool(memory or default_budget())) as spool:
        for blocks in ordered_map(features.blocks, table.reported_batches("Reading rows", listen)):
            for block in blocks:
                spool.append(block)
        if not len(spool):
            raise no_usable_rows(table)
        if spool.size:
            listen(
                Choice("memory", f"{spool.size / 2**20:,.0f} MiB of rows wait on disk", "memory")
            )
        yield LocalBackend(LocalRows(spool), table, listen)


def no_usable_rows(table: Table) -> FcmError:
    return FcmError(
        f"{table.name} has no row to fit: each lacks its features or has a weight of 0.",
        "Check `columns`, `missing` and `weights`.",
    )
