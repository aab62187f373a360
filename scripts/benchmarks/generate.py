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


def large(scale: float = 1) -> Ratings:
    """Like MovieLens 25M: 162,000 users, of whom one has 32,000 ratings, and 59,000 items.

    `scale` multiplies the users.
    """
    rng = np.random.default_rng(SEED)
    user_count, item_count = max(2, round(162_000 * scale)), 59_000
    activity = np.minimum(np.exp(1.42 * _normal_quantiles(user_count)), 180)
    degrees = rng.permutation(20 + (activity * 134.8 / activity.mean()).astype(np.int64))
    degrees[0] = 0  # the most active user is added below
    ranks = 1, 100, 1_000, 4_000, 10_000, 30_000, item_count
    weights = 150_000, 36_000, 6_000, 900, 95, 6, 1
    log_rank = np.log(np.arange(item_count) + 1)
    popularity = np.exp(np.interp(log_rank, np.log(ranks), np.log(weights)))
    popularity = rng.permutation(popularity / popularity.sum())

    rated = np.sort(rng.choice(item_count, 32_000, replace=False, p=popularity))
    for _ in range(12):  # each round draws again for the repeats of the last
        missing = (degrees - np.bincount(rated // item_count, minlength=user_count)).clip(0)
        drawn = rng.choice(item_count, missing.sum(), p=popularity)
        drawn += np.repeat(np.arange(user_count), missing) * item_count
        rated = np.sort(np.concatenate([rated, np.sort(drawn)]), kind="stable")
        rated = rated[np.diff(rated, prepend=-1) > 0]
    users, items = np.divmod(rated, item_count)
    return _with_stars(rng, users, items, step=0.5)


def matrix(user_count: int, item_count: int, share: float = 1) -> Ratings:
    """Each user rates about this share of the items."""
    rng = np.random.default_rng(SEED)
    users, items = np.nonzero(rng.random((user_count, item_count)) < share)
    return _with_stars(rng, users, items)


def with_crowd(ratings: Ratings, count: int) -> Ratings:
    """These ratings, and then one by each of so many new users, all of one new item."""
    users, item = len(ratings.user_ids) + np.arange(count), len(ratings.item_ids)
    return Ratings(
        np.append(ratings.users, users),
        np.append(ratings.items, np.full(count, item)),
        np.append(ratings.values, 1.0 + users % 5),
        [*ratings.user_ids, *(f"crowd{number}" for number in range(count))],
        [*ratings.item_ids, "hub"],
    )


def _normal_quantiles(count: int) -> Floats:
    """Evenly spaced quantiles: a random sample's few largest would swing the pair updates."""
    return np.asarray(ndtri((np.arange(count) + 0.5) / count))


def _with_stars(
    rng: np.random.Generator, users: Indexes, items: Indexes, step: float = 1
) -> Ratings:
    """Give stars from a user's bias, an item's bias, their match in taste, and noise."""
    user_count, item_count = int(users.max()) + 1, int(items.max()) + 1
    score = rng.normal(3.6, 0.8, len(users))
    score += rng.normal(0, 0.4, user_count)[users] + rng.normal(0, 0.5, item_count)[items]
    for _ in range(TASTES):
        score += rng.normal(0, 0.5, user_count)[users] * rng.normal(0, 0.5, item_count)[items]
    stars = np.clip(np.rint(score / step) * step, step, 5)
    order = rng.permutation(len(users))
    ids = [str(number + 1) for number in range(max(user_count, item_count))]
    return Ratings(users[order], items[order], stars[order], ids[:user_count], ids[:item_count])
