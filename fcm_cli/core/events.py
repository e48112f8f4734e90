"""What the core reports as it works. The display and the log are two callbacks."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from fcm_cli.core.arrays import Floats
from fcm_cli.core.errors import Message


@dataclass(frozen=True)
class Choice:
    """A decision made for the user, and the option that overrides it, if one does."""

    topic: str
    text: str
    option: str
    items: Sequence[str] = ()  # in full, where the text may be cut short


@dataclass(frozen=True)
class WarningEvent(Message):
    """A serious one puts the result in doubt, and makes the exit code 3."""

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
    reason: str = ""  # the textbook methods give one


@dataclass(frozen=True)
class Peak:
    """A center found by its potential. `row` counts from 1; a grid node has none."""

    cluster: int
    potential: float
    row: int | None


@dataclass(frozen=True)
class Snapshot:
    """Scaled centers among some rows, for a trace: after an iteration, or around a move."""

    rows: Floats
    centers: Floats
    error: float
    before: Floats | None = None  # the centers that a move has replaced


@dataclass(frozen=True)
class Potentials:
    """For a trace: the encoded candidates, and their potentials before each center is taken."""

    candidates: Callable[[], Floats]
    steps: Callable[[], Iterator[Floats]]
    taken: Sequence[int]


Event = Choice | WarningEvent | Progress | Search | Iteration | Move | Peak | Snapshot | Potentials
OnEvent = Callable[[Event], None]
OnProgress = Callable[[int, int], None]  # hears (done, of how many)


def ignore(*_: object) -> None:
    """The default callback: drops every event."""


def to_both(first: OnEvent, second: OnEvent) -> OnEvent:
    """A callback that passes each event to two others."""

    def on_event(event: Event) -> None:
        first(event)
        second(event)

    return on_event
