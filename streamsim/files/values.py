"""Ids and ratings as files spell them."""

import json
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamsim.errors import InputError, quote
from streamsim.events.ids import all_to_names, to_name
from streamsim.events.precision import NUMBER
from streamsim.files.hints import SAY_DECIMAL_MARK, DoubtError, Hints

MISSING = ("", "-", "0000-00-00", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", r"\n")
"""Ways to write that there is no value, in lower case."""


def _number_pattern(decimal_mark: str, thousands_mark: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands_mark}' \xa0\u202f’]\d{{3}})+"
    fraction, exponent = rf"[{decimal_mark}]\d+", r"[eE][+-]?\d{1,3}"
    return re.compile(rf"[+-]?(?:{grouped}|\d*)(?:{fraction})?(?:{exponent})?", re.ASCII)


_NUMBERS = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_TRUTHS = {"true": "1", "yes": "1", "false": "0", "no": "0"}

_PLACEHOLDERS = (-1, -9, -99, -999, -9999, 99, 999, 9999)

_WHOLE = re.compile(r"-?(0|[1-9]\d*)(\.0+)?")
_EXPONENT = re.compile(r"\d(?:[.,]\d+)?[eE]\+\d\d")
_LEAST_ROUNDED_ID = 1e11
_FORMULA = ("=", "+", "-", "@")


def is_empty(cell: object) -> bool:
    return cell != cell or not str(cell).strip()


@lru_cache(4096)
def is_number(text: str) -> bool:
    return bool(_readings(text))


@lru_cache(4096)
def is_value(text: str) -> bool:
    return text.lower() in MISSING or is_number(text)


def _readings(text: str) -> dict[str, float]:
    """What a text is worth with a decimal point and with a decimal comma, where it is a number."""
    text = _TRUTHS.get(text.lower(), text).replace("−", "-")
    found = {".": float(text)} if NUMBER.fullmatch(text) else {}
    for mark, pattern in _NUMBERS.items():
        if mark not in found and pattern.fullmatch(text):
            with suppress(ValueError):
                found[mark] = float(re.sub(rf"[^\deE+{mark}-]", "", text).replace(mark, "."))
    return found


def parse_ratings(cells: list[Any], separator: str, hints: Hints) -> NDArray[np.float64]:
    """A column's distinct cells. A missing value is NaN, and one that is no number infinite."""
    marker = "" if hints.missing is None else str(hints.missing).strip().lower()
    # A float32 is read as text, since as a float it would show digits that it never had.
    texts = {at: str(c).strip() for at, c in enumerate(cells) if not isinstance(c, float)}
    readings = {at: _readings(text) for at, text in texts.items()}
    # A text that is a number with only one of the marks shows which the column uses.
    shown = {mark for reading in readings.values() if len(reading) == 1 for mark in reading}
    comma = shown == {","} if hints.decimal_comma is None else hints.decimal_comma
    is_in_doubt = hints.decimal_comma is None and len(shown) != 1
    # Semicolons are a sign of a locale in which 1.234 is over a thousand.
    doubt_points = separator == ";" or len(shown) > 1
    found = list(cells)
    for at, reading in readings.items():
        text = texts[at]
        if is_in_doubt and len(set(reading.values())) > 1 and ("," in text or doubt_points):
            doubt = f"the rating {quote(text)} could be {reading['.']:g} or {reading[',']:g}"
            raise DoubtError(doubt, SAY_DECIMAL_MARK)
        unread = math.nan if text.lower() in (*MISSING, marker) else math.inf
        found[at] = reading.get("," if comma else ".", next(iter(reading.values()), unread))
    values = np.array(found, float)
    return np.where(values == next(iter(_readings(marker).values()), None), np.nan, values)


def placeholder(values: NDArray[np.float64]) -> int | None:
    """Among a column's distinct ratings, one such as -1 or 99 that stands apart from the scale."""
    for mark in _PLACEHOLDERS:
        others = values[values != mark]
        if 1 < len(others) < len(values):
            is_below = others[0] >= 0 if mark == -1 else others[0] > mark / 2
            if (is_below and others[-1] > 1) if mark < 0 else others[-1] <= (mark + 1) / 10:
                return mark
    return None


def to_names(noun: str, cells: list[Any], separator: str) -> list[bytes | str]:
    """For the distinct cells of a column of ids: each one's name, or else what is wrong with it."""
    ids = parse_ids(cells) if separator else cells
    with suppress(InputError):
        return list(all_to_names(ids))
    return [_name_or_cause(noun, id) for id in ids]


def _name_or_cause(noun: str, id: object) -> bytes | str:
    try:
        return str(id) if isinstance(id, InputError) else to_name(id)
    except InputError as error:
        return f"the {noun} is missing" if is_empty(id) else str(error)


def parse_ids(texts: Sequence[str]) -> list[str | InputError]:
    """The distinct texts of a column that a person or a spreadsheet may have written."""
    if not re.search(r"[.+'=\s]", "".join(texts)):
        return list(texts)  # as in most files, none needs a closer look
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
    if id.isalnum():
        return id
    text = "'" + id if id.startswith(_FORMULA) else id
    return text if text.isprintable() and parse_ids([text]) == [id] else "'" + json.dumps(id)
