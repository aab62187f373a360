"""Moving the cutoff, and finding what has fallen behind it.

Once a shard has a cutoff, its *timeline* is a sorted set of features. Each is scored by a time that
none of its ratings or amounts is older than, so only the lists of those that are due are read.
"""

import numpy as np

from streamsim.engine.cache.mirror import Mirror, Population
from streamsim.engine.kernels.changes import find_expired
from streamsim.engine.protocol.batch import Batch
from streamsim.engine.protocol.commit import Context, Emit
from streamsim.events.columns import Array
from streamsim.events.table import EVENT, REMOVED
from streamsim.events.times import NO_CUTOFF, plain_ms, whole_second
from streamsim.format.journal import NOTHING_LEFT, OLDEST, Plan
from streamsim.format.state import State
from streamsim.store.reads import Reads


def advance(batch: Batch, ms: Array, window_ms: int, state: State) -> Array:
    """Move the state's cutoff past a batch with these times. Returns which events may count."""
    cutoffs = batch.cutoffs(ms, state.cutoff_ms, window_ms)
    state.cutoff_ms = int(cutoffs[-1])
    if batch.logged:
        state.outdated += int((ms < cutoffs[:-1]).sum())
    # A whole second just behind it may tie with a rating that is not, and then takes its time.
    timely: Array = (ms >= state.cutoff_ms) | (ms == whole_second(state.cutoff_ms))
    return timely


def due(mirror: Mirror, reads: Reads, features: Population, cutoff_ms: int) -> Array:
    """The features that may have something between the stored cutoff and a new one."""
    if cutoff_ms == mirror.state.cutoff_ms:
        return np.empty(0, int)
    if mirror.state.cutoff_ms == NO_CUTOFF:  # there is no timeline yet
        return np.arange(mirror.state.issued()[features.kind])
    found: Array = mirror.ask(reads.due(cutoff_ms))
    return found


def removals(
    features: Population, entities: Population, due: Array, cutoff_ms: int
) -> tuple[Array, Array]:
    """An event for each expired rating of these features, and each one's oldest time left."""
    records, starts = features.records(due, entities)
    is_expired, oldest = find_expired(records, starts, entities.notes, cutoff_ms)
    (expired,) = is_expired.nonzero()
    events, records = np.empty(len(expired), EVENT), records.take(expired)
    events[features.kind.noun] = due.take(starts.searchsorted(expired, "right") - 1)
    events[entities.kind.noun] = records["other"]
    events["steps"], events["ms"] = REMOVED, records["ms"]
    return events, oldest


def timeline(due: Array, oldest: Array, features: Array, ms: Array, cutoff_ms: int) -> Array:
    """From the times left to those that were due, and the features and times of what is added."""
    times = plain_ms(ms)
    timely = times >= cutoff_ms
    distinct, which = np.unique(np.append(due, features[timely]), return_inverse=True)
    found, least = np.zeros(len(distinct), OLDEST), np.full(len(distinct), NOTHING_LEFT)
    np.minimum.at(least, which, np.append(oldest, times[timely]))
    found["feature"], found["ms"] = distinct, least
    found["afresh"][which[: len(due)]] = True
    return found


def write_timeline(context: Context, plan: Plan, done: int, emit: Emit) -> None:
    for some in context.slices(len(plan.oldest), done):
        emit(list(context.shard.writes.timeline(plan.oldest[some])), some.stop)
