"""What a step that encodes features must supply."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

from fcm_cli.core.arrays import Bools, Floats
from fcm_cli.core.events import Choice
from fcm_cli.core.fields import Fields
from fcm_cli.core.options import PrepareOptions
from fcm_cli.core.prepare.profile import DataProfile


@dataclass(frozen=True)
class Step(ABC):
    """A step either changes its columns in place, or replaces them by `new_columns`."""

    name: ClassVar[str]  # in a model file
    in_place: ClassVar[bool] = True
    has_inverse: ClassVar[bool] = True
    unfamiliar_cell: ClassVar[str] = ""  # says what `unfamiliar` finds, and how it is read

    columns: tuple[int, ...]  # of the raw rows

    @classmethod
    @abstractmethod
    def choose(
        cls, profile: DataProfile, options: PrepareOptions, free: list[int]
    ) -> Sequence["Step"]:
        """The steps of this kind that are asked for, or that the `free` columns call for."""

    @abstractmethod
    def apply(self, values: Floats) -> Floats:
        """From the step's columns to its encoded ones."""

    def undo(self, encoded: Floats) -> Floats:
        """The inverse of `apply`, for a step that has one."""
        return encoded

    def unfamiliar(self, values: Floats) -> Bools | bool:
        """The cells that training has not prepared this step for."""
        return False

    def new_columns(self, names: Sequence[str]) -> list[str]:
        """The names of the encoded columns, for a step that is not in place."""
        return []

    @property
    def as_option(self) -> str | None:
        """The value of `transform` that gives its columns this step again, if one does."""
        return None

    def scale_variance(self, variance: float) -> float:
        """The variance to standardise the new columns by, given the sum of their own."""
        return variance

    @classmethod
    def announcements(cls, steps: Sequence[Any], names: Sequence[str]) -> list[Choice]:
        """What the user is told about all the steps of this kind."""
        return []

    def stored(self, names: Sequence[str]) -> dict[str, object]:
        """The step's entry in a model file."""
        keys = (each.name for each in fields(self) if each.compare and each.name != "columns")
        parameters = {key: getattr(self, key) for key in keys}
        return {"step": self.name, "column": names[self.columns[0]], **parameters}

    @classmethod
    @abstractmethod
    def parse(cls, fields: Fields, indices: Mapping[str, int]) -> Self:
        """Read the entry that `stored` writes. `indices` has the index of each raw column."""


def stored_column(fields: Fields, indices: Mapping[str, int], key: str = "column") -> int:
    """The index of the raw column that an entry names."""
    return indices[fields.choice(key, indices)]
