"""Predicting one rating from the nearest neighbours that have it."""

from statistics import fmean
from typing import NamedTuple

import numpy as np

from streamsim.events.columns import Array
from streamsim.events.ids import KINDS, Kind
from streamsim.format import ratings
from streamsim.format.state import State
from streamsim.measures.formulas import pearson
from streamsim.measures.sums import Sums, comoments
from streamsim.query.ranking import best
from streamsim.query.reader import Reader
from streamsim.query.scoring import shrunk
from streamsim.query.view import View
from streamsim.store.requests import together

METHODS = ("baseline", "means")
NEIGHBORS = 40
SHRINKAGE = 100.0

# These were chosen on the two public data sets, on other fifths than the one that is reported.
_BIAS_PRIOR = 3
"""A bias is estimated as if there were this many more ratings, all of them as expected."""
_ROUGH_BIAS_PRIOR = 20
"""The same for the biases of whoever gave or got those ratings, which are cruder."""
_BASELINE_WEIGHT = 0.75
"""The baseline counts as a neighbour with this similarity."""
_SPREAD_PRIOR = 5
"""A spread is estimated as if there were this many more shared ratings, of the usual spread."""
_USUAL_DISAGREEMENT = 1.2
"""The variance of two neighbours' differences, as a multiple of the variance of ratings."""


class Prediction(NamedTuple):
    value: float | None
    """`None` only if the space has no ratings."""
    neighbors: int
    """How many it rests on."""
    fallback: bool
    """It rests on none, and is just the baseline or the mean."""
    reason: str | None
    """Why: unknown_id or no_neighbors."""


class _Evidence:
    """What one shard holds about a user and an item. Each pair is indexed by kind."""

    def __init__(self, reader: Reader, names: tuple[bytes, bytes]) -> None:
        self.reader = reader
        self.ordinals = [reader.ordinal(kind, names[kind]) for kind in KINDS]
        reads, known = reader.reads, [-1 if each is None else each for each in self.ordinals]
        lists = (reads.lists(kind, [known[kind]]) for kind in KINDS)
        *stored, found, self.range = reader.ask(
            together(*lists, reads.checkpoint, reads.rating_range)
        )
        self.lists = [ratings.current(each) for (each,) in stored]
        self.state: State = found.state


class Predicting(NamedTuple):
    """How the caller wants it done."""

    by: Kind | None
    method: str
    k: int
    shrinkage: float


def predict(view: View, names: tuple[bytes, bytes], asked: Predicting) -> Prediction:
    by, method, k, shrinkage = asked
    kinds = view.settings.kinds if by is None else (by,)
    view.require(kinds[0])
    readers = [view.reader_of(names[kind]) for kind in kinds]
    evidence = {reader: _Evidence(reader, names) for reader in dict.fromkeys(readers)}
    first = evidence[readers[0]]
    if not first.state.ratings or not first.range:
        return Prediction(None, 0, True, "unknown_id")
    mean = first.state.rating_sum / first.state.ratings
    prior = mean + sum(_bias(first, kind, mean) for kind in KINDS) if method == "baseline" else mean

    estimates, used = [], 0
    for kind, reader in zip(kinds, readers, strict=True):
        if all(map(len, evidence[reader].lists)):
            nearest = _nearest(evidence[reader], kind, k, shrinkage)
            used += len(nearest.weights)
            if method == "baseline":
                estimates.append(_from_offsets(nearest, evidence[reader], prior))
            else:
                estimates.append(_from_means(nearest, evidence[reader], kind))

    precision = view.settings.precision
    low, high = precision.bounds if precision.scale else first.range
    value = precision.to_rating(float(min(max(fmean(estimates or [prior]), low), high)))
    reason = None if used else "no_neighbors" if estimates else "unknown_id"
    return Prediction(value, used, not used, reason)


class _Nearest(NamedTuple):
    ordinals: Array
    steps: Array
    """Their ratings of what is being predicted."""
    weights: Array
    sums: Sums


def _nearest(evidence: _Evidence, kind: Kind, k: int, shrinkage: float) -> _Nearest:
    """The k most similar that have the rating, if they are positively correlated."""
    reader, ordinal, raters = (
        evidence.reader,
        evidence.ordinals[kind] or 0,
        evidence.lists[kind.other],
    )
    ordinals = raters["other"].astype(int)
    table, itself = reader.part_of_row(kind, ordinal, ordinals), ordinals == ordinal
    if itself.any():  # the rating is known already, and is the best evidence that there is
        own = evidence.lists[kind]["steps"].astype(int)
        table[:, itself] = np.c_[list(Sums.with_itself(len(own), own.sum(), own @ own))]
    values = np.where(itself, 1.0, pearson(Sums(*table)))
    weights = shrunk(values, table[0], shrinkage)
    chosen, _ = best(reader, kind, ordinals, np.where(weights > 0, weights, np.nan), k)
    return _Nearest(
        ordinals[chosen], raters["steps"][chosen], weights[chosen], Sums(*table[:, chosen])
    )


def _bias(evidence: _Evidence, kind: Kind, mean: float) -> float:
    """How far above the mean one side's ratings are, allowing for what they are ratings of."""
    own = evidence.lists[kind]
    totals = evidence.reader.totals(kind.other, own["other"].astype(int))
    rough = (totals["sum"] - mean * totals["count"]) / (totals["count"] + _ROUGH_BIAS_PRIOR)
    # Sorted, so that the sum's last bits do not depend on the order of arrival.
    return float(np.sort(own["steps"] - mean - rough).sum() / (len(own) + _BIAS_PRIOR))


def _from_offsets(nearest: _Nearest, evidence: _Evidence, baseline: float) -> float:
    """Each neighbour's rating, carried over by the means and spreads of what the two share.

    A neighbour whose ratings keep a steady distance from this side's counts for more.
    """
    _, steps, weights, sums = nearest
    variance = np.sort(np.concatenate([each["steps"] for each in evidence.lists])).var()
    xx, yy, xy = (each / sums.n for each in comoments(sums))
    prior = _SPREAD_PRIOR * (variance or 1)
    estimates = sums.x / sums.n + np.sqrt((xx + prior) / (yy + prior)) * (steps - sums.y / sums.n)
    usual = _USUAL_DISAGREEMENT * (variance or 1)
    disagreement = (xx + yy - 2 * xy + _SPREAD_PRIOR * usual) / (sums.n - 1 + _SPREAD_PRIOR)
    weights = weights * usual / disagreement
    total = (weights * estimates).sum() + _BASELINE_WEIGHT * baseline
    return float(total / (weights.sum() + _BASELINE_WEIGHT))


def _from_means(nearest: _Nearest, evidence: _Evidence, kind: Kind) -> float:
    """This side's mean, plus how far the neighbours' ratings are above their own means."""
    ordinals, steps, weights, _ = nearest
    own = evidence.lists[kind]["steps"]
    mean = int(own.sum(dtype=np.int64)) / len(own)
    if not len(ordinals):
        return mean
    totals = evidence.reader.totals(kind, ordinals)
    means = np.where(totals["count"] > 0, totals["sum"] / np.maximum(totals["count"], 1), steps)
    return mean + float((weights * (steps - means)).sum() / weights.sum())
