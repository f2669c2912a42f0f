"""Unix seconds from dates as loggers and spreadsheets write them.

A long series has few distinct days and few distinct times of day, so each is parsed only once.
"""

import re
from contextlib import suppress
from datetime import UTC, datetime
from math import nan

import numpy as np
from numpy.typing import NDArray

from wakegrid.controller.inputs.csv_cells import Strings
from wakegrid.controller.inputs.numerals import refuse_first

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    name[:length]: number for number, name in enumerate(_MONTHS.split(), 1) for length in (3, 4, 9)
}
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\W+")
_DATE = re.compile(r"(\d{1,4}|[a-z]+)([-/., ]+)(\d{1,2}|[a-z]+)[-/., ]+(\d{1,4})\.?", re.ASCII)
_CLOCK = re.compile(
    r"(\d\d?):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))?\s*(?:([ap])\.?m\.?)?"
    r"\s*(?:z|utc|gmt)?\s*(?:([-+])([01]?\d):?([0-5]\d)?)?(?:\s*utc)?"
)
_UNREADABLE = "is not a date and time; write it like 2024-03-31 14:30:00, or with an offset +02:00"


def parse_dates(cells: Strings, day_first: bool | None) -> NDArray[np.float64]:
    """Unix seconds of each cell. A time without an offset is UTC."""
    import pyarrow as pa
    import pyarrow.compute as pc

    for zone in (None, "UTC"):  # a column that is all ISO 8601 needs no more than a cast
        with suppress(pa.ArrowInvalid):
            kind = pa.timestamp("us", zone)
            cells[:1].cast(kind)  # a cast that fails is slow, so try one cell first
            return np.asarray(cells.cast(kind).cast(pa.int64())) / 1e6
    split = r"(?s)^(?P<day>.*?)(?:[t ,_]+(?P<clock>\d\d?:\d\d.*))?$"
    days, clocks = map(
        pc.dictionary_encode, pc.extract_regex(pc.utf8_lower(cells), split).flatten()
    )
    clock_s = np.array([_clock_seconds(text) for text in clocks.dictionary.to_pylist()])
    day_s = np.array([_day_seconds(text) for text in days.dictionary.to_pylist()])
    as_day_first, as_month_first = day_s[days.indices].T + clock_s[clocks.indices]
    refuse_first(np.isnan(as_day_first) & np.isnan(as_month_first), cells, _UNREADABLE)

    source = "the option `day_first` sets"
    if day_first is None:
        source = "rows above it use"
        settles = np.isnan(as_day_first) | np.isnan(as_month_first)
        if not settles.any():
            cause = "could be day first or month first; set the option `day_first` to true or false"
            refuse_first(as_day_first != as_month_first, cells, cause)
        day_first = bool(np.isnan(as_month_first[settles.argmax()]))
    seconds, order = (as_day_first, "day") if day_first else (as_month_first, "month")
    refuse_first(
        np.isnan(seconds), cells, f"is not a date in the {order}-first order that {source}"
    )
    return np.ascontiguousarray(seconds)


def refuse_day_numbers(values: NDArray[np.float64], cells: Strings) -> None:
    """Refuse dates that a spreadsheet saved as days since 1900, which would pass for seconds.

    They lie from 1982 to 2064, on whole minutes, and have endless decimals (45363.9861111).
    """

    def whole(numbers: NDArray[np.float64]) -> NDArray[np.bool_]:
        return np.abs(numbers - numbers.round()) < 0.01

    if values.min() > 30_000 and values.max() < 60_000 and whole(values * 1440).all():
        cause = "looks like a spreadsheet's day number, not seconds; format the column as dates"
        refuse_first(~whole(values * 10_000), cells, cause)


def refuse_long_numbers(values: NDArray[np.float64], cells: Strings) -> None:
    """Refuse Unix milliseconds, and dates such as 2024031314, which would pass for seconds."""
    import pyarrow.compute as pc

    compact = r"^(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(([01]\d|2[0-4])([0-5]\d){0,2})?$"
    if values.min() > 1e7 and (dates := np.asarray(pc.match_substring_regex(cells, compact))).all():
        refuse_first(dates, cells, "looks like a date, not seconds; write it like 2024-03-31 14:30")
    cause = "is too large for seconds; for milliseconds, end the column's name with (ms)"
    refuse_first(values > 1e11, cells, cause)


def _day_seconds(text: str) -> tuple[float, float]:
    """The start of a day, read day first and read month first; NaN where that gives no date."""
    match = _DATE.fullmatch(re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", _WEEKDAY.sub("", text)))
    if match is None:
        try:
            moment = datetime.fromisoformat(text.upper())  # such as 20240331T143000Z
        except ValueError:
            return nan, nan
        return (moment.replace(tzinfo=moment.tzinfo or UTC).timestamp(),) * 2
    first, separator, second, last = match.groups()
    if first.isalpha():
        return (_midnight(last, first, second),) * 2
    if len(first) == 4:
        return (_midnight(first, second, last),) * 2
    if second.isalpha():
        return (_midnight(last, second, first),) * 2
    if separator == "-" and len(last) == 2:  # in 24-01-13 either end could be the year
        return nan, nan
    return _midnight(last, second, first), _midnight(last, first, second)


def _midnight(year: str, month: str, day: str) -> float:
    if len(year) == 2:
        year = ("19" if year >= "69" else "20") + year  # the POSIX rule
    try:
        date = datetime(int(year), int(_MONTH_NUMBERS.get(month, month)), int(day), tzinfo=UTC)
    except ValueError:
        return nan
    return date.timestamp() if len(year) == 4 else nan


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
