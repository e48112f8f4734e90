"""Cells as times, their parts, and the order of levels that are times or numbers."""

import calendar
import re
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fcm_cli.core.arrays import Floats
from fcm_cli.core.errors import FcmError
from fcm_cli.core.options import PivotOptions
from fcm_cli.io.tables.cells import BadCell, NumberFormat, filled_cells, is_text, only_where

NUMERIC_DATE = r"^(?P<first>\d\d?)[./-](?P<second>\d\d?)[./-](?P<year>\d{4}|\d\d)\b"
OFFSET = r"(:\d\d(?:\.\d+)?) ?(?:Z|UTC|[-+]\d\d(?::?\d\d)?)$"
YEAR = r"(^|\D)\d{4}(\d{4}|\d{10})?(\D|$)"  # without one, pandas would make a date up
EPOCHS = (1e9, 2e9)  # 2001 to 2033. Past that, 2024033118 could be a date with its hour
CALENDAR = {
    name.casefold(): place
    for names in (calendar.month_name, calendar.month_abbr, calendar.day_name, calendar.day_abbr)
    for place, name in enumerate(names)
}


def is_day_first(columns: Iterable[pa.ChunkedArray], options: PivotOptions, name: str) -> bool:
    """Of dates such as 01/02/2024: as the options say, or as the first one that tells."""
    if options.day_first or options.month_first:
        return options.day_first
    unclear = None
    for cells in columns:
        texts = pc.utf8_trim_whitespace(cells.unique()) if is_text(cells.type) else pa.array([""])
        found = pc.extract_regex(texts, NUMERIC_DATE).drop_null()
        if not len(found) and not unclear and pc.any(pc.match_substring_regex(texts, YEAR)).as_py():
            return False  # they are written another way
        first, second, year = (part.cast(pa.int64()).to_numpy() for part in found.flatten())
        if (second > 12).any() or ((first > 12) & (year > 99)).any():  # 13/01/02 may be in 2013
            return not (second > 12).any()
        if len(found):
            unclear = "/".join(found[0].as_py().values())
    if unclear:
        problem = f"Column '{name}' has dates such as {unclear}, with the day or the month first."
        raise FcmError(problem, "Pass `day_first` or `month_first`.")
    return False


def times_of(
    cells: pa.ChunkedArray, day_first: bool, as_on_the_clock: bool = False
) -> pd.DatetimeIndex:
    """In UTC, or else as the local clock showed them. Raises BadCell for any other filled cell."""
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        times = pd.DatetimeIndex(cells.to_pandas(date_as_object=False))
        if times.tz:
            times = times.tz_localize(None) if as_on_the_clock else times.tz_convert(None)
        return times.as_unit("us")
    texts = cells.cast(pa.string())
    with suppress(pa.ArrowInvalid):  # ISO times without an offset, which Arrow reads far faster
        texts[:1].cast(pa.timestamp("us"))
        return pd.DatetimeIndex(texts.cast(pa.timestamp("us")).to_numpy())
    with suppress(pa.ArrowInvalid):
        texts[:1].cast(pa.float64())
        numbers = filled_cells(texts).cast(pa.float64()).to_numpy()
        for scale in (1, 1e3):  # seconds or milliseconds since 1970
            if not ((numbers < EPOCHS[0] * scale) | (numbers >= EPOCHS[1] * scale)).any():
                return pd.DatetimeIndex(pd.to_datetime(numbers * (1e6 / scale), unit="us")).as_unit(
                    "us"
                )
    encoded = texts.combine_chunks().dictionary_encode(null_encoding="encode")
    distinct = _with_the_year_first(filled_cells(encoded.dictionary), day_first)
    if as_on_the_clock:
        distinct = pc.replace_substring_regex(distinct, OFFSET, r"\1")
    dated = only_where(pc.match_substring_regex(distinct, YEAR), distinct).to_pandas()
    found = pd.to_datetime(dated, format="ISO8601", utc=True, errors="coerce")
    if (found.isna() & dated.notna()).any():
        found = pd.to_datetime(dated, format="mixed", utc=True, errors="coerce")
    rows = encoded.indices.to_numpy()
    if (is_bad := (found.isna().to_numpy() & np.asarray(distinct.is_valid()))[rows]).any():
        raise BadCell(int(is_bad.argmax()), "is not a date", "Write it as 2024-03-31, or empty it.")
    return pd.DatetimeIndex(found).tz_convert(None).as_unit("us").take(rows)


def _with_the_year_first(texts: pa.Array, day_first: bool) -> pa.Array:
    rewritten = {
        r"^(\d\d?[./-]\d\d?[./-])([0-6]\d)\b": r"\120\2",  # a year of two digits is in 1970 to 2069
        r"^(\d\d?[./-]\d\d?[./-])(\d\d)\b": r"\119\2",
        NUMERIC_DATE: r"\3-\2-\1" if day_first else r"\3-\1-\2",
        r"^Q([1-4])\W*(\d{4})$": r"\2Q\1",
        **{rf"^(\d{{4}})\W*Q{n}$": rf"\1-{3 * n - 2:02}-01" for n in (1, 2, 3, 4)},
        r"^\d{4}-(1[3-9]|[2-9]\d)-.*": "?",  # pandas would swap the day and the month
    }
    for pattern, replacement in rewritten.items():
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    return texts


def part_of(times: pd.DatetimeIndex, part: str) -> pa.Array:
    """One of `TIME_PARTS`, as text."""
    cells = pa.array(times)
    if part in ("date", "time", "weekday"):
        distinct, form = (
            cells.unique(),
            {"date": "%Y-%m-%d", "time": "%H:%M", "weekday": "%A"}[part],
        )
        texts = pa.array(pd.DatetimeIndex(distinct.to_pandas()).strftime(form), pa.string())
        return texts.take(pc.index_in(cells, distinct))
    return getattr(pc, "iso_week" if part == "week" else part)(cells).cast(pa.string())


def sort_keys(levels: pa.ChunkedArray, written: NumberFormat, day_first: bool) -> Floats:
    """Each level's place: by number, by time, by the calendar, or else by its text."""
    with suppress(BadCell):
        return written.parse(levels)
    texts = [text.casefold() for text in levels.to_pylist()]
    if all(text in CALENDAR for text in texts):
        return np.array([CALENDAR[text] for text in texts], float)
    with suppress(BadCell):
        times_of(levels[:1], day_first)  # fails far sooner
        return np.asarray(times_of(levels, day_first).to_numpy(), float)
    padded = [re.sub(r"\d+", lambda digits: digits[0].zfill(20), text) for text in texts]
    return np.asarray(pd.factorize(pd.Series(padded), sort=True)[0], float)
