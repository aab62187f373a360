"""Times as files spell them, read by DuckDB."""

import duckdb

from streamsim.errors import InputError, quote
from streamsim.files.source import literal
from streamsim.files.values import MISSING

UNREADABLE = "'inf'::DOUBLE"

_NUMERIC_DATE = r"^(\d{1,2})[-/. ](\d{1,2})[-/., ] ?(\d{4}|\d\d),?( .*)?$"
_CLOCKS = ["", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p"]
_DAY_THEN_NAME = ["%d %b %Y", "%d %B %Y", "%d-%b-%y", "%d-%b-%Y"]
_NAME_THEN_DAY = ["%b %d, %Y", "%B %d, %Y", "%b %d %Y"]
_WITH_WEEKDAY = ["%a %b %d %H:%M:%S %z %Y", "%a, %d %b %Y %H:%M:%S %z", "%a, %d %b %Y %H:%M:%S GMT"]

# A spreadsheet counts days from 1900. These are from 1954 to 2119.
_LEAST_SERIAL, _MOST_SERIAL = 20_000, 80_000
_SERIAL_1970 = 25569
_DAY_MS = 86_400_000

_UNIT_MS = {"seconds": 1e3, "milliseconds": 1.0, "microseconds": 1e-3, "nanoseconds": 1e-6}
_MOST_MS = 1e14  # from 1973 to the year 5000, a time's size gives its unit away


def milliseconds(
    database: duckdb.DuckDBPyConnection, kind: str, name: str, day_first: bool | None
) -> tuple[str, str]:
    """An SQL expression for the `time` column of `cells`, and how that reads it.

    It is NULL for a missing time, and infinite for one that cannot be read.
    """
    if kind.startswith(("TIMESTAMP", "DATE")):
        return "epoch_ms(time)::DOUBLE", "dates"
    text, number = "trim(time::VARCHAR)", "try_cast(time AS DOUBLE)"
    missing = f"time IS NULL OR lower({text}) IN ({', '.join(map(literal, MISSING))})"
    low, high, words = database.sql(
        "SELECT min(n) FILTER (isfinite(n)), max(n) FILTER (isfinite(n)), count(time) - count(n) "
        f"FROM (SELECT time, {number} AS n FROM cells)"
    ).fetchall()[0]
    numeric, reading = _numeric(number, low or 0, high or 0, name)
    written = "NULL"
    if words:
        written, dates = _written(database, text, day_first)
        reading = dates if high is None else reading
    cases = f"WHEN isfinite({number}) THEN {numeric} WHEN {missing} THEN NULL"
    return f"CASE {cases} ELSE coalesce({written}, {UNREADABLE}) END", reading


def _numeric(number: str, low: float, high: float, name: str) -> tuple[str, str]:
    """For times that are numbers, judging by their range and their column's name."""
    for form, clock_scale in ("%Y%m%d", 1), ("%Y%m%d%H%M%S", 10**6):
        if _is_compact_date(low // clock_scale) and _is_compact_date(high // clock_scale):
            parsed = f"epoch_ms(try_strptime({number}::BIGINT::VARCHAR, '{form}'))"
            return f"coalesce({parsed}, {UNREADABLE})", "dates as year, month and day"
    named_date = "dat" in name.lower()  # date, Datum, data
    if named_date and low >= _LEAST_SERIAL and high < _MOST_SERIAL:
        return f"round(({number} - {_SERIAL_1970}) * {_DAY_MS})", "spreadsheet dates"
    cases = " ".join(f"WHEN abs({number}) < {_MOST_MS / ms} THEN {ms}" for ms in _UNIT_MS.values())
    unit = next((unit for unit, ms in _UNIT_MS.items() if high < _MOST_MS / ms), "seconds")
    return f"{number} * CASE {cases} ELSE 1 END", f"Unix {unit}"


def _is_compact_date(number: float) -> bool:
    month = number // 100 % 100
    return 1900_01_01 <= number < 2100_01_01 and 1 <= month <= 12


def _day_first(
    database: duckdb.DuckDBPyConnection, text: str, asked: bool | None
) -> tuple[bool, bool]:
    """Whether the day comes before the month, and whether that matters to any date."""
    first, second = (
        f"try_cast(regexp_extract({text}, '{_NUMERIC_DATE}', {at}) AS INT)" for at in (1, 2)
    )
    days, months, example = database.sql(
        f"SELECT count(*) FILTER (a > 12), count(*) FILTER (b > 12), min(time) FILTER (a <> b) "
        f"FROM (SELECT time, {first} AS a, {second} AS b FROM cells)"
    ).fetchall()[0]
    if asked is None and example and days == months:
        raise InputError(
            f"its dates do not settle which is day and which month, as in {quote(example)}; "
            "pass --day-first or --month-first"
        )
    return (days > months if asked is None else asked), bool(example)


def _written(
    database: duckdb.DuckDBPyConnection, text: str, day_first: bool | None
) -> tuple[str, str]:
    """For times that are text: 31/01/2024, 1.584.144.000, ISO 8601, or with a month's name."""
    day_first, order_matters = _day_first(database, text, day_first)
    order = "%d/%m" if day_first else "%m/%d"
    tidy = rf"regexp_replace({text}, '{_NUMERIC_DATE}', '\1/\2/\3\4')"
    forms = [f"{order}/{year}{clock}" for year in ("%y", "%Y") for clock in _CLOCKS]
    named = [date + clock for date in _DAY_THEN_NAME + _NAME_THEN_DAY for clock in _CLOCKS]
    iso = rf"regexp_replace({text}, '^(\d+)\.(\d+)\.', '\1-\2-')"
    parsed = rf"""CASE
        WHEN regexp_matches({text}, '{_NUMERIC_DATE}') THEN epoch_ms(try_strptime({tidy}, {forms}))
        WHEN regexp_matches({text}, '^\d{{1,3}}(\D\d{{3}}){{2,3}}$')
            THEN try_cast(regexp_replace({text}, '\D', '', 'g') AS BIGINT) * 1000
        WHEN regexp_matches({text}, '^\d{{4}}[-/.]') THEN epoch_ms(try_cast({iso} AS TIMESTAMPTZ))
        ELSE epoch_ms(try_strptime({text}, {named + _WITH_WEEKDAY})) END"""
    return parsed, f"dates, {'day' if day_first else 'month'} first" if order_matters else "dates"
