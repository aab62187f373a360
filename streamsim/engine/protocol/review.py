"""When to reconsider which features are wide. `engine/choice.py` then decides."""

import math
import time

import numpy as np

from streamsim.engine import choice
from streamsim.engine.cache.mirror import Mirror, Population
from streamsim.engine.choice import Outlook
from streamsim.engine.sizing import Rows, ratings_bytes
from streamsim.engine.tuning import Tuning
from streamsim.events.columns import Array
from streamsim.events.ids import KINDS, Kind
from streamsim.events.settings import Settings
from streamsim.events.table import TABLE_EVENTS
from streamsim.format.journal import CHANGE, UNSEEN, Plan
from streamsim.store import foresight, health
from streamsim.store.memory import Memory
from streamsim.store.shard import Shard

_UNTOLD = Memory(0, 4_000_000_000, 0)  # taken to be free on a server that does not say
_REST_SECONDS = 1.0
_REST_FACTOR = 20  # a review and its move are followed by a rest this many times as long
_LEAST_UNSEEN_BYTES, _MOST_UNSEEN_BYTES = 1_000_000, 50_000_000
_EVENT_BYTES = 500  # what an event with a new id takes, pairs apart


class Reviewer:
    """A review is a pass over all the totals, so most batches get only a glance."""

    def __init__(self, shard: Shard, settings: Settings, tuning: Tuning, mirror: Mirror) -> None:
        self._shard, self._settings, self._tuning, self._mirror = shard, settings, tuning, mirror
        self._memory = _read_memory(shard)
        self._due = 0.0 if self._memory.free_bytes <= 0 else time.monotonic() + _REST_SECONDS
        self._started, self._catching_up = 0.0, False
        self._reviewed: object = None  # what the last review between batches went by
        # A batch is reviewed if it passes either of these, as the first does.
        self._meetings_left, self._most_degree = -1.0, dict.fromkeys(settings.kinds, 0.0)

    @property
    def most_events(self) -> int:
        """How large a batch there was room for, at the last look."""
        return max(100, self._memory.headroom_bytes // self._shard.sharing // _EVENT_BYTES)

    def review_batch(self, plan: Plan, waiting: int) -> None:
        """Add to a plan the features that must be widened with it. So many events follow it."""
        self._catching_up = waiting > 0
        if plan.erased:  # what was erased may have been wide
            self._due = 0.0
        elif self._stands_out(plan):
            self._memory = _read_memory(self._shard)
            outlooks, budget_bytes = self._look(plan, self._read_foreseen())
            growth = 1 + waiting / max(1, plan.state.ratings)
            wide = choice.widen(outlooks, budget_bytes, self._tuning, growth)
            self._settle(plan, outlooks, wide, budget_bytes)

    def review_between_batches(self) -> Plan | None:
        """A plan that only moves features, if one is due. Call `rest` once it is written."""
        if (started := time.monotonic()) < self._due:
            return None
        state, self._started = self._mirror.state, started
        self._memory, foreseen = _read_memory(self._shard), self._read_foreseen()
        roughly_free = round(8 * math.log2(max(1, self._memory.free_bytes)))
        plan = Plan(state.copy(), np.empty(0, CHANGE))
        if self._reviewed != (facts := (state, roughly_free, any(foreseen))):
            self._reviewed = facts
            outlooks, budget_bytes = self._look(plan, foreseen)
            wide = choice.widen(outlooks, budget_bytes, self._tuning)
            same = all(map(np.array_equal, wide, (each.wide for each in outlooks)))
            if same and not self._catching_up:
                wide = choice.narrow(outlooks, budget_bytes, self._tuning)
            self._settle(plan, outlooks, wide, budget_bytes)
        self.rest()
        return None if plan.state == state else plan

    def rest(self) -> None:
        now = time.monotonic()
        self._due = now + max(_REST_SECONDS, _REST_FACTOR * (now - self._started))

    def _stands_out(self, plan: Plan) -> bool:
        stands_out = len(plan.changes) >= TABLE_EVENTS
        for kind, most_degree in self._most_degree.items():
            features, changed = self._mirror.populations[kind.other], plan.changes[kind.other.noun]
            degrees = features.totals["count"][changed] * ~features.wide[changed]
            self._meetings_left -= 2 * int(degrees.sum())
            stands_out |= degrees.max(initial=0) > most_degree
        return stands_out or self._meetings_left < 0

    def _read_foreseen(self) -> list[list[bytes]]:
        return [foresight.read(self._shard, kind.other) for kind in self._settings.kinds]

    def _look(self, plan: Plan, foreseen: list[list[bytes]]) -> tuple[list[Outlook], float]:
        """The outlook for each kind that is compared, and the shard's budget."""
        populations, shards = self._mirror.populations, self._settings.shards
        totals = [each.totals[: each.issued] for each in populations]
        counts = [totals[kind]["count"] - _gains(plan, kind, totals) for kind in KINDS]
        outlooks = []
        for kind, names in zip(self._settings.kinds, foreseen, strict=True):
            features, outlook = populations[kind.other], Outlook.of(kind, totals, shards)
            before = Rows(counts[kind], counts[kind.other], outlook.after.widths, shards)
            wide, held = features.wide[: features.issued], _among(features, names)
            new_cells = _most_new_cells(plan, kind, outlook.after, wide | held)
            outlooks.append(Outlook(before, outlook.after, wide, held, new_cells))

        state, rows_bytes = plan.state, sum(each.after.size_bytes(each.wide) for each in outlooks)
        self._mirror.ring.grow_to(2 * (rows_bytes + ratings_bytes(state.ratings, 0, 0)))
        stored = sum(each.before.size_bytes(each.wide) for each in outlooks)
        coming = ratings_bytes(len(plan.changes), *map(len, plan.new_names)) + plan.changes.nbytes
        return outlooks, stored + self._memory.free_bytes / self._shard.sharing - coming

    def _settle(
        self, plan: Plan, outlooks: list[Outlook], wide: list[Array], budget_bytes: float
    ) -> None:
        """Put the moves in the plan, and set how far batches may go before the next review."""
        counts, tuning = [0, 0], self._tuning
        for kind, outlook, mask in zip(self._settings.kinds, outlooks, wide, strict=True):
            plan.widened[kind.other] = np.flatnonzero(mask & ~outlook.wide).tolist()
            plan.narrowed[kind.other] = np.flatnonzero(outlook.wide & ~mask).tolist()
            counts[kind.other] = int(mask.sum())
            widest_left = outlook.after.degrees.max(initial=0, where=~mask)
            passed_over = widest_left > tuning.wide_above
            self._most_degree[kind] = 1.25 * widest_left if passed_over else tuning.wide_above
        plan.state.wide_users, plan.state.wide_items = counts
        plan.state.short_of_memory = int(choice.is_short(outlooks, wide, budget_bytes, tuning))

        unseen_bytes = np.clip(self._memory.free_bytes / 8, _LEAST_UNSEEN_BYTES, _MOST_UNSEEN_BYTES)
        meeting_bytes = max(each.after.widths.single_bytes for each in outlooks)
        self._meetings_left = unseen_bytes / meeting_bytes


def _read_memory(shard: Shard) -> Memory:
    return health.memory(shard.link) or _UNTOLD


def _gains(plan: Plan, kind: Kind, totals: list[Array]) -> Array:
    """How many ratings the plan adds to each of a kind."""
    changes = plan.changes
    gains = (changes["new"] > UNSEEN).astype(int) - (changes["old"] > UNSEEN)
    return np.bincount(changes[kind.noun], gains, len(totals[kind]))


def _most_new_cells(plan: Plan, kind: Kind, rows: Rows, wide: Array) -> float:
    """An entity in the batch gains no more partners than there are, and each gains it in turn."""
    met = (rows.degrees * ~wide)[plan.changes[kind.other.noun]]
    return 2 * float(np.bincount(plan.changes[kind.noun], met).clip(max=rows.entities).sum())


def _among(features: Population, names: list[bytes]) -> Array:
    """A mask of those that have one of these names."""
    ordinals, mask = features.ordinals(names), np.zeros(features.issued, bool)
    mask[ordinals[ordinals >= 0]] = True
    return mask
