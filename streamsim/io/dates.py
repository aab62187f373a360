"""Times as files spell them, read by DuckDB."""

import duckdb

from streamsim.errors import InputError, quote
from streamsim.io.source import literal
from streamsim.io.values import MISSING

UNREADABLE = "'inf'::DOUBLE"

_NUMERIC_DATE = r"^(\d{1,2})[-/. ](\d{1,2})[-/., ] ?(\d{4}|\d\d),?( .*)?$"
_CLOCKS = ["", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p"]
_NAMED_DATES = [
    "%d %b %Y",
    "%d %B %Y",
    "%d-%b-%y",
    "%d-%b-%Y",
    "%b %d, %Y",
    "%B %d, %Y",
    "%b %d %Y",
]
_OTHERS = ["%a %b %d %H:%M:%S %z %Y", "%a, %d %b %Y %H:%M:%S %z", "%a, %d %b %Y %H:%M:%S GMT"]
_SERIAL_1970 = 25569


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
    for form, digits in ("%Y%m%d", 1), ("%Y%m%d%H%M%S", 10**6):
        if (
            low >= 19000101 * digits
            and high < 21000101 * digits
            and all(1 <= v // digits // 100 % 100 <= 12 for v in (low, high))
        ):
            parsed = f"epoch_ms(try_strptime({number}::BIGINT::VARCHAR, '{form}'))"
            return f"coalesce({parsed}, {UNREADABLE})", "dates as year, month and day"
    if low >= 20_000 and high < 80_000 and "dat" in name.lower():
        return f"round(({number} - {_SERIAL_1970}) * 86400000)", "spreadsheet dates"
    # From 1973 to the year 5000, a time's size gives its unit away.
    units = {"seconds": 1e3, "milliseconds": 1.0, "microseconds": 1e-3, "nanoseconds": 1e-6}
    cases = " ".join(f"WHEN abs({number}) < {1e14 / ms} THEN {ms}" for ms in units.values())
    unit = next((unit for unit, ms in units.items() if high < 1e14 / ms), "seconds")
    return f"{number} * CASE {cases} ELSE 1 END", f"Unix {unit}"


def _written(
    database: duckdb.DuckDBPyConnection, text: str, day_first: bool | None
) -> tuple[str, str]:
    first, second = (
        f"try_cast(regexp_extract({text}, '{_NUMERIC_DATE}', {at}) AS INT)" for at in (1, 2)
    )
    days, months, example = database.sql(
        f"SELECT count(*) FILTER (a > 12), count(*) FILTER (b > 12), min(time) FILTER (a <> b) "
        f"FROM (SELECT time, {first} AS a, {second} AS b FROM cells)"
    ).fetchall()[0]
    if day_first is None and example and days == months:
        raise InputError(
            f"its dates do not settle which is day and which month, as in {quote(example)}; "
            "pass --day-first or --month-first"
        )
    day_first = days > months if day_first is None else day_first
    order = "%d/%m" if day_first else "%m/%d"
    tidy = rf"regexp_replace({text}, '{_NUMERIC_DATE}', '\1/\2/\3\4')"
    forms = [f"{order}/{year}{clock}" for year in ("%y", "%Y") for clock in _CLOCKS]
    named = [date + clock for date in _NAMED_DATES for clock in _CLOCKS] + _OTHERS
    iso = rf"regexp_replace({text}, '^(\d+)\.(\d+)\.', '\1-\2-')"
    parsed = rf"""CASE
        WHEN regexp_matches({text}, '{_NUMERIC_DATE}') THEN epoch_ms(try_strptime({tidy}, {forms}))
        WHEN regexp_matches({text}, '^\d{{1,3}}(\D\d{{3}}){{2,3}}$')
            THEN try_cast(regexp_replace({text}, '\D', '', 'g') AS BIGINT) * 1000
        WHEN regexp_matches({text}, '^\d{{4}}[-/.]') THEN epoch_ms(try_cast({iso} AS TIMESTAMPTZ))
        ELSE epoch_ms(try_strptime({text}, {named})) END"""
    return parsed, f"dates, {'day' if day_first else 'month'} first" if example else "dates"
