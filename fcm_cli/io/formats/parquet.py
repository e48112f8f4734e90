"""Parquet, as one file or a folder of parts, and what pandas notes there about a frame."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import IO
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from fcm_cli.core.arrays import spans
from fcm_cli.core.data.levels import Order
from fcm_cli.core.errors import FcmError, listed
from fcm_cli.io.formats.streams import Stamp, open_bytes, stamp_of
from fcm_cli.io.tables.batch import BATCH_ROWS, arrays_of, frame_of_columns
from fcm_cli.io.tables.cells import is_number
from fcm_cli.io.tables.source import (
    WIDE_COLUMNS,
    Column,
    Source,
    as_plain,
    is_ordered,
    order_of,
    plain_type,
)

READ_BYTES = 1 << 22
WHOLE_GROUP_BYTES = 1 << 28
COLUMNS_AT_ONCE = 32
HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"

UNNAMED_INDEX = "__index_level_0__"  # as pandas calls it when it does store it


@dataclass(frozen=True)
class Piece:
    """A row group, with the columns that its file holds only by implication."""

    file: Path | IO[bytes]
    group: int
    first_row: int  # in the whole table, from 0
    n_rows: int
    constants: dict[str, str | None]  # from folders named key=value
    counters: dict[str, range]  # pandas' range index
    stamp: Stamp  # of a part, which is opened again for each pass


class ParquetParts(Source):
    """A `Source` that streams a Parquet file, or several parts, one row group at a time."""

    n_rows: int

    def __init__(
        self,
        name: str,
        files: Sequence[Path | IO[bytes]],
        skip_footer: int = 0,
        roots: Sequence[Path] = (),
    ) -> None:
        """`roots` are the folders that the files were found in."""
        self.name = name
        self.pieces: list[Piece] = []
        self.n_rows = 0
        self._index_only_counts = True
        self._is_ordered: dict[str, bool] = {}  # of each categorical
        parts = [self._add(file, roots) for file in files]
        if self._index_only_counts:
            parts = [[each for each in part if each.name != UNNAMED_INDEX] for part in parts]
        schemas = [pa.schema((each.name, each.dtype) for each in part) for part in parts]
        for file, schema in zip(files, schemas, strict=True):
            if odd := set(schema.names) ^ set(schemas[0].names):
                raise FcmError(f"{file} and {files[0]} differ in column '{min(odd)}'.")
        schema = schemas[0]
        for file, own in zip(files, schemas, strict=True):
            try:
                schema = (
                    schema
                    if own == schema
                    else pa.unify_schemas([schema, own], promote_options="permissive")
                )
            except pa.ArrowException as error:
                raise _misfit(str(file), own, schema) from error
        self.columns = [
            replace(column, dtype=kind, is_category=column.name in self._is_ordered)
            for column, kind in zip(parts[0], schema.types, strict=True)
        ]
        self.n_rows = max(0, self.n_rows - skip_footer)
        self.pieces = [
            replace(piece, n_rows=min(piece.n_rows, self.n_rows - piece.first_row))
            for piece in self.pieces
            if piece.first_row < self.n_rows
        ]

    def _add(self, file: Path | IO[bytes], roots: Sequence[Path]) -> list[Column]:
        stamp = stamp_of(file) if isinstance(file, Path) else None
        with _open(self.name, file, stamp) as reader:
            schema, metadata = reader.schema_arrow, reader.metadata
        self._is_ordered |= categoricals(schema)
        counters = range_indices(schema, metadata.num_rows)
        plain = (range(metadata.num_rows), range(self.n_rows, self.n_rows + metadata.num_rows))
        if UNNAMED_INDEX in schema.names or counters.get(UNNAMED_INDEX, plain[0]) not in plain:
            self._index_only_counts = False
        constants = {}
        if isinstance(file, Path) and (root := next(filter(file.is_relative_to, roots), None)):
            pairs = (unquote(part).partition("=") for part in file.relative_to(root).parts[:-1])
            constants = {
                key: None if value == HIVE_NULL else value
                for key, mark, value in pairs
                if mark and key not in schema.names
            }

        start = 0
        for group in range(metadata.num_row_groups):
            n_rows = metadata.row_group(group).num_rows
            own = {name: counter[start : start + n_rows] for name, counter in counters.items()}
            self.pieces.append(Piece(file, group, self.n_rows, n_rows, constants, own, stamp))
            start += n_rows
            self.n_rows += n_rows
        return [
            *(Column(name, pa.int64(), "index") for name in counters),
            *declared_columns(schema),
            *(Column(name, pa.string(), "index") for name in constants),
        ]

    def narrowed(self, pieces: list[Piece]) -> "ParquetParts":
        """The same table with only some of its pieces, for a worker to read."""
        part = copy.copy(self)
        part.pieces = pieces
        return part

    def orders(self, column: int) -> set[Order]:
        """The levels of an ordered categorical, as each row group has them."""
        name, found = self.names[column], set[Order]()
        if not self._is_ordered.get(name):
            return found
        pieces = [piece for piece in self.pieces if piece.n_rows]
        if pieces and is_number(self.types[column]):  # whose order is not stored
            cells = pa.chunked_array(arrays_of(part)[column].unique() for part in self.frames())
            return {tuple(map(str, cells.unique().drop_null().sort().to_pylist()))}
        for (file, stamp), own in groupby(pieces, lambda piece: (piece.file, piece.stamp)):
            with _open(self.name, file, stamp) as reader:
                for piece in own:
                    if (order := _stored_order(reader, piece.group, name)) is None:
                        return set()
                    found.add(order)
        return found

    def frames(self) -> Iterator[pd.DataFrame]:
        """The rows of each piece in order, indexed by their row in the whole table, from 1."""
        for (file, stamp), pieces in groupby(self.pieces, lambda piece: (piece.file, piece.stamp)):
            with _open(self.name, file, stamp) as reader:
                for piece in pieces:
                    yield from self._read(reader, piece)

    def _read(self, reader: pq.ParquetFile, piece: Piece) -> Iterator[pd.DataFrame]:
        # The columns' own metadata would tell more, but in an encrypted file it aborts the process.
        group = reader.metadata.row_group(piece.group)
        row_bytes = max(group.total_byte_size // max(1, group.num_rows), 8 * group.num_columns)
        batch_rows = int(np.clip(READ_BYTES // row_bytes, 1, BATCH_ROWS))
        start = 0
        if group.num_columns > WIDE_COLUMNS and row_bytes * group.num_rows < WHOLE_GROUP_BYTES:
            # Streaming holds a page and a dictionary for each column, which is more than the rows.
            batches = [_whole_group(reader, piece.group)]
        else:
            batches = reader.iter_batches(batch_rows, [piece.group], use_threads=False)
        for batch in batches:
            batch = batch[: max(piece.n_rows - start, 0)]
            rows = np.arange(start, start + len(batch))
            columns = dict(zip(batch.schema.names, batch.columns, strict=True))
            columns |= {
                name: pa.repeat(pa.scalar(value, pa.string()), len(rows))
                for name, value in piece.constants.items()
            }
            columns |= {
                name: pa.array(c.start + c.step * rows) for name, c in piece.counters.items()
            }
            arrays = [as_plain(columns[each.name], each.dtype) for each in self.columns]
            yield frame_of_columns(arrays, piece.first_row + rows + 1)
            start += len(batch)


def _stored_order(reader: pq.ParquetFile, group: int, name: str) -> Order | None:
    """None without a stored dictionary: Arrow then lists the levels as the rows bring them."""
    cells = next(reader.iter_batches(1, [group], [name], use_threads=False)).column(name)
    if not is_ordered(cells.type):
        return None
    # The column could be read, so it is not encrypted, and its metadata is safe to ask for.
    index = [each.path for each in reader.schema].index(name)
    has_dictionary = reader.metadata.row_group(group).column(index).has_dictionary_page
    return order_of(cells) if has_dictionary else None


def _misfit(file: str, own: pa.Schema, earlier: pa.Schema) -> FcmError:
    pairs = ((each.name, each.type, earlier.field(each.name).type) for each in own)
    odd = [f"'{name}' is {kind}, not {other}" for name, kind, other in pairs if kind != other]
    return FcmError(f"{file} does not fit the files before it: column {listed(odd)}.")


def _whole_group(reader: pq.ParquetFile, group: int) -> pa.Table:
    """Read a whole row group, a few columns at a time."""
    names, columns = reader.schema_arrow.names, []
    for span in spans(len(names), COLUMNS_AT_ONCE):
        part = reader.read_row_group(group, names[span], use_threads=False)
        columns += part.select(names[span]).columns
    return pa.table(columns, names)


@contextmanager
def _open(name: str, file: Path | IO[bytes], stamp: Stamp) -> Iterator[pq.ParquetFile]:
    name = str(file) if isinstance(file, Path) else name
    opened = open_bytes(name, stamp) if isinstance(file, Path) else nullcontext(file)
    with opened as stream, reading(name):
        # Without pre-buffering, and with a buffer, memory does not grow with the row group.
        opening = partial(
            pq.ParquetFile,
            stream,
            pre_buffer=False,
            buffer_size=1 << 14,
            page_checksum_verification=True,
            coerce_int96_timestamp_unit="us",  # in nanoseconds, dates past 2262 wrap
        )
        reader = opening()
        yield opening() if learn_periods(reader.metadata.metadata) else reader


@contextmanager
def reading(name: str, kind: str = "Parquet") -> Iterator[None]:
    """Turn an error of Arrow or of the system into an FcmError that calls the file damaged."""
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise FcmError(
            f"{name} is truncated, damaged or encrypted, and cannot be read as {kind}: {error}"
        ) from error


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
