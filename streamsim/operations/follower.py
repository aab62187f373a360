"""Reading a shard that is being written, with a reference that keeps in step with it.

Each read is made between two of the worker's batches. The reference is brought to that same
position by replaying the log, which should be pinned meanwhile.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from streamsim.engine.protocol.intake import Intake
from streamsim.errors import LogLostError, OvertakenError
from streamsim.events.ids import KINDS, Kind
from streamsim.format import pages, ratings
from streamsim.format.definition import Definition
from streamsim.format.positions import order
from streamsim.format.ratings import TOTALS
from streamsim.operations.reference import Reference
from streamsim.operations.snapshot import Snapshot, whole_entries
from streamsim.store.catalog import Catalog
from streamsim.store.hashes import scan_hash
from streamsim.store.link import Command
from streamsim.store.log import Log
from streamsim.store.shard import Cursor, Shard, State, pairs

_SPARE_IDS = 2000  # names asked for beyond the last, in case more are issued before the read
_BLOCK_MS = 200
_REPLAY_EVENTS = 1_000_000
_ROUTE_ENTRY_BYTES = 4


class Stored(NamedTuple):
    """What a shard holds about one id."""

    name: bytes
    numbered: bool
    """Its name leads back to its dense id."""
    totals: bytes
    ratings: bytes
    route: pages.Route
    pages: list[tuple[bytes | None, bytes | None]]


class _Reading(NamedTuple):
    settled: bool
    """All of it belongs to one position, and no new id's name is left out."""
    state: State
    replies: list[Any]
    new_names: list[list[bytes]]
    """For each kind, those of the dense ids issued since the last reading."""


class Follower:
    def __init__(
        self,
        catalog: Catalog,
        definition: Definition,
        shard: Shard,
        finish_batch: Callable[[], None],
    ) -> None:
        """`finish_batch` is for when a worker died halfway through one."""
        self._catalog, self._definition, self._shard = catalog, definition, shard
        self._finish_batch = finish_batch
        self.state = shard.read_state()
        precision = definition.precision
        self._intake = Intake(Log(catalog), self.state.position, self.state.checksum, precision)
        erased = scan_hash(shard.link, shard.keys.erased)
        snapshot = Snapshot(shard, precision)
        self.reference = Reference(definition, erased, snapshot.tables())
        self.names = snapshot.names
        self.numbers = [self.reference.numbers(kind, self.names[kind]) for kind in KINDS]
        """For each kind, the reference's number for each dense id."""

    def read(self, kind: Kind, ids: list[int]) -> dict[int, Stored]:
        """What is stored about those of these sorted ids that still exist."""
        # The routes say which pages to ask for, so they are read first, and again with the pages.
        ask_routes = "HMGET", self._shard.keys.routes[kind], *ids
        stored_routes = self._shard.link.call(*ask_routes)
        while True:
            routes = dict(zip(ids, map(_parse_route, stored_routes), strict=True))
            routes_now, *replies = self.between_batches([ask_routes, *self._ask(kind, routes)])
            if routes_now == stored_routes:
                return self._parse(kind, routes, replies)
            stored_routes = routes_now

    def between_batches(self, commands: list[Command]) -> list[Any]:
        """Run reads at one position of the log, and bring the reference to it."""
        reading = self._read_once(commands)
        while not reading.settled:
            self._await_end_of_batch(reading.state)
            reading = self._read_once(commands)
        if self._catalog.read() != self._definition:
            raise OvertakenError("the space was rebuilt or dropped meanwhile; try again")
        for kind, names in zip(KINDS, reading.new_names, strict=True):
            self.names[kind] += names
            self.numbers[kind] = np.append(self.numbers[kind], self.reference.numbers(kind, names))
        if reading.state.position != self.state.position:
            self._replay(reading.state.position)
        self.state = reading.state
        return reading.replies

    def _replay(self, until: str) -> None:
        try:
            while batch := self._intake.next_batch(_REPLAY_EVENTS, until=until):
                self.reference.apply(batch)
        except LogLostError:
            raise OvertakenError("this stalled, and the log moved on; try again") from None

    def _read_once(self, commands: list[Command]) -> _Reading:
        shard = self._shard
        # The names of new ids must be read at the same position, before any is erased.
        issued = shard.read_state().ids_issued()
        new = [range(len(self.names[kind]), issued[kind] + _SPARE_IDS) for kind in KINDS]
        # HMGET needs at least one field, and no id is -1.
        ask_names = [("HMGET", shard.keys.names[kind], -1, *new[kind]) for kind in KINDS]
        ask_state = "HGETALL", shard.keys.state
        asked = [ask_state, *commands, *ask_names, ask_state]
        before, *replies, users, items, after = shard.link.batch(asked)

        stored = pairs(before)
        state = State.parse(stored)
        issued = state.ids_issued()
        in_a_batch = before != after or Cursor.parse(stored).step
        all_named = all(issued[kind] <= new[kind].stop for kind in KINDS)
        new_names = []
        for kind, (_, *names) in zip(KINDS, (users, items), strict=True):
            count = max(0, issued[kind] - new[kind].start)
            new_names.append([name or b"" for name in names[:count]])
        return _Reading(all_named and not in_a_batch, state, replies, new_names)

    def _await_end_of_batch(self, state: State) -> None:
        shard = self._shard
        if not shard.progress(order(state.position), 0).held:
            self._finish_batch()
        # The next try starts as a batch ends, while the worker is still working out another.
        shard.link.call("XREAD", "BLOCK", _BLOCK_MS, "STREAMS", shard.keys.progress, "$")

    def _ask(self, kind: Kind, routes: dict[int, pages.Route]) -> list[Command]:
        """The commands that read all else about these ids, for `_parse`."""
        keys, ids, size = self._shard.keys, list(routes), TOTALS.itemsize
        places = [(id, lo) for id, route in routes.items() for lo in route]
        spans = ratings.spans(np.array(ids))
        return [
            ("HMGET", keys.names[kind], *ids),
            ("HMGET", keys.ids[kind], *(self.names[kind][id] for id in ids)),
            ("MGET", *(keys.ratings[kind] % id for id in ids)),
            ("MGET", *(keys.base[kind] % place for place in places)),
            ("MGET", *(keys.tail[kind] % place for place in places)),
            *(("GETRANGE", keys.totals[kind], lo * size, hi * size - 1) for lo, hi in spans),
        ]

    def _parse(
        self, kind: Kind, routes: dict[int, pages.Route], replies: list[Any]
    ) -> dict[int, Stored]:
        names, dense_ids, lists, bases, tails, *spans = replies
        totals = _totals_by_id(list(routes), spans)
        all_pages = zip(bases, tails, strict=True)
        found = {}
        for id, name, dense_id, listed in zip(routes, names, dense_ids, lists, strict=True):
            own_pages = [next(all_pages) for _ in routes[id]]
            leads_back = dense_id == b"%d" % id
            if name or leads_back:  # else it has been erased since the start
                found[id] = Stored(
                    name=self.names[kind][id],
                    numbered=bool(name) and leads_back,
                    totals=totals[id],
                    ratings=listed or b"",
                    route=routes[id],
                    pages=own_pages,
                )
        return found


def _parse_route(stored: bytes | None) -> pages.Route:
    return pages.parse_route(whole_entries(stored, _ROUTE_ENTRY_BYTES))


def _totals_by_id(ids: list[int], spans: list[bytes]) -> dict[int, bytes]:
    """Cut up the replies for `ratings.spans`. Totals beyond the end of the string are zero."""
    size = TOTALS.itemsize
    totals = {}
    for (lo, hi), span in zip(ratings.spans(np.array(ids)), spans, strict=True):
        for id in ids:
            if lo <= id < hi:
                start = (id - lo) * size
                totals[id] = span[start : start + size].ljust(size, b"\0")
    return totals
