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
from streamsim.engine.protocol.adding import write_amounts
from streamsim.engine.protocol.commit import Commit, Context, Emit, chunks
from streamsim.engine.protocol.expiry import write_timeline
from streamsim.engine.protocol.rows import RowStage
from streamsim.engine.protocol.sweep import write_sweep
from streamsim.engine.protocol.wide import Listing, after_narrowing, before_widening
from streamsim.engine.tuning import KEY_BYTES, Tuning
from streamsim.events.columns import Array
from streamsim.events.ids import Kind
from streamsim.events.times import plain_ms
from streamsim.format import erasures, ratings
from streamsim.format.definition import Definition
from streamsim.format.journal import ERASED_MS, UNSEEN, Plan
from streamsim.format.ratings import RECORD
from streamsim.format.receipts import DAYS_KEPT
from streamsim.format.state import Cursor, Stage, stages
from streamsim.store import rejections
from streamsim.store.fence import Commands
from streamsim.store.shard import Shard


class Stages:
    def __init__(
        self, shard: Shard, definition: Definition, mirror: Mirror, tuning: Tuning
    ) -> None:
        context = Context(shard, definition, mirror, tuning.slice_bytes)
        rows, users, items = RowStage(mirror, tuning), Kind.USER, Kind.ITEM
        work: dict[Stage, Callable[[Plan, int, Emit], None]] = {
            Stage.USER_NAMES: partial(_names, context, users),
            Stage.ITEM_NAMES: partial(_names, context, items),
            Stage.USER_WIDENING: partial(_wide_lists, context, before_widening, users),
            Stage.ITEM_WIDENING: partial(_wide_lists, context, before_widening, items),
            Stage.USER_ROWS: partial(rows.write, users),
            Stage.ITEM_ROWS: partial(rows.write, items),
            Stage.USER_NARROWING: partial(_wide_lists, context, after_narrowing, users),
            Stage.ITEM_NARROWING: partial(_wide_lists, context, after_narrowing, items),
            Stage.USER_RATINGS: partial(_ratings, context, users),
            Stage.ITEM_RATINGS: partial(_ratings, context, items),
            Stage.HISTOGRAM: partial(_histogram, context),
            Stage.AMOUNTS: partial(write_amounts, context),
            Stage.TIMELINE: partial(write_timeline, context),
            Stage.RECEIPTS: partial(_receipts, context),
            Stage.USER_SWEEP: partial(write_sweep, context, users),
            Stage.ITEM_SWEEP: partial(write_sweep, context, items),
            Stage.POSITION: partial(_position, context),
        }
        own = stages(definition.settings.kinds)
        self._work = [(stage, write) for stage, write in work.items() if stage in own]

    def write(self, plan: Plan, start: Cursor, commit: Commit) -> None:
        """All that is left after a cursor. The commit sees to the journal."""
        reached = start.stage is Stage.JOURNAL
        for stage, write in self._work:
            if reached := reached or stage is start.stage:
                done = start.done if stage is start.stage else 0
                write(plan, done, partial(commit.add, stage))
        commit.finish()


def _names(context: Context, kind: Kind, plan: Plan, done: int, emit: Emit) -> None:
    if names := plan.new_names[kind]:
        ordinals = [*plan.reused[kind], *range(plan.first_fresh(kind), plan.state.issued()[kind])]
        for some in context.slices(len(names), done):
            emit(context.shard.writes.names(kind, names[some], ordinals[some]), some.stop)


def _wide_lists(
    context: Context,
    make: Callable[[Mirror, Kind, Plan], Listing | None],
    kind: Kind,
    plan: Plan,
    done: int,
    emit: Emit,
) -> None:
    if listing := make(context.mirror, kind, plan):
        for start, stop in chunks(listing.weights, done, context.slice_bytes):
            emit(listing.write(start, stop), stop)


def _ratings(context: Context, kind: Kind, plan: Plan, done: int, emit: Emit) -> None:
    """Append each change to its owner's list, or rewrite the list if much of it is outdated."""
    changes, owners, writes = plan.changes, context.mirror.populations[kind], context.shard.writes
    ordinals, starts, order = group(changes[kind.noun].copy(), owners.notes)
    records = as_records(changes, changes[kind.other.noun].copy(), order).view(np.uint8)
    starts, totals = starts * RECORD.itemsize, owners.totals.take(ordinals)
    rewrite = (totals["slack"] < 0) | bool(plan.erased)
    weights = starts[1:] - starts[:-1] + rewrite * totals["count"] * RECORD.itemsize
    for start, stop in chunks(weights + 2 * KEY_BYTES, done, context.slice_bytes):
        some = ordinals[start:stop]
        added = Values(records[starts[start] :], starts[start : stop + 1] - starts[start])
        commands = [*_extend_lists(owners, some, added, rewrite[start:stop], plan.state.cutoff_ms)]
        if len(rewritten := some[rewrite[start:stop]]):
            commands += writes.editions(kind, rewritten[owners.wide[rewritten]].tolist())
        offsets, *runs = cut_totals(owners.totals.view(np.uint8), some)
        bulk, every = writes.totals(kind, len(offsets)), np.arange(len(offsets))
        commands.append(encode_bulk(bulk, b"%d", offsets, every, Values(*runs)))
        if kind is Kind.ITEM:
            commands += writes.popularity(owners.names(some), totals["count"][start:stop].tolist())
        emit(commands, stop)


def _histogram(context: Context, plan: Plan, done: int, emit: Emit) -> None:
    counts = _count_values(plan.changes["new"])
    counts.subtract(_count_values(plan.changes["old"]))
    changed = sorted((steps, by) for steps, by in counts.items() if by and steps > UNSEEN)
    for some in context.slices(len(changed), done):
        commands = (context.shard.writes.histogram(*change) for change in changed[some])
        emit(list(chain(*commands)), some.stop)


def _receipts(context: Context, plan: Plan, done: int, emit: Emit) -> None:
    for some in context.slices(len(plan.receipts), done):
        emit(list(context.shard.writes.receipts(plan.receipts[some])), some.stop)


def _position(context: Context, plan: Plan, _: int, emit: Emit) -> None:
    """And with it, which features are wide, and whatever is forgotten."""
    shard, definition, mirror = context.shard, context.definition, context.mirror
    writes, first_day = shard.writes, mirror.state.receipts_day
    commands = [*writes.state(plan.state, mirror.state), *rejections.keep(shard, plan.rejections)]
    for features in mirror.populations:
        widened, narrowed = plan.widened[features.kind], plan.narrowed[features.kind]
        if widened or narrowed:
            features.wide[widened], features.wide[narrowed] = True, False
            commands += writes.editions(features.kind, widened)
            commands += writes.narrow(features.kind, narrowed)
    for kind, name, ms, ordinal in plan.erased:
        mirror.populations[kind].forget(name)
        commands += writes.forget_names(kind, [name], [ordinal])
        commands.append(writes.erased([(erasures.mark(definition.secrets[0], kind, name), ms)]))
    if plan.erased:
        erased = {(Kind(kind).noun, name.decode()) for kind, name, _, _ in plan.erased}
        commands += rejections.purge(shard, erased)
    if plan.erased or any(plan.swept):
        commands.append(shard.restamp())
    if plan.swept_marks:
        commands += writes.forget_marks(plan.swept_marks)
    if 0 < first_day < plan.state.receipts_day:
        commands += writes.forget_receipts(range(first_day, plan.state.receipts_day)[:DAYS_KEPT])
    emit(commands, 0)


def _extend_lists(
    owners: Population, ordinals: Array, added: Values, rewrite: Array, cutoff_ms: int
) -> Commands:
    places = ordinals.reshape(-1, 1)
    if not rewrite.any():
        return owners.lists.append(places, added)
    additions, (afresh,) = split(added), rewrite.nonzero()
    stored = split(owners.lists.get(places[afresh]))
    lists = [before + additions[at] for at, before in zip(afresh.tolist(), stored, strict=True)]
    owner, kept = ratings.latest_of_many(lists)
    counts = (kept["ms"] != ERASED_MS) & (plain_ms(kept["ms"]) >= cutoff_ms)
    starts = owner.compress(counts).searchsorted(np.arange(len(lists) + 1))
    owners.totals["slack"][ordinals[afresh]] = starts[1:] - starts[:-1]
    rewritten = Values(kept.compress(counts).view(np.uint8), starts * RECORD.itemsize)
    for at in afresh.tolist():
        additions[at] = b""
    return [
        *owners.lists.set(places[afresh], rewritten),
        *owners.lists.append(places, joined(additions)),
    ]


def _count_values(values: Array) -> Counter[int]:
    if len(values) < 100:
        return Counter(values.tolist())
    distinct, counts = np.unique(values, return_counts=True)
    return Counter(dict(zip(distinct.tolist(), counts.tolist(), strict=True)))
