"""The commands that change a shard. A worker gathers them into slices."""

from collections.abc import Iterator, Sequence
from enum import IntEnum
from itertools import chain, groupby
from secrets import token_hex
from typing import NamedTuple

import numpy as np

from streamsim.events.columns import Array
from streamsim.events.ids import Kind
from streamsim.format import ratings
from streamsim.format.journal import NOTHING_LEFT
from streamsim.format.keys import ShardKeys
from streamsim.format.pages import pack_route
from streamsim.format.receipts import Receipt
from streamsim.format.state import State
from streamsim.store.requests import Command, T
from streamsim.store.scripts import Script

APPEND, SET_RANGES = Script("append"), Script("set_ranges")
FEW_KEYS = 4
"""A script saves time only if it stands for more commands than this."""
_FIELDS_A_COMMAND = 2000


class Arrangement(IntEnum):
    """Where a bulk command's keys and values go, after its opening words."""

    IN_TURN = 0
    EACH_ALONE = 1
    """The whole command is repeated for each key."""
    KEYS_FIRST = 2


class Bulk(NamedTuple):
    """A command for thousands of strings, which a kernel encodes straight from arrays."""

    opening: Command
    arrangement: int = Arrangement.IN_TURN


READ_STRINGS, SET_STRINGS, DELETE_STRINGS = Bulk(("MGET",)), Bulk(("MSET",)), Bulk(("UNLINK",))
APPEND_TO_EACH = Bulk(("APPEND",), Arrangement.EACH_ALONE)


def append_by_script(count: int) -> Bulk:
    # In a transaction, a script that Redis had forgotten would fail alone: so not by its hash.
    return Bulk(("EVAL", APPEND.source, count), Arrangement.KEYS_FIRST)


def _in_pieces(fields: list[T]) -> Iterator[list[T]]:
    return (fields[at : at + _FIELDS_A_COMMAND] for at in range(0, len(fields), _FIELDS_A_COMMAND))


class Writes:
    def __init__(self, keys: ShardKeys) -> None:
        self._keys = keys
        self.drop_journal: Command = "UNLINK", keys.journal

    def extend_journal(self, part: bytes) -> Command:
        return "RPUSH", self._keys.journal, part

    def names(self, kind: Kind, names: Sequence[bytes], ordinals: Sequence[int]) -> list[Command]:
        return [
            ("HSET", self._keys.ordinals[kind], *chain(*zip(names, ordinals, strict=True))),
            ("HSET", self._keys.names[kind], *chain(*zip(ordinals, names, strict=True))),
        ]

    def forget_names(self, kind: int, names: list[bytes], ordinals: list[int]) -> list[Command]:
        return [
            ("HDEL", self._keys.ordinals[kind], *names),
            ("HDEL", self._keys.names[kind], *ordinals),
        ]

    def free(self, kind: Kind, ordinals: list[int], place: int) -> Command:
        """Put them on the stack of free ordinals, which has so many below them."""
        return "SETRANGE", self._keys.free[kind], 4 * place, np.array(ordinals, "<u4").tobytes()

    def forget_marks(self, marks: list[str]) -> Iterator[Command]:
        return (("HDEL", self._keys.erased, *some) for some in _in_pieces(marks))

    def timeline(self, oldest: Array) -> Iterator[Command]:
        if afresh := oldest["feature"][oldest["afresh"]].tolist():
            yield ("ZREM", self._keys.timeline, *afresh)
        if scored := oldest[["ms", "feature"]][oldest["ms"] != NOTHING_LEFT].tolist():
            yield ("ZADD", self._keys.timeline, "LT", *chain(*scored))

    def receipts(self, receipts: Sequence[Receipt]) -> Iterator[Command]:
        for day, some in groupby(receipts, lambda receipt: receipt.day):
            stored = ((receipt.digest, receipt.dump()) for receipt in some)
            yield ("HSET", self._keys.receipts % day, *chain(*stored))

    def forget_receipts(self, days: range) -> Iterator[Command]:
        return (("UNLINK", self._keys.receipts % day) for day in days)

    def erased(self, marks: Sequence[tuple[bytes, bytes | int]]) -> Command:
        """Each with its time."""
        return "HSET", self._keys.erased, *chain(*marks)

    def route(self, kind: Kind, row: int, starts: list[int]) -> Command:
        key = self._keys.routes[kind]
        return ("HSET", key, row, pack_route(starts)) if starts else ("HDEL", key, row)

    def editions(self, kind: Kind, features: list[int]) -> Iterator[Command]:
        """Note that these features are wide, and that readers must fetch their lists afresh."""
        for some in _in_pieces(features):
            edition = token_hex(6)
            yield ("HSET", self._keys.wide[kind], *chain(*((each, edition) for each in some)))

    def narrow(self, kind: Kind, features: list[int]) -> Iterator[Command]:
        return (("HDEL", self._keys.wide[kind], *some) for some in _in_pieces(features))

    def totals(self, kind: Kind, count: int) -> Bulk:
        """Its "keys" are offsets in bytes."""
        if count > FEW_KEYS:
            opening = "EVAL", SET_RANGES.source, 1, self._keys.totals[kind]
            return Bulk(opening, Arrangement.KEYS_FIRST)
        return Bulk(("SETRANGE", self._keys.totals[kind]), Arrangement.EACH_ALONE)

    def popularity(self, items: list[bytes], counts: list[int]) -> Iterator[Command]:
        """Scores are negative, so that Redis's order is the most rated first, and ties by name."""
        scored = list(zip(counts, items, strict=True))
        if rated := [word for count, name in scored if count for word in (-count, name)]:
            yield ("ZADD", self._keys.popular, *rated)
        if unrated := [name for count, name in scored if not count]:
            yield ("ZREM", self._keys.popular, *unrated)

    def histogram(self, steps: int, change: int) -> list[Command]:
        """Change how many ratings have one value."""
        key, none = self._keys.histogram, ratings.histogram_score(steps)
        add = "ZINCRBY", key, change, steps
        if change > 0:
            return [("ZADD", key, "NX", none, steps), add]
        return [add, ("ZREMRANGEBYSCORE", key, none, none)]

    def state(self, state: State, before: State) -> list[Command]:
        """`progress` is a stream of one entry, whose id is the position. It wakes waiters."""
        commands: list[Command] = [("HSET", self._keys.state, *state.since(before))]
        if state.position != before.position:
            progress = self._keys.progress
            commands.append(("XADD", progress, "MAXLEN", 1, state.position, "first", state.first))
        return commands
