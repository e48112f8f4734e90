"""Numbers and users' text, made fit for people to read."""

import html
import math
import re
from collections.abc import Iterable, Iterator, Sequence

# Control characters, those that reorder text, undecodable bytes, and those that XML forbids.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """`text` with each character that could steer a terminal written as an escape."""
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def shortened(text: str, most: int) -> str:
    """`text`, or its start and an ellipsis, in at most so many characters."""
    return text if len(text) <= most else text[: most - 1] + "…"


def shortened_name(name: str, most: int) -> str:
    """As `shortened`, but in the middle: a survey's columns differ only at their ends."""
    head = (most - 1) // 3
    return name if len(name) <= most else f"{name[:head]}…{name[head + 1 - most :]}"


def figure(value: float, spread: float, digits: int = 2) -> str:
    """`value` with as many decimals as show `digits` digits of its column's `spread`."""
    if not spread > 0:
        return f"{value:.10g}"
    decimals = digits - 1 - math.floor(math.log10(spread))
    if decimals > 7 or abs(value) >= 1e13:
        shown = digits + math.floor(math.log10(max(abs(value) / spread, 1)))
        return f"{value:.{min(shown, 15)}e}"
    return f"{value:z,.{max(decimals, 0)}f}"


def amount(value: float) -> str:
    """A size or a total, in at least three digits."""
    return figure(value, abs(value), 3)


def percent(share: float) -> str:
    """A share as a whole percentage, with a decimal if it is under 10% or over 99%."""
    if 0 < share < 0.0005 or 0.9995 <= share < 1:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share:.0%}" if share in (0, 1) or 0.0995 < share < 0.9905 else f"{share:.1%}"


def paragraphs(lines: Iterable[str]) -> str:
    """Lines as HTML, in which they stay text."""
    return "".join(f"<p>{html.escape(printable(line))}</p>" for line in lines)


def aligned(lines: Sequence[Sequence[str]]) -> Iterator[str]:
    """A table in plain text, indented, with each cell at the right of its column."""
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return (f"  {'  '.join(map(str.rjust, line, widths))}".rstrip() for line in lines)
