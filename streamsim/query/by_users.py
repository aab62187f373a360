"""Recommending what the most similar users like."""

from typing import NamedTuple

import numpy as np

from streamsim.events.columns import Array, indexes_in
from streamsim.events.ids import Kind
from streamsim.events.table import REMOVED
from streamsim.format import ratings
from streamsim.format.ratings import TOTALS
from streamsim.measures.formulas import Measure
from streamsim.query.affinity import Profile, Scored, reasons, weigh
from streamsim.query.ranking import Filter, best
from streamsim.query.scoring import measure_pairs
from streamsim.query.view import View

NEIGHBORS = 60  # `docs/measures.md` says how this was chosen


class _Likings(NamedTuple):
    """The neighbours' ratings, each as a share of that neighbour's highest."""

    items: Array
    """The distinct ordinals, which `item` indexes."""
    neighbor: Array
    item: Array
    share: Array


def by_users(view: View, profile: Profile, shown: Filter, measure: Measure) -> list[Scored]:
    """Score each item by Σ weight × liking."""
    reader = profile.reader
    neighbors, weights = _nearest(view, profile, measure)
    likings = _likings(reader.lists(Kind.USER, neighbors.tolist()))
    votes = weights.take(likings.neighbor) * likings.share
    scores = np.bincount(likings.item, votes, len(likings.items)).astype(float)
    own = indexes_in(likings.items, profile.items)
    scores[(scores <= 0) | (own >= 0)] = np.nan
    picked, names = shown.best(reader, likings.items, scores)
    evidence = _evidence(profile, likings, weights, own, picked)
    because = reasons(shown, reader, profile.items, evidence)
    return list(map(Scored, names, scores.take(picked).tolist(), because))


def _nearest(view: View, profile: Profile, measure: Measure) -> tuple[Array, Array]:
    """The neighbours' ordinals, and their weights."""
    reader = profile.reader
    if profile.user is None:
        user = np.array([(profile.rated, 0, profile.total, 0)], TOTALS)
        partners, sums = reader.visitors_row(Kind.USER, profile.items, profile.steps)
    else:
        user = np.array([profile.user])
        ((partners, sums),) = reader.rows(Kind.USER, [profile.user])
    weights = weigh(measure_pairs(view, reader, Kind.USER, user, partners, sums, measure), sums)
    chosen, _ = best(reader, Kind.USER, partners, weights, NEIGHBORS)
    return partners.take(chosen), weights.take(chosen)


def _likings(lists: list[bytes]) -> _Likings:
    neighbor, records = ratings.joined(lists)
    items, item = _distinct(records["other"].astype(int))
    # A record that is outdated, or a removal, adds nothing, like a zero.
    steps = records["steps"] * ratings.is_last(neighbor * len(items) + item)
    steps[steps == REMOVED] = 0
    starts = neighbor.searchsorted(np.arange(len(lists)))
    highest = np.maximum.reduceat(np.append(abs(steps), 0), starts).clip(1)
    if not steps.all():
        neighbor, item, steps = (column.compress(steps) for column in (neighbor, item, steps))
    return _Likings(items, neighbor, item, steps / highest.take(neighbor))


def _evidence(
    profile: Profile, likings: _Likings, weights: Array, own: Array, picked: Array
) -> Array:
    """An item of one's own explains a pick if the neighbours behind it like it more than most."""
    # A table of likings: a row for each neighbour, and a column for each own item and each pick.
    # All other items go to the spare column at -1.
    count, columns = len(profile.items), own.copy()
    columns[picked] = count + np.arange(len(picked))
    table = np.zeros((len(weights), count + len(picked) + 1))
    table[likings.neighbor, columns.take(likings.item)] = likings.share
    of_own, fans = table[:, :count], table[:, count:-1].T * weights

    among_fans = fans @ of_own / fans.sum(axis=1)[:, None]
    lift = among_fans - weights @ of_own / (weights.sum() or 1)
    # Likings are within ±1, so a lift is within ±2, and adding 3 keeps every reason above zero.
    strength = 3 + lift * profile.steps / profile.steps.max(initial=1)
    return np.where((among_fans > 0) & profile.liked(profile.steps), strength, 0)


def _distinct(ordinals: Array) -> tuple[Array, Array]:
    """The distinct ids, and each one's index among them. Unlike `np.unique`, it does not sort."""
    distinct = ordinals.compress(ratings.is_last(ordinals))
    index = np.empty(distinct.max(initial=0) + 1, np.intp)
    index[distinct] = np.arange(len(distinct))
    return distinct, index.take(ordinals)
