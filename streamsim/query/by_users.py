"""Recommending what similar users like, with a weight for each that is solved for on the spot.

With M the neighbours' items as a 0/1 matrix, and x the profile's weights, the neighbours' weights
are the z of (M Mᵀ + λI) z = M x. That is the mix of neighbours which best reproduces the profile,
so those who only repeat each other share one vote.
"""

from typing import Any, NamedTuple

import numpy as np

from streamsim.events.columns import Array, indexes_in
from streamsim.events.ids import Kind
from streamsim.format.ratings import TOTALS
from streamsim.measures.formulas import Measure
from streamsim.query.profile import Profile
from streamsim.query.ranking import at_least_kth
from streamsim.query.scoring import measure_pairs, shrunk
from streamsim.query.source import Source, distinct, fading

# `docs/recommending.md` says how these were chosen.
NEIGHBORS = 400
_SEED_RATINGS, _NEIGHBOR_RATINGS = 50_000, 20_000  # the most that are read
_SEED_RARITY = 0.3
_RIDGE, _ROUNDS = 150.0, 6
_LATER_BONUS = 5
_RARITY, _RARITY_FOR_ONE, _RARITY_FLOOR = 0.07, 0.7, 0.4
_VOTERS_FOR_ONE = 2
_SHRINKAGE = 5


class Votes(NamedTuple):
    """The neighbours' ratings, and the scores that they add up to."""

    items: Array
    scores: Array
    neighbor: Array
    item: Array
    """For each rating: the place of its user among the neighbours, and of its item in `items`."""
    likings: Array
    weights: Array

    def evidence(self, picks: Array, own: Array, own_counts: Array) -> Array:
        """For each pick and each of one's own items: how much its fans like that, for its size."""
        columns = indexes_in(self.items, np.append(own, picks)).take(self.item)
        (at,) = (columns >= 0).nonzero()
        table = np.zeros((len(self.weights), len(own) + len(picks)))
        table[self.neighbor.take(at), columns.take(at)] = self.likings.take(at).clip(0)
        # A pick may be one's own too, and then has only the later of its two columns.
        fans = table[:, len(own) :].T * self.weights.clip(1e-9)
        found: Array = fans @ table[:, indexes_in(own, np.append(own, picks))]
        return found / np.sqrt(own_counts)


def by_users(source: Source, profile: Profile, measure: Measure | None) -> Votes:
    # SciPy is slow to import, and no other lookup needs it.
    from scipy.sparse import csr_array

    lists = source.lists(Kind.USER, *_nearest(source, profile, measure))
    items, item = distinct(lists.others)
    starts = np.append(0, lists.sizes.cumsum())
    rated = csr_array((np.ones(len(item)), item, starts), (len(lists.sizes), len(items)))
    own = np.append(profile.weights, 0).take(indexes_in(items, profile.items))
    weights = _solve(rated, lists.sizes, rated @ own)

    neighbor = np.arange(len(weights)).repeat(lists.sizes)
    likings = source.liking.of_steps(lists.steps)
    # What the neighbours rated after this user's last rating is more likely to come next.
    timely = 1 + _LATER_BONUS * fading(lists.ms, profile.latest_ms)
    votes = weights.repeat(lists.sizes) * likings * timely
    scores = np.bincount(item, votes, len(items)).astype(float)
    # With a negative weight, a dislike would count as a vote.
    scores[np.bincount(item, likings, len(items)) <= 1e-9] = 0
    # One or two items say too little to tell the neighbours' taste from everyone's.
    # Being far rarer than they are earns nothing more, or a lone rating would win.
    counts = source.counts(Kind.ITEM, items).clip(1)
    floored = counts + _RARITY_FLOOR * profile.counts.min()
    scores /= counts**_RARITY * floored ** (_RARITY_FOR_ONE / len(profile.items))
    voters = np.bincount(item, minlength=len(items))
    scores *= voters / (voters + _VOTERS_FOR_ONE / len(profile.items))
    return Votes(items, scores, neighbor, item, likings, weights)


def _nearest(source: Source, profile: Profile, measure: Measure | None) -> tuple[Array, Array]:
    """The neighbours' ordinals, and their numbers of ratings."""
    counts = profile.counts[profile.seeds]
    affordable = np.where(counts <= _SEED_RATINGS, counts, 0).cumsum() <= _SEED_RATINGS
    (seeds,) = (affordable & (counts <= max(_SEED_RATINGS, counts.min(initial=2**32)))).nonzero()
    if measure:
        users, shared, closeness, sizes = _by_measure(source, profile, seeds, measure)
    else:
        users, shared, closeness, sizes = _by_shared_likings(source, profile, seeds)
    # Rounded, because the last bits of a sum depend on the order of arrival.
    closeness = closeness.astype(np.float32)
    closeness[~(closeness > 0) | (sizes <= shared) | (users == profile.user)] = np.nan

    chosen = at_least_kth(closeness, NEIGHBORS)
    chosen = chosen[np.argsort(-closeness[chosen], kind="stable")]

    def within_bounds() -> int:
        affordable = sizes[chosen].cumsum().searchsorted(_NEIGHBOR_RATINGS, "right")
        return min(max(int(affordable), 1), NEIGHBORS)

    if (count := within_bounds()) < len(chosen):
        # Those that tie with the first that is left out are taken in order of name.
        (tied,) = (closeness[chosen] == closeness[chosen[count]]).nonzero()
        names = source.reader.names(Kind.USER, users[chosen[tied]].tolist())
        chosen[tied] = chosen[tied][sorted(range(len(tied)), key=names.__getitem__)]
        chosen = chosen[: within_bounds()]
    return users.take(chosen), sizes.take(chosen)


def _by_shared_likings(
    source: Source, profile: Profile, seeds: Array
) -> tuple[Array, Array, Array, Array]:
    """The seeds' raters: how many seeds each has, how close it is, and its number of ratings."""
    counts = profile.counts.take(seeds)
    lists = source.lists(Kind.ITEM, profile.items.take(seeds), counts)
    users, user = distinct(lists.others)
    weights = (profile.weights.take(seeds) / counts**_SEED_RARITY).repeat(lists.sizes)
    agreement = np.bincount(user, weights * source.liking.of_steps(lists.steps), len(users))
    sizes = source.counts(Kind.USER, users).clip(1)
    return users, np.bincount(user, minlength=len(users)), agreement / np.sqrt(sizes), sizes


def _by_measure(
    source: Source, profile: Profile, seeds: Array, measure: Measure
) -> tuple[Array, Array, Array, Array]:
    reader, steps = source.reader, profile.steps.take(seeds)
    users, sums = reader.visitors_row(Kind.USER, profile.items.take(seeds), steps)
    own = np.array([(len(steps), 0, steps.sum(), 0)], TOTALS)
    values = measure_pairs(source.view, reader, Kind.USER, own, users, sums, measure)
    return users, sums.n, shrunk(values, sums.n, _SHRINKAGE), source.counts(Kind.USER, users)


def _solve(rated: Any, sizes: Array, target: Array) -> Array:
    """A few rounds of conjugate gradients. Each costs a pass over the ratings, unlike M Mᵀ."""
    transposed, scale = rated.T, 1 / (sizes + _RIDGE)
    weights, residual = np.zeros(len(target)), target
    direction = scale * residual
    size = first = residual @ direction
    for _ in range(_ROUNDS):
        if size <= 1e-12 * first:
            break
        image = rated @ (transposed @ direction) + _RIDGE * direction
        step = size / (direction @ image)
        weights, residual = weights + step * direction, residual - step * image
        size, before = residual @ (scale * residual), size
        direction = scale * residual + size / before * direction
    return weights
