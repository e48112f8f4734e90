"""What a model must remember to read new cells as those of training were read."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Self

from fcm_cli.core.fields import Fields


@dataclass(frozen=True)
class Answer:
    """A feature that is 1 where a column's cell has this answer, and 0 where it has not."""

    column: str
    text: str  # empty for a tick box of 1 or true, whose cells are read as numbers
    separator: str = ""  # between the answers in a cell; a tick box has none


@dataclass(frozen=True)
class Reading:
    """The features, by name, whose cells are more than plain numbers or levels."""

    percents: Mapping[str, float] = field(default_factory=dict)  # what 100% was read as
    answers: Mapping[str, Answer] = field(default_factory=dict)

    @classmethod
    def parse(cls, fields: Fields) -> Self:
        """From a model file, which leaves out what is empty."""
        percents, answers = fields.optional_part("percents"), fields.optional_part("answers")
        return cls(
            {name: percents.number(name, 1, 100) for name in percents.content},
            {name: _parse_answer(answers.part(name)) for name in answers.content},
        )

    def stored(self) -> dict[str, object]:
        """For a model file."""
        return {key: part for key, part in vars(self).items() if part}

    def columns_of(self, features: Iterable[str]) -> tuple[str, ...]:
        """The table's columns that these features come from."""
        columns = (self.answers[name].column if name in self.answers else name for name in features)
        return tuple(dict.fromkeys(columns))


def _parse_answer(fields: Fields) -> Answer:
    return Answer(*map(fields.text, ("column", "text", "separator")))
