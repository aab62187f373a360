"""Event times, as Unix milliseconds."""

import re
import time
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from functools import partial
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from streamsim.errors import InputError, quote
from streamsim.events.columns import Column, as_numbers, check_distinct, check_row
from streamsim.events.precision import NUMBER

Timestamp: TypeAlias = float | str | date | None
Duration: TypeAlias = float | str | timedelta

_Times = TypeVar("_Times", int, NDArray[Any])

WHEN_LOGGED = 2**63 - 1
"""In place of a time, on the way to the log: none was given."""

UNTIMED = 2**60
"""Added to the time of logging, for an event that has no timestamp and for the rating that it sets.

Such an event takes effect over all that was logged before it. It ties with a whole-second
timestamp of the same second, which may well have been taken after it.
"""

NO_CUTOFF = -(2**62)
"""In place of a cutoff: nothing has expired."""

MAX_AHEAD_MS = 86_400_000
EARLIEST_MS = -62_135_596_800_000  # the year 1
TOO_FAR_AHEAD = "is more than a day ahead; give Unix seconds, not milliseconds, and check the clock"

_UNIT_SECONDS = {"ms": 0.001, "s": 1, "min": 60, "h": 3600, "d": 86_400, "w": 604_800}
_DURATION = re.compile(r"(\d+\.?\d*) *(ms|s|min|h|d|w|(?:second|minute|hour|day|week)s?)?")
_LONGEST_SECONDS = 10**11


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def whole_second(ms: _Times) -> _Times:
    floored: _Times = ms - ms % 1000
    return floored


def plain_ms(ms: NDArray[Any]) -> NDArray[Any]:
    """Without `UNTIMED`."""
    return np.where(ms >= UNTIMED, ms - UNTIMED, ms)


def to_ms(timestamp: object, now: int) -> int:
    """Check Unix seconds, a date, a datetime (UTC if naive) or ISO 8601 text.

    >>> to_ms(1.5, now_ms()), to_ms("1970-01-02", now_ms())
    (1500, 86400000)
    """
    if timestamp is None:
        return WHEN_LOGGED
    try:
        ms = round(_seconds(timestamp) * 1000)
    except (ValueError, TypeError, OverflowError):
        raise InputError(
            f"the timestamp {quote(timestamp)} is not a time; use Unix seconds or ISO 8601"
        ) from None
    if ms > now + MAX_AHEAD_MS:
        raise InputError(f"the timestamp {quote(timestamp)} {TOO_FAR_AHEAD}")
    if ms < EARLIEST_MS:
        raise InputError(f"the timestamp {quote(timestamp)} is before the year 1; use Unix seconds")
    return ms


def to_seconds(name: str, duration: object) -> float:
    """Check a duration: seconds, a `timedelta`, or text such as "30d". It is kept to the ms.

    >>> to_seconds("window", "90min"), to_seconds("window", "2 days")
    (5400.0, 172800.0)
    """
    seconds = duration
    if isinstance(duration, timedelta):
        seconds = duration.total_seconds()
    elif isinstance(duration, str) and (match := _DURATION.fullmatch(duration.strip().lower())):
        unit = next(each for each in _UNIT_SECONDS if (match[2] or "s").startswith(each))
        seconds = float(match[1]) * _UNIT_SECONDS[unit]
    is_number = isinstance(seconds, int | float | np.integer | np.floating)
    if not is_number or seconds is True or not 0.001 <= cast(float, seconds) <= _LONGEST_SECONDS:
        raise InputError(
            f"{name} must be a positive number of seconds, or text such as 30d in "
            f"{', '.join(_UNIT_SECONDS)}, not {quote(duration)}"
        )
    return round(float(cast(float, seconds)), 3)


def column_to_ms(timestamps: Column, now: int) -> NDArray[np.int64]:
    """`to_ms` for a whole column."""
    check = partial(to_ms, now=now)
    seconds = as_numbers(timestamps)
    if seconds is None:
        distinct, codes = check_distinct(check, timestamps)
        return np.array(distinct, np.int64).take(codes)
    with np.errstate(all="ignore"):
        ms = np.rint(seconds.astype(float) * 1000)
    valid = valid_ms(ms, now)
    if not valid.all():
        check_row(check, timestamps, int(valid.argmin()))
    return np.array(ms, np.int64)


def valid_ms(ms: NDArray[Any], now: int) -> NDArray[np.bool_]:
    return (ms >= EARLIEST_MS) & (ms <= now + MAX_AHEAD_MS)


def _seconds(timestamp: object) -> float:
    if isinstance(timestamp, str):
        text = timestamp.strip()
        timestamp = float(text) if NUMBER.fullmatch(text) else datetime.fromisoformat(text)
    elif isinstance(timestamp, np.datetime64):
        timestamp = timestamp.astype("datetime64[us]").item()
    if isinstance(timestamp, date):
        if not isinstance(timestamp, datetime):
            timestamp = datetime(timestamp.year, timestamp.month, timestamp.day)
        return timestamp.replace(tzinfo=timestamp.tzinfo or UTC).timestamp()
    if isinstance(timestamp, int | float | np.number | Decimal) and not isinstance(timestamp, bool):
        return float(timestamp)
    raise TypeError
