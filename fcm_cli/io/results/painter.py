"""From labelled pixels to windows of maps, and to the areas of their clusters."""

from collections import deque
from collections.abc import Callable, Generator, Sequence
from contextlib import AbstractContextManager, ExitStack

import numpy as np

from fcm_cli.core.arrays import Floats, Ints, as_slice, spans
from fcm_cli.core.clustering.model import NOISE, Labels
from fcm_cli.io.formats.pixels import PIXEL_STRIDE
from fcm_cli.io.images.image import WINDOW_CELLS, Scan
from fcm_cli.io.images.raster import Cells
from fcm_cli.io.images.sizes import PixelSize
from fcm_cli.io.results.areas import Areas
from fcm_cli.io.results.maps import Layers, Legend, WriteWindow

DIGITS = 10  # of a size, which hide the rounding of its sum

Output = Callable[[Scan], AbstractContextManager[WriteWindow]]  # opens where an image's maps go


class Painter:
    """Takes the labelled pixels in order, and hands on each window once it is complete."""

    def __init__(self, scans: Sequence[Scan], legend: Legend, outputs: Sequence[Output]) -> None:
        self.legend, self.areas = legend, list[Areas]()
        self._windows = self._each_window(scans, outputs)
        self._first, self._bands = next(self._windows)

    def paint(self, numbers: Ints, labels: Labels) -> None:
        """`numbers` are the pixels', as `Pixels` counts them."""
        cluster = np.where(labels.cluster == NOISE, self.legend.noise, labels.cluster)
        columns = [np.where(labels.confident, cluster, self.legend.no_data), *labels.memberships]
        if not (placed := labels.rows.placed).all():
            numbers, columns = numbers[placed], [column[placed] for column in columns]
        while len(numbers):
            inside = int(np.searchsorted(numbers, self._first + len(self._bands[0])))
            at = as_slice(numbers[:inside] - self._first)
            for band, column in zip(self._bands, columns, strict=True):
                band[at] = column[:inside]
            numbers, columns = numbers[inside:], [column[inside:] for column in columns]
            if len(numbers):
                self._first, self._bands = next(self._windows)

    def finish(self) -> None:
        """Hand on the last windows."""
        deque(self._windows, maxlen=0)

    def close(self) -> None:
        """After a failure, close what is open."""
        self._windows.close()

    def _each_window(
        self, scans: Sequence[Scan], outputs: Sequence[Output]
    ) -> Generator[tuple[int, list[Cells]], None, None]:
        """The number of its first pixel, and its bands to fill before the next is asked for."""
        for index, scan in enumerate(scans):
            grid, size, sums = scan.grid, PixelSize.from_grid(scan.grid), []
            with ExitStack() as stack:
                writes = [stack.enter_context(output(scan)) for output in outputs]
                for lines in spans(
                    grid.shape[0], WINDOW_CELLS // (grid.line_pixels * self.legend.k)
                ):
                    layers = self.legend.blank((len(range(grid.shape[0])[lines]), *grid.shape[1:]))
                    first = index * PIXEL_STRIDE + lines.start * grid.line_pixels + 1
                    yield first, [band.reshape(-1) for band in (*layers[0], *layers[1])]
                    if scan.bias:
                        np.copyto(layers[2], scan.bias.on(lines), where=~np.isnan(layers[1][0]))
                    for write in writes:
                        write(lines, layers)
                    sums.append(self._sums(layers, size.on(lines)))
            pixels, sizes, fuzzy = (
                [float(f"{n:.{DIGITS}g}") for n in each] for each in np.sum(sums, 0)
            )
            image = scan.name, grid.form, list(grid.own_shape), size.unit
            self.areas.append(Areas(*image, list(map(int, pixels)), sizes, fuzzy))

    def _sums(self, layers: Layers, size: Floats | float) -> list[Floats]:
        """Each cluster's pixels, their size, and its size by memberships."""
        legend, labels = self.legend, layers[0].ravel()
        values = [*range(legend.k), legend.noise][: len(legend.clusters)]
        memberships = np.fmax(layers[1].reshape(len(values), -1), 0)
        pixels = np.bincount(labels, minlength=legend.no_data)[values].astype(float)
        if isinstance(size, float):
            return [pixels, size * pixels, size * memberships.sum(axis=1, dtype=float)]
        return [
            pixels,
            np.bincount(labels, size.ravel(), legend.no_data)[values],
            memberships @ size.ravel(),
        ]
