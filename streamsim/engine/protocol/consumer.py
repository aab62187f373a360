"""Applying the log to one shard, in turns. It uses no consumer group: each shard reads it all."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import replace

from streamsim.engine.kernels.ring import Ring
from streamsim.engine.protocol import sweep
from streamsim.engine.protocol.batch import Batch
from streamsim.engine.protocol.intake import Intake
from streamsim.engine.protocol.overdraft import Overdraft
from streamsim.engine.protocol.writer import Writer
from streamsim.engine.tuning import Tuning
from streamsim.errors import DamageError, LogLostError, RetryableError, UnavailableError
from streamsim.events.table import TABLE_EVENTS
from streamsim.format import entries
from streamsim.format.definition import Definition
from streamsim.format.positions import START, Furthest, order
from streamsim.format.state import Checkpoint, Halt, State, stages
from streamsim.store import display, generations, health, lanes, scrubbing
from streamsim.store.catalog import Catalog
from streamsim.store.fence import Fence, fenced
from streamsim.store.lease import Lease, LeaseLostError
from streamsim.store.link import BrokenSessionError
from streamsim.store.log import Log, backlog
from streamsim.store.shard import Shard

_MOST_BREAKS = 4
_TIDY_SECONDS = 0.5
_TIDY_EVENTS = 10_000
_LANES_SECONDS = 600
_QUICK_SWEEP_SECONDS, _SWEEP_REST_FACTOR = 0.05, 5


class Consumer:
    """It keeps its writer, and so its mirror, between turns, unless another wrote meanwhile."""

    def __init__(
        self,
        catalog: Catalog,
        definition: Definition,
        shard: Shard,
        tuning: Tuning,
        furthest: Furthest | None = None,
        large_batches: AbstractContextManager[object] | None = None,
    ) -> None:
        """`large_batches` is held for each of those, so that a process has only a few in hand."""
        self.large_batches = large_batches or nullcontext()
        self.catalog, self.definition, self.shard, self.tuning = catalog, definition, shard, tuning
        self.lease, self.log = Lease(shard), Log(catalog)
        self.furthest = furthest or Furthest()
        self.trimmed = START
        self.untrimmed = 0
        """At most this many applied events are in the log."""
        self.breaks: list[object] = []
        """Where the turns had begun that have broken since the last batch."""
        self.sweep_due = self.lanes_due = 0.0
        """Not before this, on the monotonic clock."""
        self._stages = stages(definition.settings.kinds)
        self.ring = Ring(tuning.cache_bytes)  # each mirror reuses the last one's memory
        self._overdraft = Overdraft(catalog, definition, shard)
        self._writer: Writer | None = None
        self._dials = 0  # a restart or a failover shows as a new connection

    @contextmanager
    def turn(self, after_slice: Callable[[], None] = lambda: None) -> Iterator["Turn | None"]:
        """Hold the lease if it is free, and first finish any batch that was left half written.

        `after_slice` is called within a batch that takes several. It may raise, to leave it.
        """
        if (found := self.lease.take()) is None:
            yield None
            return
        with self.lease.kept():
            self.log.require_running(found.state)
            self._prepare(found)
            with (
                self._counting_breaks(found),
                fenced(self.lease, found.serial, self._stages, after_slice) as fence,
                self._halting(fence),
            ):
                writer = self._writer = self._writer or Writer(
                    self.shard, self.definition, self.tuning, self.ring, fence, found.state
                )
                writer.go_on_under(fence, self._overdraft)
                if found.in_batch:
                    writer.resume(found.cursor(self._stages))
                writer.move_features()  # on a full Redis, no batch can start before this
                yield (turn := Turn(self, fence, writer))
                turn.tidy()

    def _prepare(self, found: Checkpoint) -> None:
        link = self.shard.link
        if not (self._writer and self._writer.is_at(found)):
            self._writer = None
            health.require_safe(link)
            self.catalog.retire_previous()
            slice_bytes = min(self.tuning.slice_bytes, health.write_limit_bytes(link))
            self.tuning = replace(self.tuning, slice_bytes=slice_bytes)
        if not self._writer or self._dials != link.dials:
            dials = link.dials
            self.shard.note_history()
            self._dials = dials

    @contextmanager
    def _counting_breaks(self, found: Checkpoint) -> Iterator[None]:
        """A server that answers, but hangs up at the same point each time, is enforcing a limit."""
        breaks = self.breaks
        try:
            yield
        except BrokenSessionError:
            breaks.append((found.state.position, found.stage_index, found.done))
            if breaks[-_MOST_BREAKS:] != [breaks[-1]] * _MOST_BREAKS:
                raise
            breaks.clear()
            raise UnavailableError(
                f"Redis at {self.catalog.server.where} keeps hanging up in the middle of a "
                "batch; raise its client-query-buffer-limit and client-output-buffer-limit"
            ) from None

    @contextmanager
    def _halting(self, fence: Fence) -> Iterator[None]:
        try:
            yield
        except (LogLostError, DamageError) as error:
            if self.shard.read_state().lost:
                raise
            fence.confirm()  # a successor trims past what a stalled worker saw, which is no loss
            if self.catalog.read_unchecked() != self.definition:
                raise LeaseLostError from None  # it was dropped or replaced
            with suppress(RetryableError):
                self.shard.halt(Halt.DAMAGED if isinstance(error, DamageError) else Halt.LOG_LOST)
            raise


class Turn:
    """Following the log, for as long as the lease is held."""

    def __init__(self, consumer: Consumer, fence: Fence, writer: Writer) -> None:
        self.own_spacer: str | None = None
        """The last that this turn logged. Like any entry, it has to be applied."""
        self._consumer, self._log, self._fence, self._writer = consumer, consumer.log, fence, writer
        state = writer.state
        self._intake = Intake(
            self._log, consumer.shard, state.position, state.checksum, consumer.definition.precision
        )
        self._tidied = time.monotonic(), state.position
        # If Redis went back in time with log and shard together, only our memory can tell.
        position, checksum = consumer.furthest.entry
        if order(state.position) < order(position):
            self._log.read(position, checksum, count=1, block_ms=0)

    @property
    def state(self) -> State:
        return self._writer.state

    def apply_next(self, block_ms: int = 0, until: str | None = None) -> Batch | None:
        """Apply whatever is waiting, up to a batch or the position `until`."""
        consumer = self._consumer
        if consumer.lease.lost:
            raise LeaseLostError
        most_events = min(consumer.tuning.batch_events, self._writer.reviewer.most_events)
        if batch := self._intake.next_batch(most_events, block_ms, until):
            consumer.furthest.note(batch.position, batch.checksum)
            if batch.logged >= TABLE_EVENTS:
                batch.waiting = max(0, backlog(self._log.extent(), self.state) - batch.logged)
            with consumer.large_batches if batch.logged >= TABLE_EVENTS else nullcontext():
                self.apply(batch)
            self._intake.note_stored()
            self._sweep_if_due()
            consumer.untrimmed += batch.logged
            if consumer.untrimmed > _TIDY_EVENTS:
                self.tidy()
                consumer.untrimmed = batch.logged  # its last entry stays, and slows every `extent`
        consumer.breaks.clear()
        if time.monotonic() > self._tidied[0] + _TIDY_SECONDS:
            self.tidy()
        return batch

    def apply(self, batch: Batch) -> None:
        if batch.erasures:
            self._forget(batch)
        elif batch.needs_spacer and self._consumer.shard.index == 0:
            self._log_spacer()
        self._writer.apply(batch)

    def tidy(self) -> None:
        """Check that nothing was taken out of the log since the last time, and then trim it.

        Features are moved here too, since memory can run short while no events come.
        """
        consumer, extent, position = self._consumer, self._log.extent(), self.state.position
        if order(extent.deleted) > order(self._tidied[1]) or not extent.continues_from(position):
            raise self._log.lost(position)
        if consumer.trimmed != position and self._log.trim(consumer.definition, consumer.shard):
            consumer.trimmed = position
        if self.state.erasures:
            scrubbing.scrub_soon(consumer.catalog)
        self._writer.move_features()
        self._sweep_if_due()
        if time.monotonic() > consumer.lanes_due:
            lanes.forget_old(consumer.catalog)
            consumer.lanes_due = time.monotonic() + _LANES_SECONDS
        self._tidied = time.monotonic(), position

    def _sweep_if_due(self) -> None:
        """Not while the log is pinned, since `verify` would have to start again."""
        consumer = self._consumer
        if not sweep.is_due(self.state, consumer.definition.settings.window_ms):
            return
        if (began := time.monotonic()) >= consumer.sweep_due and not consumer.catalog.pins.alive():
            self._writer.sweep()
            if (seconds := time.monotonic() - began) > _QUICK_SWEEP_SECONDS:
                consumer.sweep_due = began + _SWEEP_REST_FACTOR * seconds

    def _forget(self, batch: Batch) -> None:
        """The part of an erasure that is outside the shard, and so outside its fence."""
        catalog = self._consumer.catalog
        self._fence.confirm()
        if erasures := display.unforgotten(catalog, batch.erasures):
            spacer = self._log_spacer() if batch.needs_spacer else batch.position
            scrubbing.note_erasure(catalog, spacer)
            display.forget(catalog, erasures)
        generations.clear_abandoned(catalog)

    def _log_spacer(self) -> str:
        self.own_spacer = self._log.append_even_if_full(entries.SPACER)
        return self.own_spacer
