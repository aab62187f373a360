"""How well a space predicts and ranks ratings that it has not seen, beside plain popularity."""

import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple, TypeVar

import numpy as np

from streamsim.client.space import Space
from streamsim.errors import InputError
from streamsim.events.columns import Array
from streamsim.events.options import choice
from streamsim.events.table import Events
from streamsim.events.times import WHEN_LOGGED

TOP = 10
MOST_RATINGS, MOST_USERS = 25_000, 2_000
"""Larger tests are sampled down to these, which is enough for two or three digits."""

_TOO_FEW = "there must be ratings to learn from, and others to test on; add more"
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


def split(events: Events, holdout: float, how: str | None) -> tuple[Events, Events, str]:
    """The rows to learn from, those to test on, and how they were chosen: by "time" or "rows"."""
    if not 0 < holdout < 1:
        raise InputError(f"holdout must be between 0 and 1, such as 0.2, not {holdout:g}")
    timed = bool((events.rows["ms"] != WHEN_LOGGED).all())
    if how is not None and choice("split", how, ("time", "rows")) == "time" and not timed:
        raise InputError(
            "to split by time, every row needs one; see --columns, or use --split rows"
        )
    if timed and how != "rows":
        held = _latest(events, holdout)
        if how == "time" or held.any():
            return events.take(~held), events.take(held), "time"
    held = _evenly_spaced(events, holdout)
    return events.take(~held), events.take(held), "rows"


def _latest(events: Events, holdout: float) -> Array:
    """That share of each user's rows, rounded down. Ties in time fall at random."""
    users, count = events.rows["user"], len(events.rows)
    order = np.lexsort((np.random.default_rng(0).random(count), events.rows["ms"], users))
    sizes, held = np.bincount(users), np.empty(count, bool)
    later = sizes.cumsum().repeat(sizes) - 1 - np.arange(count)
    held[order] = later < np.floor(sizes * holdout + 1e-9).repeat(sizes)
    return held


def _evenly_spaced(events: Events, holdout: float) -> Array:
    """Hold out evenly spaced rows: at 0.2, the fifth, the tenth and so on.

    In a regular file, such as a survey, that can take all of some items. Then they are random.
    """
    held: Array = np.diff(np.floor(np.arange(len(events.rows) + 1) * holdout + 1e-9)) > 0
    seen = [np.isin(events.rows[noun][held], events.rows[noun][~held]) for noun in ("user", "item")]
    if held.any() and np.mean(seen[0] & seen[1]) < 0.5:
        np.random.default_rng(0).shuffle(held)
    return held


class Exam:
    """What to ask of any recommender that knows a space's ratings, and how to mark its answers."""

    def __init__(self, space: Space, test: Events, relevant: float | None = None) -> None:
        self.known = {row[:2]: row[2] for row in space.all_ratings()}
        self._wanted = {
            pair: r for pair, r in _table(space, test).items() if pair not in self.known
        }
        if not self.known or not self._wanted:
            raise InputError(_TOO_FEW)
        if relevant is not None and not np.isfinite(relevant):
            raise InputError("relevant must be a rating, such as 4")
        if relevant is None:
            relevant = _relevant(np.array([*self.known.values(), *self._wanted.values()]))
        self.relevant, self._liked = relevant, defaultdict(set)
        for (user, item), rating in self._wanted.items():
            if rating >= relevant:
                self._liked[user].add(item)
        self.pairs = _sample(list(self._wanted), MOST_RATINGS)
        self.users = _sample(list(self._liked), MOST_USERS)

    def errors(self, predicted: Sequence[float | None]) -> tuple[float, float]:
        """RMSE and MAE, of a prediction for each of `pairs`."""
        errors = np.array(predicted) - [self._wanted[pair] for pair in self.pairs]
        return float(np.sqrt(np.mean(errors**2))), float(np.mean(abs(errors)))

    def ndcg(self, lists: list[list[str]]) -> float | None:
        """Of a list for each of `users`."""
        gains = [_ndcg(top, self._liked[user]) for user, top in zip(self.users, lists, strict=True)]
        return float(np.mean(gains)) if gains else None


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
    if not len(train.rows):
        raise InputError(_TOO_FEW)
    space.wait(space.loader().log_tables(train.tables(), space.settings.decimals))
    exam = Exam(space, test, relevant)
    pairs, users, popular = exam.pairs, exam.users, Popularity(exam.known)

    def score(predicted: list[float | None], lists: list[list[str]]) -> Scores:
        coverage = len({item for items in lists for item in items}) / len(popular.items)
        return Scores(*exam.errors(predicted), exam.ndcg(lists), coverage)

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
    return Evaluation(*ours, popularity, len(exam.known), len(pairs), len(users), exam.relevant)


class Popularity:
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
    ratings, adds = space.settings.precision.to_rating(rows["steps"]).tolist(), space.settings.adds
    table: dict[tuple[str, str], float] = {}
    for pair, rating in zip(pairs, ratings, strict=True):
        table[pair] = rating + table.get(pair, 0) if adds else rating
    return table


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
