"""Where repeats add up, the layout of a feature's *amounts*, and how they make ratings.

A rating is the sum of the amounts that are not behind the cutoff, and that come after its last
removal: in order of time, and then of arrival. Each function takes columns in order of arrival,
where `pairs` has a number for each user and item.
"""

from typing import NamedTuple

import numpy as np

from streamsim.events.columns import Array
from streamsim.events.table import REMOVED
from streamsim.events.times import UNTIMED, plain_ms, whole_second
from streamsim.format.ratings import RECORD

AMOUNT = np.dtype([*RECORD.descr, ("logged", "<u8"), ("sequence", "<u8")])
"""An event, with the two numbers of its position. A copy can so leave out what it will replay."""


class Totals(NamedTuple):
    """For each distinct pair, in order."""

    last: Array
    """The index of its latest event."""
    steps: Array
    """`REMOVED` if no amount counts."""


def logged_after(amounts: Array, position: tuple[int, int]) -> Array:
    logged, sequence = map(np.uint64, position)
    later: Array = (amounts["logged"] == logged) & (amounts["sequence"] > sequence)
    return later | (amounts["logged"] > logged)


def settled_ms(pairs: Array, ms: Array) -> Array:
    """Their times, after the rules for events that have no timestamp.

    Such an event is no earlier than any before it, and a whole second that ties with it joins it.
    """
    untimed = ms >= UNTIMED
    if not untimed.any():
        return ms
    order = pairs.argsort(kind="stable")
    own, untimed, run = plain_ms(ms).take(order), untimed.take(order), _runs(pairs.take(order))
    times, ranks = np.unique(own, return_inverse=True)
    latest = times.take(np.maximum.accumulate(run * len(times) + ranks) - run * len(times))
    leader = np.maximum.accumulate(np.arange(len(own)) * (untimed | (own == latest)))
    joins = untimed | (untimed.take(leader) & (own == whole_second(latest)))
    settled = np.empty_like(ms)
    settled[order] = np.where(joins, UNTIMED + latest, own)
    return settled


def counting(pairs: Array, steps: Array, ms: Array, cutoff_ms: int) -> Array:
    """The indexes of each pair's last removal and the amounts after it, by pair and by time."""
    times = plain_ms(ms)
    order = np.lexsort((times, pairs))
    order = order[times.take(order) >= cutoff_ms]
    run, (removals,) = _runs(pairs.take(order)), (steps.take(order) == REMOVED).nonzero()
    starts = np.zeros(len(order), np.intp)
    np.maximum.at(starts, run.take(removals), removals)
    return order[np.arange(len(order)) >= starts.take(run)]


def totals(pairs: Array, steps: Array, ms: Array, counts: Array, bounds: tuple[int, int]) -> Totals:
    """`counts` is what `counting` gave. A total past the bounds is held at them."""
    order = np.lexsort((plain_ms(ms), pairs))
    last = order[np.diff(pairs.take(order), append=-1) != 0]
    added = counts[steps.take(counts) != REMOVED]
    pair, sums = pairs.take(last).searchsorted(pairs.take(added)), np.zeros(len(last), np.int64)
    np.add.at(sums, pair, steps.take(added).astype(np.int64))
    has_any = np.bincount(pair, minlength=len(last)) > 0
    return Totals(last, np.where(has_any, sums.clip(*bounds), REMOVED))


def _runs(ordered: Array) -> Array:
    """For each of some sorted values, how many distinct ones are less."""
    return np.cumsum(np.diff(ordered, prepend=ordered[:1]) != 0)
