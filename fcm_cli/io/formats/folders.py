"""Which of the files in a folder are read."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from fcm_cli.core.errors import FcmError, counted, listed
from fcm_cli.core.events import Choice, WarningEvent
from fcm_cli.io.formats.streams import identity_of, open_bytes, unreadable
from fcm_cli.io.images.sidecars import has_envi_header, sidecars_of

# These keep deleted and overwritten rows in their files, and say elsewhere which are live.
LAKES = {
    "_delta_log": "a Delta Lake table",
    "metadata/*.metadata.json*": "an Iceberg table",
    ".hoodie": "a Hudi table",
}
PARQUET = (".parquet", ".parq", ".pq")
_COMPRESSED = r"(\.(gz|zst|bz2|xz|zip))?"
TABLE = re.compile(
    r"(?i).*\.(csv|tsv|jsonl|ndjson|xls[xmb]?|ods|feather|arrow|arff|dta|sas7bdat|xpt|z?sav)"
    + _COMPRESSED
)
# Beside other tables, such a file is more likely to hold notes on them.
MAYBE_A_TABLE = re.compile(rf"(?i).*\.(txt|dat|data|tab|json){_COMPRESSED}")
IMAGE_FILE = re.compile(r"(?i).*\.(png|jpe?g|tiff?|jp2|j2k|nii|nii\.gz|npy|nc4?|asc)")


def files_among(
    given: list[str], folders: list[str], as_images: bool
) -> tuple[list[str], list[str]]:
    """Each folder replaced by its tables or its images, and the files that are not read."""
    paths: list[str] = []
    others: list[str] = []
    for path in given:
        if path in folders:
            parts, rest = parts_of(path, Path(path), as_images)
            paths += map(str, parts)
            others += map(str, rest)
        else:
            paths.append(path)
    if len(empty := set(filter(_is_empty, paths))) < len(set(paths)):
        others += [f"{path} (empty)" for path in paths if path in empty]
        paths = [path for path in paths if path not in empty]
    return paths, others


def told_of_tables(paths: list[str], others: list[str]) -> Iterator[Choice | WarningEvent]:
    """Which files are read as one table, and which are not."""
    if others or len(paths) > 1:
        unread = f"; not read: {listed(others, 5)}" if others else ""
        yield Choice("files", f"{len(paths):,}, as one table{unread}", "", paths)
    if likely := list(filter(MAYBE_A_TABLE.fullmatch, others)):
        problem = f"Not read, though it may hold rows: {listed(likely, 5)}."
        yield WarningEvent(problem, "To read it, name the files and not their folder.")


def _is_empty(path: str) -> bool:
    """As the JSON lines of an hour without events are."""
    return (
        path.endswith((".jsonl", ".ndjson")) and os.path.isfile(path) and not os.path.getsize(path)
    )


def parts_of(name: str, folder: Path, as_images: bool) -> tuple[list[Path], list[Path]]:
    """The tables or the images, with part-2 before part-10, and the other files.

    Programs mark files of their own by a leading ., _ or ~$, and those are in neither list.
    """
    inner = folder
    while inner.name == "data" or "=" in inner.name:  # perhaps a part of such a table
        inner = inner.parent
        _refuse_lake(name, inner)
    files, seen = list[Path](), set[str]()
    for root, folders, names in os.walk(folder, onerror=_fail, followlinks=True):
        if (real := os.path.realpath(root)) in seen:
            folders.clear()  # a second link to one folder would repeat its rows
            continue
        if seen and _holds_results({*names, *folders}):
            folders.clear()
            continue
        seen.add(real)
        _refuse_lake(name, Path(root))
        folders[:] = sorted(each for each in folders if not each.startswith((".", "_")))
        files += [Path(root, each) for each in names if not each.startswith((".", "_", "~$"))]
    parts = _to_read(name, files, as_images)
    in_order = sorted(parts, key=lambda each: (each.is_symlink(), _by_number(each)))
    once = {_identity(each): each for each in reversed(in_order)}.values()
    beside = {each for part in once if _is_image(part) for each in sidecars_of(part)}
    return sorted(once, key=_by_number), sorted(set(files) - set(once) - beside)


def _holds_results(names: set[str]) -> bool:
    return {"model.json", "summary.json"} <= names or {"assignment.json", "areas.csv"} <= names


def _is_image(path: Path) -> bool:
    return bool(IMAGE_FILE.fullmatch(path.name)) or has_envi_header(str(path))


def _to_read(name: str, files: list[Path], as_images: bool) -> set[Path]:
    """A few pictures beside tables are plots. A table beside many images could be either."""
    images = set(filter(_is_image, files))
    tables = {each for each in files if TABLE.fullmatch(each.name)}
    tables |= {each for each in files if each.suffix.lower() in PARQUET or is_parquet(each)}
    if images and (as_images or not tables):
        return images
    if len(images) > len(tables):
        found = f"{counted(len(images), 'image')} and {counted(len(tables), 'table')}"
        advice = "To read the images, pass `image`. To read tables, name their files."
        raise FcmError(f"{name} holds {found}.", advice)
    # Some writers give parts no extension. Beside other tables, such a file is likely a README.
    if not any(TABLE.fullmatch(each.name) for each in tables):
        tables |= {each for each in files if not each.suffix}
    tables = tables or {each for each in files if MAYBE_A_TABLE.fullmatch(each.name)}
    if not tables:
        raise FcmError(
            f"{name} is a folder with no table in it, such as a .csv file, and no image."
        )
    return tables


def _identity(path: Path) -> object:
    try:
        return identity_of(path)
    except OSError as error:
        raise unreadable(str(path), error) from error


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
