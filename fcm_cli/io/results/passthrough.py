"""The input columns that an output table carries along."""

from collections.abc import Mapping, Sequence

import pyarrow as pa

from fcm_cli.core.data.names import expand_names
from fcm_cli.io.results.write import unclashed
from fcm_cli.io.results.xlsx import UNTYPED
from fcm_cli.io.tables.batch import Batch
from fcm_cli.io.tables.table import Table


def kept_columns(table: Table, keep: Sequence[str]) -> list[str]:
    if list(keep) == ["all"]:
        return table.columns
    return [] if list(keep) == ["none"] else expand_names(keep, table.columns, table.name)


def beside_input(
    batch: Batch, keep: Sequence[str], added: Mapping[pa.Field, pa.Array], untyped: bool
) -> pa.Table:
    """The kept input columns, exactly as they came, and then the added ones."""
    names = unclashed(keep, (field.name for field in added))
    kept = batch.columns(keep)
    metadata = UNTYPED if untyped else None
    fields = [pa.field(names[name], batch.type_of(name), metadata=metadata) for name in keep]
    return pa.table([*kept, *added.values()], schema=pa.schema([*fields, *added]))
