class FcmError(ValueError):
    """A problem that the user can mend. The message names the cause and the way out."""


def counted(number: float, noun: str) -> str:
    """`1 row`, `2,000 rows`."""
    return f"{number:,.0f} {noun}{'' if number == 1 else 's'}"
