"""Two faults of an .xlsx sheet that calamine cannot be asked about, found in the sheet's XML."""

import posixpath
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import IO
from xml.etree import ElementTree

from fcm_cli.core.errors import FcmError

READ_BYTES = 1 << 22
MOST_CELLS_IF_SPARSE, SPARSE = 5_000_000, 20  # a grid takes 32 bytes a cell, filled or not

# A formula whose result is empty text has the type "str".
UNCOMPUTED = re.compile(
    rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f\b[^<]*(?:</f>)?(?:<v ?/>|<v></v>)?</c>'
)
FILLED_ROW = re.compile(rb'<c r="[A-Z]+(\d+)"[^>/]*>')
FILLED_COLUMN = re.compile(rb'<c r="([A-Z]{1,3})\d+"[^>/]*>')


def check_sheet(name: str, stream: IO[bytes], title: str) -> None:
    """Refuse formulas without values, and a stray cell that would make the grid vast."""
    from openpyxl.utils import column_index_from_string

    rows, columns = set[int](), set[bytes]()
    for text in _rows_of(stream, title):
        if b"<f" in text and (found := UNCOMPUTED.search(text)):
            raise FcmError(
                f"{name}: cell {found[1].decode()} of sheet '{title}' has a formula but no value. "
                "Open the workbook in Excel or LibreOffice, and save it, to compute its formulas."
            )
        rows.update(map(int, set(FILLED_ROW.findall(text))))
        columns.update(FILLED_COLUMN.findall(text))
    last = max(columns, key=lambda letters: (len(letters), letters), default=b"A").decode()
    n_cells = max(rows, default=0) * column_index_from_string(last)
    if n_cells > max(MOST_CELLS_IF_SPARSE, SPARSE * len(rows) * len(columns)):
        raise FcmError(
            f"{name}: sheet '{title}' reaches to cell {last}{max(rows)}, far past its "
            f"{len(rows):,} filled rows. Delete the rows and columns beyond the table."
        )


def _rows_of(stream: IO[bytes], title: str) -> Iterator[bytes]:
    """The XML in pieces of whole rows. Nothing for a workbook of another kind, or a damaged one."""
    errors = KeyError, zipfile.BadZipFile, zlib.error, ElementTree.ParseError
    with (
        suppress(*errors),
        zipfile.ZipFile(stream) as book,
        book.open(_path_of(book, title)) as sheet,
    ):
        rest = b""
        while piece := sheet.read(READ_BYTES):
            rows, _, rest = (rest + piece).rpartition(b"</row>")
            yield rows


def _path_of(archive: zipfile.ZipFile, title: str) -> str:
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).findall(".//{*}sheet")
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    ids = {s.get("name"): v for s in sheets for key, v in s.items() if key.endswith("}id")}
    target = {link.get("Id"): link.get("Target", "") for link in links}[ids[title]]
    return posixpath.join("/xl", target).lstrip("/")
