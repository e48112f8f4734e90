"""Numbers that measure nothing: ids, counters, times, codes and classes.

The values decide. A name, as lower-case words (`CustomerID` is "customer id"), only lowers the
evidence that they need.
"""

import re
from collections.abc import Sequence

import numpy as np

from fcm_cli.core.data.names import is_numbered_series, words_of
from fcm_cli.io.tables.census import Census, Values

_THINGS = (
    "row|record|sample|serial|case|order|invoice|account|customer|client|user|member|patient|"
    "subject|student|employee|passenger|product|item|store|session|transaction|ticket|phone"
)
IDENTIFIER = re.compile(
    rf"(.* )?(id|uid|uuid|guid|idno)|id .*|({_THINGS}) ?(id|no|nr|num|number|key)|"
    r"zip|zip ?code|sku|post(al)? ?code"
)
INDEX = re.compile(r"index|idx")
SERIAL = re.compile(r"(.* )?(no|nr|key)|row|number|serial|subject|patient|student|respondent")
PHONE = re.compile(r"(.* )?(phone|telephone|tel|mobile|fax)")
CODE = re.compile(
    r"(.* )?(?<!of )code|(.* )?fips|state ?fips?|"
    r"region|state|country|county|province|district|municipality|"
    r"row|col|column|block|plot|rep|replicate|batch"
)
YEAR = re.compile(r"(.* )?(year|yr|built|born|founded)( .*)?")
QUANTITY = re.compile(
    r"(.* )?(area|size|price|cost|amount|rent|total|count|views|population|weight|mass|length|"
    r"height|altitude|elevation|calories|kcal|bytes|sq ?ft|m2|[mck]?m|[mk]?g|rpm|usd|eur|gbp)"
)
TIME = re.compile(r"(.* )?(t|ts|time|timestamp|date|datetime|epoch|unix|created|updated|at)( .*)?")
LABEL = re.compile(
    r"((is|has|true|class|target|ground) )?(class|classes|label|labels|target|response|outcome|"
    r"truth|churn|churned|attrition|exited|survived|fraud|diagnosis|species)"
    r"( (label|class|flag|code|name|value|variable))?|.* (label|target)"
)
CLASSES = re.compile(r"(.* )?(class|label|species|diagnosis)( (code|id))?")
GROUP = re.compile(r"y|group|grp|type|kind|category|variety|cultivar|segment|cluster|[ck]lass?e")
_ANY_NAME = re.compile(
    "|".join(p.pattern for p in (IDENTIFIER, INDEX, SERIAL, PHONE, CODE, YEAR, TIME, LABEL))
)

# Set by hand.
YEARS, NAMED_YEARS = (1900, 2040), (1000, 2200)
SECONDS, NAMED_SECONDS = (1e9, 2.2e9), (1e8, 4.2e9)  # since 1970: 2001 to 2039, 1973 to 2103
SHEET_DAYS = (1e4, 6e4)  # since 1900, as a spreadsheet counts them: 1927 to 2064
ROWS_TO_TELL_UNIQUE = 20
ROWS_IN_A_CLASS = 5


def role_of(census: Census, name: str) -> str | None:
    """What a numeric column is, if it is not a measurement."""
    words = words_of(name)
    if census.is_measured(name) and not _ANY_NAME.fullmatch(words):
        return None
    values = census[name]
    if YEAR.fullmatch(words) and values.lies_in(*NAMED_YEARS) and _is_calendar(values, words):
        return "year"
    may_be_dates = not QUANTITY.fullmatch(words)
    if may_be_dates and _are_times(values, bool(TIME.fullmatch(words))):
        return "identifier" if IDENTIFIER.fullmatch(words) or PHONE.fullmatch(words) else "time"
    if "date" in words.split() and values.lies_in(*SHEET_DAYS):
        return "time"
    if not values.is_whole:
        return None
    if INDEX.fullmatch(words):
        return "index"
    if _are_identifiers(values, words):
        return "identifier"
    if LABEL.fullmatch(words) and (_are_codes(values) or names_classes(values, words)):
        return "label"
    if words in ("year", "yr") or (
        may_be_dates and values.lies_in(*YEARS) and len(values.numbers) > 1
    ):
        return "year"
    if CODE.fullmatch(words):
        return "code"
    return "row counter" if _counts_rows(values) else None


def names_classes(values: Values, words: str) -> bool:
    """Are these a few whole numbers, under a name that only classes have?"""
    return bool(CLASSES.fullmatch(words)) and values.is_whole and values.is_few


def class_column(census: Census, numbers: Sequence[str]) -> str | None:
    """Among the `numbers` that vary: a lone column of codes that stands where classes do."""
    coded = [name for name in numbers if not census.is_measured(name) and _are_codes(census[name])]
    if len(coded) != 1 or len(numbers) < 3:
        return None
    [name], columns = coded, census.table.names
    counts = census[name].counts
    if counts.sum() < ROWS_IN_A_CLASS * len(counts):
        return None
    # Classes often come in sorted runs, but the order of the rows must not decide. So the test is
    # whether all values are equally common, which those of a count or a rating hardly ever are.
    is_designed = np.ptp(counts) == 0 and all(census.is_measured(n) for n in numbers if n != name)
    is_at_an_end = name in (numbers[0], numbers[-1])
    is_placed = is_at_an_end and (is_designed or is_numbered_series(columns))
    return name if is_placed or GROUP.fullmatch(words_of(name)) else None


def _is_calendar(values: Values, words: str) -> bool:
    """2018.25 is a quarter under `year`, but money under `rent_per_year`."""
    return words in ("year", "yr") or (values.is_whole and "per" not in words.split())


def _are_codes(values: Values) -> bool:
    """A few small whole numbers with few left out, such as 1, 2, 3 or −1, 1 or 2, 4."""
    if not (values.is_whole and values.is_few):
        return False
    return bool(-1 <= values.numbers[0] <= 2) and values.span <= 2 * len(values.numbers)


def _are_identifiers(values: Values, words: str) -> bool:
    if PHONE.fullmatch(words):
        return values.lies_in(1e6, np.inf)
    if SERIAL.fullmatch(words) and values.is_unique:
        would_repeat = len(values.numbers) ** 2 > 6 * values.span  # by chance, 19 times in 20
        if would_repeat or values.lies_in(1000, np.inf) or _counts_rows(values):
            return True
    return bool(IDENTIFIER.fullmatch(words))


def _counts_rows(values: Values) -> bool:
    """With enough rows, a counter may skip the numbers of rows that were deleted."""
    n = len(values.numbers)
    skips_few = values.is_dense if n >= ROWS_TO_TELL_UNIQUE else values.span == n
    return n > 2 and values.is_unique and skips_few


def _are_times(values: Values, is_named: bool) -> bool:
    """Dates such as 20240131, or Unix times in any unit from seconds to nanoseconds."""
    numbers = values.numbers
    if len(numbers) < 2 or values.has_unit or not (values.is_whole or is_named):
        return False
    for scale in (1, 1e6):  # 20240131235959 has the time of day too
        if values.lies_in(YEARS[0] * 1e4 * scale, (YEARS[1] + 1) * 1e4 * scale):
            months, days = np.divmod(numbers // scale % 1e4, 100)
            return bool(np.isin(months, range(1, 13)).all() and np.isin(days, range(1, 32)).all())
    low, high = NAMED_SECONDS if is_named else SECONDS
    is_narrow = values.high < 1.25 * numbers[0]  # amounts in the billions spread further
    return bool(is_named or is_narrow) and any(
        values.lies_in(low * scale, high * scale) for scale in (1, 1e3, 1e6, 1e9)
    )
