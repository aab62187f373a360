"""Reading one shard, with a bounded cache of its ids and page routes.

Every read also fetches the shard's *stamp*, which changes when anything cached could be wrong:
after an erasure, a rebuild or a drop, and before the first write after Redis has restarted or
failed over. The query is then started again, with empty caches.
"""

import struct
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamsim.events.ids import Kind
from streamsim.format import pages, ratings
from streamsim.format.pages import NO_LIMIT, PAIR, Route, Row
from streamsim.format.ratings import TOTALS
from streamsim.measures.formulas import Context
from streamsim.measures.sums import Sums
from streamsim.store.link import Command
from streamsim.store.shard import Halt, Shard

CACHED = 250_000
_MEMOS = 2000
_DENSE_IDS = 16
_WHOLE = (0,)
_pack_ids = struct.Struct("<II").pack


class StaleError(Exception):
    """The shard has changed in a way that voids what was cached."""


class ShardReader:
    def __init__(self, shard: Shard) -> None:
        self.shard = shard
        self.keys = shard.keys
        stamp, halt = shard.link.batch(
            [("GET", self.keys.stamp), ("HGET", self.keys.state, "lost")]
        )
        self.stamp: bytes | None = stamp
        self.damaged = int(halt or 0) == Halt.DAMAGED
        self._ids: tuple[dict[bytes, int], ...] = ({}, {})
        self._names: tuple[dict[int, bytes], ...] = ({}, {})
        self._routes: tuple[dict[int, Route], ...] = ({}, {})
        self._memo: tuple[bytes | None, dict[Any, Any]] = None, {}

    def read(self, *commands: Command) -> list[Any]:
        *replies, stamp = self.shard.link.batch([*commands, ("GET", self.keys.stamp)])
        if stamp != self.stamp:
            raise StaleError
        return replies

    def memo(self) -> dict[Any, Any]:
        """A place for results that hold only until a worker next writes to the shard."""
        (serial,) = self.read(("HGET", self.keys.state, "serial"))
        written, memo = self._memo
        if serial != written or len(memo) > _MEMOS:
            self._memo = serial, (memo := {})
        return memo

    def id(self, kind: Kind, name: bytes) -> int | None:
        return self.ids(kind, [name])[0]

    def ids(self, kind: Kind, names: Sequence[bytes]) -> list[int | None]:
        """The dense ids, with `None` for names that have none."""
        return self._through(self._ids[kind], self.keys.ids[kind], names, int)

    def known_ids(self, kind: Kind, names: Iterable[bytes]) -> NDArray[Any]:
        return np.array([id for id in self.ids(kind, list(names)) if id is not None], int)

    def names(self, kind: Kind, ids: Sequence[int]) -> list[bytes]:
        names = self._through(self._names[kind], self.keys.names[kind], ids, bytes)
        if None in names:
            raise StaleError
        return names

    def pair(self, kind: Kind, a: bytes, b: bytes) -> Sums | None:
        """The sums of two ids, or `None` if either has no ratings."""
        cached = self._ids[kind]
        row, partner = cached.get(a), cached.get(b)
        if row is None or partner is None:
            row, partner = self.ids(kind, [a, b])
            if row is None or partner is None:
                return None
        route, command = self._ask_pair(kind, row, partner)
        return self._pair_answer(kind, row, partner, route, self.shard.link.call(*command))

    def pair_in_context(
        self, kind: Kind, a: bytes, b: bytes, step: float
    ) -> tuple[Sums | None, Context]:
        """`pair` and the totals, in one round trip."""
        row, partner = self.ids(kind, [a, b])
        if row is None or partner is None:
            return None, Context()
        route, command = self._ask_pair(kind, row, partner)
        totals = (self._ask_totals(kind, id, id + 1) for id in (row, partner))
        reply, *sides, features = self.shard.link.batch(
            [command, *totals, self._ask_features(kind)]
        )
        (count_a, sum_a), (count_b, sum_b) = map(ratings.count_and_sum, sides)
        context = Context(step, count_a, count_b, sum_a, sum_b, int(features or 0))
        return self._pair_answer(kind, row, partner, route, reply), context

    def many_pairs(self, kind: Kind, ids: Sequence[tuple[int, int]]) -> list[Sums | None]:
        asked = [self._ask_pair(kind, *pair) for pair in ids]
        replies = self.shard.link.batch([command for _, command in asked])
        return [
            self._pair_answer(kind, *pair, route, reply)
            for pair, (route, _), reply in zip(ids, asked, replies, strict=True)
        ]

    def rows(
        self, kind: Kind, rows: Sequence[int], only: NDArray[Any] | None = None
    ) -> Iterator[Row]:
        """Whole rows, or at least their pages for the partners in `only`. Decoded one at a time."""
        while True:
            routes = [self._routes[kind].get(row, _WHOLE) for row in rows]
            wanted = [_ranges(route, only) for route in routes]
            base, tail = self.keys.base[kind], self.keys.tail[kind]
            places = [(row, lo) for row, some in zip(rows, wanted, strict=True) for lo, _ in some]
            values = iter(self._strings(key % place for place in places for key in (base, tail)))
            found = [[(next(values), next(values)) for _ in ranges] for ranges in wanted]
            misrouted = {
                row: route
                for row, route, ranges, some in zip(rows, routes, wanted, found, strict=True)
                for (_, hi), (base, _) in zip(ranges, some, strict=True)
                if (pages.upper_bound(base) != hi if base else route != _WHOLE)
            }
            if not misrouted:
                return (pages.row_sums([page for page in some if page[0]]) for some in found)
            self._reroute(kind, misrouted)

    def lists(self, kind: Kind, ids: Sequence[int]) -> list[bytes]:
        """The stored lists of ratings, for `ratings.current`."""
        stored = self._strings(map(self.keys.ratings[kind].__mod__, ids))
        return [value or b"" for value in stored]

    def totals(self, kind: Kind, ids: NDArray[Any]) -> NDArray[np.void]:
        """Each id's count, sum and sum of squares."""
        return self._totals(kind, ids)[0]

    def totals_and_features(self, kind: Kind, ids: NDArray[Any]) -> tuple[NDArray[np.void], int]:
        """The same, and how many of the other kind have a rating."""
        totals, (features,) = self._totals(kind, ids, self._ask_features(kind))
        return totals, int(features or 0)

    def _totals(
        self, kind: Kind, ids: NDArray[Any], *also: Command
    ) -> tuple[NDArray[np.void], list[Any]]:
        end = int(ids.max(initial=0)) + 1
        if end <= _DENSE_IDS * (len(ids) + 1):  # the gaps between them are not worth finding
            spans, at = [(0, end)], ids
        else:
            spans = ratings.spans(np.sort(ids))
            los, his = np.array(spans).T
            at = ids + ((his - los).cumsum() - his).take(his.searchsorted(ids, "right"))
        replies = self.read(*(self._ask_totals(kind, lo, hi) for lo, hi in spans), *also)
        # Ids are issued before their totals are written, so the string may end early.
        stored = b"".join(
            reply.ljust((hi - lo) * TOTALS.itemsize, b"\0")
            for (lo, hi), reply in zip(spans, replies, strict=False)
        )
        return np.frombuffer(stored, TOTALS).take(at), replies[len(spans) :]

    def _ask_totals(self, kind: Kind, lo: int, hi: int) -> Command:
        return "GETRANGE", self.keys.totals[kind], lo * TOTALS.itemsize, hi * TOTALS.itemsize - 1

    def _ask_features(self, kind: Kind) -> Command:
        return "HGET", self.keys.state, kind.other.plural

    def _strings(self, keys: Iterable[bytes]) -> list[Any]:
        values: list[Any] = self.shard.link.call("MGET", *keys, self.keys.stamp)
        if values.pop() != self.stamp:
            raise StaleError
        return values

    def _through(
        self, cache: dict[Any, Any], key: bytes, wanted: Sequence[Any], parse: Any
    ) -> list[Any]:
        values = list(map(cache.get, wanted))
        if None not in values:
            return values
        missing = [each for each, value in zip(wanted, values, strict=True) if value is None]
        (stored,) = self.read(("HMGET", key, *missing))
        found = {each: parse(value) for each, value in zip(missing, stored, strict=True) if value}
        if len(cache) > CACHED:
            cache.clear()
        cache.update(found)
        return list(map(found.get, wanted, values))

    def _ask_pair(self, kind: Kind, row: int, partner: int) -> tuple[Route, Command]:
        keys, route = self.keys, self._routes[kind].get(row, _WHOLE)
        place = row, route[bisect_right(route, partner) - 1]
        page = keys.base[kind] % place, keys.tail[kind] % place
        ids = _pack_ids(partner, row)
        return route, (b"EVALSHA", PAIR.sha, b"4", keys.stamp, *page, keys.totals[kind], ids)

    def _pair_answer(
        self, kind: Kind, row: int, partner: int, route: Route, reply: Any
    ) -> Sums | None:
        stamp, form, cell, entries, known = reply
        if stamp != self.stamp:
            raise StaleError
        if form is None or (not form and route != _WHOLE):
            self._reroute(kind, {row: route})
            return self.many_pairs(kind, [(row, partner)])[0]
        sums = pages.pair_sums(form, cell, entries)
        if sums.n or not known:
            return sums if known else None
        if row == partner:
            n, _, x, xx = self.totals(kind, np.array([row]))[0].item()
            return Sums.with_itself(n, x, xx) if n else None
        if entries:  # they cancel out, so either may have lost its last rating
            return sums if self.totals(kind, np.array([row, partner]))["count"].all() else None
        return sums

    def _reroute(self, kind: Kind, failed: dict[int, Route]) -> None:
        """Learn the routes of rows whose pages were not where these ones said."""
        (stored,) = self.read(("HMGET", self.keys.routes[kind], *failed))
        routes = dict(zip(failed, map(pages.parse_route, stored), strict=True))
        if routes == failed:
            raise StaleError  # the row was removed and has come back, or a page is missing
        if len(self._routes[kind]) > CACHED:
            self._routes[kind].clear()
        self._routes[kind].update(routes)


def _ranges(route: Route, only: NDArray[Any] | None) -> list[tuple[int, int]]:
    """The partner ranges of a row's pages, or of those that these partners are in."""
    ranges = list(zip(route, [*route[1:], NO_LIMIT], strict=True))
    if only is None or len(ranges) == 1:
        return ranges
    return [ranges[at - 1] for at in np.unique(np.searchsorted(route, only, "right"))]
