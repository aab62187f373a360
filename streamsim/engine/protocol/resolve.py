"""From a batch to its plan."""

import numpy as np

from streamsim.engine.cache.mirror import Mirror
from streamsim.engine.kernels.changes import play
from streamsim.engine.protocol import expiry
from streamsim.engine.protocol.adding import add_up
from streamsim.engine.protocol.batch import Batch, fields_of
from streamsim.engine.protocol.stored import look_up
from streamsim.events.columns import Array
from streamsim.events.settings import Settings
from streamsim.events.table import EVENT, REMOVED, Events, join_rows
from streamsim.events.times import NO_CUTOFF
from streamsim.format import erasures, receipts
from streamsim.format.definition import Definition
from streamsim.format.journal import CHANGE, ERASED_MS, Plan
from streamsim.format.positions import START
from streamsim.format.ratings import MOST_IDS
from streamsim.format.rejections import KEPT, Rejection
from streamsim.store.reads import Reads

MAX_SQUARES = 2**63 - 1
"""The limit on a user's or an item's Σx². It bounds every sum of every pair."""

_TOO_MANY_IDS = f"a space holds {MOST_IDS:,} users and as many items; put new ones in another"
_OVERFLOW = "the sum of this user's or item's squared ratings is full; rebuild with fewer decimals"


def resolve(batch: Batch, definition: Definition, mirror: Mirror, reads: Reads) -> Plan:
    """Leaves the mirror's ordinals and totals as they will be after the batch."""
    settings, state = definition.settings, mirror.state.copy()
    state.position, state.checksum = batch.position, batch.checksum
    if mirror.state.position == START:
        state.first = batch.first
    state.events += batch.logged
    state.rejected += batch.rejected
    state.outdated += batch.outdated
    state.duplicates += batch.duplicates
    plan = Plan(state, np.empty(0, CHANGE), rejections=list(batch.rejections))
    if batch.receipts or state.receipts_day:
        latest_ms = max([batch.logged_ms, *(receipt.ms for receipt in batch.receipts)])
        state.receipts_day = max(state.receipts_day, receipts.first_day(latest_ms))
        plan.receipts = [each for each in batch.receipts if each.day >= state.receipts_day]

    if batch.erasures:
        _play(mirror, settings, _removals(mirror, batch, plan), plan)
        if settings.adds:
            plan.compacted = plan.changed_ordinals(settings.timed_kind).tolist()
    else:
        _resolve_events(batch, definition, mirror, reads, plan)
    return plan


def _resolve_events(
    batch: Batch, definition: Definition, mirror: Mirror, reads: Reads, plan: Plan
) -> None:
    settings, state, logged = definition.settings, plan.state, Events.concat(batch.tables)
    features = mirror.populations[settings.timed_kind]
    entities = mirror.populations[features.kind.other]
    has_cutoff = bool(settings.window or batch.expiries) or state.cutoff_ms != NO_CUTOFF

    counts = _with_room_for_ids(mirror, logged)
    _reject((~counts).nonzero()[0], _TOO_MANY_IDS, logged, batch, plan)
    if has_cutoff:
        counts &= expiry.advance(batch, logged.rows["ms"], settings.window_ms, state)
    (rows,) = counts.nonzero()  # for each event that is played, its row among those logged
    timely = len(rows)
    if state.erasures:
        kept = erasures.outlast(logged, definition.secrets, lambda m: mirror.ask(reads.erased(m)))
        (rows,) = (counts & kept).nonzero()
    outdated = timely - len(rows)
    due = oldest = expiry.due(mirror, reads, features, state.cutoff_ms)
    events = _with_ordinals(mirror, logged if len(rows) == len(counts) else logged.take(rows), plan)

    if settings.adds:
        positions = batch.positions(len(counts))[rows]
        events, sources, oldest, late = add_up(mirror, settings, plan, events, positions, due)
        refused = sources[_play(mirror, settings, events, plan)[0]]
        added = plan.amounts["feature"], plan.amounts["amount"]["ms"]
    else:
        expired = events[:0]
        if len(due):
            expired, oldest = expiry.removals(features, entities, due, state.cutoff_ms)
            events = join_rows([expired, events])
        refused, late = _play(mirror, settings, events, plan)
        refused -= len(expired)
        added = plan.changes[features.kind.noun], plan.changes["ms"]
    _reject(rows[refused[refused >= 0]], _OVERFLOW, logged, batch, plan)
    if batch.logged:  # else they are copies, not events from the log
        state.outdated += outdated + late
    if state.cutoff_ms != NO_CUTOFF:
        plan.oldest = expiry.timeline(due, oldest, *added, state.cutoff_ms)


def _play(mirror: Mirror, settings: Settings, events: Array, plan: Plan) -> tuple[Array, int]:
    """Set the plan's changes. Returns the events that are refused, and how many are outdated."""
    state, (users, items) = plan.state, mirror.populations
    firsts, stored = look_up(mirror, settings.timed_kind.other, events)
    plan.changes, refused, outdated, growth = play(
        events, firsts, stored, users.totals, items.totals, MAX_SQUARES, state.cutoff_ms
    )
    state.ratings += growth[0]
    state.rating_sum += growth[1]
    state.users += growth[2]
    state.items += growth[3]
    return refused.nonzero()[0], outdated


def _reject(rows: Array, reason: str, logged: Events, batch: Batch, plan: Plan) -> None:
    for row in rows[-KEPT:].tolist():
        plan.rejections.append(Rejection.of(batch.origin(row), reason, fields_of(logged, row)))
    plan.state.rejected += len(rows)


def _with_room_for_ids(mirror: Mirror, events: Events) -> Array:
    """Which events need no ordinal past the last that there can be."""
    fitting = np.ones(len(events.rows), bool)
    for population, names in zip(mirror.populations, events.names, strict=True):
        if len(names) > (left := MOST_IDS - population.issued + len(population.free)):
            (unknown,) = (population.ordinals(names) < 0).nonzero()
            fitting &= ~np.isin(events.rows[population.kind.noun], unknown[left:])
    return fitting


def _with_ordinals(mirror: Mirror, events: Events, plan: Plan) -> Array:
    """Issues new ones as needed. No name may be listed twice."""
    rows = join_rows([events.rows])
    for population, ordinals in zip(mirror.populations, mirror.ordinals(events.names), strict=True):
        names, kind = events.names[population.kind], population.kind
        if len(unknown := (ordinals < 0).nonzero()[0]):
            plan.new_names[kind] = list(map(names.__getitem__, unknown.tolist()))
            plan.reused[kind], issued = mirror.issue(kind, plan.new_names[kind])
            ordinals[unknown] = issued
            population.lists.presume_empty(issued[len(plan.reused[kind]) :])
        rows[kind.noun] = ordinals.take(rows[kind.noun])
    plan.state.user_ids, plan.state.item_ids = (each.issued for each in mirror.populations)
    plan.state.free_users, plan.state.free_items = (len(each.free) for each in mirror.populations)
    return rows


def _removals(mirror: Mirror, batch: Batch, plan: Plan) -> Array:
    """An event that outranks all others for each record of the erased ids."""
    tables = [np.empty(0, EVENT)]
    for kind, name, ms, _ in batch.erasures:
        own, others = mirror.populations[kind], mirror.populations[kind.other]
        # A space that could not be upgraded yet may have the id in its other form.
        spellings = list(dict.fromkeys([name, erasures.decomposed(name)]))
        for spelling, ordinal in zip(spellings, own.ordinals(spellings).tolist(), strict=True):
            if ordinal >= 0 or spelling == name:
                plan.erased.append((kind, spelling, ms, ordinal))
            if ordinal >= 0:
                records, _ = own.records(np.array([ordinal]), others)
                rows = np.empty(len(records), EVENT)
                rows[kind.noun], rows[kind.other.noun] = ordinal, records["other"]
                rows["steps"], rows["ms"] = REMOVED, ERASED_MS
                tables.append(rows)
    plan.state.erasures += len(batch.erasures)
    return np.concatenate(tables)
