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
from streamsim.events.times import now_ms, valid_ms
from streamsim.store import ratings
from streamsim.store.hashes import scan_hash
from streamsim.store.ratings import RECORD
from streamsim.store.shard import Shard, State, pairs

_CLOCKS_APART_MS = 10**12  # ours and Redis's; generous, since an error here would drop ratings


class Snapshot:
    def __init__(self, shard: Shard, precision: Precision) -> None:
        self._shard = shard
        self._precision = precision
        self._state = shard.read_state()
        self.names = [self._read_names(kind) for kind in KINDS]
        """For each kind, the names by dense id. That of an erased id is empty."""

    def tables(self, kind: Kind = Kind.USER) -> Iterator[Events]:
        """The ratings and removals in one kind's lists, in order of name."""
        keys, link = self._shard.keys, self._shard.link
        ids, others = (self._in_order(each) for each in (kind, kind.other))
        ranks = np.full(len(self.names[kind.other]) + 1, -1)
        ranks[others] = np.arange(len(others))
        start, step = 0, 16
        while start < len(ids):
            some = ids[start : start + step]
            stored = link.call("MGET", *map(keys.ratings[kind].__mod__, some.tolist()))
            lists = [
                each[: len(each) - len(each) % RECORD.itemsize] if each else b"" for each in stored
            ]
            owners, records = ratings.latest_of_many(lists)
            rows = np.empty(len(records), EVENT)
            rows[kind.noun], rows[kind.other.noun] = some[owners], records["id"]
            rows["steps"], rows["ms"] = records["steps"], records["ms"]
            # An id with no name here was issued, or erased, after the copying began.
            rank = ranks.take(records["id"], mode="clip")
            # Only damage leaves a record that no event could have made.
            possible = self._precision.holds(rows["steps"]) | (rows["steps"] == REMOVED)
            rank[~(possible & valid_ms(rows["ms"], now_ms() + _CLOCKS_APART_MS))] = -1
            order = (owners << 32 | np.maximum(rank, 0)).argsort()
            rows = rows.take(order[rank[order] >= 0])
            yield from Events((self.names[0], self.names[1]), rows).tables()
            start += step
            step = max(1, min(2 * step, 5000, step * TABLE_EVENTS // (len(records) + 1)))

    def whole_tables(self) -> Iterator[Events]:
        """`tables`, ending in an error if ratings are missing from them."""
        copied = 0
        for table in self.tables():
            copied += int((table.rows["steps"] != REMOVED).sum())
            yield table
        self.require_whole(copied)

    def _in_order(self, kind: Kind) -> NDArray[Any]:
        names = self.names[kind]
        return np.array(
            sorted((id for id, name in enumerate(names) if name), key=names.__getitem__), int
        )

    def require_whole(self, copied: int) -> None:
        """Raise if the ratings copied are fewer than events since the start can account for."""
        stored = pairs(self._shard.link.call("HGETALL", self._shard.keys.state))
        before, now = self._state, State.parse(stored)
        # An event removes one rating at most. An erasure, or a batch in progress, any number.
        known = now.erasures == before.erasures and not int(stored.get(b"step", 0))
        if known and copied < before.ratings - (now.events - before.events):
            raise DamageError(f"only {copied:,} of its {before.ratings:,} ratings can be read")

    def _read_names(self, kind: Kind) -> list[bytes]:
        """From both directions of the dictionary, so that they survive damage to either."""
        link, keys = self._shard.link, self._shard.keys
        stored = {id: name for name, id in scan_hash(link, keys.ids[kind]).items()}
        stored |= scan_hash(link, keys.names[kind])
        names = [b""] * (max(map(int, stored), default=-1) + 1)
        for id, name in stored.items():
            names[int(id)] = name
        return names
