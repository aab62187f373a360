"""Taking turns at one shard, and recording why it must halt if it must."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from streamsim.engine.kernels.ring import Ring
from streamsim.engine.protocol.turn import Post, Turn
from streamsim.engine.protocol.writer import Writer
from streamsim.engine.tuning import Tuning
from streamsim.errors import DamageError, LogLostError, RetryableError, UnavailableError
from streamsim.format.definition import Definition
from streamsim.format.positions import Furthest
from streamsim.format.state import Checkpoint, Halt, stages
from streamsim.store import health
from streamsim.store.catalog import Catalog
from streamsim.store.fence import Fence, fenced
from streamsim.store.lease import Lease, LeaseLostError
from streamsim.store.link import BrokenSessionError
from streamsim.store.log import Log
from streamsim.store.shard import Shard

_MOST_BREAKS = 4


class Consumer:
    """It keeps its writer, and so its mirror, between turns, unless another wrote meanwhile."""

    def __init__(
        self,
        catalog: Catalog,
        definition: Definition,
        shard: Shard,
        tuning: Tuning,
        furthest: Furthest | None = None,
    ) -> None:
        self._shard, self._tuning = shard, tuning
        self._post = Post(catalog, definition, Lease(shard), Log(catalog), furthest or Furthest())
        self._stages = stages(definition.settings.kinds)
        self._ring = Ring.make(tuning.cache_bytes)  # each mirror reuses the last one's memory
        self._writer: Writer | None = None
        self._dials = 0  # a restart or a failover shows as a new connection

    @contextmanager
    def turn(self, after_slice: Callable[[], None] = lambda: None) -> Iterator[Turn | None]:
        """Hold the lease if it is free, and first finish any batch that was left half written.

        `after_slice` is called within a batch that takes several. It may raise, to leave it.
        """
        post = self._post
        if (found := post.lease.take()) is None:
            yield None
            return
        with post.lease.kept():
            post.log.require_running(found.state)
            self._prepare(found)
            with (
                self._counting_breaks(found),
                fenced(post.lease, found.serial, self._stages) as fence,
                self._halting(fence),
            ):
                writer = self._writer = self._writer or Writer(
                    self._shard, post.definition, self._tuning, self._ring, fence, found.state
                )
                writer.go_on_under(fence)
                if found.in_batch:
                    writer.resume(found.cursor(self._stages), after_slice)
                yield (turn := Turn(post, fence, writer, self._tuning.batch_events, after_slice))
                turn.tidy()

    def _prepare(self, found: Checkpoint) -> None:
        link = self._shard.link
        if not (self._writer and self._writer.is_at(found)):
            self._writer = None
            health.require_safe(link)
            self._post.catalog.retire_previous()
            slice_bytes = min(self._tuning.slice_bytes, health.write_limit_bytes(link))
            self._tuning = replace(self._tuning, slice_bytes=slice_bytes)
        if not self._writer or self._dials != link.dials:
            dials = link.dials
            self._shard.note_history()
            self._dials = dials

    @contextmanager
    def _counting_breaks(self, found: Checkpoint) -> Iterator[None]:
        """A server that answers, but hangs up at the same point each time, is enforcing a limit."""
        breaks = self._post.breaks
        try:
            yield
        except BrokenSessionError:
            breaks.append((found.state.position, found.stage_index, found.done))
            if breaks[-_MOST_BREAKS:] != [breaks[-1]] * _MOST_BREAKS:
                raise
            breaks.clear()
            raise UnavailableError(
                f"Redis at {self._post.catalog.server.where} keeps hanging up in the middle of a "
                "batch; raise its client-query-buffer-limit and client-output-buffer-limit"
            ) from None

    @contextmanager
    def _halting(self, fence: Fence) -> Iterator[None]:
        try:
            yield
        except (LogLostError, DamageError) as error:
            if self._shard.read_state().lost:
                raise
            fence.confirm()  # a successor trims past what a stalled worker saw, which is no loss
            if self._post.catalog.stored() != self._post.definition:
                raise LeaseLostError from None  # it was dropped or replaced
            with suppress(RetryableError):
                self._shard.halt(Halt.DAMAGED if isinstance(error, DamageError) else Halt.LOG_LOST)
            raise
