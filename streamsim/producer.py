"""Putting events in the log."""

import time
from collections.abc import Callable, Iterable

from streamsim.errors import RetryableError
from streamsim.events.ids import Id, Kind, to_name
from streamsim.events.precision import Precision
from streamsim.events.table import REMOVED, Events
from streamsim.events.times import Timestamp, now_ms, to_ms
from streamsim.store import entries
from streamsim.store.catalog import Catalog, Definition
from streamsim.store.log import Log

_RECHECK_SECONDS = 1.0


class Producer:
    """Checks an event before it creates the space, so that a refused one fixes no settings."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._log = Log(catalog)
        self._admitted: tuple[float, Definition] | None = None

    def rate(self, user: Id, item: Id, rating: object, timestamp: Timestamp) -> str:
        def fields(precision: Precision) -> entries.Fields:
            return _plain(user, item, precision.to_steps(rating), timestamp, precision)

        return self._append(fields)

    def unrate(self, user: Id, item: Id, timestamp: Timestamp) -> str:
        return self._append(lambda precision: _plain(user, item, REMOVED, timestamp, precision))

    def erase(self, kind: Kind, id: Id) -> str:
        return self._append(lambda _: entries.erasure(kind, to_name(id)))

    def rate_tables(self, check: Callable[[Precision], Iterable[Events]]) -> str:
        """Log tables of events, once all of them have passed their checks."""
        precision = self._catalog.settings().precision
        tables = list(check(precision))
        if tables:
            self.admit()
        position, logged = None, 0
        for table in tables:
            try:
                position = self._log.append_table(table, precision.decimals)
            except RetryableError as error:
                done = (
                    f". The first {logged:,} rows were logged; send only the rest" if logged else ""
                )
                raise type(error)(f"{error}{done}") from None
            logged += len(table.rows)
        return position or self._log.extent().last

    def _append(self, fields: Callable[[Precision], entries.Fields]) -> str:
        admitted = self._admitted
        if admitted and time.monotonic() < admitted[0]:
            return self._log.append(fields(admitted[1].settings.precision))
        fields(self._catalog.settings().precision)
        return self._log.append(fields(self.admit().settings.precision))

    def admit(self) -> Definition:
        definition = self._catalog.ensure()
        self._admitted = time.monotonic() + _RECHECK_SECONDS, definition
        return definition


def _plain(
    user: Id, item: Id, steps: int, timestamp: Timestamp, precision: Precision
) -> entries.Fields:
    event = entries.Event(to_name(user), to_name(item), steps, to_ms(timestamp, now_ms()))
    return entries.plain(event, precision)
