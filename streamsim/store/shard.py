"""A shard: where it is, and what can be asked of it."""

from secrets import token_hex
from typing import NamedTuple

from streamsim.format.keys import ShardKeys
from streamsim.format.state import Halt, State
from streamsim.store import forcing, health
from streamsim.store.link import Link
from streamsim.store.reads import Reads
from streamsim.store.requests import Command
from streamsim.store.scripts import Script
from streamsim.store.writes import Writes

HALTED = "a worker has stopped because of that"

_HALT = Script("halt", SPACE_LOST=int(Halt.SPACE_LOST))


class Progress(NamedTuple):
    reached: bool
    halted: bool
    held: bool
    """A worker has the lease."""
    alive: bool
    """It has not been dropped or rebuilt."""
    first: str
    """As in `State`, once the position is reached."""


class Shard:
    def __init__(self, index: int, keys: ShardKeys, link: Link, sharing: int = 1) -> None:
        self.index = index
        self.keys = keys
        self.link = link
        self.sharing = sharing
        """How many of the space's shards are on its server."""
        self.reads, self.writes = Reads(keys), Writes(keys)

    def read_state(self) -> State:
        return self.link.ask(self.reads.checkpoint).state

    def progress(self, goal: tuple[int, int], block_ms: int) -> Progress:
        """Whether a position is visible, after blocking for up to `block_ms` until it is."""
        # XREAD gives what is after an id, so it gets the one just before the goal.
        ms, sequence = divmod(max(0, (goal[0] << 64) + goal[1] - 1), 2**64)
        block = ("BLOCK", block_ms) if block_ms else ()
        moved, held, alive, halt = self.link.batch(
            [
                ("XREAD", *block, "STREAMS", self.keys.progress, f"{ms}-{sequence}"),
                ("EXISTS", self.keys.lease),
                ("EXISTS", self.keys.stamp),
                ("HGET", self.keys.state, "lost"),
            ]
        )
        _, (_, first) = moved[0][1][0] if moved else (None, (None, b""))
        halted = bool(int(halt or 0))
        return Progress(bool(moved and alive), halted, bool(held), bool(alive), first.decode())

    def await_batch(self, block_ms: int, after: str = "$") -> str | None:
        """Until it is past a position, by default its own. Returns the one that it has reached."""
        moved = self.link.call("XREAD", "BLOCK", block_ms, "STREAMS", self.keys.progress, after)
        return str(moved[0][1][-1][0], "ascii") if moved else None

    def note_history(self) -> None:
        """Before writing. If Redis has gone back in time, readers have ordinals that are free."""
        history = health.history(self.link).encode()
        if not history or history != self.link.ask(self.reads.checkpoint).history:
            commands = self.restamp(), ("HSET", self.keys.state, "history", history)
            forcing.write(self.link, commands)

    def halt(self, reason: Halt) -> None:
        """Record a loss or damage, so that restarting the worker does not pass over it."""
        keys = self.keys.state, self.keys.stamp
        self.link.call("EVALSHA", _HALT.sha, 2, *keys, int(reason), token_hex(4))

    def retire(self) -> None:
        """Stop its worker and turn its readers away, ahead of the removal of its other keys."""
        self.link.call("UNLINK", self.keys.stamp, self.keys.state)

    def restamp(self, *, new: bool = False) -> Command:
        """The command that makes readers drop what they have cached about this shard."""
        return ("SET", self.keys.stamp, token_hex(4), "NX" if new else "XX")
