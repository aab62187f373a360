"""Choosing the best of many, in a way that never depends on the order of arrival."""

import math
from collections.abc import Collection
from functools import partial
from typing import NamedTuple

import numpy as np

from streamsim.events.columns import Array, indexes_in
from streamsim.events.ids import Kind
from streamsim.events.options import Ids, to_names, to_tags, whole
from streamsim.query.cache import StaleError
from streamsim.query.reader import Reader
from streamsim.query.view import View


class Selection(NamedTuple):
    """Which part of a ranking the caller wants, and what may be in it."""

    k: int
    offset: int = 0
    exclude: Collection[bytes] = ()
    among: Collection[bytes] | None = None
    tags: Collection[bytes] = ()
    without_tags: Collection[bytes] = ()

    @classmethod
    def of(
        cls, k: int, offset: int, exclude: Ids, among: Ids, tags: Ids, without_tags: Ids
    ) -> "Selection":
        ids = to_names(exclude) or (), to_names(among)
        return cls(
            whole("k", k), whole("offset", offset), *ids, to_tags(tags), to_tags(without_tags)
        )

    @property
    def end(self) -> int:
        return self.offset + self.k


def best(
    reader: Reader, kind: Kind, ordinals: Array, scores: Array, k: int
) -> tuple[Array, list[bytes]]:
    """The indexes and names of the k highest scores, with ties by name. NaN is left out."""
    chosen = at_least_kth(scores, k)
    names = reader.names(kind, ordinals.take(chosen).tolist())
    ranked = sorted(zip((-scores.take(chosen)).tolist(), names, chosen.tolist(), strict=True))[:k]
    return np.array([at for _, _, at in ranked], int), [name for _, name, _ in ranked]


def if_positive(scores: Array) -> Array:
    """The others become NaN, so that `best` leaves them out."""
    return np.where(scores > 0, scores, np.nan)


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


class Filter:
    """What may be in a ranking, by one shard's ordinals."""

    def __init__(self, view: View, reader: Reader, kind: Kind, selection: Selection) -> None:
        self.reader, self.kind = reader, kind
        self._hidden = view.hidden(kind)
        self.hidden = view.hidden_ordinals(reader, kind)
        tagged = partial(view.tagged_ordinals, reader, kind)
        self._barred = [self.hidden, *map(tagged, selection.without_tags)]
        if selection.exclude:
            self._barred.append(reader.known_ordinals(kind, selection.exclude))
        self._required = list(map(tagged, selection.tags))
        if selection.among is not None:
            self._required.append(np.unique(reader.known_ordinals(kind, selection.among)))

    def bar(self, ordinals: Array) -> None:
        self._barred.append(ordinals)

    def candidates(self) -> Array | None:
        """Some that include all that may be shown, or `None` if that could be any."""
        return min(self._required, key=len, default=None)

    def count_barred(self) -> int:
        return sum(map(len, self._barred))

    def best(self, ordinals: Array, scores: Array, k: int) -> tuple[Array, list[bytes]]:
        """`best` of those that may be shown."""
        for barred in filter(len, self._barred):
            scores = np.where(indexes_in(ordinals, barred) < 0, scores, np.nan)
        for required in self._required:
            scores = np.where(indexes_in(ordinals, required) >= 0, scores, np.nan)
        chosen, names = best(self.reader, self.kind, ordinals, scores, k)
        self.check_shown(names)
        return chosen, names

    def check_shown(self, names: list[bytes]) -> None:
        """The hidden ordinals miss a name that got one in a batch which is still being written."""
        if not self._hidden.isdisjoint(names):
            raise StaleError
