"""The write path, from a batch to Redis: resolve it into a plan, and commit that."""

from collections.abc import Callable
from functools import partial
from typing import Any

from streamsim.engine.cache.mirror import Mirror
from streamsim.engine.kernels.ring import Ring
from streamsim.engine.protocol.batch import Batch
from streamsim.engine.protocol.commit import Commit
from streamsim.engine.protocol.overdraft import Overdraft
from streamsim.engine.protocol.resolve import resolve
from streamsim.engine.protocol.review import Reviewer
from streamsim.engine.protocol.stages import Stages
from streamsim.engine.protocol.sweep import plan_sweep
from streamsim.engine.tuning import Tuning
from streamsim.events.ids import KINDS
from streamsim.format.definition import Definition
from streamsim.format.journal import Plan
from streamsim.format.state import Checkpoint, Cursor, State
from streamsim.store.fence import Fence
from streamsim.store.requests import Request
from streamsim.store.shard import Shard


class _Channel:
    """The fence of the turn in hand. A mirror outlasts turns, and reads through this.

    If it read through the writer, the two would keep each other alive after a failure.
    """

    def __init__(self, fence: Fence) -> None:
        self.fence = fence

    def ask(self, request: Request[Any]) -> Any:
        return self.fence.ask(request) if request.commands else request.parse([])


class Writer:
    """It is of no further use once a batch has failed, or another has written to the shard."""

    def __init__(
        self,
        shard: Shard,
        definition: Definition,
        tuning: Tuning,
        ring: Ring,
        fence: Fence,
        state: State,
    ) -> None:
        self._shard, self._definition, self._tuning = shard, definition, tuning
        self._channel = _Channel(fence)
        self._mirror = Mirror(shard, definition.settings, state, self._channel.ask, ring)
        self._stages = Stages(shard, definition, self._mirror, tuning)
        self.reviewer = Reviewer(shard, definition.settings, tuning, self._mirror)
        self._serial: int | None = fence.serial  # the slice that the mirror is good for

    @property
    def state(self) -> State:
        return self._mirror.state

    def is_at(self, found: Checkpoint) -> bool:
        return (found.serial, found.state, found.in_batch) == (self._serial, self.state, False)

    def go_on_under(self, fence: Fence, overdraft: Overdraft) -> None:
        self._channel.fence, self._overdraft = fence, overdraft

    def apply(self, batch: Batch) -> None:
        self._serial = None
        plan = resolve(batch, self._definition, self._mirror, self._shard.reads)
        self.reviewer.review_batch(plan, batch.waiting)
        self._start(plan)

    def move_features(self) -> None:
        """Widen or narrow some, if memory or their sizes call for that."""
        if plan := self.reviewer.review_between_batches():
            self._serial = None
            self._start(plan)
            self.reviewer.rest()

    def sweep(self) -> None:
        self._serial = None
        self._start(plan_sweep(self._mirror, self._shard.reads))

    def resume(self, cursor: Cursor) -> None:
        """Finish a batch from its journal, with the mirror where resolving it had left another."""
        self._serial = None
        plan, totals = Plan.parse(self._channel.ask(self._shard.reads.journal))
        for kind, population in zip(KINDS, self._mirror.populations, strict=True):
            self._mirror.issue(kind, plan.new_names[kind])
            population.totals[plan.changed_ordinals(kind)] = totals[kind]
        self._commit(plan, cursor, None)

    def _start(self, plan: Plan) -> None:
        journal = partial(plan.dump, [each.totals for each in self._mirror.populations])
        self._commit(plan, Cursor(), journal)

    def _commit(self, plan: Plan, start: Cursor, journal: Callable[[], bytes] | None) -> None:
        fence = self._channel.fence
        fence.may_overdraw = partial(self._overdraft.allows, plan.takes_memory)
        commit = Commit(fence, self._shard.writes, journal, self._tuning.slice_bytes)
        self._stages.write(plan, start, commit)
        self._mirror.state, self._serial = plan.state, fence.serial
