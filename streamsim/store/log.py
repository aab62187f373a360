"""The log: one Redis Stream of events for each space."""

import json
from contextlib import suppress
from functools import cached_property
from itertools import chain
from typing import NamedTuple, TypeAlias

from streamsim.errors import DamageError, LogLostError, OverloadedError
from streamsim.events.ids import Kind
from streamsim.events.table import Events
from streamsim.format import entries
from streamsim.format.definition import Definition
from streamsim.format.entries import Fields
from streamsim.format.positions import START, order
from streamsim.format.receipts import Key
from streamsim.format.state import Halt, State
from streamsim.store import clock, forcing, health, lanes
from streamsim.store.catalog import Catalog
from streamsim.store.scripts import Script
from streamsim.store.shard import HALTED, Shard

Entry: TypeAlias = tuple[bytes, Fields]

_LARGE_BYTES = 50_000
_ALWAYS_TAKEN_BYTES = 250_000  # Redis's limit on a write cannot be set below 1 MB
_EXTENT, _TRIM = Script("log_extent"), Script("trim")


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
        return lanes.append(self._catalog, [fields], 0)

    def append_erasure(self, kind: Kind, name: bytes) -> str:
        """With a spacer after it, since the last entry is never trimmed."""
        return self.append_even_if_full(entries.erasure(kind, name), entries.SPACER)

    def append_even_if_full(self, *added: Fields) -> str:
        try:
            return lanes.append(self._catalog, added, 0)
        except OverloadedError:
            commands = [("XADD", self._key, "*", *fields) for fields in added]
            return str(forcing.force(self._link, commands, once=True)[-1], "ascii")

    def append_table(self, events: Events, decimals: int, key: Key | None = None) -> str:
        fields, count = entries.packed(events, decimals), len(events.rows)
        size, half = entries.size_bytes(fields), count // 2
        if size > _ALWAYS_TAKEN_BYTES and size > self._write_limit_bytes:
            first = key and key._replace(rows=key.rows or count)
            second = first and first._replace(first_row=first.first_row + half)
            self.append_table(events.take(slice(half)), decimals, first)
            return self.append_table(events.take(slice(half, None)), decimals, second)
        # Redis counts entries. With the rest counted too, the backlog is known without a scan.
        return lanes.append(self._catalog, [entries.keyed(fields, key)], count - 1)

    @cached_property
    def _write_limit_bytes(self) -> int:
        return health.write_limit_bytes(self._link)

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
            if forcing.write(self._link, confirm)[1] != [[last, fields]]:
                return []  # a failover has taken them back already
        if after == START:
            if not self.extent().continues_from(START):
                raise self.lost(START)
        elif not anchored or entries.checksum(anchored[0][1]) != checksum:
            raise self.lost(after)
        elif entries.size_bytes(anchored[0][1]) > _LARGE_BYTES:
            self._large_anchor = after  # not worth fetching again until something follows it
        return found[0][1] if found else []

    def check(self, shard: Shard) -> None:
        """Raise if a shard has halted, or the log no longer continues from where it is."""
        state = shard.read_state()
        self.require_running(state)
        # If the state has changed, it was a worker that trimmed the log.
        if not self.extent().continues_from(state.position) and shard.read_state() == state:
            raise self.lost(state.position)

    def had(self, position: str, checksum: int) -> bool:
        """Whether an entry is in the log, or may have been trimmed from it."""
        found = self._link.call("XRANGE", self._key, position, position)
        if found:
            return entries.checksum(found[0][1]) == checksum
        return position == START or order(self.extent().first or START) > order(position)

    def continues(self, state: State) -> bool:
        """Whether all that was logged after a state's position is there."""
        if state.lost and state.lost != Halt.DAMAGED:
            return False
        try:
            self.read(state.position, state.checksum, count=1, block_ms=0)
        except LogLostError:
            return False
        return self.extent().continues_from(state.position)

    def require_running(self, state: State) -> None:
        if state.lost == Halt.DAMAGED:
            raise DamageError(HALTED)
        if state.lost == Halt.SPACE_LOST:
            raise LogLostError(
                f"Redis lost all of {self._catalog.name!r}, as by FLUSHALL or a restart with no "
                "data. Run `streamsim restore --replace` with a backup, or `streamsim rebuild` to "
                "go on without what it held"
            )
        if state.lost:
            raise self.lost(state.position)

    def lost(self, position: str) -> LogLostError:
        return LogLostError(
            f"the log of {self._catalog.name!r} was deleted, trimmed or rolled back near position "
            f"{position}, so events may be missing. Run `streamsim rebuild` to go on from the "
            "stored ratings and what the log still holds, then resend recent events"
        )

    def applied(self, definition: Definition) -> list[str]:
        """For each shard, a position up to which it is known to have applied the log soundly."""
        stored = self._link.call("HMGET", self._meta, *_applied_fields(definition))
        return [position.decode() if position else START for position in stored]

    def start_shards(self, definition: Definition, position: str) -> None:
        """Note that a new generation needs nothing from before this position."""
        fields = ((field, position) for field in _applied_fields(definition))
        self._link.call("HSET", self._meta, *chain.from_iterable(fields))

    def trim(self, definition: Definition, shard: Shard) -> bool:
        """Note how far a shard has come, and drop the entries that no shard needs any longer.

        Returns whether there is nothing more to do until it goes further.
        """
        keys, field = self._catalog.keys, _applied_fields(definition)[shard.index]
        # If Redis goes back in time after these reads, the session breaks and nothing is trimmed.
        with self._link.session() as session:
            state, applied = shard.read_state(), self.applied(definition)
            if state.lost:
                return False
            noted = state.position
            if grace_seconds := self._catalog.server.trim_grace_seconds:
                noted = self._aged(f"{field}:next", state.position, grace_seconds)
            own = applied[shard.index] = max(applied[shard.index], noted, key=order)
            names = keys.meta, keys.pins, keys.log, keys.clock
            arguments = definition.text, min(applied, key=order), field, own
            trimmed = session.call("EVAL", _TRIM.source, len(names), *names, *arguments)
        return bool(trimmed) and noted == state.position

    def trim_for(self, definition: Definition) -> None:
        """Trim on behalf of shards that may have no worker."""
        for shard in self._catalog.shards(definition):
            self.trim(definition, shard)

    def _aged(self, field: str, position: str, grace_seconds: float) -> str:
        """A position that the shard reached at least the grace period ago, else the start."""
        stored, (now, _) = self._link.batch([("HGET", self._meta, field), ("TIME",)])
        aged, since = json.loads(stored) if stored else (START, 0)
        if int(now) - since < grace_seconds:
            return START
        with suppress(OverloadedError):  # trimming makes room, so it goes ahead regardless
            self._link.call("HSET", self._meta, field, json.dumps([position, int(now)]))
        return str(aged)


def _applied_fields(definition: Definition) -> list[str]:
    return [f"applied:{definition.generation}:{i}" for i in range(definition.settings.shards)]
