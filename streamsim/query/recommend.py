"""Items for a user or a visitor: those with an affinity, then popular ones."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from streamsim.errors import InputError
from streamsim.events.ids import Id, Kind, to_name
from streamsim.format.ratings import current
from streamsim.measures.formulas import Measure
from streamsim.query.affinity import BLEND, Profile
from streamsim.query.by_items import by_items
from streamsim.query.by_users import by_users
from streamsim.query.ranking import Filter, Selection
from streamsim.query.view import View


class Recommendation(NamedTuple):
    id: str
    score: float
    """Summed similarity. It orders one list, and is 0 for an item that is only popular."""
    because: list[str]
    """Up to three of the user's own items that led to it."""
    source: str
    """similar_users, similar_items or popular."""
    label: str | None


class Wanted(NamedTuple):
    """Whom the caller wants items for: a user, or else a visitor with these ratings."""

    user: bytes | None
    ratings: Mapping[Id, float]
    by: Kind | None
    measure: Measure | None


def recommend(view: View, wanted: Wanted, selection: Selection) -> list[Recommendation]:
    kind = view.settings.kinds[0] if wanted.by is None else wanted.by
    view.require(kind)
    profile = _profile(view, wanted.user) if wanted.user else _visitor(view, wanted.ratings)
    find, shown = by_users if kind is Kind.USER else by_items, Filter(view, Kind.ITEM, selection)
    scored = find(view, profile, shown, wanted.measure or BLEND) if len(profile.items) else []
    found = [
        (name, score, list(map(bytes.decode, because)), f"similar_{kind.plural}")
        for name, score, because in scored
    ]
    if len(found) < selection.end:
        own = profile.reader.names(Kind.ITEM, profile.items.tolist())
        popular = shown.popular([*own, *(each.name for each in scored)])
        found += [(name, 0.0, [], "popular") for name in popular]
    found = found[selection.offset : selection.end]
    labels = view.labels(Kind.ITEM, [each[0] for each in found])
    return [
        Recommendation(name.decode(), score, because, source, label)
        for (name, score, because, source), label in zip(found, labels, strict=True)
    ]


def _profile(view: View, user: bytes) -> Profile:
    reader = view.reader_of(user)
    ordinal = reader.ordinal(Kind.USER, user)
    records = current(b"" if ordinal is None else reader.lists(Kind.USER, [ordinal])[0])
    steps = records["steps"].astype(int)
    return Profile(
        reader, ordinal, records["other"].astype(int), steps, len(steps), int(steps.sum())
    )


def _visitor(view: View, ratings: Mapping[Id, float]) -> Profile:
    if not hasattr(ratings, "items"):
        raise InputError("ratings must map items to ratings, as in {'dune': 4.5}")
    reader, to_steps = view.readers[0], view.settings.precision.to_steps
    given = {to_name(item): to_steps(rating) for item, rating in ratings.items()}
    ordinals = reader.ordinals(Kind.ITEM, list(given))
    known = [
        (ordinal, steps)
        for ordinal, steps in zip(ordinals, given.values(), strict=True)
        if ordinal is not None
    ]
    items, steps = np.array(known, int).reshape(-1, 2).T
    rated = reader.totals(Kind.ITEM, items)["count"] > 0  # an ordinal outlasts its last rating
    return Profile(reader, None, items[rated], steps[rated], len(given), sum(given.values()))
