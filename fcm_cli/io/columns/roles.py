"""Columns that measure nothing: ids, counters, times, codes and classes.

The values decide. A name, as lower-case words (`CustomerID` is "customer id"), only lowers the
evidence that they need.
"""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa

from fcm_cli.core.arrays import Floats
from fcm_cli.core.data.names import is_numbered_series, words_of
from fcm_cli.core.stats.quantiles import present
from fcm_cli.io.columns.answers import holds_several_answers
from fcm_cli.io.columns.features import is_earlier_result
from fcm_cli.io.columns.profile import EMPTY, MANY_LEVELS, NUMBER, OTHER, ColumnProfile
from fcm_cli.io.columns.values import (
    DATE,
    FEW_VALUES,
    NAMED_YEARS,
    ROWS_TO_TELL_UNIQUE,
    YEARS,
    ValueCounts,
)
from fcm_cli.io.tables.cells import BadCell, level_numbers, matches
from fcm_cli.io.tables.table import Table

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
COUNTER = re.compile(r"obs|observation|case|record|entry|seq|sequence|counter|sample|run|order")
EXPORTED_INDEX = re.compile(r"|row ?names?|level 0|index level \d+|unnamed \d+( \d+)?")
OWN_COLUMNS = re.compile(r"(cluster|cluster_name|membership|distance|outlier|u_\d+|u_noise)")
_ANY_NAME = re.compile(
    "|".join(p.pattern for p in (IDENTIFIER, INDEX, SERIAL, PHONE, CODE, YEAR, TIME, LABEL))
)

SEVERAL_ANSWERS = "several answers to split"

# Set by hand.
SECONDS, NAMED_SECONDS = (1e9, 2.2e9), (1e8, 4.2e9)  # since 1970: 2001 to 2039, 1973 to 2103
SHEET_DAYS = (1e4, 6e4)  # since 1900, as a spreadsheet counts them: 1927 to 2064
ROWS_IN_A_CLASS = 5


def role_of(profile: ColumnProfile) -> str | None:
    """What a column does in place of measuring: it may name, count or label the rows."""
    name, words, kind = profile.name, profile.words, profile.kind
    if profile.is_element:
        return None
    if kind == OTHER and pa.types.is_temporal(profile.column.dtype):
        return "dates"
    if kind in (EMPTY, OTHER):
        return kind
    if OWN_COLUMNS.fullmatch(name) and is_earlier_result(profile.table):
        return "an earlier result"
    is_exported_index = EXPORTED_INDEX.fullmatch(words) and (words or name in ("", "#"))
    if profile.column.role == "index" or is_exported_index:
        return "index"
    if profile.is_tick_box:
        return "label" if LABEL.fullmatch(words) else None
    if kind != NUMBER:
        return role_of_text(profile.values, words)
    if profile.is_measured and not _ANY_NAME.fullmatch(words):
        return None
    return _role_of_numbers(profile.values, words)


def role_of_text(values: ValueCounts, words: str) -> str | None:
    """What a column of text is, if it is no category."""
    if INDEX.fullmatch(words):
        return "index"
    if IDENTIFIER.fullmatch(words):
        return "identifier"
    only_years = not len(values.numbers) or values.lies_in(*NAMED_YEARS)
    if len(values.words) and only_years and matches(values.words, DATE).all():
        return "dates"
    is_too_varied = values.is_mostly_unique or values.n_distinct > MANY_LEVELS
    if is_too_varied and holds_several_answers(values.words):
        return SEVERAL_ANSWERS
    if values.is_mostly_unique or len(values.numbers) > max(FEW_VALUES, len(values.words)):
        return "identifier"
    if values.n_distinct > MANY_LEVELS:
        return "too many levels"
    return "label" if LABEL.fullmatch(words) else None


def _role_of_numbers(values: ValueCounts, words: str) -> str | None:
    if YEAR.fullmatch(words) and values.lies_in(*NAMED_YEARS) and _is_calendar(values, words):
        return "year"
    may_be_dates = not QUANTITY.fullmatch(words)
    if may_be_dates and _are_times(values, bool(TIME.fullmatch(words))):
        return "identifier" if IDENTIFIER.fullmatch(words) or PHONE.fullmatch(words) else "time"
    if "date" in words.split() and values.lies_in(*SHEET_DAYS):
        return "time"
    if not values.is_whole:  # a stray fraction does not make measurements of ids
        is_mostly_whole = values.counts @ (values.numbers % 1 > 0) < 0.1 * values.n_filled
        return (
            "identifier"
            if is_mostly_whole and not values.has_unit and IDENTIFIER.fullmatch(words)
            else None
        )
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


def names_classes(values: ValueCounts, words: str) -> bool:
    """Are these a few whole numbers, under a name that only classes have?"""
    return bool(CLASSES.fullmatch(words)) and values.is_whole and values.is_few


def class_column(numbers: Sequence[ColumnProfile]) -> str | None:
    """Among the `numbers` that vary: a lone column of codes that stands where classes do."""
    coded = [each for each in numbers if not each.is_measured and _are_codes(each.values)]
    if len(coded) != 1 or len(numbers) < 3:
        return None
    [codes] = coded
    counts = codes.values.counts
    if counts.sum() < ROWS_IN_A_CLASS * len(counts):
        return None
    # Classes often come in sorted runs, but the order of the rows must not decide. So the test is
    # whether all values are equally common, which those of a count or a rating hardly ever are.
    is_designed = np.ptp(counts) == 0 and all(n.is_measured for n in numbers if n is not codes)
    is_at_an_end = codes in (numbers[0], numbers[-1])
    is_placed = is_at_an_end and (is_designed or is_numbered_series(codes.table.names))
    return codes.name if is_placed or GROUP.fullmatch(codes.words) else None


def gives_away(table: Table, counter: str, targets: Sequence[str]) -> bool:
    """Does a counter leak a target: by its name, or as it numbers rows sorted by the target?"""
    if COUNTER.fullmatch(words_of(counter)):
        return True
    with suppress(BadCell):
        order = np.argsort(table.numbers.parse(table.head.column(counter)), kind="stable")
        return any(_is_sorted(present(_first_values(table, name)[order])) for name in targets)
    return False


def _is_calendar(values: ValueCounts, words: str) -> bool:
    """2018.25 is a quarter under `year`, but money under `rent_per_year`."""
    return words in ("year", "yr") or (values.is_whole and "per" not in words.split())


def _are_codes(values: ValueCounts) -> bool:
    """A few small whole numbers with few left out, such as 1, 2, 3 or −1, 1 or 2, 4."""
    if not (values.is_whole and values.is_few):
        return False
    return bool(-1 <= values.numbers[0] <= 2) and values.span <= 2 * len(values.numbers)


def _are_identifiers(values: ValueCounts, words: str) -> bool:
    if PHONE.fullmatch(words):
        return values.lies_in(1e6, np.inf)
    if SERIAL.fullmatch(words) and values.is_unique:
        would_repeat = len(values.numbers) ** 2 > 6 * values.span  # by chance, 19 times in 20
        if would_repeat or values.lies_in(1000, np.inf) or _counts_rows(values):
            return True
    return bool(IDENTIFIER.fullmatch(words))


def _counts_rows(values: ValueCounts) -> bool:
    """With enough rows, a counter may skip the numbers of rows that were deleted."""
    n = len(values.numbers)
    skips_few = values.is_dense if n >= ROWS_TO_TELL_UNIQUE else values.span == n
    return n > 2 and values.is_unique and skips_few


def _are_times(values: ValueCounts, is_named: bool) -> bool:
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


def _first_values(table: Table, name: str) -> Floats:
    cells = table.head.column(name)
    if table.holds_numbers(name):
        return table.numbers.parse(cells)
    return level_numbers(cells, table.numbers.missing)[0]


def _is_sorted(values: Floats) -> bool:
    """In order; or, for a few values, in runs that are far longer than chance would give."""
    steps, shares = np.diff(values), np.unique(values, return_counts=True)[1] / max(len(values), 1)
    if (steps >= 0).all() or (steps <= 0).all():
        return True
    changes_by_chance = len(steps) * (1 - shares @ shares)
    return len(shares) <= FEW_VALUES and bool(np.count_nonzero(steps) < changes_by_chance / 4)
