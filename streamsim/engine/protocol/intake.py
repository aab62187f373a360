"""From log entries to batches of valid events."""

import time
from bisect import bisect_right
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from streamsim.errors import InputError, UnavailableError
from streamsim.events.precision import Precision
from streamsim.events.table import REMOVED, TABLE_EVENTS, Event, Events, join_rows
from streamsim.events.times import EARLIEST_MS, MAX_AHEAD_MS, TOO_FAR_AHEAD, UNTIMED, WHEN_LOGGED
from streamsim.format import entries
from streamsim.format.entries import Erasure, Fields, Packed
from streamsim.format.positions import order
from streamsim.format.rejections import KEPT, Rejection
from streamsim.store.log import Entry, Log

_FIRST_ENTRIES, _MOST_ENTRIES = 8, 500  # in one read
_BYTES_A_READ, _LEAST_BYTES_A_READ = 8_000_000, 100_000
_BULKY_BYTES = 8_000_000
_LINGER_MS = 50
_REPLAY_EVENTS = 1_000_000


@dataclass
class Batch:
    """A stretch of the log. It holds either events or erasures, so their order is never lost."""

    position: str
    checksum: int
    first: str = ""
    """The position of its first entry."""
    logged: int = 0
    """The events in the stretch, valid or not."""
    tables: list[Events] = field(default_factory=list)
    erasures: list[Erasure] = field(default_factory=list)
    outdated: int = 0
    """A correction to the count of events that lost to later ones."""
    rejected: int = 0
    rejections: deque[Rejection] = field(default_factory=lambda: deque(maxlen=KEPT))
    origins: list[tuple[int, str]] = field(default_factory=list)
    """For each entry, how many valid events the batch holds up to its end, and its position."""
    plain: list[Event] = field(default_factory=list)
    """Plain events that are not in `tables` yet."""
    needs_spacer: bool = False
    """It has an entry that should leave the log soon, and no spacer after that."""
    waiting: int = 0
    """The events in the log after it. They are counted only for a large batch."""
    started: float = 0.0
    """When its first entry was taken up, on the monotonic clock."""

    def reject(self, position: str, reason: object, fields: list[bytes]) -> None:
        self.rejected += 1
        self.rejections.append(Rejection.of(position, reason, fields))

    def tabulate(self) -> None:
        if self.plain:
            self.tables.append(Events.of(self.plain))
            self.plain = []

    def note_origin(self, position: str, events: int) -> None:
        self.origins.append((events + (self.origins[-1][0] if self.origins else 0), position))

    def origin(self, event: int) -> str:
        at = bisect_right(self.origins, event, key=lambda origin: origin[0])
        return self.origins[at][1] if at < len(self.origins) else self.position


class Intake:
    def __init__(self, log: Log, position: str, checksum: int | None, precision: Precision) -> None:
        """With no `checksum`, it starts from whatever follows the position."""
        self._log = log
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

    def _anchor(self, batch: Batch, fields: Fields) -> None:
        """Note the last entry taken, which the next read must find unchanged."""
        if batch.position != self._last[0]:
            batch.checksum = entries.checksum(fields)
            self._last = batch.position, batch.checksum

    def _add(self, batch: Batch, position: str) -> bool:
        """Put the next entry in the batch, unless that would mix erasures with anything else."""
        fields, logged_ms = self._unread[0][1], self._logged_ms[0]
        entry: Event | Erasure | Packed | InputError | None
        try:
            entry = entries.decode(fields, logged_ms, self._precision)
        except InputError as error:
            entry = error
        if not batch.logged:
            batch.first, batch.started = position, time.monotonic()
        elif entry is not None and isinstance(entry, Erasure) != bool(batch.erasures):
            return False
        batch.logged += len(entry.events.rows) if isinstance(entry, Packed) else 1
        if entry is None:
            batch.needs_spacer &= fields != entries.SPACER
        elif isinstance(entry, Erasure) or entries.size_bytes(fields) > _BULKY_BYTES:
            batch.needs_spacer = True
        if isinstance(entry, Event):
            batch.plain.append(entry)
            batch.note_origin(position, 1)
        elif isinstance(entry, Packed):
            batch.tabulate()
            batch.tables.append(self._unpack(entry, position, logged_ms, batch))
            batch.note_origin(position, len(batch.tables[-1].rows))
        elif isinstance(entry, Erasure):
            batch.erasures.append(entry._replace(position=position))
        elif entry:
            batch.reject(position, entry, [] if entries.is_packed(fields) else fields)
        return True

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
            largest = max(entries.size_bytes(fields) for _, fields in found)
            self._count = max(1, min(8 * count, _MOST_ENTRIES, self._read_bytes // (largest + 1)))
        return len(found) == count

    def _unpack(self, packed: Packed, position: str, logged_ms: int, batch: Batch) -> Events:
        """The valid events of a packed entry, at this space's precision."""
        events = packed.events._replace(rows=join_rows([packed.events.rows]))
        steps, ms = events.rows["steps"], events.rows["ms"]
        faults: list[tuple[NDArray[np.bool_], object]] = [
            (ms < EARLIEST_MS, "the timestamp is before the year 1"),
            (
                (ms > logged_ms + MAX_AHEAD_MS) & (ms != WHEN_LOGGED),
                f"the timestamp {TOO_FAR_AHEAD}",
            ),
        ]
        ms[ms == WHEN_LOGGED] = UNTIMED + logged_ms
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
