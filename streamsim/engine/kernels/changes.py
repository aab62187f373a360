"""From events to changes: which ratings win, what they replace, and what is then stored."""

import numpy as np

from streamsim.engine.kernels.intrinsics import inline
from streamsim.engine.kernels.jit import Record, copy_bytes, kernel, wide
from streamsim.events.columns import Array
from streamsim.events.times import UNTIMED
from streamsim.format.journal import CHANGE, ERASED_MS, NOTHING_LEFT, UNSEEN
from streamsim.format.ratings import GAP, RECORD, TOTALS

NEVER = -(2**63)
_TOTALS_BYTES = TOTALS.itemsize


@kernel
def find_stored(
    others: Array, starts: Array, order: Array, records: Array, list_starts: Array, notes: Array
) -> tuple[Array, Array]:
    """For each event, the first of the batch about the same rating; for those, what is stored."""
    firsts = np.empty(len(others), np.int32)
    stored = np.empty(len(others), CHANGE)
    for i in range(len(starts) - 1):
        for event in order[starts[i] : starts[i + 1]]:
            if notes[others[event]] == 0:
                notes[others[event]] = event + 1
                stored[event]["old"], stored[event]["ms"] = UNSEEN, NEVER
            firsts[event] = notes[others[event]] - 1
        for at in range(list_starts[i], list_starts[i + 1]):
            first = notes[records[at]["other"]] - 1
            if first >= 0:
                stored[first]["old"], stored[first]["ms"] = records[at]["steps"], records[at]["ms"]
        for event in order[starts[i] : starts[i + 1]]:
            notes[others[event]] = 0
    return firsts, stored


@kernel
def play(
    events: Array,
    firsts: Array,
    stored: Array,
    users: Array,
    items: Array,
    max_squares: int,
    cutoff_ms: int,
) -> tuple[Array, Array, int, tuple[int, int, int, int]]:
    """Play the events in order against the stored ratings and the totals.

    Returns the changes, which events are refused, how many were outdated, and the growth in the
    number of ratings, their sum, and the numbers of users and items that have one.
    """
    changes = stored.copy()
    refused = np.zeros(len(events), np.bool_)
    outdated = rated = total = user_count = item_count = 0
    for at in range(len(events)):
        event, change = events[at], changes[firsts[at]]
        if firsts[at] == at:
            change["user"], change["item"] = event["user"], event["item"]
            change["new"] = change["old"]
        ms = time_after(event["ms"], change["ms"])
        if ms == NEVER:
            outdated += 1
            continue
        if event["steps"] > UNSEEN and _plain(ms) < cutoff_ms:
            continue
        user, item = users[event["user"]], items[event["item"]]
        had, has = change["new"] > UNSEEN, event["steps"] > UNSEEN
        old, new = wide(change["new"]) * had, wide(event["steps"]) * has
        if new * new - old * old > max_squares - max(user["squares"], item["squares"]):
            refused[at] = True
            continue
        change["new"], change["ms"] = event["steps"], ms
        gain = int(has) - int(had)
        rated, total = rated + gain, total + new - old
        user_count += _count(user, gain, old, new)
        item_count += _count(item, gain, old, new)

    kept = 0
    for at in range(len(events)):
        change = changes[at]
        if firsts[at] == at and (
            change["new"] != change["old"] or change["ms"] != stored[at]["ms"]
        ):
            # One record in five may be out of date before a list is compacted. The removal of
            # what was never there counts against it too, since only compacting lets that expire.
            slack = -4 if change["old"] != UNSEEN else 1 if change["new"] > UNSEEN else -1
            users[change["user"]]["slack"] += slack
            items[change["item"]]["slack"] += slack
            changes[kept] = change
            kept += 1
    growth = rated, total, user_count, item_count
    return changes[:kept], refused, outdated, growth


@inline
def time_after(event_ms: int, stored_ms: int) -> int:
    """A rating's time after an event, or `NEVER` if the event is too old. It never goes back."""
    if event_ms == ERASED_MS:
        return ERASED_MS
    untimed = stored_ms >= UNTIMED
    ms = stored_ms - UNTIMED if untimed else stored_ms
    if event_ms >= UNTIMED:
        return UNTIMED + max(event_ms - UNTIMED, ms)
    if event_ms >= ms:
        return event_ms
    return stored_ms if untimed and event_ms == ms - ms % 1000 else NEVER


@inline
def _plain(ms: int) -> int:
    return ms - UNTIMED if ms >= UNTIMED else ms


@kernel
def find_expired(
    records: Array, starts: Array, notes: Array, cutoff_ms: int
) -> tuple[Array, Array]:
    """In some lists: which ratings are behind a cutoff, and each list's oldest time left."""
    expired, oldest = np.zeros(len(records), np.bool_), np.full(len(starts) - 1, NOTHING_LEFT)
    for i in range(len(oldest)):
        # Backwards, because it is the last record for each ordinal that counts.
        for at in range(starts[i + 1] - 1, starts[i] - 1, -1):
            record = records[at]
            if notes[record["other"]] == 0:
                notes[record["other"]], ms = 1, _plain(record["ms"])
                if ms >= cutoff_ms:
                    oldest[i] = min(oldest[i], ms)
                else:
                    expired[at] = record["steps"] > UNSEEN
        for record in records[starts[i] : starts[i + 1]]:
            notes[record["other"]] = 0
    return expired, oldest


@inline
def _count(totals: Record, gain: int, old: int, new: int) -> int:
    """Update one's totals. Returns 1 if that was its first rating, and -1 if its last."""
    before = int(totals["count"] > 0)
    totals["count"] += gain
    totals["sum"] += new - old
    totals["squares"] += new * new - old * old
    return int(totals["count"] > 0) - before


@kernel
def as_records(changes: Array, others: Array, order: Array) -> Array:
    records = np.empty(len(order), RECORD)
    for to in range(len(order)):
        record, change = records[to], changes[order[to]]
        record["other"] = others[order[to]]
        record["steps"], record["ms"] = change["new"], change["ms"]
    return records


@kernel
def cut_totals(totals: Array, ordinals: Array) -> tuple[Array, Array, Array]:
    """Runs of bytes that cover the totals of these ordinals: their offsets, bytes and starts."""
    offsets = np.empty((len(ordinals), 1), np.int64)
    starts, count = np.zeros(len(ordinals) + 1, np.int64), 0
    for i in range(len(ordinals)):
        if i == 0 or ordinals[i] - ordinals[i - 1] > GAP:
            offsets[count, 0], count = ordinals[i] * _TOTALS_BYTES, count + 1
        end = (ordinals[i] + 1) * _TOTALS_BYTES
        starts[count] = starts[count - 1] + end - offsets[count - 1, 0]
    data = np.empty(starts[count], np.uint8)
    for i in range(count):
        copy_bytes(data, starts[i], totals, offsets[i, 0], starts[i + 1] - starts[i])
    return offsets[:count], data, starts[: count + 1]
