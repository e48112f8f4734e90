"""The Parquet files of a folder."""

import os
import re
from pathlib import Path

from fcm_cli.core.errors import FcmError

# These keep deleted and overwritten rows in their files, and say elsewhere which are live.
LAKES = {
    "_delta_log": "a Delta Lake table",
    "metadata/*.metadata.json*": "an Iceberg table",
    ".hoodie": "a Hudi table",
}


def parts_of(name: str, folder: Path) -> list[Path]:
    """The data files, with part-2 before part-10. Writers mark their other files by . or _."""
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
        files += [Path(root, each) for each in names if not each.startswith((".", "_"))]
    if not (parts := sorted(filter(_is_part, files), key=_by_number)):
        raise FcmError(f"{name} is a folder with no .parquet files in it.")
    return parts


def _refuse_lake(name: str, folder: Path) -> None:
    for marker, what in LAKES.items():
        if any(folder.glob(marker)):
            raise FcmError(
                f"{name} holds {what}, whose files include rows that were deleted. "
                "Export its live rows to Parquet with that format's own tools."
            )


def _is_part(path: Path) -> bool:
    if path.suffix.lower() in (".parquet", ".parq", ".pq", ""):
        return True
    with path.open("rb") as file:
        return file.read(5) == b"PAR1\x15"


def _by_number(path: Path) -> list[str | int]:
    return [int(s) if i % 2 else s for i, s in enumerate(re.split(r"(\d+)", str(path)))]


def _fail(error: OSError) -> None:
    raise error
