"""Choosing the best of many, in a way that never depends on the order of arrival."""

import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from streamsim.events.ids import Kind
from streamsim.events.options import Ids, to_names, whole
from streamsim.query.reader import ShardReader
from streamsim.query.scoring import Array, positions
from streamsim.query.view import View


class Selection(NamedTuple):
    """Which part of a ranking the caller wants, and what may be in it."""

    k: int
    offset: int = 0
    exclude: Collection[bytes] = ()
    among: Collection[bytes] | None = None

    @classmethod
    def of(cls, k: int, offset: int, exclude: Ids, among: Ids) -> "Selection":
        return cls(whole("k", k), whole("offset", offset), to_names(exclude) or (), to_names(among))

    @property
    def end(self) -> int:
        return self.offset + self.k


def best(
    reader: ShardReader, kind: Kind, ids: Array, scores: Array, k: int
) -> tuple[Array, list[bytes]]:
    """The indexes and names of the k highest scores, with ties by name. NaN is left out."""
    chosen = at_least_kth(scores, k)
    names = reader.names(kind, ids.take(chosen).tolist())
    ranked = sorted(zip((-scores.take(chosen)).tolist(), names, chosen.tolist(), strict=True))[:k]
    return np.array([at for _, _, at in ranked], int), [name for _, name, _ in ranked]


def at_least_kth(scores: Array, k: int) -> Array:
    """The indexes of the k highest scores, and of any that tie with the last of them."""
    if not k:
        return np.empty(0, np.intp)
    cut = math.nan
    if k < len(scores):
        negated = -scores  # because NaN sorts last
        negated.partition(k - 1)
        cut = -negated.item(k - 1)
    return (scores >= (-math.inf if math.isnan(cut) else cut)).nonzero()[0]


def select(
    view: View, reader: ShardReader, kind: Kind, ids: Array, scores: Array, selection: Selection
) -> tuple[Array, list[bytes]]:
    """`best`, up to the selection's end, of those that it allows and that are not hidden."""
    allowed = _allowed(view, reader, kind, ids, scores, selection)
    chosen, names = best(reader, kind, ids, allowed, selection.end)
    view.check_shown(kind, names)
    return chosen, names


def _allowed(
    view: View, reader: ShardReader, kind: Kind, ids: Array, scores: Array, selection: Selection
) -> Array:
    """The scores, with NaN for the ids that must not be shown."""
    barred = view.hidden_ids(reader, kind)
    if selection.exclude:
        barred = np.concatenate([barred, reader.known_ids(kind, selection.exclude)])
    if len(barred):
        scores = np.where(positions(ids, barred) < 0, scores, np.nan)
    if selection.among is not None:
        among = reader.known_ids(kind, selection.among)
        scores = np.where(positions(ids, among) < 0, np.nan, scores)
    return scores
