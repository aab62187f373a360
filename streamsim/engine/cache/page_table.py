"""Which pages each row has and how full their tails are, read from Redis as rows are touched."""

import numpy as np

from streamsim.engine.cache.strings import Ask, Strings
from streamsim.engine.kernels.jit import grown
from streamsim.engine.kernels.jobs import PAGE, SPAN
from streamsim.engine.kernels.ring import Ring
from streamsim.errors import DamageError
from streamsim.events.columns import Array
from streamsim.events.ids import Kind
from streamsim.format.pages import HEADER, NO_LIMIT, well_formed
from streamsim.store.reads import Place
from streamsim.store.requests import Command
from streamsim.store.shard import Shard

_BLANK = np.zeros((), PAGE)
_BLANK["hi"] = NO_LIMIT
_NONE, _REST = _BLANK.tobytes(), bytes(PAGE.itemsize - HEADER.itemsize)
_ROWS_A_READ = 2000


class PageTable:
    def __init__(self, shard: Shard, kind: Kind, ask: Ask, ring: Ring) -> None:
        self._shard, self._kind, self._ask, self._ring = shard, kind, ask, ring
        self._start_afresh()

    def _start_afresh(self) -> None:
        keys, kind = self._shard.keys, self._kind
        self._used = 1
        self.spans: Array = np.zeros(0, SPAN)
        self.pages: Array = np.zeros(1, PAGE)
        self.bases = Strings(keys.base[kind], self._ask, self._ring)
        self.tails = Strings(keys.tail[kind], self._ask, self._ring)

    def forget(self, rows: list[int]) -> None:
        self.spans[[row for row in rows if row < len(self.spans)]] = (0, 0)

    def tidy(self) -> None:
        """A row that is learnt again leaves its old pages listed. In the end, those are most."""
        if self._used > 4 * self.spans["count"].sum() + _ROWS_A_READ:
            self._start_afresh()

    def take_unknown(self, rows: Array, issued: int) -> Array:
        """Those of these rows that are new to it. They count as another shard's, until learnt."""
        self.spans = grown(self.spans, issued)
        unknown: Array = rows[self.spans["first"][rows] == 0]
        self.spans[unknown] = (1, 0)
        return unknown

    def learn(self, stored: Array, new: Array) -> None:
        if len(new):
            slots = slice(self._used, self._used + len(new))
            self._add(new, 1, np.full(len(new), _BLANK))
            self.bases.presume_empty(slots)
            self.tails.presume_empty(slots)
        for at in range(0, len(stored), _ROWS_A_READ):
            # Most rows are one page. The first page of any other says that it ends early.
            rows = stored[at : at + _ROWS_A_READ]
            pages = self._read(rows, 1, [(row, 0) for row in rows.tolist()])
            if len(split := rows[pages["hi"] != NO_LIMIT]):
                self._read_split(split)

    def reroute(self, row: int, added: list[int] | None) -> Command:
        """Record where a row's pages start, after a split, or with `None` after its removal."""
        first, count = self.spans[row].item()
        self.spans[row] = (0, 0)
        starts = {*self.pages["lo"][first : first + count].tolist(), *added} if added else ()
        return self._shard.writes.route(self._kind, row, sorted(starts))

    def _read_split(self, rows: Array) -> None:
        listed = rows.tolist()
        routes = self._ask(self._shard.reads.routes(self._kind, listed))
        places = [(row, lo) for row, route in zip(listed, routes, strict=True) for lo in route]
        pages = self._read(rows, np.array(list(map(len, routes))), places)
        pages["lo"] = [lo for _, lo in places]

    def _read(self, rows: Array, counts: Array | int, places: list[Place]) -> Array:
        """Add these pages, and cache the bases and tails that are short enough to come whole."""
        starts, sizes = self._ask(self._shard.reads.page_starts(self._kind, places))
        count, first = len(places), self._used
        self._add(rows, counts, _parse(starts[:count], sizes[:count], sizes[count:]))
        for strings, own in (self.bases, slice(count)), (self.tails, slice(count, None)):
            strings.keep_whole(first, starts[own], sizes[own])
        return self.pages[first : self._used]

    def _add(self, rows: Array, counts: Array | int, pages: Array) -> None:
        """Each row has so many of these pages."""
        first, self._used = self._used, self._used + len(pages)
        self.pages = grown(self.pages, self._used)
        self.pages[first : self._used] = pages
        self.spans["count"][rows] = counts
        self.spans["first"][rows] = first + self.spans["count"][rows].cumsum() - counts
        for strings in self.bases, self.tails:
            strings.reserve(len(self.pages))


def _parse(starts: list[bytes], base_bytes: list[int], tail_bytes: list[int]) -> Array:
    """Pages, from the starts of their bases and their sizes."""
    data = bytearray().join(
        [start[: HEADER.itemsize] + _REST if start else _NONE for start in starts]
    )
    if len(data) != len(starts) * PAGE.itemsize:
        raise DamageError("a page is cut short")
    pages = np.frombuffer(data, PAGE)
    pages["base_bytes"], pages["tail_bytes"] = base_bytes, tail_bytes
    stored = pages.compress(pages["base_bytes"] > 0)
    if not well_formed(stored, stored["base_bytes"], stored["tail_bytes"]).all():
        raise DamageError("a page does not match its header")
    return pages
