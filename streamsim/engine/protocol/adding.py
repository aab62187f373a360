"""Where repeats add up: from amounts to the totals that they set, and storing those amounts."""

from typing import NamedTuple

import numpy as np

from streamsim.engine.cache.mirror import Mirror, Population
from streamsim.engine.kernels.wire import Values
from streamsim.engine.protocol.commit import Context, Emit, chunks
from streamsim.engine.protocol.stored import look_up
from streamsim.engine.tuning import KEY_BYTES
from streamsim.events.columns import Array
from streamsim.events.settings import Settings
from streamsim.events.table import EVENT, REMOVED
from streamsim.events.times import plain_ms
from streamsim.format import amounts
from streamsim.format.amounts import AMOUNT
from streamsim.format.journal import NEW_AMOUNT, NOTHING_LEFT, UNSEEN, Plan


class AddedUp(NamedTuple):
    events: Array
    """One that sets each total."""
    sources: Array
    """For each, the index of its latest amount in the batch. It is negative if that was stored."""
    oldest: Array
    """For each feature that was due, its oldest time left."""
    outdated: int


def add_up(
    mirror: Mirror, settings: Settings, plan: Plan, events: Array, positions: Array, due: Array
) -> AddedUp:
    """It also puts in the plan the amounts to store, and the lists of them to rewrite."""
    features, cutoff_ms = mirror.populations[settings.timed_kind], plan.state.cutoff_ms
    feature, entity = features.kind.noun, features.kind.other.noun
    pairs = events[feature].astype(int) << 32 | events[entity]

    # Most amounts just add to the stored total. For the others, the pair's amounts are read.
    firsts, stored = look_up(mirror, features.kind.other, events)
    stored, (low, high) = stored.take(firsts), settings.precision.bounds
    late = events["ms"] < plain_ms(stored["ms"])
    doubtful = late | (events["steps"] == REMOVED) | np.isin(stored["old"], (low, high))
    read = np.union1d(due, events[feature][doubtful])
    owners, listed = features.amounts_of(read)
    listed_pairs, times = owners << 32 | listed["other"], plain_ms(listed["ms"])
    expiring = (times >= mirror.state.cutoff_ms) & (times < cutoff_ms)
    recounted = np.union1d(pairs[doubtful], listed_pairs[expiring])
    (again,) = np.isin(listed_pairs, recounted).nonzero()
    summed = (firsts == np.arange(len(firsts))) & (stored["old"] != UNSEEN)
    summed &= ~np.isin(pairs, recounted)

    every = np.concatenate([listed_pairs[again], pairs[summed], pairs])
    steps = np.concatenate([listed["steps"][again], stored["old"][summed], events["steps"]])
    ms = np.concatenate([listed["ms"][again], stored["ms"][summed], events["ms"]])
    ms, first_new = amounts.settled_ms(every, ms), len(every) - len(events)
    counting = amounts.counting(every, steps, ms, cutoff_ms)
    last, totals = amounts.totals(every, steps, ms, counting, (low, high))
    results = np.empty(len(last), EVENT)
    results[feature], results[entity] = np.divmod(every.take(last), 2**32)
    results["steps"], results["ms"] = totals, ms.take(last)

    counts = np.zeros(len(every), bool)
    counts[counting] = True
    new = np.empty(len(events), NEW_AMOUNT)
    new["feature"], amount = events[feature], new["amount"]
    amount["other"], amount["steps"], amount["ms"] = events[entity], events["steps"], ms[first_new:]
    amount["logged"], amount["sequence"] = positions.T
    plan.amounts = new.compress(counts[first_new:])

    dead = times < cutoff_ms
    dead[again] = ~counts[: len(again)]
    at, oldest = read.searchsorted(owners), np.full(len(read), NOTHING_LEFT)
    np.minimum.at(oldest, at[~dead], times[~dead])
    wasteful = 3 * np.bincount(at, dead, len(read)) > np.bincount(at, minlength=len(read))
    plan.compacted = read[wasteful].tolist()
    outdated = int((late & ~counts[first_new:] & (events["ms"] >= cutoff_ms)).sum())
    return AddedUp(results, last - first_new, oldest[read.searchsorted(due)], outdated)


def write_amounts(context: Context, plan: Plan, done: int, emit: Emit) -> None:
    """Its units are the features that gain amounts, or whose amounts are rewritten."""
    if not len(plan.amounts) and not plan.compacted:
        return
    features = context.mirror.populations[context.definition.settings.timed_kind]
    new = plan.amounts.take(plan.amounts["feature"].argsort(kind="stable"))
    owners, added = new["feature"].astype(int), new["amount"].copy()
    ordinals = np.union1d(owners, np.array(plan.compacted, int))
    rewrite, starts = np.isin(ordinals, plan.compacted), _starts(ordinals, owners)
    sizes = np.diff(starts) + rewrite * features.totals["count"][ordinals]
    for start, stop in chunks(sizes * AMOUNT.itemsize + KEY_BYTES, done, context.slice_bytes):
        some, rows = ordinals[start:stop], slice(starts[start], starts[stop])
        afresh, apart = some[rewrite[start:stop]], some[~rewrite[start:stop]]
        joins = np.isin(owners[rows], afresh)
        kept = _compacted(features, afresh, owners[rows][joins], added[rows][joins], plan)
        appended = owners[rows][~joins], added[rows][~joins]
        commands = features.amounts.set(afresh.reshape(-1, 1), _as_values(afresh, *kept))
        commands += features.amounts.append(apart.reshape(-1, 1), _as_values(apart, *appended))
        emit(commands, stop)


def _compacted(
    features: Population, ordinals: Array, more_owners: Array, more: Array, plan: Plan
) -> tuple[Array, Array]:
    """What still counts of some features' amounts, and of more for them."""
    owners, listed = features.amounts_of(ordinals)
    owners, listed = np.append(owners, more_owners), np.append(listed, more)
    pairs = owners << 32 | listed["other"]
    kept = amounts.counting(pairs, listed["steps"], listed["ms"], plan.state.cutoff_ms)
    for kind, _, _, ordinal in plan.erased:
        kept = kept[(owners if kind == features.kind else listed["other"])[kept] != ordinal]
    return owners.take(kept), listed.take(kept)


def _as_values(ordinals: Array, owners: Array, listed: Array) -> Values:
    return Values(listed.view(np.uint8), _starts(ordinals, owners) * AMOUNT.itemsize)


def _starts(ordinals: Array, owners: Array) -> Array:
    """Where each ordinal starts among these sorted ones, and then where they end."""
    return np.append(owners.searchsorted(ordinals), len(owners))
