"""The log: one Redis Stream of events for each space."""

import json
from contextlib import suppress
from typing import NamedTuple, TypeAlias

from streamsim.errors import LogLostError, OverloadedError
from streamsim.events.table import Events
from streamsim.store import clock, entries
from streamsim.store.catalog import Catalog
from streamsim.store.definition import Definition
from streamsim.store.entries import Fields
from streamsim.store.link import Command
from streamsim.store.positions import START, order
from streamsim.store.scripts import Script
from streamsim.store.shard import Shard, State, pairs

Entry: TypeAlias = tuple[bytes, Fields]

_LARGE_BYTES = 50_000
_EXTENT = Script("log_extent")


class Extent(NamedTuple):
    """What the log holds and has held."""

    first: str
    """Empty if there are no entries."""
    last: str
    deleted: str
    """The last position that was removed with XDEL."""
    events: int
    """All that were ever logged."""
    gone: int
    """Entries that have been trimmed or deleted."""
    waiting_ms: int
    """The age of the first entry after the position that was asked about."""

    def continues_from(self, position: str) -> bool:
        """Whether the entry at a position is there, with all that were logged after it."""
        if position == START:
            return not self.gone
        held = bool(self.first) and order(self.first) <= order(position) <= order(self.last)
        return held and order(self.deleted) < order(position)


def backlog(extent: Extent, state: State) -> int:
    """How many events a shard has yet to apply."""
    return max(1, extent.events - state.events) if order(extent.last) > order(state.position) else 0


class Log:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._link = catalog.link
        self._key = catalog.keys.log
        self._meta = catalog.keys.meta
        self._large_anchor = ""

    def append(self, fields: Fields) -> str:
        (position,) = self._link.write([("XADD", self._key, "*", *fields)], once=True)
        return str(position, "ascii")

    def append_table(self, events: Events, decimals: int) -> str:
        commands: list[Command] = [
            ("MULTI",),
            ("XADD", self._key, "*", *entries.packed(events, decimals)),
            # Redis counts entries. With this, the backlog is known in events without a scan.
            ("HINCRBY", self._meta, "packed", len(events.rows) - 1),
            ("EXEC",),
        ]
        position = self._link.write(commands, once=True)[-1][0]
        if isinstance(position, Exception):
            raise LogLostError(f"the log is not a stream ({position}); delete that key")
        return str(position, "ascii")

    def extent(self, after: str = "") -> Extent:
        reply = self._link.call("EVALSHA", _EXTENT.sha, 2, self._key, self._meta, after)
        first, last, deleted, following, added, length, packed, (seconds, micros) = reply
        now_ms = int(seconds) * 1000 + int(micros) // 1000
        waiting_ms = max(0, now_ms - order(following.decode())[0]) if following else 0
        return Extent(
            first.decode(),
            last.decode(),
            deleted.decode(),
            added + int(packed),
            added - length,
            waiting_ms,
        )

    def times(self, entries: list[Entry]) -> list[int]:
        """When each of the entries that `read` returned was logged, in Unix milliseconds."""
        return clock.logged_ms(self._catalog, [position.decode() for position, _ in entries])

    def read(self, after: str, checksum: int | None, *, count: int, block_ms: int) -> list[Entry]:
        """The entries that follow one, provided that it is still there with this checksum."""
        block = ("BLOCK", block_ms) if block_ms else ()
        read = "XREAD", "COUNT", count, *block, "STREAMS", self._key, after
        anchor = "XRANGE", self._key, after, after
        # In this order, an intact anchor proves that nothing after it had been trimmed.
        if after == self._large_anchor or checksum is None:
            found = self._link.call(*read)
            if not found or checksum is None:
                return found[0][1] if found else []
            anchored = self._link.call(*anchor)
        else:
            found, anchored = self._link.batch([read, anchor])
        if found and self._link.replicas:
            # Applying what a failover could still take back would stop the worker. Replication
            # is in order, so once a later write has reached the replicas, these entries have.
            last, fields = found[0][1][-1]
            confirm = ("HINCRBY", self._meta, "replicated", 1), ("XRANGE", self._key, last, last)
            if self._link.write(confirm)[1] != [[last, fields]]:
                return []  # a failover has taken them back already
        if after == START:
            if not self.extent().continues_from(START):
                raise self.lost(START)
        elif not anchored or entries.checksum(anchored[0][1]) != checksum:
            raise self.lost(after)
        elif sum(map(len, anchored[0][1])) > _LARGE_BYTES:
            self._large_anchor = after  # not worth fetching again until something follows it
        return found[0][1] if found else []

    def check(self, shard: Shard) -> None:
        """Raise if the log no longer continues from where a shard is."""
        state = shard.read_state()
        if state.lost:
            raise self.lost(state.position)
        # If the state has changed, it was a worker that trimmed the log.
        if not self.extent().continues_from(state.position) and shard.read_state() == state:
            raise self.lost(state.position)

    def lost(self, position: str) -> LogLostError:
        return LogLostError(
            f"the log of {self._catalog.name!r} was deleted, trimmed or rolled back near position "
            f"{position}, so events may be missing. Run `streamsim rebuild` to go on from the "
            "stored ratings and what the log still holds, then resend recent events"
        )

    def trim(self, definition: Definition, shard: int, position: str) -> bool:
        """Note a shard's position, and drop the entries that no shard needs any longer.

        Returns whether there is nothing more to do for this position.
        """
        keys = self._catalog.keys
        stored, pinned = self._link.batch([("HGETALL", keys.meta), ("EXISTS", keys.pins)])
        meta = {field.decode(): value.decode() for field, value in pairs(stored).items()}
        if meta.get("definition") != definition.text.decode():
            return False
        fields = [f"applied:{definition.generation}:{i}" for i in range(definition.settings.shards)]
        grace_seconds = self._catalog.server.trim_grace_seconds
        noted = START if grace_seconds else position
        with suppress(OverloadedError):  # trimming makes room, so it goes ahead regardless
            if grace_seconds:
                noted = self._aged(f"{fields[shard]}:next", position, grace_seconds)
            if noted != START:
                meta[fields[shard]] = noted
                self._link.call("HSET", keys.meta, fields[shard], noted)
        oldest = min((meta.get(field, START) for field in fields), key=order)
        if oldest != START and not pinned:
            self._link.batch([("XTRIM", key, "MINID", oldest) for key in (keys.log, keys.clock)])
        return noted == position and not pinned

    def trim_for(self, definition: Definition) -> None:
        """Trim on behalf of shards that may have no worker."""
        for shard in self._catalog.shards(definition):
            self.trim(definition, shard.index, shard.read_state().position)

    def _aged(self, field: str, position: str, grace_seconds: float) -> str:
        """A position that the shard reached at least the grace period ago, else the start."""
        stored, (now, _) = self._link.batch([("HGET", self._meta, field), ("TIME",)])
        aged, since = json.loads(stored) if stored else (START, 0)
        if int(now) - since < grace_seconds:
            return START
        self._link.call("HSET", self._meta, field, json.dumps([position, int(now)]))
        return str(aged)
