"""A stretch of the log, as valid events."""

from bisect import bisect_right
from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from streamsim.events.columns import Array
from streamsim.events.table import Event, Events
from streamsim.events.times import NO_CUTOFF, plain_ms
from streamsim.format.entries import Erasure
from streamsim.format.positions import order
from streamsim.format.receipts import Receipt
from streamsim.format.rejections import KEPT, Rejection


class Origin(NamedTuple):
    """An entry that has events."""

    events: int
    """How many valid ones the batch holds, up to its end."""
    position: str
    logged_ms: int


@dataclass
class Batch:
    """It holds either events or erasures, so their order is never lost."""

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
    origins: list[Origin] = field(default_factory=list)
    """Copies of stored ratings have none."""
    logged_ms: int = NO_CUTOFF
    """When its last entry was logged. Copies move the cutoff only if they are given this."""
    expiries: list[tuple[int, int]] = field(default_factory=list)
    """For each, how many valid events come before it, and its cutoff."""
    receipts: list[Receipt] = field(default_factory=list)
    duplicates: int = 0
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

    @property
    def valid(self) -> int:
        return self.origins[-1].events if self.origins else 0

    def note_origin(self, position: str, events: int) -> None:
        self.origins.append(Origin(self.valid + events, position, self.logged_ms))

    def origin(self, event: int) -> str:
        at = bisect_right(self.origins, event, key=lambda origin: origin.events)
        return self.origins[at].position if at < len(self.origins) else self.position

    def positions(self, count: int) -> Array:
        """The two numbers of the position of each of its events, which are so many."""
        origins = self._origins_of(count)
        numbers = np.array([order(origin.position) for origin in origins], np.uint64)
        return numbers.repeat(_sizes(origins), axis=0)

    def cutoffs(self, ms: Array, cutoff_ms: int, window_ms: int) -> Array:
        """From its events' times: the cutoff that each one meets, and then the last."""
        reached = np.full(len(ms) + 1, cutoff_ms)
        if window_ms:
            origins = self._origins_of(len(ms))
            logged_ms = np.repeat([origin.logged_ms for origin in origins], _sizes(origins))
            reached[1:] = np.minimum(plain_ms(ms), logged_ms) - window_ms + 1
        for at, before_ms in self.expiries:
            reached[at] = max(reached[at], before_ms)
        return np.maximum.accumulate(reached)

    def _origins_of(self, count: int) -> list[Origin]:
        return self.origins or [Origin(count, self.position, self.logged_ms)]


def _sizes(origins: list[Origin]) -> Array:
    return np.diff([0, *(origin.events for origin in origins)])


def fields_of(events: Events, row: int) -> list[bytes]:
    user, item, _, _ = events.rows[row].item()
    return [b"user", events.names[0][user], b"item", events.names[1][item]]
