"""How large a pixel is, in the unit that the image's users count in."""

from dataclasses import dataclass

import numpy as np

from fcm_cli.core.arrays import Floats
from fcm_cli.io.images.raster import Grid

NO_UNIT = "pixels"
MICROSCOPIC = 5e-5  # metres; finer pixels are a microscope's
# By whether it is microscopic, and by its axes: each unit, and its size in square or cubic metres.
UNITS = {
    (True, 2): ("µm²", 1e-12),
    (True, 3): ("µm³", 1e-18),
    (False, 2): ("mm²", 1e-6),
    (False, 3): ("mL", 1e-6),
}
HECTARE, GEOCENTRIC = 1e4, "EPSG:4978"
DISTORTED = 0.01  # a projection that is off by less keeps the areas that a GIS gives
NODES = (257, 9)  # the rows and columns at which the ground is measured


@dataclass(frozen=True)
class PixelSize:
    """One size for all pixels, or sizes at nodes that span the grid."""

    unit: str
    nodes: Floats | float
    shape: tuple[int, ...] = ()

    @classmethod
    def from_grid(cls, grid: Grid) -> "PixelSize":
        """From the header alone."""
        if grid.affine is not None and grid.crs:
            return _on_the_ground(grid, grid.affine)
        if grid.affine is not None and grid.metres:
            sides = grid.affine[:-1, : len(grid.shape)] * grid.metres
            if (size := np.sqrt(abs(np.linalg.det(sides.T @ sides)))) > 0:
                unit, metres = UNITS[
                    bool(np.linalg.norm(sides[:, 0]) < MICROSCOPIC), len(grid.shape)
                ]
                return cls(unit, float(size / metres))
        return cls(NO_UNIT, 1.0)

    def on(self, lines: slice) -> Floats | float:
        """Of each pixel in these lines."""
        if isinstance(self.nodes, float):
            return self.nodes
        rows, columns = map(_between_nodes, self.shape, self.nodes.shape, (lines, slice(None)))
        return rows @ self.nodes @ columns.T


def _between_nodes(length: int, n_nodes: int, pixels: slice) -> Floats:
    """The weights (pixels, nodes) that interpolate linearly."""
    at = np.linspace(0, n_nodes - 1, length)[pixels]
    return np.asarray(np.maximum(1 - np.abs(at[:, None] - np.arange(n_nodes)), 0))


def _on_the_ground(grid: Grid, affine: Floats) -> PixelSize:
    """On the ellipsoid, for a grid in degrees or a projection that stretches, like Mercator."""
    nominal = None
    if grid.crs.is_projected:
        nominal = float(abs(np.linalg.det(affine)) * grid.crs.linear_units_factor[1] ** 2 / HECTARE)
    areas = _measured(grid, affine)
    if areas is not None and not (nominal and np.abs(areas / nominal - 1).max() < DISTORTED):
        return PixelSize("ha", areas, grid.shape)
    return PixelSize("ha", nominal) if nominal else PixelSize(NO_UNIT, 1.0)


def _measured(grid: Grid, affine: Floats) -> Floats | None:
    """In hectares, at the nodes. None if one of them is not on the Earth."""
    from rasterio import Env, warp

    nodes = (
        np.linspace(0.5, n - 0.5, min(n, most)) for n, most in zip(grid.shape, NODES, strict=True)
    )
    rows, columns = np.meshgrid(*nodes, indexing="ij")
    across, down = np.array([[-1, 1, 0, 0], [0, 0, -1, 1]])[..., None, None] / 4
    x, y, _ = np.tensordot(affine, np.broadcast_arrays(columns + across, rows + down, 1), 1)
    y = np.clip(y, -90, 90) if grid.crs.is_geographic else y
    try:
        with Env():
            points = warp.transform(grid.crs, GEOCENTRIC, x.ravel(), y.ravel(), np.zeros(x.size))
    except Exception:  # GDAL's errors have no public class
        return None
    left, right, top, bottom = np.reshape(np.transpose(points), (*x.shape, 3))
    if not np.isfinite(points).all():
        return None
    return np.asarray(4 * np.linalg.norm(np.cross(right - left, bottom - top), axis=-1) / HECTARE)
