"""JSON Lines, and JSON documents in their usual shapes."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any, TypeAlias

import msgspec

from streamsim.errors import InputError
from streamsim.files.names import names_columns
from streamsim.files.source import SAMPLE_ROWS, Block, Other, Source
from streamsim.files.text import MOST_LINE_MB, MOST_WHOLE_MB, Text, require_fits_whole

_MOST_RECORD_FIELDS = 9  # an object with more is one user's ratings, whatever the items are called
_RECORDS_A_BLOCK = 500
_PLAIN = {str, int, float}

_Key: TypeAlias = tuple[object, ...]
"""The way to a value in a record."""
_Records: TypeAlias = Callable[[], Iterator[tuple[int, Any]]]
"""Gives each record with its place. It is `None` if it is not valid."""


def open_json(text: Text) -> Source:
    text.require_short_lines(MOST_WHOLE_MB)  # telling which form it has takes whole lines
    if _is_lines(text):
        text.require_short_lines(MOST_LINE_MB)
        return _source("JSON Lines", "line", partial(_lines, text))
    require_fits_whole("its JSON document", text.path.stat().st_size)
    try:
        with text.open() as file:
            document = json.loads(file.read())
    except json.JSONDecodeError as error:
        raise InputError(f"it is not valid JSON ({error})") from None
    records = list(_from_list(document) if isinstance(document, list) else _from_object(document))
    return _source("JSON", "record", partial(enumerate, records, 1))


def _source(form: str, unit: str, records: _Records) -> Source:
    first = list(islice((each for _, each in records() if _is_nested(each)), SAMPLE_ROWS))
    keys = list(dict.fromkeys(key for record in first for key in _keys(_keyed(record))))
    if not keys:
        raise InputError('it has no valid JSON records such as {"user": 1, "item": 2, "rating": 3}')
    header = [".".join(map(str, key)) for key in keys] if isinstance(first[0], dict) else None
    columns = [map(str, _column(first, key)) for key in keys]

    def blocks(columns: Sequence[int], _: int) -> Iterator[Block]:
        rest = records()
        while block := dict(islice(rest, _RECORDS_A_BLOCK)):
            rows = list(block.values())
            faults = {at: "it is not valid JSON" for at, row in enumerate(rows) if row is None}
            yield Block(list(block), [_column(rows, keys[at]) for at in columns], faults)

    return Source(form, header, list(map(list, zip(*columns, strict=True))), blocks, unit)


def _is_nested(value: object) -> bool:
    return isinstance(value, dict | list)


def _keyed(values: Any) -> dict[Any, Any]:
    if isinstance(values, dict):
        return values
    return dict(enumerate(values)) if isinstance(values, list) else {}


def _keys(record: dict[Any, Any]) -> Iterator[_Key]:
    for name, value in record.items():
        inner = _keys(value) if isinstance(value, dict) else [()]
        yield from ((name, *key) for key in inner)


def _column(cells: list[Any], key: _Key) -> list[Any]:
    for step in key:
        cells = [(cell if type(cell) is dict else _keyed(cell)).get(step) for cell in cells]
    return [cell if type(cell) in _PLAIN else _other(cell) for cell in cells]


def _other(cell: object) -> Other | str:
    return "" if cell is None else Other(json.dumps(cell, ensure_ascii=False))


def _lines(text: Text) -> Iterator[tuple[int, Any]]:
    with text.open() as file:
        yield from ((at, _record(line)) for at, line in enumerate(file, 1) if not line.isspace())


def _record(line: str) -> Any:
    try:
        return msgspec.json.decode(line)
    except msgspec.DecodeError:  # programs also write NaN, and people a trailing comma
        try:
            return json.loads(re.sub(r",\s*([}\]]\s*)$", r"\1", line))
        except ValueError:
            return None


def _is_lines(text: Text) -> bool:
    with text.open() as file:
        first, *more = islice(filter(str.strip, file), 2)
    if (record := _record(first)) is None:
        # It opens a document, or it is a bad record with others below it.
        return bool(more) and more[0].startswith("{") and not first.lstrip().startswith("[")
    is_record = isinstance(record, dict) and not all(map(_is_nested, record.values()))
    return bool(more) or (is_record and names_columns(record))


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
