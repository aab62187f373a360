"""Seeded ratings with the shape of public data sets, in random order."""

import numpy as np
from scipy.special import ndtri

from benchmarks.ratings import Floats, Indexes, Ratings

SEED = 1
TASTES = 4


def dense(scale: float = 1) -> Ratings:
    """Like MovieLens 1M: 6,040 users with at least 20 ratings each, and 3,706 items.

    The spreads are fitted to give about 195M item-pair updates over 5.7M distinct pairs.
    `scale` multiplies the users, so an event's fan-out is the same at every size.
    """
    rng = np.random.default_rng(SEED)
    user_count, item_count = max(2, round(6_040 * scale)), 3_706
    activity = np.minimum(np.exp(1.04 * _normal_quantiles(user_count)), 28)
    degrees = 20 + (activity * 146.1 / activity.mean()).astype(np.int64)
    rank = rng.permutation(item_count) + 0.5
    popularity = np.log(item_count / rank) ** 1.9 + 0.014
    popularity /= popularity.sum()
    rng.shuffle(degrees)
    items = np.concatenate(
        [rng.choice(item_count, degree, replace=False, p=popularity) for degree in degrees]
    )
    # The draw misses a few of the rarest items: give each of them one rating.
    missed = np.setdiff1d(np.arange(item_count), items)[: len(items) // 100]
    items[rng.choice(len(items), len(missed), replace=False)] = missed
    return _with_stars(rng, np.repeat(np.arange(user_count), degrees), items)


def long_tailed(scale: float = 1) -> Ratings:
    """Like a shop's reviews: 700,000 users and 300,000 items, most of them seen once or twice.

    `scale` multiplies both.
    """
    rng = np.random.default_rng(SEED)
    user_count, item_count = max(2, round(700_000 * scale)), max(2, round(300_000 * scale))
    degrees = np.minimum(rng.zipf(2.4, user_count), 80)
    users = np.repeat(np.arange(user_count), degrees)
    popularity = 1 / (rng.permutation(item_count) + 20)
    repeats = rng.choice(item_count, len(users) - item_count, p=popularity / popularity.sum())
    items = rng.permutation(np.concatenate([np.arange(item_count), repeats]))
    users, items = np.divmod(np.unique(users * item_count + items), item_count)
    return _with_stars(rng, users, items)


def _normal_quantiles(count: int) -> Floats:
    """Evenly spaced quantiles: a random sample's few largest would swing the pair updates."""
    return np.asarray(ndtri((np.arange(count) + 0.5) / count))


def _with_stars(rng: np.random.Generator, users: Indexes, items: Indexes) -> Ratings:
    """Give whole stars from a user's bias, an item's bias, their match in taste, and noise."""
    user_count, item_count = int(users.max()) + 1, int(items.max()) + 1
    score = rng.normal(3.6, 0.8, len(users))
    score += rng.normal(0, 0.4, user_count)[users] + rng.normal(0, 0.5, item_count)[items]
    for _ in range(TASTES):
        score += rng.normal(0, 0.5, user_count)[users] * rng.normal(0, 0.5, item_count)[items]
    stars = np.clip(np.rint(score), 1, 5)
    order = rng.permutation(len(users))
    ids = [str(number + 1) for number in range(max(user_count, item_count))]
    return Ratings(users[order], items[order], stars[order], ids[:user_count], ids[:item_count])
