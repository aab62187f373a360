"""Dividing a plan between the rows and the wide lists, and moving features from one to the other.

A reader of one row adds the features that are outside it, and that its partner lists at all. So a
feature that is widened is first listed by all its raters, and one that is narrowed is unlisted
last. In between, each row and its `in_row` bits change in one slice.
"""

from typing import NamedTuple

import numpy as np

from streamsim.engine.cache.mirror import Mirror
from streamsim.engine.kernels.jit import group
from streamsim.engine.kernels.touched import effective
from streamsim.engine.kernels.wire import Values
from streamsim.engine.tuning import KEY_BYTES
from streamsim.errors import DamageError
from streamsim.events.columns import Array
from streamsim.events.ids import Kind
from streamsim.events.table import REMOVED
from streamsim.format import ratings, wide
from streamsim.format.journal import CHANGE, UNSEEN, Plan
from streamsim.format.wide import WIDE_RATING
from streamsim.store.fence import Commands


class Listing:
    """Changes to the wide lists of one kind. Its units are the entities that have any."""

    def __init__(
        self, mirror: Mirror, kind: Kind, plan: Plan, changes: Array, in_row: bool
    ) -> None:
        """Of two changes to one rating, the later counts."""
        owners, self._lists = mirror.populations[kind], mirror.wide_lists[kind]
        self.entities, self._starts, order = group(changes[kind.noun].copy(), owners.notes)
        listed = wide.ratings(changes[kind.other.noun], changes["new"], in_row=in_row)
        self._ratings = listed.take(order)
        self._first_new = plan.first_fresh(kind)
        self._lists.reserve(owners.issued)
        most = plan.state.wide_users + plan.state.wide_items
        counts = np.minimum(owners.totals["count"][self.entities], most)
        self.weights: Array = counts * WIDE_RATING.itemsize + KEY_BYTES
        """About how many bytes each unit writes."""

    def write(self, start: int, stop: int) -> Commands:
        """Rewrite the lists of some units.

        An earlier stage may have written them, and Redis may not have that yet. It makes no
        difference, because this stage changes again every rating that that one did.
        """
        if start == stop:
            return []
        entities, units = self.entities[start:stop], np.arange(stop - start)
        places, starts = entities.reshape(-1, 1), self._starts[start : stop + 1]
        self._lists.presume_empty(entities[entities >= self._first_new])
        data, offsets = self._lists.get(places)
        counts, spare = np.divmod(offsets[1:] - offsets[:-1], WIDE_RATING.itemsize)
        if spare.any():
            raise DamageError("a wide list is cut short")
        stored = data[: offsets[-1]].view(WIDE_RATING)
        owners, listed = wide.latest(
            np.concatenate([units.repeat(counts), units.repeat(starts[1:] - starts[:-1])]),
            np.concatenate([stored, self._ratings[starts[0] : starts[-1]]]),
        )
        offsets = owners.searchsorted(np.arange(len(units) + 1)) * WIDE_RATING.itemsize
        return self._lists.set(places, Values(listed.view(np.uint8), offsets))


class Division(NamedTuple):
    """What a plan does to the rows of one kind, and what it does to their wide lists."""

    changes: Array
    listing: Listing | None
    purging: bool
    """Nothing of what is taken out may stay in a tail, not even of ratings removed earlier."""


def divide(mirror: Mirror, kind: Kind, plan: Plan) -> Division:
    features, changes = mirror.populations[kind.other], plan.changes
    if narrowed := plan.narrowed[kind.other]:
        changes = _as_new(mirror, kind, narrowed)
        return Division(changes, Listing(mirror, kind, plan, changes, in_row=True), False)

    on_wide = features.wide[changes[kind.other.noun]]
    if widened := plan.widened[kind.other]:
        on_wide |= np.isin(changes[kind.other.noun], widened)
    elif not on_wide.any():
        return Division(changes, None, bool(plan.erased))
    for_rows, for_lists = changes.compress(~on_wide), changes.compress(on_wide)
    for_lists, purging = for_lists.compress(effective(for_lists, False)), bool(plan.erased)
    if widened and len(leaving := _as_new(mirror, kind, widened)):
        for_lists, purging = np.concatenate([leaving, for_lists]), True
        leaving["old"], leaving["new"] = leaving["new"], REMOVED
        for_rows = np.concatenate([for_rows, leaving])
    return Division(for_rows, Listing(mirror, kind, plan, for_lists, in_row=False), purging)


def before_widening(mirror: Mirror, kind: Kind, plan: Plan) -> Listing | None:
    if not (widened := plan.widened[kind.other]):
        return None
    return Listing(mirror, kind, plan, _as_new(mirror, kind, widened), in_row=True)


def after_narrowing(mirror: Mirror, kind: Kind, plan: Plan) -> Listing | None:
    if not (narrowed := plan.narrowed[kind.other]):
        return None
    changes = _as_new(mirror, kind, narrowed)
    changes["new"] = REMOVED
    return Listing(mirror, kind, plan, changes, in_row=True)


def _as_new(mirror: Mirror, kind: Kind, features: list[int]) -> Array:
    """The stored ratings and removals of some features, as the changes that would make them."""
    ordinals = np.array(features)
    records, starts = mirror.populations[kind.other].records(ordinals, mirror.populations[kind])
    owners = ordinals.repeat(starts[1:] - starts[:-1])
    kept = ratings.last_of_each(owners << 32 | records["other"])
    changes = np.zeros(len(kept), CHANGE)
    changes[kind.other.noun], changes[kind.noun] = owners.take(kept), records["other"][kept]
    changes["old"], changes["new"] = UNSEEN, records["steps"][kept]
    return changes
