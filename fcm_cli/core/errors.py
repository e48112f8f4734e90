"""The error that users see, and the phrases that messages share."""

from collections.abc import Sequence


class FcmError(ValueError):
    """A problem that the user can mend. The message names the cause and the way out."""


def counted(number: float, noun: str) -> str:
    """`1 row`, `2,000 rows`."""
    return f"{number:,.0f} {noun}{'' if number == 1 else 's'}"


def listed(names: Sequence[str], most: int = 12) -> str:
    """`a, b, c and 5 more`."""
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)
