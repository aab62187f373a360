"""The background worker: it claims its share of the shards, and runs a thread for each."""

import logging
import os
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from secrets import token_hex
from typing import TYPE_CHECKING, NamedTuple

from streamsim.engine.tuning import Tuning
from streamsim.errors import BusyError, RetryableError
from streamsim.format.definition import Definition
from streamsim.format.positions import START, order
from streamsim.format.state import Halt
from streamsim.store.lease import LeaseLostError
from streamsim.store.log import Log
from streamsim.store.shard import Shard
from streamsim.store.witness import Witness

if TYPE_CHECKING:
    from streamsim.client.space import Space
    from streamsim.engine.protocol.consumer import Turn

log = logging.getLogger("streamsim")

_TICK_SECONDS = 0.25
_HEARTBEAT_SECONDS = 0.75
_CALM_SECONDS = 5.0  # after this long, the same trouble is news again


class Applied(NamedTuple):
    """What one batch did to one shard."""

    shard: int
    events: int
    rejected: int
    seconds: float


class _Task(NamedTuple):
    thread: threading.Thread
    stop: threading.Event


class Worker:
    """Applies a space's log. Any number may run: they share the shards, and the rest stand by."""

    def __init__(
        self,
        space: "Space",
        *,
        tuning: Tuning | None = None,
        on_batch: Callable[[Applied], None] | None = None,
    ) -> None:
        self._catalog = space._catalog
        self._log = Log(self._catalog)
        self._tuning = tuning or Tuning()
        self._on_batch = on_batch
        self._name = f"{socket.gethostname()}:{os.getpid()}:{token_hex(2)}"
        self._witness = Witness(self._catalog, self._name)
        self._stopping = threading.Event()
        self._tasks: dict[tuple[str, int], _Task] = {}
        self._failure: BaseException | None = None
        self._last_warning = ""

    def run(self, *, burst: bool = False) -> None:
        """Work until `stop` is called, or with `burst` until the log has been applied.

        An absent or full Redis is waited for, except in a burst. Any other error ends the run.
        """
        from streamsim.engine.warmup import warm_up

        # A wrong URL or setting is reported at once. With no settings, the first write fixes them.
        with suppress(BusyError):
            if self._catalog.read() is None and self._catalog.requested:
                self._catalog.ensure()
        warm_up()
        self._burst = burst
        next_heartbeat = 0.0
        try:
            while not self._stopping.is_set():
                try:
                    definition = self._definition()
                    serving = {generation for generation, _ in self._tasks}
                    if definition is None:
                        self._keep_only(set())
                    elif time.monotonic() > next_heartbeat or serving != {definition.generation}:
                        self._share_out(definition)
                        next_heartbeat = time.monotonic() + _HEARTBEAT_SECONDS
                    if burst and self._caught_up(definition):
                        break
                except RetryableError as error:
                    self._endure(error)
                self._stopping.wait(_TICK_SECONDS / 10 if burst else _TICK_SECONDS)
        finally:
            self._keep_only(set())
            self._catalog.workers.leave(self._name)
        if self._failure:
            raise self._failure

    def stop(self) -> None:
        """Make `run` return once the batches in hand are written."""
        self._stopping.set()

    def _definition(self) -> Definition | None:
        """Raises after a loss. Events that were logged by plain XADD create the space too."""
        from streamsim.operations import losses

        stored = self._catalog.read_unchecked()
        if lost := self._witness.lost_space(stored):
            self._keep_only(set())
            losses.record_lost_space(self._catalog, lost, self._tuning)
        if stored and self._witness.lost_events():
            losses.halt(self._catalog, Halt.LOG_LOST)
        if stored is None and self._log.extent().last != START:
            return self._catalog.ensure()
        if stored and self._catalog.update_format(stored):
            return self._definition()
        return stored and self._catalog.read()

    def _caught_up(self, definition: Definition | None) -> bool:
        last = order(self._log.extent().last)
        shards = self._catalog.shards(definition) if definition else []
        for shard in shards:
            self._log.check(shard)
        return all(order(shard.read_state().position) >= last for shard in shards)

    def _share_out(self, definition: Definition) -> None:
        """Every worker derives the same division from the list of those alive.

        With no more workers than shards, each takes every nth. Otherwise several go for the
        same shard, whose lease settles it, so that a newcomer does not unseat a warm worker.
        """
        shards = self._catalog.shards(definition)
        self._catalog.require_whole(definition)
        names = self._witness.register(definition)
        rank = names.index(self._name) if self._name in names else 0
        mine = shards[rank % len(shards) :: len(names) or 1]
        self._keep_only({(definition.generation, shard.index) for shard in mine})
        tuning = self._tuning.shared_by(len(mine))
        for shard in mine:
            if (definition.generation, shard.index) not in self._tasks:
                stop = threading.Event()
                thread = threading.Thread(
                    target=self._serve, args=(definition, shard, tuning, stop), daemon=True
                )
                self._tasks[definition.generation, shard.index] = _Task(thread, stop)
                thread.start()

    def _keep_only(self, wanted: set[tuple[str, int]]) -> None:
        leaving = [self._tasks.pop(key) for key in self._tasks.keys() - wanted]
        for task in leaving:
            task.stop.set()
        for task in leaving:
            task.thread.join()

    def _serve(
        self, definition: Definition, shard: Shard, tuning: Tuning, stop: threading.Event
    ) -> None:
        from streamsim.engine.protocol.consumer import Consumer

        consumer = Consumer(self._catalog, definition, shard, tuning, self._witness.furthest)
        try:
            while not stop.is_set():
                try:
                    with consumer.turn() as turn:
                        if turn:
                            self._consume(turn, shard, stop)
                except LeaseLostError as error:
                    log.warning("left shard %d: %s", shard.index, error)
                except RetryableError as error:
                    self._endure(error)
                stop.wait(_TICK_SECONDS)
        except BaseException as error:
            self._failure = error
            self.stop()

    def _consume(self, turn: "Turn", shard: Shard, stop: threading.Event) -> None:
        log.info("applying shard %d of %r", shard.index, self._catalog.name)
        began = time.monotonic()
        while not stop.is_set() and not self._stopping.is_set():
            batch = turn.apply_next(block_ms=int(1000 * _TICK_SECONDS))
            if batch or time.monotonic() > began + _CALM_SECONDS:
                self._last_warning = ""
            if batch and self._on_batch:
                seconds = time.monotonic() - batch.started
                self._on_batch(Applied(shard.index, batch.logged, batch.rejected, seconds))

    def _endure(self, error: RetryableError) -> None:
        if self._burst:
            raise error
        if str(error) != self._last_warning:
            self._last_warning = str(error)
            log.warning("waiting: %s", error)
