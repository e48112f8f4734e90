"""What a backend does for a fit, and reading a dataset through one."""

from functools import partial
from pathlib import Path
from typing import Protocol

from fcm_cli.core.data.dataset import Dataset
from fcm_cli.core.data.rows import Points, Rows
from fcm_cli.core.errors import FcmError
from fcm_cli.io.results.memberships import Labeller, Tally
from fcm_cli.io.tables.features import Features
from fcm_cli.io.tables.table import Table
from fcm_cli.io.tables.totals import refuse_summed_total


class Backend(Protocol):
    @property
    def table(self) -> Table: ...

    def read(self, features: Features) -> Rows[Points]:
        """Parse the features, and keep them for many passes."""

    def write_memberships(self, path: Path, labeller: Labeller) -> Tally: ...


def read_dataset(backend: Backend, features: Features, seed: int) -> Dataset:
    dataset = Dataset.read(
        partial(backend.read, features), features.names, seed, features.categories
    )
    if backend.table.asked.skip_footer != 0:
        refuse_summed_total(backend.table.source, dataset)
    return dataset


def no_usable_rows(table: Table) -> FcmError:
    return FcmError(
        f"{table.name} has no row to fit: each lacks its features or has a weight of zero.",
        "Check `columns`, `missing` and `weights`.",
    )
