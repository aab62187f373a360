"""The part of the rating matrix that a batch needs: every rating of each feature that changed.

An *entity* is what is compared and a *feature* is what two entities share: users and items, or
items and users. A changed rating alters its entity's pairs with the feature's other raters.
"""

from typing import NamedTuple

import numpy as np

from streamsim.engine.jit import Array, Record, gcd, group, inline, kernel, loop, tally
from streamsim.engine.mirror import Side
from streamsim.engine.plan import UNSEEN, Plan

RATING = np.dtype([("entity", "u4"), ("old", "i4"), ("new", "i4")])
SHARE = np.dtype([("old", "i4"), ("new", "i4"), ("start", "u4"), ("stop", "u4")])
"""A row's rating of one feature, and the range of ratings whose pairing with it has changed."""

BOUND = np.dtype([("entries", "i8"), ("factor", "i8"), ("peak", "i8")])
"""For a row: the most tail entries that it can need, and the greatest common divisor and
greatest magnitude of the ratings in them."""

_FEATURE = np.dtype(
    [*BOUND.descr, ("start", "i8"), ("unchanged", "i8"), ("stop", "i8"), ("had", "?")]
)


class Touched(NamedTuple):
    ratings: Array
    """Grouped by feature, with each one's changed ratings first."""
    rows: Array
    """The entities in `ratings`, in order."""
    share_starts: Array
    shares: Array
    """Grouped by row."""
    bounds: Array


def gather(plan: Plan, entities: Side, features: Side) -> Touched:
    # An erasure also clears what earlier removals left in tails, so for it those count as well.
    everything = bool(plan.erased)
    changes = plan.changes.compress(_effective(plan.changes, everything))
    ids, starts, order = group(changes[features.kind.noun].copy(), features.marks)
    changed = changes[entities.kind.noun].copy()
    records, list_starts = features.lists(ids, entities)
    table = np.empty(len(ids), _FEATURE)
    ratings = np.empty(len(changes) + len(records), RATING)
    count = _merge(
        changes,
        changed,
        starts,
        order,
        records,
        list_starts,
        entities.marks,
        everything,
        table,
        ratings,
    )
    ratings = ratings[:count]
    rows, share_starts = tally(ratings["entity"].copy(), entities.marks)
    touched = Touched(
        ratings, rows, share_starts, np.empty(count, SHARE), np.zeros(len(rows), BOUND)
    )
    _transpose(table, touched, share_starts.copy(), entities.marks)
    return touched


@kernel
def _effective(changes: Array, everything: bool) -> Array:
    """Which changes alter a rating, and not just its time."""
    altered = np.empty(len(changes), np.bool_)
    for at in range(len(changes)):
        old, new = max(changes[at]["old"], UNSEEN), max(changes[at]["new"], UNSEEN)
        altered[at] = everything or old != new
    return altered


@loop
def _merge(
    changes: Array,
    changed: Array,
    starts: Array,
    order: Array,
    records: Array,
    list_starts: Array,
    marks: Array,
    everything: bool,
    features: Array,
    ratings: Array,
) -> int:
    """Fill in `features` and `ratings` from the changes and the stored lists."""
    end = 0
    for f in range(len(features)):
        feature = features[f]
        feature["start"], feature["entries"], feature["had"] = end, 1, False
        for at in order[starts[f] : starts[f + 1]]:
            old, new = changes[at]["old"], changes[at]["new"]
            _put(ratings[end], changed[at], old, new)
            marks[changed[at]] = 1
            end += 1
            feature["had"] |= old > UNSEEN
            if old > UNSEEN and new > UNSEEN:
                feature["entries"] = 2  # a pair's old contribution goes, and its new one comes
        feature["unchanged"] = end
        # Backwards, because it is an id's last record that counts.
        for at in range(list_starts[f + 1] - 1, list_starts[f] - 1, -1):
            entity, steps = records[at]["id"], records[at]["steps"]
            if marks[entity] == 0 and (steps > UNSEEN or everything):
                _put(ratings[end], entity, steps, steps)
                end += 1
            marks[entity] = 1
        for at in range(list_starts[f], list_starts[f + 1]):
            marks[records[at]["id"]] = 0
        factor = peak = 0
        for at in range(feature["start"], end):
            marks[ratings[at]["entity"]] = 0
            old, new = ratings[at]["old"], ratings[at]["new"]
            if new > UNSEEN:
                factor, peak = gcd(factor, new), max(peak, abs(new))
            if old > UNSEEN and old != new:
                factor, peak = gcd(factor, old), max(peak, abs(old))
        feature["stop"], feature["factor"], feature["peak"] = end, factor, peak
    return end


@loop
def _transpose(features: Array, touched: Touched, ends: Array, marks: Array) -> None:
    """Fill in each row's shares and bound."""
    ratings, rows, _, shares, bounds = touched
    for i in range(len(rows)):
        marks[rows[i]] = i
    for feature in features:
        for at in range(feature["start"], feature["stop"]):
            i, changed = marks[ratings[at]["entity"]], at < feature["unchanged"]
            share, bound = shares[ends[i]], bounds[i]
            ends[i] += 1
            stop = feature["stop"] if changed else feature["unchanged"]
            share["old"], share["new"] = ratings[at]["old"], ratings[at]["new"]
            if not feature["had"]:  # the changes are all new ratings: there is nothing to take back
                share["old"] = UNSEEN
            share["start"], share["stop"] = feature["start"], stop
            bound["entries"] += (stop - feature["start"] - changed) * feature["entries"]
            bound["peak"] = max(bound["peak"], feature["peak"])
            if bound["factor"] != feature["factor"]:
                bound["factor"] = gcd(bound["factor"], feature["factor"])
    for row in rows:
        marks[row] = 0


@inline
def _put(rating: Record, entity: int, old: int, new: int) -> None:
    rating["entity"], rating["old"], rating["new"] = entity, old, new
