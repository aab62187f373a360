"""JSON Lines, and JSON documents in their usual shapes."""

import json
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import duckdb

from streamsim.errors import InputError
from streamsim.files.limits import (
    MOST_LINE_MB,
    MOST_WHOLE_MB,
    require_fits_whole,
    require_short_lines,
)
from streamsim.files.names import names_columns
from streamsim.files.source import SAMPLE_ROWS, Source, lines_of_rows, literal

_MOST_RECORD_FIELDS = 9  # an object with more is one user's ratings, whatever the items are called

Key = tuple[object, ...]
"""The way to a value in a record."""


def open_json(database: duckdb.DuckDBPyConnection, path: Path) -> Source:
    """JSON Lines, or one document, which is first written out as lines."""
    require_short_lines(path, MOST_WHOLE_MB)  # telling which it is takes whole lines
    is_lines = _is_lines(path)
    if is_lines:
        require_short_lines(path, MOST_LINE_MB)
    else:
        _rewrite_as_lines(path)
    query = f"read_ndjson_objects({literal(path)}, ignore_errors = true)"
    first = database.sql(
        f"SELECT json(json) FROM {query} WHERE json IS NOT NULL LIMIT {SAMPLE_ROWS}"
    ).fetchall()
    rows = [row for (text,) in first if _is_nested(row := json.loads(text))]
    if not rows:
        raise InputError('it has no valid JSON records such as {"user": 1, "item": 2, "rating": 3}')
    records = [dict(_fields(row)) for row in rows]
    keys = list(dict.fromkeys(key for record in records for key in record))
    source = Source(
        form="JSON Lines" if is_lines else "JSON",
        header=[" ".join(map(str, key)) for key in keys] if isinstance(rows[0], dict) else None,
        sample=[[_text(record.get(key)) for key in keys] for record in records],
        query=query,
        columns=[f"json_extract(json, {literal(_pointer(key))})" for key in keys],
        fault="CASE WHEN json IS NULL THEN 'it is not valid JSON' END",
        is_json=True,
        unit="line" if is_lines else "record",
    )
    if is_lines:
        source.locate = partial(_locate, path)
    return source


def _is_nested(value: object) -> bool:
    return isinstance(value, dict | list)


def _keyed(values: dict[Any, Any] | list[Any]) -> dict[Any, Any]:
    return values if isinstance(values, dict) else dict(enumerate(values))


def _text(value: object) -> str:
    return "" if value is None else str(value)


def _fields(record: dict[str, Any] | list[Any]) -> Iterator[tuple[Key, Any]]:
    """A record's values, going one level into nested objects."""
    for name, value in _keyed(record).items():
        if isinstance(value, dict):
            yield from (((name, inner), cell) for inner, cell in value.items())
        else:
            yield (name,), value


def _pointer(key: Key) -> str:
    """As RFC 6901 spells it."""
    return "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in key)


def _locate(path: Path, rows: Sequence[int]) -> list[int]:
    with path.open(encoding="utf-8") as file:
        return lines_of_rows(rows, (number for number, line in enumerate(file, 1) if line.strip()))


def _is_lines(path: Path) -> bool:
    with path.open(encoding="utf-8") as file:
        first, *more = islice(filter(str.strip, file), 2)
    try:
        record = json.loads(first)
    except (ValueError, RecursionError):
        # It opens a document, or it is a bad record with others below it.
        return bool(more) and more[0].startswith("{") and not first.lstrip().startswith("[")
    if more:
        return True
    is_record = isinstance(record, dict) and not all(map(_is_nested, record.values()))
    return is_record and names_columns(record)


def _rewrite_as_lines(path: Path) -> None:
    require_fits_whole("its JSON document", path.stat().st_size)
    try:
        document = json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"it is not valid JSON ({error})") from None
    records = _from_list(document) if isinstance(document, list) else _from_object(document)
    with path.open("w") as file:
        file.writelines(f"{json.dumps(record)}\n" for record in records)


def _from_list(rows: list[Any]) -> Iterable[Any]:
    """Records, or arrays, of which the first may be a header."""
    if rows and isinstance(rows[0], list) and names_columns(rows[0]):
        return (dict(zip(rows[0], row, strict=False)) for row in rows[1:])
    return rows


def _from_object(document: dict[str, Any]) -> Iterable[Any]:
    """One of pandas' layouts, a wrapper around a list, or {user: {item: rating}}."""
    lists = {name: part for name, part in document.items() if isinstance(part, list)}
    if "columns" in lists and "data" in lists:  # orient="split"
        return _from_list([lists["columns"], *lists["data"]])
    if _holds_columns(document):  # orient="columns"
        columns = {name: _keyed(column) for name, column in document.items()}
        rows = dict.fromkeys(row for column in columns.values() for row in column)
        return ({name: column.get(row) for name, column in columns.items()} for row in rows)
    filled = [part for part in lists.values() if part]
    if lists.get("ratings") or len(filled) == 1:
        return _from_list(lists.get("ratings") or filled[0])
    parts = list(document.values())
    if not all(isinstance(part, dict) for part in parts):
        raise InputError("its JSON has no one list of records; save the list of ratings by itself")
    if parts and len(parts[0]) <= _MOST_RECORD_FIELDS and names_columns(parts[0]):  # orient="index"
        return parts
    return (
        {"user": user, "item": item, "rating": rating}
        for user, ratings in document.items()
        for item, rating in ratings.items()
    )


def _holds_columns(document: dict[str, Any]) -> bool:
    """Columns hold plain cells. {"users": […], "ratings": […]} has such names, but records."""
    if not all(map(_is_nested, document.values())) or not names_columns(document):
        return False
    tops = (next(iter(_keyed(column).values()), None) for column in document.values())
    return not any(isinstance(cell, dict) for cell in tops)
