"""A shard, and the state that says how far it has come."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from secrets import token_hex
from typing import Any, NamedTuple
from zlib import crc32

from streamsim.store.keys import ShardKeys
from streamsim.store.link import Command, Link


def pairs(flat: Iterable[Any]) -> dict[Any, Any]:
    """A reply of alternating fields and values, as a dict."""
    values = iter(flat)
    return dict(zip(values, values, strict=True))


def shard_of(name: bytes, shards: int) -> int:
    """Which shard keeps the row of an id."""
    return crc32(name) % shards


@dataclass(slots=True)
class State:
    """The fields of a shard's `state` hash that a batch moves forward."""

    position: str = "0-0"
    """The last log entry applied."""
    checksum: int = 0
    """That entry's, to notice if Redis issues its position again."""
    lost: int = 0
    """1 once a worker has found that the log does not continue from here."""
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

    @classmethod
    def parse(cls, stored: dict[bytes, bytes]) -> "State":
        state = cls(position=stored.get(b"position", b"0-0").decode())
        for name in _STATE_FIELDS[1:]:
            setattr(state, name, int(stored.get(name.encode(), 0)))
        return state

    def since(self, before: "State") -> list[str | int]:
        """The position and the fields that have changed, as arguments for HSET."""
        changed = (f for f in _STATE_FIELDS[1:] if getattr(self, f) != getattr(before, f))
        return [word for name in ("position", *changed) for word in (name, getattr(self, name))]

    def ids_issued(self) -> tuple[int, int]:
        return self.user_ids, self.item_ids


_STATE_FIELDS = [field.name for field in fields(State)]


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
        return Progress(bool(moved and alive), bool(held), bool(alive))

    def announce(self, position: str) -> Command:
        """The command that wakes waiters. `progress` is a stream of one entry, with this id."""
        return ("XADD", self.keys.progress, "MAXLEN", 1, position, "", "")

    def retire(self) -> None:
        """Stop its worker and turn its readers away, ahead of the removal of its other keys."""
        self.link.call("UNLINK", self.keys.stamp, self.keys.state)

    def restamp(self, *, new: bool = False) -> Command:
        """The command that makes readers drop what they have cached about this shard."""
        return ("SET", self.keys.stamp, token_hex(4), "NX" if new else "XX")
