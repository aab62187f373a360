"""Every other read through Python and asyncio, on random ids, beside a plain GET."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, cast

from benchmarks import ours, server
from benchmarks.datasets import Dataset
from benchmarks.report import Result
from benchmarks.timing import microseconds_each, seconds, take_turns
from streamsim import Space, aio
from streamsim.measures.formulas import MEASURES

ROUNDS = 5
BUDGET_SECONDS = 1
LOOKUPS = 200
RANKINGS = 30
VISITOR_STARS = (5, 4, 4, 3, 2)

Query = tuple[Callable[..., object], Sequence[tuple[object, ...]]]


def run(data: Dataset, durable: bool) -> Iterator[Result]:
    with server.start(durable=durable) as redis:
        ours.load(redis, data.file.path, data.compare)
        with ours.connect(redis, data.compare) as space, asyncio.Runner() as loop:
            twin = aio.Space.like(space)
            awaited = _queries(cast(Space, twin), data)
            for what, query in _queries(space, data).items():
                blocking = partial(microseconds_each, *query)
                on_loop = partial(_awaited_microseconds, loop, *awaited[what])
                take_turns(blocking, on_loop, rounds=1)
                timers = blocking, redis.get_microseconds, on_loop
                our_us, get_us, loop_us = take_turns(
                    *timers, rounds=ROUNDS, budget_seconds=BUDGET_SECONDS
                )
                yield Result(what, "µs", our_us, "GET", get_us)
                yield Result("… through asyncio", "µs", loop_us, "blocking", our_us)
            loop.run(twin.close())


def _awaited_microseconds(
    loop: asyncio.Runner, call: Callable[..., Any], calls: Sequence[tuple[object, ...]]
) -> float:
    async def one_by_one() -> None:
        for arguments in calls:
            await call(*arguments)

    return 1e6 * seconds(loop.run, one_by_one()) / len(calls)


def _queries(space: Space, data: Dataset) -> dict[str, Query]:
    side, ratings = ours.side(space, data.compare), data.ratings
    pairs = data.compared.named(data.compared.sample_pairs(LOOKUPS))
    users, items = ratings.sample_users(LOOKUPS), ratings.sample_items(LOOKUPS)
    rated = [event[:2] for event in ratings[:: max(1, len(ratings) // LOOKUPS)].events()]
    visitors = [
        (dict(zip(items[first::RANKINGS], VISITOR_STARS, strict=False)),)
        for first in range(RANKINGS)
    ]
    return {
        **{
            f"similarity, {metric}": (partial(side.similarity, metric=metric), pairs)
            for metric in MEASURES
        },
        f"similarities, {len(pairs)} scattered pairs": (side.similarities, [(pairs,)] * 5),
        "search": (space.items.search, [(item,) for item in items[:5]]),
        "info": (space.info, [()] * RANKINGS),
        "stats": (side.stats, pairs),
        "explain": (side.explain, pairs),
        "rating": (space.rating, rated),
        "ratings of a user": (space.users.ratings, [(user,) for user in users]),
        "ratings of an item": (space.items.ratings, [(item,) for item in items]),
        "predict": (space.predict, list(zip(users, reversed(items), strict=True))),
        "related": (space.items.related, [(item,) for item in items[:RANKINGS]]),
        "popular": (space.items.popular, [()] * RANKINGS),
        "popular, since 7d": (partial(space.items.popular, since="7d"), [()] * 5),
        "recommend, for a newcomer": (space.recommend, [("someone new",)] * 5),
        "recommend, for a user": (space.recommend, [(user,) for user in users[:RANKINGS]]),
        "recommend, for a visitor": (lambda stars: space.recommend(ratings=stars), visitors),
    }
