"""Applying the log to one shard."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from streamsim.engine.cache.mirror import Mirror
from streamsim.engine.cache.strings import Ring
from streamsim.engine.protocol.commit import Writer
from streamsim.engine.protocol.intake import Batch, Intake
from streamsim.engine.protocol.plan import Plan
from streamsim.engine.protocol.resolve import resolve
from streamsim.engine.protocol.stages import Steps
from streamsim.engine.tuning import Tuning
from streamsim.errors import DamageError, LogLostError, RetryableError, UnavailableError
from streamsim.format import entries
from streamsim.format.definition import Definition
from streamsim.format.positions import START, Furthest, order
from streamsim.store import display, generations, health, scrubbing
from streamsim.store.catalog import Catalog
from streamsim.store.lease import Lease, LeaseLostError
from streamsim.store.link import BrokenSessionError
from streamsim.store.log import Log
from streamsim.store.shard import Cursor, Halt, Shard, State

_TIDY_SECONDS = 0.5
_TIDY_EVENTS = 10_000
_MOST_BREAKS = 4


class Consumer:
    """One shard's writer. It keeps its mirror between turns, unless another wrote meanwhile."""

    def __init__(
        self,
        catalog: Catalog,
        definition: Definition,
        shard: Shard,
        tuning: Tuning,
        furthest: Furthest | None = None,
    ) -> None:
        self.shard = shard
        self.after_slice: Callable[[], None] = lambda: None
        """Called within a batch that takes several slices. It may raise, to leave the batch."""
        self.own_mark: str | None = None
        """The last mark that this consumer logged. Like any entry, it has to be applied."""
        self._catalog = catalog
        self._log = Log(catalog)
        self._definition = definition
        self._tuning = tuning
        self._lease = Lease(shard)
        self._writer = Writer(self._lease)
        self._dials = 0  # a restart or a failover shows as a new connection
        self._ring = Ring.make(tuning.cache_bytes)  # each mirror reuses the last one's memory
        self._serial: int | None = None  # the slice that the mirror is good for
        self._trimmed = START
        self._untrimmed = 0  # at most this many applied events are in the log
        self._furthest = furthest or Furthest()
        self._breaks: list[tuple[str, Cursor]] = []  # where the turns that broke had begun

    @property
    def state(self) -> State:
        return self._mirror.state

    @contextmanager
    def turn(self) -> Iterator[bool]:
        """Hold the lease if it is free, and first finish any batch that was left half written."""
        stored = self._lease.take()
        if stored is None:
            yield False
            return
        serial, state = int(stored.get(b"serial", 0)), State.parse(stored)
        cursor = Cursor.parse(stored)
        with self._lease.kept():
            self._log.require_running(state)
            afresh = serial != self._serial or state != self.state or cursor.step
            if afresh:
                self._prepare_server()
            if afresh or self._dials != self.shard.link.dials:
                self._note_history()
            with (
                self._counting_breaks(state, cursor),
                self._writer.session(serial, self._note_history),
                self._halting(),
            ):
                if afresh:
                    self._start_afresh(state, cursor)
                # If Redis went back in time with log and shard together, only our memory can tell.
                position, checksum = self._furthest.entry
                if order(self.state.position) < order(position):
                    self._log.read(position, checksum, count=1, block_ms=0)
                anchor = self.state.position, self.state.checksum
                self._intake = Intake(self._log, *anchor, self._definition.precision)
                self._tidied = time.monotonic(), self.state
                yield True
                self._tidy()

    def apply_next(self, block_ms: int = 0, until: str | None = None) -> Batch | None:
        """Apply whatever is waiting, up to a batch or the position `until`."""
        if self._lease.lost:
            raise LeaseLostError
        if batch := self._intake.next_batch(self._tuning.batch_events, block_ms, until):
            self._furthest.note(batch.position, batch.checksum)
            self.apply(batch)
            self._untrimmed += batch.logged
            if self._untrimmed > _TIDY_EVENTS:
                self._tidy()
                self._untrimmed = batch.logged  # its last entry stays, and slows every `extent`
        self._breaks.clear()
        if time.monotonic() > self._tidied[0] + _TIDY_SECONDS:
            self._tidy()
        return batch

    def apply(self, batch: Batch) -> None:
        self._serial = None
        if batch.erasures:
            self._forget(batch)
        elif batch.needs_mark and self.shard.index == 0:
            self._log_mark()
        self._commit(resolve(self._mirror, batch), Cursor())

    def _prepare_server(self) -> None:
        self._serial = None
        link = self.shard.link
        health.require_safe(link)
        self._catalog.retire_previous()
        limit = health.write_limit_bytes(link)
        self._tuning = replace(self._tuning, slice_bytes=min(self._tuning.slice_bytes, limit))

    def _note_history(self) -> None:
        """If Redis has gone back in time, we are about to issue dense ids that readers have."""
        link, state = self.shard.link, self.shard.keys.state
        self._dials = link.dials
        history = health.history(link).encode()
        if not history or history != link.call("HGET", state, "history"):
            link.batch([self.shard.restamp(), ("HSET", state, "history", history)])

    def _start_afresh(self, state: State, cursor: Cursor) -> None:
        self._ring.head[0] = 0
        self._mirror = Mirror(
            self.shard, self._definition, state, self._writer, self._tuning, self._ring
        )
        self._steps = Steps(self._mirror)
        if cursor.step:
            self._commit(self._recover(), cursor)

    def _forget(self, batch: Batch) -> None:
        """The part of an erasure that is outside the shard, and so outside its fence."""
        self._writer.read([])
        if erasures := display.unforgotten(self._catalog, batch.erasures):
            mark = self._log_mark() if batch.needs_mark else batch.position
            scrubbing.note_erasure(self._catalog, mark)
            display.forget(self._catalog, erasures)
        generations.clear_abandoned(self._catalog)

    def _log_mark(self) -> str:
        self.own_mark = self._log.append(entries.MARK)
        return self.own_mark

    @contextmanager
    def _counting_breaks(self, state: State, cursor: Cursor) -> Iterator[None]:
        """A server that answers, but hangs up at the same point each time, is enforcing a limit."""
        try:
            yield
        except BrokenSessionError:
            self._breaks.append((state.position, cursor))
            if self._breaks[-_MOST_BREAKS:] != [self._breaks[-1]] * _MOST_BREAKS:
                raise
            self._breaks.clear()
            raise UnavailableError(
                f"Redis at {self._catalog.server.where} keeps hanging up in the middle of a batch; "
                "raise its client-query-buffer-limit and client-output-buffer-limit"
            ) from None

    @contextmanager
    def _halting(self) -> Iterator[None]:
        try:
            yield
        except (LogLostError, DamageError) as error:
            if self.shard.read_state().lost:
                raise
            # A successor trims past the entry that a stalled worker last saw, which is no loss.
            self._writer.read([])
            if self._catalog.stored() != self._definition:
                raise LeaseLostError from None  # it was dropped or replaced
            with suppress(RetryableError):
                self.shard.halt(Halt.DAMAGED if isinstance(error, DamageError) else Halt.LOG_LOST)
            raise

    def _tidy(self) -> None:
        """Check that nothing was taken out of the log since the last time, and then trim it."""
        extent, position = self._log.extent(), self.state.position
        skipped = order(extent.deleted) > order(self._tidied[1].position)
        if skipped or not extent.continues_from(position):
            raise self._log.lost(position)
        index = self.shard.index
        if self._trimmed != position and self._log.trim(self._definition, index, position):
            self._trimmed = position
        if self.state.erasures:
            scrubbing.scrub_soon(self._catalog)
        self._tidied = time.monotonic(), self.state

    def _commit(self, plan: Plan, cursor: Cursor) -> None:
        def journal() -> bytes:
            return plan.dump([side.totals for side in self._mirror.sides])

        self._writer.commit(
            self._steps.pieces(plan, cursor),
            None if cursor.step else journal,
            self._tuning.slice_bytes,
            self.after_slice,
        )
        self._mirror.state, self._serial = plan.state, self._writer.serial

    def _recover(self) -> Plan:
        """Read the journal, and bring the mirror to where resolving that batch left it."""
        (pieces,) = self._writer.read([("LRANGE", self.shard.keys.journal, 0, -1)])
        plan, totals = Plan.parse(b"".join(pieces))
        for side in self._mirror.sides:
            side.issue(plan.new_names[side.kind])
            side.totals[plan.changed_ids(side.kind)] = totals[side.kind]
        return plan
