"""Everything that is read from a shard."""

import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from streamsim.events.columns import Array
from streamsim.events.ids import Kind
from streamsim.format import pages, ratings, wide
from streamsim.format.keys import ShardKeys
from streamsim.format.pages import Route
from streamsim.format.ratings import TOTALS
from streamsim.format.state import Checkpoint
from streamsim.measures.sums import Sums
from streamsim.store.requests import Request, fields, pairs, single
from streamsim.store.scripts import Script

_PAIR = Script("pair", TOTALS=TOTALS.itemsize, **pages.FOR_LUA)
_PAGE_STARTS = Script("page_starts", LAST_BYTE=199)
_SHORTER = Script("shorter")
_CLOSE_ORDINALS = 16
_LOWEST_RATINGS = 20
_pack_ordinals = struct.Struct("<II").pack

Place = tuple[int, int]
"""A page's row, and its first partner."""


class Cut(NamedTuple):
    """What `pair.lua` cuts out of one page about one partner."""

    stamp: bytes | None
    """The shard's, which this read brings with it."""
    page_exists: bool
    page_covers: bool
    """It does not end before the partner."""
    sums: Sums
    has_entries: bool
    each_has_ratings: bool
    """It is taken to be so if there is a cell or an entry."""
    wide_sums: Sums | None
    """What the page leaves out, if both have rated wide features."""


class RowStrings(NamedTuple):
    """Of some rows, as they were at one moment."""

    stamp: bytes | None
    pages: list[tuple[bytes, bytes]]
    """Each one's base and tail."""
    wide_lists: list[bytes]


class Reads:
    def __init__(self, keys: ShardKeys) -> None:
        self._keys = keys
        self.stamp: Request[bytes | None] = single(("GET", keys.stamp))
        self.checkpoint = single(("HGETALL", keys.state), lambda r: Checkpoint.parse(pairs(r)))
        self.serial: Request[bytes | None] = single(("HGET", keys.state, "serial"))
        self.is_held = single(("EXISTS", keys.lease), bool)
        self.journal = single(("LRANGE", keys.journal, 0, -1), b"".join)
        self.marks = single(("HGETALL", keys.erased), pairs)
        ends = [("ZRANGE", keys.histogram, at, at) for at in (0, -1)]
        self.rating_range = Request(
            ends, lambda r: (int(r[0][0]), int(r[1][0])) if all(r) else None
        )
        """The lowest and highest rating that there is, in steps."""
        self.histogram = single(
            ("ZRANGE", keys.histogram, 0, -1, "WITHSCORES"),
            lambda reply: ratings.parse_histogram(pairs(reply)),
        )
        self.lowest_ratings = single(
            ("ZRANGE", keys.histogram, 0, _LOWEST_RATINGS - 1, "WITHSCORES"),
            lambda reply: ratings.parse_histogram(pairs(reply)),
        )
        """The start of the histogram."""
        self.count_and_total = single(
            ("HMGET", keys.state, "ratings", "rating_sum"), lambda r: [int(n or 0) for n in r]
        )
        self.all_popularity = single(
            ("ZRANGE", keys.popular, 0, -1, "WITHSCORES"),
            lambda reply: {name: -float(score) for name, score in pairs(reply).items()},
        )

    def ordinals(self, kind: Kind, names: Sequence[bytes]) -> Request[list[int | None]]:
        return fields(self._keys.ordinals[kind], names, lambda found: found and int(found))

    def names(self, kind: Kind, ordinals: Sequence[int]) -> Request[list[bytes | None]]:
        return fields(self._keys.names[kind], ordinals)

    def named(self, kind: Kind) -> Request[int]:
        """How many names lead to an ordinal."""
        return single(("HLEN", self._keys.ordinals[kind]))

    def erased(self, marks: Sequence[bytes]) -> Request[list[bytes | None]]:
        return fields(self._keys.erased, marks)

    def rated(self, kind: Kind) -> Request[int]:
        """How many have a rating."""
        return single(("HGET", self._keys.state, kind.plural), lambda count: int(count or 0))

    def most_popular(self, count: int) -> Request[list[bytes]]:
        """Items, with ties in order of name."""
        return single(("ZRANGE", self._keys.popular, 0, count - 1))

    def lists(self, kind: Kind, ordinals: Sequence[int]) -> Request[list[bytes]]:
        """Of ratings, for `format.ratings`."""
        return _strings(list(map(self._keys.ratings[kind].__mod__, ordinals)))

    def amounts(self, kind: Kind, ordinals: Sequence[int]) -> Request[list[bytes]]:
        """For `format.amounts`."""
        return _strings(list(map(self._keys.amounts[kind].__mod__, ordinals)))

    def due(self, cutoff_ms: int) -> Request[Array]:
        """The features that may have something older than a cutoff, in order."""
        command = "ZRANGEBYSCORE", self._keys.timeline, "-inf", f"({cutoff_ms}"
        return single(command, lambda found: np.array(sorted(map(int, found)), int))

    def free(self, kind: Kind, count: int) -> Request[list[int]]:
        """The ordinals that wait to be issued again. The last is the next."""
        command = "GET", self._keys.free[kind]
        return single(command, lambda stack: np.frombuffer(stack or b"", "<u4")[:count].tolist())

    def receipts(self, day: int, digests: Sequence[str]) -> Request[list[bytes | None]]:
        return fields(self._keys.receipts % day, digests)

    def list_ends(self, kind: Kind, starts: dict[int, int]) -> Request[list[bytes]]:
        """What the lists of some ordinals have from an offset on."""
        key = self._keys.ratings[kind]
        return Request([("GETRANGE", key % each, at, -1) for each, at in starts.items()], list)

    def wide(self, kind: Kind) -> Request[Array]:
        """The ordinals of the wide features."""
        command = "HGETALL", self._keys.wide[kind]
        return single(command, lambda flat: np.array(list(map(int, flat[::2])), int))

    def editions(self, kind: Kind, features: Sequence[int]) -> Request[list[bytes | None]]:
        """While a wide feature's *edition* stays the same, its list is only appended to."""
        return fields(self._keys.wide[kind], features)

    def rating(self, user: int, item: int) -> Request[int | None]:
        keys = map(bytes.__mod__, self._keys.ratings, (user, item))
        command = "EVALSHA", _SHORTER.sha, 2, *keys
        return single(command, lambda reply: ratings.find(reply[1], (item, user)[reply[0]]))

    def all_totals(self, kind: Kind) -> Request[Array]:
        def parse(stored: bytes | None) -> Array:
            return np.frombuffer(stored or b"", TOTALS, len(stored or b"") // TOTALS.itemsize)

        return single(("GET", self._keys.totals[kind]), parse)

    def totals(self, kind: Kind, ordinals: Array) -> Request[Array]:
        end, size = int(ordinals.max(initial=0)) + 1, TOTALS.itemsize
        if end <= _CLOSE_ORDINALS * (len(ordinals) + 1):  # the gaps are not worth finding
            spans, at = [[0, end]], ordinals
        else:
            los, his = (found := ratings.spans(np.sort(ordinals))).T
            spans = found.tolist()
            at = ordinals + ((his - los).cumsum() - his).take(his.searchsorted(ordinals, "right"))

        def parse(replies: list[bytes]) -> Array:
            # Ordinals are issued before their totals are written, so the string may end early.
            parts = zip(spans, replies, strict=True)
            stored = b"".join(reply.ljust((hi - lo) * size, b"\0") for (lo, hi), reply in parts)
            return np.frombuffer(stored, TOTALS).take(at)

        key = self._keys.totals[kind]
        return Request([("GETRANGE", key, lo * size, hi * size - 1) for lo, hi in spans], parse)

    def count_and_sum(self, kind: Kind, ordinal: int) -> Request[tuple[int, int]]:
        """Of one's totals, without the cost of arrays."""
        start = ordinal * TOTALS.itemsize
        command = "GETRANGE", self._keys.totals[kind], start, start + TOTALS.itemsize - 1
        return single(command, ratings.count_and_sum)

    def routes(self, kind: Kind, rows: Sequence[int]) -> Request[list[Route]]:
        return fields(self._keys.routes[kind], rows, pages.parse_route)

    def rows(self, kind: Kind, rows: Sequence[int], places: Sequence[Place]) -> Request[RowStrings]:
        """The wide lists of these rows, and their pages at these places."""
        keys = self._keys
        of_pages = [key % place for place in places for key in (keys.base[kind], keys.tail[kind])]
        command = b"MGET", keys.stamp, *of_pages, *map(keys.wide_list[kind].__mod__, rows)

        def parse(replies: list[Any]) -> RowStrings:
            stamp, *stored = replies[0]
            found, end = [each or b"" for each in stored], len(of_pages)
            bases, tails = found[:end:2], found[1:end:2]
            return RowStrings(stamp, list(zip(bases, tails, strict=True)), found[end:])

        return Request((command,), parse)

    def page_starts(self, kind: Kind, places: Sequence[Place]) -> Request[list[list[Any]]]:
        """Of their bases and then their tails: a list of how each starts, and one of sizes."""
        templates = self._keys.base[kind], self._keys.tail[kind]
        keys = [template % place for template in templates for place in places]
        return single(("EVAL", _PAGE_STARTS.source, len(keys), *keys))

    def cut(self, kind: Kind, place: Place, partner: int) -> Request[Cut]:
        keys, row = self._keys, place[0]
        command = (
            b"EVALSHA",
            _PAIR.sha,
            b"6",
            keys.stamp,
            keys.base[kind] % place,
            keys.tail[kind] % place,
            keys.totals[kind],
            keys.wide_list[kind] % row,
            keys.wide_list[kind] % partner,
            _pack_ordinals(partner, row),
        )
        return Request((command,), _parse_cut)


def _parse_cut(replies: list[Any]) -> Cut:
    ((stamp, form, cell, entries, known, *wide_lists),) = replies
    sums = pages.pair_sums(form, cell, entries)
    wide_sums = wide.pair_sums(*wide_lists) if wide_lists else None
    # The form is empty if there is no page, and `None` if the page ends before the partner.
    return Cut(stamp, form != b"", form is not None, sums, bool(entries), bool(known), wide_sums)


def _strings(keys: list[bytes]) -> Request[list[bytes]]:
    commands = [("MGET", *keys)] if keys else []
    return Request(commands, lambda replies: [each or b"" for some in replies for each in some])
