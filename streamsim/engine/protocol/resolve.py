"""From a batch to its plan."""

from dataclasses import replace

import numpy as np

from streamsim.engine.cache.mirror import Mirror, Population
from streamsim.engine.kernels.changes import find_stored, play
from streamsim.engine.kernels.jit import group
from streamsim.engine.protocol.intake import Batch, fields_of
from streamsim.events.columns import Array, factorize
from streamsim.events.ids import Kind
from streamsim.events.table import EVENT, REMOVED, Events, join_rows
from streamsim.format import erasures
from streamsim.format.definition import Definition
from streamsim.format.journal import CHANGE, ERASED_MS, Plan
from streamsim.format.positions import START
from streamsim.format.ratings import MOST_IDS
from streamsim.format.rejections import KEPT, Rejection

MAX_SQUARES = 2**63 - 1
"""The limit on a user's or an item's Σx². It bounds every sum of every pair."""

_RECORDS_A_KEY = 200  # fetching one more list costs about as much as scanning this many
_TOO_MANY_IDS = f"a space holds {MOST_IDS:,} users and as many items; put new ones in another"
_OVERFLOW = "the sum of this user's or item's squared ratings is full; rebuild with fewer decimals"


def resolve(batch: Batch, definition: Definition, mirror: Mirror, erased: erasures.LookUp) -> Plan:
    """Leaves the mirror's ordinals and totals as they will be after the batch."""
    state = replace(mirror.state, position=batch.position, checksum=batch.checksum)
    if mirror.state.position == START:
        state.first = batch.first
    plan = Plan(state, np.empty(0, CHANGE), rejections=list(batch.rejections))
    logged, kept, unnumbered = Events.concat(batch.tables), None, 0
    if batch.erasures:
        events = _removals(mirror, batch, plan)
    else:
        counts = _with_room_for_ids(mirror, logged)
        unnumbered = _reject((~counts).nonzero()[0], _TOO_MANY_IDS, logged, batch, plan)
        if state.erasures:
            counts &= erasures.outlast(logged, definition.secrets, erased)
        kept = None if counts.all() else np.flatnonzero(counts)
        events = _with_ordinals(mirror, logged if kept is None else logged.take(kept), plan)

    users, items = mirror.populations
    firsts, stored = _look_up(mirror, definition.settings.kinds[-1], events)
    plan.changes, refused, outdated, growth = play(
        events, firsts, stored, users.totals, items.totals, MAX_SQUARES
    )
    _reject(refused if kept is None else kept[refused], _OVERFLOW, logged, batch, plan)

    state.ratings += growth[0]
    state.rating_sum += growth[1]
    state.users += growth[2]
    state.items += growth[3]
    state.events += batch.logged
    state.rejected += batch.rejected
    state.outdated += batch.outdated
    if batch.logged and not batch.erasures:  # else they are copies, not events from the log
        state.outdated += outdated + len(logged.rows) - len(events) - unnumbered
    return plan


def _reject(rows: Array, reason: str, logged: Events, batch: Batch, plan: Plan) -> int:
    """Returns how many they are."""
    for row in rows[-KEPT:].tolist():
        plan.rejections.append(Rejection.of(batch.origin(row), reason, fields_of(logged, row)))
    plan.state.rejected += len(rows)
    return len(rows)


def _with_room_for_ids(mirror: Mirror, events: Events) -> Array:
    """Which events need no ordinal past the last that there can be."""
    fitting = np.ones(len(events.rows), bool)
    for population, names in zip(mirror.populations, events.names, strict=True):
        if len(names) > (left := MOST_IDS - population.issued):
            (unknown,) = (population.ordinals(names) < 0).nonzero()
            _, codes = factorize([names[at] for at in unknown.tolist()])
            fitting &= ~np.isin(events.rows[population.kind.noun], unknown[codes >= left])
    return fitting


def _look_up(mirror: Mirror, kind: Kind, events: Array) -> tuple[Array, Array]:
    """`find_stored`, in the features' lists, which the rows will need anyway.

    They do not need a wide feature's. Its raters' own lists are read instead, if that is less.
    """
    entities, features = mirror.populations[kind], mirror.populations[kind.other]
    (on_wide,) = features.wide[events[features.kind.noun]].nonzero()
    if not len(on_wide):
        return _find_in(features, entities, events)
    wide, which = np.unique(events[features.kind.noun][on_wide], return_inverse=True)
    to_read = entities.totals["count"][events[kind.noun][on_wide]] + _RECORDS_A_KEY
    cheaper = np.bincount(which, to_read) < features.totals["count"][wide]
    by_entity = np.zeros(len(events), bool)
    by_entity[on_wide] = cheaper[which]

    firsts, stored = np.empty(len(events), np.int32), np.empty(len(events), CHANGE)
    for owners, others, chosen in (entities, features, by_entity), (features, entities, ~by_entity):
        if len(at := chosen.nonzero()[0]):
            firsts_there, stored[at] = _find_in(owners, others, events.take(at))
            firsts[at] = at.take(firsts_there)
    return firsts, stored


def _find_in(owners: Population, others: Population, events: Array) -> tuple[Array, Array]:
    ordinals, starts, order = group(events[owners.kind.noun].copy(), owners.notes)
    lists = owners.records(ordinals, others)
    return find_stored(events[others.kind.noun].copy(), starts, order, *lists, others.notes)


def _with_ordinals(mirror: Mirror, events: Events, plan: Plan) -> Array:
    """Issues new ones as needed."""
    rows = join_rows([events.rows])
    for population, names in zip(mirror.populations, events.names, strict=True):
        ordinals, kind = population.ordinals(names), population.kind
        if len(unknown := (ordinals < 0).nonzero()[0]):
            plan.new_names[kind], codes = factorize([names[at] for at in unknown.tolist()])
            ordinals[unknown] = codes + population.issued
            population.lists.presume_empty(population.issue(plan.new_names[kind]))
        rows[kind.noun] = ordinals.take(rows[kind.noun])
    plan.state.user_ids, plan.state.item_ids = (each.issued for each in mirror.populations)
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
