"""Reading a shard that is being written, with a reference that keeps in step with it.

Each read is made between two of the worker's batches. The reference is brought to that same
position by replaying the log, which should be pinned meanwhile.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from streamsim.engine.protocol.intake import Intake
from streamsim.errors import LogLostError, OvertakenError
from streamsim.events.columns import Array
from streamsim.events.ids import KINDS, Kind
from streamsim.format import pages
from streamsim.format.definition import Definition
from streamsim.format.state import State
from streamsim.operations.reference import Reference
from streamsim.operations.snapshot import Snapshot
from streamsim.store.catalog import Catalog
from streamsim.store.hashes import scan_hash
from streamsim.store.log import Log
from streamsim.store.requests import Request, together
from streamsim.store.shard import Shard

_SPARE_NAMES = 2000  # asked for beyond the last, in case more ordinals are issued before the read
_BLOCK_MS = 200


class Stored(NamedTuple):
    """What a shard holds about one user or item."""

    name: bytes
    numbered: bool
    """Its name leads back to its ordinal."""
    totals: tuple[int, ...]
    ratings: bytes
    route: pages.Route
    pages: list[tuple[bytes, bytes]]
    wide_list: bytes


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
        self.state = state = shard.read_state()
        self._free = [shard.link.ask(shard.reads.free(kind, state.free()[kind])) for kind in KINDS]
        start = state.position, state.checksum
        self._intake = Intake(Log(catalog), shard, *start, definition.precision)
        erased = scan_hash(shard.link, shard.keys.erased)
        snapshot = Snapshot(shard, definition)
        copy = snapshot.events(until=state.position)
        self.reference = Reference(definition, erased, state.cutoff_ms, copy)
        self.names = snapshot.names
        self.numbers = [self.reference.numbers(kind, self.names[kind]) for kind in KINDS]
        """For each kind, the reference's number for each ordinal."""
        self.wide: list[Array] = shard.link.ask(together(*map(shard.reads.wide, KINDS)))
        """For each kind, the ordinals that were wide at the last read."""

    def read(self, kind: Kind, ordinals: list[int]) -> Iterator[Stored]:
        """What is stored about those that still exist."""
        reads, names = self._shard.reads, [self.names[kind][each] for each in ordinals]
        # The routes say which pages to ask for, so they are read first, and again with the pages.
        routes, routes_now = None, self._shard.link.ask(reads.routes(kind, ordinals))
        while routes_now != routes:
            routes = routes_now
            places = [
                (row, lo) for row, route in zip(ordinals, routes, strict=True) for lo in route
            ]
            routes_now, (_, stored_pages, wide_lists), *columns = self.between_batches(
                reads.routes(kind, ordinals),
                reads.rows(kind, ordinals, places),
                reads.names(kind, ordinals),
                reads.ordinals(kind, names),
                reads.totals(kind, np.array(ordinals)),
                reads.lists(kind, ordinals),
            )
        remaining = iter(stored_pages)
        columns.append(wide_lists)
        for ordinal, name, route, *found in zip(ordinals, names, routes_now, *columns, strict=True):
            stored_name, stored_ordinal, totals, listed, wide_list = found
            own_pages = [next(remaining) for _ in route]
            if stored_name or stored_ordinal == ordinal:  # else it has been erased since the start
                numbered = bool(stored_name) and stored_ordinal == ordinal
                yield Stored(name, numbered, totals.item(), listed, route, own_pages, wide_list)

    def between_batches(self, *requests: Request[Any]) -> list[Any]:
        """Read at one position of the log, and bring the reference to it."""
        shard, reads = self._shard, self._shard.reads
        while True:
            # The names of new ordinals must be read at the same position, before any is erased.
            state = shard.read_state()
            new = [self._issued_by(state, kind, _SPARE_NAMES) for kind in KINDS]
            ask_names = together(*(reads.names(kind, new[kind]) for kind in KINDS))
            ask_wide = together(*map(reads.wide, KINDS))
            before, *replies, names, self.wide, after = shard.link.ask(
                together(reads.checkpoint, *requests, ask_names, ask_wide, reads.checkpoint)
            )
            if before.state.sweeps != self.state.sweeps:
                raise OvertakenError("expired ids were swept away meanwhile; try again")
            issued = [self._issued_by(before.state, kind) for kind in KINDS]
            all_named = all(set(issued[kind]) <= set(new[kind]) for kind in KINDS)
            if all_named and before == after and not before.in_batch:
                break
            if not shard.link.ask(reads.is_held):
                self._finish_batch()
            # The next try starts as a batch ends, while the worker is still working out another.
            shard.await_batch(_BLOCK_MS)
        if self._catalog.read() != self._definition:
            raise OvertakenError("the space was rebuilt or dropped meanwhile; try again")
        for kind in KINDS:
            self._learn(kind, issued[kind], dict(zip(new[kind], names[kind], strict=True)))
        if before.state.position != self.state.position:
            self._replay(before.state.position)
        self.state = before.state
        return replies

    def _issued_by(self, state: State, kind: Kind, spare: int = 0) -> list[int]:
        """The ordinals issued between the last read and a state, with some that will be next."""
        reused = self._free[kind][max(0, state.free()[kind] - spare) : self.state.free()[kind]]
        return [*range(len(self.names[kind]), state.issued()[kind] + spare), *reused]

    def _learn(self, kind: Kind, ordinals: list[int], found: dict[int, bytes | None]) -> None:
        names = [found[ordinal] or b"" for ordinal in ordinals]
        more = max(ordinals, default=-1) + 1 - len(self.names[kind])
        self.names[kind] += [b""] * more
        self.numbers[kind] = np.append(self.numbers[kind], np.zeros(max(0, more), int))
        self.numbers[kind][ordinals] = self.reference.numbers(kind, names)
        for ordinal, name in zip(ordinals, names, strict=True):
            self.names[kind][ordinal] = name

    def _replay(self, until: str) -> None:
        try:
            for batch in self._intake.replay(until):
                self.reference.apply(batch)
        except LogLostError:
            raise OvertakenError("this stalled, and the log moved on; try again") from None
