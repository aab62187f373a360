"""Recommending what is similar to one's best-rated items, the *seeds*."""

from collections.abc import Iterable
from itertools import chain
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np

from streamsim.events.columns import Array, indexes_in
from streamsim.events.ids import Kind
from streamsim.measures.formulas import Measure
from streamsim.measures.sums import Sums
from streamsim.query.affinity import Profile, Scored, reasons, weigh
from streamsim.query.ranking import Filter, at_least_kth
from streamsim.query.reader import Reader
from streamsim.query.scoring import measure_pairs
from streamsim.query.view import View

# `docs/measures.md` says how these were chosen.
SEEDS = 20
CANDIDATES = 100


class _Ballot(NamedTuple):
    """The items that one seed votes for."""

    names: list[bytes]
    keys: Array
    weights: Array
    whole: bool
    """None of the seed's partners was passed over."""


class _Rule(NamedTuple):
    """A seed weighs, by a measure, this many items that share the most raters with it."""

    measure: Measure
    candidates: int


class _Tally(NamedTuple):
    """The votes of all seeds, end to end, and what they add up to for each distinct item."""

    names: list[bytes]
    seed: Array
    item: Array
    votes: Array
    first: Array
    """For each item, its first vote."""
    scores: Array


def by_items(view: View, profile: Profile, shown: Filter, measure: Measure) -> list[Scored]:
    """Score each item by Σ weight × the seed's rating, as a share of the highest."""
    own = profile.reader.names(Kind.ITEM, profile.items.tolist())
    if not (seeds := _seeds(own, profile.steps)):
        return []
    steps, seed_names = profile.steps.take(seeds), [own[at] for at in seeds]
    barred = shown.barred(own)
    memos = {reader: reader.memo() for reader in set(map(view.reader_of, seed_names))}
    # If these leave too few, look past them all. In powers of two, for the memo's sake.
    for count in CANDIDATES, 1 << (CANDIDATES + len(barred)).bit_length():
        ballots = _ballots(view, memos, seed_names, _Rule(measure, count), shown)
        names, seed, item, votes, first, scores = _tally(ballots, steps / steps[0], barred)
        if (scores > 0).sum() >= CANDIDATES or all(each.whole for each in ballots):
            break

    end = shown.selection.end
    leading = at_least_kth(scores, end).tolist()
    ranked = sorted((-scores.item(at), names[first[at]], at) for at in leading)[:end]
    evidence = np.zeros((len(ranked) + 1, len(seeds)))  # -1, for all other items, is the spare row
    picks = indexes_in(item, np.array([at for _, _, at in ranked], int))
    evidence[picks, seed] = votes * profile.liked(steps).take(seed)
    because = reasons(shown, profile.reader, profile.items.take(seeds), evidence[:-1])
    return [Scored(name, -s, why) for (s, name, _), why in zip(ranked, because, strict=True)]


def _tally(ballots: list[_Ballot], likings: Array, barred: list[bytes]) -> _Tally:
    seed = np.arange(len(ballots)).repeat([len(each.names) for each in ballots])
    votes = np.concatenate([each.weights for each in ballots]) * likings.take(seed)
    keys = np.concatenate([each.keys for each in ballots])
    distinct, first, item = np.unique(keys, return_index=True, return_inverse=True)
    scores = np.bincount(item, votes, len(distinct)).astype(float)
    scores[np.isin(distinct, _keys(barred))] = np.nan
    names = list(chain.from_iterable(each.names for each in ballots))
    return _Tally(names, seed, item, votes, first, scores)


def _seeds(names: list[bytes], steps: Array) -> list[int]:
    """Among equal ratings, a hash picks a fair sample. Their times would depend on arrival."""
    best = at_least_kth(np.where(steps > 0, steps, np.nan), SEEDS).tolist()
    return sorted(best, key=lambda at: (-steps.item(at), crc32(names[at]), names[at]))[:SEEDS]


def _keys(names: Iterable[bytes]) -> Array:
    """Numbers that stand for names in every shard, as ordinals cannot."""
    return np.fromiter(map(hash, names), np.int64)


def _ballots(
    view: View,
    memos: dict[Reader, dict[Any, _Ballot]],
    seeds: list[bytes],
    rule: _Rule,
    shown: Filter,
) -> list[_Ballot]:
    found = dict.fromkeys(seeds, _Ballot([], _keys(()), np.empty(0), True))
    for reader in memos:
        here = [seed for seed in seeds if view.reader_of(seed) is reader]
        numbered = zip(here, reader.ordinals(Kind.ITEM, here), strict=True)
        ordinals = {seed: ordinal for seed, ordinal in numbered if ordinal is not None}
        memo = memos[reader] if shown.selection.among is None else {}
        if missing := [ordinal for ordinal in ordinals.values() if (ordinal, rule) not in memo]:
            ballots = _read_ballots(view, reader, missing, rule, shown)
            memo.update(
                ((ordinal, rule), each) for ordinal, each in zip(missing, ballots, strict=True)
            )
        found |= {seed: memo[ordinal, rule] for seed, ordinal in ordinals.items()}
    return list(found.values())


def _read_ballots(
    view: View, reader: Reader, seeds: list[int], rule: _Rule, shown: Filter
) -> list[_Ballot]:
    rows, whole = [], []
    for row in reader.rows(Kind.ITEM, seeds):
        if (offered := shown.offered(reader, row.partners)) is not None:
            row = row.take(offered)
        rows.append(row.take(at_least_kth(row.sums.n, rule.candidates)))
        whole.append(len(rows[-1].partners) == len(row.partners))

    # All are measured together, so that the round trips do not depend on how many there are.
    seed = np.arange(len(seeds)).repeat([len(row.partners) for row in rows])
    own, partners = np.take(seeds, seed), np.concatenate([row.partners for row in rows])
    sums = Sums(*map(np.concatenate, zip(*(row.sums for row in rows), strict=True)))
    values = measure_pairs(view, reader, Kind.ITEM, own, partners, sums, rule.measure)
    similar = values > 0
    names = reader.names(Kind.ITEM, partners[similar].tolist())
    keys, weights = _keys(names), weigh(values, sums)[similar]
    ends = np.bincount(seed[similar], minlength=len(seeds)).cumsum().tolist()
    parts = zip(map(slice, [0, *ends], ends), whole, strict=True)
    return [_Ballot(names[part], keys[part], weights[part], flag) for part, flag in parts]
