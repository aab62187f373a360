"""The one source of a shard's pairs and rows, and of the names and totals that go with them.

Every read also fetches the shard's *stamp*, which changes when anything cached could be wrong:
after an erasure, a rebuild or a drop, and before the first write after Redis has restarted or
failed over. The query is then started again, with empty caches.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from streamsim.events.columns import Array, indexes_in
from streamsim.events.ids import KINDS, Kind
from streamsim.format import pages
from streamsim.format.pages import WHOLE, Route, Row
from streamsim.format.state import Halt
from streamsim.measures.formulas import Context
from streamsim.measures.sums import NO_SUMS, Sums
from streamsim.query import routing
from streamsim.query.cache import Cache, StaleError
from streamsim.store.reads import Cut
from streamsim.store.requests import Request, T, together
from streamsim.store.shard import Shard

_MEMOS = 2000
_PAIRS_A_ROW = 12  # from this many pairs with one ordinal in common, reading its pages is cheaper
_PAIRS_A_READ = 2000


class Reader:
    def __init__(self, shard: Shard) -> None:
        self.shard = shard
        self.reads = shard.reads
        self.stamp, found = shard.link.ask(together(self.reads.stamp, self.reads.checkpoint))
        self.damaged = found.state.lost == Halt.DAMAGED
        self._ordinals: list[Cache[bytes, int]] = [Cache() for _ in KINDS]
        self._names: list[Cache[int, bytes]] = [Cache() for _ in KINDS]
        self._routes: list[Cache[int, Route]] = [Cache() for _ in KINDS]
        self._memo: tuple[bytes | None, dict[Any, Any]] = None, {}

    def ask(self, request: Request[T]) -> T:
        *replies, stamp = self.shard.link.batch([*request.commands, *self.reads.stamp.commands])
        if stamp != self.stamp:
            raise StaleError
        return request.parse(replies)

    def memo(self) -> dict[Any, Any]:
        """A place for results that hold only until a worker next writes to the shard."""
        serial = self.ask(self.reads.serial)
        written, memo = self._memo
        if serial != written or len(memo) > _MEMOS:
            self._memo = serial, (memo := {})
        return memo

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
        rest = np.flatnonzero(alone)
        for start in range(0, len(rest), _PAIRS_A_READ):
            at = rest[start : start + _PAIRS_A_READ]
            found = self._each_pair(kind, list(zip(a[at].tolist(), b[at].tolist(), strict=True)))
            table[:, at] = np.array([sums or NO_SUMS._replace(n=-1) for sums in found]).T
        return table

    def part_of_row(self, kind: Kind, row: int, partners: Array) -> Array:
        """The six sums with each of these partners as a column."""
        ((stored, sums),) = self.rows(kind, [row], only=partners)
        cells, table = indexes_in(partners, stored), np.zeros((6, len(partners)), np.int64)
        table[:, cells >= 0] = sums.take(cells[cells >= 0])
        return table

    def rows(self, kind: Kind, rows: Sequence[int], only: Array | None = None) -> Iterator[Row]:
        """Whole rows, or at least their pages for the partners in `only`. Decoded one at a time."""
        while True:
            routes = [self._routes[kind].get(row, WHOLE) for row in rows]
            wanted = [routing.ranges_with(route, only) for route in routes]
            places = [(row, lo) for row, some in zip(rows, wanted, strict=True) for lo, _ in some]
            stored = iter(self.ask(self.reads.pages(kind, places)))
            found = [[next(stored) for _ in ranges] for ranges in wanted]
            missed = {
                row: route
                for row, route, ranges, some in zip(rows, routes, wanted, found, strict=True)
                for (_, hi), (base, _) in zip(ranges, some, strict=True)
                if routing.missed_page(route, hi, base)
            }
            if not missed:
                return (pages.row_sums([page for page in some if page[0]]) for some in found)
            self._reroute(kind, missed)

    def _each_pair(self, kind: Kind, pairs: Sequence[tuple[int, int]]) -> list[Sums | None]:
        routes, requests = zip(*(self._cut(kind, *pair) for pair in pairs), strict=True)
        cuts = zip(pairs, routes, self.shard.link.ask(together(*requests)), strict=True)
        return [self._sums(kind, *pair, route, cut) for pair, route, cut in cuts]

    def _cut(self, kind: Kind, row: int, partner: int) -> tuple[Route, Request[Cut]]:
        route = self._routes[kind].get(row, WHOLE)
        return route, self.reads.cut(kind, routing.place_of(row, route, partner), partner)

    def _sums(self, kind: Kind, row: int, partner: int, route: Route, cut: Cut) -> Sums | None:
        if cut.stamp != self.stamp:
            raise StaleError
        if cut.sums.n:
            return cut.sums
        if routing.missed_partner(route, cut):
            self._reroute(kind, {row: route})
            return self._each_pair(kind, [(row, partner)])[0]
        if not cut.each_has_ratings:
            return None
        if row == partner:
            n, _, x, xx = self.totals(kind, np.array([row]))[0].item()
            return Sums.with_itself(n, x, xx) if n else None
        if cut.has_entries and not self.totals(kind, np.array([row, partner]))["count"].all():
            return None  # the entries cancel out because one has lost its last rating
        return cut.sums

    def _reroute(self, kind: Kind, missed: dict[int, Route]) -> None:
        """Learn the routes of rows whose pages were not where these ones said."""
        routes = self.ask(self.reads.routes(kind, list(missed)))
        if self._routes[kind].learn(missed, routes) == missed:
            raise StaleError  # the row was removed and has come back, or a page is missing
