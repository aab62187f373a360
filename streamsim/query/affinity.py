"""Scoring items for someone by summed similarity, through similar users or similar items."""

from collections.abc import Callable, Collection, Iterable
from itertools import chain, islice
from typing import NamedTuple
from zlib import crc32

import numpy as np

from streamsim.events.ids import Kind
from streamsim.events.table import REMOVED
from streamsim.measures.formulas import Context, Measure, binary_cosine, pearson
from streamsim.measures.sums import Number, Sums
from streamsim.query.ranking import Selection, at_least_kth, best, select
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
SIMILAR_ITEMS = 200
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

    neighbor, records = ratings.joined(reader.lists(Kind.USER, partners[chosen].tolist()))
    items, item = _distinct(records["id"].astype(int))
    # Of a list's records for one item, the last counts. A removal adds nothing, like a zero.
    cells = neighbor * len(items) + item
    counts = (positions(cells, cells) == np.arange(len(cells))) & (records["steps"] != REMOVED)
    given, top = records["steps"] * counts, np.ones(len(chosen), np.int32)
    np.maximum.at(top, neighbor, abs(given))
    liking = given / top.take(neighbor)
    scores = np.bincount(item, weights.take(neighbor) * liking, len(items)).astype(float)
    mine = positions(items, rated)
    scores[(scores <= 0) | (mine >= 0)] = np.nan
    picked, names = select(view, reader, Kind.ITEM, items, scores, selection)

    def likings(columns: Array, count: int) -> Array:
        """A row for each neighbour, with their liking of these items."""
        table, some = (
            np.zeros((len(chosen), count)),
            ((columns >= 0).take(item) & counts).nonzero()[0],
        )
        table[neighbor.take(some), columns.take(item.take(some))] = liking.take(some)
        return table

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
    if not seeds:
        return []
    similar = _similar_items(view, seeds, measure, selection.among)
    seed = np.arange(len(seeds)).repeat([len(each.names) for each in similar])
    steps = np.array([profile.steps[name] for name in seeds])
    votes = np.concatenate([each.weights for each in similar]) * (steps / steps[0])[seed]
    keys, first, item = np.unique(np.concatenate([each.keys for each in similar]), True, True)
    scores = np.bincount(item, votes, len(keys)).astype(float)
    barred = (*selection.exclude, *profile.steps, *view.hidden(Kind.ITEM))
    scores[np.isin(keys, _keys(barred))] = np.nan

    names = list(chain.from_iterable(each.names for each in similar))
    candidates = at_least_kth(scores, selection.end).tolist()
    ranked = sorted((-float(scores[at]), names[first[at]], at) for at in candidates)[
        : selection.end
    ]
    evidence = np.zeros((len(ranked) + 1, len(seeds)))  # -1, for all other items, is the spare row
    rows = positions(item, np.array([at for _, _, at in ranked], int))
    evidence[rows, seed] = votes * (steps >= _liked_from(profile))[seed]
    reasons = _explainer(view, seeds)(evidence[:-1])
    return [
        Scored(name, -score, why) for (score, name, _), why in zip(ranked, reasons, strict=True)
    ]


class _Similar(NamedTuple):
    """The items that one votes for."""

    names: list[bytes]
    keys: Array
    weights: Array


def _keys(names: Iterable[bytes]) -> Array:
    """Numbers that stand for names in every shard, as dense ids cannot."""
    return np.fromiter(map(hash, names), np.int64)


def _similar_items(
    view: View, seeds: list[bytes], measure: Measure, among: Collection[bytes] | None
) -> list[_Similar]:
    found = dict.fromkeys(seeds, _Similar([], _keys(()), np.empty(0)))
    for reader in dict.fromkeys(map(view.owner, seeds)):
        here = [seed for seed in seeds if view.owner(seed) is reader]
        ids = {
            seed: id
            for seed, id in zip(here, reader.ids(Kind.ITEM, here), strict=True)
            if id is not None
        }
        memo = reader.memo() if among is None else {}
        missing = [id for id in ids.values() if (id, measure) not in memo]
        rows = _rank_rows(view, reader, missing, measure, among) if missing else []
        memo.update(((id, measure), row) for id, row in zip(missing, rows, strict=True))
        found |= {seed: memo[id, measure] for seed, id in ids.items()}
    return list(found.values())


def _rank_rows(
    view: View,
    reader: ShardReader,
    items: list[int],
    measure: Measure,
    among: Collection[bytes] | None,
) -> list[_Similar]:
    """All are measured together, so that the round trips do not depend on how many there are."""
    rows = reader.rows(Kind.ITEM, items)
    lengths = [len(row.partners) for row in rows]
    partners = np.concatenate([row.partners for row in rows])
    sums = Sums(*map(np.concatenate, zip(*(row.sums for row in rows), strict=True)))
    values = measure_pairs(
        view, reader, Kind.ITEM, np.repeat(items, lengths), partners, sums, measure
    )
    weights = _weights(values, sums)
    if among is not None:
        weights[positions(partners, reader.known_ids(Kind.ITEM, among)) < 0] = np.nan
    ends = np.cumsum(lengths).tolist()
    kept = [
        end - length + at_least_kth(weights[end - length : end], SIMILAR_ITEMS)
        for length, end in zip(lengths, ends, strict=True)
    ]
    names = iter(reader.names(Kind.ITEM, partners[np.concatenate(kept)].tolist()))
    listed = (list(islice(names, len(some))) for some in kept)
    return [
        _Similar(own, _keys(own), weights[some]) for own, some in zip(listed, kept, strict=True)
    ]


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
    return ids.compress(kept), (kept.cumsum() - 1).take(last)


def _explainer(view: View, names: list[bytes]) -> Callable[[Array], list[list[bytes]]]:
    """Turns a table of how much each of these items speaks for each pick into the best few."""
    hidden = view.hidden(Kind.ITEM)
    order = sorted((name, at) for at, name in enumerate(names) if name not in hidden)

    def explain(evidence: Array) -> list[list[bytes]]:
        # Rounded, because the last bits of a matrix product depend on the order of its columns.
        table = evidence[:, [at for _, at in order]].astype(np.float32)
        top = np.argsort(-table, axis=1, kind="stable")[:, :_BECAUSE]
        return [
            [order[at][0] for at in some if row[at] > 0]
            for some, row in zip(top.tolist(), table, strict=True)
        ]

    return explain
