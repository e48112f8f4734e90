"""What the core reports as it works. The display and the log are two listeners."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from fcm_cli.core.errors import Message


@dataclass(frozen=True)
class Choice:
    """A decision made for the user, and the setting that overrides it, if one does."""

    topic: str
    text: str
    setting: str
    items: Sequence[str] = ()  # in full, where the text may be cut short


@dataclass(frozen=True)
class Caution:
    """A warning. A serious one puts the result in doubt, and makes the exit code 3."""

    message: Message
    is_serious: bool = False


@dataclass(frozen=True)
class Progress:
    """How far a long task has come. `total` is None if it is not known."""

    task: str
    done: int
    total: int | None = None


@dataclass(frozen=True)
class Search:
    """An iteration of a trial fit."""

    stage: str
    k: int
    m: float
    iteration: int
    error: float


@dataclass(frozen=True)
class Iteration:
    """An iteration of the final fit."""

    iteration: int
    error: float


@dataclass(frozen=True)
class Move:
    """A split, merge, delete or swap; `k` is the count that it leads to."""

    action: str
    accepted: bool
    k: int
    figures: Mapping[str, object]


@dataclass(frozen=True)
class Peak:
    """A center found by its potential. `row` counts from 1; a grid node has none."""

    cluster: int
    potential: float
    row: int | None


Event = Choice | Caution | Progress | Search | Iteration | Move | Peak
Listener = Callable[[Event], None]
OnProgress = Callable[[int, int], None]  # hears (done, of how many)


def ignore(*_: object) -> None:
    """The default listener: drops every event."""
