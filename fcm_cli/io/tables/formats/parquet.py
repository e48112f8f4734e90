"""Parquet: one file, or a folder of parts."""

import copy
import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import IO
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from fcm_cli.core.errors import FcmError
from fcm_cli.io.tables.source import numbered, plain_type

READ_CELLS = 1 << 19
UNNAMED_INDEX = "__index_level_0__"  # as pandas calls it when it does store it


@dataclass(frozen=True)
class Piece:
    """A row group, with the columns that its file holds only by implication."""

    file: Path | IO[bytes]
    group: int
    first_row: int  # in the whole table, from 0
    n_rows: int
    constants: dict[str, str]  # from folders named key=value
    counters: dict[str, range]  # pandas' range index


class ParquetParts:
    unit = "row"
    delimiter = ","

    def __init__(self, name: str, source: Path | IO[bytes]) -> None:
        self.name = name
        self.pieces: list[Piece] = []
        self.n_rows = 0
        self._index_only_counts = True
        files = _parts(source) if isinstance(source, Path) else [source]
        if not files:
            raise FcmError(f"{name} is a folder with no .parquet files in it.")
        schemas = [self._add(file, source) for file in files]
        if self._index_only_counts:
            schemas = [pa.schema(f for f in each if f.name != UNNAMED_INDEX) for each in schemas]
        for file, schema in zip(files, schemas, strict=True):
            if odd := set(schema.names) ^ set(schemas[0].names):
                raise FcmError(f"{file} and {files[0]} differ in column '{min(odd)}'.")
        with _reading(name):
            same = all(schema == schemas[0] for schema in schemas)
            self.schema = (
                schemas[0] if same else pa.unify_schemas(schemas, promote_options="permissive")
            )
        self.names, self.types = self.schema.names, self.schema.types

    def _add(self, file: Path | IO[bytes], root: Path | IO[bytes]) -> pa.Schema:
        with _open(self.name, file) as reader:
            schema, metadata = reader.schema_arrow, reader.metadata
        indices = (schema.pandas_metadata or {}).get("index_columns", [])
        counters = {
            str(index["name"] or UNNAMED_INDEX): range(index["start"], index["stop"], index["step"])
            for index in indices
            if isinstance(index, dict)
        }
        counters = {
            name: counter
            for name, counter in counters.items()
            if name not in schema.names and len(counter) == metadata.num_rows
        }
        plain = (range(metadata.num_rows), range(self.n_rows, self.n_rows + metadata.num_rows))
        if UNNAMED_INDEX in schema.names or counters.get(UNNAMED_INDEX, plain[0]) not in plain:
            self._index_only_counts = False
        constants = {}
        if isinstance(file, Path) and isinstance(root, Path):
            pairs = (unquote(part).partition("=") for part in file.relative_to(root).parts[:-1])
            constants = {
                key: value for key, mark, value in pairs if mark and key not in schema.names
            }
        stored = (index for index in indices if isinstance(index, str))
        self.index_columns: tuple[str, ...] = (*counters, *stored, *constants)

        start = 0
        for group in range(metadata.num_row_groups):
            n_rows = metadata.row_group(group).num_rows
            own = {name: counter[start : start + n_rows] for name, counter in counters.items()}
            self.pieces.append(Piece(file, group, self.n_rows, n_rows, constants, own))
            start += n_rows
            self.n_rows += n_rows
        return pa.schema(
            [pa.field(name, pa.int64()) for name in counters]
            + [pa.field(field.name, plain_type(field.type)) for field in schema]
            + [pa.field(name, pa.string()) for name in constants]
        )

    def narrowed(self, pieces: list[Piece]) -> "ParquetParts":
        """The same table with only some of its pieces, for a worker to read."""
        part = copy.copy(self)
        part.pieces = pieces
        return part

    def tables(self) -> Iterator[pa.Table]:
        for file, pieces in groupby(self.pieces, lambda piece: piece.file):
            with _open(self.name, file) as reader:
                for piece in pieces:
                    yield from self._read(reader, piece)

    def _read(self, reader: pq.ParquetFile, piece: Piece) -> Iterator[pa.Table]:
        group = reader.metadata.row_group(piece.group)
        cells = sum(group.column(index).num_values for index in range(group.num_columns))
        batch_rows = max(1, READ_CELLS * piece.n_rows // max(1, cells))
        start = 0
        for batch in reader.iter_batches(batch_rows, [piece.group], use_threads=False):
            rows = np.arange(start, start + len(batch))
            columns = dict(zip(batch.schema.names, batch.columns, strict=True))
            columns |= {
                name: pa.repeat(value, len(rows)) for name, value in piece.constants.items()
            }
            columns |= {
                name: pa.array(c.start + c.step * rows) for name, c in piece.counters.items()
            }
            arrays = [columns[field.name].cast(field.type) for field in self.schema]
            yield numbered(arrays, piece.first_row + rows + 1)
            start += len(batch)


def _parts(folder: Path) -> list[Path]:
    """The data files, with part-2 before part-10. Writers mark their other files by . or _."""

    def by_number(path: Path) -> list[str | int]:
        return [int(s) if i % 2 else s for i, s in enumerate(re.split(r"(\d+)", str(path)))]

    def is_part(path: Path) -> bool:
        hidden = any(part.startswith((".", "_")) for part in path.relative_to(folder).parts)
        return (
            not hidden
            and path.is_file()
            and path.suffix.lower() in (".parquet", ".parq", ".pq", "")
        )

    return sorted(filter(is_part, folder.rglob("*")), key=by_number)


@contextmanager
def _open(name: str, file: Path | IO[bytes]) -> Iterator[pq.ParquetFile]:
    name = str(file) if isinstance(file, Path) else name
    with file.open("rb") if isinstance(file, Path) else nullcontext(file) as stream, _reading(name):
        # Without pre-buffering, and with a buffer, memory does not grow with the row group.
        yield pq.ParquetFile(stream, pre_buffer=False, buffer_size=1 << 16)


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise FcmError(f"{name} is truncated or cannot be read as Parquet: {error}") from error
