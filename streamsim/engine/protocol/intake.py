"""From log entries to batches of valid events."""

import time
from collections import deque
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from streamsim.engine.protocol.batch import Batch, fields_of
from streamsim.engine.protocol.duplicates import Duplicates
from streamsim.errors import InputError, UnavailableError
from streamsim.events.precision import Precision
from streamsim.events.table import REMOVED, TABLE_EVENTS, Event, Events, join_rows
from streamsim.events.times import (
    EARLIEST_MS,
    MAX_AHEAD_MS,
    TOO_FAR_AHEAD,
    UNTIMED,
    WHEN_LOGGED,
    plain_ms,
)
from streamsim.format import entries
from streamsim.format.entries import Content, Erasure, Fields, Packed
from streamsim.format.positions import order
from streamsim.store.log import Entry, Log
from streamsim.store.shard import Shard

_FIRST_ENTRIES, _MOST_ENTRIES = 8, 500  # in one read
_BYTES_A_READ, _LEAST_BYTES_A_READ = 8_000_000, 100_000
_BULKY_BYTES = 8_000_000
_LINGER_MS = 50
_REPLAY_EVENTS = 1_000_000


class Intake:
    def __init__(
        self, log: Log, shard: Shard, position: str, checksum: int | None, precision: Precision
    ) -> None:
        """With no `checksum`, it starts from whatever follows the position.

        The shard must have come at least that far. It is only asked which keys were used.
        """
        self._log = log
        self._duplicates = Duplicates(shard)
        self._precision = precision
        self._last = position, checksum
        self._count, self._read_bytes = _FIRST_ENTRIES, _BYTES_A_READ
        self._unread: deque[Entry] = deque()
        self._logged_ms: deque[int] = deque()  # for each of those

    def next_batch(
        self, most_events: int, block_ms: int = 0, until: str | None = None
    ) -> Batch | None:
        """Whatever is waiting, up to about `most_events` or the position `until`."""
        batch, more = Batch(self._last[0], 0), True
        fields: Fields = []
        while batch.logged < most_events:
            if not self._unread and (more or block_ms):
                self._anchor(batch, fields)
                more = self._read(block_ms)
            if not self._unread:
                break
            position = self._unread[0][0].decode()
            before = batch.logged
            if (until and order(position) > order(until)) or not self._add(batch, position):
                break
            batch.position, fields = position, self._unread.popleft()[1]
            self._logged_ms.popleft()
            # A full table is part of a large write. Waiting for the rest saves rewriting pages.
            block_ms = _LINGER_MS * (batch.logged - before == TABLE_EVENTS)
        self._anchor(batch, fields)
        batch.tabulate()
        return batch if batch.logged else None

    def replay(self, until: str) -> Iterator[Batch]:
        while batch := self.next_batch(_REPLAY_EVENTS, until=until):
            yield batch

    def note_stored(self) -> None:
        """The shard has every batch so far, so their receipts need not be remembered here."""
        if self._duplicates.known:
            self._duplicates.known.clear()
            self._look_up_keys()

    def _look_up_keys(self) -> None:
        unread = (fields for _, fields in self._unread)
        self._duplicates.look_up(zip(unread, self._logged_ms, strict=True))

    def _anchor(self, batch: Batch, fields: Fields) -> None:
        """Note the last entry taken, which the next read must find unchanged."""
        if batch.position != self._last[0]:
            batch.checksum = entries.checksum(fields)
            self._last = batch.position, batch.checksum

    def _add(self, batch: Batch, position: str) -> bool:
        """Put the next entry in the batch, unless that would mix erasures with anything else."""
        fields, logged_ms = self._unread[0][1], self._logged_ms[0]
        entry: Content | InputError | None
        try:
            entry = entries.decode(fields, logged_ms, self._precision)
        except InputError as error:
            entry = error
        if not batch.logged:
            batch.first, batch.started = position, time.monotonic()
        elif entry is not None and isinstance(entry, Erasure) != bool(batch.erasures):
            return False
        count = len(entry.events.rows) if isinstance(entry, Packed) else 1
        batch.logged, batch.logged_ms = batch.logged + count, logged_ms
        if entry is None:
            batch.needs_spacer &= fields != entries.SPACER
        elif isinstance(entry, Erasure) or entries.size_bytes(fields) > _BULKY_BYTES:
            batch.needs_spacer = True
        if isinstance(entry, InputError):
            batch.reject(position, entry, [] if entries.is_packed(fields) else fields)
        elif entry and self._is_first_use(fields, position, batch):
            self._take(entry, position, batch)
        elif entry:
            batch.duplicates += count
        return True

    def _is_first_use(self, fields: Fields, position: str, batch: Batch) -> bool:
        """Of its key, if it has one."""
        if not (key := entries.key_of(fields)):
            return True
        receipts = self._duplicates.use(key, position, batch.logged_ms)
        batch.receipts += receipts or ()
        return receipts is not None

    def _take(self, entry: Content, position: str, batch: Batch) -> None:
        if isinstance(entry, Event):
            batch.plain.append(entry)
            batch.note_origin(position, 1)
        elif isinstance(entry, Packed):
            batch.tabulate()
            batch.tables.append(self._unpack(entry, position, batch.logged_ms, batch))
            batch.note_origin(position, len(batch.tables[-1].rows))
        elif isinstance(entry, Erasure):
            batch.erasures.append(entry._replace(position=position))
        else:
            batch.expiries.append((batch.valid, entry.before_ms))

    def _read(self, block_ms: int) -> bool:
        """Fetch entries, and return whether there may be more."""
        count = self._count
        try:
            found = self._log.read(*self._last, count=count, block_ms=block_ms)
        except UnavailableError:  # Redis hangs up on a reply that is over its limit
            count, self._read_bytes = 1, max(_LEAST_BYTES_A_READ, self._read_bytes // 4)
            found = self._log.read(*self._last, count=count, block_ms=block_ms)
        self._logged_ms += self._log.times(found)
        self._unread += found
        if found:
            self._look_up_keys()
            largest = max(entries.size_bytes(fields) for _, fields in found)
            self._count = max(1, min(8 * count, _MOST_ENTRIES, self._read_bytes // (largest + 1)))
        return len(found) == count

    def _unpack(self, packed: Packed, position: str, logged_ms: int, batch: Batch) -> Events:
        """The valid events of a packed entry, at this space's precision."""
        events = packed.events._replace(rows=join_rows([packed.events.rows]))
        steps, ms = events.rows["steps"], events.rows["ms"]
        ms[ms == WHEN_LOGGED] = UNTIMED + logged_ms
        faults: list[tuple[NDArray[np.bool_], object]] = [
            (ms < EARLIEST_MS, "the timestamp is before the year 1"),
            (plain_ms(ms) > logged_ms + MAX_AHEAD_MS, f"the timestamp {TOO_FAR_AHEAD}"),
        ]
        # The producer checked the ratings, but perhaps against settings that have since changed.
        doubtful = steps != REMOVED
        if packed.decimals == self._precision.decimals:
            doubtful &= ~self._precision.holds(steps)
        if doubtful.any():
            rows = np.flatnonzero(doubtful)
            values, codes = np.unique(steps[rows], return_inverse=True)
            converted = [self._convert(value, packed.decimals) for value in values.tolist()]
            steps[rows] = np.array([new for new, _ in converted])[codes]
            reasons = np.full(len(steps), None)
            reasons[rows] = np.array([reason for _, reason in converted], object)[codes]
            faults.append((reasons.astype(bool), reasons))
        invalid = np.zeros(len(steps), bool)
        for faulty, reason in faults:
            for row in np.flatnonzero(faulty & ~invalid).tolist() if faulty.any() else ():
                invalid[row] = True
                why = reason[row] if isinstance(reason, np.ndarray) else reason
                batch.reject(position, why, fields_of(events, row))
        return events.take(~invalid) if invalid.any() else events

    def _convert(self, steps: int, decimals: int) -> tuple[int, str | None]:
        try:
            return self._precision.to_steps(Precision(decimals).to_rating(steps)), None
        except InputError as error:
            return 0, str(error)
