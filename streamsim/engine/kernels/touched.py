"""The part of the rating matrix that a batch needs: every rating of each feature that changed.

An *entity* is what is compared and a *feature* is what two entities share: users and items, or
items and users. A changed rating alters its entity's pairs with the feature's other raters.
"""

from typing import NamedTuple

import numpy as np

from streamsim.engine.kernels.intrinsics import inline
from streamsim.engine.kernels.jit import Record, gcd, kernel, tally
from streamsim.events.columns import Array
from streamsim.format.journal import UNSEEN

RATING = np.dtype([("entity", "u4"), ("steps", "i4")])
SHARE = np.dtype([("old", "i4"), ("new", "i4"), ("start", "u4"), ("stop", "u4")])
"""A row's rating of one feature, and the range of ratings whose pairing with it has changed."""

BOUND = np.dtype([("entries", "i8"), ("factor", "i8"), ("peak", "i8")])
"""For a row: the most tail entries that it can need, and the greatest common divisor and
greatest magnitude of the ratings in them."""

_FEATURE = np.dtype(
    [*BOUND.descr, ("start", "i8"), ("unchanged", "i8"), ("stop", "i8"), ("had", "?")]
)


class Touched(NamedTuple):
    before: Array
    after: Array
    """The same entities' ratings twice: grouped by feature, with each one's changed ones first."""
    rows: Array
    """The entities in those, in order."""
    share_starts: Array
    shares: Array
    """Grouped by row."""
    bounds: Array


@kernel
def build(
    changes: Array,
    changed: Array,
    starts: Array,
    order: Array,
    records: Array,
    list_starts: Array,
    notes: Array,
    everything: bool,
    more_rows: Array,
) -> tuple[Array, Array, Array, Array, Array, Array]:
    """`more_rows` count as touched, though their sums may not change: each has an empty share."""
    features = np.empty(len(starts) - 1, _FEATURE)
    before = np.empty(len(changes) + len(records), RATING)
    after = np.empty_like(before)
    end = 0
    for f in range(len(features)):
        own, stored = order[starts[f] : starts[f + 1]], records[list_starts[f] : list_starts[f + 1]]
        features[f]["start"], features[f]["unchanged"] = end, end + len(own)
        end += _merge(changes, changed, own, stored, notes, everything, before[end:], after[end:])
        features[f]["stop"] = end
        _summarise(features[f], before, after)
    before, after = before[:end], after[:end]
    rows, share_starts = tally(np.concatenate((after["entity"], more_rows)), notes)
    shares, bounds = np.zeros(share_starts[-1], SHARE), np.zeros(len(rows), BOUND)
    touched = Touched(before, after, rows, share_starts, shares, bounds)
    _transpose(features, touched, share_starts.copy(), notes)
    return before, after, rows, share_starts, shares, bounds


@kernel
def effective(changes: Array, everything: bool) -> Array:
    """Which changes alter a rating, and not just its time."""
    altered = np.empty(len(changes), np.bool_)
    for at in range(len(changes)):
        old, new = max(changes[at]["old"], UNSEEN), max(changes[at]["new"], UNSEEN)
        altered[at] = everything or old != new
    return altered


@inline
def _merge(
    changes: Array,
    changed: Array,
    own: Array,
    stored: Array,
    notes: Array,
    everything: bool,
    before: Array,
    after: Array,
) -> int:
    """List one feature's ratings, from its `own` changes and its stored list. Returns how many."""
    end = 0
    for at in own:
        _put(before[end], changed[at], changes[at]["old"])
        _put(after[end], changed[at], changes[at]["new"])
        notes[changed[at]] = 1
        end += 1
    # Backwards, because it is an entity's last record that counts.
    for at in range(len(stored) - 1, -1, -1):
        entity, steps = stored[at]["other"], stored[at]["steps"]
        if notes[entity] == 0 and (steps > UNSEEN or everything):
            _put(before[end], entity, steps)
            _put(after[end], entity, steps)
            end += 1
        notes[entity] = 1
    for record in stored:
        notes[record["other"]] = 0
    for at in own:
        notes[changed[at]] = 0
    return end


@inline
def _summarise(feature: Record, before: Array, after: Array) -> None:
    factor = peak = 0
    had = replaced = False
    for at in range(feature["start"], feature["stop"]):
        old, new = before[at]["steps"], after[at]["steps"]
        if new > UNSEEN:
            factor, peak = gcd(factor, new), max(peak, abs(new))
        if old > UNSEEN and at < feature["unchanged"]:
            factor, peak = gcd(factor, old), max(peak, abs(old))
            had, replaced = True, replaced or new > UNSEEN
    feature["factor"], feature["peak"], feature["had"] = factor, peak, had
    feature["entries"] = 1 + replaced  # a pair's old contribution goes, and its new one comes


@inline
def _transpose(features: Array, touched: Touched, ends: Array, notes: Array) -> None:
    """Fill in each row's shares and bound."""
    before, after, rows, _, shares, bounds = touched
    for i in range(len(rows)):
        notes[rows[i]] = i
    for feature in features:
        for at in range(feature["start"], feature["stop"]):
            i, changed = notes[after[at]["entity"]], at < feature["unchanged"]
            share, bound = shares[ends[i]], bounds[i]
            ends[i] += 1
            stop = feature["stop"] if changed else feature["unchanged"]
            share["old"], share["new"] = before[at]["steps"], after[at]["steps"]
            if not feature["had"]:  # the changes are all new ratings: there is nothing to take back
                share["old"] = UNSEEN
            share["start"], share["stop"] = feature["start"], stop
            bound["entries"] += (stop - feature["start"] - changed) * feature["entries"]
            bound["peak"] = max(bound["peak"], feature["peak"])
            if bound["factor"] != feature["factor"]:
                bound["factor"] = gcd(bound["factor"], feature["factor"])
    for row in rows:
        notes[row] = 0


@inline
def _put(rating: Record, entity: int, steps: int) -> None:
    rating["entity"], rating["steps"] = entity, steps
