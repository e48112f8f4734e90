"""The image formats by name. Each library is imported only when a file needs it."""

from contextlib import AbstractContextManager, ExitStack
from importlib import import_module
from pathlib import Path
from typing import IO, Any

from numpy.typing import NDArray

from fcm_cli.core.errors import FcmError
from fcm_cli.io.images.raster import Contents, Map, WriteLines, needing_the_extra

# Each kind of file, and the module that reads it.
IMAGE_KINDS = {
    "png": "pictures",
    "jpeg": "pictures",
    "tif": "tiff",
    **dict.fromkeys(("jp2", "envi", "netcdf", "asc"), "gdal"),
    "nii": "nifti",
    "nii.gz": "nifti",
    "npy": "arrays",
}


def _module(kind: str) -> Any:
    with needing_the_extra(f"A .{kind} file"):
        return import_module(f"fcm_cli.io.images.{IMAGE_KINDS[kind]}")


def open_rasters(name: str, source: Path | IO[bytes], kind: str, stack: ExitStack) -> Contents:
    """The images in a file, which stays open as long as the `stack`."""
    contents: Contents = _module(kind).open_file(name, source, kind, stack)
    return contents


def map_writer(file: IO[bytes], form: str, content: Map) -> AbstractContextManager[WriteLines]:
    """Takes the map's lines in order, and finishes the file at its exit."""
    grid = content.grid
    if len(grid.shape) > 2 and (form == "png" or (form == "tif" and grid.is_reversed)):
        raise FcmError(
            f"A .{form} file cannot hold a volume like this.", f"End the name in .{grid.form}."
        )
    writer: AbstractContextManager[WriteLines] = _module(form).writer(file, form, content)
    return writer


def stored_map(path: Path, form: str) -> NDArray[Any]:
    """A map's values as they were written, with any bands last."""
    array: NDArray[Any] = _module(form).stored(path)
    return array
