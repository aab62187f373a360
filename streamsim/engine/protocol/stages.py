"""The steps of a commit, in the order that keeps readers right and lets a successor resume.

1. The journal, if the batch needs more than one slice (`commit.py`).
2. New ids, so that every partner in a row has a name.
3. Rows, which are computed from the ratings as they were before the batch (`rows.py`).
4. Ratings and their totals.
5. The position, and with it whatever an erasure retires.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import TypeAlias

import numpy as np

from streamsim.engine.cache.mirror import Mirror, Side
from streamsim.engine.kernels.jit import Array, copy_bytes, group, kernel
from streamsim.engine.kernels.wire import Packed, Values, for_each, joined, split
from streamsim.engine.protocol.commit import KEY_BYTES, Commands, Piece, chunks
from streamsim.engine.protocol.plan import ERASED_MS, UNSEEN, Plan
from streamsim.engine.protocol.rows import RowWriter
from streamsim.events.ids import Kind
from streamsim.format import erasures, ratings
from streamsim.format.ratings import GAP_IDS, RECORD, TOTALS
from streamsim.store import rejections
from streamsim.store.link import Command
from streamsim.store.shard import Cursor

_TOTALS_BYTES = TOTALS.itemsize

_Progress: TypeAlias = Iterator[tuple[int, Commands]]
"""Commands, each time with the number of the step's units that are done after them."""


class Steps:
    def __init__(self, mirror: Mirror) -> None:
        self._mirror = mirror
        self._keys = mirror.shard.keys
        self._limit = mirror.tuning.slice_bytes
        self._rows = [RowWriter(mirror, kind) for kind in mirror.definition.settings.kinds]

    def pieces(self, plan: Plan, cursor: Cursor) -> Iterator[Piece]:
        """All that is left to write after the cursor."""
        steps: list[Callable[[Plan, int], _Progress]] = [
            *(partial(self._ids, side) for side in self._mirror.sides),
            *(rows.write for rows in self._rows),
            *(partial(self._ratings, side) for side in self._mirror.sides),
            self._histogram,
            self._finish,
        ]
        for number, step in enumerate(steps, 1):
            if number >= cursor.step:
                for done, commands in step(plan, cursor.done if number == cursor.step else 0):
                    yield Piece(Cursor(number, done), commands)

    def _ids(self, side: Side, plan: Plan, done: int) -> _Progress:
        names = plan.new_names[side.kind]
        first = plan.state.ids_issued()[side.kind] - len(names)
        each = max(1, self._limit // (2 * KEY_BYTES))
        for start in range(done, len(names), each):
            some = names[start : start + each]
            ids = range(first + start, first + start + len(some))
            numbers = "HSET", self._keys.ids[side.kind], *chain(*zip(some, ids, strict=True))
            back = "HSET", self._keys.names[side.kind], *chain(*zip(ids, some, strict=True))
            yield start + len(some), [numbers, back]

    def _ratings(self, side: Side, plan: Plan, done: int) -> _Progress:
        """Append each change to its id's list, or rewrite the list if much of it is outdated."""
        changes = plan.changes
        ids, starts, order = group(changes[side.kind.noun].copy(), side.marks)
        records = _records(changes, changes[side.kind.other.noun].copy(), order).view(np.uint8)
        starts, totals = starts * RECORD.itemsize, side.totals.take(ids)
        rewrite = (totals["slack"] < 0) | bool(plan.erased)
        weights = starts[1:] - starts[:-1] + rewrite * totals["count"] * RECORD.itemsize
        for start, stop in chunks(weights + 2 * KEY_BYTES, done, self._limit):
            some = ids[start:stop]
            added = Values(records[starts[start] :], starts[start : stop + 1] - starts[start])
            commands = [*_extend_lists(side, some, added, rewrite[start:stop])]
            commands.append(self._totals(side, some))
            if side.kind is Kind.ITEM:
                commands += self._popularity(side.names(some), totals["count"][start:stop])
            yield stop, commands

    def _totals(self, side: Side, ids: Array) -> Packed:
        offsets, *spans = _spans(side.totals.view(np.uint8), ids)
        start = "SETRANGE", self._keys.totals[side.kind]
        return for_each(start, b"%d", offsets, np.arange(len(offsets)), Values(*spans))

    def _popularity(self, names: list[bytes], counts: Array) -> Iterator[Command]:
        """Scores are negative, so that Redis's order is the most rated first, and ties by id."""
        scored = list(zip(counts.tolist(), names, strict=True))
        if rated := [word for count, name in scored if count for word in (-count, name)]:
            yield ("ZADD", self._keys.popular, *rated)
        if unrated := [name for count, name in scored if not count]:
            yield ("ZREM", self._keys.popular, *unrated)

    def _histogram(self, plan: Plan, done: int) -> _Progress:
        counts = _count_values(plan.changes["new"])
        counts.subtract(_count_values(plan.changes["old"]))
        changed = sorted((steps, by) for steps, by in counts.items() if by and steps > UNSEEN)
        each = max(1, self._limit // (2 * KEY_BYTES))
        for start in range(done, len(changed), each):
            commands = (
                ratings.count_in_histogram(self._keys.histogram, *change)
                for change in changed[start : start + each]
            )
            yield start + each, list(chain(*commands))

    def _finish(self, plan: Plan, _: int) -> _Progress:
        mirror, keys = self._mirror, self._keys
        commands = [("HSET", keys.state, *plan.state.since(mirror.state))]
        commands += rejections.keep(mirror.shard, plan.rejections)
        for kind, name, ms, id in plan.erased:
            mirror.sides[kind].forget(name)
            commands += ("HDEL", keys.ids[kind], name), ("HDEL", keys.names[kind], id)
            mark = erasures.mark(mirror.definition.secrets[0], kind, name)
            commands.append(("HSET", keys.erased, mark, ms))
        if plan.erased:
            erased = {(Kind(kind).noun, name.decode()) for kind, name, _, _ in plan.erased}
            commands += *rejections.purge(mirror.shard, erased), mirror.shard.restamp()
        if plan.state.position != mirror.state.position:
            commands.append(mirror.shard.announce(plan.state))
        yield 0, commands


def _extend_lists(side: Side, ids: Array, added: Values, rewrite: Array) -> Commands:
    places = ids.reshape(-1, 1)
    if not rewrite.any():
        return side.lists.append(places, added)
    additions, lists = split(added), []
    stored = split(side.lists.get(places[rewrite]))
    for at, before in zip(rewrite.nonzero()[0], stored, strict=True):
        kept = ratings.latest(before + additions[at])
        kept = kept.compress(kept["ms"] != ERASED_MS)
        side.totals["slack"][ids[at]] = len(kept)
        lists.append(kept.tobytes())
        additions[at] = b""
    return [
        *side.lists.set(places[rewrite], joined(lists)),
        *side.lists.append(places, joined(additions)),
    ]


def _count_values(values: Array) -> Counter[int]:
    if len(values) < 100:
        return Counter(values.tolist())
    distinct, counts = np.unique(values, return_counts=True)
    return Counter(dict(zip(distinct.tolist(), counts.tolist(), strict=True)))


@kernel
def _spans(totals: Array, ids: Array) -> tuple[Array, Array, Array]:
    """Runs of bytes that cover these ids' totals: their offsets, bytes and starts."""
    offsets, starts = np.empty((len(ids), 1), np.int64), np.zeros(len(ids) + 1, np.int64)
    count = 0
    for i in range(len(ids)):
        if i == 0 or ids[i] - ids[i - 1] > GAP_IDS:
            offsets[count, 0], count = ids[i] * _TOTALS_BYTES, count + 1
        starts[count] = starts[count - 1] + (ids[i] + 1) * _TOTALS_BYTES - offsets[count - 1, 0]
    data = np.empty(starts[count], np.uint8)
    for i in range(count):
        copy_bytes(data, starts[i], totals, offsets[i, 0], starts[i + 1] - starts[i])
    return offsets[:count], data, starts[: count + 1]


@kernel
def _records(changes: Array, others: Array, order: Array) -> Array:
    records = np.empty(len(order), RECORD)
    for to in range(len(order)):
        record, change = records[to], changes[order[to]]
        record["id"], record["steps"], record["ms"] = others[order[to]], change["new"], change["ms"]
    return records
