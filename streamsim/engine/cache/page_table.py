"""Which pages each row has and how full their tails are, read from Redis as rows are touched."""

import numpy as np

from streamsim.engine.cache.strings import Ask, Strings
from streamsim.engine.kernels.jit import grown
from streamsim.engine.kernels.jobs import PAGE
from streamsim.engine.kernels.ring import Ring
from streamsim.errors import DamageError
from streamsim.events.columns import Array
from streamsim.events.ids import Kind
from streamsim.format.pages import HEADER, NO_LIMIT, well_formed
from streamsim.store.requests import Command, together
from streamsim.store.shard import Shard

SPAN = np.dtype([("first", "i8"), ("count", "i8")])
"""Where a row's pages are listed. `first` is 0 if that is not known, and `count` is 0 if the row
belongs to another shard."""

_BLANK = np.zeros((), PAGE)
_BLANK["hi"] = NO_LIMIT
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
            self._add(new, np.ones(len(new), int), np.full(len(new), _BLANK))
        for at in range(0, len(stored), _ROWS_A_READ):
            self._read(stored[at : at + _ROWS_A_READ])

    def reroute(self, row: int, added: list[int] | None) -> Command:
        """Record where a row's pages start, after a split, or with `None` after its removal."""
        first, count = self.spans[row].item()
        self.spans[row] = (0, 0)
        starts = {*self.pages["lo"][first : first + count].tolist(), *added} if added else ()
        return self._shard.writes.route(self._kind, row, sorted(starts))

    def _read(self, rows: Array) -> None:
        reads, kind = self._shard.reads, self._kind
        # Most rows are one page, so that is asked for at once.
        listed = rows.tolist()
        places = [(row, 0) for row in listed]
        routes, sizes = self._ask(
            together(reads.routes(kind, listed), reads.page_sizes(kind, places))
        )
        if sum(map(len, routes)) > len(listed):
            places = [(row, lo) for row, route in zip(listed, routes, strict=True) for lo in route]
            sizes = self._ask(reads.page_sizes(kind, places))
        found, base_bytes, tail_bytes = sizes
        blank = _BLANK.tobytes()[: HEADER.itemsize]
        pages = np.zeros(len(places), PAGE)
        headers = b"".join(header or blank for header in found)
        if len(headers) != len(pages) * HEADER.itemsize:
            raise DamageError("a page is cut short")
        as_bytes = pages.view(np.uint8).reshape(len(pages), -1)
        as_bytes[:, : HEADER.itemsize] = np.frombuffer(headers, np.uint8).reshape(len(pages), -1)
        pages["lo"] = [lo for _, lo in places]
        pages["base_bytes"], pages["tail_bytes"] = base_bytes, tail_bytes
        stored = pages.compress(pages["base_bytes"] > 0)
        if not well_formed(stored, stored["base_bytes"], stored["tail_bytes"]).all():
            raise DamageError("a page does not match its header")
        self._add(rows, np.array(list(map(len, routes))), pages)

    def _add(self, rows: Array, counts: Array, pages: Array) -> None:
        self.pages = grown(self.pages, self._used + len(pages))
        self.pages[self._used : self._used + len(pages)] = pages
        self.spans["first"][rows] = self._used + counts.cumsum() - counts
        self.spans["count"][rows] = counts
        for strings, sizes in (self.bases, "base_bytes"), (self.tails, "tail_bytes"):
            strings.reserve(len(self.pages))
            strings.presume_empty(self._used + (pages[sizes] == 0).nonzero()[0])
        self._used += len(pages)
