"""How well a space predicts and ranks ratings that it has not seen, beside plain popularity."""

import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple, TypeVar

import numpy as np

from streamsim.client.space import Space
from streamsim.errors import InputError
from streamsim.events.table import Events

TOP = 10
MOST_RATINGS, MOST_USERS = 25_000, 2_000
"""Larger tests are sampled down to these, which is enough for two or three digits."""

_T = TypeVar("_T")
_GAINS = 1 / np.log2(np.arange(TOP) + 2)


class Scores(NamedTuple):
    rmse: float
    mae: float
    ndcg: float | None
    """nDCG@10, over all the items that a user has not rated. `None` if nothing is relevant."""
    coverage: float
    """The share of items that are in anyone's top ten."""


class Evaluation(NamedTuple):
    rmse: float
    mae: float
    ndcg: float | None
    coverage: float
    popularity: Scores
    """For ranking by number of ratings, and predicting each item's mean."""
    train: int
    test: int
    users: int
    relevant: float
    """The lowest test rating that a recommendation counts as a hit for."""


def split(events: Events, holdout: float) -> tuple[Events, Events]:
    """Hold out evenly spaced rows: at 0.2, the fifth, the tenth and so on.

    In a regular file, such as a survey, that can take all of some items. Then they are random.
    """
    if not 0 < holdout < 1:
        raise InputError(f"holdout must be between 0 and 1, such as 0.2, not {holdout:g}")
    held = np.diff(np.floor(np.arange(len(events.rows) + 1) * holdout + 1e-9)) > 0
    seen = [np.isin(events.rows[noun][held], events.rows[noun][~held]) for noun in ("user", "item")]
    if held.any() and np.mean(seen[0] & seen[1]) < 0.5:
        np.random.default_rng(0).shuffle(held)
    return events.take(~held), events.take(held)


def evaluate(
    space: Space,
    train: Events,
    test: Events,
    *,
    by: str | None = None,
    method: str = "baseline",
    metric: str | None = None,
    relevant: float | None = None,
    on_progress: Callable[[int], None] = lambda _: None,
) -> Evaluation:
    """Load `train` into an empty space, and score its answers against `test`."""
    known, wanted = _table(space, train), _table(space, test)
    wanted = {pair: rating for pair, rating in wanted.items() if pair not in known}
    if not known or not wanted:
        raise InputError("there must be ratings to learn from, and others to test on; add more")
    if relevant is not None and not np.isfinite(relevant):
        raise InputError("relevant must be a rating, such as 4")
    if relevant is None:
        relevant = _relevant(np.array([*known.values(), *wanted.values()]))
    space.wait(space.loader().log_tables(train.tables(), space.settings.decimals))

    popular = _Popularity(known)
    liked = defaultdict(set)
    for (user, item), rating in wanted.items():
        if rating >= relevant:
            liked[user].add(item)
    pairs, users = _sample(list(wanted), MOST_RATINGS), _sample(list(liked), MOST_USERS)

    def score(predicted: list[float | None], lists: list[list[str]]) -> Scores:
        errors = np.array(predicted) - [wanted[pair] for pair in pairs]
        gains = [_ndcg(items, liked[user]) for user, items in zip(users, lists, strict=True)]
        return Scores(
            float(np.sqrt(np.mean(errors**2))),
            float(np.mean(abs(errors))),
            float(np.mean(gains)) if gains else None,
            len({item for items in lists for item in items}) / len(popular.items),
        )

    def counted(things: list[_T], before: int) -> Iterator[_T]:
        for done, thing in enumerate(things, before):
            on_progress(100 * done // (len(pairs) + len(users)))
            yield thing

    def recommended(user: str) -> list[str]:
        return [found.id for found in space.recommend(user, TOP, by=by, metric=metric)]

    ours = score(
        [space.predict(*pair, by=by, method=method).value for pair in counted(pairs, 0)],
        [recommended(user) for user in counted(users, len(pairs))],
    )
    popularity = score([popular.mean(item) for _, item in pairs], list(map(popular.top, users)))
    return Evaluation(*ours, popularity, len(known), len(pairs), len(users), relevant)


class _Popularity:
    """What can be done with no similarities."""

    def __init__(self, known: dict[tuple[str, str], float]) -> None:
        by_item = defaultdict(list)
        for (_, item), rating in known.items():
            by_item[item].append(rating)
        self._known = known
        self._means = {item: float(np.mean(ratings)) for item, ratings in by_item.items()}
        self._overall = float(np.mean(list(known.values())))
        self.items = sorted(by_item, key=lambda item: (-len(by_item[item]), item))
        """The most rated first."""

    def mean(self, item: str) -> float:
        return self._means.get(item, self._overall)

    def top(self, user: str) -> list[str]:
        unrated = (item for item in self.items if (user, item) not in self._known)
        return list(islice(unrated, TOP))


def _table(space: Space, events: Events) -> dict[tuple[str, str], float]:
    rows = events.rows[np.argsort(events.rows["ms"], kind="stable")]
    users, items = (np.array([n.decode() for n in names], object) for names in events.names)
    pairs = zip(users[rows["user"]], items[rows["item"]], strict=True)
    return dict(zip(pairs, space.settings.precision.to_rating(rows["steps"]).tolist(), strict=True))


def _relevant(ratings: np.ndarray) -> float:
    """The top quarter of the scale, or of the ratings if that is more of them, as with counts."""
    low, high = ratings.min(), ratings.max()
    if low == high:
        return float(low)
    cut = min(low + 0.75 * (high - low), np.quantile(ratings[ratings > low], 0.75))
    return float(ratings[ratings >= cut].min())


def _sample(things: list[_T], most: int) -> list[_T]:
    return things if len(things) <= most else random.Random(0).sample(things, most)


def _ndcg(items: Sequence[str], liked: set[str]) -> float:
    gained = sum(gain for item, gain in zip(items, _GAINS, strict=False) if item in liked)
    return float(gained / _GAINS[: len(liked)].sum())
