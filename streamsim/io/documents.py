"""JSON and spreadsheets."""

import csv
import json
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import duckdb

from streamsim.errors import InputError, quote
from streamsim.io.hints import Hints
from streamsim.io.names import names_columns
from streamsim.io.source import SAMPLE_ROWS, Source, literal

_EXACT_DIGITS = 15


def open_json(database: duckdb.DuckDBPyConnection, path: Path) -> Source:
    """JSON Lines, or one document, which is first written out as lines."""
    whole = not _is_lines(path)
    if whole:
        try:
            document = json.loads(path.read_bytes())
        except (ValueError, RecursionError) as error:
            raise InputError(f"it is not valid JSON ({error})") from None
        records = _records(document)
        with path.open("w") as file:
            file.writelines(f"{json.dumps(record)}\n" for record in records)
    query = f"read_ndjson_objects({literal(path)}, ignore_errors = true)"
    first = database.sql(
        f"SELECT json(json) FROM {query} WHERE json IS NOT NULL LIMIT {SAMPLE_ROWS}"
    ).fetchall()
    rows = [row for row in (json.loads(text) for (text,) in first) if isinstance(row, dict | list)]
    if not rows:
        raise InputError('it has no valid JSON records such as {"user": 1, "item": 2, "rating": 3}')
    records = [dict(_fields(row)) for row in rows]
    keys = list({key: None for record in records for key in record})
    pointers = (
        literal("".join("/" + str(k).replace("~", "~0").replace("/", "~1") for k in key))
        for key in keys
    )
    source = Source(
        "JSON" if whole else "JSON Lines",
        [" ".join(map(str, key)) for key in keys] if isinstance(rows[0], dict) else None,
        [["" if r.get(key) is None else str(r[key]) for key in keys] for r in records],
        query,
        [f"json_extract(json, {pointer})" for pointer in pointers],
        fault="CASE WHEN json IS NULL THEN 'it is not valid JSON' END",
        is_json=True,
        unit="record" if whole else "line",
    )
    if not whole:
        source.locate = partial(_lines_of, path)
    return source


def _fields(value: Any, path: tuple[object, ...] = ()) -> Iterator[tuple[tuple[object, ...], Any]]:
    """A record's values by their paths, going one level into nested objects."""
    if not path or (isinstance(value, dict) and len(path) == 1):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _fields(inner, (*path, key))
    else:
        yield path, value


def _is_lines(path: Path) -> bool:
    with path.open(encoding="utf-8") as file:
        lines = list(islice(filter(str.strip, file), 2))
    try:
        first = json.loads(lines[0])
    except (ValueError, RecursionError):
        return len(lines) > 1 and lines[0].strip()[0] != "[" and lines[1].startswith("{")
    nested = all(
        isinstance(v, dict | list) for v in (first.values() if isinstance(first, dict) else first)
    )
    return len(lines) > 1 or (
        not nested and isinstance(first, dict) and names_columns(list(first), None)
    )


def _records(document: Any) -> Iterable[Any]:
    """A list of records, alone or in a wrapper; pandas' layouts; or {user: {item: rating}}."""
    if isinstance(document, list):
        if (
            document
            and isinstance(document[0], list)
            and names_columns(list(map(str, document[0])), None)
        ):
            return (dict(zip(document[0], row, strict=False)) for row in document[1:])
        return document
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        return _records([document["columns"], *document["data"]])
    parts = list(document.values())
    if all(isinstance(part, dict | list) for part in parts) and names_columns(list(document), None):
        columns = {
            name: c if isinstance(c, dict) else dict(enumerate(c)) for name, c in document.items()
        }
        if not any(
            isinstance(cell, dict) for c in columns.values() for cell in islice(c.values(), 1)
        ):
            rows = {row: None for column in columns.values() for row in column}
            return ({name: column.get(row) for name, column in columns.items()} for row in rows)
    lists = [name for name, part in document.items() if isinstance(part, list) and part]
    if len(lists) == 1 or "ratings" in lists:
        return _records(document["ratings" if "ratings" in lists else lists[0]])
    if all(isinstance(part, dict) for part in parts):
        if parts and names_columns(list(parts[0]), None) and len(parts[0]) < 10:
            return parts
        return (
            {"user": u, "item": i, "rating": r}
            for u, rated in document.items()
            for i, r in rated.items()
        )
    raise InputError("its JSON has no one list of records; save the list of ratings by itself")


def _lines_of(path: Path, rows: Sequence[int]) -> list[int]:
    wanted = set(rows)
    with path.open(encoding="utf-8") as file:
        numbers = (number for number, line in enumerate(file, 1) if line.strip())
        found = {
            row: line
            for row, line in enumerate(islice(numbers, max(rows, default=0)), 1)
            if row in wanted
        }
    return [found.get(row, row) for row in rows]


def sheet_to_csv(path: Path, to: Path, hints: Hints) -> str:
    """Write out the workbook's sheet of ratings, row for row, and return its name."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names
        }
    except CalamineError as error:
        raise InputError(
            f"it is not a readable workbook ({error}); if it is a zip file, unzip it"
        ) from None
    filled = [name for name, sheet in sheets.items() if sheet.height]
    tops = {name: sheets[name].to_python(nrows=30) for name in filled}
    named = [
        n
        for n in filled
        if any(names_columns(list(map(str, row)), hints.columns) for row in tops[n])
    ]
    choices = [hints.sheet] if hints.sheet else named or filled or list(sheets)[:1]
    if len(choices) != 1 or choices[0] not in sheets:
        raise InputError(f"say which --sheet to read: {', '.join(map(quote, filled))}")
    sheet = sheets[choices[0]]
    with to.open("w", encoding="utf-8", newline="") as out:
        out.write("\n" * (sheet.start or (0, 0))[0])
        csv.writer(out, lineterminator="\n").writerows(map(_cell, row) for row in sheet.to_python())
    return choices[0]


def _cell(value: object) -> object:
    """A cell as its spreadsheet shows it. That keeps 15 digits, and shows more as an exponent."""
    if isinstance(value, float):
        return f"{value:.{_EXACT_DIGITS}G}"
    return value.replace("\r\n", "\n").replace("\r", "\n") if isinstance(value, str) else value
