"""A shard's `state` hash, which says how far it has come."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from enum import Enum, IntEnum, auto
from operator import attrgetter
from typing import NamedTuple

from streamsim.events.ids import Kind
from streamsim.events.times import NO_CUTOFF


class Halt(IntEnum):
    """Why a shard must not go on until it is rebuilt."""

    LOG_LOST = 1
    SPACE_LOST = 2
    DAMAGED = 3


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
    """The ordinals ever issued, and likewise `item_ids`."""
    item_ids: int = 0
    first: str = ""
    """The first log entry that the space ever applied, if that is known."""
    wide_users: int = 0
    """Those that are left out of the items' rows, and likewise `wide_items`."""
    wide_items: int = 0
    short_of_memory: int = 0
    """1 if more are wide than their sizes alone call for."""
    cutoff_ms: int = NO_CUTOFF
    """Whatever is older has expired."""
    swept_ms: int = NO_CUTOFF
    """The cutoff at the last sweep."""
    sweeps: int = 0
    """How many have freed an ordinal."""
    free_users: int = 0
    """The ordinals that wait to be issued again, and likewise `free_items`."""
    free_items: int = 0
    duplicates: int = 0
    """Events that were skipped, because their key had been used."""
    receipts_day: int = 0
    """The first day that may have receipts, or 0 if there has never been one."""

    @classmethod
    def parse(cls, stored: dict[bytes, bytes]) -> "State":
        state = cls()
        for name in _STATE_FIELDS:
            if value := stored.get(name.encode()):
                setattr(state, name, value.decode() if name in _TEXT_FIELDS else int(value))
        return state

    def since(self, before: "State") -> list[str | int]:
        """The position and the fields that have changed, as arguments for HSET."""
        words: list[str | int] = []
        for name, value, old in zip(_STATE_FIELDS, _values(self), _values(before), strict=True):
            if value != old or name == "position":
                words += name, value
        return words

    def copy(self) -> "State":
        return State(*_values(self))

    def issued(self) -> tuple[int, int]:
        return self.user_ids, self.item_ids

    def free(self) -> tuple[int, int]:
        return self.free_users, self.free_items


_STATE_FIELDS = [field.name for field in fields(State)]
_values = attrgetter(*_STATE_FIELDS)
_TEXT_FIELDS = {"position", "first"}


class Stage(Enum):
    """The stages of a commit, in order. `docs/architecture.md` says why it is this one."""

    JOURNAL = auto()
    USER_NAMES = auto()
    ITEM_NAMES = auto()
    USER_WIDENING = auto()
    ITEM_WIDENING = auto()
    USER_ROWS = auto()
    ITEM_ROWS = auto()
    USER_NARROWING = auto()
    ITEM_NARROWING = auto()
    USER_RATINGS = auto()
    ITEM_RATINGS = auto()
    HISTOGRAM = auto()
    AMOUNTS = auto()
    TIMELINE = auto()
    RECEIPTS = auto()
    USER_SWEEP = auto()
    ITEM_SWEEP = auto()
    POSITION = auto()


_OF_FORMAT_1 = {
    *(Stage.JOURNAL, Stage.USER_NAMES, Stage.ITEM_NAMES, Stage.USER_ROWS, Stage.ITEM_ROWS),
    *(Stage.USER_RATINGS, Stage.ITEM_RATINGS, Stage.HISTOGRAM, Stage.POSITION),
}


def stages(compared: Sequence[Kind]) -> list[Stage]:
    """Those of a space. A stage is stored as its index here, so those of format 1 come first."""
    rows = {Stage.USER_ROWS: Kind.USER, Stage.ITEM_ROWS: Kind.ITEM}
    own = (stage for stage in Stage if stage not in rows or rows[stage] in compared)
    return sorted(own, key=lambda stage: stage not in _OF_FORMAT_1)


class Cursor(NamedTuple):
    """How far a commit has come. Between batches it is at the start."""

    stage: Stage = Stage.JOURNAL
    done: int = 0
    """How many of that stage's units are written."""

    def fields(self, stages: list[Stage]) -> tuple[str | int, ...]:
        return "step", stages.index(self.stage), "done", self.done


class Checkpoint(NamedTuple):
    """The whole hash, apart from the lease's owner."""

    state: State
    serial: int
    """How many slices have ever been written."""
    stage_index: int
    done: int
    history: bytes | None
    """Of the server that it was last written to."""

    @classmethod
    def parse(cls, stored: dict[bytes, bytes]) -> "Checkpoint":
        serial, stage, done = (int(stored.get(name, 0)) for name in (b"serial", b"step", b"done"))
        return cls(State.parse(stored), serial, stage, done, stored.get(b"history"))

    @property
    def in_batch(self) -> bool:
        return self.stage_index > 0

    def cursor(self, stages: list[Stage]) -> Cursor:
        return Cursor(stages[self.stage_index], self.done)
