"""Lookups beside a plain GET: on freshly loaded pages, under ingest, and on pages with tails."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks import ours, pressure, server
from benchmarks.datasets import Dataset
from benchmarks.ratings import Ratings
from benchmarks.report import Result, at_most
from benchmarks.timing import microseconds_each, take_turns

ROUNDS = 25
PAIRS = 1_000
RANKED_IDS = 300
STREAMED_EVENTS = 100_000


def run(data: Dataset, durable: bool) -> Iterator[Result]:
    with server.start(durable=durable) as redis:
        ours.load(redis, data.file.path, data.compare)
        yield from _measure(redis, data, "after a load")

    with server.start(durable=durable) as redis:
        yield _stream(redis, data)
        yield from _measure(redis, data, "after streaming")


def _stream(redis: server.Server, data: Dataset) -> Result:
    """Reach the same state as a load does, with the last events in small batches."""
    past, coming = data.ratings.split(STREAMED_EVENTS)
    pairs = data.compared.named(data.compared.sample_pairs(PAIRS))
    with ours.with_worker(redis, data.compare) as space:
        ours.send(space, past.events())
        similarity, get = ours.side(space, data.compare).similarity, redis.client.get
        pair_ms, get_ms = pressure.p99_ms(
            redis.url, coming, redis.folder, pairs, similarity, lambda a, _: get(a)
        )
    target = at_most(10, absolute=True)
    return Result("One pair during ingest, p99", "ms", pair_ms, "GET", get_ms, target)


def _measure(redis: server.Server, data: Dataset, state: str) -> Iterator[Result]:
    ratings, noun = data.compared, data.compare.removesuffix("s")
    scattered, in_one_row = ratings.named(ratings.sample_pairs(PAIRS)), _longest_row(ratings)
    ranked = [(id,) for id in ratings.sample_items(RANKED_IDS)]

    with ours.connect(redis, data.compare) as space:
        side = ours.side(space, data.compare)
        # This pass also warms the reader's caches.
        found = [*(side.similarity(a, b) for a, b in scattered), *side.similarities(in_one_row)]
        if not all(answer.overlap for answer in found):
            raise SystemExit(f"A pair that shares a rater has no overlap {state}.")
        pair_us, row_us, top_us, get_us = take_turns(
            partial(microseconds_each, side.similarity, scattered),
            partial(microseconds_each, side.similarities, [(in_one_row,)] * 20),
            partial(microseconds_each, side.neighbors, ranked),
            redis.get_microseconds,
            rounds=ROUNDS,
        )
    yield Result(f"One pair, {state}", "µs", pair_us, "GET", get_us, at_most(1.5))
    what = f"{len(in_one_row):,} pairs of one {noun}, {state}"
    yield Result(what, "µs", row_us, "one GET", get_us, at_most(30))
    yield Result(f"Top 10 neighbours, {state}", "µs", top_us, "GET", get_us, at_most(5))


def _longest_row(ratings: Ratings) -> list[tuple[str, str]]:
    """The item with the most partners, paired with a random sample of them."""
    pairs = ratings.pairs
    item = np.bincount(pairs.ravel()).argmax()
    with_item = pairs[(pairs == item).any(axis=1)]
    partners = np.random.default_rng(0).permutation(with_item[with_item != item])[:PAIRS]
    return [(ratings.item_ids[item], ratings.item_ids[partner]) for partner in partners]
