"""Scoring items for someone by summed similarity, through similar users or similar items."""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple
from zlib import crc32

import numpy as np

from streamsim.events.ids import Kind
from streamsim.measures.formulas import Context, Measure, binary_cosine, pearson
from streamsim.measures.sums import Number, Sums
from streamsim.query.ranking import Selection, allowed, at_least_kth, best, select
from streamsim.query.reader import ShardReader
from streamsim.query.scoring import Array, measure_pairs, positions, shrunk
from streamsim.query.view import View
from streamsim.store import ratings
from streamsim.store.pages import Row
from streamsim.store.ratings import TOTALS

# `docs/measures.md` says how these were chosen.
SHRINKAGE = 5
SIMILAR_USERS = 60
SEED_ITEMS = 40
SIMILAR_ITEMS = 100
_LEAN = 0.1

_BECAUSE = 3


class Profile(NamedTuple):
    """Whom the items are for."""

    user: bytes | None
    """`None` for a visitor, whose ratings are not stored."""
    steps: dict[bytes, int]


class Scored(NamedTuple):
    name: bytes
    score: float
    because: list[bytes]


def _blend(s: Sums, c: Context) -> Number:
    """Rating the same things counts most, and agreeing about them adds to it or takes away.

    It leans a little against partners with many ratings, who overlap with everyone.
    """
    overlap = binary_cosine(s, c) * (c.count_a / c.count_b) ** _LEAN
    return overlap * (1 + shrunk(np.nan_to_num(pearson(s), copy=False), s.n, SHRINKAGE))


BLEND = Measure(_blend, needs_totals=True)


def by_users(view: View, profile: Profile, selection: Selection, measure: Measure) -> list[Scored]:
    """Σ weight × rating over the most similar users, each one's ratings as a share of their top."""
    reader = view.owner(profile.user or b"")
    found = zip(reader.ids(Kind.ITEM, list(profile.steps)), profile.steps.items(), strict=True)
    own = {id: rating for id, rating in found if id is not None}
    rated, steps = np.array(list(own), int), np.array([steps for _, steps in own.values()], int)
    if profile.user:
        user = np.array([reader.id(Kind.USER, profile.user) or 0])
        ((partners, sums),) = reader.rows(Kind.USER, user.tolist())
    else:
        partners, sums = _visitor_row(reader, rated, steps)
        user = np.array([(len(profile.steps), 0, sum(profile.steps.values()), 0)], TOTALS)
    weights = _weights(measure_pairs(view, reader, Kind.USER, user, partners, sums, measure), sums)
    chosen, _ = best(reader, Kind.USER, partners, weights, SIMILAR_USERS)
    weights = weights[chosen]

    neighbor, records = ratings.current_of_many(reader.lists(Kind.USER, partners[chosen].tolist()))
    top = np.ones(len(chosen), np.int32)
    np.maximum.at(top, neighbor, abs(records["steps"]))
    liking = records["steps"] / top[neighbor]
    items, item = _distinct(records["id"].astype(int))
    scores = np.bincount(item, weights[neighbor] * liking, len(items)).astype(float)
    mine = positions(items, rated)
    scores[(scores <= 0) | (mine >= 0)] = np.nan
    picked, names = select(view, reader, Kind.ITEM, items, scores, selection)

    def likings(columns: Array, count: int) -> Array:
        """A row for each neighbour, with their liking of these items."""
        table = np.zeros((len(chosen), count + 1))
        table[neighbor, columns[item]] = liking  # -1, for all other items, is the spare column
        return table[:, :count]

    # An item of one's own explains a pick if the neighbours behind the pick like it more than most.
    of_picks = likings(positions(np.arange(len(items)), picked), len(picked)) * weights[:, None]
    of_mine = likings(mine, len(rated))
    among_fans = of_picks.T @ of_mine / of_picks.sum(axis=0)[:, None]
    lift = among_fans - weights @ of_mine / (weights.sum() or 1)
    evidence = (3 + lift * steps / steps.max(initial=1)) * (
        (among_fans > 0) & (steps >= _liked_from(profile))
    )
    explain = _explainer(view, [name for name, _ in own.values()])
    return list(map(Scored, names, scores[picked].tolist(), explain(evidence)))


def by_items(view: View, profile: Profile, selection: Selection, measure: Measure) -> list[Scored]:
    """Σ weight × rating over one's best-rated items, each voting for those most similar to it."""
    liked = [name for name, steps in profile.steps.items() if steps > 0]
    # Among equal ratings, a hash picks a fair sample. Their times would depend on arrival.
    seeds = sorted(liked, key=lambda name: (-profile.steps[name], crc32(name), name))[:SEED_ITEMS]
    unwanted = selection._replace(exclude={*selection.exclude, *profile.steps})
    votes: dict[bytes, list[tuple[int, float]]] = defaultdict(list)
    for reader in dict.fromkeys(map(view.owner, seeds)):
        here = [at for at, seed in enumerate(seeds) if view.owner(seed) is reader]
        found = zip(here, reader.ids(Kind.ITEM, [seeds[at] for at in here]), strict=True)
        ids = {at: id for at, id in found if id is not None}
        for at, name, weight in _similar_items(view, reader, ids, unwanted, measure):
            votes[name].append((at, weight * profile.steps[seeds[at]] / profile.steps[seeds[0]]))
    for name in view.hidden(Kind.ITEM).intersection(votes):
        del votes[name]
    totals = ((-sum(vote for _, vote in sorted(cast)), name) for name, cast in votes.items())
    ranked = sorted(totals)[: selection.end]
    evidence, least = np.zeros((len(ranked), len(seeds))), _liked_from(profile)
    for row, (_, name) in enumerate(ranked):
        for at, vote in votes[name]:
            evidence[row, at] = vote * (profile.steps[seeds[at]] >= least)
    reasons = _explainer(view, seeds)(evidence)
    return [Scored(name, -score, why) for (score, name), why in zip(ranked, reasons, strict=True)]


def _similar_items(
    view: View, reader: ShardReader, seeds: dict[int, int], selection: Selection, measure: Measure
) -> list[tuple[int, bytes, float]]:
    """For each seed, given as its place and dense id: that place, a similar item and its weight."""
    if not seeds:
        return []
    rows = reader.rows(Kind.ITEM, list(seeds.values()))
    lengths = [len(row.partners) for row in rows]
    partners = np.concatenate([row.partners for row in rows])
    sums = Sums(*map(np.concatenate, zip(*(row.sums for row in rows), strict=True)))
    owners = np.repeat(list(seeds.values()), lengths)
    weights = _weights(
        measure_pairs(view, reader, Kind.ITEM, owners, partners, sums, measure), sums
    )
    weights = allowed(view, reader, Kind.ITEM, partners, weights, selection)
    ends = np.cumsum(lengths).tolist()
    kept = np.concatenate(
        [
            end - length + at_least_kth(weights[end - length : end], SIMILAR_ITEMS)
            for length, end in zip(lengths, ends, strict=True)
        ]
    )
    places = np.repeat(list(seeds), lengths)[kept].tolist()
    names = reader.names(Kind.ITEM, partners[kept].tolist())
    return list(zip(places, names, weights[kept].tolist(), strict=True))


def _liked_from(profile: Profile) -> float:
    """The lowest rating that can be given as a reason: not below one's own mean."""
    return max(1, sum(profile.steps.values()) / len(profile.steps))


def _weights(values: Array, sums: Sums) -> Array:
    """Squared, so that a few close neighbours outweigh many distant ones. NaN unless positive."""
    return np.where(values > 0, shrunk(values, sums.n, SHRINKAGE) ** 2, np.nan)


def _visitor_row(reader: ShardReader, items: Array, steps: Array) -> Row:
    """The row that these ratings would have if they were stored."""
    item, records = ratings.current_of_many(reader.lists(Kind.ITEM, items.tolist()))
    users, user = _distinct(records["id"].astype(int))
    x, y = steps[item], records["steps"].astype(int)
    table = np.zeros((6, len(users)), np.int64)
    for sums, terms in zip(table, (np.ones_like(x), x, y, x * x, y * y, x * y), strict=True):
        np.add.at(sums, user, terms)
    return Row(users, Sums(*table))


def _distinct(ids: Array) -> tuple[Array, Array]:
    """The distinct ids, and each one's index among them. Unlike `np.unique`, it does not sort."""
    last = positions(ids, ids)
    kept = last == np.arange(len(ids))
    return ids[kept], (kept.cumsum() - 1)[last]


def _explainer(view: View, names: list[bytes]) -> Callable[[Array], list[list[bytes]]]:
    """Turns a table of how much each of these items speaks for each pick into the best few."""
    order = sorted(
        (name, at) for at, name in enumerate(names) if name not in view.hidden(Kind.ITEM)
    )

    def explain(evidence: Array) -> list[list[bytes]]:
        # Rounded, because the last bits of a matrix product depend on the order of its columns.
        table = evidence[:, [at for _, at in order]].astype(np.float32)
        top = np.argsort(-table, axis=1, kind="stable")[:, :_BECAUSE]
        return [
            [order[at][0] for at in some if row[at] > 0]
            for some, row in zip(top.tolist(), table, strict=True)
        ]

    return explain
