"""Text among numbers: bands, ids and dates make a column text."""

from fcm_cli.io.tables.cells import matches
from fcm_cli.io.tables.census import Values
from fcm_cli.io.tables.roles import NAMED_YEARS, ROWS_TO_TELL_UNIQUE

DATE = r"^\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|^\d{4}-(0[1-9]|1[0-2])$"
BAND = (
    r"(?i)^\D?[\d.,]+ ?(-|–|to) ?\D?[\d.,]+\D*$|\d ?\+$|^[>≥]=? ?\D?\d|\d (or|and) [a-z]+$|"
    r"^(under|over|below|above|up to|(less|more|fewer) than) \D?\d"
)
# As in 136A, C536379 or Bako-09. Other letters are more often units, currencies or typos.
LETTERED = r"^\d+-?[ABab]$|^[A-Z]\d+$|^[A-Za-z]+[-_]\d+$"


def is_text_after_all(values: Values) -> bool:
    """Of a column that is mostly numbers: do its other cells show that it measures nothing?"""
    if not len(values.words) or (len(values.numbers) and not values.is_whole):
        return False
    if values.lies_in(*NAMED_YEARS) and matches(values.words, DATE).any():
        return True
    may_be_ids = values.is_few or (values.is_whole and _look_like_ids(values))
    return are_bands(values) or (may_be_ids and bool(matches(values.words, LETTERED).any()))


def are_bands(values: Values) -> bool:
    """Has it few values, with bands such as `25-29` or `3+` among them? A lone one is a typo."""
    return values.is_few and values.n_worded > 1 and bool(matches(values.words, BAND).any())


def _look_like_ids(values: Values) -> bool:
    """Ids run through a range, or are long and of one width."""
    low, high = values.numbers[0], values.high
    is_run = values.is_dense and (values.is_unique or len(values.numbers) >= ROWS_TO_TELL_UNIQUE)
    return is_run or bool(low >= 1000 and len(f"{low:.0f}") == len(f"{high:.0f}"))
