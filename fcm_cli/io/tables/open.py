"""Opening a file of any kind as a table."""

import csv
import io
import shutil
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import IO

import pyarrow as pa

from fcm_cli.core.data.names import unnamed
from fcm_cli.core.errors import FcmError, listed
from fcm_cli.core.limits import MAX_COLUMNS, MAX_TRANSPOSED_CELLS, MAX_WORKBOOK_BYTES
from fcm_cli.core.settings import ReadSettings
from fcm_cli.io.tables.formats.arff import arff_rows, is_arff
from fcm_cli.io.tables.formats.feather import Feather
from fcm_cli.io.tables.formats.frame import Frame
from fcm_cli.io.tables.formats.parquet import ParquetParts
from fcm_cli.io.tables.formats.signatures import PEEK_BYTES, kind_of, not_a_table
from fcm_cli.io.tables.formats.streams import STDIN, display_name, open_data, scratch_file
from fcm_cli.io.tables.formats.workbook import sheet_rows
from fcm_cli.io.tables.source import Source
from fcm_cli.io.tables.table import Table
from fcm_cli.io.tables.text.chunks import lines_of, read_chunks
from fcm_cli.io.tables.text.delimited import DelimitedText


@contextmanager
def open_table(data: str | Frame, asked: ReadSettings, reread: bool = False) -> Iterator[Table]:
    """A path, `-` for stdin, or a frame. To `reread` a pipe, it is copied first."""
    with ExitStack() as stack:
        if isinstance(data, Frame):
            if asked.skip_rows or asked.skip_footer or asked.sheet:
                advice = "`skip_rows`, `skip_footer` and `sheet` are for files."
                raise FcmError(f"{data.name} is in memory.", advice)
            table = Table(data, asked)
        elif data != STDIN and Path(data).is_dir():
            _refuse_settings(data, "Parquet", asked)
            table = Table(ParquetParts(data, Path(data).absolute(), asked.skip_footer or 0), asked)
        else:
            stream, kind = stack.enter_context(open_data(data, reread))
            table = table_from(display_name(data), stream, kind, asked)
        yield _transposed(table) if asked.transpose else table


def table_from(name: str, stream: IO[bytes], kind: str, asked: ReadSettings) -> Table:
    """The table in an open stream, whose `kind` is as `kind_of` tells it. A zip is unpacked."""
    if kind == "zip":
        stream, kind = _unzipped(name, stream)
    source: Source
    if kind == "workbook":
        rows, choices = sheet_rows(name, stream, asked.sheet)
        source = _text_of(name, rows, asked, "row")
        source.choices[:0] = choices
    elif kind in ("parquet", "feather"):
        _refuse_settings(name, kind.title(), asked)
        source = (ParquetParts if kind == "parquet" else Feather)(
            name, stream, asked.skip_footer or 0
        )
    else:
        chunks = read_chunks(name, stream, kind, asked.encoding)
        first = next(chunks, "")
        chunks = chain([first], chunks) if first else chunks
        if is_arff(io.StringIO(first[: 1 << 18])):
            rows = arff_rows(name, chain.from_iterable(map(lines_of, chunks)))
            source = _text_of(name, rows, replace(asked, header=True, skip_rows=0), "line")
        else:
            source = DelimitedText(name, stream, kind, asked, chunks=chunks)
    return Table(source, asked)


def _refuse_settings(name: str, kind: str, asked: ReadSettings) -> None:
    if asked.skip_rows or asked.sheet:
        raise FcmError(f"{name} is {kind}.", "`skip_rows` and `sheet` are for text and workbooks.")


def _text_of(
    name: str, rows: Iterable[Sequence[object]], asked: ReadSettings, unit: str
) -> DelimitedText:
    with scratch_file() as file:
        text = io.TextIOWrapper(file, "utf-8", "surrogateescape", newline="")
        csv.writer(text).writerows(rows)
        text.detach()
    return DelimitedText(name, file, "text", replace(asked, delimiter=",", encoding="utf-8"), unit)


def _unzipped(name: str, stream: IO[bytes]) -> tuple[IO[bytes], str]:
    """A workbook as it is, or the one file of any other archive."""
    try:
        with zipfile.ZipFile(stream) as archive:
            files = [each for each in archive.infolist() if not each.is_dir()]
            names = [each.filename for each in files]
            if any(each.startswith("xl/") for each in names) or "content.xml" in names:
                if sum(each.file_size for each in files) > MAX_WORKBOOK_BYTES:
                    raise FcmError(f"{name} unpacks to over the limit of 2 GB. Save it as CSV.")
                stream.seek(0)
                return stream, "workbook"
            if "[Content_Types].xml" in names:
                raise not_a_table(name, "an Office document")
            names = [each for each in names if not Path(each).name.startswith(".")]
            if len(names) != 1:
                problem = f"{name} is a zip archive of {len(names)} files ({listed(names)})."
                raise FcmError(f"{problem} Unpack the table that you mean.")
            with archive.open(names[0]) as member, scratch_file() as file:
                shutil.copyfileobj(member, file)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        problem = f"{name} cannot be read as an Excel workbook or a zip archive ({error})."
        raise FcmError(f"{problem} Save the table again, or as CSV.") from error
    kind = kind_of(f"{names[0]} in {name}", file.read(PEEK_BYTES))
    file.seek(0)
    if kind == "zip" and not names[0].lower().endswith((".xlsx", ".xlsm", ".xlsb", ".ods")):
        raise not_a_table(name, "an archive inside an archive")
    return _unzipped(name, file) if kind == "zip" else (file, kind)


def _transposed(table: Table) -> Table:
    """The first column, if it is text, names the new columns, and the header names the rows."""
    parts, n_rows, names = [], 0, table.columns
    for batch in table.batches():
        n_rows += len(batch)
        if n_rows > MAX_COLUMNS or n_rows * len(names) > MAX_TRANSPOSED_CELLS:
            raise FcmError(
                f"{table.name} is past the limit for transposing: {MAX_COLUMNS:,} rows, "
                f"and {MAX_TRANSPOSED_CELLS:,} cells."
            )
        parts.append([column.cast(pa.string()) for column in batch.columns(names)])
    lines: Iterable[list[object]] = (
        [cell for part in parts for cell in part[index].to_pylist()] for index in range(len(names))
    )
    has_names, has_labels = not table.holds_numbers(names[0]), names != unnamed(len(names))
    if has_labels:
        labels = ["sample_id" if has_names else names[0], *names[1:]]
        lines = ([label, *line] for label, line in zip(labels, lines, strict=True))
    if not has_names:
        lines = chain([[*(["sample_id"] if has_labels else []), *unnamed(n_rows)]], lines)
    numbers = table.numbers
    asked = ReadSettings(
        decimal=numbers.decimal or None,
        thousands=numbers.thousands or None,
        header=True,
        skip_rows=0,
        skip_footer=None if table.asked.skip_footer is None else 0,
        na=table.asked.na,
    )
    turned = Table(_text_of(f"{table.name}, transposed", lines, asked, "line"), asked)
    turned.choices = table.choices
    return turned
