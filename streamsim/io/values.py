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

_GROUPED = {
    mark: re.compile(
        rf"[+-]?(?:[1-9]\d{{0,2}}(?:[{groups}' \xa0\u202f’]\d{{3}})+|\d*)"
        rf"(?:[{mark}]\d+)?(?:[eE][+-]?\d{{1,3}})?",
        re.ASCII,
    )
    for mark, groups in [(".", ","), (",", ".")]
}
_DATE = re.compile(r"\d{1,4}[-/. ]\w{1,9}[-/., ]+\d{2}|[A-Za-z]{3,9} .*\d{4}")
_WHOLE = re.compile(r"(-?(?:0|[1-9]\d*))(\.0+)?")
_EXPONENT = re.compile(r"\d(?:[.,]\d+)?[eE]\+\d\d")
_TRUTHS = {"true": "1", "yes": "1", "false": "0", "no": "0"}
_FORMULA = ("=", "+", "-", "@")


def is_number(text: str) -> bool:
    return bool(_readings(text))


def is_value(text: str) -> bool:
    return text.lower() in MISSING or is_number(text)


def is_time(text: str) -> bool:
    """A date, or a number too large for anything but a Unix time."""
    if NUMBER.fullmatch(text):
        return float(text) >= 1e8 or bool(re.fullmatch(r"(19|20)\d\d(0\d|1[012])[0-3]\d", text))
    grouped = re.fullmatch(r"\d{1,3}(\D\d{3}){2,3}", text) and sum(map(str.isdigit, text)) > 8
    return bool(grouped) or (bool(_DATE.match(text)) and not is_value(text))


def _readings(text: str) -> dict[str, float]:
    """What a text is worth with a decimal point and with a decimal comma, where it is a number."""
    text = _TRUTHS.get(text.lower(), text).replace("−", "-")
    found = {".": float(text)} if NUMBER.fullmatch(text) else {}
    for mark, pattern in _GROUPED.items():
        if mark not in found and pattern.fullmatch(text):
            with suppress(ValueError):
                found[mark] = float(re.sub(rf"[^\deE+{mark}-]", "", text).replace(mark, "."))
    return found


def parse_ratings(texts: Sequence[str], separator: str, decimal_comma: bool | None) -> list[float]:
    """A column's distinct texts. A missing value is NaN, and one that is no number infinite."""
    readings = [_readings(text.strip()) for text in texts]
    marks = {next(iter(reading)) for reading in readings if len(reading) == 1}
    mark = "," if decimal_comma or (decimal_comma is None and marks == {","}) else "."
    for text, reading in (
        zip(texts, readings, strict=True) if decimal_comma is None and len(marks) != 1 else ()
    ):
        # Semicolons are a sign of a locale in which 1.234 is over a thousand.
        if len(set(reading.values())) > 1 and ("," in text or separator == ";" or marks):
            raise InputError(
                f"the rating {quote(text)} could be {reading['.']:g} or {reading[',']:g}; "
                "pass --decimal-point or --decimal-comma"
            )
    return [
        reading.get(
            mark,
            next(iter(reading.values()), math.nan if text.strip().lower() in MISSING else math.inf),
        )
        for text, reading in zip(texts, readings, strict=True)
    ]


def parse_ids(texts: Sequence[str]) -> list[str | InputError]:
    """The distinct texts of a column that a person or a spreadsheet may have written."""
    texts = [text.strip() for text in texts]
    # pandas writes 7 as 7.0 once a column has had a gap in it.
    if any("." in text for text in texts) and all(_WHOLE.fullmatch(text) for text in texts if text):
        return [text.partition(".")[0] for text in texts]
    return [
        _parse_id(text) if "+" in text or text.startswith(("'", "=")) else text for text in texts
    ]


def _parse_id(text: str) -> str | InputError:
    if _EXPONENT.fullmatch(text):
        # R writes 100000 as 1e+05. A spreadsheet does the like from 12 digits on, and rounds.
        if (value := float(text.replace(",", "."))) < 1e11:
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
