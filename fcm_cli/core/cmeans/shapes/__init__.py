"""The shapes of cluster. Each is a subclass of `Clusters`, in a file of its own."""

from fcm_cli.core.cmeans.clusters import Clusters
from fcm_cli.core.cmeans.shapes.ellipsoid import Ellipsoids
from fcm_cli.core.cmeans.shapes.sphere import Spheres

BY_NAME: dict[str, type[Clusters]] = {"sphere": Spheres, "ellipsoid": Ellipsoids}
