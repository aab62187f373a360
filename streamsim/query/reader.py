"""The one source of a shard's pairs and rows, and of the names and totals that go with them.

Every read also fetches the shard's *stamp*, which changes when anything cached could be wrong:
after an erasure, a rebuild or a drop, and before the first write after Redis has restarted or
failed over. The query is then started again, with empty caches.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from operator import add
from typing import NamedTuple

import numpy as np

from streamsim.events.columns import Array, indexes_in
from streamsim.events.ids import KINDS, Kind
from streamsim.format import pages, wide
from streamsim.format.pages import WHOLE, Route, Row
from streamsim.format.state import Halt
from streamsim.measures.formulas import Context
from streamsim.measures.sums import NO_SUMS, Sums
from streamsim.query import routing
from streamsim.query.cache import Cache, StaleError
from streamsim.query.raters import RaterCache, add_features
from streamsim.store.reads import Cut
from streamsim.store.requests import Request, T, together
from streamsim.store.shard import Shard

_PAIRS_A_ROW = 12  # from this many pairs with one ordinal in common, reading its pages is cheaper
_PAIRS_A_WIDE_ROW = 300  # and from this many, even if the wide features must be added to them
_PAIRS_A_READ = 2000


class _Stored(NamedTuple):
    row: int
    pages: list[tuple[bytes, bytes]]
    wide_list: bytes


class Reader:
    def __init__(self, shard: Shard) -> None:
        self.shard = shard
        self.reads = shard.reads
        self.stamp, found = shard.link.ask(together(self.reads.stamp, self.reads.checkpoint))
        self.damaged = found.state.lost == Halt.DAMAGED
        self._ordinals: list[Cache[bytes, int]] = [Cache() for _ in KINDS]
        self._names: list[Cache[int, bytes]] = [Cache() for _ in KINDS]
        self._routes: list[Cache[int, Route]] = [Cache() for _ in KINDS]
        self._raters = [RaterCache(kind, self.reads) for kind in KINDS]

    def ask(self, request: Request[T]) -> T:
        *replies, stamp = self.shard.link.batch([*request.commands, *self.reads.stamp.commands])
        self._require_stamp(stamp)
        return request.parse(replies)

    def ordinal(self, kind: Kind, name: bytes) -> int | None:
        return self.ordinals(kind, [name])[0]

    def ordinals(self, kind: Kind, names: Sequence[bytes]) -> list[int | None]:
        """With `None` for names that have none."""
        return self._ordinals[kind].through(names, lambda n: self.ask(self.reads.ordinals(kind, n)))

    def known_ordinals(self, kind: Kind, names: Iterable[bytes]) -> Array:
        return np.array(
            [each for each in self.ordinals(kind, list(names)) if each is not None], int
        )

    def names(self, kind: Kind, ordinals: Sequence[int]) -> list[bytes]:
        names = self._names[kind].through(ordinals, lambda o: self.ask(self.reads.names(kind, o)))
        if None in names:
            raise StaleError
        return names

    def issuance(self, kind: Kind) -> tuple[int, int]:
        """How many ordinals have been issued, and how many are free. A new id changes one."""
        state = self.ask(self.reads.checkpoint).state
        return state.issued()[kind], state.free()[kind]

    def lists(self, kind: Kind, ordinals: Sequence[int]) -> list[bytes]:
        """Of ratings, for `format.ratings`."""
        return self.ask(self.reads.lists(kind, ordinals))

    def totals(self, kind: Kind, ordinals: Array) -> Array:
        """Each one's count, sum and sum of squares."""
        return self.ask(self.reads.totals(kind, ordinals))

    def pair(self, kind: Kind, a: bytes, b: bytes) -> Sums | None:
        """Their sums, or `None` if either has no ratings."""
        cached = self._ordinals[kind]
        row, partner = cached.get(a), cached.get(b)
        if row is None or partner is None:
            row, partner = self.ordinals(kind, [a, b])
            if row is None or partner is None:
                return None
        route, request = self._cut(kind, row, partner)
        return self._sums(kind, row, partner, route, self.shard.link.ask(request))

    def pair_in_context(
        self, kind: Kind, a: bytes, b: bytes, step: float
    ) -> tuple[Sums | None, Context]:
        """`pair` and the totals, in one round trip."""
        row, partner = self.ordinals(kind, [a, b])
        if row is None or partner is None:
            return None, Context()
        route, request = self._cut(kind, row, partner)
        totals = (self.reads.count_and_sum(kind, each) for each in (row, partner))
        cut, (count_a, sum_a), (count_b, sum_b), features = self.shard.link.ask(
            together(request, *totals, self.reads.rated(kind.other))
        )
        context = Context(step, count_a, count_b, sum_a, sum_b, features)
        return self._sums(kind, row, partner, route, cut), context

    def pairs(self, kind: Kind, a: Array, b: Array) -> Array:
        """The six sums of each pair as a column, where n is -1 if either has no ratings."""
        table = np.zeros((6, len(a)), np.int64)
        alone = np.ones(len(a), bool)
        rows, counts = np.unique(a, return_counts=True)
        for row in rows[counts >= _PAIRS_A_ROW].tolist():
            at = np.flatnonzero((a == row) & (b != row))
            alone[at] = False
            table[:, at] = self.part_of_row(kind, row, b[at])
        if len(apart := np.flatnonzero(~alone & (table[0] == 0))):
            counts = self.totals(kind, np.concatenate([a[apart], b[apart]]))["count"]
            table[0, apart] -= (counts.reshape(2, -1) == 0).any(axis=0)
        table[:, alone] = self._one_by_one(kind, a[alone], b[alone])
        return table

    def part_of_row(self, kind: Kind, row: int, partners: Array) -> Array:
        """The six sums with each of these partners as a column. Its own is not to be used."""
        stored = self._stored_rows(kind, [row], only=partners)
        if stored[0].wide_list and len(partners) < _PAIRS_A_WIDE_ROW:
            table = self._one_by_one(kind, np.full(len(partners), row), partners)
            table[0] = table[0].clip(0)
            return table
        ((known, sums),) = self._decoded(kind, stored)
        cells, table = indexes_in(partners, known), np.zeros((6, len(partners)), np.int64)
        table[:, cells >= 0] = sums.take(cells[cells >= 0])
        return table

    def rows(self, kind: Kind, rows: Sequence[int]) -> Iterator[Row]:
        """They are decoded one at a time."""
        return self._decoded(kind, self._stored_rows(kind, rows, only=None))

    def visitors_row(self, kind: Kind, features: Array, steps: Array) -> Row:
        """The row that these ratings would have if they were stored."""
        raters = self._raters[kind.other].get(features.tolist(), self.ask)
        rated = zip(steps.tolist(), map(raters.__getitem__, features.tolist()), strict=True)
        return add_features(pages.row_sums([]), rated, None)

    def _require_stamp(self, stamp: bytes | None) -> None:
        if stamp != self.stamp:
            raise StaleError

    def _stored_rows(self, kind: Kind, rows: Sequence[int], only: Array | None) -> list[_Stored]:
        """With all their pages, or at least those for the partners in `only`."""
        while True:
            routes = {row: self._routes[kind].get(row, WHOLE) for row in rows}
            ends = {
                (row, lo): hi
                for row, route in routes.items()
                for lo, hi in routing.ranges_with(route, only)
            }
            request = self.reads.rows(kind, rows, list(ends))
            stamp, stored_pages, wide_lists = self.shard.link.ask(request)
            self._require_stamp(stamp)
            found, missed = defaultdict(list), {}
            for ((row, _), hi), page in zip(ends.items(), stored_pages, strict=True):
                found[row].append(page)
                if routing.missed_page(routes[row], hi, page[0]):
                    missed[row] = routes[row]
            if not missed:
                return list(map(_Stored, rows, map(found.__getitem__, rows), wide_lists))
            self._reroute(kind, missed)

    def _decoded(self, kind: Kind, stored: list[_Stored]) -> Iterator[Row]:
        outside = {each.row: wide.outside_row(each.wide_list) for each in stored if each.wide_list}
        features = set().union(*(features.tolist() for features, _ in outside.values()))
        raters = self._raters[kind.other].get(list(features), self.ask)
        for ordinal, own_pages, _ in stored:
            row = pages.row_sums(own_pages)
            if ordinal in outside:
                own, steps = (column.tolist() for column in outside[ordinal])
                rated = zip(steps, map(raters.__getitem__, own), strict=True)
                row = add_features(row, rated, ordinal)
            yield row

    def _one_by_one(self, kind: Kind, a: Array, b: Array) -> Array:
        """As `pairs`."""
        table = np.empty((6, len(a)), np.int64)
        for start in range(0, len(a), _PAIRS_A_READ):
            at = slice(start, start + _PAIRS_A_READ)
            found = self._each_pair(kind, list(zip(a[at].tolist(), b[at].tolist(), strict=True)))
            table[:, at] = np.array([sums or NO_SUMS._replace(n=-1) for sums in found]).T
        return table

    def _each_pair(self, kind: Kind, pairs: Sequence[tuple[int, int]]) -> list[Sums | None]:
        routes, requests = zip(*(self._cut(kind, *pair) for pair in pairs), strict=True)
        cuts = zip(pairs, routes, self.shard.link.ask(together(*requests)), strict=True)
        return [self._sums(kind, *pair, route, cut) for pair, route, cut in cuts]

    def _cut(self, kind: Kind, row: int, partner: int) -> tuple[Route, Request[Cut]]:
        route = self._routes[kind].get(row, WHOLE)
        return route, self.reads.cut(kind, routing.place_of(row, route, partner), partner)

    def _sums(self, kind: Kind, row: int, partner: int, route: Route, cut: Cut) -> Sums | None:
        self._require_stamp(cut.stamp)
        sums, wide_sums = cut.sums, cut.wide_sums
        if not sums.n and routing.missed_partner(route, cut):
            self._reroute(kind, {row: route})
            return self._each_pair(kind, [(row, partner)])[0]
        if wide_sums and row != partner:
            sums = Sums(*map(add, sums, wide_sums)) if sums.n else wide_sums
        if sums.n:
            return sums
        if not cut.each_has_ratings:
            return None
        if row == partner:
            n, _, x, xx = self.totals(kind, np.array([row]))[0].item()
            return Sums.with_itself(n, x, xx) if n else None
        if cut.has_entries and not self.totals(kind, np.array([row, partner]))["count"].all():
            return None  # the entries cancel out because one has lost its last rating
        return sums

    def _reroute(self, kind: Kind, missed: dict[int, Route]) -> None:
        """Learn the routes of rows whose pages were not where these ones said."""
        routes = self.ask(self.reads.routes(kind, list(missed)))
        if self._routes[kind].learn(missed, routes) == missed:
            raise StaleError  # the row was removed and has come back, or a page is missing
