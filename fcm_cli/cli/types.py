"""Kinds of option value."""

import codecs
import csv
import math
import os
import re
from collections.abc import Sequence
from typing import Any

import click

from fcm_cli.core.settings import TRANSFORMS

SIZE_UNITS = {"": 1, "K": 1 << 10, "M": 1 << 20, "G": 1 << 30, "T": 1 << 40}
NAMED_DELIMITERS = {"tab": "\t", "\\t": "\t", "space": " "}


class Number(click.ParamType):  # type: ignore[type-arg]  # generic only from click 8.4
    """A finite number in a range, or one of a few words. click's FloatRange lets `nan` through."""

    name = "number"

    def __init__(
        self,
        low: float,
        high: float = 1e100,
        whole: bool = False,
        words: Sequence[str] = (),
    ) -> None:
        self.low, self.high, self.whole, self.words = low, high, whole, words

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if value in self.words:
            return value
        try:
            number = int(value) if self.whole else float(value)
        except ValueError:
            number = math.nan
        if not self.low <= number <= self.high:
            low = "above 0" if 0 < self.low < 1e-9 else f"from {self.low:,g}"
            high = f" to {self.high:,}" if self.high < 1e15 else ""
            kind = "a whole number" if self.whole else "a finite number"
            words = "".join(f", or '{word}'" for word in self.words)
            self.fail(f"{value!r} is not {kind} {low}{high}{words}.", param, ctx)
        return number


class Spelled(click.Choice[str]):
    """A choice in which - may stand for _."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        return super().convert(value.replace("-", "_"), param, ctx)


TINY = 1e-60
POSITIVE = Number(TINY, 1 / TINY)
FRACTION = Number(0, 1)
COUNT = Number(1, whole=True)
NATURAL = Number(0, whole=True)


def names(value: str) -> tuple[str, ...]:
    """Names between commas, quoted as in CSV if they hold one."""
    # Under an ASCII locale the shell's UTF-8 arrives undecoded.
    text = os.fsencode(value).decode(errors="replace").replace("\n", " ")
    found = tuple(name.strip() for row in csv.reader([text], skipinitialspace=True) for name in row)
    if not found:
        raise ValueError("Give at least one name.")
    return found


def transforms(value: str) -> tuple[tuple[str, str], ...]:
    """`log`, or by column: `income=log,age=none`."""
    pairs = tuple(
        (name.strip(), kind.strip())
        for name, _, kind in (each.rpartition("=") for each in names(value))
    )
    if any(kind not in TRANSFORMS for _, kind in pairs):
        raise ValueError(f"Give {', '.join(TRANSFORMS)}, or each column's, as income=log,age=none.")
    return pairs


def cluster_name(value: str) -> tuple[int, str]:
    number, mark, name = os.fsencode(value).decode(errors="replace").partition("=")
    if not mark or not number.strip().isdecimal():
        raise ValueError(f"{value!r} is not a cluster's number and name, such as 0='Young savers'.")
    return int(number), name.strip()


def codes(value: str) -> tuple[str, ...]:
    return () if value in ("", "none") else names(value)


def size(value: str) -> int:
    found = re.fullmatch(r"(\d+(?:\.\d+)?) ?([KMGT]?)(?:i?B)?", value, re.IGNORECASE)
    if not found or float(found[1]) * SIZE_UNITS[found[2].upper()] < 1:
        raise ValueError(f"{value!r} is not a size such as 512M or 4G.")
    return int(float(found[1]) * SIZE_UNITS[found[2].upper()])


def delimiter(value: str) -> str:
    value = NAMED_DELIMITERS.get(value, value)
    if len(value) != 1 or not value.isascii() or value in '"\r\n':
        raise ValueError("Give one ASCII character, 'tab' or 'space'.")
    return value


def encoding(value: str) -> str:
    try:
        "".encode(value)
    except LookupError:
        raise ValueError(f"{value!r} is not a known text encoding.") from None
    return "utf-8-sig" if codecs.lookup(value).name == "utf-8" else value
