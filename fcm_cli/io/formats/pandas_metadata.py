"""What pandas notes about a frame in a Parquet or Feather file."""

from collections.abc import Mapping

import pandas as pd
import pyarrow as pa

from fcm_cli.io.tables.source import Column, plain_type

UNNAMED_INDEX = "__index_level_0__"  # as pandas calls it when it does store it


def learn_periods(metadata: Mapping[bytes, bytes] | None) -> bool:
    """If a file has periods, let pandas teach Arrow their type, or they would pass for numbers.

    This is done only when needed: afterwards Arrow cannot open Feather with a `pd.cut` column.
    """
    has_periods = b'"period[' in (metadata or {}).get(b"pandas", b"")
    if has_periods:
        pa.array(pd.PeriodIndex([], freq="D"))
    return has_periods


def declared_columns(schema: pa.Schema) -> list[Column]:
    """The stored columns, of which some were the index and some are categories."""
    indices, levels = (schema.pandas_metadata or {}).get("index_columns", []), categoricals(schema)
    return [
        Column(name, plain_type(kind), "index" if name in indices else None, name in levels)
        for name, kind in zip(schema.names, schema.types, strict=True)
    ]


def range_indices(schema: pa.Schema, n_rows: int) -> dict[str, range]:
    """An index that only counts, by its name. It has no column, and goes stale if rows change."""
    indices = (schema.pandas_metadata or {}).get("index_columns", [])
    found = {
        str(index["name"] or UNNAMED_INDEX): range(index["start"], index["stop"], index["step"])
        for index in indices
        if isinstance(index, dict)
    }
    return {
        name: counter
        for name, counter in found.items()
        if name not in schema.names and len(counter) == n_rows
    }


def categoricals(schema: pa.Schema) -> dict[str, bool]:
    """Whether each categorical is ordered. Parquet alone forgets those of numbers."""
    noted = {
        str(column.get("field_name")): bool((column.get("metadata") or {}).get("ordered"))
        for column in (schema.pandas_metadata or {}).get("columns", [])
        if column.get("pandas_type") == "categorical"
    }
    typed = {each.name: each.type.ordered for each in schema if pa.types.is_dictionary(each.type)}
    nested = {each.name for each in schema if pa.types.is_nested(plain_type(each.type))}
    return {name: ordered for name, ordered in (noted | typed).items() if name not in nested}
