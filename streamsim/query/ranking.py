"""Choosing the best of many, in a way that never depends on the order of arrival."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from streamsim.events.ids import Kind
from streamsim.options import Ids, to_names, whole
from streamsim.query.reader import ShardReader, StaleError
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
    # Negated, because NaN sorts last.
    cut = np.partition(-scores, k - 1)[k - 1] if 0 < k < len(scores) else np.nan
    return (scores >= (-np.inf if np.isnan(cut) else -cut)).nonzero()[0][: None if k else 0]


def select(
    view: View, reader: ShardReader, kind: Kind, ids: Array, scores: Array, selection: Selection
) -> tuple[Array, list[bytes]]:
    """`best`, up to the selection's end, of those that it allows and that are not hidden."""
    chosen, names = best(
        reader, kind, ids, _allowed(view, reader, kind, ids, scores, selection), selection.end
    )
    if not view.hidden(kind).isdisjoint(names):
        raise StaleError  # it was hidden before it had a dense id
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
        scores = np.where(
            positions(ids, reader.known_ids(kind, selection.among)) < 0, np.nan, scores
        )
    return scores
