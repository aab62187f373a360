"""The most similar users, or items."""

from typing import NamedTuple

import numpy as np

from streamsim.events.ids import Kind
from streamsim.measures.formulas import Measure
from streamsim.query.ranking import Selection, select
from streamsim.query.scoring import measure_pairs, shrunk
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
    view: View,
    kind: Kind,
    name: bytes,
    selection: Selection,
    measure: Measure,
    min_overlap: int,
    shrinkage: float,
) -> list[Neighbor]:
    view.require(kind)
    reader = view.owner(name)
    id = reader.id(kind, name)
    if id is None:
        return []
    ((partners, sums),) = reader.rows(kind, [id])
    values = measure_pairs(view, reader, kind, np.array([id]), partners, sums, measure)
    if min_overlap > 1:
        values[sums.n < min_overlap] = np.nan
    scores = shrunk(values, sums.n, shrinkage)
    chosen, names = select(view, reader, kind, partners, scores, selection)
    chosen, names = chosen[selection.offset :], names[selection.offset :]
    figures = (column.take(chosen).tolist() for column in (scores, values, sums.n))
    return list(map(Neighbor, map(bytes.decode, names), *figures, view.labels(kind, names)))
