"""A shard, and the state that says how far it has come."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from enum import IntEnum
from secrets import token_hex
from typing import Any, NamedTuple
from zlib import crc32

from streamsim.format.keys import ShardKeys
from streamsim.store.link import Command, Link
from streamsim.store.scripts import Script

HALTED = "a worker has stopped because of that"


def pairs(flat: Iterable[Any]) -> dict[Any, Any]:
    """A reply of alternating fields and values, as a dict."""
    values = iter(flat)
    return dict(zip(values, values, strict=True))


def shard_of(name: bytes, shards: int) -> int:
    """Which shard keeps the row of an id."""
    return crc32(name) % shards


class Halt(IntEnum):
    """Why a shard must not go on until it is rebuilt."""

    LOG_LOST = 1
    SPACE_LOST = 2
    DAMAGED = 3


_HALT = Script("halt", SPACE_LOST=int(Halt.SPACE_LOST))


@dataclass(slots=True)
class State:
    """The fields of a shard's `state` hash that a batch moves forward."""

    position: str = "0-0"
    """The last log entry applied."""
    checksum: int = 0
    """That entry's, to notice if Redis issues its position again."""
    lost: int = 0
    """A `Halt`, or 0."""
    events: int = 0
    rejected: int = 0
    outdated: int = 0
    """Events that lost to a later rating, removal or erasure."""
    erasures: int = 0
    ratings: int = 0
    rating_sum: int = 0
    users: int = 0
    """Those with a rating, and likewise `items`."""
    items: int = 0
    user_ids: int = 0
    """The dense ids ever issued, and likewise `item_ids`."""
    item_ids: int = 0
    first: str = ""
    """The first log entry that the space ever applied, if that is known."""

    @classmethod
    def parse(cls, stored: dict[bytes, bytes]) -> "State":
        state = cls()
        for name in _STATE_FIELDS:
            if value := stored.get(name.encode()):
                setattr(state, name, value.decode() if name in _TEXT_FIELDS else int(value))
        return state

    def since(self, before: "State") -> list[str | int]:
        """The position and the fields that have changed, as arguments for HSET."""
        changed = (f for f in _STATE_FIELDS[1:] if getattr(self, f) != getattr(before, f))
        return [word for name in ("position", *changed) for word in (name, getattr(self, name))]

    def ids_issued(self) -> tuple[int, int]:
        return self.user_ids, self.item_ids


_STATE_FIELDS = [field.name for field in fields(State)]
_TEXT_FIELDS = {"position", "first"}


class Cursor(NamedTuple):
    """How far a batch that is half written has come: its step, and that step's units done."""

    step: int = 0
    done: int = 0

    @classmethod
    def parse(cls, stored: dict[bytes, bytes]) -> "Cursor":
        return cls(int(stored.get(b"step", 0)), int(stored.get(b"done", 0)))

    def fields(self) -> tuple[str | int, ...]:
        return "step", self.step, "done", self.done


class Progress(NamedTuple):
    reached: bool
    held: bool
    """A worker has the lease."""
    alive: bool
    """It has not been dropped or rebuilt."""
    first: str
    """As in `State`, once the position is reached."""


@dataclass(frozen=True, eq=False)
class Shard:
    index: int
    keys: ShardKeys
    link: Link

    def read_state(self) -> State:
        return State.parse(pairs(self.link.call("HGETALL", self.keys.state)))

    def progress(self, goal: tuple[int, int], block_ms: int) -> Progress:
        """Whether a position is visible, after blocking for up to `block_ms` until it is."""
        ms, sequence = divmod(max(0, (goal[0] << 64) + goal[1] - 1), 2**64)
        block = ("BLOCK", block_ms) if block_ms else ()
        moved, held, alive = self.link.batch(
            [
                ("XREAD", *block, "STREAMS", self.keys.progress, f"{ms}-{sequence}"),
                ("EXISTS", self.keys.lease),
                ("EXISTS", self.keys.stamp),
            ]
        )
        _, (_, first) = moved[0][1][0] if moved else (None, (None, b""))
        return Progress(bool(moved and alive), bool(held), bool(alive), first.decode())

    def announce(self, state: State) -> Command:
        """The command that wakes waiters. `progress` is a stream of one entry: the position."""
        return ("XADD", self.keys.progress, "MAXLEN", 1, state.position, "first", state.first)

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
