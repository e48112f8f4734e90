"""Opening a file of any kind as a table."""

import io
import os
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from fcm_cli.core.errors import FcmError, OptionError, listed
from fcm_cli.core.events import Choice
from fcm_cli.core.limits import MAX_WORKBOOK_BYTES
from fcm_cli.core.options import ReadOptions
from fcm_cli.io.formats.arff import WEIGHED_ROW, Arff, is_arff
from fcm_cli.io.formats.feather import Feather
from fcm_cli.io.formats.files import Files
from fcm_cli.io.formats.folders import PARQUET, files_among, is_parquet, told_of_tables
from fcm_cli.io.formats.frame import Frame, as_frame
from fcm_cli.io.formats.image_files import content_of, images_in, open_pixels
from fcm_cli.io.formats.json_lines import JsonLines, array_rows, is_json, is_json_arrays
from fcm_cli.io.formats.parquet import ParquetParts
from fcm_cli.io.formats.statistical import PROGRAMS, statistical_table
from fcm_cli.io.formats.streams import (
    PEEK_BYTES,
    STDIN,
    STREAMED,
    Stamp,
    display_name,
    kind_of,
    not_a_table,
    open_data,
    scratch_file,
)
from fcm_cli.io.formats.text.chunks import lines_of, read_chunks
from fcm_cli.io.formats.text.delimited import DelimitedText, text_of
from fcm_cli.io.formats.transpose import transposed_if_wanted
from fcm_cli.io.formats.workbook import Workbook
from fcm_cli.io.images.arrays import is_image, of_array
from fcm_cli.io.images.formats import IMAGE_KINDS
from fcm_cli.io.images.raster import Contents
from fcm_cli.io.tables.cells import NumberFormat
from fcm_cli.io.tables.source import Source
from fcm_cli.io.tables.table import Table

Input = str | tuple[str, ...] | Frame | NDArray[Any]

START_CHARS = 1 << 18  # that tell JSON and ARFF from other text


@contextmanager
def open_table(data: Input, options: ReadOptions, reread: bool = False) -> Iterator[Table]:
    """A frame, or files and folders; `-` is stdin. To `reread` a pipe, it is copied first."""
    with ExitStack() as stack:
        if isinstance(data, Frame | np.ndarray):
            yield _in_memory(data, "data", options, stack)
            return
        given = [data] if isinstance(data, str) else list(data)
        if len(given) == 1 and not _is_folder(given[0]):
            yield _of_one_file(given[0], options, reread, stack)
        else:
            yield _of_several_files(given, options, reread, stack)


def _is_folder(path: str) -> bool:
    return path != STDIN and Path(path).is_dir()


def _of_several_files(
    given: list[str], options: ReadOptions, reread: bool, stack: ExitStack
) -> Table:
    name, folders = listed(list(map(display_name, given)), 2), list(filter(_is_folder, given))
    paths, others = files_among(given, folders, options.image)
    if _is_an_image(paths[0]):
        layers = set(map(os.path.realpath, _layer_files(options)))  # which may lie in the folder
        paths = [path for path in paths if os.path.realpath(path) not in layers] or paths
        table = _of_images(name, paths, images_in(paths[0], options, stack), options, stack, True)
        if others:
            table.source.choices = [
                Choice("files", f"not read: {listed(others, 5)}", ""),
                *table.source.choices,
            ]
        table.files = [*paths, *_layer_files(options)]
        return table
    _refuse_image_options(given[0], options)
    source: Source
    if all(Path(p).suffix.lower() in PARQUET or is_parquet(Path(p)) for p in paths):
        _refuse_options(name, "Parquet", options)
        files, roots = ([Path(p).absolute() for p in each] for each in (paths, folders))
        source = ParquetParts(name, files, options.skip_footer or 0, roots)
    else:
        source = Files(name, paths, partial(_open_part, options, reread), stack)
    source.choices = [*told_of_tables(paths, others), *source.choices]
    table = Table(source, options)
    if isinstance(source, ParquetParts):  # other files are transposed one by one
        table = transposed_if_wanted(table)
    table.files = paths if all(map(os.path.isfile, paths)) else ()
    return table


def _of_one_file(path: str, options: ReadOptions, reread: bool, stack: ExitStack) -> Table:
    name, (stream, kind) = display_name(path), stack.enter_context(open_data(path, reread))
    if kind in IMAGE_KINDS:
        table = _in_memory(content_of(path, stream, kind, stack), path, options, stack)
    else:
        _refuse_image_options(name, options)
        table = transposed_if_wanted(table_from(name, stream, kind, options))
    table.files = [stream, *_layer_files(options)]
    return table


def _layer_files(options: ReadOptions) -> list[str]:
    layers = (*options.band, options.mask)
    return [each for each in layers if isinstance(each, str) and os.path.isfile(each)]


def _is_an_image(path: str) -> bool:
    """A pipe is not looked at, as that would consume its start."""
    if not os.path.isfile(path):
        return False
    with open_data(path, False) as (_, kind):
        return kind in IMAGE_KINDS


def _in_memory(
    data: Frame | Contents | NDArray[Any], path: str, options: ReadOptions, stack: ExitStack
) -> Table:
    """A frame, the images in a file, or an array that is one of the two."""
    name = display_name(path)
    if isinstance(data, np.ndarray):
        if is_image(data, options.image):
            data = {"": [of_array(name, data, None, options.image)]}
        else:
            data = _frame_of(name, data)
    if not isinstance(data, Frame):
        return _of_images(name, [path], data, options, stack, False)
    _refuse_options(data.name, "in memory", options)
    if options.skip_footer:
        raise FcmError(f"{data.name} is in memory.", "`skip_footer` is for tables in files.")
    _refuse_image_options(data.name, options)
    return transposed_if_wanted(Table(data, options))


def _of_images(
    name: str,
    paths: list[str],
    first: Contents,
    options: ReadOptions,
    stack: ExitStack,
    is_set: bool,
) -> Table:
    _refuse_options(name, "an image", options)
    if options.skip_footer or options.transpose:
        raise FcmError(f"{name} is an image.", "`skip_footer` or `transpose` is for tables.")
    pixels = open_pixels(name, paths, first, options, stack, is_set)
    return Table(pixels, replace(options, skip_footer=0))


def _frame_of(name: str, array: NDArray[Any]) -> Frame:
    try:
        return as_frame(name, array)
    except TypeError:
        raise FcmError(f"{name} holds {array.dtype} values, and numbers are needed.") from None


def _refuse_image_options(name: str, options: ReadOptions) -> None:
    if options.image or options.band or options.mask is not None:
        advice = "`mask` and `band` are for images, and `image` makes one of an array."
        raise OptionError(f"{name} is read as a table.", advice)


@contextmanager
def _open_part(options: ReadOptions, reread: bool, path: str, stamp: Stamp) -> Iterator[Table]:
    with open_data(path, reread, stamp) as (stream, kind):
        yield transposed_if_wanted(table_from(display_name(path), stream, kind, options))


def table_from(name: str, stream: IO[bytes], kind: str, options: ReadOptions) -> Table:
    """The table in an open stream, whose `kind` is as `kind_of` tells it. A zip is unpacked."""
    if kind == "zip":
        stream, kind = _unzipped(name, stream)
    if kind in IMAGE_KINDS:
        raise FcmError(f"{name} is an image or an array, and cannot be among tables or in a zip.")
    if kind == "workbook":
        return Table(Workbook(name, stream, options), options)
    if kind in STREAMED:
        return Table(_text_source(name, stream, kind, options), options)
    _refuse_options(name, PROGRAMS.get(kind, kind.title()), options)
    footer = options.skip_footer or 0
    if kind in PROGRAMS:
        return Table(statistical_table(name, stream, kind, options), options)
    if kind == "feather":
        return Table(Feather(name, stream, footer), options)
    return Table(ParquetParts(name, [stream], footer), options)


def _text_source(name: str, stream: IO[bytes], kind: str, options: ReadOptions) -> Source:
    chunks = read_chunks(name, stream, kind, options.encoding)
    first = next(chunks, "")
    chunks, start = chain([first], chunks) if first else chunks, first[:START_CHARS]
    if is_json(start):
        _refuse_options(name, "JSON lines", options)
        return JsonLines(name, chunks, options.encoding, options.skip_footer or 0)
    if is_json_arrays(start):
        return text_of(name, array_rows(name, chunks), replace(options, decimal="."))
    if not is_arff(io.StringIO(start)):
        return DelimitedText(name, stream, kind, options, chunks)
    arff = Arff(name, has_weights=bool(WEIGHED_ROW.search(first)))
    rows = arff.rows(chain.from_iterable(map(lines_of, chunks)))
    source = text_of(name, rows, replace(options, header=True, skip_rows=0, decimal="."))
    source.columns, source.numbers = list(map(arff.declared, source.columns)), NumberFormat()
    return source


def _refuse_options(name: str, kind: str, options: ReadOptions) -> None:
    if options.skip_rows or options.skip_under_header or options.sheet:
        advice = "`skip_rows`, `skip_under_header` and `sheet` are for text and workbooks."
        raise FcmError(f"{name} is {kind}.", advice)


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
