"""All that a worker has cached of its shard.

It runs ahead of Redis while a batch is being written, so it is thrown away after any failure.
"""

from collections.abc import Sequence
from itertools import repeat
from typing import Any

import numpy as np

from streamsim.engine.cache.page_table import PageTable
from streamsim.engine.cache.strings import Ask, Strings
from streamsim.engine.kernels.jit import grown
from streamsim.engine.kernels.ring import Ring
from streamsim.errors import DamageError
from streamsim.events.columns import Array
from streamsim.events.ids import KINDS, Kind
from streamsim.events.settings import Settings
from streamsim.format.amounts import AMOUNT
from streamsim.format.keys import shard_of
from streamsim.format.ratings import RECORD
from streamsim.format.state import State
from streamsim.store.requests import Request, together
from streamsim.store.shard import Shard


class Population:
    """The users, or the items: their names, ordinals, totals and lists of ratings."""

    def __init__(self, shard: Shard, kind: Kind, ask: Ask, ring: Ring, state: State) -> None:
        issued, free = state.issued()[kind], state.free()[kind]
        self.kind = kind
        self._reads = shard.reads
        self._ask = ask
        self._ordinals: dict[bytes, int] = {}
        self._names: Array = np.zeros(0, object)
        self.issued = 0
        """How many ordinals there have been."""
        self.lists = Strings(shard.keys.ratings[kind], ask, ring)
        self.amounts = Strings(shard.keys.amounts[kind], ask, ring)
        self.free: list[int] = ask(shard.reads.free(kind, free)) if free else []
        if len(self.free) < free:
            raise DamageError("the list of free ordinals is cut short")
        self.totals: Array = ask(shard.reads.all_totals(kind)).copy()
        self.notes: Array = np.zeros(0, np.int32)
        """Scratch space for the kernels, indexed by ordinal, which each leaves at zero."""
        self.wide: Array = np.zeros(0, bool)
        """Which are wide features, until the batch in hand has been written."""
        self._reserve(issued)
        wide = ask(shard.reads.wide(kind))
        if wide.max(initial=-1) >= issued:
            raise DamageError("a wide feature has an ordinal that was never issued")
        self.wide[wide] = True

    def ordinals(self, names: list[bytes]) -> Array:
        """With -1 for names that have none."""
        found: Array = self._ask(self.look_up(names))
        return found

    def look_up(self, names: list[bytes]) -> Request[Array]:
        """For `ordinals`. It asks only for names that may be stored, and are not here."""
        ordinals = np.fromiter(map(self._ordinals.get, names, repeat(-1)), np.int64, len(names))
        knows_all = len(self._ordinals) + len(self.free) >= self.issued
        if knows_all or not len(missing := (ordinals < 0).nonzero()[0]):
            return Request((), lambda _: ordinals)
        asked = [names[at] for at in missing.tolist()]
        commands, parse = self._reads.ordinals(self.kind, asked)

        def complete(replies: list[Any]) -> Array:
            found = zip(asked, parse(replies), strict=True)
            if known := {name: ordinal for name, ordinal in found if ordinal is not None}:
                self._learn(list(known), list(known.values()))
                ordinals[missing] = [known.get(name, -1) for name in asked]
            return ordinals

        return Request(commands, complete)

    def names(self, ordinals: Array) -> list[bytes]:
        """That of an ordinal which was erased or swept is empty."""
        names: list[bytes] = self._names.take(ordinals).tolist()
        if all(names):
            return names
        missing = [at for at, name in zip(ordinals.tolist(), names, strict=True) if not name]
        found = dict(zip(missing, self._ask(self._reads.names(self.kind, missing)), strict=True))
        known = {ordinal: name for ordinal, name in found.items() if name}
        if self.totals["count"][list(found.keys() - known.keys())].any():
            raise DamageError("an ordinal has no name")
        self._learn(list(known.values()), list(known))
        return [name or b"" for name in self._names.take(ordinals).tolist()]

    def issue(self, names: list[bytes]) -> tuple[list[int], Array]:
        """Give ordinals to names that have none. Returns those that were free, and them all."""
        reused = [self.free.pop() for _ in range(min(len(names), len(self.free)))]
        first = self.issued
        self._reserve(first + len(names) - len(reused))
        ordinals = np.append(np.array(reused, int), np.arange(first, self.issued))
        self._learn(names, ordinals.tolist())
        return reused, ordinals

    def forget(self, name: bytes) -> None:
        if (ordinal := self._ordinals.pop(name, None)) is not None:
            self._names[ordinal] = 0

    def amounts_of(self, ordinals: Array) -> tuple[Array, Array]:
        """Their amounts end to end, after the ordinal that each is of."""
        data, starts = self.amounts.get(ordinals.reshape(-1, 1))
        counts, spare = np.divmod(starts[1:] - starts[:-1], AMOUNT.itemsize)
        if spare.any():
            raise DamageError("a list of amounts is cut short")
        return ordinals.repeat(counts), np.frombuffer(data, AMOUNT, counts.sum())

    def records(self, ordinals: Array, others: "Population") -> tuple[Array, Array]:
        """Their lists' records end to end, and the index at which each list starts."""
        data, starts = self.lists.get(ordinals.reshape(-1, 1))
        starts //= RECORD.itemsize
        records = np.frombuffer(data, RECORD, starts[-1])
        if len(records) and records["other"].max() >= others.issued:
            raise DamageError("a list of ratings names an ordinal that was never issued")
        return records, starts

    def _reserve(self, issued: int) -> None:
        self.issued = issued
        self.totals, self.notes = grown(self.totals, issued), grown(self.notes, issued)
        self._names, self.wide = grown(self._names, issued), grown(self.wide, issued)
        self.lists.reserve(issued)
        self.amounts.reserve(issued)

    def _learn(self, names: list[bytes], ordinals: Sequence[int]) -> None:
        self._ordinals.update(zip(names, ordinals, strict=True))
        self._names[np.fromiter(ordinals, np.intp)] = np.fromiter(names, object, len(names))


class Mirror:
    def __init__(
        self, shard: Shard, settings: Settings, state: State, ask: Ask, ring: Ring
    ) -> None:
        """It takes over the ring from any mirror before it."""
        ring.head[0] = 0
        self.state, self.ring, self.ask = state, ring, ask
        self._shard, self._shards = shard, settings.shards
        # Rows are computed from the other kind's lists. No others are worth keeping.
        rings = [ring if kind.other in settings.kinds else Ring(0) for kind in KINDS]
        self.populations = [Population(shard, k, ask, rings[k], state) for k in KINDS]
        self.page_tables = {kind: PageTable(shard, kind, ask, ring) for kind in settings.kinds}
        self.wide_lists = [Strings(template, ask, ring) for template in shard.keys.wide_list]

    def ordinals(self, names: Sequence[list[bytes]]) -> list[Array]:
        """Of some users and some items, in one round trip at most."""
        found: list[Array] = self.ask(together(*map(Population.look_up, self.populations, names)))
        return found

    def issue(self, kind: Kind, names: list[bytes]) -> tuple[list[int], Array]:
        """As `Population.issue`. A reused ordinal's row may now be another shard's."""
        reused, ordinals = self.populations[kind].issue(names)
        if reused and kind in self.page_tables:
            self.page_tables[kind].forget(reused)
        return reused, ordinals

    def load_rows(self, kind: Kind, rows: Array, first_new: int) -> None:
        """Have the page table know these rows. Those from `first_new` on cannot be stored yet."""
        entities, table = self.populations[kind], self.page_tables[kind]
        if not len(own := table.take_unknown(rows, entities.issued)):
            return
        if self._shards > 1:
            owners = np.array([shard_of(name, self._shards) for name in entities.names(own)])
            own = own[owners == self._shard.index]
        table.learn(stored=own[own < first_new], new=own[own >= first_new])
