"""Applying a measure to many pairs, reading whatever it needs besides their sums."""

from typing import NamedTuple

import numpy as np

from streamsim.events.columns import Array, indexes_in
from streamsim.events.ids import Kind
from streamsim.events.options import number, whole
from streamsim.format import ratings
from streamsim.measures.formulas import Context, Measure, measure_named
from streamsim.measures.sums import Sums, correlation
from streamsim.query.reader import Reader
from streamsim.query.view import View
from streamsim.store.requests import together


class Comparison(NamedTuple):
    """How the caller wants pairs measured."""

    measure: Measure
    min_overlap: int
    shrinkage: float = 0

    @classmethod
    def of(cls, metric: str, min_overlap: int, shrinkage: float = 0) -> "Comparison":
        overlap = whole("min_overlap", min_overlap) or 1
        return cls(measure_named(metric), overlap, number("shrinkage", shrinkage))


def needs_ratings(kind: Kind, measure: Measure) -> bool:
    return kind is Kind.ITEM and measure.centres_on_users


def measure_pairs(
    view: View, reader: Reader, kind: Kind, a: Array, b: Array, sums: Sums, measure: Measure
) -> Array:
    """The values for pairs of ordinals that share a rating.

    `a` may be one for them all or, for a visitor who has none, one record of totals.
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
        asked = reader.reads.totals(kind, b if visitor else np.concatenate([b, a]))
        totals, features = reader.ask(together(asked, reader.reads.rated(kind.other)))
        of_a, of_b = a if visitor else totals[len(b) :], totals[: len(b)]
        sides = of_a["count"], of_b["count"], of_a["sum"], of_b["sum"]
        context = Context(context.step, *sides, features).raised_to(sums)
    return np.asarray(measure.formula(sums, context))


def shrunk(values: Array, overlap: Array, shrinkage: float) -> Array:
    """Discount what rests on few shared ratings."""
    return values * overlap / (overlap + shrinkage) if shrinkage else values


def _adjusted_cosine_of_items(reader: Reader, item: int, partners: Array) -> Array:
    """The means to subtract are the raters', which the sums know nothing of: read the ratings."""
    own = ratings.current(reader.lists(Kind.ITEM, [item])[0])
    # Adding in order of name makes the last bits independent of the order of arrival.
    names = reader.names(Kind.USER, own["other"].tolist())
    own = own[sorted(range(len(names)), key=names.__getitem__)]
    distinct, repeats = np.unique(partners, return_inverse=True)
    if len(distinct) < len(own):
        partner, records = ratings.current_of_many(reader.lists(Kind.ITEM, distinct.tolist()))
        rater = indexes_in(records["other"], own["other"])
    else:
        rater, records = ratings.current_of_many(reader.lists(Kind.USER, own["other"].tolist()))
        partner = indexes_in(records["other"], distinct)
    shared = np.flatnonzero((rater >= 0) & (partner >= 0))
    shared = shared[np.argsort(rater[shared], kind="stable")]
    rater, partner = rater[shared], partner[shared]

    totals = reader.totals(Kind.USER, own["other"].astype(int))
    count, total = np.maximum(totals["count"].astype(int), 1)[rater], totals["sum"][rater]
    x, y = (
        (count * steps - total) / count for steps in (own["steps"][rater], records["steps"][shared])
    )
    xy, xx, yy = (np.bincount(partner, w, len(distinct)) for w in (x * y, x * x, y * y))
    values: Array = correlation(xy, xx, yy)[repeats]
    return values
