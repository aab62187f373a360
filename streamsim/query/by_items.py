"""Recommending what is similar to one's best-rated items, the *seeds*."""

from collections.abc import Collection, Iterable
from itertools import chain, pairwise
from typing import NamedTuple
from zlib import crc32

import numpy as np

from streamsim.events.ids import Kind
from streamsim.measures.formulas import Measure
from streamsim.measures.sums import Sums
from streamsim.query.affinity import Profile, Scored, reasons, weigh
from streamsim.query.ranking import Selection, at_least_kth
from streamsim.query.reader import ShardReader
from streamsim.query.scoring import Array, measure_pairs, positions
from streamsim.query.view import View

# `docs/measures.md` says how these were chosen.
SEEDS = 20
CANDIDATES = 100


class _Ballot(NamedTuple):
    """The items that one seed votes for."""

    names: list[bytes]
    keys: Array
    weights: Array


def by_items(view: View, profile: Profile, selection: Selection, measure: Measure) -> list[Scored]:
    """Score each item by Σ weight × the seed's rating, as a share of the highest."""
    own = profile.reader.names(Kind.ITEM, profile.items.tolist())
    if not (seeds := _seeds(own, profile.steps)):
        return []
    ballots = _ballots(view, [own[at] for at in seeds], measure, selection.among)
    steps = profile.steps.take(seeds)
    seed = np.arange(len(seeds)).repeat([len(each.names) for each in ballots])
    votes = np.concatenate([each.weights for each in ballots]) * (steps / steps[0]).take(seed)
    keys, first, item = np.unique(np.concatenate([each.keys for each in ballots]), True, True)
    scores = np.bincount(item, votes, len(keys)).astype(float)
    scores[np.isin(keys, _keys([*selection.exclude, *own, *view.hidden(Kind.ITEM)]))] = np.nan

    names = list(chain.from_iterable(each.names for each in ballots))
    leading = at_least_kth(scores, selection.end).tolist()
    ranked = sorted((-scores.item(at), names[first[at]], at) for at in leading)[: selection.end]
    evidence = np.zeros((len(ranked) + 1, len(seeds)))  # -1, for all other items, is the spare row
    picks = positions(item, np.array([at for _, _, at in ranked], int))
    evidence[picks, seed] = votes * profile.liked(steps).take(seed)
    because = reasons(view, profile.reader, profile.items.take(seeds), evidence[:-1])
    return [Scored(name, -s, why) for (s, name, _), why in zip(ranked, because, strict=True)]


def _seeds(names: list[bytes], steps: Array) -> list[int]:
    """Among equal ratings, a hash picks a fair sample. Their times would depend on arrival."""
    best = at_least_kth(np.where(steps > 0, steps, np.nan), SEEDS).tolist()
    return sorted(best, key=lambda at: (-steps.item(at), crc32(names[at]), names[at]))[:SEEDS]


def _keys(names: Iterable[bytes]) -> Array:
    """Numbers that stand for names in every shard, as dense ids cannot."""
    return np.fromiter(map(hash, names), np.int64)


def _ballots(
    view: View, seeds: list[bytes], measure: Measure, among: Collection[bytes] | None
) -> list[_Ballot]:
    found = dict.fromkeys(seeds, _Ballot([], _keys(()), np.empty(0)))
    for reader in dict.fromkeys(map(view.owner, seeds)):
        here = [seed for seed in seeds if view.owner(seed) is reader]
        numbered = zip(here, reader.ids(Kind.ITEM, here), strict=True)
        ids = {seed: id for seed, id in numbered if id is not None}
        memo = reader.memo() if among is None else {}
        if missing := [id for id in ids.values() if (id, measure) not in memo]:
            ballots = _read_ballots(view, reader, missing, measure, among)
            memo.update(((id, measure), each) for id, each in zip(missing, ballots, strict=True))
        found |= {seed: memo[id, measure] for seed, id in ids.items()}
    return list(found.values())


def _read_ballots(
    view: View,
    reader: ShardReader,
    seeds: list[int],
    measure: Measure,
    among: Collection[bytes] | None,
) -> list[_Ballot]:
    """Each seed's candidates are those that share the most raters with it."""
    whole = reader.rows(Kind.ITEM, seeds)
    if among is not None:
        allowed = reader.known_ids(Kind.ITEM, among)
        whole = (row.take(positions(row.partners, allowed) >= 0) for row in whole)
    rows = [row.take(at_least_kth(row.sums.n, CANDIDATES)) for row in whole]

    # All are measured together, so that the round trips do not depend on how many there are.
    seed = np.arange(len(seeds)).repeat([len(row.partners) for row in rows])
    partners = np.concatenate([row.partners for row in rows])
    sums = Sums(*map(np.concatenate, zip(*(row.sums for row in rows), strict=True)))
    values = measure_pairs(view, reader, Kind.ITEM, np.take(seeds, seed), partners, sums, measure)
    similar = values > 0
    names = reader.names(Kind.ITEM, partners[similar].tolist())
    keys, weights = _keys(names), weigh(values, sums)[similar]
    ends = np.bincount(seed[similar], minlength=len(seeds)).cumsum().tolist()
    parts = (slice(*bounds) for bounds in pairwise([0, *ends]))
    return [_Ballot(names[part], keys[part], weights[part]) for part in parts]
