"""Waiting for events to be visible, and applying them if no worker is there to."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from streamsim.engine.tuning import Tuning
from streamsim.errors import InputError, WaitTimeoutError
from streamsim.store.catalog import Catalog, Definition
from streamsim.store.lease import LeaseLostError
from streamsim.store.log import START, Log, order
from streamsim.store.shard import Shard

if TYPE_CHECKING:
    from streamsim.engine.consumer import Consumer

_BLOCK_MS = 100


class Waiter:
    def __init__(self, catalog: Catalog) -> None:
        self.tuning = Tuning()
        self._catalog = catalog
        self._log = Log(catalog)
        self._consumers: dict[str, dict[int, Consumer]]
        self._start_afresh()

    def wait(self, position: str | None, timeout: float | None, apply: bool) -> None:
        deadline = None if timeout is None else time.monotonic() + timeout
        target = self._log.extent().last if position is None else position
        goal = order(target)

        def check_time() -> None:
            if deadline is not None and time.monotonic() >= deadline:
                raise WaitTimeoutError(
                    f"position {target} was not visible within {timeout:g} s; nothing is lost. "
                    "Wait again, and check that `streamsim worker` is running"
                )

        while not self._reached(goal, apply, check_time):
            check_time()
            if timeout is None and goal > order(self._log.extent().last):
                raise InputError(f"the log has no position {target}; is it from another space?")

    def _reached(self, goal: tuple[int, int], apply: bool, check_time: Callable[[], None]) -> bool:
        """Make one round of the shards."""
        definition = self._catalog.read()
        if definition is None and goal == order(START):
            return True
        if definition is None and not apply:
            time.sleep(_BLOCK_MS / 1000)
            return False
        definition = definition or self._catalog.ensure()
        reached = True
        for shard in self._catalog.shards(definition):
            position, held = shard.progress()
            if goal == order(START) and position != START:
                self._log.check(shard)
            if order(position) >= goal:
                continue
            if apply and not held and self._apply(definition, shard, goal, check_time):
                continue
            check_time()
            reached = reached and shard.await_progress(goal, _BLOCK_MS)
        return reached

    def _apply(
        self,
        definition: Definition,
        shard: Shard,
        goal: tuple[int, int],
        check_time: Callable[[], None],
    ) -> bool:
        from streamsim.engine.consumer import Consumer

        if self._pid != os.getpid():
            self._start_afresh()
        if not self._busy.acquire(blocking=False):
            return False
        try:
            consumers = self._consumers.get(definition.generation, {})
            self._consumers = {definition.generation: consumers}
            if shard.index not in consumers:
                consumers[shard.index] = Consumer(self._catalog, definition, shard, self.tuning)
            consumer = consumers[shard.index]
            consumer.after_slice = check_time
            with suppress(LeaseLostError), consumer.turn() as held:
                while held and order(consumer.state.position) < goal and consumer.apply_next():
                    if order(consumer.state.position) < goal:
                        check_time()
                return held and order(consumer.state.position) >= goal
            return False
        finally:
            self._busy.release()

    def _start_afresh(self) -> None:
        """A forked child must not share its parent's lease tokens."""
        self._pid = os.getpid()
        self._busy = threading.Lock()
        self._consumers = {}
