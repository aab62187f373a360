"""Putting events in the log."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple, TypeAlias

from streamsim.client.room import events_that_fit
from streamsim.engine.tuning import Tuning
from streamsim.errors import (
    InputError,
    OverloadedError,
    RetryableError,
    ServerError,
    UnavailableError,
)
from streamsim.events.ids import Id, Kind, to_name
from streamsim.events.precision import Precision, Rounding
from streamsim.events.settings import Settings
from streamsim.events.table import Events
from streamsim.events.times import UNTIMED, WHEN_LOGGED, Timestamp, now_ms, to_ms
from streamsim.format import entries
from streamsim.format.definition import FORMAT, Definition
from streamsim.format.positions import START
from streamsim.format.receipts import Key
from streamsim.store.catalog import Catalog
from streamsim.store.log import Log, backlog

MAX_BACKLOG = 5_000_000
"""About 120 MB of log, and the work of a minute or a few."""

_RECHECK_SECONDS = 1.0


Part: TypeAlias = tuple[Events, Key | None]
"""A table of a write."""


def as_parts(tables: Iterable[Events], rows: int, key: bytes) -> Iterator[Part]:
    """Of one write, which has so many rows in all."""
    first = 0
    for table in tables:
        yield table, Key(key, first, 0 if len(table.rows) == rows else rows) if key else None
        first += len(table.rows)


class _Admission(NamedTuple):
    """What the checks before a write found. They take several round trips, so it is kept."""

    until: float
    definition: Definition
    precision: Precision


class Producer:
    """Checks an event before it creates the space, so that a refused one fixes no settings."""

    def __init__(self, catalog: Catalog, max_backlog: int) -> None:
        self.max_backlog = max_backlog
        self._room = 0
        self._catalog = catalog
        self._log = Log(catalog)
        self._admitted: _Admission | None = None

    def rate(self, user: Id, item: Id, rating: object, timestamp: Timestamp, key: bytes) -> str:
        admitted = self._recently_admitted()
        definition = admitted.definition if admitted else self._catalog.read()
        precision = admitted.precision if admitted else self._catalog.precision(definition)
        steps = precision.to_steps(rating)
        if definition and definition.rounding is not precision.rounding:
            # The worker may not round as far as we were asked to.
            rating = precision.to_rating(steps)
        return self._append(_plain(user, item, str(rating), timestamp), key)

    def unrate(self, user: Id, item: Id, timestamp: Timestamp, key: bytes) -> str:
        return self._append(_plain(user, item, None, timestamp), key)

    def erase(self, kind: Kind, id: Id) -> str:
        name = to_name(id)
        self._admit_removal()
        return self._log.append_erasure(kind, name)

    def expire(self, before: Timestamp) -> str:
        if before is None:
            raise InputError("expire needs a time; use Unix seconds or ISO 8601")
        cutoff_ms = entries.check_cutoff(before, self._catalog.link.now_ms())
        self._admit_removal()
        self._require_current_workers()
        return self._log.append_even_if_full(entries.expiry(cutoff_ms))

    def _admit_removal(self) -> None:
        """Memory may be full."""
        if self._log.extent().last == START:
            self._catalog.existing()  # a mistyped space must not seem to have lost anything
        if not self._recently_admitted():
            self._require_short_backlog(self._catalog.ensure())

    def precision(self) -> tuple[Precision, bool]:
        """What ratings are held to, and whether it is for the first of them to choose decimals."""
        definition = self._catalog.read()
        precision = self._catalog.precision(definition)
        return precision, definition is None and precision.rounding is Rounding.SLIGHT

    def rate_tables(self, tables: Iterable[Events], decimals: int, key: bytes = b"") -> str:
        """Log tables of events, once all of them have passed their checks."""
        tables = list(tables)
        rows = sum(len(table.rows) for table in tables)
        if tables and not self._recently_admitted(rows):
            self.admit(replace(self._catalog.proposed, decimals=decimals), tables)
        return self._append_tables(as_parts(tables, rows, key), decimals, len(tables) > 1)

    def rate_paced(self, parts: Iterable[Part], decimals: int, wait: Callable[[], None]) -> str:
        """Log any number of checked tables, calling `wait` whenever the backlog grows long."""

        def paced() -> Iterator[Part]:
            limit, unchecked = min(self.max_backlog // 2, Tuning.batch_events), 0
            for table, key in parts:
                if unchecked + len(table.rows) > limit or not unchecked:
                    if self._backlog(self._catalog.ensure()) + len(table.rows) > limit // 2:
                        wait()
                    try:
                        self.admit()
                    except OverloadedError:
                        wait()  # pairs give way to ratings, as they are applied
                        self.admit()
                    unchecked = 0
                unchecked += len(table.rows)
                yield table, key

        return self._append_tables(paced(), decimals, True)

    def _append_tables(self, parts: Iterable[Part], decimals: int, one_time: bool) -> str:
        """With `one_time`, rows that have no time share one, so that their order says nothing."""
        position, logged = None, 0
        untimed_ms = UNTIMED + self._catalog.link.now_ms() if one_time else WHEN_LOGGED
        try:
            for table, key in parts:
                if key or one_time:
                    self._require_current_workers()
                table.rows["ms"][table.rows["ms"] == WHEN_LOGGED] = untimed_ms
                position = self._log.append_table(table, decimals, key)
                logged += len(table.rows)
                self._room -= len(table.rows)
        except RetryableError as error:
            done = f". The first {logged:,} rows were logged" if logged else ""
            raise type(error)(f"{error}{done}") from None
        return position or self._log.extent().last

    def admit(self, settings: Settings | None = None, tables: Sequence[Events] = ()) -> Definition:
        """Create the space if need be, and check that it is safe to add to, these tables too."""
        definition = self._catalog.ensure(settings)
        waiting = self._require_short_backlog(definition)
        fitting = events_that_fit(self._catalog, definition, waiting, tables)
        self._room = int(min(self.max_backlog - waiting, fitting))
        until = time.monotonic() + _RECHECK_SECONDS
        self._admitted = _Admission(until, definition, self._catalog.precision(definition))
        return definition

    def _require_current_workers(self) -> None:
        """A worker of 0.1.0 would reject this write. Any later one brings the format up to date."""
        if self._admitted and self._admitted.definition.format == FORMAT:
            return
        with suppress(ServerError):  # a producer's ACL may not let it look
            if self._catalog.workers.alive() and self._catalog.ensure().format != FORMAT:
                raise UnavailableError(
                    "a worker of streamsim 0.1.0 is running, and it cannot apply keys, loads or "
                    "expire; upgrade the workers, and try again"
                )

    def _require_short_backlog(self, definition: Definition) -> int:
        waiting = self._backlog(definition)
        if waiting >= self.max_backlog:
            raise OverloadedError(
                f"{waiting:,} events are waiting to be applied, and the limit is "
                f"{self.max_backlog:,}. Call wait() or start `streamsim worker`, then try again"
            )
        return waiting

    def _backlog(self, definition: Definition) -> int:
        states = [shard.read_state() for shard in self._catalog.shards(definition)]
        extent = self._log.extent()
        return max(backlog(extent, state) for state in states)

    def reset(self) -> None:
        self._admitted = None

    def _recently_admitted(self, events: int = 1) -> _Admission | None:
        admitted = self._admitted
        recent = admitted and self._room >= events and time.monotonic() < admitted.until
        return admitted if recent else None

    def _append(self, fields: entries.Fields, key: bytes) -> str:
        if not self._recently_admitted():
            self.admit()
        if key:
            self._require_current_workers()
        self._room -= 1
        return self._log.append(entries.keyed(fields, Key(key)) if key else fields)


def _plain(user: Id, item: Id, rating: str | None, timestamp: Timestamp) -> entries.Fields:
    return entries.plain(to_name(user), to_name(item), rating, to_ms(timestamp, now_ms()))
