"""Reading and writing many Redis strings at once, through a bounded cache.

A string is named by its *place* (see `wire.py`), whose first number is its slot in the cache.
"""

from typing import NamedTuple

import numpy as np

from streamsim.engine.kernels.jit import (
    SLACK,
    Array,
    Record,
    copy_bytes,
    grown,
    inline,
    kernel,
    wide,
)
from streamsim.engine.kernels.wire import (
    NO_VALUES,
    Packed,
    Values,
    for_all,
    for_each,
    for_script,
    joined,
)
from streamsim.engine.protocol.commit import Writer
from streamsim.store.scripts import Script

_SLOT = np.dtype([("known", "?"), ("start", "i8"), ("size", "u4"), ("room", "u4")], align=True)
_KEYS_A_READ = 2000
_FEW_KEYS, _SHORT_BYTES = 4, 200
_SCRIPT = Script("append")
_SET, _DELETE, _APPEND = range(3)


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
        cache, fetched = (*self._ring, self._slots, places), NO_VALUES
        if len(missing := _missing(*cache)):
            pieces = np.split(missing, range(_KEYS_A_READ, len(missing), _KEYS_A_READ))
            fetched = joined([value for some in pieces for value in self._read(places, some)])
        return Values(*_collect(*cache, missing, *fetched))

    def set(self, places: Array, values: Values) -> list[Packed]:
        return self._write(places, values, appending=False)

    def delete(self, places: Array) -> list[Packed]:
        return self.set(places, Values(NO_VALUES.data, np.zeros(len(places) + 1, np.int64)))

    def append(self, places: Array, values: Values) -> list[Packed]:
        return self._write(places, values, appending=True)

    def _read(self, places: Array, which: Array) -> list[bytes]:
        (values,) = self._writer.read([for_all(("MGET",), self._template, places, which)])
        return [value or b"" for value in values]

    def _write(self, places: Array, values: Values, appending: bool) -> list[Packed]:
        sets, deletes, appends = _change(*self._ring, self._slots, places, *values, appending)
        commands = []
        if len(sets):
            commands.append(for_all(("MSET",), self._template, places, sets, values))
        if len(deletes):
            commands.append(for_all(("UNLINK",), self._template, places, deletes))
        # The script spares the worker two replies for each key, but Lua hashes every byte.
        if len(appends) > _FEW_KEYS and values.starts[-1] < _SHORT_BYTES * len(places):
            commands.append(for_script(_SCRIPT, self._template, places, appends, values))
        elif len(appends):
            commands.append(for_each(("APPEND",), self._template, places, appends, values))
        return commands


@kernel
def _missing(ring: Array, head: Array, slots: Array, places: Array) -> Array:
    missing, count = np.empty(len(places), np.int64), 0
    for i in range(len(places)):
        if not _held(ring, head, slots[places[i, 0]]):
            missing[count], count = i, count + 1
    return missing[:count]


@kernel
def _collect(
    ring: Array,
    head: Array,
    slots: Array,
    places: Array,
    missing: Array,
    fetched: Array,
    fetched_starts: Array,
) -> tuple[Array, Array]:
    """All the strings, from the cache or as they were fetched. The cache then takes the latter."""
    starts = np.zeros(len(places) + 1, np.int64)
    for i in range(len(places)):
        starts[i + 1] = slots[places[i, 0]]["size"]
    for k in range(len(missing)):
        starts[missing[k] + 1] = fetched_starts[k + 1] - fetched_starts[k]
    for i in range(len(places)):
        starts[i + 1] += starts[i]

    data = np.empty(starts[-1] + SLACK, np.uint8)
    for i in range(len(places)):
        slot = slots[places[i, 0]]
        if _held(ring, head, slot):
            copy_bytes(data, starts[i], ring, slot["start"] % len(ring), slot["size"])
    for k in range(len(missing)):
        value = fetched[fetched_starts[k] : fetched_starts[k + 1]]
        copy_bytes(data, starts[missing[k]], value, 0, len(value))
        if len(value):  # else the key may be of another type, which MSET would pass over
            _keep(ring, head, slots[places[missing[k], 0]], 0, value)
    return data, starts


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
    lists, counts = np.empty((3, len(places)), np.int64), np.zeros(3, np.int64)
    for i in range(len(places)):
        slot, value = slots[places[i, 0]], data[starts[i] : starts[i + 1]]
        slot["known"] = _held(ring, head, slot)
        absent = slot["known"] and slot["size"] == 0
        if len(value):
            action = _APPEND if appending and not absent else _SET
        elif appending or absent:
            continue
        else:
            action = _DELETE
        lists[action, counts[action]] = i
        counts[action] += 1
        if action != _APPEND:
            _keep(ring, head, slot, 0, value)
        elif slot["known"]:
            _keep(ring, head, slot, wide(slot["size"]), value)
    sets, deletes, appends = counts[_SET], counts[_DELETE], counts[_APPEND]
    return lists[_SET][:sets], lists[_DELETE][:deletes], lists[_APPEND][:appends]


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
