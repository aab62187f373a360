"""A worker's duty to one space: it claims its share of the shards, and runs a thread for each."""

import logging
import math
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from streamsim.engine.tuning import Tuning
from streamsim.errors import RetryableError
from streamsim.format.definition import Definition
from streamsim.format.positions import START, order
from streamsim.format.state import Halt
from streamsim.store.catalog import Catalog
from streamsim.store.lease import LeaseLostError
from streamsim.store.log import Log
from streamsim.store.shard import Shard
from streamsim.store.witness import Witness

if TYPE_CHECKING:
    from streamsim.engine.protocol.consumer import Consumer, Turn

log = logging.getLogger("streamsim")

_TICK_SECONDS = 0.25
_HEARTBEAT_SECONDS = 0.75
_CALM_SECONDS = 5.0  # after this long, the same trouble is news again


_Key: TypeAlias = tuple[str, int]
"""A generation, and a shard's index."""


class Applied(NamedTuple):
    """What one batch did to one shard."""

    shard: int
    events: int
    rejected: int
    seconds: float
    space: str


class _Task(NamedTuple):
    thread: threading.Thread
    stop: threading.Event


class Post(NamedTuple):
    """What all of one worker's duties share."""

    name: str
    tuning: Tuning
    on_batch: Callable[[Applied], None] | None
    stopping: threading.Event
    large_batches: threading.Semaphore


class Duty:
    """Between spells of `work` it is *asleep*: it has no thread or lease, but has its cache."""

    def __init__(self, catalog: Catalog, post: Post) -> None:
        self.catalog = catalog
        self.seen = START
        """The end of the log, when it last fell asleep."""
        self.last_batch = -math.inf
        self._log, self._post, self._tuning = Log(catalog), post, post.tuning
        self._witness = Witness(catalog, post.name)
        self._tasks: dict[_Key, _Task] = {}
        self._consumers: dict[_Key, Consumer] = {}
        self._failure: BaseException | None = None
        self._burst = self._shrinking = False
        self._last_warning = ""

    def work(self, burst: bool, may_sleep: Callable[[float], bool] = lambda _: False) -> bool:
        """Until the worker stops, or all is applied and `may_sleep(seconds since a batch)`.

        Returns whether the space exists.
        """
        self._burst, self._failure, next_heartbeat, definition = burst, None, 0.0, None
        stopping = self._post.stopping
        try:
            while not stopping.is_set() and not self._failure:
                try:
                    definition = self._definition()
                    if self._shrinking:
                        self._restart_with_less()
                    serving = {generation for generation, _ in self._tasks}
                    if definition is None:
                        self._keep_only(set())
                        self._consumers = {}
                    elif time.monotonic() > next_heartbeat or serving != {definition.generation}:
                        self._share_out(definition)
                        next_heartbeat = time.monotonic() + _HEARTBEAT_SECONDS
                    is_idle = burst or may_sleep(time.monotonic() - self.last_batch)
                    if is_idle and self._caught_up(definition):
                        break
                except RetryableError as error:
                    self._endure(error)
                stopping.wait(_TICK_SECONDS / 10 if burst else _TICK_SECONDS)
        finally:
            self._keep_only(set())
        if self._failure:
            raise self._failure
        return definition is not None

    def stay_known(self, life_ms: int) -> bool:
        """While asleep. Returns whether Redis had forgotten this worker, which calls for a look."""
        return self._witness.renew(life_ms)

    def leave(self) -> None:
        self._consumers = {}
        self._witness.leave()

    def cached_bytes(self) -> int:
        return sum(consumer.ring.size_bytes for consumer in list(self._consumers.values()))

    def drop_cache(self) -> None:
        """While asleep."""
        self._consumers, self._tuning, self._shrinking = {}, self._post.tuning, False

    def halve_cache(self) -> None:
        """While at work. It takes effect after the batch in hand."""
        self._shrinking = True

    def _restart_with_less(self) -> None:
        self._tuning = replace(self._tuning, cache_bytes=self.cached_bytes() // 2)
        self._keep_only(set())
        self._consumers, self._shrinking = {}, False

    def _definition(self) -> Definition | None:
        """Raises after a loss. Events that were logged by plain XADD create the space too."""
        from streamsim.operations import losses

        stored = self.catalog.read_unchecked()
        if lost := self._witness.lost_space(stored):
            self._keep_only(set())
            losses.record_lost_space(self.catalog, lost, self._tuning)
        if stored and self._witness.lost_events():
            losses.halt(self.catalog, Halt.LOG_LOST)
        if stored is None and self._log.extent().last != START:
            return self.catalog.ensure()
        if stored and self.catalog.update_format(stored):
            return self._definition()
        return stored and self.catalog.read()

    def _caught_up(self, definition: Definition | None) -> bool:
        self.seen = self._log.extent().last
        shards = self.catalog.shards(definition) if definition else []
        for shard in shards:
            self._log.check(shard)
        return all(order(shard.read_state().position) >= order(self.seen) for shard in shards)

    def _share_out(self, definition: Definition) -> None:
        """Every worker derives the same division from the list of those alive.

        With no more workers than shards, each takes every nth. Otherwise several go for the
        same shard, whose lease settles it, so that a newcomer does not unseat a warm worker.
        """
        from streamsim.engine.protocol.consumer import Consumer

        shards = self.catalog.shards(definition)
        self.catalog.require_whole(definition)
        names = self._witness.register(definition)
        rank = names.index(self._post.name) if self._post.name in names else 0
        mine = shards[rank % len(shards) :: len(names) or 1]
        self._keep_only(wanted := {(definition.generation, shard.index) for shard in mine})
        self._consumers = {key: self._consumers[key] for key in self._consumers.keys() & wanted}
        tuning = self._tuning.shared_by(len(mine))
        for shard in mine:
            if (key := (definition.generation, shard.index)) not in self._tasks:
                if key not in self._consumers:
                    shared = self._witness.furthest, self._post.large_batches
                    self._consumers[key] = Consumer(
                        self.catalog, definition, shard, tuning, *shared
                    )
                stop = threading.Event()
                arguments = self._consumers[key], stop
                thread = threading.Thread(target=self._serve, args=arguments, daemon=True)
                self._tasks[key] = _Task(thread, stop)
                thread.start()

    def _keep_only(self, wanted: set[_Key]) -> None:
        leaving = [self._tasks.pop(key) for key in self._tasks.keys() - wanted]
        for task in leaving:
            task.stop.set()
        for task in leaving:
            task.thread.join()

    def _serve(self, consumer: "Consumer", stop: threading.Event) -> None:
        """It takes one turn, even if it is told to stop at once, since a turn also tidies up."""
        shard = consumer.shard
        try:
            while True:
                try:
                    with consumer.turn() as turn:
                        if turn:
                            self._consume(turn, shard, stop)
                except LeaseLostError as error:
                    log.warning("left shard %d of %r: %s", shard.index, self.catalog.name, error)
                except RetryableError as error:
                    self._endure(error)
                if stop.wait(_TICK_SECONDS):
                    return
        except BaseException as error:
            self._failure = error

    def _consume(self, turn: "Turn", shard: Shard, stop: threading.Event) -> None:
        began = time.monotonic()
        while not stop.is_set() and not self._post.stopping.is_set():
            batch = turn.apply_next(block_ms=int(1000 * _TICK_SECONDS))
            if batch or time.monotonic() > began + _CALM_SECONDS:
                self._last_warning = ""
            if batch:
                self.last_batch = time.monotonic()
            if batch and self._post.on_batch:
                counts = batch.logged, batch.rejected, self.last_batch - batch.started
                self._post.on_batch(Applied(shard.index, *counts, self.catalog.name))

    def _endure(self, error: RetryableError) -> None:
        if self._burst:
            raise error
        if str(error) != self._last_warning:
            self._last_warning = str(error)
            log.warning("waiting, for %r: %s", self.catalog.name, error)
