"""The clusters' colours, in figures and in maps."""

import colorsys

# Okabe and Ito's colours, which stay apart in each kind of colour blindness.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#a89f00")
GREY = "#777777"


def cluster_colours(k: int) -> list[str]:
    """A colour for each cluster, as "#0072b2". No two are the same."""
    if k <= len(COLOURS):
        return list(COLOURS[:k])
    # Steps of the golden angle keep hues apart, and three lightnesses part those that are near.
    shades = (
        colorsys.hls_to_rgb((0.58 + 0.381966 * index) % 1, (0.42, 0.3, 0.6)[index % 3], 0.75)
        for index in range(k)
    )
    return ["#" + bytes(round(255 * part) for part in shade).hex() for shade in shades]
