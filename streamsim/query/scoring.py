"""Applying a measure to many pairs, reading whatever it needs besides their sums."""

from functools import partial
from typing import NamedTuple

import numpy as np

from streamsim.events.columns import Array, indexes_in
from streamsim.events.ids import Kind
from streamsim.events.options import number, whole
from streamsim.format import ratings
from streamsim.measures.formulas import Context, Measure, measure_named
from streamsim.measures.ranks import centred_ranks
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


def measure_pairs(
    view: View, reader: Reader, kind: Kind, a: Array, b: Array, sums: Sums, measure: Measure
) -> Array:
    """The values for pairs of ordinals that share a rating.

    `a` may be one for them all or, for a visitor who has none, one record of totals.
    """
    if measure.reads_ratings(kind):
        from_ratings = _spearman if measure.on_ranks else _adjusted_cosine
        a = np.broadcast_to(a, b.shape)
        values = np.empty(len(b))
        for own in np.unique(a).tolist():
            distinct, repeats = np.unique(b[a == own], return_inverse=True)
            shared = _shared(reader, kind, own, distinct)
            x, y = from_ratings(reader, shared)
            total = partial(np.bincount, shared.partner, minlength=len(distinct))
            values[a == own] = correlation(total(x * y), total(x * x), total(y * y))[repeats]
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


class _Shared(NamedTuple):
    """A column for each rating that one id shares with one of some partners."""

    partner: Array
    feature: Array
    x: Array
    y: Array
    features: Array
    """The ordinals that `feature` indexes."""


def _shared(reader: Reader, kind: Kind, ordinal: int, partners: Array) -> _Shared:
    own = ratings.current(reader.lists(kind, [ordinal])[0])
    # Adding in order of name makes the last bits independent of the order of arrival.
    names = reader.names(kind.other, own["other"].tolist())
    own = own[sorted(range(len(names)), key=names.__getitem__)]
    if len(partners) < len(own):
        partner, records = ratings.current_of_many(reader.lists(kind, partners.tolist()))
        feature = indexes_in(records["other"], own["other"])
    else:
        feature, records = ratings.current_of_many(reader.lists(kind.other, own["other"].tolist()))
        partner = indexes_in(records["other"], partners)
    kept = np.flatnonzero((feature >= 0) & (partner >= 0))
    kept = kept[np.argsort(feature[kept], kind="stable")]
    steps = own["steps"][feature[kept]], records["steps"][kept]
    return _Shared(partner[kept], feature[kept], *steps, own["other"].astype(int))


def _adjusted_cosine(reader: Reader, shared: _Shared) -> tuple[Array, Array]:
    """Two items' ratings, each less the mean of the user who gave it."""
    totals = reader.totals(Kind.USER, shared.features)[shared.feature]
    count = np.maximum(totals["count"].astype(int), 1)
    return (count * shared.x - totals["sum"]) / count, (count * shared.y - totals["sum"]) / count


def _spearman(_: Reader, shared: _Shared) -> tuple[Array, Array]:
    return centred_ranks(shared.partner, shared.x), centred_ranks(shared.partner, shared.y)
