"""When a worker writes although Redis is full."""

from streamsim.engine.protocol.intake import Intake
from streamsim.format.definition import Definition
from streamsim.format.positions import START, order
from streamsim.store import health
from streamsim.store.catalog import Catalog
from streamsim.store.log import Log
from streamsim.store.shard import Shard


class Overdraft:
    def __init__(self, catalog: Catalog, definition: Definition, shard: Shard) -> None:
        self._catalog, self._definition, self._shard = catalog, definition, shard
        self._searched = self._last_removal = START

    def allows(self, takes_memory: bool) -> bool:
        """Whether the next slice of a plan may go ahead.

        One that takes memory may do so only within bounds, and only to finish its batch, which
        `verify` waits for, or because an erasure or an expiry waits in the log.
        """
        if self._catalog.read_unchecked() != self._definition:
            return False  # it is a rebuild's copy
        if not takes_memory:
            return True
        memory = health.memory(self._shard.link)
        if not memory or memory.used_bytes > memory.limit_bytes + memory.overdraft_bytes:
            return False
        found = self._shard.link.ask(self._shard.reads.checkpoint)
        return found.in_batch or self._removal_follows(found.state.position)

    def _removal_follows(self, position: str) -> bool:
        """Each entry is searched once, however often this is asked."""
        log, start = Log(self._catalog), max(position, self._searched, key=order)
        intake = Intake(log, self._shard, start, None, self._definition.precision)
        for batch in intake.replay(log.extent().last):
            self._searched = batch.position
            if batch.erasures or batch.expiries:
                self._last_removal = batch.position
        return order(self._last_removal) > order(position)
