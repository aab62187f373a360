"""Whom a list is for: their items, and how much each should count."""

from collections.abc import Mapping
from typing import NamedTuple
from zlib import crc32

import numpy as np

from streamsim.errors import InputError
from streamsim.events.columns import Array, indexes_in
from streamsim.events.ids import Id, Kind, to_name
from streamsim.query.source import Source

# `docs/recommending.md` says how these were chosen.
_RECENT_RATINGS, _RECENCY_POWER = 3, 1.2
_SEEDS = 100


class Profile(NamedTuple):
    """The items are in order of how much they count, for or against."""

    user: int | None
    """`None` for a visitor."""
    items: Array
    steps: Array
    counts: Array
    """Their numbers of ratings."""
    weights: Array
    """Liking × recency."""
    liked: Array
    """Which can be given as a reason."""
    in_cart: Array
    latest_ms: int | None
    """`None` if that is now."""

    @property
    def seeds(self) -> slice:
        return slice(min(_SEEDS, len(self.items)))


def profile_of(source: Source, user: int | None, cart: Mapping[Id, float]) -> Profile:
    """A cart's ratings come after the user's own, and take their place."""
    _, items, steps, ms = source.lists(Kind.USER, np.array([] if user is None else [user], int))
    latest_ms, in_cart = int(ms.max()) if len(ms) else None, np.zeros(len(items), bool)
    more, more_steps = _known(source, cart)
    if len(more):
        kept = indexes_in(items, more) < 0
        items, steps = np.append(items[kept], more), np.append(steps[kept], more_steps)
        ms = np.append(ms[kept], np.full(len(more), ms.max(initial=0) + 1))
        latest_ms, in_cart = None, np.arange(len(items)) >= kept.sum()

    # Ratings of one time share the mean of their places.
    times = np.sort(ms)
    later = len(ms) - (times.searchsorted(ms) + times.searchsorted(ms, "right") + 1) / 2
    likings = source.liking.of_steps(steps)
    weights = likings * (1 + later / _RECENT_RATINGS) ** -_RECENCY_POWER
    liked = (likings > 0) & (likings >= likings.sum() / max(1, len(likings)) - 1e-9)

    # Among equals, the rarer say more about a taste. Ordinals would depend on the order of arrival.
    counts = source.counts(Kind.ITEM, items)
    names = source.reader.names(Kind.ITEM, items.tolist())
    order = np.lexsort((np.fromiter(map(crc32, names), int), counts, -abs(weights)))
    order = order[counts.take(order) > 0]  # an ordinal outlasts its last rating
    columns = (each.take(order) for each in (items, steps, counts, weights, liked, in_cart))
    items, steps, counts, weights, liked, in_cart = columns
    return Profile(user, items, steps, counts, weights, liked, in_cart, latest_ms)


def _known(source: Source, cart: Mapping[Id, float]) -> tuple[Array, Array]:
    """The ordinals and steps of those of its items that have an ordinal."""
    if not hasattr(cart, "items"):
        raise InputError("ratings must map items to ratings, as in {'dune': 4.5}")
    to_steps = source.view.settings.precision.to_steps
    given = {to_name(item): to_steps(rating) for item, rating in cart.items()}
    found = zip(source.reader.ordinals(Kind.ITEM, list(given)), given.values(), strict=True)
    items, steps = np.array([each for each in found if each[0] is not None], int).reshape(-1, 2).T
    return items, steps
