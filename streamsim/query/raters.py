"""Working out a row from the lists of the features in it. That is how wide ones are added."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from streamsim.events.columns import Array
from streamsim.events.ids import Kind
from streamsim.events.table import REMOVED
from streamsim.format import ratings
from streamsim.format.pages import Row
from streamsim.format.ratings import RECORD
from streamsim.measures.sums import Sums
from streamsim.store.reads import Reads
from streamsim.store.requests import Request, together

_KEPT_RATINGS = 32_000_000  # of 8 bytes each
_LISTS_A_READ = 256


class Raters(NamedTuple):
    """The ratings of one feature, in order of entity."""

    entities: Array
    steps: Array
    edition: bytes | None
    read_bytes: int
    """How much of its list these are from."""

    def extended(self, more: bytes, edition: bytes | None) -> "Raters":
        records = np.frombuffer(more, RECORD)
        entities = np.concatenate([self.entities, records["other"]])
        steps = np.concatenate([self.steps, records["steps"]])
        kept = ratings.last_of_each(entities)
        kept = kept[steps.take(kept) != REMOVED]
        return Raters(entities.take(kept), steps.take(kept), edition, self.read_bytes + len(more))


_UNREAD = Raters(np.empty(0, np.uint32), np.empty(0, np.int32), None, 0)


class RaterCache:
    """It keeps those of wide features, and fetches only what has been appended since.

    It starts afresh when it is full. Other threads may use it at the same time.
    """

    def __init__(self, kind: Kind, reads: Reads) -> None:
        self._kind, self._reads = kind, reads
        self._kept: dict[int, Raters] = {}
        self._ratings = 0

    def get(self, features: list[int], ask: Callable[[Request[Any]], Any]) -> dict[int, Raters]:
        found: dict[int, Raters] = {}
        for at in range(0, len(features), _LISTS_A_READ):
            some = features[at : at + _LISTS_A_READ]
            known = {each: self._kept.get(each, _UNREAD) for each in some}
            found |= self._update(known, ask)
            if rewritten := known.keys() - found.keys():
                found |= self._update(dict.fromkeys(rewritten, _UNREAD), ask)
        return found

    def _update(
        self, known: dict[int, Raters], ask: Callable[[Request[Any]], Any]
    ) -> dict[int, Raters]:
        """Those are left out whose lists have been rewritten since they were read."""
        editions = self._reads.editions(self._kind, list(known))
        starts = {feature: raters.read_bytes for feature, raters in known.items()}
        replies = ask(together(editions, self._reads.list_ends(self._kind, starts), editions))
        found = {}
        for (feature, raters), before, more, after in zip(known.items(), *replies, strict=True):
            if raters is _UNREAD or raters.edition == after:
                found[feature] = raters.extended(more, before) if more else raters
                if more and before:
                    self._keep(feature, found[feature], len(more) // RECORD.itemsize)
        return found

    def _keep(self, feature: int, raters: Raters, added: int) -> None:
        if self._ratings > _KEPT_RATINGS:
            self._kept, self._ratings, added = {}, 0, len(raters.steps)
        self._kept[feature] = raters
        self._ratings += added


def add_features(row: Row, rated: Iterable[tuple[int, Raters]], itself: int | None) -> Row:
    """A row with more features, each given as the entity's own rating and all that it has."""
    alike = defaultdict(list)
    for x, raters in rated:
        if len(raters.entities):
            alike[x].append(raters)
    lists = [raters.entities for some in alike.values() for raters in some]
    width = 1 + int(max([row.partners.max(initial=0), *(each[-1] for each in lists)]))

    # The table has a column for each ordinal or, if few of those are partners, for each of them.
    ordinals = columns = None
    if 4 * (len(row.partners) + sum(map(len, lists))) < width:
        ordinals = np.unique(np.concatenate([row.partners, *lists]))
        columns = np.empty(width, np.intp)
        columns[ordinals], width = np.arange(len(ordinals)), len(ordinals)
    table = np.zeros((6, width), np.int64)
    table[:, row.partners if columns is None else columns[row.partners]] = row.sums
    for x, some in alike.items():
        partners = np.concatenate([each.entities for each in some], dtype=np.intp)
        y = np.concatenate([each.steps for each in some], dtype=np.int64)
        _add(table, partners if columns is None else columns[partners], x, y)

    ordinals = np.arange(width) if ordinals is None else ordinals
    (kept,) = ((table[0] > 0) & (ordinals != itself)).nonzero()
    return Row(ordinals.take(kept), Sums(*table.take(kept, axis=1)))


def _add(table: Array, columns: Array, x: int, y: Array) -> None:
    if len(columns) < table.shape[1]:
        for sums, terms in zip(table, Sums(1, x, y, x * x, y * y, x * y), strict=True):
            np.add.at(sums, columns, terms)
        return
    # With this many, it pays to add up only what does not follow from x.
    n, total, squares = np.zeros((3, table.shape[1]), np.int64)
    np.add.at(n, columns, 1)
    np.add.at(total, columns, y)
    np.add.at(squares, columns, y * y)
    more = Sums(n, x * n, total, x * x * n, squares, x * total)
    for sums, terms in zip(table, more, strict=True):
        sums += terms
