"""Warm lookups beside a plain GET, on freshly loaded pages and on pages with tails."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from benchmarks import ours, server
from benchmarks.datasets import Dataset
from benchmarks.ratings import Ratings
from benchmarks.report import Result, at_most
from benchmarks.timing import seconds, take_turns

ROUNDS = 9
PAIRS = 1_000
BATCH = 1_000
STREAMED_EVENTS = 20_000


def run(data: Dataset, durable: bool) -> Iterator[Result]:
    with server.start(durable=durable) as redis:
        ours.load(redis, data.file.path)
        yield from _measure(redis, data.ratings, "after a load")

    with server.start(durable=durable) as redis:
        _stream(redis, data.ratings)
        yield from _measure(redis, data.ratings, "after streaming")


def _stream(redis: server.Server, ratings: Ratings) -> None:
    """Reach the same state as a load does, with the last events in small batches."""
    start = max(len(ratings) - STREAMED_EVENTS, len(ratings) // 2)
    with ours.with_worker(redis) as space:
        ours.send(space, ratings[:start].events())
        for first in range(start, len(ratings), BATCH):
            ours.send(space, ratings[first : first + BATCH].events())


def _measure(redis: server.Server, ratings: Ratings, state: str) -> Iterator[Result]:
    scattered, in_one_row = ratings.named(ratings.sample_pairs(PAIRS)), _longest_row(ratings)
    redis.client.set("plain", "0.8660254038")

    with ours.connect(redis) as space:
        similarity, similarities = space.items.similarity, space.items.similarities
        # This pass also warms the reader's caches.
        found = [*(similarity(a, b) for a, b in scattered), *similarities(in_one_row)]
        if not all(answer.overlap for answer in found):
            raise SystemExit(f"A pair that shares a rater has no overlap {state}.")
        pair_us, row_us, get_us = take_turns(
            lambda: _microseconds_each(similarity, scattered),
            lambda: _microseconds_each(similarities, [(in_one_row,)]),
            lambda: _microseconds_each(redis.client.get, [("plain",)] * PAIRS),
            rounds=ROUNDS,
        )
    yield Result(f"One pair, {state}", "µs", pair_us, "GET", get_us, at_most(1.5))
    what = f"{len(in_one_row):,} pairs of one item, {state}"
    yield Result(what, "µs", row_us, "one GET", get_us, at_most(30))


def _microseconds_each(call: Callable[..., object], calls: Sequence[tuple[object, ...]]) -> float:
    return 1e6 * seconds(lambda: [call(*arguments) for arguments in calls]) / len(calls)


def _longest_row(ratings: Ratings) -> list[tuple[str, str]]:
    """The item with the most partners, paired with a random sample of them."""
    pairs = ratings.pairs
    item = np.bincount(pairs.ravel()).argmax()
    with_item = pairs[(pairs == item).any(axis=1)]
    partners = np.random.default_rng(0).permutation(with_item[with_item != item])[:PAIRS]
    return [(ratings.item_ids[item], ratings.item_ids[partner]) for partner in partners]
