"""Tables of points in the data's units: centers and a run's sample; and memberships as a start."""

from collections.abc import Sequence
from itertools import count, takewhile

import numpy as np
import pyarrow as pa

from fcm_cli.core.arrays import Floats, Ints
from fcm_cli.core.clustering.model import Model
from fcm_cli.core.clustering.plan import Centers, StartMemberships
from fcm_cli.core.errors import FcmError
from fcm_cli.core.limits import MAX_CLUSTERS
from fcm_cli.io.columns.features import Feature
from fcm_cli.io.columns.reader import FeatureReader
from fcm_cli.io.results.inputs import unclashed
from fcm_cli.io.results.write import csv_bytes, grid_csv
from fcm_cli.io.tables.table import Table

ROUNDED_SUM = 0.05  # how far from 1 a row of typed memberships may sum


def numbered_table(
    key: str, numbers: Ints, columns: Sequence[str], cells: list[pa.Array]
) -> pa.Table:
    """A table whose first column, `key`, holds `numbers`. A column of that name is renamed."""
    return pa.table([numbers, *cells], [key, *unclashed(columns, [key]).values()])


def centers_table(columns: Sequence[str], centers: Floats) -> pa.Table:
    """A row for each center, with its number from 0 in a first column, `cluster`."""
    return numbered_table(
        "cluster", np.arange(len(centers)), columns, list(map(pa.array, centers.T))
    )


def centers_csv(model: Model) -> bytes:
    """The centers in the data's units, with a last column `cluster_name` if any has a name."""
    columns, centers, names = model.encoding.readable_names, model.centers, model.names
    if names:
        table = centers_table(columns, centers)
        return csv_bytes(table.append_column("cluster_name", pa.array(names)))
    header = ["cluster", *unclashed(columns, ["cluster"]).values()]
    return grid_csv(header, np.column_stack([np.arange(len(centers)), centers]))


def read_centers(table: Table) -> Centers:
    """The features and the centers, in the order of the `cluster` column if there is one."""
    key = [name for name in table.names if name.lower() == "cluster"][:1]
    others = [name for name in table.names if name not in (*key, "", "cluster_name")]
    names = [name for name in others if table.holds_numbers(name)]
    if not names:
        raise FcmError(f"{table.name} holds no centers: it needs rows, and numeric columns.")
    reader = FeatureReader.from_features(table, [Feature(name) for name in (*names, *key)])
    parts = []
    for batch in table.batches():
        if batch.first + len(batch) > MAX_CLUSTERS:
            raise FcmError(f"{table.name} has more than the limit of {MAX_CLUSTERS:,} centers.")
        parts.append(reader.values(batch))
    values = np.vstack(parts)
    if np.isnan(values).any():
        row, column = np.argwhere(np.isnan(values))[0]
        raise FcmError(f"{table.name}: center {row + 1} lacks '{[*names, *key][column]}'.")
    if key:
        values = values[np.argsort(values[:, -1])]
        if not np.array_equal(values[:, -1], np.arange(len(values))):
            raise FcmError(
                f"{table.name}: column 'cluster' must hold each of 0 to {len(values) - 1} once. "
                "Renumber it, or delete it to number the centers in their order."
            )
    # A feature that is itself called `cluster` was written under another name.
    columns = ["cluster" if key and name == "cluster_input" else name for name in names]
    return Centers(tuple(columns), values[:, : len(names)])


def read_start(table: Table) -> Centers | StartMemberships:
    """Centers, unless the columns `u_0`, `u_1` and so on make it a table of memberships."""
    names = list(takewhile(table.columns.__contains__, (f"u_{n}" for n in count())))
    may_be_centers = "cluster" in table.names and "membership" not in table.names
    if len(names) < 2 or (may_be_centers and _numbers_its_rows(table)):
        return read_centers(table)
    if len(names) > MAX_CLUSTERS:
        raise FcmError(f"{table.name} has more than the limit of {MAX_CLUSTERS:,} clusters.")
    noise = {"u_noise"} & table.columns.keys()
    reader = FeatureReader.from_features(table, [Feature(name) for name in (*names, *noise)])
    parts = []
    for batch in table.batches():
        u = reader.values(batch)
        is_valid = (u >= 0).all(axis=1) & (np.abs(u.sum(axis=1) - 1) <= ROUNDED_SUM)
        if not (is_valid := is_valid | np.isnan(u).all(axis=1)).all():
            where = table.source.origin.where(batch.number(int(is_valid.argmin())))
            raise FcmError(f"{where}: a row's memberships must be from 0 to 1, and sum to 1.")
        parts.append(np.nan_to_num(u[:, : len(names)]))
    return StartMemberships(np.vstack(parts).T)


def _numbers_its_rows(table: Table) -> bool:
    """As a table of centers does, whose features may be called `u_0` and `u_1`."""
    return len(table.head.column("cluster").unique()) == len(table.head)
