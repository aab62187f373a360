"""The part of the rating matrix that a batch needs: every rating of each feature that changed.

An *entity* is what is compared and a *feature* is what two entities share: users and items, or
items and users. A changed rating alters its entity's pairs with the feature's other raters.
"""

from typing import NamedTuple

import numpy as np

from streamsim.engine.jit import Array, Record, gcd, group, inline, kernel
from streamsim.engine.mirror import Side
from streamsim.engine.plan import UNSEEN, Plan

RATING = np.dtype([("entity", "u4"), ("old", "i4"), ("new", "i4"), ("feature", "u4")])
FEATURE = np.dtype(
    [
        ("start", "i8"),  # its ratings are those from `start` to `stop`,
        ("unchanged", "i8"),  # with the changed ones before this
        ("stop", "i8"),
        ("factor", "i8"),  # their greatest common divisor
        ("peak", "i8"),  # and their greatest magnitude
        ("entries", "i8"),  # the most tail entries that one pair can need: 2 to replace, else 1
    ]
)


class Touched(NamedTuple):
    features: Array
    ratings: Array
    rows: Array
    """The entities in `ratings`, in order."""
    row_starts: Array
    by_row: Array
    """Indexes into `ratings`, grouped by row."""


def gather(plan: Plan, entities: Side, features: Side) -> Touched:
    # An erasure also clears what earlier removals left in tails, so for it those count as well.
    everything = bool(plan.erased)
    changes = plan.changes[_effective(plan.changes, everything)]
    ids, starts, order = group(changes[features.kind.noun].copy(), features.marks)
    changed = changes[entities.kind.noun].copy()
    table, ratings, raters = _merge(
        changes, changed, starts, order, *features.lists(ids, entities), entities.marks, everything
    )
    return Touched(table, ratings, *group(raters, entities.marks))


@inline
def partners(features: Array, ratings: Array, at: int) -> tuple[int, int]:
    """The range of ratings whose pairing with this one has changed. It may include this one."""
    feature = features[ratings[at]["feature"]]
    return feature["start"], feature["stop"] if at < feature["unchanged"] else feature["unchanged"]


@kernel
def _effective(changes: Array, everything: bool) -> Array:
    """Which changes alter a rating, and not just its time."""
    altered = np.empty(len(changes), np.bool_)
    for at in range(len(changes)):
        old, new = max(changes[at]["old"], UNSEEN), max(changes[at]["new"], UNSEEN)
        altered[at] = everything or old != new
    return altered


@kernel
def _merge(
    changes: Array,
    changed: Array,
    starts: Array,
    order: Array,
    records: Array,
    list_starts: Array,
    marks: Array,
    everything: bool,
) -> tuple[Array, Array, Array]:
    features = np.empty(len(starts) - 1, FEATURE)
    ratings = np.empty(len(changes) + len(records), RATING)
    raters = np.empty(len(ratings), np.uint32)
    end = 0
    for f in range(len(features)):
        feature = features[f]
        feature["start"], feature["entries"] = end, 1
        for at in order[starts[f] : starts[f + 1]]:
            old, new = changes[at]["old"], changes[at]["new"]
            _put(ratings[end], changed[at], old, new, f)
            marks[changed[at]] = 1
            end += 1
            if old > UNSEEN and new > UNSEEN:
                feature["entries"] = 2
        feature["unchanged"] = end
        # Backwards, because it is an id's last record that counts.
        for at in range(list_starts[f + 1] - 1, list_starts[f] - 1, -1):
            entity, steps = records[at]["id"], records[at]["steps"]
            if marks[entity] == 0 and (steps > UNSEEN or everything):
                _put(ratings[end], entity, steps, steps, f)
                end += 1
            marks[entity] = 1
        for at in range(list_starts[f], list_starts[f + 1]):
            marks[records[at]["id"]] = 0
        factor = peak = 0
        for at in range(feature["start"], end):
            raters[at] = ratings[at]["entity"]
            marks[raters[at]] = 0
            old, new = ratings[at]["old"], ratings[at]["new"]
            if new > UNSEEN:
                factor, peak = gcd(factor, new), max(peak, abs(new))
            if old > UNSEEN and old != new:
                factor, peak = gcd(factor, old), max(peak, abs(old))
        feature["stop"], feature["factor"], feature["peak"] = end, factor, peak
    return features, ratings[:end], raters[:end]


@inline
def _put(rating: Record, entity: int, old: int, new: int, feature: int) -> None:
    rating["entity"], rating["old"], rating["new"], rating["feature"] = entity, old, new, feature
