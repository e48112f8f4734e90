"""The image formats by name. Each library is imported only when a file needs it."""

from contextlib import AbstractContextManager, ExitStack
from importlib import import_module
from pathlib import Path
from typing import IO, Any

from numpy.typing import NDArray

from fcm_cli.core.errors import FcmError
from fcm_cli.io.images.raster import Map, Raster, WriteLines

# Each kind of file, and the module that reads it.
IMAGE_KINDS = {
    "png": "pictures",
    "jpeg": "pictures",
    "tif": "tiff",
    "nii": "nifti",
    "nii.gz": "nifti",
    "npy": "arrays",
}


def _module(form: str) -> Any:
    try:
        return import_module(f"fcm_cli.io.images.{IMAGE_KINDS[form]}")
    except ImportError as error:
        advice = "In fcm's source folder: pip install '.[images]'"
        raise FcmError(f"A .{form} file needs the extra 'images'.", advice) from error


def open_raster(
    name: str, stream: IO[bytes], path: Path | None, form: str, stack: ExitStack
) -> Raster:
    """A picture, a TIFF or a NIfTI file, which stays open as long as the `stack`."""
    module = _module(form)
    if form == "tif":
        raster: Raster = stack.enter_context(module.open_tiff(name, path or stream))
    else:
        raster = module.open_file(name, stream, form)
    return raster


def map_writer(file: IO[bytes], form: str, content: Map) -> AbstractContextManager[WriteLines]:
    """Takes the map's lines in order, and finishes the file at its exit."""
    if len(content.grid.shape) > 2 and form in ("png", "tif"):
        raise FcmError(f"A .{form} file cannot hold a volume.", "End the name in .nii.gz or .npy.")
    writer: AbstractContextManager[WriteLines] = _module(form).writer(file, form, content)
    return writer


def stored_map(path: Path, form: str) -> NDArray[Any]:
    """A map's values as they were written, with any bands last."""
    array: NDArray[Any] = _module(form).stored(path)
    return array
