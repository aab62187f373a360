"""Times as files spell them."""

import math
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import cached_property, lru_cache
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from streamsim.errors import quote
from streamsim.events.precision import NUMBER
from streamsim.events.times import MAX_AHEAD_MS, now_ms
from streamsim.files.hints import SAY_DAY_ORDER, DoubtError
from streamsim.files.values import MISSING

_DAY_AND_MONTH = re.compile(r"\s*(\d\d?)[-/. ](\d\d?)[-/., ] ?(?:\d{4}|\d\d)\b")
_CLOCK = re.compile(
    r"[ T,]+(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))? ?([AaPp][Mm]\b)? ?([+-][\d:]+|[A-Z][\w/+:-]*)?"
)
_GROUPED = re.compile(r"\d{1,3}(\D\d{3}){2,3}")  # Unix seconds, with thousands marks
_OTHER_DAYS = ["%Y %m %d", "%d %b %Y", "%d %B %Y", "%d %b %y", "%b %d %Y", "%B %d %Y"]
_OTHER_DAYS += ["%a %b %d %Y", "%a %d %b %Y"]
_ZONE_HOURS = {"Z": 0, "EDT": -4, "CDT": -5, "CST": -6, "MDT": -6, "PDT": -7, "PST": -8, "BST": 1}
_ZONE_HOURS |= {"CEST": 2, "EEST": 3, "MSK": 3, "HKT": 8, "SGT": 8, "JST": 9, "KST": 9, "AEST": 10}

# A spreadsheet counts days from 1900. These are from 1954 to 2119.
_LEAST_SERIAL, _MOST_SERIAL, _SERIAL_1970 = 20_000, 80_000, 25569
_DAY_MS = 86_400_000
_UNIT_MS = {"seconds": 1e3, "milliseconds": 1.0, "microseconds": 1e-3, "nanoseconds": 1e-6}
_MOST_MS = 1e14  # from 1973 to the year 5000, a time's size gives its unit away
_LEAST_LIKELY_MS = 631e9  # 1990
_LONGEST_DATE = 80


def is_date(text: str) -> bool:
    """One that is written out, as opposed to a number."""
    if len(text) > _LONGEST_DATE or NUMBER.fullmatch(text):
        return False
    return any(_written(text, day_first) < math.inf for day_first in (False, True))


def is_time(text: str) -> bool:
    """A date, or a number that would be a likely time."""
    if not NUMBER.fullmatch(text):
        return is_date(text)
    number = float(text)
    is_likely = _LEAST_LIKELY_MS < _unix(np.array(number)) < now_ms() + MAX_AHEAD_MS
    return bool(is_likely) or _compact(number) < math.inf


class Times:
    """Reads one column. `blocks` gives all of it, in case its dates need a look ahead."""

    def __init__(
        self, name: str, day_first: bool | None, blocks: Callable[[], Iterable[Any]]
    ) -> None:
        self.form = ""
        """How they are read, for the user. For numbers, the first that come decide."""
        self._name, self._asked, self._blocks = name, day_first, blocks

    def read(self, cells: Any) -> NDArray[np.float64]:
        """Unix milliseconds: NaN for a missing time, and infinite for one that cannot be read."""
        if isinstance(cells, np.ndarray) and cells.dtype.kind == "M":
            self.form = "dates"
            return (cells - np.datetime64(0, "s")) / np.timedelta64(1, "ms")
        with suppress(ValueError, TypeError, OverflowError):
            return self._from_numbers(np.array(cells, float))
        texts = [str(cell).strip() for cell in cells]
        distinct = dict.fromkeys(texts)
        numbers = list(filter(NUMBER.fullmatch, distinct))
        found = dict(zip(numbers, self._from_numbers(np.array(numbers, float)), strict=True))
        found |= {text: self._from_text(text) for text in distinct if text not in found}
        return np.fromiter(map(found.__getitem__, texts), float, len(texts))

    def _from_numbers(self, numbers: NDArray[np.float64]) -> NDArray[np.float64]:
        finite = numbers[np.isfinite(numbers)]
        if not self.form and len(finite):
            low, high = float(finite.min()), float(finite.max())
            units = (unit for unit, ms in _UNIT_MS.items() if high < _MOST_MS / ms)
            self.form = f"Unix {next(units, 'seconds')}"
            is_named_date, has_clocks = "dat" in self._name.lower(), (finite % 1).any()
            if max(_compact(low), _compact(high)) < math.inf:
                self.form = "dates as year, month and day"
            elif _LEAST_SERIAL <= low <= high < _MOST_SERIAL and (is_named_date or has_clocks):
                self.form = "spreadsheet dates"
        if self.form == "dates as year, month and day":
            return np.where(np.isnan(numbers), np.nan, list(map(_compact, numbers.tolist())))
        if self.form == "spreadsheet dates":
            return (numbers - _SERIAL_1970) * _DAY_MS
        return _unix(numbers)

    def _from_text(self, text: str) -> float:
        if text.lower() in MISSING:
            return math.nan
        self.form = self.form or "dates"
        return _written(text, bool(_DAY_AND_MONTH.match(text)) and self._day_first)

    @cached_property
    def _day_first(self) -> bool:
        day_first, example = self._asked, None
        for cells in self._blocks() if day_first is None else ():
            found = filter(None, map(_DAY_AND_MONTH.match, map(str, cells)))
            pairs = {(int(each[1]), int(each[2])): each.string for each in found}
            if lead := sum((a > 12) - (b > 12) for a, b in pairs):
                day_first = lead > 0
                break
            example = example or next((text for (a, b), text in pairs.items() if a != b), None)
        if day_first is not None:
            self.form = f"dates, {'day' if day_first else 'month'} first"
        elif example:
            doubt = f"its dates do not settle which is day and which month, as in {quote(example)}"
            raise DoubtError(doubt, SAY_DAY_ORDER)
        return bool(day_first)


def _unix(numbers: NDArray[np.float64]) -> NDArray[np.float64]:
    units = np.array([*_UNIT_MS.values(), 1])
    return np.asarray(numbers * units[(_MOST_MS / units[:-1]).searchsorted(abs(numbers), "right")])


@lru_cache(4096)
def _compact(number: float) -> float:
    """As in 20240131, or 20240131235959."""
    digits = re.fullmatch(r"((?:19|20)\d{6})(\d{6})?", f"{number:.0f}")
    return _written(f"{digits[1]}T{digits[2] or '00'}", False) if digits else math.inf


def _written(text: str, day_first: bool) -> float:
    """ISO 8601, 31/01/2024 or 31 Jan 2024, each with or without a clock, or 1.584.144.000."""
    with suppress(ValueError):
        time = datetime.fromisoformat(text)
        return time.replace(tzinfo=time.tzinfo or UTC).timestamp() * 1000
    if _GROUPED.fullmatch(text):
        return float(re.sub(r"\D", "", text)) * 1000
    clock = _CLOCK.search(text)
    hour, minute, second, half, zone = clock.groups("") if clock else ("",) * 5
    hours = int(hour) % 12 + 12 * (half[0] in "Pp") if half else int(hour or 0)
    with suppress(ValueError, LookupError, OSError):
        day = _day(_CLOCK.sub("", text, 1), day_first)
        time = day.replace(hour=hours, minute=int(minute or 0), tzinfo=_zone(zone))
        return (time.timestamp() + float(second or 0)) * 1000
    return math.inf


@lru_cache(4096)
def _day(text: str, day_first: bool) -> datetime:
    order = "%d %m" if day_first else "%m %d"
    for form in f"{order} %y", f"{order} %Y", *_OTHER_DAYS:
        with suppress(ValueError):
            return datetime.strptime(re.sub(r"[-/., ]+", " ", text), form)
    raise ValueError(text)


@lru_cache(256)
def _zone(text: str) -> tzinfo | None:
    if offset := re.fullmatch(r"(?:UTC|GMT)?([+-])(\d\d?):?(\d\d)?", text):
        sign, hours, minutes = offset.groups("0")
        return timezone(timedelta(hours=int(sign + hours), minutes=int(sign + minutes)))
    if text in _ZONE_HOURS:
        return timezone(timedelta(hours=_ZONE_HOURS[text]))
    return UTC if text in ("", "UTC", "GMT") else ZoneInfo(text)
