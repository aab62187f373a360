"""The stages of a commit. Each turns its part of a plan into commands, and updates the mirror."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from itertools import chain

import numpy as np

from streamsim.engine.cache.mirror import Mirror, Population
from streamsim.engine.kernels.changes import as_records, cut_totals
from streamsim.engine.kernels.jit import group
from streamsim.engine.kernels.wire import Values, encode_bulk, joined, split
from streamsim.engine.protocol.commit import Commit, chunks
from streamsim.engine.protocol.rows import Emit, RowStage
from streamsim.engine.protocol.wide import Listing, after_narrowing, before_widening
from streamsim.engine.tuning import KEY_BYTES, Tuning
from streamsim.events.columns import Array
from streamsim.events.ids import Kind
from streamsim.format import erasures, ratings
from streamsim.format.definition import Definition
from streamsim.format.journal import ERASED_MS, UNSEEN, Plan
from streamsim.format.ratings import RECORD
from streamsim.format.state import Cursor, Stage, stages
from streamsim.store import rejections
from streamsim.store.fence import Commands
from streamsim.store.shard import Shard


class Stages:
    def __init__(
        self, shard: Shard, definition: Definition, mirror: Mirror, tuning: Tuning
    ) -> None:
        self._shard, self._definition, self._mirror = shard, definition, mirror
        self._limit = tuning.slice_bytes
        self._keys_a_slice = max(1, tuning.slice_bytes // (2 * KEY_BYTES))
        self._rows = RowStage(mirror, tuning)
        self._order = [stage for stage in Stage if stage in stages(definition.settings.kinds)]

    def write(self, plan: Plan, start: Cursor, commit: Commit) -> None:
        """All that is left after a cursor. The commit sees to the journal."""
        users, items = self._mirror.populations
        work: dict[Stage, Callable[[Plan, int, Emit], None]] = {
            Stage.USER_NAMES: partial(self._names, Kind.USER),
            Stage.ITEM_NAMES: partial(self._names, Kind.ITEM),
            Stage.USER_ROWS: partial(self._rows.write, Kind.USER),
            Stage.ITEM_ROWS: partial(self._rows.write, Kind.ITEM),
            Stage.USER_RATINGS: partial(self._ratings, users),
            Stage.ITEM_RATINGS: partial(self._ratings, items),
            Stage.HISTOGRAM: self._histogram,
            Stage.POSITION: self._position,
        }
        if any(plan.widened) or any(plan.narrowed):
            work |= {
                Stage.USER_WIDENING: partial(self._wide_lists, before_widening, Kind.USER),
                Stage.ITEM_WIDENING: partial(self._wide_lists, before_widening, Kind.ITEM),
                Stage.USER_NARROWING: partial(self._wide_lists, after_narrowing, Kind.USER),
                Stage.ITEM_NARROWING: partial(self._wide_lists, after_narrowing, Kind.ITEM),
            }
        for stage in self._order[self._order.index(start.stage) :]:
            if stage in work:
                done = start.done if stage is start.stage else 0
                work[stage](plan, done, partial(_emit, commit, stage))
        commit.finish()

    def _names(self, kind: Kind, plan: Plan, done: int, emit: Emit) -> None:
        names = plan.new_names[kind]
        first = plan.state.issued()[kind] - len(names)
        for start in range(done, len(names), self._keys_a_slice):
            some = names[start : start + self._keys_a_slice]
            emit(self._shard.writes.names(kind, some, first + start), start + len(some))

    def _wide_lists(
        self,
        make: Callable[[Mirror, Kind, Plan], Listing | None],
        kind: Kind,
        plan: Plan,
        done: int,
        emit: Emit,
    ) -> None:
        if listing := make(self._mirror, kind, plan):
            for start, stop in chunks(listing.weights, done, self._limit):
                emit(listing.write(start, stop), stop)

    def _ratings(self, owners: Population, plan: Plan, done: int, emit: Emit) -> None:
        """Append each change to its owner's list, or rewrite the list if much of it is outdated."""
        changes, kind, writes = plan.changes, owners.kind, self._shard.writes
        ordinals, starts, order = group(changes[kind.noun].copy(), owners.notes)
        records = as_records(changes, changes[kind.other.noun].copy(), order).view(np.uint8)
        starts, totals = starts * RECORD.itemsize, owners.totals.take(ordinals)
        rewrite = (totals["slack"] < 0) | bool(plan.erased)
        weights = starts[1:] - starts[:-1] + rewrite * totals["count"] * RECORD.itemsize
        for start, stop in chunks(weights + 2 * KEY_BYTES, done, self._limit):
            some = ordinals[start:stop]
            added = Values(records[starts[start] :], starts[start : stop + 1] - starts[start])
            commands = [*_extend_lists(owners, some, added, rewrite[start:stop])]
            if len(rewritten := some[rewrite[start:stop]]):
                commands += writes.editions(kind, rewritten[owners.wide[rewritten]].tolist())
            offsets, *runs = cut_totals(owners.totals.view(np.uint8), some)
            every = np.arange(len(offsets))
            commands.append(encode_bulk(writes.totals(kind), b"%d", offsets, every, Values(*runs)))
            if kind is Kind.ITEM:
                counts = totals["count"][start:stop].tolist()
                commands += writes.popularity(owners.names(some), counts)
            emit(commands, stop)

    def _histogram(self, plan: Plan, done: int, emit: Emit) -> None:
        counts = _count_values(plan.changes["new"])
        counts.subtract(_count_values(plan.changes["old"]))
        changed = sorted((steps, by) for steps, by in counts.items() if by and steps > UNSEEN)
        for start in range(done, len(changed), self._keys_a_slice):
            stop = start + self._keys_a_slice
            commands = (self._shard.writes.histogram(*change) for change in changed[start:stop])
            emit(list(chain(*commands)), stop)

    def _position(self, plan: Plan, _: int, emit: Emit) -> None:
        """And with it, which features are wide, and whatever an erasure retires."""
        shard = self._shard
        commands = shard.writes.state(plan.state, self._mirror.state)
        commands += rejections.keep(shard, plan.rejections)
        for features in self._mirror.populations:
            widened, narrowed = plan.widened[features.kind], plan.narrowed[features.kind]
            if widened or narrowed:
                features.wide[widened], features.wide[narrowed] = True, False
                commands += shard.writes.editions(features.kind, widened)
                commands += shard.writes.narrow(features.kind, narrowed)
        for kind, name, ms, ordinal in plan.erased:
            self._mirror.populations[kind].forget(name)
            commands += shard.writes.forget_name(kind, name, ordinal)
            mark = erasures.mark(self._definition.secrets[0], kind, name)
            commands.append(shard.writes.erased([(mark, ms)]))
        if plan.erased:
            erased = {(Kind(kind).noun, name.decode()) for kind, name, _, _ in plan.erased}
            commands += *rejections.purge(shard, erased), shard.restamp()
        emit(commands, 0)


def _emit(commit: Commit, stage: Stage, commands: Commands, done: int) -> None:
    commit.add(commands, Cursor(stage, done))


def _extend_lists(owners: Population, ordinals: Array, added: Values, rewrite: Array) -> Commands:
    places = ordinals.reshape(-1, 1)
    if not rewrite.any():
        return owners.lists.append(places, added)
    additions, lists = split(added), []
    stored = split(owners.lists.get(places[rewrite]))
    for at, before in zip(rewrite.nonzero()[0], stored, strict=True):
        kept = ratings.latest(before + additions[at])
        kept = kept.compress(kept["ms"] != ERASED_MS)
        owners.totals["slack"][ordinals[at]] = len(kept)
        lists.append(kept.tobytes())
        additions[at] = b""
    return [
        *owners.lists.set(places[rewrite], joined(lists)),
        *owners.lists.append(places, joined(additions)),
    ]


def _count_values(values: Array) -> Counter[int]:
    if len(values) < 100:
        return Counter(values.tolist())
    distinct, counts = np.unique(values, return_counts=True)
    return Counter(dict(zip(distinct.tolist(), counts.tolist(), strict=True)))
