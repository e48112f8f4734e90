"""A latitude and a longitude as one point on the unit sphere, which has no edge at 180°."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from fcm_cli.core.arrays import Floats
from fcm_cli.core.data.names import words_of
from fcm_cli.core.events import Choice
from fcm_cli.core.fields import Fields
from fcm_cli.core.options import PrepareOptions
from fcm_cli.core.prepare.profile import DataProfile
from fcm_cli.core.prepare.steps.step import Step, stored_column
from fcm_cli.core.prepare.steps.transforms import given_transforms

LATITUDE = re.compile(r"\b(lat|latitude)\b")
LONGITUDE = re.compile(r"\b(lon|lng|long|longitude)\b")
# Before a quantity, these are short for "lateral" and "longitudinal".
SIDEWAYS = re.compile(
    r"\b(acc|accel|acceleration|g|jerk|force|vel|velocity|speed|slip|offset|error|dist|distance)\b"
)


@dataclass(frozen=True)
class Place(Step):
    """Its columns are the latitude and the longitude, in degrees."""

    name = "place"
    in_place = False

    @classmethod
    def choose(cls, profile: DataProfile, options: PrepareOptions, free: list[int]) -> list[Self]:
        """The pairs of columns that are named alike, as `pickup_lat` and `pickup_lon`."""
        (low, high), kinds = profile.extremes, given_transforms(profile, options)
        latitudes, longitudes = {}, {}
        for index in (index for index in free if kinds.get(index) == "auto"):
            words = words_of(profile.dataset.columns[index])
            if SIDEWAYS.search(words):
                continue
            if LATITUDE.search(words) and -90 <= low[index] < high[index] <= 90:
                latitudes[LATITUDE.sub("", words)] = index
            elif LONGITUDE.search(words) and -180 <= low[index] < high[index] <= 360:
                longitudes[LONGITUDE.sub("", words)] = index
        return [cls((at, longitudes[rest])) for rest, at in latitudes.items() if rest in longitudes]

    def apply(self, values: Floats) -> Floats:
        """From (n, 2) to (n, 3). A place that lacks one of the two lacks all three."""
        latitude, longitude = np.radians(values).T
        ring = np.cos(latitude)
        points = np.column_stack(
            [ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)]
        )
        points[np.isnan(longitude)] = np.nan
        return points

    def undo(self, encoded: Floats) -> Floats:
        """A point inside the globe, such as a center, is the place above it."""
        x, y, z = encoded.T
        degrees: Floats = np.degrees([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)])
        return degrees.T

    def new_columns(self, names: Sequence[str]) -> list[str]:
        """Such as `lat, lon (x)`."""
        return [f"{', '.join(names[at] for at in self.columns)} ({axis})" for axis in "xyz"]

    @property
    def as_option(self) -> str:
        """Only `auto` makes a place of two columns."""
        return "auto"

    def scale_variance(self, variance: float) -> float:
        """A place weighs like two numbers."""
        return variance / 2

    @classmethod
    def announcements(cls, steps: Sequence[Self], names: Sequence[str]) -> list[Choice]:
        """A line for each place."""
        pairs = (" and ".join(names[at] for at in step.columns) for step in steps)
        return [
            Choice("place", f"{pair}, as a point on the globe", "transform=none") for pair in pairs
        ]

    def stored(self, names: Sequence[str]) -> dict[str, object]:
        """`column` is the latitude."""
        return super().stored(names) | {"longitude": names[self.columns[1]]}

    @classmethod
    def parse(cls, fields: Fields, indices: Mapping[str, int]) -> Self:
        """With both of its columns."""
        return cls((stored_column(fields, indices), stored_column(fields, indices, "longitude")))
