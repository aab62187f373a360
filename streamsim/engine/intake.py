"""From log entries to batches of valid events."""

import time
from bisect import bisect_right
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from streamsim.engine.jit import Array
from streamsim.errors import InputError
from streamsim.events.precision import Precision
from streamsim.events.table import EVENT, REMOVED, TABLE_EVENTS, Events
from streamsim.events.times import EARLIEST_MS, MAX_AHEAD_MS, TOO_FAR_AHEAD, WHEN_LOGGED
from streamsim.store import entries
from streamsim.store.entries import Erasure, Event, Packed
from streamsim.store.log import Entry, Log
from streamsim.store.rejections import KEPT, Rejection

_ENTRIES_A_READ = 500
_LINGER_MS = 50


@dataclass
class Batch:
    """A stretch of the log. It holds either events or erasures, so their order is never lost."""

    position: str
    checksum: int
    logged: int = 0
    """The events in the stretch, valid or not."""
    tables: list[Events] = field(default_factory=list)
    erasures: list[Erasure] = field(default_factory=list)
    rejected: int = 0
    rejections: deque[Rejection] = field(default_factory=lambda: deque(maxlen=KEPT))
    origins: list[tuple[int, str]] = field(default_factory=list)
    """For each entry, how many valid events the batch holds up to its end, and its position."""

    started: float = 0.0
    """When its first entry was taken up, on the monotonic clock."""

    def reject(self, position: str, reason: object, fields: list[bytes]) -> None:
        self.rejected += 1
        self.rejections.append(Rejection.of(position, reason, fields))

    def origin(self, event: int) -> str:
        at = bisect_right(self.origins, event, key=lambda origin: origin[0])
        return self.origins[at][1] if at < len(self.origins) else self.position


class Intake:
    def __init__(self, log: Log, position: str, checksum: int | None, precision: Precision) -> None:
        """With no `checksum`, it starts from whatever follows the position."""
        self._log = log
        self._precision = precision
        self._last = position, checksum
        self._unread: deque[Entry] = deque()

    def next_batch(self, most_events: int, block_ms: int) -> Batch | None:
        """Whatever is waiting, up to about `most_events`."""
        batch = Batch(self._last[0], 0)
        singles: list[Event] = []
        valid, more = 0, True
        while batch.logged < most_events:
            if not self._unread and (more or block_ms):
                more = self._read(block_ms)
            if not self._unread:
                break
            batch.started = batch.started or time.monotonic()
            position, fields = self._unread[0][0].decode(), self._unread[0][1]
            logged_ms = int(position.partition("-")[0])
            try:
                entry = entries.decode(fields, logged_ms, self._precision)
            except InputError as error:
                if batch.erasures:
                    break
                batch.reject(position, error, [] if entries.is_packed(fields) else fields)
                entry = None
            if batch.logged and isinstance(entry, Erasure) != bool(batch.erasures):
                break
            batch.logged += len(entry.events.rows) if isinstance(entry, Packed) else 1
            # A full table is part of a large write. Waiting for the rest saves rewriting pages.
            block_ms = _LINGER_MS * (
                isinstance(entry, Packed) and len(entry.events.rows) == TABLE_EVENTS
            )
            if isinstance(entry, Packed):
                table = self._unpack(entry, position, logged_ms, batch)
                batch.tables += [*_tabulate(singles), table]
                valid += len(table.rows)
                singles.clear()
            elif isinstance(entry, Event):
                singles.append(entry)
                valid += 1
            elif entry:
                batch.erasures.append(entry)
            batch.origins.append((valid, position))
            self._unread.popleft()
            if not self._unread:
                self._last = position, entries.checksum(fields)
            taken = position, fields
        if not batch.logged:
            return None
        if self._unread:
            self._last = taken[0], entries.checksum(taken[1])
        batch.position, batch.checksum = self._last[0], self._last[1] or 0
        batch.tables += _tabulate(singles)
        return batch

    def _read(self, block_ms: int) -> bool:
        """Fetch entries, and return whether there may be more."""
        self._unread += self._log.read(*self._last, count=_ENTRIES_A_READ, block_ms=block_ms)
        return len(self._unread) == _ENTRIES_A_READ

    def _unpack(self, packed: Packed, position: str, logged_ms: int, batch: Batch) -> Events:
        """The valid events of a packed entry, at this space's precision."""
        events = packed.events._replace(rows=packed.events.rows.copy())
        steps, ms = events.rows["steps"], events.rows["ms"]
        faults: list[tuple[Array, object]] = [
            (ms < EARLIEST_MS, "the timestamp is before the year 1"),
            (
                (ms > logged_ms + MAX_AHEAD_MS) & (ms != WHEN_LOGGED),
                f"the timestamp {TOO_FAR_AHEAD}",
            ),
        ]
        np.minimum(ms, logged_ms, out=ms)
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


def fields_of(events: Events, row: int) -> list[bytes]:
    user, item, _, _ = events.rows[row].item()
    return [b"user", events.names[0][user], b"item", events.names[1][item]]


def _tabulate(singles: list[Event]) -> Iterable[Events]:
    if singles:
        rows = np.array([(i, i, e.steps, e.ms) for i, e in enumerate(singles)], EVENT)
        yield Events(([e.user for e in singles], [e.item for e in singles]), rows)
