"""Errors and warnings for users, and the phrases that messages share.

A message has two parts. The problem may quote users' text. The advice never does, and names
options in backticks, as in "Leave such rows out with `missing=drop`". Each front end spells
those in its own way: as a flag, or as a parameter.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

Spelling = Callable[[str], str]  # from "name" or "name=value" to a front end's words

_OPTION = re.compile(r"`(\w+(?:=[^`]*)?)`")
_IRREGULAR_FLAGS = {"k": "-k", "m": "-m", "out": "-o"}


def as_flag(option: str) -> str:
    """`max_iter=5` is `--max-iter 5`, and `header=False` is `--no-header`."""
    name, _, value = option.partition("=")
    if value in ("True", "False"):
        name, value = name if value == "True" else f"no_{name}", ""
    return f"{_IRREGULAR_FLAGS.get(name, '--' + name.replace('_', '-'))} {value}".rstrip()


def as_parameter(option: str) -> str:
    """An option as Python spells it: `missing=drop` is `missing='drop'`."""
    name, _, value = option.partition("=")
    if value.isalpha() and value not in ("True", "False", "None"):
        return f"{name}='{value}'"
    return option


@dataclass(frozen=True)
class Message:
    """The text of an error or a warning: what is wrong, and what to do about it."""

    problem: str
    advice: str = ""

    @property
    def options(self) -> list[str]:
        """The options that the advice names in backticks, each as "name" or "name=value"."""
        return _OPTION.findall(self.advice)

    def worded(self, spell: Spelling = as_parameter) -> str:
        """The problem and the advice as one text, with the options spelled by `spell`."""
        advice = _OPTION.sub(lambda found: spell(found[1]), self.advice)
        return f"{self.problem} {advice}".strip()


def how_to_add(extra: str) -> str:
    """The advice for an extra that is not installed."""
    return f"In fcm's source folder, install '.[{extra}]' with the pip, pipx or uv that you used."


class FcmError(ValueError):
    """A problem that the user can mend."""

    def __init__(self, problem: str, advice: str = "") -> None:
        super().__init__(problem, advice)
        self.message = Message(problem, advice)

    def __str__(self) -> str:
        return self.message.worded()


class FcmWarning(UserWarning):
    """What a command would print as a warning, for those who call fcm from Python."""


class OptionError(FcmError):
    """Options that contradict each other. The command line calls that bad usage."""


def counted(number: float, noun: str) -> str:
    """A number with its noun, as in `1 row` or `2,000 rows`."""
    return f"{number:,.0f} {noun}{'' if number == 1 else 's'}"


def listed(names: Sequence[str], most: int = 12) -> str:
    """Names between commas, cut short after `most`, as in `a, b, c and 5 more`."""
    shown = ", ".join(names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"
