"""Reading and writing many Redis strings at once, through a bounded cache.

A string is named by its *place* (see `wire.py`), whose first number is its slot in the cache.
"""

from typing import NamedTuple

import numpy as np

from streamsim.engine.commit import Writer
from streamsim.engine.jit import SLACK, Array, Record, copy_bytes, grown, inline, kernel
from streamsim.engine.wire import NO_VALUES, Packed, Values, for_all, for_each, for_script, joined
from streamsim.store.scripts import Script

_SLOT = np.dtype([("known", "?"), ("start", "i8"), ("size", "u4"), ("room", "u4")], align=True)
_KEYS_A_READ = 2000
_FEW_KEYS, _SHORT_BYTES = 4, 200
_APPEND = Script("append")


class Ring(NamedTuple):
    """The cache's memory. It is handed out in a circle, so the oldest strings are overwritten."""

    data: Array
    head: Array
    """One number: the bytes ever handed out, which is what a slot's `start` counts in too."""

    @classmethod
    def make(cls, size: int) -> "Ring":
        return cls(np.empty(size + 1, np.uint8), np.zeros(1, np.int64))


class Strings:
    """The strings of one key template. Each change returns the commands that make it in Redis.

    The cache changes first. That is safe because a batch never reads a key that it has written.
    """

    def __init__(self, template: bytes, writer: Writer, ring: Ring) -> None:
        self._template = template
        self._writer = writer
        self._ring = ring
        self._slots: Array = np.zeros(0, _SLOT)

    def reserve(self, slots: int) -> None:
        self._slots = grown(self._slots, slots)

    def presume_empty(self, slots: Array | slice) -> None:
        """For strings that cannot exist, so that they are neither read nor deleted."""
        self._slots[slots] = (True, 0, 0, 0)

    def get(self, places: Array) -> Values:
        """The result has `SLACK` bytes to spare."""
        missing, *found = _get(*self._ring, self._slots, places, *NO_VALUES)
        if len(missing):
            stored = [
                value or b""
                for at in range(0, len(missing), _KEYS_A_READ)
                for value in self._read(places, missing[at : at + _KEYS_A_READ])
            ]
            fetched = joined(stored)
            _, *found = _get(*self._ring, self._slots, places, *fetched)
            _change(*self._ring, self._slots, places.take(missing, axis=0), *fetched, False)
        return Values(*found)

    def set(self, places: Array, values: Values) -> list[Packed]:
        return self._write(places, values, appending=False)

    def delete(self, places: Array) -> list[Packed]:
        return self.set(places, Values(NO_VALUES.data, np.zeros(len(places) + 1, np.int64)))

    def append(self, places: Array, values: Values) -> list[Packed]:
        return self._write(places, values, appending=True)

    def _read(self, places: Array, which: Array) -> list[bytes | None]:
        return list(self._writer.read([for_all(("MGET",), self._template, places, which)])[0])

    def _write(self, places: Array, values: Values, appending: bool) -> list[Packed]:
        sets, deletes, appends = _change(*self._ring, self._slots, places, *values, appending)
        commands = []
        if len(sets):
            commands.append(for_all(("MSET",), self._template, places, sets, values))
        if len(deletes):
            commands.append(for_all(("UNLINK",), self._template, places, deletes))
        # The script spares the worker two replies for each key, but Lua hashes every byte.
        if len(appends) > _FEW_KEYS and values.starts[-1] < _SHORT_BYTES * len(places):
            commands.append(for_script(_APPEND, self._template, places, appends, values))
        elif len(appends):
            commands.append(for_each(("APPEND",), self._template, places, appends, values))
        return commands


@kernel
def _get(
    ring: Array, head: Array, slots: Array, places: Array, fetched: Array, fetched_starts: Array
) -> tuple[Array, Array, Array]:
    """Which strings are not held and, unless they are yet to be fetched, all of them."""
    missing, starts = np.empty(len(places), np.int64), np.zeros(len(places) + 1, np.int64)
    count = 0
    for i in range(len(places)):
        slot = slots[places[i, 0]]
        starts[i + 1] = starts[i]
        if _held(ring, head, slot):
            starts[i + 1] += slot["size"]
        else:
            if len(fetched_starts):
                starts[i + 1] += fetched_starts[count + 1] - fetched_starts[count]
            missing[count], count = i, count + 1
    missing = missing[:count]
    if count and not len(fetched_starts):
        return missing, fetched, starts

    data, count = np.empty(starts[-1] + SLACK, np.uint8), 0
    for i in range(len(places)):
        slot, size = slots[places[i, 0]], starts[i + 1] - starts[i]
        if _held(ring, head, slot):
            copy_bytes(data, starts[i], ring, slot["start"] % len(ring), size)
        else:
            copy_bytes(data, starts[i], fetched, fetched_starts[count], size)
            count += 1
    return missing, data, starts


@kernel
def _change(
    ring: Array,
    head: Array,
    slots: Array,
    places: Array,
    data: Array,
    starts: Array,
    appending: bool,
) -> tuple[Array, Array, Array]:
    """Change the cache. Returns which strings Redis must set, delete and append to."""
    lists = np.empty((3, len(places)), np.int64)
    sets = deletes = appends = 0
    for i in range(len(places)):
        slot, size = slots[places[i, 0]], starts[i + 1] - starts[i]
        slot["known"] = _held(ring, head, slot)
        empty = slot["known"] and slot["size"] == 0
        if size and (empty or not appending):
            lists[0, sets], sets = i, sets + 1
        elif size:
            lists[2, appends], appends = i, appends + 1
        elif not empty and not appending:
            lists[1, deletes], deletes = i, deletes + 1
        if slot["known"] or not appending:
            _keep(ring, head, slot, slot["size"] * appending, data[starts[i] : starts[i + 1]])
    return lists[0][:sets], lists[1][:deletes], lists[2][:appends]


@inline
def _held(ring: Array, head: Array, slot: Record) -> bool:
    return bool(slot["known"] and (slot["size"] == 0 or slot["start"] >= head[0] - len(ring)))


@inline
def _keep(ring: Array, head: Array, slot: Record, kept: int, more: Array) -> None:
    """Make a slot hold the first `kept` of its bytes, and then some more."""
    size, start = kept + len(more), slot["start"]
    if size and (size > slot["room"] or start < head[0] - len(ring)):
        room = size + size // (2 if kept else 8)
        if room > len(ring):
            slot["known"] = False
            return
        if head[0] % len(ring) + room > len(ring):
            head[0] += len(ring) - head[0] % len(ring)
        slot["start"], slot["room"] = head[0], room
        head[0] += room
        copy_bytes(ring, slot["start"] % len(ring), ring, start % len(ring), kept)
    copy_bytes(ring, slot["start"] % len(ring) + kept, more, 0, len(more))
    slot["known"], slot["size"] = True, size
