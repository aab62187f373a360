"""Copying a shard's ratings while a worker goes on changing them.

The copy belongs to no one position: each rating is as it was at some time during the copying.
Since the latest event wins, replaying the log from before the copy makes it exact.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamsim.errors import DamageError
from streamsim.events.ids import KINDS, Kind
from streamsim.events.precision import Precision
from streamsim.events.table import EVENT, REMOVED, TABLE_EVENTS, Events
from streamsim.events.times import UNTIMED, plain_ms, valid_ms
from streamsim.format import ratings
from streamsim.format.ratings import RECORD
from streamsim.store.hashes import scan_hash
from streamsim.store.shard import Shard

_CLOCK_STEP_MS = 3_600_000  # in case the server's clock has been set back
_FIRST_LISTS, _MOST_LISTS = 16, 5000  # read at a time


class Snapshot:
    def __init__(self, shard: Shard, precision: Precision) -> None:
        self._shard = shard
        self._precision = precision
        self._state = shard.read_state()
        self.names = [self._read_names(kind) for kind in KINDS]
        """For each kind, the names by ordinal. That of an erased id is empty."""

    def tables(self, kind: Kind = Kind.USER) -> Iterator[Events]:
        """The ratings and removals in one kind's lists, in order of name."""
        ordinals, others = self._in_order(kind), self._in_order(kind.other)
        # One with no rank was issued, or erased, after the copying began. The last place
        # stands for all later ordinals.
        ranks = np.full(len(self.names[kind.other]) + 1, -1)
        ranks[others] = np.arange(len(others))
        start, step = 0, _FIRST_LISTS
        while start < len(ordinals):
            owners, rows = self._read_lists(kind, ordinals[start : start + step])
            rank = ranks.take(rows[kind.other.noun], mode="clip")
            rank[~valid_steps(rows["steps"], self._precision)] = -1  # only damage leaves those
            order = (owners << 32 | np.maximum(rank, 0)).argsort()
            kept = rows.take(order[rank[order] >= 0])
            yield from Events((self.names[0], self.names[1]), kept).tables()
            start += step
            filling_a_table = step * TABLE_EVENTS // (len(rows) + 1)
            step = max(1, min(filling_a_table, 2 * step, _MOST_LISTS))

    def whole_tables(self) -> Iterator[Events]:
        """`tables`, ending in an error if ratings are missing from them."""
        copied = 0
        for table in self.tables():
            copied += count_ratings(table)
            yield table
        self.require_whole(copied)

    def require_whole(self, copied: int) -> None:
        """Raise if the ratings copied are fewer than events since the start can account for."""
        found = self._shard.link.ask(self._shard.reads.checkpoint)
        before, now = self._state, found.state
        # An event removes one rating at most. An erasure, or a batch in progress, any number.
        known = now.erasures == before.erasures and not found.in_batch
        if known and copied < before.ratings - (now.events - before.events):
            raise DamageError(f"only {copied:,} of its {before.ratings:,} ratings can be read")

    def _in_order(self, kind: Kind) -> NDArray[Any]:
        names = self.names[kind]
        named = [ordinal for ordinal, name in enumerate(names) if name]
        return np.array(sorted(named, key=names.__getitem__), int)

    def _read_lists(
        self, kind: Kind, ordinals: NDArray[Any]
    ) -> tuple[NDArray[Any], NDArray[np.void]]:
        """The latest events in their lists, after the place in `ordinals` of each one's owner."""
        stored = self._shard.link.ask(self._shard.reads.lists(kind, ordinals.tolist()))
        # Damage may have left part of a record at the end.
        lists = [each[: len(each) - len(each) % RECORD.itemsize] for each in stored]
        owners, records = ratings.latest_of_many(lists)
        rows = np.empty(len(records), EVENT)
        rows[kind.noun] = ordinals[owners]
        rows[kind.other.noun] = records["other"]
        rows["steps"] = records["steps"]
        rows["ms"] = _believable(records["ms"], self._shard.link.now_ms())
        return owners, rows

    def _read_names(self, kind: Kind) -> list[bytes]:
        """From both directions of the dictionary, so that they survive damage to either."""
        link, keys = self._shard.link, self._shard.keys
        stored = {ordinal: name for name, ordinal in scan_hash(link, keys.ordinals[kind]).items()}
        stored |= scan_hash(link, keys.names[kind])
        names = [b""] * (max(map(int, stored), default=-1) + 1)
        for ordinal, name in stored.items():
            names[int(ordinal)] = name
        return names


def read_erased(shard: Shard) -> dict[bytes, bytes]:
    """A copy of a shard's erasure marks."""
    stored = scan_hash(shard.link, shard.keys.erased)
    bounded = [min(int(ms), UNTIMED - 1) for ms in stored.values()]
    times = _believable(np.array(bounded, np.int64), shard.link.now_ms()).tolist()
    return {mark: b"%d" % ms for mark, ms in zip(stored, times, strict=True)}


def _believable(ms: NDArray[Any], now: int) -> NDArray[Any]:
    """A time that no event could have had becomes the present, and its rating is kept."""
    return np.where(valid_ms(plain_ms(ms), now + _CLOCK_STEP_MS), ms, now)


def count_ratings(table: Events) -> int:
    """The rows that are not removals."""
    return int((table.rows["steps"] != REMOVED).sum())


def valid_steps(steps: NDArray[Any], precision: Precision) -> NDArray[np.bool_]:
    """Which are removals, or ratings that the space can hold."""
    valid: NDArray[np.bool_] = precision.holds(steps) | (steps == REMOVED)
    return valid
