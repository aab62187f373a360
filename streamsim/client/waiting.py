"""Waiting for events to be visible, and applying them if no worker is there to."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from streamsim.engine.tuning import Tuning
from streamsim.errors import InputError, LogLostError, WaitTimeoutError
from streamsim.format.definition import Definition
from streamsim.format.positions import START, order
from streamsim.store.catalog import Catalog
from streamsim.store.lease import LeaseLostError
from streamsim.store.link import InterruptedSessionError
from streamsim.store.log import Log
from streamsim.store.shard import Shard

if TYPE_CHECKING:
    from streamsim.engine.protocol.consumer import Consumer

_BLOCK_MS = 100
_GRACE_SECONDS = 1.0  # for a worker of many spaces to wake to this one


def _require_kept(goal: tuple[int, int], first: str) -> None:
    """Having passed a position is not having applied it, if the log has started again since."""
    if first and order(START) < goal < order(first):
        raise LogLostError(
            f"position {goal[0]}-{goal[1]} is from before this space's first event, so Redis lost "
            "it or the space was dropped; send the event again"
        )


class Waiter:
    def __init__(self, catalog: Catalog) -> None:
        self.tuning = Tuning()
        self._catalog = catalog
        self._log = Log(catalog)
        self._consumers: dict[str, dict[int, Consumer]]
        self._definition: Definition | None = None
        self._worker_seen = False
        self._own_spacer: str | None = None
        self._start_afresh()

    def wait(self, position: str | None, timeout: float | None, apply: bool) -> None:
        deadline = None if timeout is None else time.monotonic() + timeout
        target = self._log.extent().last if position is None else position
        goal = order(target)

        def check_time() -> None:
            if deadline is not None and time.monotonic() >= deadline:
                raise WaitTimeoutError(
                    self._unlogged(target)
                    or f"position {target} was not visible within {timeout:g} s; nothing is lost. "
                    "Wait again, and check that `streamsim worker` is running"
                )

        grace_end = time.monotonic() + (_GRACE_SECONDS if timeout != 0 else 0)
        while not self._reached(goal, apply, timeout != 0, grace_end, check_time):
            check_time()
            if timeout is None and (problem := self._unlogged(target)):
                raise InputError(problem)
        spacer, self._own_spacer = self._own_spacer, None
        if spacer:  # the caller's position is visible, whether or not there is time for this
            with suppress(WaitTimeoutError):
                self.wait(spacer, deadline and max(0, deadline - time.monotonic()), apply)

    def finish_batch(self) -> None:
        """Any that a worker left half written. One that only moves features has no position."""
        definition = self._catalog.existing()
        for shard in self._catalog.shards(definition):
            if shard.link.ask(shard.reads.checkpoint).in_batch:
                self._apply(definition, shard, order(START), lambda: None)

    def _unlogged(self, position: str) -> str | None:
        """What to say if the log has not come this far."""
        if order(position) <= order(self._log.extent().last):
            return None
        return (
            f"the log has no position {position}; it is from another space, or from before this "
            "one was dropped or Redis lost its data"
        )

    def _reached(
        self,
        goal: tuple[int, int],
        apply: bool,
        patient: bool,
        grace_end: float,
        check_time: Callable[[], None],
    ) -> bool:
        """Make one round of the shards."""
        if goal == order(START):
            definition = self._catalog.read()
            for shard in self._catalog.shards(definition) if definition else ():
                self._log.check(shard)  # the log is empty: is it new, or was it deleted?
            return True
        definition = self._definition = self._definition or self._catalog.read()
        if definition is None and (not apply or self._log.extent().last == START):
            self._catalog.link.pause(_BLOCK_MS / 1000)
            return False
        definition = definition or self._catalog.ensure()
        reached = True
        for shard in self._catalog.shards(definition):
            # Having seen a worker, assume that it is still there and save a round trip.
            progress = shard.progress(goal, _BLOCK_MS if self._worker_seen and patient else 0)
            self._worker_seen = progress.held or not apply
            if not progress.alive:
                self._definition = None
                self._catalog.require_whole(definition)
                return False
            if progress.halted:  # it may have passed the position without applying it
                self._log.check(shard)
            if progress.reached:
                _require_kept(goal, progress.first)
                continue
            if progress.held:
                reached = False
            elif apply and time.monotonic() < grace_end and self._catalog.workers.alive():
                self._worker_seen, reached = True, False
            elif apply:
                reached &= shard.link.apart(
                    partial(self._apply, definition, shard, goal, check_time)
                )
            else:
                self._log.check(shard)  # that may be why there is no worker
                reached = False
        return reached

    def _apply(
        self,
        definition: Definition,
        shard: Shard,
        goal: tuple[int, int],
        check_time: Callable[[], None],
    ) -> bool:
        from streamsim.engine.protocol.consumer import Consumer

        if self._catalog.update_format(definition):
            self._definition = None
            return False
        if self._pid != os.getpid():
            self._start_afresh()
        if not self._busy.acquire(timeout=_BLOCK_MS / 1000):
            return False
        try:
            consumers = self._consumers.get(definition.generation, {})
            self._consumers = {definition.generation: consumers}
            if shard.index not in consumers:
                tuning = self.tuning.shared_by(definition.settings.shards)
                consumers[shard.index] = Consumer(self._catalog, definition, shard, tuning)
            consumer = consumers[shard.index]
            # If its connection broke, the call below finds out whether Redis is back.
            with (
                suppress(LeaseLostError, InterruptedSessionError),
                consumer.turn(check_time) as turn,
            ):
                while turn and order(turn.state.position) < goal and turn.apply_next():
                    self._own_spacer = turn.own_spacer or self._own_spacer
                    if order(turn.state.position) < goal:
                        check_time()
                if turn and order(turn.state.position) >= goal:
                    _require_kept(goal, turn.state.first)
                    return True
            shard.progress(goal, _BLOCK_MS)
            return False
        finally:
            self._busy.release()

    def _start_afresh(self) -> None:
        """A forked child must not share its parent's lease tokens."""
        self._pid = os.getpid()
        self._busy = threading.Lock()
        self._consumers = {}
