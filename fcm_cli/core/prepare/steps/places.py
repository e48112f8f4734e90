"""A latitude and a longitude as one point on the unit sphere, which has no edge at 180°."""

import re
from collections.abc import Sequence

import numpy as np

from fcm_cli.core.arrays import Floats
from fcm_cli.core.data.names import words_of

LATITUDE = re.compile(r"\b(lat|latitude)\b")
LONGITUDE = re.compile(r"\b(lon|lng|long|longitude)\b")


def find_places(columns: Sequence[str], low: Floats, high: Floats) -> list[tuple[int, int]]:
    """The pairs of columns that are named alike, as `pickup_lat` and `pickup_lon`, in degrees."""
    latitudes, longitudes = {}, {}
    for index, words in enumerate(map(words_of, columns)):
        if LATITUDE.search(words) and -90 <= low[index] < high[index] <= 90:
            latitudes[LATITUDE.sub("", words)] = index
        elif LONGITUDE.search(words) and -180 <= low[index] < high[index] <= 360:
            longitudes[LONGITUDE.sub("", words)] = index
    return [(index, longitudes[rest]) for rest, index in latitudes.items() if rest in longitudes]


def on_sphere(degrees: Floats) -> Floats:
    """From (n, 2) to (n, 3). A place that lacks one of the two lacks all three."""
    latitude, longitude = np.radians(degrees).T
    ring = np.cos(latitude)
    points = np.column_stack([ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)])
    points[np.isnan(longitude)] = np.nan
    return points


def in_degrees(points: Floats) -> Floats:
    x, y, z = points.T
    degrees: Floats = np.degrees([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)])
    return degrees.T
