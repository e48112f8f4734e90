"""Kinds of option value. Each takes what a user typed or passed, and gives it in one form.

A value that does not fit raises ValueError, with a sentence for the user.
"""

import codecs
import csv
import math
import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from numbers import Integral, Real
from typing import Any

SIZE_UNITS = {"": 1, "K": 1 << 10, "M": 1 << 20, "G": 1 << 30, "T": 1 << 40}
NAMED_DELIMITERS = {"tab": "\t", "\\t": "\t", "space": " "}
TRANSFORMS = ("auto", "none", "log")


@dataclass(frozen=True, eq=False)
class Number:
    """A finite number in a range, or one of a few words."""

    low: float
    high: float = 1e100
    whole: bool = False
    words: Mapping[str, object] = field(default_factory=dict)  # and what each stands for

    def __call__(self, value: Any) -> Any:
        """The value as an int or a float, or what its word stands for. Booleans are refused."""
        if isinstance(value, str) and value in self.words:
            return self.words[value]
        number = math.nan
        is_typed_so = isinstance(value, (str, Integral if self.whole else Real))
        if is_typed_so and not isinstance(value, bool):
            with suppress(ValueError, OverflowError):
                number = int(value) if self.whole else float(value)
        if not self.low <= number <= self.high:
            low = "above 0" if 0 < self.low < 1e-9 else f"from {self.low:,g}"
            high = f" to {self.high:,}" if self.high < 1e15 else ""
            kind = "a whole number" if self.whole else "a finite number"
            words = "".join(f", or '{word}'" for word in self.words)
            raise ValueError(f"{value!r} is not {kind} {low}{high}{words}.")
        return number


POSITIVE = Number(1e-60, 1e60)
FRACTION = Number(0, 1)
COUNT = Number(1, whole=True)
NATURAL = Number(0, whole=True)


class OneOf:
    """One of a few words, in which - may stand for _."""

    def __init__(self, *choices: str) -> None:
        self.choices = choices

    def __call__(self, value: Any) -> str:
        """The chosen word, spelled with _. Raises ValueError for any other."""
        if not isinstance(value, str) or value.replace("-", "_") not in self.choices:
            raise ValueError(f"{value!r} is not one of {', '.join(map(repr, self.choices))}.")
        return value.replace("-", "_")


def flag(value: Any) -> bool:
    """True or False."""
    if value not in (True, False):
        raise ValueError(f"{value!r} is neither True nor False.")
    return bool(value)


def text(value: Any) -> str:
    """A name. A frame's column or a sheet may also go by a number."""
    if not isinstance(value, str | Real):
        raise ValueError(f"Give a name, and not a {type(value).__name__}.")
    # Under an ASCII locale the shell's UTF-8 arrives undecoded.
    return str(value).encode(errors="surrogateescape").decode(errors="replace")


def moment(value: Any) -> str:
    """A date or a time, with the year first."""
    try:
        return datetime.fromisoformat(str(value)).isoformat()
    except ValueError:
        raise ValueError(
            f"{value!r} is not a time such as 2024-03-31 or 2024-03-31T18:00."
        ) from None


def names(value: Any) -> tuple[str, ...]:
    """A list of names, or names between commas, quoted as in CSV if they hold one."""
    if isinstance(value, Iterable) and not isinstance(value, str):
        return tuple(map(text, value))
    rows = csv.reader([text(value).replace("\n", " ")], skipinitialspace=True)
    if not (found := tuple(name.strip() for row in rows for name in row)):
        raise ValueError("Give at least one name.")
    return found


def codes(value: Any) -> tuple[str, ...]:
    """As `names`, or `none`."""
    return () if isinstance(value, str) and value in ("", "none") else names(value)


def fuzzinesses(value: Any) -> float | tuple[float, ...] | None:
    """`auto`, an m, or several: a list, or numbers between commas."""
    if isinstance(value, str) and "," in value:
        value = value.split(",")
    if isinstance(value, str) or not isinstance(value, Iterable):
        m: float | None = Number(1, words={"auto": None})(value)
        return m
    found = tuple(sorted(set(map(Number(1), value))))
    if not found:
        raise ValueError("Give at least one m.")
    return found if len(found) > 1 else found[0]


def coordinates(value: Any) -> tuple[str, ...]:
    """One to three names, or `none`."""
    if len(found := codes(value)) > 3:
        raise ValueError("Give at most three columns, as x,y.")
    return found


def layer(value: Any) -> Any:
    """An image that goes with another: its path, or an array."""
    if isinstance(value, str | os.PathLike):
        return os.path.expanduser(value)
    if not hasattr(value, "__array_interface__") or not hasattr(value, "ndim"):
        raise ValueError(f"Give a path or an array, and not a {type(value).__name__}.")
    return value


def layers(value: Any) -> tuple[Any, ...]:
    """One `layer`, or a list of them."""
    return tuple(map(layer, value if isinstance(value, list | tuple) else [value]))


def transforms(value: Any) -> dict[str, str]:
    """`log`, or by column: `income=log,age=none`, or a dict. The key "" is for all the rest."""
    if isinstance(value, Mapping):
        kinds = {text(name): text(kind) for name, kind in value.items()}
    else:
        parts = (each.rpartition("=") for each in names(value))
        kinds = {name.strip(): kind.strip() for name, _, kind in parts}
    unknown = (kind for name, kind in kinds.items() if not (name and kind == "split"))
    if not all(kind in TRANSFORMS or period_of(kind) for kind in unknown):
        raise ValueError(
            f"Give {', '.join(TRANSFORMS)}, or each column's, as income=log,hour=cycle:24,q=split."
        )
    return kinds


def period_of(transform: str) -> float | None:
    """24 for `cycle:24`, and None for any other transform."""
    kind, _, period = transform.partition(":")
    if kind != "cycle":
        return None
    try:
        return float(POSITIVE(period))
    except ValueError:
        raise ValueError("A cycle needs a period above 0, as in hour=cycle:24.") from None


def orders(value: Any) -> tuple[tuple[str, ...], ...]:
    """Levels from the lowest, as `names` takes them; a list of such lists; or `none`."""
    if isinstance(value, Iterable) and not isinstance(value, str):
        value = list(value)
    if value in ("", "none", []):
        return ()
    is_nested = isinstance(value, list) and not any(isinstance(v, str | Real) for v in value)
    found = tuple(map(names, value if is_nested else [value]))
    for levels in found:
        distinct = {level.strip().casefold() for level in levels} - {""}
        if not 2 <= len(distinct) == len(levels):
            raise ValueError("Give two or more levels, each once, as never,rarely,often.")
    return found


def noise(value: Any) -> bool | float:
    """Whether there is a noise cluster, or its distance."""
    if not isinstance(value, str | Real) or isinstance(value, bool):
        return flag(value)
    distance: bool | float = replace(POSITIVE, words={"auto": True, "none": False})(value)
    return distance


def size(value: Any) -> int:
    """Bytes, or a size such as 512M."""
    found = re.fullmatch(r"(\d+(?:\.\d+)?) ?([KMGT]?)(?:i?B)?", str(value), re.IGNORECASE)
    if not found or float(found[1]) * SIZE_UNITS[found[2].upper()] < 1:
        raise ValueError(f"{value!r} is not a size such as 512M or 4G.")
    return int(float(found[1]) * SIZE_UNITS[found[2].upper()])


def delimiter(value: Any) -> str:
    """A character, or the name of one."""
    mark = NAMED_DELIMITERS.get(text(value), text(value))
    if len(mark) != 1 or not mark.isascii() or mark in '"\r\n':
        raise ValueError("Give one ASCII character, 'tab' or 'space'.")
    return mark


def encoding(value: Any) -> str:
    """A name that Python knows. UTF-8 may start with a byte order mark."""
    try:
        "".encode(name := text(value))
    except LookupError:
        raise ValueError(f"{value!r} is not a known text encoding.") from None
    return "utf-8-sig" if codecs.lookup(name).name == "utf-8" else name
