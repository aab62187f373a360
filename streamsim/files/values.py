"""Ids and ratings as files spell them."""

import json
import math
import re
from collections.abc import Sequence
from contextlib import suppress

from streamsim.errors import InputError, quote
from streamsim.events.precision import NUMBER

MISSING = ("", "-", "0000-00-00", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", r"\n")
"""Ways to write that there is no value, in lower case."""


def _number_pattern(decimal_mark: str, thousands_mark: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands_mark}' \xa0\u202f’]\d{{3}})+"
    fraction, exponent = rf"[{decimal_mark}]\d+", r"[eE][+-]?\d{1,3}"
    return re.compile(rf"[+-]?(?:{grouped}|\d*)(?:{fraction})?(?:{exponent})?", re.ASCII)


_NUMBERS = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_TRUTHS = {"true": "1", "yes": "1", "false": "0", "no": "0"}

_DATE = re.compile(r"\d{1,4}[-/. ]\w{1,9}[-/., ]+\d{2}|[A-Za-z]{3,9} .*\d{4}")
_COMPACT_DATE = re.compile(r"(19|20)\d\d(0\d|1[012])[0-3]\d")
_GROUPED_TIME = re.compile(r"\d{3}(\D\d{3}){2}|\d{1,3}(\D\d{3}){3}")  # nine digits or more
_LEAST_UNIX_TIME = 1e8  # in 1973

_WHOLE = re.compile(r"-?(0|[1-9]\d*)(\.0+)?")
_EXPONENT = re.compile(r"\d(?:[.,]\d+)?[eE]\+\d\d")
_LEAST_ROUNDED_ID = 1e11
_FORMULA = ("=", "+", "-", "@")


def is_number(text: str) -> bool:
    return bool(_readings(text))


def is_value(text: str) -> bool:
    return text.lower() in MISSING or is_number(text)


def is_time(text: str) -> bool:
    """A date, or a number too large for anything but a Unix time."""
    if NUMBER.fullmatch(text):
        return float(text) >= _LEAST_UNIX_TIME or bool(_COMPACT_DATE.fullmatch(text))
    if _GROUPED_TIME.fullmatch(text):
        return True
    return bool(_DATE.match(text)) and not is_value(text)


def _readings(text: str) -> dict[str, float]:
    """What a text is worth with a decimal point and with a decimal comma, where it is a number."""
    text = _TRUTHS.get(text.lower(), text).replace("−", "-")
    found = {".": float(text)} if NUMBER.fullmatch(text) else {}
    for mark, pattern in _NUMBERS.items():
        if mark not in found and pattern.fullmatch(text):
            with suppress(ValueError):
                found[mark] = float(re.sub(rf"[^\deE+{mark}-]", "", text).replace(mark, "."))
    return found


def parse_ratings(texts: Sequence[str], separator: str, decimal_comma: bool | None) -> list[float]:
    """A column's distinct texts. A missing value is NaN, and one that is no number infinite."""
    readings = [_readings(text.strip()) for text in texts]
    # A text that is a number with only one of the marks shows which the column uses.
    shown = {mark for reading in readings if len(reading) == 1 for mark in reading}
    if decimal_comma is None and len(shown) != 1:
        # Semicolons are a sign of a locale in which 1.234 is over a thousand.
        _refuse_ambiguous(texts, readings, doubt_points=separator == ";" or len(shown) > 1)
    if decimal_comma is None:
        decimal_comma = shown == {","}
    mark = "," if decimal_comma else "."
    return [_rating(text, reading, mark) for text, reading in zip(texts, readings, strict=True)]


def _refuse_ambiguous(
    texts: Sequence[str], readings: list[dict[str, float]], doubt_points: bool
) -> None:
    for text, reading in zip(texts, readings, strict=True):
        if len(set(reading.values())) > 1 and ("," in text or doubt_points):
            raise InputError(
                f"the rating {quote(text)} could be {reading['.']:g} or {reading[',']:g}; "
                "pass --decimal-point or --decimal-comma"
            )


def _rating(text: str, reading: dict[str, float], mark: str) -> float:
    if not reading:
        return math.nan if text.strip().lower() in MISSING else math.inf
    return reading[mark] if mark in reading else next(iter(reading.values()))


def parse_ids(texts: Sequence[str]) -> list[str | InputError]:
    """The distinct texts of a column that a person or a spreadsheet may have written."""
    texts = [text.strip() for text in texts]
    # pandas writes 7 as 7.0 once a column has had a gap in it.
    if any("." in text for text in texts) and all(_WHOLE.fullmatch(text) for text in texts if text):
        return [text.partition(".")[0] for text in texts]
    return list(map(_parse_id, texts))


def _parse_id(text: str) -> str | InputError:
    if "+" not in text and not text.startswith(("'", "=")):
        return text  # nearly every id, so it is spared the patterns below
    if _EXPONENT.fullmatch(text):
        # R writes 100000 as 1e+05. A spreadsheet does the like from 12 digits on, and rounds.
        if (value := float(text.replace(",", "."))) < _LEAST_ROUNDED_ID:
            return str(int(value)) if value.is_integer() else text
        return InputError(
            f"the id {quote(text)} has lost digits in a spreadsheet; format that column as text"
        )
    if re.fullmatch(r'="[^"]*"', text):  # a way to keep leading zeros in Excel
        return text[2:-1]
    if text.startswith("'\""):
        with suppress(ValueError):
            return str(json.loads(text[1:]))
    return text[1:] if text.startswith("'") and text[1:].startswith(_FORMULA) else text


def escape_id(id: str) -> str:
    """An id as a CSV cell that a spreadsheet will not run, and that `parse_ids` gives back.

    >>> [escape_id(id) for id in ["007", "=1+1", " padded"]]
    ['007', "'=1+1", '\\'" padded"']
    """
    text = "'" + id if id.startswith(_FORMULA) else id
    return text if text.isprintable() and parse_ids([text]) == [id] else "'" + json.dumps(id)
