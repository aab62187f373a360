"""Applying a measure to many pairs, reading whatever it needs besides their sums."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from streamsim.events.ids import Kind
from streamsim.measures.formulas import Context, Measure, adjusted_cosine
from streamsim.measures.sums import Sums, correlation
from streamsim.query.reader import ShardReader
from streamsim.query.view import View
from streamsim.store import ratings

Array: TypeAlias = NDArray[Any]


def measure_pairs(
    view: View, reader: ShardReader, kind: Kind, a: Array, b: Array, sums: Sums, measure: Measure
) -> Array:
    """The values for pairs of dense ids that share a rating.

    `a` may be one id for them all or, for a visitor who has no id, one record of totals.
    """
    if kind is Kind.ITEM and measure.formula is adjusted_cosine:
        a = np.broadcast_to(a, b.shape)
        values = np.empty(len(b))
        for item in np.unique(a).tolist():
            values[a == item] = _adjusted_cosine_of_items(reader, item, b[a == item])
        return values
    context = view.context
    if measure.needs_totals:
        visitor = a.dtype == ratings.TOTALS
        totals, state = reader.totals_and_state(kind, b if visitor else np.concatenate([b, a]))
        features = state.users if kind is Kind.ITEM else state.items
        context = _with_totals(
            context, sums, a if visitor else totals[len(b) :], totals[: len(b)], features
        )
    return np.asarray(measure.formula(sums, context))


def _with_totals(context: Context, sums: Sums, a: Array, b: Array, features: int) -> Context:
    """Totals may trail the sums by a batch, so they are raised to what is possible."""
    count_a, count_b = np.maximum(a["count"], sums.n), np.maximum(b["count"], sums.n)
    return Context(
        context.step,
        count_a,
        count_b,
        np.where(count_a == sums.n, sums.x, a["sum"]),
        np.where(count_b == sums.n, sums.y, b["sum"]),
        np.maximum(features, count_a + count_b - sums.n),
    )


def shrunk(values: Array, overlap: Array, shrinkage: float) -> Array:
    """Discount what rests on few shared ratings."""
    return values * overlap / (overlap + shrinkage) if shrinkage else values


def positions(wanted: Array, among: Array) -> Array:
    """Where each wanted id is among some others, or -1 if it is not. The last of equals counts."""
    place = np.empty(max(wanted.max(initial=0), among.max(initial=0)) + 1, np.intp)
    if wanted is not among:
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
