"""Many checked events, held as arrays."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, count, islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamsim.errors import InputError, quote
from streamsim.events.columns import RowError, factorize
from streamsim.events.ids import KINDS, check_ids
from streamsim.events.precision import Precision
from streamsim.events.times import WHEN_LOGGED, column_to_ms, now_ms

EVENT = np.dtype([("user", "<u4"), ("item", "<u4"), ("steps", "<i4"), ("ms", "<i8")])

REMOVED = -(2**31)
"""In place of `steps`: the event removes the rating."""

TABLE_EVENTS = 50_000
"""The most events in one table on its way to the log."""


def join_rows(parts: Iterable[NDArray[np.void]]) -> NDArray[np.void]:
    """A copy of some rows, end to end. As bytes, since NumPy would go field by field."""
    raw = (np.ascontiguousarray(rows).view(np.uint8) for rows in parts)
    return np.concatenate([np.empty(0, np.uint8), *raw]).view(EVENT)


class Event(NamedTuple):
    user: bytes
    item: bytes
    steps: int
    ms: int


class Events(NamedTuple):
    """Events in order. Each row's `user` and `item` index the two lists of names."""

    names: tuple[list[bytes], list[bytes]]
    rows: NDArray[np.void]

    def take(self, which: slice | NDArray[Any]) -> "Events":
        """Some of the rows, with only the names that they use."""
        rows = join_rows([self.rows[which]])
        names: tuple[list[bytes], list[bytes]] = ([], [])
        for kind in KINDS:
            used, rows[kind.noun] = np.unique(rows[kind.noun], return_inverse=True)
            names[kind].extend(map(self.names[kind].__getitem__, used.tolist()))
        return Events(names, rows)

    def tables(self) -> Iterator["Events"]:
        """In pieces that are small enough to log."""
        starts = range(0, len(self.rows), TABLE_EVENTS)
        return (self.take(slice(at, at + TABLE_EVENTS)) for at in starts)

    @staticmethod
    def of(events: Sequence[Event]) -> "Events":
        rows = np.array([(at, at, e.steps, e.ms) for at, e in enumerate(events)], EVENT)
        return Events(([e.user for e in events], [e.item for e in events]), rows)

    @staticmethod
    def concat(tables: Sequence["Events"]) -> "Events":
        """With each name listed once."""
        if len(tables) == 1 and all(len(set(each)) == len(each) for each in tables[0].names):
            return tables[0]
        rows = join_rows(table.rows for table in tables)
        names: tuple[list[bytes], list[bytes]] = ([], [])
        for kind in KINDS:
            distinct, codes = factorize(chain.from_iterable(table.names[kind] for table in tables))
            names[kind].extend(distinct)
            column = rows[kind.noun]
            for table in tables:
                column[: len(table.rows)] = codes.take(table.rows[kind.noun])
                column, codes = column[len(table.rows) :], codes[len(table.names[kind]) :]
        return Events(names, rows)


def each_row(rows: Iterable[Sequence[Any]]) -> Iterator[Sequence[Any]]:
    if isinstance(rows, str | bytes) or not isinstance(rows, Iterable):
        raise InputError(f"expected rows of (user, item, rating), not {quote(rows)}")
    return iter(rows)


def distinct_ratings(rows: Sequence[Sequence[Any]]) -> NDArray[np.float64]:
    """None at all if a row is not valid, which `from_tuples` is left to report."""
    try:
        # By way of text, since a narrow float is meant as the decimal that it shows.
        return np.array([str(rating) for rating in {row[2] for row in rows}], float)
    except (TypeError, ValueError, LookupError):
        return np.empty(0)


def from_tuples(rows: Iterable[Sequence[Any]], precision: Precision) -> Iterator[Events]:
    """Check `(user, item, rating[, timestamp])` rows, a table at a time."""
    remaining = each_row(rows)
    for start in count(0, TABLE_EVENTS):
        chunk = list(islice(remaining, TABLE_EVENTS))
        if not chunk:
            return
        try:
            yield _check(chunk, precision)
        except RowError as error:
            raise RowError(start + error.row, error.cause) from None


def _check(chunk: list[Sequence[Any]], precision: Precision) -> Events:
    if not {tuple, list}.issuperset(map(type, chunk)) or set(map(len, chunk)) not in ({3}, {4}):
        chunk = [_four_fields(row, fields) for row, fields in enumerate(chunk)]
    # `zip(*chunk)` would make an iterator for each row, and keep the garbage collector busy.
    users, items, ratings, *times = ([row[at] for row in chunk] for at in range(len(chunk[0])))
    rows = np.empty(len(chunk), EVENT)
    user_names, rows["user"] = check_ids(users)
    item_names, rows["item"] = check_ids(items)
    rows["steps"] = precision.column_to_steps(ratings)
    rows["ms"] = column_to_ms(times[0], now_ms()) if times else WHEN_LOGGED
    return Events((user_names, item_names), rows)


def _four_fields(row: int, fields: Any) -> Sequence[Any]:
    is_row = hasattr(fields, "__getitem__") and not isinstance(fields, str | bytes | dict)
    if not is_row or (isinstance(fields, np.generic) and not fields.dtype.names):
        fields = [fields]
    if len(fields) not in (3, 4):
        raise RowError(row, f"expected (user, item, rating[, timestamp]), not {quote(fields)}")
    return (*fields, None)[:4]
