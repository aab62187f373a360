"""Choosing the best of many, in a way that never depends on the order of arrival."""

import math
from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np

from streamsim.events.columns import Array, indexes_in
from streamsim.events.ids import Kind
from streamsim.events.options import Ids, to_names, whole
from streamsim.query.cache import StaleError
from streamsim.query.reader import Reader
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
    reader: Reader, kind: Kind, ordinals: Array, scores: Array, k: int
) -> tuple[Array, list[bytes]]:
    """The indexes and names of the k highest scores, with ties by name. NaN is left out."""
    chosen = at_least_kth(scores, k)
    names = reader.names(kind, ordinals.take(chosen).tolist())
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


class Filter:
    """What may be in a ranking: nothing hidden, excluded or outside `among`."""

    def __init__(self, view: View, kind: Kind, selection: Selection) -> None:
        self._view, self._kind, self.selection = view, kind, selection
        self.hidden = view.hidden(kind)
        self._among: dict[Reader, Array] = {}

    def barred(self, own: Iterable[bytes]) -> list[bytes]:
        """The names that must not be shown to someone who has these already."""
        return [*self.selection.exclude, *own, *self.hidden]

    def offered(self, reader: Reader, ordinals: Array) -> Array | None:
        """Which are among those that the caller chooses from, or `None` if all are."""
        if self.selection.among is None:
            return None
        if reader not in self._among:
            self._among[reader] = reader.known_ordinals(self._kind, self.selection.among)
        return indexes_in(ordinals, self._among[reader]) >= 0

    def without_hidden(
        self, reader: Reader, ordinals: Array, scores: Array, instead: float
    ) -> Array:
        """Pass the names that are then chosen to `check_shown`."""
        hidden = self._view.hidden_ordinals(reader, self._kind)
        return (
            np.where(indexes_in(ordinals, hidden) < 0, scores, instead) if len(hidden) else scores
        )

    def check_shown(self, names: list[bytes]) -> None:
        """The cached ordinals miss a name that was hidden before it had one."""
        if not self.hidden.isdisjoint(names):
            raise StaleError

    def best(self, reader: Reader, ordinals: Array, scores: Array) -> tuple[Array, list[bytes]]:
        """`best` of those that may be shown, up to the selection's end."""
        scores = self.without_hidden(reader, ordinals, scores, np.nan)
        if self.selection.exclude:
            excluded = reader.known_ordinals(self._kind, self.selection.exclude)
            scores = np.where(indexes_in(ordinals, excluded) < 0, scores, np.nan)
        if (offered := self.offered(reader, ordinals)) is not None:
            scores = np.where(offered, scores, np.nan)
        chosen, names = best(reader, self._kind, ordinals, scores, self.selection.end)
        self.check_shown(names)
        return chosen, names

    def popular(self, own: Iterable[bytes]) -> list[bytes]:
        """The most rated items that may be shown, with ties in order of name. At least `end`."""
        reader, among, barred = self._view.readers[0], self.selection.among, set(self.barred(own))
        if among is None:
            names = reader.ask(reader.reads.most_popular(self.selection.end + len(barred)))
        else:
            among = list(set(among))
            counts = reader.ask(reader.reads.popularity(among)) if among else []
            names = [
                name
                for _, name in sorted(
                    (-n, name) for n, name in zip(counts, among, strict=True) if n
                )
            ]
        return [name for name in names if name not in barred]
