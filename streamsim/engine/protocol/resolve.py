"""From a batch to its plan."""

from dataclasses import replace

import numpy as np

from streamsim.engine.cache.mirror import Mirror
from streamsim.engine.kernels.changes import find_stored, play
from streamsim.engine.kernels.jit import group
from streamsim.engine.protocol.intake import Batch, fields_of
from streamsim.events.columns import Array, factorize
from streamsim.events.table import EVENT, REMOVED, Events, join_rows
from streamsim.format import erasures
from streamsim.format.definition import Definition
from streamsim.format.journal import CHANGE, ERASED_MS, Plan
from streamsim.format.positions import START
from streamsim.format.rejections import Rejection

MAX_SQUARES = 2**63 - 1
"""The limit on a user's or an item's Σx². It bounds every sum of every pair."""

_OVERFLOW = "the sum of this user's or item's squared ratings is full; rebuild with fewer decimals"


def resolve(batch: Batch, definition: Definition, mirror: Mirror, erased: erasures.LookUp) -> Plan:
    """Leaves the mirror's ordinals and totals as they will be after the batch."""
    state = replace(mirror.state, position=batch.position, checksum=batch.checksum)
    if mirror.state.position == START:
        state.first = batch.first
    plan = Plan(state, np.empty(0, CHANGE), rejections=list(batch.rejections))
    logged, kept = Events.concat(batch.tables), None
    if batch.erasures:
        events = _removals(mirror, batch, plan)
    else:
        if (
            state.erasures
            and not (counts := erasures.outlast(logged, definition.secrets, erased)).all()
        ):
            kept = np.flatnonzero(counts)
        events = _with_ordinals(mirror, logged if kept is None else logged.take(kept), plan)

    # The old ratings are looked up in the features' lists, which the rows will need anyway.
    users, items = mirror.populations
    kind = definition.settings.kinds[-1]
    entities, features = mirror.populations[kind], mirror.populations[kind.other]
    ordinals, starts, order = group(events[features.kind.noun].copy(), features.notes)
    lists = features.records(ordinals, entities)
    firsts, stored = find_stored(events[kind.noun].copy(), starts, order, *lists, entities.notes)
    plan.changes, refused, outdated, growth = play(
        events, firsts, stored, users.totals, items.totals, MAX_SQUARES
    )
    for row in (refused if kept is None else kept[refused]).tolist():
        plan.rejections.append(Rejection.of(batch.origin(row), _OVERFLOW, fields_of(logged, row)))

    state.ratings += growth[0]
    state.rating_sum += growth[1]
    state.users += growth[2]
    state.items += growth[3]
    state.events += batch.logged
    state.rejected += batch.rejected + len(refused)
    state.outdated += batch.outdated
    if batch.logged and not batch.erasures:  # else they are copies, not events from the log
        state.outdated += outdated + len(logged.rows) - len(events)
    return plan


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
