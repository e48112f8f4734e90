"""The order that names have of their own: those of a series of columns, and of bands."""

import calendar
import re
from collections.abc import Iterable
from itertools import pairwise

from fcm_cli.core.clustering.model import Model

FEWEST_COLUMNS = 4  # of a series
NUMBER = re.compile(r"\d+(?:\.\d+)?")
CALENDAR = (calendar.month_name, calendar.month_abbr, calendar.day_name, calendar.day_abbr)
TIMES = re.compile(r"(?i)\d.*|(.*[\W_])?(hour|day|week|month|quarter|year|time)[\W_]*\d.*")
AMOUNT = re.compile(r"((?:(?<![\w.])-)?(?:\d+(?:,\d{3})*(?:\.\d+)?|\.\d+))(?:([km])\b)?")
FACTORS = {"": 1, "k": 1e3, "m": 1e6}
BELOW = re.compile(r"<|≤|\b(under|below|less|fewer|up to)\b")


def positions(model: Model) -> list[float] | None:
    """Where the columns lie along an axis, if they are alike and in order; otherwise None."""
    encoding = model.encoding
    names = [encoding.columns[index] for index in encoding.measures]
    if len(names) < FEWEST_COLUMNS:
        return None
    is_scaled_by_row, evenly = encoding.row_scale != "none", list(map(float, range(len(names))))
    if any({*map(str.casefold, names)} <= {*map(str.casefold, each)} for each in CALENDAR):
        return evenly
    numbers = [list(map(float, NUMBER.findall(name))) for name in names]
    is_alike = len({NUMBER.sub("0", name) for name in names}) == 1
    is_in_order = numbers in (sorted(numbers), sorted(numbers, reverse=True))
    has_one_unit = is_scaled_by_row or model.scaling.name == "none" or TIMES.fullmatch(names[0])
    if is_alike and is_in_order and has_one_unit:
        last = [each[-1] for each in numbers]
        is_plain = all(a[:-1] == b[:-1] and a != b for a, b in pairwise(numbers))
        return last if is_plain else evenly
    return evenly if is_scaled_by_row else None


def in_order(levels: Iterable[str]) -> list[str]:
    """Bands such as "Under 15K" and "100-124K" by their numbers, then the rest by the alphabet."""

    def key(level: str) -> tuple[str, float, bool, str]:
        if not (found := AMOUNT.search(text := level.casefold())):
            return f"1{text}", 0, False, text
        is_below = bool(BELOW.search(text))
        lead = re.sub(r"\W|over|above|more than|than", "", BELOW.sub("", text[: found.start()]))
        (low, own), *rest = ((float(n.replace(",", "")), s) for n, s in AMOUNT.findall(text))
        shared = next((suffix for high, suffix in rest if low <= high), "")  # as in 15-24K
        value = low * FACTORS[own or shared]
        return f"1{lead}" if lead else "0", value, not is_below, text

    return sorted(levels, key=key)
