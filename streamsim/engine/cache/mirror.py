"""A worker's copy of parts of its shard.

It runs ahead of Redis while a batch is being written, so it is thrown away after any failure.
"""

from collections.abc import Sequence
from itertools import repeat

import numpy as np

from streamsim.engine.cache.strings import Ring, Strings
from streamsim.engine.kernels.jit import Array, grown
from streamsim.engine.protocol.commit import Writer
from streamsim.engine.tuning import Tuning
from streamsim.errors import DamageError
from streamsim.events.ids import KINDS, Kind
from streamsim.format.definition import Definition
from streamsim.format.ratings import RECORD, TOTALS
from streamsim.store.shard import Shard, State

_FIELDS_A_READ = 2000


def read_fields(writer: Writer, key: bytes, fields: Sequence[object]) -> list[bytes | None]:
    """HMGET, in pieces that do not hold up other clients."""
    pieces = (fields[at : at + _FIELDS_A_READ] for at in range(0, len(fields), _FIELDS_A_READ))
    return [value for some in pieces for value in writer.read([("HMGET", key, *some)])[0]]


class Side:
    """The users, or the items."""

    def __init__(self, shard: Shard, kind: Kind, writer: Writer, ring: Ring) -> None:
        self.kind = kind
        self._keys = shard.keys
        self._writer = writer
        self._ids: dict[bytes, int] = {}
        self._names: Array = np.zeros(0, object)
        self.issued = 0
        """How many dense ids there have been."""
        self.lists = Strings(shard.keys.ratings[kind], writer, ring)
        stored = writer.read([("GET", shard.keys.totals[kind])])[0] or b""
        self.totals: Array = np.frombuffer(stored, TOTALS, len(stored) // TOTALS.itemsize).copy()
        self.marks: Array = np.zeros(0, np.int32)
        """Scratch space for the kernels, indexed by id, which each leaves at zero."""

    def reserve(self, issued: int) -> None:
        self.issued = issued
        self.totals, self.marks = grown(self.totals, issued), grown(self.marks, issued)
        self._names = grown(self._names, issued)
        self.lists.reserve(issued)

    def ids(self, names: list[bytes]) -> Array:
        """The dense ids, with -1 for names that have none."""
        ids = np.fromiter(map(self._ids.get, names, repeat(-1)), np.int64, len(names))
        if len(self._ids) < self.issued and len(missing := (ids < 0).nonzero()[0]):
            asked = [names[at] for at in missing.tolist()]
            found = read_fields(self._writer, self._keys.ids[self.kind], asked)
            known = {name: int(id) for name, id in zip(asked, found, strict=True) if id}
            self._learn(list(known), list(known.values()))
            ids[missing] = [known.get(name, -1) for name in asked]
        return ids

    def names(self, ids: Array) -> list[bytes]:
        names: list[bytes] = self._names.take(ids).tolist()
        if all(names):
            return names
        missing = [id for id, name in zip(ids.tolist(), names, strict=True) if not name]
        found = read_fields(self._writer, self._keys.names[self.kind], missing)
        if not all(found):
            raise DamageError("an id has no name")
        self._learn(list(filter(None, found)), missing)
        return self.names(ids)

    def issue(self, names: list[bytes]) -> slice:
        """Give the next ids to names that have none."""
        first = self.issued
        self.reserve(first + len(names))
        self._learn(names, range(first, self.issued))
        return slice(first, self.issued)

    def forget(self, name: bytes) -> None:
        if (id := self._ids.pop(name, None)) is not None:
            self._names[id] = 0

    def records(self, ids: Array, other: "Side") -> tuple[Array, Array]:
        """These ids' stored records end to end, and the index at which each one's start."""
        data, starts = self.lists.get(ids.reshape(-1, 1))
        starts //= RECORD.itemsize
        records = np.frombuffer(data, RECORD, starts[-1])
        if len(records) and records["id"].max() >= other.issued:
            raise DamageError("a list of ratings names an id that was never issued")
        return records, starts

    def _learn(self, names: list[bytes], ids: Sequence[int]) -> None:
        self._ids.update(zip(names, ids, strict=True))
        self._names[np.fromiter(ids, np.intp, len(ids))] = np.fromiter(names, object, len(names))


class Mirror:
    def __init__(
        self,
        shard: Shard,
        definition: Definition,
        state: State,
        writer: Writer,
        tuning: Tuning,
        ring: Ring,
    ) -> None:
        self.shard = shard
        self.definition = definition
        self.state = state
        self.writer = writer
        self.tuning = tuning
        self.ring = ring
        # Rows are computed from the other kind's lists. No others are worth keeping.
        needed = [kind.other in definition.settings.kinds for kind in KINDS]
        self.sides = [
            Side(shard, kind, writer, self.ring if needed[kind] else Ring.make(0)) for kind in KINDS
        ]
        for side, issued in zip(self.sides, state.ids_issued(), strict=True):
            side.reserve(issued)
