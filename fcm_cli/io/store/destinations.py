"""Which files an output may be written to: none that is named as, or holds, another format."""

import codecs
import gzip
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import product
from pathlib import Path
from typing import IO

from fcm_cli.core.errors import FcmError
from fcm_cli.io.formats.streams import PEEK_BYTES, looks_like_text, signed_kind, unread_kind
from fcm_cli.io.store.run_files import refuse_part_of_a_run
from fcm_cli.io.store.staging import is_appended_to, output, protect, writing

# What each output is, in the words of `_content_of`, and the endings that go with it.
OUTPUTS = {
    "csv": ("plain text", (".csv",)),
    "tsv": ("plain text", (".tsv", ".tab")),
    "jsonl": ("JSON lines", (".jsonl", ".ndjson")),
    "csv.gz": ("plain text in gzip", (".csv.gz",)),
    "tsv.gz": ("plain text in gzip", (".tsv.gz",)),
    "jsonl.gz": ("JSON lines in gzip", (".jsonl.gz", ".ndjson.gz")),
    "parquet": ("a Parquet file", (".parquet", ".pq", ".parq")),
    "xlsx": ("a workbook of results", (".xlsx",)),
    "html": ("a web page", (".html", ".htm")),
    "png": ("a PNG picture", (".png",)),
    "tif": ("a TIFF image", (".tif", ".tiff")),
    "nii": ("a NIfTI volume", (".nii",)),
    "nii.gz": ("a NIfTI volume in gzip", (".nii.gz",)),
    "npy": ("a NumPy array", (".npy",)),
    "svg": ("an SVG picture", (".svg",)),
    "model": ("a cluster model", (".json",)),
    "rules": ("a rules model", (".json",)),
    "assignment": ("an assignment's summary", (".json",)),
    "log": ("a log", (".jsonl", ".ndjson", ".json")),
}
TABLES = ("csv", "tsv", "jsonl", "csv.gz", "tsv.gz", "jsonl.gz", "parquet", "xlsx")
MAPS = ("png", "tif", "nii", "nii.gz", "npy")
PICTURES = (".jpg", ".jpeg", ".gif", ".webp", ".bmp")
# An ending that is not listed, such as .txt, .out or a date, names no format and suits any output.
OTHER_ENDINGS = re.compile(
    r"\.(gz|tgz|zst|zstd|bz2|xz|lz4|zip|7z|rar|tar|psv|arff|xls[bm]?|ods|numbers|"
    r"feather|arrows?|ipc|orc|avro|db3?|sqlite3?|duckdb|ddb|mdb|accdb|dbf|gpkg|shp|sql|"
    r"dta|sav|zsav|sas7bdat|xpt|rds|rda|rdata|mat|h5|hdf5?|h5ad|nc|npz|pkl|pickle|joblib|"
    r"xml|ya?ml|toml|geojson|md|tex|rtf|pdf|docx?|pptx?|odt|jpe?g|gif|webp|bmp|"
    r"py|ipynb|r|sh)"
)
# The parts of a workbook that fcm wrote, all dated 1980. Other programs add parts, or date them.
OWN_PARTS = {
    "xl/workbook.xml",
    "xl/_rels/workbook.xml.rels",
    "xl/worksheets/sheet1.xml",
    "xl/styles.xml",
    "xl/theme/theme1.xml",
}
LOG_TAIL_BYTES = 1 << 20
_CONTENTS = {
    rb"PAR1[\0-\x1f]": "a Parquet file",
    rb'\{\s*"format": "fcm-model"': "a cluster model",
    rb'\{\s*"format": "fcm-rules"': "a rules model",
    rb'\{\s*"format": "fcm-assignment"': "an assignment's summary",
    rb'\{"event": "start"': "a log",
    rb'\{"[^\n]*(\}\r?\n|$)': "JSON lines",
    rb'\s*(\{\s*["}]|\[\s*[\[{"\]]|\[[-\d.,\s]+\]?\s*$)': "a JSON file",
    rb"(?is)\s*<(\?xml.*)?(svg|!doctype svg)": "an SVG picture",
    rb"(?i)\s*<(!doctype html|html)": "a web page",
    rb"\s*<\?xml": "an XML file",
    rb"#!/": "a script",
    rb"\xff\xfe|\xfe\xff": "plain text",  # UTF-16
}


def table_format(path: Path, forms: Sequence[str] = TABLES) -> str:
    """The one of these formats that a name asks for, or else CSV."""
    return next((form for form in forms if path.name.lower().endswith(OUTPUTS[form][1])), "csv")


def check_destination(path: Path, form: str) -> None:
    """Refuse a name that promises another format, a file that holds one, and a file of a run."""
    with writing(path):
        refuse_part_of_a_run(path)
        found = _content_of(path)
    wanted, own = OUTPUTS[form]
    suffix = path.suffix.lower()
    names_a_format = OTHER_ENDINGS.fullmatch(suffix) or any(
        suffix in each for _, each in OUTPUTS.values()
    )
    if names_a_format and not path.name.lower().endswith(own):
        endings = ".csv, .tsv, .jsonl, .csv.gz, .parquet or .xlsx" if form == "csv" else own[0]
        problem = f"Cannot write {suffix} files here. End the name in {endings}."
        if form == "csv" and suffix in PICTURES:
            problem += " A map is .png, .tif, .nii.gz or .npy."
        raise FcmError(problem)
    if form == "log" and found in ("plain text", "JSON lines"):
        if not _is_shared_log(path):
            advice = "Choose another name. A log that other programs share must end in .log."
            raise FcmError(f"{path} may hold data, and fcm will not append a log to it.", advice)
    elif found not in (None, wanted):
        raise FcmError(
            f"{path} is {found}, and fcm will not write over it. Delete it, or choose another name."
        )


def _is_shared_log(path: Path) -> bool:
    """Such as cron's: it is named as a log, or fcm has lately written to it."""
    with writing(path), path.open("rb") as file:
        file.seek(max(path.stat().st_size - LOG_TAIL_BYTES, 0))
        return path.suffix.lower() == ".log" or b'{"event": "end", "status": ' in file.read()


def _content_of(path: Path) -> str | None:
    """What a file holds, in words. None if nothing can be lost: no file, empty, or a pipe."""
    if is_appended_to(path) or not path.is_file() or not path.stat().st_size:
        return None
    with path.open("rb") as file:
        start = file.read(PEEK_BYTES)
    if start.startswith(b"PK\x03\x04") and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            return _described_archive(archive)
    if start.startswith(b"\x1f\x8b"):
        with suppress(gzip.BadGzipFile, EOFError, zlib.error), gzip.open(path) as packed:
            return f"{_described(packed.read(PEEK_BYTES))} in gzip"
    return _described(start)


def _described_archive(archive: zipfile.ZipFile) -> str:
    parts = [part for part in archive.infolist() if part.filename.startswith("xl/")]
    if {(part.filename, part.date_time[0]) for part in parts} == set(product(OWN_PARTS, [1980])):
        return OUTPUTS["xlsx"][0]
    return "a workbook that another program has saved" if parts else "a zip archive"


def _described(start: bytes) -> str:
    for signature, what in _CONTENTS.items():
        if re.match(signature, start.removeprefix(codecs.BOM_UTF8)):
            return what
    if looks_like_text(start):
        return "plain text"
    if (kind := signed_kind(start)) in MAPS:
        return OUTPUTS[kind][0]
    return "a JPEG picture" if kind == "jpeg" else unread_kind(start) or "a binary file"


@contextmanager
def checked_output(
    path: Path, form: str, inputs: Iterable[str | Path] = (), rows_from: Iterable[str | Path] = ()
) -> Iterator[IO[bytes]]:
    """As `output`, unless the file is an input, is part of a run, or is of another kind."""
    protect(inputs, path)
    check_destination(path, form)
    with output(path, rows_from) as file:
        yield file


def holds(path: Path, form: str) -> bool:
    """Does the file hold this kind of output, a key of `OUTPUTS`? Its first bytes decide."""
    return _content_of(path) == OUTPUTS[form][0]
