"""The files of a run folder, and telling them from a user's own."""

import json
import re
from contextlib import suppress
from pathlib import Path

from fcm_cli.core.errors import FcmError
from fcm_cli.io.images.sidecars import sidecar_names
from fcm_cli.io.results.areas import MAPS_FOLDER

MODEL, CENTERS, SAMPLE = "model.json", "centers.csv", "sample.csv"
SUMMARY, LOG = "summary.json", "log.jsonl"
MEMBERSHIPS = ("memberships.csv", "memberships.parquet", "memberships.jsonl")
NAMES = (MODEL, CENTERS, SAMPLE, SUMMARY, LOG, *MEMBERSHIPS)
PREVIEW, AREAS, ASSIGNMENT = "preview.npz", "areas.csv", "assignment.json"
# Users have files of such names too, so only those that a run lists are its own.
OF_IMAGES = re.compile(
    r"(labels|memberships(_\d+|_noise)?|bias_field)\.((png|tif)(\.aux\.xml)?|pgw|nii|nii\.gz|npy)"
    r"|preview\.npz|areas\.csv|assignment\.json"
)
INCOMPLETE = ".fcm-incomplete"


def _holds_run(folder: Path) -> bool:
    """Has a fit written into this folder, even one that was killed?"""

    def starts_with(name: str, signature: bytes) -> bool:
        with suppress(OSError), (folder / name).open("rb") as file:
            return signature in file.read(64)
        return False

    return (
        (folder / INCOMPLETE).exists()
        or starts_with(SUMMARY, b'"fcm-summary"')
        or (starts_with(MODEL, b'"fcm-model"') and (folder / LOG).exists())
    )


def own_maps(folder: Path) -> list[str]:
    """The files that a fit or `assign` has written of images, also if its job was killed."""
    listed: set[str] = set()
    for name, own in ((SUMMARY, PREVIEW), (ASSIGNMENT, ASSIGNMENT)):
        with suppress(OSError, ValueError, KeyError, TypeError):
            image = json.loads((folder / name).read_bytes())["image"]
            sidecars = (each for name in image["files"] for each in sidecar_names(name))
            listed |= {*image["files"], *sidecars, own, *([AREAS] if "areas" in image else [])}
    with suppress(OSError, ValueError):
        unfinished = (folder / INCOMPLETE).read_text("utf-8")
        listed |= {*unfinished.split("\n"), *unfinished.split()}  # version 3 has them on one line
    return [name for name in maps_in(folder) if name in listed]


def maps_in(folder: Path) -> list[str]:
    """The files that are named as the maps of a run are, whoever wrote them."""
    paths = [*folder.glob("*"), *folder.glob(f"{MAPS_FOLDER}/*/*")]
    return sorted(p.relative_to(folder).as_posix() for p in paths if OF_IMAGES.fullmatch(p.name))


def is_named_as_in_a_run(name: str) -> bool:
    """Could a fit into the same folder write a file of this name?"""
    return name in NAMES or bool(OF_IMAGES.fullmatch(name))


def is_in_run(model_path: Path) -> bool:
    """Is this file the model of a run, and not one that was saved by itself?"""
    return model_path.name == MODEL and _holds_run(model_path.parent)


def files_of(source: str) -> list[str | Path]:
    """What a MODEL or RUN argument stands for, so that no output replaces it."""
    folder = Path(source)
    return [folder / name for name in (*NAMES, *own_maps(folder))] if folder.is_dir() else [source]


def own_files(folder: Path, memberships: str = "") -> list[str]:
    """The files of the run in a folder, without its maps.

    A user may keep memberships in another format there, so those count only if a fit is about to
    write them, as `memberships`.
    """
    own = [name for name in NAMES if (folder / name).exists()] if _holds_run(folder) else []
    if not (folder / INCOMPLETE).exists():
        with suppress(OSError, ValueError, KeyError, TypeError):
            named = json.loads((folder / SUMMARY).read_bytes())["memberships"], memberships
            return [name for name in own if name not in MEMBERSHIPS or name in named]
    return own


def refuse_part_of_a_run(path: Path) -> None:
    """Only another fit may write to a file of a run."""
    real = path.resolve()
    if not is_named_as_in_a_run(real.name):
        return
    folder = real.parents[2] if real.parent.parent.name == MAPS_FOLDER else real.parent
    if real.name in own_files(real.parent) or any(
        real.relative_to(each).as_posix() in own_maps(each) for each in {real.parent, folder}
    ):
        raise FcmError(f"{path} is part of a run. Choose another name.")
