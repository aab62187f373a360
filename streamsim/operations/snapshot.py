"""Copying a shard's ratings while a worker goes on changing them.

The copy belongs to no one position: each rating is as it was at some time during the copying.
Since the latest event wins, replaying the log from before the copy makes it exact.
"""

from collections.abc import Iterator

import numpy as np

from streamsim.events.ids import KINDS, Kind
from streamsim.events.table import EVENT, TABLE_EVENTS, Events
from streamsim.store import ratings
from streamsim.store.link import Link
from streamsim.store.ratings import RECORD
from streamsim.store.shard import Shard, pairs


def scan_hash(link: Link, key: bytes) -> dict[bytes, bytes]:
    found: dict[bytes, bytes] = {}
    cursor = None
    while cursor != b"0":
        cursor, flat = link.call("HSCAN", key, cursor or 0, "COUNT", 5000)
        found.update(pairs(flat))
    return found


class Snapshot:
    def __init__(self, shard: Shard) -> None:
        self._shard = shard
        self.names = [self._read_names(kind) for kind in KINDS]
        """For each kind, the names by dense id. That of an erased id is empty."""

    def tables(self, kind: Kind = Kind.USER) -> Iterator[Events]:
        """The ratings and removals in one kind's lists, in order of its dense ids."""
        keys, link = self._shard.keys, self._shard.link
        ids = np.flatnonzero(list(map(len, self.names[kind])))
        named = np.array([*map(bool, self.names[kind.other]), False])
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
            rows = rows.compress(named.take(records["id"], mode="clip"))
            yield from Events((self.names[0], self.names[1]), rows).tables()
            start += step
            step = max(1, min(2 * step, 5000, step * TABLE_EVENTS // (len(records) + 1)))

    def _read_names(self, kind: Kind) -> list[bytes]:
        stored = scan_hash(self._shard.link, self._shard.keys.names[kind])
        names = [b""] * (max(map(int, stored), default=-1) + 1)
        for id, name in stored.items():
            names[int(id)] = name
        return names
