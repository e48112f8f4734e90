"""How an option is declared, once for the command line, Python and model files.

This module imports nothing heavy, so `--help` can use it.
"""

import difflib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from enum import StrEnum
from typing import Any, Self

from fcm_cli.core.errors import SettingsError

Options = dict[str, Any]  # those that were given, by name and checked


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
    """A field of `Settings`. All but the `default` are the fields of `Option`."""
    metadata = {"option": Option(*declaration, **details)}
    if isinstance(default, dict):
        return field(default_factory=default.copy, metadata=metadata)
    return field(default=default, metadata=metadata)


@dataclass(frozen=True)
class Settings:
    """A group of options, each a field of the same name."""

    @classmethod
    def declared(cls) -> dict[str, Option]:
        """Its options, by name."""
        return {each.name: each.metadata["option"] for each in fields(cls)}

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        """From those of the checked `options` that belong to this group."""
        return cls(**{name: options[name] for name in cls.declared() if name in options})

    def unused(self) -> dict[str, str]:
        """The options that would have no effect beside the others, each with the reason."""
        return {}


def declared_in(*groups: type[Settings]) -> dict[str, Option]:
    """The options of several groups. Where two have one name, the later counts."""
    return {name: each for group in groups for name, each in group.declared().items()}


def checked(given: Mapping[str, Any], *groups: type[Settings]) -> Options:
    """The options that are not None, each checked by its group, and in the groups' order."""
    known = declared_in(*groups)
    for name in given.keys() - known.keys():
        near = "".join(f" Did you mean '{n}'?" for n in difflib.get_close_matches(name, known, 1))
        raise TypeError(f"There is no option '{name}' here.{near}")
    options = {}
    for name in (name for name in known if given.get(name) is not None):
        try:
            options[name] = known[name].check(given[name])
        except ValueError as error:
            raise SettingsError(str(error), f"Check `{name}`.") from None
    for group in groups:
        for name, reason in group.of(options).unused().items():
            if name in options:
                raise SettingsError("", f"`{name}` {reason}.")
    return options
