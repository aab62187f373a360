"""The HTTP API over one kept-alive connection, beside the same stack's empty route."""

from collections.abc import Iterator
from functools import partial

from benchmarks import ours, pressure, server, web
from benchmarks.datasets import Dataset
from benchmarks.ratings import BATCH, Ratings
from benchmarks.report import Result, at_most, note
from benchmarks.timing import microseconds_each, seconds, take_turns
from streamsim import Space

ROUNDS = 7
BUDGET_SECONDS = 4
LOOKUPS = 300
RECOMMENDATIONS = 30
STREAMED_EVENTS = 100_000
POSTED_EVENTS = 2 * ROUNDS * BATCH
EMPTY = "/health/live"


def run(data: Dataset, durable: bool) -> Iterator[Result]:
    past, coming = data.ratings.split(POSTED_EVENTS + STREAMED_EVENTS)
    if len(coming) < POSTED_EVENTS + BATCH:
        note(f"Skipping http: {data.name} is too small.")
        return
    pairs = data.compared.named(data.compared.sample_pairs(LOOKUPS))
    lookups = [(web.route(f"{data.compare}/similarity", a=a, b=b),) for a, b in pairs]

    with server.start(durable=durable) as redis, ours.with_worker(redis, data.compare) as space:
        ours.send(space, past.events())
        with web.serve(redis) as client:
            yield from _reads(client, data, past, lookups)
            yield _posts(client, space, coming[:POSTED_EVENTS])
            client.close()  # the server drops a connection that idles while the sender starts
            pair_ms, empty_ms = pressure.p99_ms(
                client.port,
                coming[POSTED_EVENTS:],
                redis.folder,
                lookups,
                client.get,
                lambda _: client.get(EMPTY),
            )
    yield Result("One pair during ingest, p99", "ms", pair_ms, EMPTY, empty_ms)


def _reads(
    client: web.Client, data: Dataset, past: Ratings, lookups: list[tuple[str]]
) -> Iterator[Result]:
    ids, users = data.as_items(past).sample_items(LOOKUPS), past.sample_users(RECOMMENDATIONS)
    paths = (
        lookups,
        [(web.route(f"{data.compare}/neighbors", id=id),) for id in ids],
        [(web.route("recommend", user=user),) for user in users],
        [(EMPTY,)] * LOOKUPS,
    )
    contenders = [partial(microseconds_each, client.get, each) for each in paths]
    take_turns(*contenders, rounds=1)  # warms the server up
    pair_us, top_us, recommend_us, empty_us = take_turns(
        *contenders, rounds=ROUNDS, budget_seconds=BUDGET_SECONDS
    )
    yield Result("One pair", "µs", pair_us, EMPTY, empty_us, at_most(3))
    yield Result("Top 10 neighbours", "µs", top_us, EMPTY, empty_us)
    yield Result("recommend", "µs", recommend_us, EMPTY, empty_us)


def _posts(client: web.Client, space: Space, coming: Ratings) -> Result:
    batches = coming.batches()
    http_ms, python_ms = take_turns(
        lambda: 1e3 * seconds(client.post_ratings, web.ratings_body(next(batches))),
        lambda: 1e3 * seconds(ours.send, space, next(batches)),
        rounds=ROUNDS,
    )
    return Result(f"POST {BATCH:,} ratings, until visible", "ms", http_ms, "Python", python_ms)
