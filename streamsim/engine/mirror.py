"""A worker's copy of parts of its shard.

It runs ahead of Redis while a batch is being written, so it is thrown away after any failure.
"""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from streamsim.engine.commit import Writer
from streamsim.engine.jit import Array
from streamsim.engine.tuning import Tuning
from streamsim.errors import DamageError
from streamsim.events.ids import KINDS, Kind
from streamsim.store.catalog import Definition
from streamsim.store.link import Command
from streamsim.store.ratings import RECORD, TOTALS
from streamsim.store.scripts import Script
from streamsim.store.shard import Shard, State

_KEY_BYTES = 200  # what Python needs for an entry in the cache, beside its value
_KEYS_A_READ = 2000
_APPEND = Script("append")


def grown(array: Array, size: int) -> Array:
    """The array, with zeros added if it is shorter than `size`."""
    if len(array) >= size:
        return array
    larger = np.zeros((max(size, len(array) * 3 // 2), *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


def read_many(writer: Writer, command: Command, keys: Sequence[object]) -> list[bytes | None]:
    """MGET or HMGET, in pieces that do not hold up other clients."""
    pieces = (keys[at : at + _KEYS_A_READ] for at in range(0, len(keys), _KEYS_A_READ))
    return [value for some in pieces for value in writer.read([(*command, *some)])[0]]


class Strings:
    """A bounded cache of Redis strings. Each change returns the command that makes it in Redis."""

    def __init__(self, writer: Writer, limit_bytes: int) -> None:
        self._writer = writer
        self._limit_bytes = limit_bytes
        self._values: dict[bytes, bytearray] = {}
        self._appended: list[tuple[list[bytes], bytes, Array]] = []
        self._bytes = 0

    def get(self, keys: list[bytes]) -> list[bytearray]:
        missing = [key for key in keys if key not in self._values]
        for key, value in zip(missing, read_many(self._writer, ("MGET",), missing), strict=True):
            self._keep(key, bytearray(value or b""))
        return list(map(self._values.__getitem__, keys))

    def set(self, key: bytes, value: bytes | memoryview) -> Command:
        self._keep(key, bytearray(value))
        return ("SET", key, value) if value else ("UNLINK", key)

    def append(self, keys: list[bytes], additions: bytes, ends: Array) -> list[Command]:
        """The cache follows at the next `settle`. A batch never reads a key that it has written."""
        if not keys:
            return []
        self._appended.append((keys, additions, ends))
        # In a transaction, a script that Redis had forgotten would fail alone: so not by its hash.
        return [("EVAL", _APPEND.source, len(keys), *keys, additions, ends.astype("<u4").tobytes())]

    def settle(self) -> None:
        """Catch up while Redis is busy, and forget the older half of the keys if over the limit."""
        for keys, additions, ends in self._appended:
            start = 0
            for cached, end in zip(map(self._values.get, keys), ends.tolist(), strict=True):
                if cached is not None:
                    cached += additions[start:end]
                    self._bytes += end - start
                start = end
        self._appended.clear()
        if self._bytes > self._limit_bytes:
            self._values = dict(islice(self._values.items(), (len(self._values) + 1) // 2, None))
            self._bytes = sum(map(len, self._values.values())) + _KEY_BYTES * len(self._values)

    def _keep(self, key: bytes, value: bytearray) -> None:
        before = self._values.get(key)
        self._bytes += len(value) + (_KEY_BYTES if before is None else -len(before))
        self._values[key] = value


class Side:
    """The users, or the items."""

    def __init__(self, shard: Shard, kind: Kind, writer: Writer, strings: Strings) -> None:
        self.kind = kind
        self._shard = shard
        self._writer = writer
        self._strings = strings
        self._ids: dict[bytes, int] = {}
        self._names: dict[int, bytes] = {}
        stored = writer.read([("GET", shard.keys.totals[kind])])[0] or b""
        self.totals: Array = np.frombuffer(stored, TOTALS, len(stored) // TOTALS.itemsize).copy()
        self.marks: Array = np.zeros(0, np.int32)
        """Scratch space for the kernels, indexed by id, which each leaves at zero."""

    def ids(self, names: list[bytes]) -> list[int | None]:
        if missing := [name for name in names if name not in self._ids]:
            found = read_many(self._writer, ("HMGET", self._shard.keys.ids[self.kind]), missing)
            self.learn({name: int(id) for name, id in zip(missing, found, strict=True) if id})
        return list(map(self._ids.get, names))

    def names(self, ids: list[int]) -> list[bytes]:
        if missing := [id for id in ids if id not in self._names]:
            key = self._shard.keys.names[self.kind]
            found = read_many(self._writer, ("HMGET", key), missing)
            self.learn({name: id for id, name in zip(missing, found, strict=True) if name})
        return list(map(self._names.__getitem__, ids))

    def learn(self, ids: dict[bytes, int]) -> None:
        self._ids.update(ids)
        self._names.update(zip(ids.values(), ids, strict=True))

    def forget(self, name: bytes) -> None:
        self._names.pop(self._ids.pop(name, -1), None)

    def list_keys(self, ids: Array) -> list[bytes]:
        return list(map(self._shard.keys.ratings[self.kind].__mod__, ids.tolist()))

    def lists(self, ids: Array, other: "Side") -> tuple[Array, Array]:
        """These ids' stored records end to end, and the index at which each one's start."""
        stored = self._strings.get(self.list_keys(ids))
        starts = np.array([0, *map(len, stored)]).cumsum() // RECORD.itemsize
        records = np.frombuffer(b"".join(stored), RECORD, starts[-1])
        if len(records) and records["id"].max() >= len(other.marks):
            raise DamageError("a list of ratings names an id that was never issued")
        return records, starts


class Mirror:
    def __init__(
        self, shard: Shard, definition: Definition, state: State, writer: Writer, tuning: Tuning
    ) -> None:
        self.shard = shard
        self.definition = definition
        self.state = state
        self.writer = writer
        self.tuning = tuning
        self.strings = Strings(writer, tuning.cache_bytes)
        self.sides = [Side(shard, kind, writer, self.strings) for kind in KINDS]
        self.reserve(state)

    def reserve(self, state: State) -> None:
        """Make room for all the ids that a state has issued."""
        for side, ids in zip(self.sides, state.ids_issued(), strict=True):
            side.totals, side.marks = grown(side.totals, ids), grown(side.marks, ids)
