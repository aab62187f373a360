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
from streamsim.query.ranking import Selection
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


def recommend(
    view: View,
    user: bytes | None,
    ratings: Mapping[Id, float],
    selection: Selection,
    by: Kind | None,
    measure: Measure | None,
) -> list[Recommendation]:
    kind = view.settings.kinds[0] if by is None else by
    view.require(kind)
    profile = _profile(view, user) if user else _visitor(view, ratings)
    find = by_users if kind is Kind.USER else by_items
    scored = find(view, profile, selection, measure or BLEND) if len(profile.items) else []
    found = [
        (name, score, list(map(bytes.decode, because)), f"similar_{kind.plural}")
        for name, score, because in scored
    ]
    if len(found) < selection.end:
        barred = {*selection.exclude, *view.hidden(Kind.ITEM), *(each.name for each in scored)}
        barred.update(profile.reader.names(Kind.ITEM, profile.items.tolist()))
        popular = _popular(view, selection.end + len(barred), selection)
        found += [(name, 0.0, [], "popular") for name in popular if name not in barred]
    found = found[selection.offset : selection.end]
    labels = view.labels(Kind.ITEM, [each[0] for each in found])
    return [
        Recommendation(name.decode(), score, because, source, label)
        for (name, score, because, source), label in zip(found, labels, strict=True)
    ]


def _profile(view: View, user: bytes) -> Profile:
    reader = view.owner(user)
    id = reader.id(Kind.USER, user)
    records = current(b"" if id is None else reader.lists(Kind.USER, [id])[0])
    steps = records["steps"].astype(int)
    return Profile(reader, id, records["id"].astype(int), steps, len(steps), int(steps.sum()))


def _visitor(view: View, ratings: Mapping[Id, float]) -> Profile:
    if not hasattr(ratings, "items"):
        raise InputError("ratings must map items to ratings, as in {'dune': 4.5}")
    reader, to_steps = view.shards[0], view.settings.precision.to_steps
    given = {to_name(item): to_steps(rating) for item, rating in ratings.items()}
    ids = reader.ids(Kind.ITEM, list(given))
    known = [(id, steps) for id, steps in zip(ids, given.values(), strict=True) if id is not None]
    items, steps = np.array(known, int).reshape(-1, 2).T
    rated = reader.totals(Kind.ITEM, items)["count"] > 0  # an id outlasts its last rating
    return Profile(reader, None, items[rated], steps[rated], len(given), sum(given.values()))


def _popular(view: View, count: int, selection: Selection) -> list[bytes]:
    """The most rated items first, with ties in order of id."""
    reader = view.shards[0]
    if selection.among is None:
        return list(reader.read(("ZRANGE", reader.keys.popular, 0, count - 1))[0])
    among = list(set(selection.among))
    (scores,) = reader.read(("ZMSCORE", reader.keys.popular, *among)) if among else [[]]
    rated = ((float(score), name) for score, name in zip(scores, among, strict=True) if score)
    return [name for _, name in sorted(rated)]
