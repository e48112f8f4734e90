"""The small files beside an image or a map that say where it lies, and what its values mean."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from html import escape
from pathlib import Path

from fcm_cli.io.images.raster import Map

WORLD_FILES = (
    ".tfw",
    ".tifw",
    ".tiffw",
    ".pgw",
    ".pngw",
    ".jgw",
    ".jpgw",
    ".jpegw",
    ".j2w",
    ".wld",
)
METADATA = ".aux.xml"
READ = (*WORLD_FILES, METADATA, ".prj", ".hdr", ".tab", ".rpb", "_rpc.txt", ".msk")
ENVI_ENDINGS, ENVI_HEADER = (
    ("", ".img", ".dat", ".raw", ".bin", ".bsq", ".bil", ".bip", ".envi"),
    rb"ENVI\s*\n[^=]*=",
)


def has_envi_header(path: str) -> bool:
    """An ENVI image is bare numbers, and only the file beside it tells."""
    if Path(path).suffix.lower() in ENVI_ENDINGS:
        for header in sidecars_of(Path(path), [".hdr"]):
            with suppress(OSError), header.open("rb") as file:
                return bool(re.match(ENVI_HEADER, file.read(512)))
    return False


def sidecars_of(image: Path, endings: Sequence[str] = READ) -> list[Path]:
    """Those that are there."""
    endings = [*endings, *map(str.upper, endings)]
    paths = (f"{image.parent}/{base}{end}" for base in (image.name, image.stem) for end in endings)
    # Some disks ignore case, and would show each one twice.
    return list({path.lower(): Path(path) for path in paths if os.path.isfile(path)}.values())


def sidecar_names(name: str) -> list[str]:
    """Those that a map of this name may have. They are replaced and removed with it."""
    return [name + METADATA, *([name[:-3] + "pgw"] if name.lower().endswith(".png") else [])]


def sidecars_for(name: str, form: str, content: Map) -> dict[str, bytes]:
    """By name, those that hold what the map's own format cannot."""
    grid, files, parts = content.grid, {}, []
    if form not in ("png", "tif") or not any(grid.place.values()):
        return {}
    if form == "png" and grid.affine is not None:
        (a, b, _), (d, e, _), (x, y, _) = *grid.affine[:2], grid.affine @ [0.5, 0.5, 1]
        files[sidecar_names(name)[1]] = "".join(f"{n:.17g}\n" for n in (a, d, b, e, x, y))
    if grid.crs:
        from fcm_cli.io.images.gdal import fits_a_geotiff

        if form == "png" or not fits_a_geotiff(grid.crs):
            parts.append(f"<SRS>{escape(grid.crs.to_wkt(version='WKT2_2019'))}</SRS>")
    if content.names:  # where a GIS looks for its legend
        names = "".join(f"<Category>{escape(each)}</Category>" for each in content.names)
        parts.append(
            f'<PAMRasterBand band="1"><CategoryNames>{names}</CategoryNames></PAMRasterBand>'
        )
    if parts:
        files[name + METADATA] = f"<PAMDataset>{''.join(parts)}</PAMDataset>\n"
    return {name: text.encode() for name, text in files.items()}
