"""How an option is declared, once for the command line, Python and model files.

This module imports nothing heavy, so `--help` can use it.
"""

import difflib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from enum import StrEnum
from typing import Any, Self

from fcm_cli.core.errors import OptionError

Given = dict[str, Any]  # the options that a user gave, by name


class Section(StrEnum):
    """The headings of `--help`, in order."""

    MAIN = "Options"
    FEATURES = "Features"
    PREPARATION = "Preparation"
    METHOD = "Method"
    FILES = "Files"
    IMAGES = "Images and points"
    MACHINE = "Machine"


@dataclass(frozen=True)
class Option:
    """All that is declared of an option, beside its name and its default."""

    check: Callable[[Any], Any]  # gives a value in one form, or raises ValueError
    section: Section | None = None  # None if the command line does not make a flag of it
    help: str = ""
    metavar: str | None = None
    otherwise: str = ""  # the default in words, where its value would not tell
    flags: tuple[str, ...] = ()  # if they are not just its name
    repeats: bool = False  # each use of the flag adds to its value
    has_variable: bool = True  # FCM_NAME can set it


def option(*declaration: Any, default: Any = None, **details: Any) -> Any:
    """A field of `Options`. All but the `default` are the fields of `Option`."""
    metadata = {"option": Option(*declaration, **details)}
    if isinstance(default, dict):
        return field(default_factory=default.copy, metadata=metadata)
    return field(default=default, metadata=metadata)


@dataclass(frozen=True)
class Options:
    """A group of options, each a field of the same name. A call takes several, as its bases."""

    given: Given = field(default_factory=dict, kw_only=True, compare=False)  # by the user

    def __post_init__(self) -> None:
        """A group refuses values that contradict each other here, and calls this for the rest."""

    @classmethod
    def declared(cls) -> dict[str, Option]:
        """Its options, by name."""
        return {each.name: each.metadata["option"] for each in fields(cls) if each.metadata}

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        """Check what a user typed or passed. None is the same as leaving an option out."""
        known, given = cls.declared(), {}
        for name in values.keys() - known.keys():
            near = "".join(
                f" Did you mean '{n}'?" for n in difflib.get_close_matches(name, known, 1)
            )
            raise TypeError(f"There is no option '{name}' here.{near}")
        for name in (name for name in known if values.get(name) is not None):
            try:
                given[name] = known[name].check(values[name])
            except ValueError as error:
                raise OptionError(str(error), f"Check `{name}`.") from None
        options = cls.from_given(given)
        for name, reason in options.unused().items():
            if name in given:
                raise OptionError("", f"`{name}` {reason}.")
        return options

    @classmethod
    def from_given(cls, values: Mapping[str, Any]) -> Self:
        """From values that have been checked. Those of other groups are passed over."""
        given = {name: values[name] for name in cls.declared() if name in values}
        return cls(**given, given=given)

    def unused(self) -> dict[str, str]:
        """The options that would have no effect beside the others, each with the reason."""
        return {}
