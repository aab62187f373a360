"""A *sweep* forgets the ids that have nothing left since the cutoff, and erasures from before it.

Their ordinals are issued again, which keeps the totals from growing. Readers must then drop their
caches, so sweeps are rare.
"""

from dataclasses import replace

import numpy as np

from streamsim.engine.cache.mirror import Mirror, Population
from streamsim.engine.protocol.commit import Context, Emit
from streamsim.events.ids import Kind
from streamsim.events.times import plain_ms
from streamsim.format.journal import CHANGE, Plan
from streamsim.format.state import State
from streamsim.store.reads import Reads

_SWEEPS_A_WINDOW = 8


def is_due(state: State, window_ms: int) -> bool:
    return state.cutoff_ms > state.swept_ms + window_ms // _SWEEPS_A_WINDOW


def plan_sweep(mirror: Mirror, reads: Reads) -> Plan:
    state = replace(mirror.state, swept_ms=mirror.state.cutoff_ms)
    users, items = mirror.populations
    swept = [_empty(users, items, state.cutoff_ms), _empty(items, users, state.cutoff_ms)]
    state.free_users += len(swept[Kind.USER])
    state.free_items += len(swept[Kind.ITEM])
    state.sweeps += any(swept)
    marks = mirror.ask(reads.marks) if state.erasures else {}
    old = [mark.decode() for mark, ms in marks.items() if int(ms) < state.cutoff_ms]
    for table in mirror.page_tables.values():
        table.tidy()
    return Plan(state, np.empty(0, CHANGE), swept=swept, swept_marks=old)


def _empty(own: Population, others: Population, cutoff_ms: int) -> list[int]:
    """Those with no rating, and with no removal that a late event could still lose to."""
    unrated = (own.totals["count"][: own.issued] == 0) & ~own.wide[: own.issued]
    unrated[own.free] = False
    (ordinals,) = unrated.nonzero()
    records, starts = own.records(ordinals, others)
    needed = ordinals.repeat(np.diff(starts))[plain_ms(records["ms"]) >= cutoff_ms]
    found: list[int] = np.setdiff1d(ordinals, needed).tolist()
    return found


def write_sweep(context: Context, kind: Kind, plan: Plan, done: int, emit: Emit) -> None:
    if not (swept := plan.swept[kind]):
        return
    own, writes = context.mirror.populations[kind], context.shard.writes
    below = len(own.free)
    own.free += swept
    for some in context.slices(len(swept), done):
        ordinals = np.array(swept[some])
        names = own.names(ordinals)
        for name in names:
            own.forget(name)
        places = ordinals.reshape(-1, 1)
        amounts = own.amounts.delete(places) if context.definition.settings.adds else []
        named = writes.forget_names(kind, names, swept[some])
        freed = writes.free(kind, swept[some], below + some.start)
        emit([*named, *own.lists.delete(places), *amounts, freed], some.stop)
