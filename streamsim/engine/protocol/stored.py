"""Finding what is stored for the ratings that some events are about."""

import numpy as np

from streamsim.engine.cache.mirror import Mirror, Population
from streamsim.engine.kernels.changes import find_stored
from streamsim.engine.kernels.jit import group
from streamsim.events.columns import Array
from streamsim.events.ids import Kind
from streamsim.format.journal import CHANGE

_RECORDS_A_KEY = 200  # fetching one more list costs about as much as scanning this many


def look_up(mirror: Mirror, kind: Kind, events: Array) -> tuple[Array, Array]:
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
