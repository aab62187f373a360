"""The most similar users, or items."""

from itertools import repeat
from typing import NamedTuple

import numpy as np

from streamsim.events.ids import Kind
from streamsim.measures.formulas import g_as_similarity, signed_g
from streamsim.query.ranking import Filter, Selection
from streamsim.query.scoring import Comparison, measure_pairs, shrunk
from streamsim.query.view import View
from streamsim.store.requests import together

SHRINKAGE = 25.0
"""Two shared ratings always correlate at ±1, so by default a value counts for half at this many."""

_NEARLY_ALL = 0.9
_SETTLED_RATINGS = 10_000


class Neighbor(NamedTuple):
    id: str
    score: float
    """value × overlap / (overlap + shrinkage), or for `loglikelihood` G. It is ranked by this."""
    value: float
    overlap: int
    label: str | None
    metric: str


def neighbors(
    view: View, kind: Kind, name: bytes, metric: str, asked: Comparison, selection: Selection
) -> list[Neighbor]:
    view.require(kind)
    reader, measure = view.reader_of(name), asked.measure
    ordinal = reader.ordinal(kind, name)
    if ordinal is None:
        return []
    ((partners, sums),) = reader.rows(kind, [ordinal])
    pairs = view, reader, kind, np.array([ordinal]), partners, sums
    if measure.ranks_by_g:
        scores = measure_pairs(*pairs, measure._replace(formula=signed_g))
        values = g_as_similarity(scores)
    else:
        values = measure_pairs(*pairs, measure)
        scores = shrunk(values, sums.n, asked.shrinkage)
    if asked.min_overlap > 1:
        scores = np.where(sums.n < asked.min_overlap, np.nan, scores)
    chosen, names = Filter(view, reader, kind, selection).best(partners, scores, selection.end)
    chosen, names = chosen[selection.offset :], names[selection.offset :]
    figures = (column.take(chosen).tolist() for column in (scores, values, sums.n))
    labels = view.labels(kind, names)
    return list(map(Neighbor, map(bytes.decode, names), *figures, labels, repeat(metric)))


def usual_metric(view: View) -> str:
    """Pearson needs ratings that vary, and are opinions."""

    def work_out() -> tuple[bool, float]:
        reader = view.readers[0]
        asked = together(reader.reads.lowest_ratings, reader.reads.count_and_total)
        counts, (ratings, _) = reader.ask(asked)
        alike = max(counts.values(), default=0) > _NEARLY_ALL * ratings
        return alike, 1.0 if ratings > _SETTLED_RATINGS else 0.0

    return "binary_cosine" if view.settings.adds or view.kept.get("alike", work_out) else "pearson"
