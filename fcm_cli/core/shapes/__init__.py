"""The shapes of cluster. Each is a subclass of `Clusters` in one file, and is listed here.

Spheres live beside the loop, because every search is made with them.
"""

from fcm_cli.core.cmeans.clusters import Clusters
from fcm_cli.core.cmeans.sphere import Spheres
from fcm_cli.core.shapes.ellipsoid import Ellipsoids
from fcm_cli.core.shapes.gaussian import Gaussians

SHAPE_TYPES: dict[str, type[Clusters]] = {
    each.shape: each for each in (Spheres, Ellipsoids, Gaussians)
}


def shape_type(shape: str | None) -> type[Clusters]:
    """The shape that an option asks for. `auto` tries Gaussians, and may fall back on spheres."""
    return Gaussians if shape == "auto" else SHAPE_TYPES[shape or "sphere"]
