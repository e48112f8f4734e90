"""The tables in a folder."""

import os
import re
from pathlib import Path

from fcm_cli.core.errors import FcmError
from fcm_cli.io.formats.streams import open_bytes

# These keep deleted and overwritten rows in their files, and say elsewhere which are live.
LAKES = {
    "_delta_log": "a Delta Lake table",
    "metadata/*.metadata.json*": "an Iceberg table",
    ".hoodie": "a Hudi table",
}
PARQUET = (".parquet", ".parq", ".pq")
_COMPRESSED = r"(\.(gz|zst|bz2|xz|zip))?"
TABLE = re.compile(
    rf"(?i).*\.(csv|tsv|jsonl|ndjson|xls[xmb]?|ods|feather|arrow|arff|dta|sas7bdat|xpt){_COMPRESSED}"
)
# Beside other tables, such a file is more likely to hold notes on them.
MAYBE_A_TABLE = re.compile(rf"(?i).*\.(txt|dat|data|tab|json){_COMPRESSED}")


def parts_of(name: str, folder: Path) -> tuple[list[Path], list[Path]]:
    """The tables, with part-2 before part-10, and the other files.

    Programs mark files of their own by a leading ., _ or ~$, and those are in neither list.
    """
    inner = folder
    while inner.name == "data" or "=" in inner.name:  # perhaps a part of such a table
        inner = inner.parent
        _refuse_lake(name, inner)
    files, seen = [], set()
    for root, folders, names in os.walk(folder, onerror=_fail, followlinks=True):
        if (real := os.path.realpath(root)) in seen:
            folders.clear()  # a second link to one folder would repeat its rows
            continue
        seen.add(real)
        _refuse_lake(name, Path(root))
        folders[:] = sorted(each for each in folders if not each.startswith((".", "_")))
        files += [Path(root, each) for each in names if not each.startswith((".", "_", "~$"))]
    named = {each for each in files if TABLE.fullmatch(each.name)}
    # Some writers give parts no extension. Beside other tables, such a file is likely a README.
    endings = PARQUET if named else (*PARQUET, "")
    parts = named | {each for each in files if each.suffix.lower() in endings or is_parquet(each)}
    parts = parts or {each for each in files if MAYBE_A_TABLE.fullmatch(each.name)}
    if not parts:
        raise FcmError(f"{name} is a folder with no table in it, such as a .csv or .parquet file.")
    return sorted(parts, key=_by_number), sorted(set(files) - parts)


def _refuse_lake(name: str, folder: Path) -> None:
    for marker, what in LAKES.items():
        if any(folder.glob(marker)):
            raise FcmError(
                f"{name} holds {what}, whose files include rows that were deleted. "
                "Export its live rows to Parquet with that format's own tools."
            )


def is_parquet(path: Path) -> bool:
    """Do its first bytes mark it as Parquet? A pipe is not read, as that would consume them."""
    if not path.is_file():
        return False
    with open_bytes(str(path)) as file:
        return file.read(5) == b"PAR1\x15"


def _by_number(path: Path) -> list[str | int]:
    return [int(s) if i % 2 else s for i, s in enumerate(re.split(r"(\d+)", str(path)))]


def _fail(error: OSError) -> None:
    raise error
