"""Writing a plan: its stages put their commands into slices, and each full slice is sent."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

from streamsim.engine.cache.mirror import Mirror
from streamsim.engine.tuning import KEY_BYTES
from streamsim.events.columns import Array
from streamsim.format.definition import Definition
from streamsim.format.state import Cursor, Stage
from streamsim.store.fence import Commands, Encoded, Fence
from streamsim.store.shard import Shard
from streamsim.store.writes import Writes

Emit: TypeAlias = Callable[[Commands, int], None]
"""Takes commands that must share a slice, and how many of the stage's units are then done."""


class Context(NamedTuple):
    """What the stages work with."""

    shard: Shard
    definition: Definition
    mirror: Mirror
    slice_bytes: int

    def slices(self, units: int, done: int) -> Iterator[slice]:
        """Divide the units that are left, where each writes a key or two."""
        step = max(1, self.slice_bytes // (2 * KEY_BYTES))
        return (slice(start, min(start + step, units)) for start in range(done, units, step))


def chunks(weights: Array, start: int, limit: int) -> Iterator[tuple[int, int]]:
    """Divide the units from `start` on into ranges that weigh about `limit` at most."""
    reached = weights.cumsum()
    while start < len(weights):
        before = reached[start] - weights[start]
        stop = max(start + 1, int(reached.searchsorted(before + limit, "right")))
        yield start, stop
        start = stop


class Commit:
    """One batch on its way to Redis. It knows commands and cursors, and nothing of the cache."""

    def __init__(
        self, fence: Fence, writes: Writes, journal: Callable[[], bytes] | None, slice_bytes: int
    ) -> None:
        """The journal is made only if one slice is not enough. A resumed batch has it already."""
        self._fence, self._writes, self._journal = fence, writes, journal
        self._slice_bytes = slice_bytes
        self._pending: list[Encoded] = []
        self._weight, self._cursor = 0, Cursor()

    def add(self, stage: Stage, commands: Commands, done: int) -> None:
        """Commands that must share a slice, and how many of their stage's units are then done."""
        encoded = list(map(Encoded.of, commands))
        weight = sum([len(data) + keys * KEY_BYTES for data, _, keys in encoded])
        if self._pending and self._weight + weight > self._slice_bytes:
            if self._journal:
                self._pending[:0] = self._write_journal(self._journal())
                self._journal = None
            self._fence.write(self._pending, self._cursor, wait=False)
            self._pending, self._weight = [], 0
        self._pending += encoded
        self._weight, self._cursor = self._weight + weight, Cursor(stage, done)

    def finish(self) -> None:
        if not self._journal:
            self._pending.append(Encoded.of(self._writes.drop_journal))
        self._fence.write(self._pending, Cursor(), wait=True)

    def _write_journal(self, journal: bytes) -> list[Encoded]:
        """Apart from its last part, which is returned to share the next slice.

        The cursor stays at the start, so a successor ignores a journal that is not whole.
        """
        commands = [Encoded.of(self._writes.drop_journal)]
        for at in range(0, len(journal), self._slice_bytes):
            if at:
                self._fence.write(commands, Cursor(), wait=True)
                commands = []
            part = journal[at : at + self._slice_bytes]
            commands.append(Encoded.of(self._writes.extend_journal(part)))
        return commands
