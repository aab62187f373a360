"""Reading a shard that is being written, with a reference that keeps in step with it.

Each read is made between two of the worker's batches. The reference is brought to that same
position by replaying the log, which must be pinned meanwhile.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from streamsim.engine.intake import Intake
from streamsim.errors import RetryableError
from streamsim.events.ids import KINDS, Kind
from streamsim.operations.reference import Reference
from streamsim.operations.snapshot import Snapshot
from streamsim.store import pages, ratings
from streamsim.store.catalog import Catalog, Definition
from streamsim.store.hashes import scan_hash
from streamsim.store.link import Command
from streamsim.store.log import Log, order
from streamsim.store.ratings import TOTALS
from streamsim.store.shard import Shard, State, pairs

_SPARE_IDS = 2000


class Stored(NamedTuple):
    """What a shard holds about one id."""

    name: bytes
    numbered: bool
    """Its name leads back to its dense id."""
    totals: bytes
    ratings: bytes
    route: pages.Route
    pages: list[tuple[bytes | None, bytes | None]]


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
        self._intake = Intake(
            Log(catalog), self.state.position, None, definition.settings.precision
        )
        erased, snapshot = (
            scan_hash(shard.link, shard.keys.erased),
            Snapshot(shard, definition.settings.precision),
        )
        self.reference = Reference(definition, erased, snapshot.tables())
        self.names = snapshot.names
        self.numbers = [self.reference.numbers(kind, self.names[kind]) for kind in KINDS]
        """For each kind, the reference's number for each dense id."""

    def read(self, kind: Kind, ids: list[int]) -> dict[int, Stored]:
        keys, size = self._shard.keys, TOTALS.itemsize
        ask_routes = "HMGET", keys.routes[kind], *ids
        routes = self._shard.link.call(*ask_routes)
        while True:
            parsed = [pages.parse_route(route and route[: len(route) // 4 * 4]) for route in routes]
            places = [(id, lo) for id, route in zip(ids, parsed, strict=True) for lo in route]
            spans = list(ratings.spans(np.array(ids)))
            routes_now, names, dense, lists, bases, tails, *totals = self.between_batches(
                [
                    ask_routes,
                    ("HMGET", keys.names[kind], *ids),
                    ("HMGET", keys.ids[kind], *(self.names[kind][id] for id in ids)),
                    ("MGET", *(keys.ratings[kind] % id for id in ids)),
                    *(
                        ("MGET", *(key[kind] % place for place in places))
                        for key in (keys.base, keys.tail)
                    ),
                    *(
                        ("GETRANGE", keys.totals[kind], lo * size, hi * size - 1)
                        for lo, hi in spans
                    ),
                ]
            )
            if routes_now == routes:
                break
            routes = routes_now
        totals_of = {
            id: stored[(id - lo) * size :][:size].ljust(size, b"\0")
            for (lo, hi), stored in zip(spans, totals, strict=True)
            for id in ids
            if lo <= id < hi
        }
        stored_pages, found = zip(bases, tails, strict=True), {}
        for id, name, number, listed, route in zip(ids, names, dense, lists, parsed, strict=True):
            own = [next(stored_pages) for _ in route]
            if name or number == b"%d" % id:  # else it has been erased since the start
                found[id] = Stored(
                    self.names[kind][id],
                    bool(name) and number == b"%d" % id,
                    totals_of[id],
                    listed or b"",
                    route,
                    own,
                )
        return found

    def between_batches(self, commands: list[Command]) -> list[Any]:
        """Run reads at one position of the log, and bring the reference to it."""
        shard = self._shard
        ask_state = "HGETALL", shard.keys.state
        while True:
            # The names of new ids must be read at the same position, before any is erased.
            issued = shard.read_state().ids_issued()
            new = [range(len(self.names[kind]), issued[kind] + _SPARE_IDS) for kind in KINDS]
            ask_names = [("HMGET", shard.keys.names[kind], -1, *new[kind]) for kind in KINDS]
            asked = [ask_state, *commands, *ask_names, ask_state]
            before, *replies, users, items, after = shard.link.batch(asked)
            stored = pairs(before)
            state = State.parse(stored)
            enough = all(state.ids_issued()[kind] <= new[kind].stop for kind in KINDS)
            if before == after and not int(stored.get(b"step", 0)) and enough:
                break
            if not shard.progress(order(state.position), 0).held:
                self._finish_batch()
            # The next try starts as a batch ends, while the worker is still working out another.
            shard.link.call("XREAD", "BLOCK", 200, "STREAMS", shard.keys.progress, "$")
        if self._catalog.read() != self._definition:
            raise RetryableError("the space was rebuilt or dropped meanwhile; verify it again")
        for kind, names in zip(KINDS, (users, items), strict=True):
            added = [
                name or b""
                for name in names[1:][: max(0, state.ids_issued()[kind] - new[kind].start)]
            ]
            self.names[kind] += added
            self.numbers[kind] = np.append(self.numbers[kind], self.reference.numbers(kind, added))
        while state.position != self.state.position and (
            batch := self._intake.next_batch(10**6, until=state.position)
        ):
            self.reference.apply(batch)
        self.state = state
        return replies
