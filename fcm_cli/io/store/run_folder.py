"""The run folder: replaced as a whole, and read only when it is whole."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from fcm_cli.core.clustering.model import Model
from fcm_cli.core.errors import FcmError
from fcm_cli.core.fields import Fields
from fcm_cli.io.formats.streams import read_bytes
from fcm_cli.io.images.sidecars import sidecar_names
from fcm_cli.io.results.areas import ImageFigures
from fcm_cli.io.results.centers import centers_csv
from fcm_cli.io.results.maps import Legend
from fcm_cli.io.results.write import csv_bytes
from fcm_cli.io.store.destinations import checked_output
from fcm_cli.io.store.json_file import to_json
from fcm_cli.io.store.locks import is_locked, locked, patiently
from fcm_cli.io.store.map_files import rename_maps
from fcm_cli.io.store.model_file import dump_model, parse_model
from fcm_cli.io.store.run_files import (
    AREAS,
    CENTERS,
    INCOMPLETE,
    MEMBERSHIPS,
    MODEL,
    NAMES,
    SAMPLE,
    SUMMARY,
    is_in_run,
    maps_in,
    own_files,
    own_maps,
)
from fcm_cli.io.store.staging import (
    KeepEarlierFile,
    check_replaceable,
    durable,
    is_being_staged,
    keep_private,
    move_into_place,
    protect,
    signals_deferred,
    stage_in,
    writing,
)


@contextmanager
def new_run(folder: Path, memberships: str | None, inputs: Sequence[str | Path]) -> Iterator[Path]:
    """Check the folder and yield a staging folder, which becomes the run if the block succeeds.

    Without `memberships` it gets only maps, as from `assign`.
    """
    protect(inputs, *(folder / name for name in (*NAMES, *own_maps(folder))))
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    try:
        with writing(folder):
            if folder.exists() and not folder.is_dir():
                raise FcmError(f"{folder} is a file.", "`out` needs a folder for the run.")
            folder.mkdir(parents=True, exist_ok=True)
            with locked(folder, shared=True):
                earlier = _earlier_files(folder, memberships)
            if not is_locked(folder):  # a job that reads it will close its files by the end
                check_replaceable(folder / name for name in earlier)
            with stage_in(folder, "run") as stage, suppress(KeepEarlierFile):
                yield stage
                of_rows = (stage / name for name in (SAMPLE, *MEMBERSHIPS, *maps_in(stage)))
                keep_private(filter(Path.exists, of_rows), inputs)
                with locked(folder), signals_deferred():
                    _commit(stage, folder, _earlier_files(folder, memberships))
    finally:
        for path in made:
            with suppress(OSError):
                path.rmdir()  # only if the run failed and left it empty


def write_files(stage: Path, files: Mapping[str, bytes]) -> None:
    """Write files into a staging folder, and flush them to the disk."""
    for name, content in files.items():
        with durable(stage / name) as file:
            file.write(content)


def model_files(model: Model, image: ImageFigures | None) -> dict[str, bytes]:
    """The files of a run that hold the clusters' names, other than its summary and its maps."""
    return {MODEL: dump_model(model), CENTERS: centers_csv(model), **areas_file(model, image)}


def areas_file(model: Model, image: ImageFigures | None) -> dict[str, bytes]:
    """areas.csv, if there are any."""
    return (
        {AREAS: csv_bytes(image.table(Legend.from_model(model)))} if image and image.areas else {}
    )


def _earlier_files(folder: Path, memberships: str | None) -> list[str]:
    """The earlier run's files. Refuses if one of the new names is taken by anything else."""
    if memberships is None:
        if is_in_run(folder / MODEL) and (folder / MODEL).exists():
            raise FcmError(
                f"{folder} holds a run, whose maps would be lost.", "Choose another `out`."
            )
        return []
    own = own_files(folder, memberships)
    for name in NAMES:
        is_written = name == memberships or name not in MEMBERSHIPS
        if is_written and name not in own and (folder / name).exists():
            raise _not_replaced(folder, name)
    return own


def refuse_foreign_maps(folder: Path, names: Collection[str]) -> None:
    """Refuse if a file that is not part of the run has one of these names."""
    # Each name is tried, since to Windows and macOS `Labels.png` is `labels.png` too.
    maps = {name for name in names if name not in NAMES and (folder / name).exists()}
    if foreign := maps.difference(own_maps(folder)):
        raise _not_replaced(folder, min(foreign))


def _not_replaced(folder: Path, name: str) -> FcmError:
    return FcmError(
        f"{folder} holds a {name} that is not part of a run, and it will not be replaced.",
        "Move it, or choose another `out`.",
    )


def _commit(stage: Path, folder: Path, earlier: list[str]) -> None:
    staged = [*(name for name in NAMES if (stage / name).exists()), *maps_in(stage)]
    refuse_foreign_maps(folder, staged)
    earlier = [*earlier, *own_maps(folder)]
    check_replaceable(folder / name for name in earlier)
    (folder / INCOMPLETE).write_text("\n".join([*earlier, *staged]), "utf-8")
    for index, name in enumerate(earlier):
        if name not in staged or (folder / name).is_dir() or (stage / name).is_dir():
            move_into_place(folder / name, stage / f"earlier-{index}")
    for name in staged:
        move_into_place(stage / name, folder / name)
    for emptied in sorted(
        {each for name in earlier for each in Path(name).parents[:-1]}, reverse=True
    ):
        with suppress(OSError):
            (folder / emptied).rmdir()  # unless it holds new maps, or a user's files
    patiently((folder / INCOMPLETE).unlink)


@contextmanager
def whole_run(folder: Path, to_write: bool = False) -> Iterator[None]:
    """Hold off writers while the run's files are read."""
    if not folder.is_dir():
        raise FcmError(
            f"{folder} is not a run folder.", "Make one with `fcm fit DATA `k` K `out` RUN`."
        )
    with locked(folder, shared=not to_write):
        if (folder / INCOMPLETE).exists():
            raise FcmError(f"{folder} is incomplete: a job was killed while writing it. Fit again.")
        if to_write and is_being_staged(folder, "run"):
            raise FcmError(
                f"A fit is about to replace {folder}, and this change would be lost. "
                "Try again when it has finished."
            )
        if not (folder / MODEL).exists():
            raise FcmError(f"{folder} is not a run folder, or is incomplete: it has no {MODEL}.")
        yield


def name_clusters(path: Path, given: Mapping[int, str]) -> Model:
    """Rename clusters in a run folder or a model file. All else in the files stays as it is."""
    model_path = path.resolve() if path.is_file() else path / MODEL
    folder, is_run = model_path.parent, not path.is_file() or is_in_run(model_path)
    lock = whole_run(folder, to_write=bool(given)) if is_run else locked(folder, shared=not given)
    with lock, writing(path):
        stored = read_bytes(str(model_path))
        model = parse_model(str(model_path), stored).renamed(given)
        if not given:
            return model
        names, files, image = {"names": model.names or None}, {}, None
        if is_run:
            files[CENTERS] = centers_csv(model)
        if is_run and (folder / SUMMARY).exists():
            summary = Fields.parse(str(folder / SUMMARY), (folder / SUMMARY).read_bytes())
            image = (
                ImageFigures.parse(summary.part("image"), model.k) if summary.has("image") else None
            )
            files |= {SUMMARY: to_json(summary.content | names), **areas_file(model, image)}
        content = json.loads(stored) | names
        if "namings" in content:
            content["namings"] = model.namings
        files[model_path.name] = to_json(content)  # last, as it is what counts
        with stage_in(folder) as stage:
            write_files(stage, files)
            if image:
                rename_maps(folder, stage, image, Legend.from_model(model))
            with signals_deferred():
                _replace_files(stage, folder, [*dict.fromkeys([*maps_in(stage), *files])])
    return model


def _replace_files(stage: Path, folder: Path, names: Sequence[str]) -> None:
    """In this order. A map's sidecar goes if it has no new one."""
    check_replaceable(folder / name for name in names)
    for name in names:
        move_into_place(stage / name, folder / name)
    labels = (name for name in names if Path(name).stem == "labels")
    for sidecar in {each for name in labels for each in sidecar_names(name)} - set(names):
        (folder / sidecar).unlink(missing_ok=True)


def save_model(model: Model, path: Path) -> None:
    """Write a model by itself."""
    with checked_output(path, "model") as file:
        file.write(dump_model(model))
