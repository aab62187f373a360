"""From a source's columns to checked rows: DuckDB parses, and `events` says what is valid."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import duckdb
import numpy as np
from numpy.typing import NDArray

from streamsim.errors import InputError, quote
from streamsim.events.ids import KINDS, Kind, to_name
from streamsim.events.times import now_ms, valid_ms
from streamsim.files import dates
from streamsim.files.hints import Hints
from streamsim.files.layout import Layout
from streamsim.files.source import Source, literal
from streamsim.files.values import parse_ids, parse_ratings

ROW = np.dtype([("user", "<u4"), ("item", "<u4"), ("rating", "<f8"), ("ms", "<i8")])

_ROWS_A_FETCH = 500_000
_NUMERIC = re.compile(r"U?(\w*INT|INTEGER)|FLOAT|DOUBLE|DECIMAL.*\)|BOOLEAN")
_NO_ID = re.compile(r"BOOLEAN|.*\]|(?!ENUM|DECIMAL).*\)")
_FRACTIONAL = re.compile(r"FLOAT|DOUBLE|DECIMAL\(\d+,[1-9]\d*\)")


class Chunk(NamedTuple):
    start: int
    rows: NDArray[np.void]
    missing: NDArray[np.bool_]
    bad: NDArray[np.bool_]


class Cells:
    """The table `cells`, with a source's user, item, rating and time as they are written."""

    def __init__(
        self, database: duckdb.DuckDBPyConnection, source: Source, layout: Layout, hints: Hints
    ) -> None:
        self._database, self._source = database, source
        database.execute(f"CREATE OR REPLACE TABLE cells AS {_selection(source, layout)}")
        self.refused = source.refused()
        relation = database.table("cells")
        self._types = dict(zip(relation.columns, map(str, relation.types), strict=True))
        self._coded = "cells"
        self.ids = [self._read_ids(kind) for kind in KINDS]
        """For each kind, every distinct value's name, or why it has none."""
        self._ratings = None
        if not _NUMERIC.fullmatch(self._types["rating"]):
            texts = self._distinct("rating")
            self._ratings = np.array(parse_ratings(texts, source.separator, hints.decimal_comma))
        self._time, self.time_form = "NULL::DOUBLE", ""
        if (at := layout.columns.get("timestamp")) is not None:
            name = source.header[at] if source.header else ""
            self._time, self.time_form = dates.milliseconds(
                database, self._types["time"], name, hints.day_first
            )

    def chunks(self, default_ms: int) -> Iterator[Chunk]:
        """The rows, whose `user` and `item` index `ids`."""
        number = "rating::VARCHAR::DOUBLE" if self._types["rating"] == "FLOAT" else "rating::DOUBLE"
        rating = f"coalesce({number}, 'nan')" if self._ratings is None else "ratings.rowid"
        time = f"coalesce({self._time}, 'nan')"
        columns = f"users.rowid AS u, items.rowid AS i, {rating}, {time}, fault IS NOT NULL"
        invalid = [np.array([not isinstance(name, bytes) for name in names]) for names in self.ids]
        (count,) = self._database.sql("SELECT count(*) FROM cells").fetchall()[0]
        for start in range(0, count, _ROWS_A_FETCH):
            between = f"cells.rowid >= {start} AND cells.rowid < {start + _ROWS_A_FETCH}"
            query = f"SELECT {columns} FROM {self._coded} WHERE {between} ORDER BY cells.rowid"
            users, items, ratings, ms, bad = map(
                np.asarray, self._database.sql(query).fetchnumpy().values()
            )
            rows = np.empty(len(users), ROW)
            rows["user"], rows["item"] = users, items
            rows["rating"] = ratings if self._ratings is None else self._ratings[ratings]
            timed = valid_ms(ms := np.rint(ms), now_ms())
            rows["ms"] = np.where(timed, np.where(timed, ms, 0).astype(np.int64), default_ms)
            missing = np.isnan(rows["rating"]) & ~bad
            untimely = ~(timed | np.isnan(ms))
            bad = bad | invalid[0][users] | invalid[1][items] | np.isinf(rows["rating"]) | untimely
            yield Chunk(start, rows, missing, bad & ~missing)

    def causes(self, indexes: Sequence[int]) -> list[tuple[int, str]]:
        """For some bad rows: where each is in the source, and what is wrong with it."""
        codes = "users.rowid AS u, items.rowid AS i"
        columns = f"row, fault, {codes}, rating::VARCHAR, time::VARCHAR, {self._time}"
        wanted = f"cells.rowid IN ({', '.join(map(str, indexes))})"
        found = self._database.sql(
            f"SELECT {columns} FROM {self._coded} WHERE {wanted} ORDER BY cells.rowid"
        ).fetchall()
        places = self._source.locate([row[0] for row in found])
        return [(place, self._cause(*row[1:])) for place, row in zip(places, found, strict=True)]

    def _cause(
        self,
        fault: str | None,
        user: int,
        item: int,
        rating: str | None,
        time: str | None,
        ms: float | None,
    ) -> str:
        for problem in fault, self.ids[0][user], self.ids[1][item]:
            if problem and not isinstance(problem, bytes):
                return str(problem)
        if ms is not None and not valid_ms(np.array(ms), now_ms()):
            if np.isinf(ms):
                return f"the time {quote(time)} is not a date or a Unix time"
            return f"the time {quote(time)} is {'in the future' if ms > 0 else 'too early'}"
        return f"the rating {quote(rating)} is not a finite number"

    def _distinct(self, column: str) -> list[str]:
        """Also makes the table that `_coded` looks a value's index among them up in."""
        value, table = f"""coalesce(cells."{column}"::VARCHAR, '')""", f"{column}s"
        self._database.execute(
            f"CREATE TABLE {table} AS SELECT DISTINCT {value} AS value FROM cells"
        )
        self._coded += f" JOIN {table} ON {table}.value = {value}"
        return list(self._database.sql(f"FROM {table}").fetchnumpy()["value"])

    def _read_ids(self, kind: Kind) -> list[bytes | InputError]:
        texts, sql_type = self._distinct(kind.noun), self._types[kind.noun]
        ids: Sequence[Any] = texts
        if self._source.typed_by_hand:
            ids = parse_ids(texts)
        elif _FRACTIONAL.fullmatch(sql_type):
            ids = [text and (np.float32 if sql_type == "FLOAT" else float)(text) for text in texts]
        elif _NO_ID.fullmatch(sql_type):
            ids = [
                InputError(f"the {kind.noun} {quote(text)} is not text or a whole number")
                for text in texts
            ]
        return [_checked(kind, id) for id in ids]


def _checked(kind: Kind, id: object) -> bytes | InputError:
    if isinstance(id, InputError):
        return id
    try:
        return to_name(id)
    except InputError as error:
        return InputError(f"the {kind.noun} is missing") if id == "" else error


def _selection(source: Source, layout: Layout) -> str:
    roles = {
        role: source.id(at) if role in ("user", "item") else source.value(at)
        for role, at in layout.columns.items()
    }
    fault, used = source.fault, list(layout.columns.values())
    if layout.matrix:
        used = list(range(len(source.columns)))
        names = ", ".join(map(literal, (source.header or [])[1:]))
        roles["item" if "user" in roles else "user"] = f"unnest([{names}])"
        roles["rating"] = f"unnest([{', '.join(map(source.text, used[1:]))}])"
    elif source.typed_by_hand and "rating" in roles:
        short = literal("it has too few fields; check its separators")
        fault = f"coalesce({fault}, CASE WHEN {roles['rating']} IS NULL THEN {short} END)"
    texts = ", ".join(map(source.text, used))
    filled = rf"regexp_matches(concat({texts}), '\S')" if source.typed_by_hand else "true"
    return f"""
        SELECT streamsim_row AS row, {roles["user"]} AS user, {roles["item"]} AS item,
            {roles.get("rating", "1")} AS rating, {roles.get("timestamp", "NULL::VARCHAR")} AS time,
            ({fault})::VARCHAR AS fault
        FROM (SELECT *, row_number() OVER () AS streamsim_row FROM {source.query})
        WHERE {filled}
    """
