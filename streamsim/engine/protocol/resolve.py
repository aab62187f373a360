"""From a batch of events to its effective changes: which ratings win, and what they replace."""

from dataclasses import replace
from functools import partial

import numpy as np

from streamsim.engine.cache.mirror import Mirror, read_fields
from streamsim.engine.kernels.jit import Array, Record, group, inline, kernel, wide
from streamsim.engine.protocol.intake import Batch, fields_of
from streamsim.engine.protocol.plan import CHANGE, ERASED_MS, UNSEEN, Plan
from streamsim.events.columns import factorize
from streamsim.events.table import EVENT, REMOVED, Events, join_rows
from streamsim.events.times import UNTIMED
from streamsim.format import erasures
from streamsim.format.positions import START

MAX_SQUARES = 2**63 - 1
"""The limit on an id's Σx². It bounds every sum of every pair."""

_NEVER = -(2**63)
_OVERFLOW = "the sum of this user's or item's squared ratings is full; rebuild with fewer decimals"


def resolve(mirror: Mirror, batch: Batch) -> Plan:
    """Work out a batch's plan, leaving the mirror's ids and totals as they will be after it."""
    state = replace(mirror.state, position=batch.position, checksum=batch.checksum)
    if mirror.state.position == START:
        state.first = batch.first
    plan = Plan(state, np.empty(0, CHANGE))
    if batch.erasures:
        rows = _removals(mirror, batch, plan)
    else:
        logged = Events.concat(batch.tables)
        kept = _after_erasures(mirror, logged)
        rows = _number(mirror, logged if kept is None else logged.take(kept), plan)

    # The old ratings are looked up in the features' lists, which the rows will need anyway.
    users, items = mirror.sides
    kind = mirror.definition.settings.kinds[-1]
    entities, features = mirror.sides[kind], mirror.sides[kind.other]
    ids, starts, order = group(rows[features.kind.noun].copy(), features.marks)
    others = rows[entities.kind.noun].copy()
    firsts, stored = _find_stored(
        others, starts, order, *features.records(ids, entities), entities.marks
    )
    plan.changes, refused, outdated, growth = _apply(
        rows, firsts, stored, users.totals, items.totals, MAX_SQUARES
    )
    for row in refused.tolist():
        row = row if kept is None else int(kept[row])
        batch.reject(batch.origin(row), _OVERFLOW, fields_of(logged, row))

    state.ratings += growth[0]
    state.rating_sum += growth[1]
    state.users += growth[2]
    state.items += growth[3]
    state.events += batch.logged
    state.outdated += batch.outdated
    if batch.logged and not batch.erasures:  # else they are copies, not events from the log
        state.outdated += outdated + len(logged.rows) - len(rows)
    state.rejected += batch.rejected
    plan.rejections = list(batch.rejections)
    return plan


def _after_erasures(mirror: Mirror, events: Events) -> Array | None:
    """The rows that are not older than an erasure of their user or item; `None` for all."""
    if not mirror.state.erasures:
        return None
    look_up = partial(read_fields, mirror.writer, mirror.shard.keys.erased)
    kept = erasures.outlast(events, mirror.definition.secrets, look_up)
    return None if kept.all() else np.flatnonzero(kept)


def _number(mirror: Mirror, events: Events, plan: Plan) -> Array:
    """The events with dense ids, issuing new ones as needed."""
    rows = join_rows([events.rows])
    for side, names in zip(mirror.sides, events.names, strict=True):
        ids = side.ids(names)
        if len(unknown := (ids < 0).nonzero()[0]):
            new, codes = factorize([names[at] for at in unknown.tolist()])
            ids[unknown] = codes + side.issued
            issued = side.issue(new)
            side.lists.presume_empty(issued)
            plan.new_names[side.kind] = new
        rows[side.kind.noun] = ids.take(rows[side.kind.noun])
    plan.state.user_ids, plan.state.item_ids = (side.issued for side in mirror.sides)
    return rows


def _removals(mirror: Mirror, batch: Batch, plan: Plan) -> Array:
    """An event that outranks all others for each record of the erased ids."""
    tables = [np.empty(0, EVENT)]
    for kind, name, ms, _ in batch.erasures:
        side = mirror.sides[kind]
        # A space that could not be upgraded yet may have the id in its other form.
        spellings = list(dict.fromkeys([name, erasures.decomposed(name)]))
        for spelling, id in zip(spellings, side.ids(spellings).tolist(), strict=True):
            if id >= 0 or spelling == name:
                plan.erased.append((kind, spelling, ms, id))
            if id < 0:
                continue
            records, _ = side.records(np.array([id]), mirror.sides[kind.other])
            rows = np.empty(len(records), EVENT)
            rows[kind.noun], rows[kind.other.noun] = id, records["id"]
            rows["steps"], rows["ms"] = REMOVED, ERASED_MS
            tables.append(rows)
    plan.state.erasures += len(batch.erasures)
    return np.concatenate(tables)


@kernel
def _find_stored(
    others: Array, starts: Array, order: Array, records: Array, list_starts: Array, marks: Array
) -> tuple[Array, Array]:
    """For each event, the first of the batch about the same rating; for those, what is stored."""
    firsts = np.empty(len(others), np.int32)
    stored = np.empty(len(others), CHANGE)
    for i in range(len(starts) - 1):
        for event in order[starts[i] : starts[i + 1]]:
            if marks[others[event]] == 0:
                marks[others[event]] = event + 1
                stored[event]["old"], stored[event]["ms"] = UNSEEN, _NEVER
            firsts[event] = marks[others[event]] - 1
        for at in range(list_starts[i], list_starts[i + 1]):
            first = marks[records[at]["id"]] - 1
            if first >= 0:
                stored[first]["old"], stored[first]["ms"] = records[at]["steps"], records[at]["ms"]
        for event in order[starts[i] : starts[i + 1]]:
            marks[others[event]] = 0
    return firsts, stored


@kernel
def _apply(
    events: Array, firsts: Array, stored: Array, users: Array, items: Array, max_squares: int
) -> tuple[Array, Array, int, tuple[int, int, int, int]]:
    """Play the events in order against the stored ratings and the totals.

    Returns the changes, the events refused, how many were outdated, and the growth in the number
    of ratings, their sum, and the numbers of users and items that have one.
    """
    changes = stored.copy()
    refused = np.zeros(len(events), np.bool_)
    outdated = ratings = total = user_count = item_count = 0
    for at in range(len(events)):
        event, change = events[at], changes[firsts[at]]
        if firsts[at] == at:
            change["user"], change["item"] = event["user"], event["item"]
            change["new"] = change["old"]
        ms = _time_after(event["ms"], change["ms"])
        if ms == _NEVER:
            outdated += 1
            continue
        user, item = users[event["user"]], items[event["item"]]
        had, has = change["new"] > UNSEEN, event["steps"] > UNSEEN
        old, new = wide(change["new"]) * had, wide(event["steps"]) * has
        if new * new - old * old > max_squares - max(user["squares"], item["squares"]):
            refused[at] = True
            continue
        change["new"], change["ms"] = event["steps"], ms
        gain = int(has) - int(had)
        ratings, total = ratings + gain, total + new - old
        user_count += _count(user, gain, old, new)
        item_count += _count(item, gain, old, new)

    kept = 0
    for at in range(len(events)):
        change = changes[at]
        if firsts[at] == at and (
            change["new"] != change["old"] or change["ms"] != stored[at]["ms"]
        ):
            # One record in five may be out of date before a list is compacted.
            slack = 1 if change["old"] == UNSEEN else -4
            users[change["user"]]["slack"] += slack
            items[change["item"]]["slack"] += slack
            changes[kept] = change
            kept += 1
    growth = ratings, total, user_count, item_count
    return changes[:kept], np.nonzero(refused)[0], outdated, growth


@inline
def _time_after(event_ms: int, stored_ms: int) -> int:
    """A rating's time after an event, or `_NEVER` if the event is too old. It never goes back."""
    if event_ms == ERASED_MS:
        return ERASED_MS
    untimed = stored_ms >= UNTIMED
    ms = stored_ms - UNTIMED if untimed else stored_ms
    if event_ms >= UNTIMED:
        return UNTIMED + max(event_ms - UNTIMED, ms)
    if event_ms >= ms:
        return event_ms
    return stored_ms if untimed and event_ms == ms - ms % 1000 else _NEVER


@inline
def _count(totals: Record, gain: int, old: int, new: int) -> int:
    """Update one id's totals. Returns 1 if that was its first rating, and -1 if its last."""
    before = int(totals["count"] > 0)
    totals["count"] += gain
    totals["sum"] += new - old
    totals["squares"] += new * new - old * old
    return int(totals["count"] > 0) - before
