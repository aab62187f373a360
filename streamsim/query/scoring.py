"""Applying a measure to many pairs, reading whatever it needs besides their sums."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from streamsim.events.ids import Kind
from streamsim.format import ratings
from streamsim.measures.formulas import Context, Measure, adjusted_cosine
from streamsim.measures.sums import Sums, correlation
from streamsim.query.reader import ShardReader
from streamsim.query.view import View

Array: TypeAlias = NDArray[Any]


def needs_ratings(kind: Kind, measure: Measure) -> bool:
    return kind is Kind.ITEM and measure.formula is adjusted_cosine


def measure_pairs(
    view: View, reader: ShardReader, kind: Kind, a: Array, b: Array, sums: Sums, measure: Measure
) -> Array:
    """The values for pairs of dense ids that share a rating.

    `a` may be one id for them all or, for a visitor who has no id, one record of totals.
    """
    if needs_ratings(kind, measure):
        a = np.broadcast_to(a, b.shape)
        values = np.empty(len(b))
        for item in np.unique(a).tolist():
            values[a == item] = _adjusted_cosine_of_items(reader, item, b[a == item])
        return values
    context = view.context
    if measure.needs_totals:
        visitor = a.dtype == ratings.TOTALS
        totals, features = reader.totals_and_features(
            kind, b if visitor else np.concatenate([b, a])
        )
        of_a, of_b = a if visitor else totals[len(b) :], totals[: len(b)]
        sides = of_a["count"], of_b["count"], of_a["sum"], of_b["sum"]
        context = Context(context.step, *sides, features).raised_to(sums)
    return np.asarray(measure.formula(sums, context))


def shrunk(values: Array, overlap: Array, shrinkage: float) -> Array:
    """Discount what rests on few shared ratings."""
    return values * overlap / (overlap + shrinkage) if shrinkage else values


def positions(wanted: Array, among: Array) -> Array:
    """Where each wanted id is among some others, or -1 if it is not."""
    place = np.empty(max(wanted.max(initial=0), among.max(initial=0)) + 1, np.intp)
    place[wanted] = -1
    place[among] = np.arange(len(among))
    found: Array = place.take(wanted)
    return found


def _adjusted_cosine_of_items(reader: ShardReader, item: int, partners: Array) -> Array:
    """The means to subtract are the raters', which the sums know nothing of: read the ratings."""
    own = ratings.current(reader.lists(Kind.ITEM, [item])[0])
    # Adding in order of name makes the last bits independent of the order of arrival.
    names = reader.names(Kind.USER, own["id"].tolist())
    own = own[sorted(range(len(names)), key=names.__getitem__)]
    distinct, repeats = np.unique(partners, return_inverse=True)
    if len(distinct) < len(own):
        partner, records = ratings.current_of_many(reader.lists(Kind.ITEM, distinct.tolist()))
        rater = positions(records["id"], own["id"])
    else:
        rater, records = ratings.current_of_many(reader.lists(Kind.USER, own["id"].tolist()))
        partner = positions(records["id"], distinct)
    shared = np.flatnonzero((rater >= 0) & (partner >= 0))
    shared = shared[np.argsort(rater[shared], kind="stable")]
    rater, partner = rater[shared], partner[shared]

    totals = reader.totals(Kind.USER, own["id"].astype(int))
    count, total = np.maximum(totals["count"].astype(int), 1)[rater], totals["sum"][rater]
    x, y = (
        (count * steps - total) / count for steps in (own["steps"][rater], records["steps"][shared])
    )
    xy, xx, yy = (np.bincount(partner, w, len(distinct)) for w in (x * y, x * x, y * y))
    values: Array = correlation(xy, xx, yy)[repeats]
    return values
