"""Which pages each row has and how full their tails are, read from Redis as rows are touched."""

import numpy as np

from streamsim.engine.cache.mirror import Mirror, read_fields
from streamsim.engine.cache.strings import Strings
from streamsim.engine.kernels.jit import Array, grown
from streamsim.errors import DamageError
from streamsim.events.ids import Kind
from streamsim.format.pages import HEADER, NO_LIMIT, pack_route, parse_route, well_formed
from streamsim.store.link import Command
from streamsim.store.shard import shard_of

PAGE = np.dtype([*HEADER.descr, ("lo", "<u4"), ("base_bytes", "<u4"), ("tail_bytes", "<u4")])
"""A page's header and whereabouts. A row that has nothing stored has one page of no bytes."""

SPAN = np.dtype([("first", "i8"), ("count", "i8")])
"""Where a row's pages are listed. `first` is 0 if that is not known, and `count` is 0 if the row
belongs to another shard."""

_BLANK = np.zeros((), PAGE)
_BLANK["hi"] = NO_LIMIT
_ROWS_A_READ = 2000


class Directory:
    def __init__(self, mirror: Mirror, kind: Kind) -> None:
        self._mirror = mirror
        self._kind = kind
        self._used = 1
        self.spans: Array = np.zeros(0, SPAN)
        self.pages: Array = np.zeros(1, PAGE)
        keys = mirror.shard.keys
        self.bases = Strings(keys.base[kind], mirror.writer, mirror.ring)
        self.tails = Strings(keys.tail[kind], mirror.writer, mirror.ring)

    def load(self, rows: Array, first_new_id: int) -> None:
        """Make sure that these rows are known. Those from `first_new_id` on cannot be stored."""
        self.spans = grown(self.spans, self._mirror.sides[self._kind].issued)
        unknown = rows[self.spans["first"][rows] == 0]
        if not len(unknown):
            return
        self.spans[unknown] = (1, 0)
        if (shards := self._mirror.definition.settings.shards) > 1:
            names = self._mirror.sides[self._kind].names(unknown)
            owners = np.array([shard_of(name, shards) for name in names])
            unknown = unknown[owners == self._mirror.shard.index]
        stored, new = unknown[unknown < first_new_id], unknown[unknown >= first_new_id]
        self._add(new, np.ones(len(new), int), np.full(len(new), _BLANK))
        for at in range(0, len(stored), _ROWS_A_READ):
            self._read(stored[at : at + _ROWS_A_READ])

    def reroute(self, row: int, added: list[int] | None) -> Command:
        """Record where a row's pages start, after a split, or with `None` after its removal."""
        first, count = self.spans[row].item()
        self.spans[row] = (0, 0)
        key = self._mirror.shard.keys.routes[self._kind]
        if added is None:
            return ("HDEL", key, row)
        starts = {*self.pages["lo"][first : first + count].tolist(), *added}
        return ("HSET", key, row, pack_route(sorted(starts)))

    def _read(self, rows: Array) -> None:
        keys, writer, kind = self._mirror.shard.keys, self._mirror.writer, self._kind
        routes = list(map(parse_route, read_fields(writer, keys.routes[kind], rows.tolist())))
        places = [
            (row, lo) for row, route in zip(rows.tolist(), routes, strict=True) for lo in route
        ]
        commands: list[Command] = []
        for place in places:
            base = keys.base[kind] % place
            commands += ("GETRANGE", base, 0, HEADER.itemsize - 1), ("STRLEN", base)
            commands += [("STRLEN", keys.tail[kind] % place)]
        replies = writer.read(commands)
        blank = _BLANK.tobytes()[: HEADER.itemsize]
        pages = np.zeros(len(places), PAGE)
        headers = b"".join(header or blank for header in replies[::3])
        if len(headers) != len(pages) * HEADER.itemsize:
            raise DamageError("a page is cut short")
        pages[list(HEADER.names or ())] = np.frombuffer(headers, HEADER)
        pages["lo"] = [lo for _, lo in places]
        pages["base_bytes"], pages["tail_bytes"] = replies[1::3], replies[2::3]
        stored = pages[pages["base_bytes"] > 0]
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
