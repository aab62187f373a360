"""A bounded cache of strings. Each has a *slot*, which is the first number of its place."""

import numpy as np

from streamsim.engine.kernels.intrinsics import inline
from streamsim.engine.kernels.jit import SLACK, Record, copy_bytes, kernel, wide
from streamsim.events.columns import Array

SLOT = np.dtype([("known", "?"), ("start", "i8"), ("size", "u4"), ("room", "u4")], align=True)
_SET, _DELETE, _APPEND, _NOTHING = range(4)
_LEAST_BYTES = 1_000_000
_SHORT_BYTES = 64


class Ring:
    """The cache's memory. It is handed out in a circle, so the oldest strings are overwritten."""

    def __init__(self, most_bytes: int) -> None:
        self._most_bytes = most_bytes + 1
        self.data: Array = np.empty(min(self._most_bytes, _LEAST_BYTES), np.uint8)
        self.head: Array = np.array([0, len(self.data)])
        """The bytes ever handed out, which is what a slot's `start` counts in, and the size."""

    @property
    def size_bytes(self) -> int:
        return len(self.data) - 1

    def grow_to(self, size: float) -> None:
        """At least twofold, if at all, because all that it holds is then lost."""
        if len(self.data) < min(size, self._most_bytes):
            self.data = np.empty(
                int(min(max(size, 2 * len(self.data)), self._most_bytes)), np.uint8
            )
            self.head[:] = self.head[0] + 2 * self._most_bytes, len(self.data)


@kernel
def find_missing(head: Array, slots: Array, places: Array) -> Array:
    missing, count = np.empty(len(places), np.int64), 0
    for i in range(len(places)):
        if not _held(head, slots[places[i, 0]]):
            missing[count], count = i, count + 1
    return missing[:count]


@kernel
def collect(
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
        if _held(head, slot):
            copy_bytes(data, starts[i], ring, slot["start"] % head[1], slot["size"])
    for k in range(len(missing)):
        value = fetched[fetched_starts[k] : fetched_starts[k + 1]]
        copy_bytes(data, starts[missing[k]], value, 0, len(value))
        if len(value):  # else the key may be of another type, which MSET would pass over
            _keep(ring, head, slots[places[missing[k], 0]], 0, value)
    return data, starts


@kernel
def change(
    ring: Array,
    head: Array,
    slots: Array,
    places: Array,
    data: Array,
    starts: Array,
    appending: bool,
) -> tuple[Array, Array, Array, Array, Array]:
    """Change the cache. Returns which strings Redis must set, delete and append to, and with what.

    A short string is set instead of appended to: one MSET costs Redis half as much as the APPENDs.
    """
    lists, counts = np.empty((3, len(places)), np.int64), np.zeros(3, np.int64)
    out, ends = data, starts
    if appending:
        out = np.empty(starts[-1] + _SHORT_BYTES * len(places), np.uint8)
        ends = np.zeros(len(starts), np.int64)
    for i in range(len(places)):
        slot, value = slots[places[i, 0]], data[starts[i] : starts[i + 1]]
        slot["known"] = known = _held(head, slot)
        size, action = wide(slot["size"]), _NOTHING
        if not appending:
            if len(value):
                action = _SET
            elif size or not known:
                action = _DELETE
            _keep(ring, head, slot, 0, value)
        elif len(value) == 0:
            ends[i + 1] = ends[i]
        else:
            action = _SET if known and size <= _SHORT_BYTES else _APPEND
            before = size if action == _SET else 0
            copy_bytes(out, ends[i], ring, slot["start"] % head[1], before)
            copy_bytes(out, ends[i] + before, value, 0, len(value))
            ends[i + 1] = ends[i] + before + len(value)
            if known:
                _keep(ring, head, slot, size, value)
        if action != _NOTHING:
            lists[action, counts[action]] = i
            counts[action] += 1
    sets, deletes, appends = counts[_SET], counts[_DELETE], counts[_APPEND]
    return lists[_SET][:sets], lists[_DELETE][:deletes], lists[_APPEND][:appends], out, ends


@inline
def _held(head: Array, slot: Record) -> bool:
    return bool(slot["known"] and (slot["size"] == 0 or slot["start"] >= head[0] - head[1]))


@inline
def _keep(ring: Array, head: Array, slot: Record, kept: int, more: Array) -> None:
    """Make a slot hold the first `kept` of its bytes, and then some more."""
    size, start = kept + len(more), slot["start"]
    if size and (size > slot["room"] or start < head[0] - head[1]):
        room = size + size // (2 if kept else 8)
        if room > head[1]:
            slot["known"] = False
            return
        if head[0] % head[1] + room > head[1]:
            head[0] += head[1] - head[0] % head[1]
        slot["start"], slot["room"] = head[0], room
        head[0] += room
        copy_bytes(ring, slot["start"] % head[1], ring, start % head[1], kept)
    copy_bytes(ring, slot["start"] % head[1] + kept, more, 0, len(more))
    slot["known"], slot["size"] = True, size
