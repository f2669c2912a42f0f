"""Unix seconds from dates as loggers and spreadsheets write them.

A long series has few distinct days and few distinct times of day, so each is parsed only once.
"""

import calendar
import re
from contextlib import suppress
from datetime import UTC, datetime
from math import nan

import numpy as np

from wakegrid.controller.arrays import Bools, Floats
from wakegrid.controller.inputs.csv_cells import Column

_DAY_FIRST = ("%d %m %Y", "%d %m %y", "%Y %m %d")
_MONTH_FIRST = ("%m %d %Y", "%m %d %y", "%Y %m %d")
_MONTH_NAMED = ("%d %b %Y", "%d %b %y", "%b %d %Y", "%b %d %y", "%Y %b %d")
_SHORT_MONTHS = {name[:end].lower(): name[:3] for name in calendar.month_name for end in (4, None)}
_DECORATION = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\W+|(?<=\d)(st|nd|rd|th)\b")
_YEAR_AT_EITHER_END = re.compile(r"\d\d?-\d\d?\W+\d\d")  # as in 24-01-13
_CLOCK = re.compile(
    r"(\d\d?):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))?\s*(?:([ap])\.?m\.?)?"
    r"\s*(?:z|utc|gmt)?\s*(?:([-+])([01]?\d):?([0-5]\d)?)?(?:\s*utc)?"
)
_UNREADABLE = "is not a date and time; write it like 2024-03-31 14:30:00, or with an offset +02:00"


def parse_dates(column: Column, day_first: bool | None) -> Floats:
    """Unix seconds of each cell. A time without an offset is UTC."""
    import pyarrow as pa
    import pyarrow.compute as pc

    for zone in (None, "UTC"):  # a column that is all ISO 8601 needs no more than a cast
        with suppress(pa.ArrowInvalid):
            kind = pa.timestamp("us", zone)
            column.cells[:1].cast(kind)  # a cast that fails is slow, so try one cell first
            return np.asarray(column.cells.cast(kind).cast(pa.int64())) / 1e6
    split = r"(?s)^(?P<day>.*?)(?:[t ,_]+(?P<clock>\d\d?:\d\d.*))?$"
    parts = pc.extract_regex(pc.utf8_lower(column.cells), split)
    days, clocks = map(pc.dictionary_encode, parts.flatten())
    clock_s = np.array([_clock_seconds(text) for text in clocks.dictionary.to_pylist()])
    day_s = np.array([_day_seconds(text) for text in days.dictionary.to_pylist()])
    as_day_first, as_month_first = day_s[days.indices].T + clock_s[clocks.indices]
    column.refuse(np.isnan(as_day_first) & np.isnan(as_month_first), _UNREADABLE)

    source = "the option `day_first` sets"
    if day_first is None:
        source = "rows above it use"
        settles = np.isnan(as_day_first) | np.isnan(as_month_first)
        if not settles.any():
            cause = "could be day first or month first; set the option `day_first` to true or false"
            column.refuse(as_day_first != as_month_first, cause)
        day_first = bool(np.isnan(as_month_first[settles.argmax()]))
    seconds, order = (as_day_first, "day") if day_first else (as_month_first, "month")
    column.refuse(np.isnan(seconds), f"is not a date in the {order}-first order that {source}")
    return np.ascontiguousarray(seconds)


def refuse_day_numbers(values: Floats, column: Column) -> None:
    """Refuse dates that a spreadsheet saved as days since 1900, which would pass for seconds.

    They lie from 1982 to 2064, on whole minutes, and have endless decimals (45363.9861111).
    """

    def whole(numbers: Floats) -> Bools:
        return np.abs(numbers - numbers.round()) < 0.01

    if values.min() > 30_000 and values.max() < 60_000 and whole(values * 1440).all():
        cause = "looks like a spreadsheet's day number, not seconds; format the column as dates"
        column.refuse(~whole(values * 10_000), cause)


def refuse_long_numbers(values: Floats, column: Column) -> None:
    """Refuse Unix milliseconds, and dates such as 2024031314, which would pass for seconds."""
    compact = r"^(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(([01]\d|2[0-4])([0-5]\d){0,2})?$"
    if values.min() > 1e7 and (dates := column.matches(compact)).all():
        column.refuse(dates, "looks like a date, not seconds; write it like 2024-03-31 14:30")
    cause = "is too large for seconds; for milliseconds, end the column's name with (ms)"
    column.refuse(values > 1e11, cause)


def _day_seconds(text: str) -> tuple[float, float]:
    """The start of a day, read day first and read month first; NaN where that gives no date."""
    with suppress(ValueError):
        moment = datetime.fromisoformat(text.upper())  # such as 20240331T143000Z
        return (moment.replace(tzinfo=moment.tzinfo or UTC).timestamp(),) * 2
    text = _DECORATION.sub("", text).removesuffix(".")
    words = [_SHORT_MONTHS.get(word, word) for word in re.split("[-/., ]+", text)]
    if len(words) != 3 or max(map(len, words)) > 4 or _YEAR_AT_EITHER_END.fullmatch(text):
        return nan, nan
    if any(map(str.isalpha, words)):
        return (_midnight(words, _MONTH_NAMED),) * 2
    return _midnight(words, _DAY_FIRST), _midnight(words, _MONTH_FIRST)


def _midnight(words: list[str], formats: tuple[str, ...]) -> float:
    for spelling in formats:
        with suppress(ValueError):
            return datetime.strptime(" ".join(words), spelling).replace(tzinfo=UTC).timestamp()
    return nan


def _clock_seconds(text: str) -> float:
    """Seconds from midnight UTC to a time of day with an optional offset; NaN if it is none."""
    match = _CLOCK.fullmatch(text or "0:00")
    if match is None:
        return nan
    hours, minutes, seconds, half, sign, offset_hours, offset_minutes = match.groups("")
    hour = int(hours) % 12 + 12 * (half == "p") if half else int(hours)
    local_s = 3600 * hour + 60 * int(minutes) + float(seconds.replace(",", ".") or 0)
    if local_s > 86_400 or (half and int(hours) > 12):  # meters end a day with 24:00
        return nan
    offset_s = 3600 * int(offset_hours or 0) + 60 * int(offset_minutes or 0)
    return local_s + offset_s if sign == "-" else local_s - offset_s
