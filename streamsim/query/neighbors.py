"""The most similar users, or items."""

from typing import NamedTuple

import numpy as np

from streamsim.events.ids import Kind
from streamsim.query.ranking import Filter, Selection
from streamsim.query.scoring import Comparison, measure_pairs, shrunk
from streamsim.query.view import View

SHRINKAGE = 25.0
"""Two shared ratings always correlate at ±1, so by default a value counts for half at this many."""


class Neighbor(NamedTuple):
    id: str
    score: float
    """value × overlap / (overlap + shrinkage), which it is ranked by."""
    value: float
    overlap: int
    label: str | None


def neighbors(
    view: View, kind: Kind, name: bytes, asked: Comparison, selection: Selection
) -> list[Neighbor]:
    view.require(kind)
    reader = view.reader_of(name)
    ordinal = reader.ordinal(kind, name)
    if ordinal is None:
        return []
    ((partners, sums),) = reader.rows(kind, [ordinal])
    values = measure_pairs(view, reader, kind, np.array([ordinal]), partners, sums, asked.measure)
    if asked.min_overlap > 1:
        values[sums.n < asked.min_overlap] = np.nan
    scores = shrunk(values, sums.n, asked.shrinkage)
    chosen, names = Filter(view, kind, selection).best(reader, partners, scores)
    chosen, names = chosen[selection.offset :], names[selection.offset :]
    figures = (column.take(chosen).tolist() for column in (scores, values, sums.n))
    return list(map(Neighbor, map(bytes.decode, names), *figures, view.labels(kind, names)))
