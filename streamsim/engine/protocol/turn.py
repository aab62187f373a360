"""Following the log, for as long as a shard's lease is held."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from streamsim.engine.protocol.intake import Batch, Intake
from streamsim.engine.protocol.writer import Writer
from streamsim.format import entries
from streamsim.format.definition import Definition
from streamsim.format.positions import START, Furthest, order
from streamsim.format.state import State
from streamsim.store import display, generations, scrubbing
from streamsim.store.catalog import Catalog
from streamsim.store.fence import Fence
from streamsim.store.lease import Lease, LeaseLostError
from streamsim.store.log import Log

_TIDY_SECONDS = 0.5
_TIDY_EVENTS = 10_000


@dataclass
class Post:
    """Which shard a consumer serves, and what it remembers of the log from turn to turn."""

    catalog: Catalog
    definition: Definition
    lease: Lease
    log: Log
    furthest: Furthest
    trimmed: str = START
    untrimmed: int = 0
    """At most this many applied events are in the log."""
    breaks: list[object] = field(default_factory=list)
    """Where the turns had begun that have broken since the last batch."""


class Turn:
    def __init__(
        self,
        post: Post,
        fence: Fence,
        writer: Writer,
        batch_events: int,
        after_slice: Callable[[], None],
    ) -> None:
        self.own_spacer: str | None = None
        """The last that this turn logged. Like any entry, it has to be applied."""
        self._post, self._log, self._fence, self._writer = post, post.log, fence, writer
        self._batch_events, self._after_slice = batch_events, after_slice
        state = writer.state
        self._intake = Intake(self._log, state.position, state.checksum, post.definition.precision)
        self._tidied = time.monotonic(), state.position
        # If Redis went back in time with log and shard together, only our memory can tell.
        position, checksum = post.furthest.entry
        if order(state.position) < order(position):
            self._log.read(position, checksum, count=1, block_ms=0)

    @property
    def state(self) -> State:
        return self._writer.state

    def apply_next(self, block_ms: int = 0, until: str | None = None) -> Batch | None:
        """Apply whatever is waiting, up to a batch or the position `until`."""
        post = self._post
        if post.lease.lost:
            raise LeaseLostError
        if batch := self._intake.next_batch(self._batch_events, block_ms, until):
            post.furthest.note(batch.position, batch.checksum)
            self.apply(batch)
            post.untrimmed += batch.logged
            if post.untrimmed > _TIDY_EVENTS:
                self.tidy()
                post.untrimmed = batch.logged  # its last entry stays, and slows every `extent`
        post.breaks.clear()
        if time.monotonic() > self._tidied[0] + _TIDY_SECONDS:
            self.tidy()
        return batch

    def apply(self, batch: Batch) -> None:
        if batch.erasures:
            self._forget(batch)
        elif batch.needs_spacer and self._post.lease.shard.index == 0:
            self._log_spacer()
        self._writer.apply(batch, self._after_slice)

    def tidy(self) -> None:
        """Check that nothing was taken out of the log since the last time, and then trim it."""
        post, extent, position = self._post, self._log.extent(), self.state.position
        if order(extent.deleted) > order(self._tidied[1]) or not extent.continues_from(position):
            raise self._log.lost(position)
        if post.trimmed != position and self._log.trim(post.definition, post.lease.shard):
            post.trimmed = position
        if self.state.erasures:
            scrubbing.scrub_soon(post.catalog)
        self._tidied = time.monotonic(), position

    def _forget(self, batch: Batch) -> None:
        """The part of an erasure that is outside the shard, and so outside its fence."""
        catalog = self._post.catalog
        self._fence.confirm()
        if erasures := display.unforgotten(catalog, batch.erasures):
            spacer = self._log_spacer() if batch.needs_spacer else batch.position
            scrubbing.note_erasure(catalog, spacer)
            display.forget(catalog, erasures)
        generations.clear_abandoned(catalog)

    def _log_spacer(self) -> str:
        self.own_spacer = self._log.append(entries.SPACER)
        return self.own_spacer
