"""Applying the log to one shard."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from streamsim.engine.commit import Writer
from streamsim.engine.intake import Batch, Intake
from streamsim.engine.mirror import Mirror
from streamsim.engine.plan import Plan
from streamsim.engine.resolve import resolve
from streamsim.engine.steps import Steps
from streamsim.engine.tuning import Tuning
from streamsim.errors import LogLostError, RetryableError
from streamsim.store import display, health, sweep
from streamsim.store.catalog import Catalog
from streamsim.store.definition import Definition
from streamsim.store.lease import Lease, LeaseLostError
from streamsim.store.log import Log
from streamsim.store.positions import START, order
from streamsim.store.shard import Cursor, Shard, State

_TIDY_SECONDS = 0.5
_TIDY_EVENTS = 10_000


class Consumer:
    """One shard's writer. It keeps its mirror between turns, unless another wrote meanwhile."""

    def __init__(
        self, catalog: Catalog, definition: Definition, shard: Shard, tuning: Tuning
    ) -> None:
        self.shard = shard
        self.after_slice: Callable[[], None] = lambda: None
        """Called within a batch that takes several slices. It may raise, to leave the batch."""
        self._catalog = catalog
        self._log = Log(catalog)
        self._definition = definition
        self._tuning = tuning
        self._lease = Lease(shard)
        self._writer = Writer(self._lease)
        self._serial: int | None = None  # the slice that the mirror is good for
        self._trimmed = START
        self._untrimmed = 0  # at most this many applied events are in the log
        self._seen = START, 0  # the last entry that this consumer took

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
        with self._lease.kept(), self._writer.session(serial), self._noting_loss():
            if serial != self._serial or state != self.state or cursor.step:
                self._serial = None
                health.require_safe(self.shard.link)
                self._catalog.retire_previous()
                self._mirror = Mirror(
                    self.shard, self._definition, state, self._writer, self._tuning
                )
                self._steps = Steps(self._mirror)
                if cursor.step:
                    self._commit(self._recover(), cursor)
            self._check_continuity(self.state.position, state.lost)
            precision = self._definition.precision
            self._intake = Intake(self._log, self.state.position, self.state.checksum, precision)
            self._tidied = time.monotonic(), self.state
            yield True
            self._tidy()

    def apply_next(self, block_ms: int = 0) -> Batch | None:
        """Apply whatever is waiting, up to a batch."""
        if self._lease.lost:
            raise LeaseLostError
        if batch := self._intake.next_batch(self._tuning.batch_events, block_ms):
            self._seen = batch.position, batch.checksum
            self.apply(batch)
            self._untrimmed += batch.logged
            if self._untrimmed > _TIDY_EVENTS:
                self._tidy()
                self._untrimmed = batch.logged  # its last entry stays, and slows every `extent`
        if time.monotonic() > self._tidied[0] + _TIDY_SECONDS:
            self._tidy()
        return batch

    def apply(self, batch: Batch) -> None:
        self._serial = None
        if batch.erasures:
            self._writer.read([])  # labels are outside the shard, and so outside its fence
            display.forget_once(self._catalog, batch.erasures)
            sweep.clear_abandoned(self._catalog)  # it has the erased ids too
        self._commit(resolve(self._mirror, batch), Cursor())

    def _check_continuity(self, position: str, lost: int) -> None:
        """If Redis went back in time with log and shard together, only our memory can tell."""
        if lost:
            raise self._log.lost(position)
        if order(position) < order(self._seen[0]):
            self._log.read(*self._seen, count=1, block_ms=0)

    @contextmanager
    def _noting_loss(self) -> Iterator[None]:
        """Record a loss, so that restarting the worker does not pass over it."""
        try:
            yield
        except LogLostError:
            # A successor trims past the entry that a stalled worker last saw, which is no loss.
            self._writer.read([])
            if self._catalog.read() != self._definition:
                raise LeaseLostError from None  # it was dropped or replaced
            with suppress(RetryableError):
                self.shard.link.call("HSET", self.shard.keys.state, "lost", 1)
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
