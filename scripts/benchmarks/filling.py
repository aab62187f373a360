"""Filling a space through the stream or from a file, and checking it against SciPy."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import NamedTuple

from benchmarks import metered, ours, server
from benchmarks.datasets import RatingsFile
from benchmarks.peers.scipy_rows import ScipyRows
from benchmarks.ratings import Ratings
from benchmarks.report import Result, Target, note
from benchmarks.timing import microseconds_each, seconds, take_turns
from streamsim import RetryableError, Space

WAYS = "stream", "load"
ROUNDS = 9
_EVENTS_A_CALL = 10_000


class Filled(NamedTuple):
    redis: server.Server
    space: Space
    compare: str
    compared: Ratings
    """With the compared kind in the place of items."""
    scipy: ScipyRows
    seconds: float
    usage: Callable[[], metered.Usage]

    def pair_microseconds(self) -> float:
        ids = self.compared.sample_items(2000)
        pairs = list(zip(ids[::2], ids[1::2], strict=True))
        return microseconds_each(ours.side(self.space, self.compare).similarity, pairs)

    def pair(self, what: str, target: Target) -> Result:
        timed = take_turns(self.pair_microseconds, self.redis.get_microseconds, rounds=ROUNDS)
        return Result(f"{what}: one pair", "µs", timed[0], "GET", timed[1], target)

    def top_ten(self, what: str, target: Target | None = None) -> Result:
        ids = [(id,) for id in self.compared.sample_items(20)]
        our_time, their_time = take_turns(
            lambda: microseconds_each(ours.side(self.space, self.compare).neighbors, ids),
            lambda: microseconds_each(self.scipy.top_scores, ids),
            rounds=ROUNDS,
            budget_seconds=20,
        )
        return Result(f"{what}: top 10", "ms", our_time / 1e3, "SciPy", their_time / 1e3, target)

    def memory(self, what: str, target: Target) -> Iterator[Result]:
        yield Result(f"{what}: Redis", "MB", self.redis.used_bytes() / 1e6, "", None, target)
        yield Result(f"{what}: Redis at its peak", "MB", self.redis.peak_bytes() / 1e6, "", None)


@contextmanager
def filled(
    way: str, ratings: Ratings, compare: str, durable: bool, limit_bytes: int = 0
) -> Iterator[Filled]:
    """With a worker in another process."""
    with (
        server.start(durable=durable, limit_bytes=limit_bytes) as redis,
        ours.connect(redis, compare) as space,
    ):
        space.create()
        with metered.worker(redis) as usage:
            if way == "load":
                events = chain.from_iterable(ratings.batches(_EVENTS_A_CALL))
                file = RatingsFile.write(redis.folder / "ratings.csv", events)
                taken = seconds(ours.load, redis, file.path, compare)
            else:
                taken = seconds(stream, space, ratings)
            info = space.info()
            reason = f", for {info['wide_reason']}" if info["wide"] else ""
            note(f"{way} of {info['ratings']:,} by {compare}: {info['wide']:,} wide{reason}")
            compared = ratings if compare == "items" else ratings.transposed()
            (scipy := ScipyRows(compared)).require_same(ours.side(space, compare))
            yield Filled(redis, space, compare, compared, scipy, taken, usage)


def stream(space: Space, ratings: Ratings) -> None:
    """As fast as the space takes them, and until they are visible."""
    for events in ratings.batches(_EVENTS_A_CALL):
        while True:
            try:
                space.rate_many(events)
                break
            except RetryableError:
                time.sleep(0.1)
    space.wait(apply=False)
